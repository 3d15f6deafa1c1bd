import {attributed, button, el, finding, swatch} from "./dom.js";
import {counted, describeCost, formatBytes, formatShare} from "./format.js";
import {medianLatency} from "./latency.js";
import {layoutAdvice} from "./layout.js";
import {runCost, total} from "./selection.js";

/** Advice on a struct that costs less is not worth the reader's attention. */
const LEAST_ADVISED_SHARE = 0.05;

/** @param {Choice} choice */
function costliestFinding(choice) {
  const {event} = choice;
  const whole = runCost(event) + (event.waiting ? total(event.waiting.faults) : 0);
  /** @param {number} object */
  const figure = (object) => total(event.leaves.filter((leaf) => leaf.object === object)
    .map((leaf) => total(leaf.lost || leaf.cost)));
  const entries = choice.ranked.slice(0, 3).map((object) => attributed(
    button("button.plain.ranked", () => choice.chooseObject(object),
      swatch(choice.colourOf(object)),
      el("code", event.objects[object].name),
      el("b", formatShare(figure(object), whole))),
    {title: event.objects[object].name}));
  return finding(event.waiting ? "Time lost, by object" : "Costliest objects", ...entries,
    entries.length === 0 && el("p.faint", "None is known: these samples have no data addresses."));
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

/** @param {SampledEvent} event */
function layoutFinding(event) {
  const layout = event.layouts.find(({better}, index) =>
    better && runCost(event, (leaf) => leaf.layout === index) >= LEAST_ADVISED_SHARE * runCost(event));
  if (!layout || !layout.better) return undefined;
  const gain = layout.better.hotLines < layout.hotLines ?
    `${layout.hotLines} → ${counted(layout.better.hotLines, "line")}` :
    `${formatBytes(layout.size)} → ${formatBytes(layout.better.size)}`;
  return finding("Struct layout", el("p.figure", gain),
    el("p.faint", el("code", layout.name), `: ${layoutAdvice(layout)}`));
}

/**
 * What the whole run comes to.
 * @param {Choice} choice
 * @param {HTMLElement} sharing
 */
export function findings(choice, sharing) {
  const {event} = choice;
  return el("div.findings", costliestFinding(choice), accessFinding(event), sharing, layoutFinding(event));
}
