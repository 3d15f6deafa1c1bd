import {el, extent, fill, filterBox, finding, matches, panel, scrolling, styled, swatch} from "./dom.js";
import {STAND_INS, counted, describeCost, formatCost} from "./format.js";
import {Tree} from "./tree.js";

/** @param {Change} change */
function toneOf({after, before, doubt}) {
  if (doubt) return "faint";
  return after > before ? "worse" : "better";
}

/** @param {Change} change @param {string} unit */
function differenceText({after, before}, unit) {
  return `${after > before ? "+" : ""}${formatCost(after - before, unit)}`;
}

/** @param {Change} change @param {number} peak */
function pairedBars(change, peak) {
  return el("div.pair",
    styled(el("div"), {width: extent(change.before / peak), background: "var(--rest)"}),
    styled(el("div"), {width: extent(change.after / peak), background: `var(--${toneOf(change)})`}));
}

/** @param {ChangeTable} table */
function diffFindings({rows, total, unit}) {
  /** @param {string} title @param {string} tone */
  function largest(title, tone) {
    const row = rows.find((one) => toneOf(one) === tone);
    if (!row) return finding(title, el("p.figure.faint", "None"), el("p.faint", "beyond the noise"));
    return finding(title, el(`p.figure.${tone}`, `${differenceText(row, unit)} (${row.change})`),
      el("p", el("code", row.name)));
  }
  const noise = total.doubt && `, ${total.doubt}`;
  return el("div.findings",
    finding("Total", el(`p.figure.${toneOf(total)}`, total.change),
      el("p.faint", `from ${describeCost(total.before, unit)} to ${describeCost(total.after, unit)}${noise}`)),
    largest("Largest growth", "worse"),
    largest("Largest saving", "better"));
}

/** @param {ChangeTable} table @param {DiffData} data @param {number} index */
function changesPanel({event, rows, rowsLeftOut, unit}, {heading, verdict}, index) {
  const peak = Math.max(...rows.map(({after, before}) => Math.max(after, before)));
  /** @param {Change} change */
  const growth = ({after, before}) => (before > 0 ? after / before : Number.MAX_VALUE);
  /** @param {Change} change @param {string} text */
  const toned = (change, text) => el(change.doubt ? "span.faint" : `b.${toneOf(change)}`, text);
  /** @type {import("./tree.js").TreeColumn<Change>} */
  const intervals = {heading: "95% interval", rank: growth, cell: ({interval}) => el("span.faint", interval)};
  /** @type {import("./tree.js").TreeColumn<Change>[]} */
  const columns = [
    {
      heading: "Difference",
      rank: ({after, before}) => Math.abs(after - before),
      cell: (change) => toned(change, differenceText(change, unit)),
    },
    {heading: "Change", rank: growth, cell: (change) => toned(change, change.change)},
    // The rules of a check give its intervals, which allow for the runner's speed.
    ...(verdict ? [] : [intervals]),
    {heading: "Why grey", rank: ({doubt}) => doubt.length, cell: ({doubt}) => el("span.faint", doubt)},
    {heading: "Before", rank: ({before}) => before, cell: ({before}) => formatCost(before, unit)},
    {heading: "After", rank: ({after}) => after, cell: ({after}) => formatCost(after, unit)},
    {heading: "Side by side", rank: ({after}) => after, cell: (change) => pairedBars(change, peak)},
  ];
  const tree = new Tree(heading, columns);
  const all = rows.map((value, row) =>
    ({id: String(row), name: value.name, remark: value.remark || STAND_INS.get(value.name), value, children: []}));
  tree.show(all);
  const filter = filterBox((text) =>
    tree.show(all.filter(({value}) => matches(`${value.name} ${value.remark}`, text))));
  const {root, subject, body} = panel(`changes-${index}`, "Before against after", filter);
  root.classList.add("changes");
  fill(subject, event);
  fill(body, tree.root, el("div.legend.hint",
    el("span", swatch("var(--rest)"), "before"),
    el("span", swatch("var(--worse)"), "after: worse"),
    el("span", swatch("var(--better)"), "after: better"),
    el("span", swatch("var(--faint)"), "after: not told from noise"),
    verdict && el("span", "These are as measured. The rules above decide, and give the intervals."),
    rowsLeftOut > 0 && el("span", `Not shown: ${counted(rowsLeftOut, "row")} with smaller changes.`)));
  return root;
}

/** @param {Finding} judged */
function reasonLine({reason, sentence}) {
  return reason !== "" && !sentence.includes(reason) && el("p.reason", `Why: ${reason}.`);
}

/** @param {Verdict} verdict */
function verdictPanels({findings, findingsLeftOut, headline, outcome}) {
  const banner = finding("Verdict", el("p.figure", outcome), el("p", headline),
    findings.length > 0 && reasonLine(findings[0]));
  banner.classList.toggle("alarm", outcome === "regression");
  if (findings.length === 0) return [banner];
  const {root, body} = panel("rules", "Rules");
  fill(body,
    scrolling("div.scroller", "Findings", ...findings.map((one) => el("div.rule",
      el(one.outcome === "regression" ? "span.badge.worse" : "span.badge", one.outcome),
      el("div", el("p", one.sentence), reasonLine(one), ...one.details.map((line) => el("p.faint", line)))))),
    findingsLeftOut > 0 && el("p.hint", `Not shown: ${counted(findingsLeftOut, "more finding")}, none of them worse.`));
  return [banner, root];
}

/** @param {HTMLElement} main @param {DiffData} data */
export function showDiff(main, data) {
  fill(main,
    ...(data.verdict ? verdictPanels(data.verdict) : []),
    ...data.warnings.map((warning) => el("p.panel", el("b.worse", "Warning: "), warning)),
    ...data.tables.flatMap((table, index) => [diffFindings(table), changesPanel(table, data, index)]),
    el("footer", ...data.notes.map((line) => el("p", line))));
}
