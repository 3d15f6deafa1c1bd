import {heatLegend, heatStyle} from "./colours.js";
import {attributed, el, extent, fill, panel, styled} from "./dom.js";
import {counted, formatBytes, formatShare} from "./format.js";
import {total} from "./selection.js";

const LEAST_WARM_SHARE = 0.002;

/**
 * A box on a cache line.
 * @param {number} start
 * @param {number} end
 * @param {number} lineBytes
 * @param {string} text
 */
export function byteBox(start, end, lineBytes, text) {
  return styled(el("div", text), {left: extent(start / lineBytes), width: extent((end - start) / lineBytes)});
}

/** @param {number} lineBytes */
export function byteAxis(lineBytes) {
  const ticks = Array.from({length: 8}, (_, eighth) => el("span", String(eighth * lineBytes / 8)));
  return [el("span"), el("div.buckets", ...ticks)];
}

/**
 * What another order of the fields would gain.
 * @param {Layout} layout
 */
export function layoutAdvice({better, hotLines, size}) {
  if (!better) return "";
  return better.hotLines < hotLines ?
    `reordering puts its hot fields in ${counted(better.hotLines, "cache line")}, not ${hotLines}.` :
    `reordering shrinks it from ${formatBytes(size)} to ${formatBytes(better.size)}.`;
}

/**
 * The lines on which a field starts or ends: those between them all look alike.
 * @param {Layout} layout @param {number} lineBytes
 */
function telltaleLines({fields, size}, lineBytes) {
  const bytes = fields.flatMap((field) => [field.offset, field.offset + Math.max(field.size - 1, 0)]);
  const lines = new Set([0, ...bytes, Math.max(size - 1, 0)].map((byte) => Math.floor(byte / lineBytes)));
  return [...lines].sort((a, b) => a - b);
}

/** @param {Layout} layout @param {number} lineBytes @param {number[]} costs By field. @param {number} whole */
function layoutLines(layout, lineBytes, costs, whole) {
  const peak = Math.max(...costs);
  return telltaleLines(layout, lineBytes).flatMap((line, index, lines) => {
    const start = line * lineBytes;
    const boxes = layout.fields.map(({name, type, offset, size}, i) => {
      const from = Math.max(offset - start, 0);
      const to = Math.min(offset + size - start, lineBytes);
      if (from >= to) return undefined;
      const share = formatShare(costs[i], whole);
      const isWarm = costs[i] >= LEAST_WARM_SHARE * whole;
      const box = byteBox(from, to, lineBytes, isWarm && offset >= start ? `${name}\n${share}` : name);
      attributed(box, {title: `${type} ${name}: ${formatBytes(size)} at offset ${offset}, ${share}`});
      // Of bit-fields that share a byte, the first has the cost of all.
      return isWarm ? styled(box, {...heatStyle(Math.sqrt(costs[i] / peak)), zIndex: "1"}) : box;
    });
    const beyond = layout.size < start + lineBytes && byteBox(layout.size - start, lineBytes, lineBytes, "");
    if (beyond) beyond.classList.add("beyond");
    const skipped = index === 0 ? 0 : line - lines[index - 1] - 1;
    return [
      ...(skipped > 0 ? [el("span.label", "⋮"), el("span.faint", counted(skipped, "more line"))] : []),
      el("span.label", `+${start}`),
      el("div.line", beyond, ...boxes),
    ];
  });
}

/**
 * The struct that costs the object most, as cache lines.
 * @param {Choice} choice @param {number} lineBytes
 */
export function layoutPanel(choice, lineBytes) {
  const {root, subject, body} = panel("layout", "Struct layout");
  const {leaves, layouts} = choice.event;
  choice.watch(() => {
    const own = leaves.filter((leaf) => leaf.object === choice.shownObject);
    /** @param {(leaf: Leaf) => boolean} wanted */
    const costOf = (wanted) => total(own.filter(wanted).map((leaf) => choice.sum(leaf.cost)));
    const byLayout = layouts.map((_, index) => costOf((leaf) => leaf.layout === index));
    const whole = Math.max(0, ...byLayout);
    root.hidden = whole === 0;
    if (whole === 0) return;
    const index = byLayout.indexOf(whole);
    const layout = layouts[index];
    const costs = layout.fields.map((_, member) => costOf((leaf) => leaf.layout === index && leaf.member === member));
    const advice = layoutAdvice(layout);
    fill(subject, `${layout.name}, ${formatBytes(layout.size)}`);
    fill(body,
      el("div.lines.tall", ...layoutLines(layout, lineBytes, costs, whole), ...byteAxis(lineBytes)),
      el("div.scale",
        el("p.hint", "A row is a cache line, if the struct starts on one. Hatching is padding."),
        heatLegend(formatShare(Math.max(...costs), whole))),
      advice && el("p.hint", el("code", "memprof layout"), ` shows how ${advice}`));
  });
  return root;
}
