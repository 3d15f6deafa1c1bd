import {heatStyle} from "./colours.js";
import {attributed, button, el, fill, finding, panel, styled} from "./dom.js";
import {counted, formatCount, formatShare} from "./format.js";
import {byteAxis, byteBox} from "./layout.js";
import {total} from "./selection.js";

/** For an access whose width the source does not tell. */
const NOMINAL_WIDTH = 2;
const VERDICT_WORDS = {
  "false-sharing": "False sharing",
  "true-sharing": "True sharing",
  "both": "False and true sharing",
  "unclear": "Unclear",
};

/** @param {ContendedLine} line */
function isFalseSharing(line) {
  return line.verdict === "false-sharing" || line.verdict === "both";
}

/** @param {Sharing} sharing */
export function sharingFinding({conclusive, falseShare, lines, summary}) {
  const worst = lines.find(isFalseSharing);
  if (!worst) {
    const isClear = conclusive && lines.every(({verdict}) => verdict !== "unclear");
    const figure = falseShare > 0 ? formatShare(falseShare, 1) : isClear ? "None found" : "Unclear";
    return finding("False sharing", el("p.figure", figure), el("p.faint", summary));
  }
  const jump = button("button.plain.faint", () => {
    const section = /** @type {HTMLElement} */ (document.getElementById("sharing"));
    section.focus();
  }, "of the cost; the worst line is in ", el("code", worst.object), " ↓");
  const card = finding("False sharing", el("p.figure", formatShare(falseShare, 1)), jump);
  card.classList.add("alarm");
  return card;
}

/**
 * One thread's row of a line: a box for each place that it touched.
 * @param {LineUse[]} uses
 * @param {number} lineBytes
 * @param {number} peak
 */
function threadRow(uses, lineBytes, peak) {
  const offsets = [...new Set(uses.map(({offset}) => offset))];
  return el(uses.some(({field}) => field) ? "div.line.bare" : "div.line.bare.low", ...offsets.map((offset) => {
    const here = uses.filter((use) => use.offset === offset);
    const loads = total(here.map((use) => use.loads));
    const stores = total(here.map((use) => use.stores));
    const width = Math.max(...here.map((use) => use.width)) || NOMINAL_WIDTH;
    const action = here.some(({locked}) => locked) ? "A" : stores > 0 ? "W" : "R";
    const box = byteBox(offset, Math.min(offset + width, lineBytes), lineBytes,
      `${action}\n${here[0].field.split("::").pop()}`);
    const title = [
      `${here[0].field || "Offset"} at ${offset}: ${counted(loads, "load")}, ${counted(stores, "store")}`,
      ...new Set(here.map(({code}) => code)),
    ].join("\n");
    const heat = Math.sqrt(total(here.map(({seen}) => seen)) / peak);
    return attributed(styled(box, heatStyle(heat)), {title, role: "img", "aria-label": title});
  }));
}

/** @param {ContendedLine} line @param {number} lineBytes */
function contendedLine(line, lineBytes) {
  const peak = Math.max(...line.uses.map(({seen}) => seen));
  const rows = [...new Set(line.uses.map(({tid}) => tid))].sort((a, b) => a - b).flatMap((tid) => [
    el("span.label", `thread ${tid}`),
    threadRow(line.uses.filter((use) => use.tid === tid), lineBytes, peak),
  ]);
  const evidence = [
    `${formatShare(line.share, 1)} of the cost`,
    counted(line.samples, "sample"),
    line.hitm > 0 && `${formatCount(line.hitm)} HITM`,
    line.usesLeftOut > 0 && `${counted(line.usesLeftOut, "rarer use")} not drawn`,
  ];
  return el("div.contended",
    el("p",
      el(isFalseSharing(line) ? "span.badge.worse" : "span.badge", VERDICT_WORDS[line.verdict]), " ",
      el("code", `${line.object} at ${line.address}`), " ",
      el("span.hint", evidence.filter(Boolean).join(", "))),
    el("div.lines.tall", ...rows, ...byteAxis(lineBytes)),
    el("p", line.remedy));
}

/**
 * Which thread touches which bytes of each contended line.
 * @param {Choice} choice
 * @param {Sharing} sharing
 */
export function sharingPanel(choice, sharing) {
  if (sharing.lines.length === 0) return undefined;
  const {root, subject, body} = panel("sharing", "Contended cache lines");
  choice.watch(() => {
    const object = choice.object === undefined ? undefined : choice.event.objects[choice.object];
    const own = sharing.lines.filter((line) => object && line.object === object.name);
    const lines = own.length > 0 ? own : sharing.lines;
    fill(subject, own.length > 0 ? `${own[0].object}, whole run` : "all objects, whole run");
    const more = sharing.linesLeftOut > 0 && ` memprof c2c lists ${counted(sharing.linesLeftOut, "more line")}.`;
    fill(body, el("div.contention", ...lines.map((line) => contendedLine(line, sharing.lineBytes))),
      el("p.hint", "By offset in the line: R reads, W writes, A is atomic. Colour is how often.", more));
  });
  return attributed(root, {tabindex: -1});
}
