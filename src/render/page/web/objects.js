import {fill, panel} from "./dom.js";
import {counted, formatBytes, formatCost, formatCount, formatShare} from "./format.js";
import {total} from "./selection.js";
import {Tree, meter} from "./tree.js";

const NO_FIELD = ["[unknown]", "[no access]", "N/A", "[other]"];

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
  const steps = [{name, remark: blocks > 0 ? `${counted(blocks, "block")}, ${formatBytes(bytes)}` : ""}];
  if (!NO_FIELD.includes(leaf.field)) steps.push({name: leaf.field, remark: ""});
  const remark = leaf.function === leaf.line ? "" : `in ${leaf.function}`;
  if (name !== "[other]") steps.push({name: leaf.line, remark});
  return steps;
}

/**
 * Objects, their fields and their lines, in the chosen time.
 * @param {Choice} choice
 */
export function objectRows(choice) {
  /** @type {ObjectRow[]} */
  const roots = [];
  /** @type {Map<string, ObjectRow>} */
  const known = new Map();
  for (const leaf of choice.event.leaves) {
    const samples = choice.sum(leaf.samples);
    const lost = choice.sum(leaf.lost || []);
    if (samples === 0 && lost === 0) continue;
    let siblings = roots;
    let id = String(leaf.object);
    for (const {name, remark} of stepsTo(choice.event, leaf)) {
      if (siblings !== roots) id += `\n${name}\n${remark}`;
      const colour = siblings === roots ? choice.colourOf(leaf.object) : undefined;
      const value = {object: leaf.object, cost: 0, lost: 0, samples: 0};
      const row = known.get(id) || {id, name, remark, colour, value, children: []};
      if (!known.has(id)) siblings.push(row);
      known.set(id, row);
      row.value.cost += choice.sum(leaf.cost);
      row.value.lost += lost;
      row.value.samples += samples;
      siblings = row.children;
    }
  }
  return roots;
}

/** @param {Choice} choice */
export function objectsPanel(choice) {
  const {unit, waiting} = choice.event;
  const ranking = waiting ? "lost" : "cost";
  let whole = 0;
  /** @type {import("./tree.js").TreeColumn<Figures>[]} */
  const columns = [
    {
      heading: waiting ? "Lost" : "Share",
      wide: true,
      // What loses next to nothing keeps the order of its cost.
      rank: (row) => (row[ranking] > whole / 200 ? row[ranking] : row.cost / whole),
      cell: (row) => meter(row[ranking] / whole, choice.colourOf(row.object), formatShare(row[ranking], whole)),
    },
    {
      heading: unit === "ns" ? "Time" : unit[0].toUpperCase() + unit.slice(1),
      rank: ({cost}) => cost,
      cell: ({cost}) => formatCost(cost, unit),
    },
    {heading: "Samples", rank: ({samples}) => samples, cell: ({samples}) => formatCount(samples)},
  ];
  const tree = new Tree("Object, field, line", columns, (row) => choice.chooseObject(row.value.object));
  const {root, subject, body} = panel("objects", "Objects", tree.filter);
  fill(body, tree.root);

  for (const row of objectRows(choice).filter(({value}) => value.object === choice.shownObject)) {
    for (const {id} of [row, ...row.children.slice(0, 1)]) tree.opened.add(id);
  }
  choice.watch(() => {
    const rows = objectRows(choice);
    whole = total(rows.map(({value}) => value.cost));
    if (waiting) whole += choice.sum(waiting.faults);
    tree.selectedId = String(choice.object);
    tree.show(rows);
    fill(subject, counted(total(rows.map(({value}) => value.samples)), "sample"));
  });
  return root;
}
