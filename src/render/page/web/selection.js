import {matches} from "./dom.js";
import {STAND_INS, describeCost} from "./format.js";

export const SLICES = 64;
const SERIES_COLOURS = 6;
const LEAST_COLOURED_SHARE = 0.005;

/** @param {number[]} numbers */
export function total(numbers) {
  return numbers.reduce((sum, number) => sum + number, 0);
}

/**
 * Over the whole run.
 * @param {SampledEvent} event
 * @param {(leaf: Leaf) => boolean} wanted
 */
export function runCost(event, wanted = () => true) {
  return total(event.leaves.filter(wanted).map((leaf) => total(leaf.cost)));
}

/**
 * What the shares of an event are of: its cost, with the page faults if it has `waiting`.
 * @param {SampledEvent} event @param {(series: number[]) => number} sum
 */
export function wholeCost({leaves, waiting}, sum) {
  return total(leaves.map(({cost}) => sum(cost))) + (waiting ? sum(waiting.faults) : 0);
}

/**
 * What that is called.
 * @param {SampledEvent} event
 */
export function wholeName({accessCost, waiting}) {
  return waiting || accessCost !== undefined ? "sampled time" : "cost";
}

/**
 * By the time lost, but what loses next to nothing keeps the order of its cost.
 * @param {{cost: number, lost: number}} figures @param {number} whole
 */
export function rankOf({cost, lost}, whole) {
  return lost > whole / 200 ? lost : cost / whole;
}

/** @typedef {{id: string, name: string, holds: (leaf: Leaf) => boolean}} Part A field or line of an object. */

/** The object, the stretch of time and the filter that the reader has chosen. The panels follow it. */
export class Choice {
  /** @param {SampledEvent} event @param {number} durationNs */
  constructor(event, durationNs) {
    this.event = event;
    this.durationNs = durationNs;
    /** @type {number | undefined} */
    this.object = undefined;
    /** @type {Part | undefined} */
    this.part = undefined;
    this.first = 0;
    this.last = SLICES - 1;
    this.filter = "";
    /** The indices of the objects that are data, costliest first. */
    this.ranked = event.objects.map((_, index) => index).filter((i) => event.objects[i].isData);
    this.coloured = this.ranked.slice(0, SERIES_COLOURS).filter((object) =>
      runCost(event, (leaf) => leaf.object === object) >= LEAST_COLOURED_SHARE * runCost(event));
    /** @type {(() => void)[]} */
    this.watchers = [];
  }

  /**
   * Takes over what was chosen for another event.
   * @param {Choice} other
   */
  inherit({filter, first, last, objectName}) {
    const object = this.event.objects.findIndex(({name}) => name === objectName);
    Object.assign(this, {filter, first, last, object: object < 0 ? undefined : object});
  }

  /**
   * Calls `draw` at each change.
   * @param {() => void} draw
   */
  watch(draw) {
    this.watchers.push(draw);
  }

  redraw() {
    for (const draw of this.watchers) draw();
  }

  clear() {
    Object.assign(this, {filter: "", first: 0, last: SLICES - 1});
    this.chooseObject(undefined);
  }

  /** @param {number | undefined} object @param {Part} [part] */
  chooseObject(object, part) {
    this.object = object;
    this.part = part;
    this.redraw();
  }

  /** @param {string} filter */
  chooseFilter(filter) {
    this.filter = filter;
    this.redraw();
  }

  /**
   * The ends are included, and may come in either order.
   * @param {number} from
   * @param {number} to
   */
  chooseSlices(from, to) {
    this.first = Math.min(from, to);
    this.last = Math.max(from, to);
    this.redraw();
  }

  get isWholeRun() {
    return this.first === 0 && this.last === SLICES - 1;
  }

  get isFiltered() {
    return this.filter.trim() !== "";
  }

  get objectName() {
    return this.object === undefined ? undefined : this.event.objects[this.object].name;
  }

  /** Those that pass the filter, and have samples or page faults in the chosen time. */
  leaves() {
    return this.event.leaves.filter((leaf) => this.sum(leaf.samples) + this.sum(leaf.lost || []) > 0 &&
      [this.event.objects[leaf.object].name, STAND_INS.has(leaf.field) ? "" : leaf.field, leaf.line, leaf.function]
        .some((name) => matches(name, this.filter)));
  }

  /**
   * The object for a picture that must have one: the chosen one, or else the first among `leaves`.
   * @returns {number | undefined}
   */
  shownObject() {
    if (this.object !== undefined) return this.object;
    const figures = this.event.objects.map(() => ({cost: 0, lost: 0}));
    for (const leaf of this.leaves()) {
      figures[leaf.object].cost += this.sum(leaf.cost);
      figures[leaf.object].lost += this.sum(leaf.lost || leaf.cost);
    }
    const whole = this.whole();
    return this.ranked.filter((object) => figures[object].cost > 0)
      .sort((a, b) => rankOf(figures[b], whole) - rankOf(figures[a], whole))[0];
  }

  /**
   * Whether the chosen field or line has it, if one is chosen.
   * @param {Leaf} leaf
   */
  holds(leaf) {
    return !this.part || this.part.holds(leaf);
  }

  /** What shares in the chosen time are of. */
  whole() {
    return wholeCost(this.event, (series) => this.sum(series));
  }

  /** The same in words. */
  describeWhole() {
    const when = this.isWholeRun ? "the run" : "this range";
    return `all the ${wholeName(this.event)} in ${when}, ${describeCost(this.whole(), this.event.unit)}`;
  }

  /**
   * The cost of some of `leaves` in words.
   * @param {number} cost
   */
  describePart(cost) {
    return describeCost(cost, this.event.unit) + this.narrowing();
  }

  whyNoSamples() {
    return `There are no samples of this${this.narrowing()}.`;
  }

  narrowing() {
    return (this.isWholeRun ? "" : " in this range") + (this.isFiltered ? ` under the filter “${this.filter}”` : "");
  }

  /** @param {number} slice */
  includes(slice) {
    return slice >= this.first && slice <= this.last;
  }

  /**
   * The sum over the chosen time.
   * @param {number[]} series
   */
  sum(series) {
    return total(series.slice(this.first, this.last + 1));
  }

  /** @param {number} object */
  colourOf(object) {
    const rank = this.coloured.indexOf(object);
    return rank >= 0 ? `var(--series-${rank})` : "var(--rest)";
  }
}
