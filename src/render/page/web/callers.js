import {el, fill, panel} from "./dom.js";
import {formatCost, formatShare} from "./format.js";
import {total, wholeCost, wholeName} from "./selection.js";
import {Tree, meter} from "./tree.js";

/**
 * The costliest path starts open.
 * @param {Caller[]} callers @param {string} parentId @param {boolean} isCostliest
 * @returns {import("./tree.js").TreeRow<number>[]}
 */
function callerRows(callers, parentId, isCostliest) {
  return callers.map(({callers: further, cost, name}, index) => {
    const id = `${parentId}/${index}`;
    const startsOpen = isCostliest && index === 0;
    return {id, name, startsOpen, value: cost, children: callerRows(further, id, startsOpen)};
  });
}

/**
 * The functions that touch the chosen object, with their callers beneath them.
 * @param {Choice} choice
 */
export function callersPanel(choice) {
  const {objects, unit} = choice.event;
  if (!objects.some(({callers}) => callers)) return undefined;
  const whole = wholeCost(choice.event, total);
  let colour = "";
  /** @type {import("./tree.js").TreeColumn<number>[]} */
  const columns = [
    {
      heading: "Share of all",
      rank: (cost) => cost,
      cell: (cost) => meter(cost / whole, colour, formatShare(cost, whole)),
    },
    {heading: "Cost", rank: (cost) => cost, cell: (cost) => formatCost(cost, unit)},
  ];
  const tree = new Tree("Function, and its callers", columns);
  const {root, subject, body} = panel("callers", "Call paths");
  fill(body, tree.root, el("p.hint", `Percentages are of all the ${wholeName(choice.event)} in the run.`));
  choice.watch(() => {
    const object = choice.shownObject() || 0;
    colour = choice.colourOf(object);
    tree.show(callerRows(objects[object].callers || [], String(object), true));
    fill(subject, `${objects[object].name}, whole run`);
  });
  return root;
}
