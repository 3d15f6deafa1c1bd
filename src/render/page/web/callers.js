import {fill, panel} from "./dom.js";
import {formatCost, formatShare} from "./format.js";
import {runCost} from "./selection.js";
import {Tree, meter} from "./tree.js";

/**
 * @param {Caller[]} callers @param {string} parentId
 * @returns {import("./tree.js").TreeRow<number>[]}
 */
function callerRows(callers, parentId) {
  return callers.map((caller, index) => {
    const id = `${parentId}/${index}`;
    return {id, name: caller.name, value: caller.cost, children: callerRows(caller.callers, id)};
  });
}

/**
 * The functions that touch the chosen object, with their callers beneath them.
 * @param {Choice} choice
 */
export function callersPanel(choice) {
  const {objects, unit} = choice.event;
  if (!objects.some(({callers}) => callers)) return false;
  const whole = runCost(choice.event);
  let colour = "";
  /** @type {import("./tree.js").TreeColumn<number>[]} */
  const columns = [
    {heading: "Share", wide: true, rank: (cost) => cost, cell: (cost) => meter(cost / whole, colour, formatShare(cost, whole))},
    {heading: "Cost", rank: (cost) => cost, cell: (cost) => formatCost(cost, unit)},
  ];
  const tree = new Tree("Function, and its callers", columns, () => {});
  const {root, subject, body} = panel("callers", "Call paths");
  fill(body, tree.root);
  choice.watch(() => {
    const object = choice.shownObject || 0;
    const rows = callerRows(objects[object].callers || [], String(object));
    for (let row = rows[0]; row; row = row.children[0]) {
      if (!tree.closed.has(row.id)) tree.opened.add(row.id);
    }
    colour = choice.colourOf(object);
    tree.show(rows);
    fill(subject, `${objects[object].name}, over the whole run`);
  });
  return root;
}
