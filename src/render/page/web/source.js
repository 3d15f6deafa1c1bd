import {heatStyle} from "./colours.js";
import {el, fill, panel, reveal, scrolling, styled} from "./dom.js";
import {counted, formatShare} from "./format.js";
import {total} from "./selection.js";

const MOST_EXCERPTS = 6;
/** As many as the page's data has around each line. */
const CONTEXT_LINES = 3;

/** @typedef {Place & {cost: number}} CostlyLine */

/**
 * Empty if the page does not have it.
 * @param {SourceFile[]} files @param {Place} place
 */
export function sourceText(files, {file, number}) {
  const line = files[file].lines.find((one) => one.number === number);
  return line ? line.text : "";
}

/**
 * Costliest first.
 * @param {Choice} choice @param {Leaf[]} leaves
 */
function costlyLines(choice, leaves) {
  /** @type {Map<string, CostlyLine>} */
  const lines = new Map();
  for (const {cost, place} of leaves) {
    if (!place) continue;
    const key = `${place.file}:${place.number}`;
    const line = lines.get(key) || {...place, cost: 0};
    line.cost += choice.sum(cost);
    lines.set(key, line);
  }
  return [...lines.values()].filter(({cost}) => cost > 0).sort((a, b) => b.cost - a.cost);
}

/**
 * Runs of lines whose contexts touch, costliest first. Each is in the order of its file.
 * A file that was not found has no context, and makes one run.
 * @param {CostlyLine[]} lines @param {SourceFile[]} files
 */
function excerptsOf(lines, files) {
  /** @type {CostlyLine[][]} */
  const runs = [];
  const inOrder = [...lines].sort((a, b) => a.file - b.file || a.number - b.number);
  inOrder.forEach((line, index) => {
    const before = inOrder[index - 1];
    const reach = files[line.file].isFound ? 2 * CONTEXT_LINES + 1 : Infinity;
    if (!before || before.file !== line.file || line.number - before.number > reach) runs.push([]);
    runs[runs.length - 1].push(line);
  });
  /** @param {CostlyLine[]} run */
  const costOf = (run) => total(run.map(({cost}) => cost));
  return runs.sort((a, b) => costOf(b) - costOf(a));
}

/** @param {CostlyLine[]} run @param {SourceFile} file @param {number} peak @param {number} whole */
function excerpt(run, file, peak, whole) {
  const [first, last] = [run[0].number - CONTEXT_LINES, run[run.length - 1].number + CONTEXT_LINES];
  const known = file.lines.filter(({number}) => number >= first && number <= last);
  const lines = known.length > 0 ? known : run.map(({number}) => ({number, text: ""}));
  const indent = Math.min(...lines.filter(({text}) => text.trim()).map(({text}) => text.search(/\S/)));
  const remark = !file.isFound ? " was not found; make the page with --source-dir." :
    file.isNewer && " has changed since the recording, so lines may have moved.";
  return el("div.excerpt", el("p.hint", el("code", file.path), remark), ...lines.map(({number, text}) => {
    const costly = run.find((line) => line.number === number);
    const share = el("span", costly && formatShare(costly.cost, whole));
    if (costly) styled(share, heatStyle(Math.sqrt(costly.cost / peak)));
    const kind = !costly ? "div" : costly.cost === peak ? "div.costly.costliest" : "div.costly";
    return el(kind, share, el("span", String(number)), el("code", text.slice(indent)));
  }));
}

/**
 * The lines that touch the chosen row, amid their neighbours.
 * @param {Choice} choice @param {SourceFile[]} files
 */
export function sourcePanel(choice, files) {
  if (!choice.event.leaves.some(({place}) => place)) return undefined;
  const {root, subject, body} = panel("source", "Source");
  choice.watch(() => {
    const {part} = choice;
    const object = choice.shownObject();
    root.hidden = object === undefined;
    if (object === undefined) return;
    const leaves = choice.leaves().filter((leaf) => leaf.object === object && choice.holds(leaf));
    const name = [choice.event.objects[object].name, ...(part ? [part.name] : [])].join(" › ");
    const lines = costlyLines(choice, leaves);
    const runs = excerptsOf(lines, files);
    const whole = total(leaves.map(({cost}) => choice.sum(cost)));
    fill(subject, name);
    if (lines.length === 0) {
      fill(body, el("p.hint", whole > 0 ? "This code has no line numbers; build it with -g." : choice.whyNoSamples()));
      return;
    }
    const scroller = scrolling("div.scroller", "Source lines",
      ...runs.slice(0, MOST_EXCERPTS).map((run) => excerpt(run, files[run[0].file], lines[0].cost, whole)));
    fill(body, scroller, el("p.hint", `Percentages are of this row's ${choice.describePart(whole)}.`,
      runs.length > MOST_EXCERPTS && ` The table leads to ${counted(runs.length - MOST_EXCERPTS, "more place")}.`));
    reveal(scroller.querySelector(".costliest"), false);
  });
  return root;
}
