import {el, fill, filterBox, matches, panel, reveal} from "./dom.js";
import {STAND_INS, counted, formatBytes, formatCost, formatCount, formatShare} from "./format.js";
import {rankOf, total} from "./selection.js";
import {Tree, meter} from "./tree.js";

/**
 * @typedef {{object: number, cost: number, lost: number, samples: number}} Figures
 * @typedef {import("./tree.js").TreeRow<Figures>} ObjectRow
 */

/**
 * The way down to a leaf. A level that names nothing is left out.
 * @param {SampledEvent} event
 * @param {Leaf} leaf
 */
function stepsTo(event, leaf) {
  const {name, blocks, bytes} = event.objects[leaf.object];
  const size = blocks > 0 ? `${counted(blocks, "block")}, ${formatBytes(bytes)}` : "";
  const steps = [{id: String(leaf.object), name, remark: STAND_INS.get(name) || size}];
  /** @param {string} step @param {string} remark */
  const add = (step, remark) =>
    steps.push({id: `${steps[steps.length - 1].id}\n${step}\n${remark}`, name: step, remark});
  if (!STAND_INS.has(leaf.field)) add(leaf.field, "");
  if (name !== "[other]") add(leaf.line, leaf.function === leaf.line ? "" : `in ${leaf.function}`);
  return steps;
}

/**
 * Objects, their fields and their lines, summed from the chosen leaves. The way to a match is open.
 * @param {Choice} choice
 */
function objectRows(choice) {
  /** @type {ObjectRow[]} */
  const roots = [];
  /** @type {Map<string, ObjectRow>} */
  const known = new Map();
  for (const leaf of choice.leaves()) {
    let siblings = roots;
    let isAboveMatch = true;
    for (const step of stepsTo(choice.event, leaf)) {
      isAboveMatch = isAboveMatch && !matches(step.name, choice.filter);
      const colour = siblings === roots ? choice.colourOf(leaf.object) : undefined;
      const value = {object: leaf.object, cost: 0, lost: 0, samples: 0};
      const row = known.get(step.id) || {...step, colour, value, children: [], startsOpen: isAboveMatch};
      if (!known.has(step.id)) siblings.push(row);
      known.set(step.id, row);
      row.value.cost += choice.sum(leaf.cost);
      row.value.lost += choice.sum(leaf.lost || leaf.cost);
      row.value.samples += choice.sum(leaf.samples);
      siblings = row.children;
    }
  }
  return roots;
}

/** @param {Choice} choice @param {ObjectRow} row */
function chooseRow(choice, {id, name, value}) {
  /** @param {Leaf} leaf */
  const holds = (leaf) => stepsTo(choice.event, leaf).some((step) => step.id === id);
  choice.chooseObject(value.object, id === String(value.object) ? undefined : {id, name, holds});
}

/** @param {Choice} choice */
export function objectsPanel(choice) {
  const {unit, waiting} = choice.event;
  let whole = 0;
  /** @type {import("./tree.js").TreeColumn<Figures>[]} */
  const columns = [
    {
      heading: waiting ? "Lost, of all" : "Share of all",
      rank: (figures) => rankOf(figures, whole),
      cell: ({lost, object}) => meter(lost / whole, choice.colourOf(object), formatShare(lost, whole)),
    },
    {
      heading: unit === "ns" ? "Time" : unit[0].toUpperCase() + unit.slice(1),
      rank: ({cost}) => cost,
      cell: ({cost}) => formatCost(cost, unit),
    },
    {heading: "Samples", rank: ({samples}) => samples, cell: ({samples}) => formatCount(samples)},
  ];
  const tree = new Tree("Object, field, line", columns, (row) => chooseRow(choice, row));
  const filter = filterBox((text) => {
    tree.toggled.clear();
    choice.chooseFilter(text);
  });
  const {root, subject, body} = panel("objects", "Objects", filter);
  const caption = el("p.hint");
  fill(body, tree.root, caption);

  for (const row of objectRows(choice).filter(({value}) => value.object === choice.shownObject())) {
    for (const {id} of [row, ...row.children.slice(0, 1)]) tree.toggled.set(id, true);
  }
  tree.selectedId = String(choice.object);
  choice.watch(() => {
    const rows = objectRows(choice);
    /** @param {"cost" | "lost" | "samples"} figure */
    const sum = (figure) => total(rows.map(({value}) => value[figure]));
    const figures = {object: -1, cost: sum("cost"), lost: sum("lost"), samples: sum("samples")};
    const selectedId = choice.part ? choice.part.id : String(choice.object);
    const isNewChoice = selectedId !== tree.selectedId;
    whole = choice.whole();
    filter.value = choice.filter;
    tree.selectedId = selectedId;
    tree.show(rows, choice.isFiltered ? {name: "Sum of the matches", value: figures} : undefined);
    reveal(tree.body.querySelector("[aria-selected=true]"), isNewChoice);
    fill(subject, counted(figures.samples, "sample"));
    fill(caption, waiting && "Lost is waiting for memory, and page faults. ",
      `Percentages are of ${choice.describeWhole()}.`,
      choice.isFiltered && choice.event.leaves.some(({line}) => line === "[other]") &&
        " The filter cannot look into [other]; --where can.");
  });
  return root;
}
