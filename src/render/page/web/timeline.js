import {attributed, button, el, extent, fill, panel, styled, swatch} from "./dom.js";
import {describeCost, formatTime} from "./format.js";
import {SLICES, total} from "./selection.js";

/** @param {number} durationNs */
export function timeAxis(durationNs) {
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) =>
    styled(el("span", formatTime(part * durationNs)), {left: extent(part)}));
  return el("div.axis", ...ticks);
}

/**
 * The coloured objects, and under `undefined` all else.
 * @param {Choice} choice
 */
function timelineBands(choice) {
  const named = choice.object === undefined ? choice.coloured : [choice.object];
  const bands = [...named, undefined].map((object) => {
    const colour = object === undefined ? "var(--rest)" : choice.colourOf(object);
    const standsOut = object !== undefined && colour === "var(--rest)";
    return {object, colour: standsOut ? "var(--ink)" : colour, cost: new Array(SLICES).fill(0)};
  });
  for (const leaf of choice.event.leaves) {
    const band = bands.find(({object}) => object === leaf.object) || bands[named.length];
    leaf.cost.forEach((cost, slice) => (band.cost[slice] += cost));
  }
  return bands.filter((band) => total(band.cost) > 0);
}

/** @param {HTMLElement} chart @param {Choice} choice */
function letChooseTime(chart, choice) {
  let anchor = choice.first;
  let cursor = choice.isWholeRun ? -1 : choice.last;
  /** @param {number} slice @param {boolean} extend */
  function moveTo(slice, extend) {
    cursor = Math.max(0, Math.min(SLICES - 1, slice));
    if (!extend) anchor = cursor;
    choice.chooseSlices(anchor, cursor);
  }
  /** @param {PointerEvent} event */
  function sliceAt(event) {
    const box = chart.getBoundingClientRect();
    return Math.floor((event.clientX - box.left) / box.width * SLICES);
  }
  chart.addEventListener("pointerdown", (event) => {
    chart.setPointerCapture(event.pointerId);
    moveTo(sliceAt(event), event.shiftKey);
  });
  chart.addEventListener("pointermove", (event) => {
    if (chart.hasPointerCapture(event.pointerId) && sliceAt(event) !== cursor) moveTo(sliceAt(event), true);
  });
  chart.addEventListener("keydown", (event) => {
    const targets = new Map([["ArrowLeft", cursor - 1], ["ArrowRight", cursor + 1], ["Home", 0], ["End", SLICES]]);
    const target = targets.get(event.key);
    if (target === undefined) return;
    event.preventDefault();
    moveTo(target, event.shiftKey);
  });
}

/**
 * Cost over time, where the reader chooses a range.
 * @param {Choice} choice
 */
export function timelinePanel(choice) {
  const allObjects = button("button", () => choice.chooseObject(undefined), "All objects");
  const wholeRun = button("button", () => choice.chooseSlices(0, SLICES - 1), "Whole run");
  const {root, subject, body} = panel("timeline", "Cost over time", allObjects, wholeRun);
  const chart = attributed(el("div.timeline"), {
    tabindex: 0,
    role: "application",
    "aria-label": "Time range. Arrows move it, Shift and arrows widen it, Escape clears it.",
  });
  const legend = el("div.legend");
  fill(body, chart, timeAxis(choice.durationNs), legend);
  attributed(subject, {"aria-live": "polite"});
  letChooseTime(chart, choice);

  /** @param {number} slice */
  const timeOf = (slice) => formatTime(slice / SLICES * choice.durationNs);
  choice.watch(() => {
    const bands = timelineBands(choice);
    const heights = Array.from({length: SLICES}, (_, slice) => total(bands.map(({cost}) => cost[slice])));
    const peak = Math.max(...heights);
    fill(chart, ...heights.map((height, slice) => attributed(
      el(choice.includes(slice) ? "div" : "div.outside", ...bands.map(({colour, cost}) =>
        styled(el("div"), {background: colour, height: extent(cost[slice] / peak)}))),
      {title: `${timeOf(slice)}: ${describeCost(height, choice.event.unit)}`})));
    fill(legend, ...bands.map(({object, colour}) => el("span", swatch(colour),
      el("code", object === undefined ? "all else" : choice.event.objects[object].name))));
    const range = `${timeOf(choice.first)} to ${timeOf(choice.last + 1)}`;
    fill(subject, choice.isWholeRun ? "drag, or use the arrow keys, to choose a range" : range);
    // A button that was hidden or disabled would drop the focus.
    attributed(allObjects, {"aria-disabled": choice.object === undefined});
    attributed(wholeRun, {"aria-disabled": choice.isWholeRun});
  });
  return root;
}
