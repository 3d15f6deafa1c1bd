import {button, el, finding, swatch} from "./dom.js";
import {counted, describeCost, formatShare} from "./format.js";
import {medianLatency} from "./latency.js";
import {runCost, total, wholeCost, wholeName} from "./selection.js";

/** @param {Choice} choice */
function costliestFinding(choice) {
  const {event} = choice;
  const whole = wholeCost(event, total);
  /** @param {number} object */
  const figure = (object) => total(event.leaves.filter((leaf) => leaf.object === object)
    .map((leaf) => total(leaf.lost || leaf.cost)));
  const entries = choice.ranked.slice(0, 3).map((object) =>
    button("button.plain.ranked", () => choice.chooseObject(object),
      swatch(choice.colourOf(object)),
      el("code", event.objects[object].name),
      el("b", formatShare(figure(object), whole))));
  return finding(event.waiting ? "Time lost, by object" : "Costliest objects", ...entries,
    el("p.hint", entries.length > 0 ? `of all the ${wholeName(event)} in the run` :
      "None is known: these samples have no data addresses."));
}

/** @param {SampledEvent} event */
function accessFinding(event) {
  const whole = describeCost(runCost(event), event.unit);
  if (event.waiting) {
    return finding("Lost to waiting and page faults", el("p.figure", formatShare(event.waiting.share, 1)),
      el("p.faint", event.waiting.verdict));
  }
  if (event.accessCost !== undefined) {
    return finding("Time at memory accesses", el("p.figure", formatShare(event.accessCost, runCost(event))),
      el("p.faint", `of ${whole} of CPU time`));
  }
  if (event.latencies.length === 0) return finding("Sampled", el("p.figure", whole));
  return finding("Median latency", el("p.figure", medianLatency(event)),
    el("p.faint", `of the ${counted(total(event.latencies.map(({samples}) => total(samples))), "sample")} with one`));
}

/**
 * What the whole run comes to.
 * @param {Choice} choice
 * @param {...HTMLElement} more
 */
export function findings(choice, ...more) {
  return el("div.findings", costliestFinding(choice), accessFinding(choice.event), ...more);
}
