import {heatStyle} from "./colours.js";
import {el, fill, finding, jump, panel, scrolling, styled} from "./dom.js";
import {counted, formatCount, formatShare, formatTime} from "./format.js";
import {byteAxis, byteBox} from "./layout.js";
import {total, wholeCost, wholeName} from "./selection.js";
import {sourceText} from "./source.js";

const MOST_DRAWN_LINES = 6;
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

/**
 * A line's cost in a form that compares with its object's in the table, and what that figure is.
 * Where the table's shares are of the time lost, the line's is given as a time.
 * @param {Choice} choice @param {ReportData} data @param {number} cost
 * @param {(series: number[]) => number} sum
 */
function contendedFigure({event}, data, cost, sum) {
  const events = data.events.filter(({showsSharing}) => showsSharing);
  const whole = total(events.map((one) => wholeCost(one, sum)));
  if (events.some((one) => one !== event)) {
    return [formatShare(cost, whole), `of the cost of ${events.map(({name}) => name).join(" and ")}`];
  }
  if (event.waiting) return [formatTime(cost), `spent, of the ${formatTime(whole)} sampled`];
  return [formatShare(cost, whole), `of all the ${wholeName(event)}`];
}

/** @param {Choice} choice @param {ReportData} data */
export function sharingFinding(choice, data) {
  const {conclusive, falseCost, lines, summary} = data.sharing;
  const worst = lines.find(isFalseSharing);
  const [amount, ofWhat] = contendedFigure(choice, data, falseCost, total);
  if (!worst) {
    const isClear = conclusive && lines.every(({verdict}) => verdict !== "unclear");
    const figure = falseCost > 0 ? amount : isClear ? "None found" : "Unclear";
    return finding("False sharing", el("p.figure", figure), el("p.faint", falseCost > 0 && `${ofWhat}. `, summary));
  }
  const card = finding("False sharing", el("p.figure", amount),
    jump("sharing", () => choice.clear(), `${ofWhat}; the worst line is in `, el("code", worst.object)));
  card.classList.add("alarm");
  return card;
}

/** @param {LineUse[]} uses */
function actionOf(uses) {
  return uses.some(({locked}) => locked) ? "A" : uses.some(({stores}) => stores > 0) ? "W" : "R";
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
    const width = Math.max(...here.map((use) => use.width)) || NOMINAL_WIDTH;
    const box = byteBox(offset, Math.min(offset + width, lineBytes), lineBytes,
      `${actionOf(here)}\n${here[0].field.split("::").pop()}`);
    return styled(box, heatStyle(Math.sqrt(total(here.map(({seen}) => seen)) / peak)));
  }));
}

/**
 * The boxes in words: a row for each place in the line and in the code, most often seen first.
 * @param {LineUse[]} uses @param {SourceFile[]} files
 */
function useTable(uses, files) {
  /** @param {LineUse} use */
  const keyOf = ({code, field, offset}) => `${offset}\n${field}\n${code}`;
  const rows = [...new Set(uses.map(keyOf))].map((key) => {
    const here = uses.filter((use) => keyOf(use) === key);
    const [{code, field, object, offset, place}] = here;
    const text = place && sourceText(files, place).trim();
    return el("tr",
      el("td", el("code", field || object), " ", el("span.faint", code), text && el("code.statement", text)),
      el("td", String(offset)),
      el("td", actionOf(here)),
      el("td", formatCount(total(here.map(({loads}) => loads)))),
      el("td", formatCount(total(here.map(({stores}) => stores)))));
  });
  const headings = ["Data and code", "Offset", "Use", "Loads", "Stores"].map((heading) => el("th", heading));
  return scrolling("div.scroller.short", "Uses of the line", el("table", el("thead", el("tr", ...headings)),
    el("tbody", ...rows)));
}

/** @param {Choice} choice @param {ReportData} data @param {ContendedLine} line */
function contendedLine(choice, data, line) {
  const {lineBytes} = data.sharing;
  const peak = Math.max(...line.uses.map(({seen}) => seen));
  const rows = [...new Set(line.uses.map(({tid}) => tid))].sort((a, b) => a - b).flatMap((tid) => [
    el("span.label", `thread ${tid}`),
    threadRow(line.uses.filter((use) => use.tid === tid), lineBytes, peak),
  ]);
  const amount = contendedFigure(choice, data, choice.sum(line.cost), (series) => choice.sum(series)).join(" ");
  const counts = [
    counted(line.samples, "sample"),
    line.hitm > 0 && `${formatCount(line.hitm)} HITM`,
    line.usesLeftOut > 0 && `${counted(line.usesLeftOut, "rarer use")} not drawn`,
  ].filter(Boolean).join(", ");
  return el("div.contended",
    el("p",
      el(isFalseSharing(line) ? "span.badge.worse" : "span.badge", VERDICT_WORDS[line.verdict]), " ",
      el("code", `${line.object} at ${line.address}`), " ",
      el("span.hint", amount, choice.isWholeRun ? ", " : " in this range; in the whole run, ", counts)),
    scrolling("div.lines.tall", "The bytes that each thread uses", ...rows, ...byteAxis(lineBytes)),
    useTable(line.uses, data.files),
    el("p", line.remedy));
}

/**
 * Which thread touches which bytes of each line that was contended in the chosen time.
 * @param {Choice} choice
 * @param {ReportData} data
 */
export function sharingPanel(choice, data) {
  const {lines, linesLeftOut} = data.sharing;
  if (lines.length === 0) return undefined;
  const {root, subject, body} = panel("sharing", "Contended cache lines");
  choice.watch(() => {
    const name = choice.objectName;
    const own = lines
      .filter((line) => name === undefined || [line, ...line.uses].some(({object}) => object === name))
      .filter(({cost}) => choice.isWholeRun || choice.sum(cost) > 0)
      .sort((a, b) => choice.sum(b.cost) - choice.sum(a.cost));
    const drawn = own.slice(0, MOST_DRAWN_LINES);
    const more = own.length - drawn.length + linesLeftOut;
    fill(subject, name || "all objects");
    fill(body, el("div.contention", ...drawn.map((line) => contendedLine(choice, data, line))),
      el("p.hint",
        drawn.length > 0 ? "By offset in the line: R reads, W writes, A is atomic. Colour is how often." :
          `None${name ? " in this object" : ""}${choice.isWholeRun ? "" : " in this range"}.`,
        drawn.some(({hitm}) => hitm > 0) &&
          " A HITM is a load that found the line modified in another core's cache, and had to fetch it from there.",
        more > 0 && ` memprof c2c lists ${counted(more, "more line")}.`));
  });
  return root;
}
