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

/** Which object and which stretch of time the reader has chosen. Every picture follows it. */
export class Choice {
  /** @param {SampledEvent} event @param {number} durationNs */
  constructor(event, durationNs) {
    this.event = event;
    this.durationNs = durationNs;
    /** @type {number | undefined} */
    this.object = undefined;
    this.first = 0;
    this.last = SLICES - 1;
    /** The indices of the objects that are data, costliest first. */
    this.ranked = event.objects.map((_, index) => index).filter((i) => event.objects[i].isData);
    this.coloured = this.ranked.slice(0, SERIES_COLOURS).filter((object) =>
      runCost(event, (leaf) => leaf.object === object) >= LEAST_COLOURED_SHARE * runCost(event));
    /** @type {(() => void)[]} */
    this.watchers = [];
  }

  /**
   * Calls `draw` now and at each change.
   * @param {() => void} draw
   */
  watch(draw) {
    this.watchers.push(draw);
    draw();
  }

  redraw() {
    for (const draw of this.watchers) draw();
  }

  /** @param {number | undefined} object */
  chooseObject(object) {
    this.object = object;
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

  /**
   * The object for a picture that must have one.
   * @returns {number | undefined}
   */
  get shownObject() {
    return this.object === undefined ? this.ranked[0] : this.object;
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
