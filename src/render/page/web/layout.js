import {heatColour, heatLegend, heatStyle} from "./colours.js";
import {attributed, el, extent, fill, panel, scrolling, styled} from "./dom.js";
import {counted, formatBytes, formatShare} from "./format.js";
import {total} from "./selection.js";
import {Tree, meter} from "./tree.js";

const LEAST_WARM_SHARE = 0.002;
/** A narrower box has no room for a name. */
const LEAST_NAMED_BYTES = 3;
const LEAST_OPEN_BYTES = 16;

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
  return [el("span"), el("div.buckets.bytes", ...ticks)];
}

/**
 * With an open array drawn up to the end of a line.
 * @param {Layout} layout @param {number} lineBytes
 * @returns {Layout}
 */
function asDrawn(layout, lineBytes) {
  const open = layout.fields.find(({isOpen}) => isOpen);
  if (!open) return layout;
  const size = Math.ceil((open.offset + LEAST_OPEN_BYTES) / lineBytes) * lineBytes;
  const fields = layout.fields.map((field) =>
    (field === open ? {...open, name: `${open.name}[…]`, size: size - open.offset} : field));
  return {...layout, size, fields};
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
    const boxes = layout.fields.map(({name, offset, size}, i) => {
      const from = Math.max(offset - start, 0);
      const to = Math.min(offset + size - start, lineBytes);
      if (from >= to) return undefined;
      const isWarm = costs[i] >= LEAST_WARM_SHARE * whole;
      const text = isWarm ? `${name}\n${formatShare(costs[i], whole)}` : name;
      const box = attributed(byteBox(from, to, lineBytes, to - from < LEAST_NAMED_BYTES ? "" : text), {title: text});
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

/** @typedef {Field & {share: number, colour: string}} FieldFigures */

/** Every field by name, however small its box is. */
function fieldTable() {
  /** @type {import("./tree.js").TreeColumn<FieldFigures>[]} */
  const columns = [
    {
      heading: "Of the struct",
      rank: ({share}) => share,
      cell: ({colour, share}) => meter(share, colour, formatShare(share, 1)),
    },
    {heading: "Offset", rank: ({offset}) => offset, cell: ({offset}) => String(offset)},
    {heading: "Size", rank: ({size}) => size, cell: ({isOpen, size}) => (isOpen ? "open" : formatBytes(size))},
  ];
  return new Tree("Field", columns);
}

/**
 * The struct that costs the chosen row most, as cache lines.
 * @param {Choice} choice @param {number} lineBytes
 */
export function layoutPanel(choice, lineBytes) {
  const {root, subject, body} = panel("layout", "Struct layout");
  const {layouts, objects} = choice.event;
  const drawing = scrolling("div.lines.tall", "The struct's cache lines");
  const scale = el("div.scale");
  const table = fieldTable();
  const caption = el("p.hint");
  fill(body, drawing, scale, table.root, caption);
  choice.watch(() => {
    const object = choice.shownObject();
    const own = choice.leaves().filter((leaf) => leaf.object === object);
    /** @param {(leaf: Leaf) => boolean} wanted */
    const costOf = (wanted) => total(own.filter(wanted).map((leaf) => choice.sum(leaf.cost)));
    const byLayout = layouts.map((_, index) => costOf((leaf) => leaf.layout === index));
    const inPart = layouts.map((_, index) => costOf((leaf) => leaf.layout === index && choice.holds(leaf)));
    const ranks = total(inPart) > 0 ? inPart : byLayout;
    const index = ranks.indexOf(Math.max(...ranks));
    const whole = byLayout[index] || 0;
    root.hidden = whole === 0;
    if (whole === 0 || object === undefined) return;
    const layout = layouts[index];
    const costs = layout.fields.map((_, member) => costOf((leaf) => leaf.layout === index && leaf.member === member));
    const peak = Math.max(...costs);
    fill(subject, `${layout.name}, ${formatBytes(layout.size)}`);
    fill(drawing, ...layoutLines(asDrawn(layout, lineBytes), lineBytes, costs, whole), ...byteAxis(lineBytes));
    fill(scale, el("p.hint", "A row is a cache line, if the struct starts on one. Hatching is padding."),
      heatLegend(formatShare(peak, whole)));
    table.show(layout.fields.map((field, i) => {
      const value = {...field, share: costs[i] / whole, colour: heatColour(Math.sqrt(costs[i] / (peak || 1)))};
      return {id: `${index}/${i}`, name: field.name, remark: field.type, value, children: []};
    }));
    fill(caption, `Percentages are of this struct's ${choice.describePart(whole)}, within `,
      el("code", objects[object].name), ".");
  });
  return root;
}
