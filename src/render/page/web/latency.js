import {attributed, el, extent, fill, panel, styled} from "./dom.js";
import {counted, formatShare} from "./format.js";
import {total} from "./selection.js";

const LATENCY_BUCKETS = 32;

/**
 * Each power of two is cut in half.
 * @param {number} bucket
 */
function bucketStart(bucket) {
  return Math.ceil(2 ** Math.floor(bucket / 2) * (bucket % 2 === 0 ? 1 : 1.5));
}

/** @param {number} bucket */
function bucketLabel(bucket) {
  const [least, most] = [bucketStart(bucket), bucketStart(bucket + 1) - 1];
  if (bucket === LATENCY_BUCKETS - 1) return `${least} or more`;
  return least >= most ? String(least) : `${least}–${most}`;
}

/**
 * The bucket that holds the median.
 * @param {number[]} counts By bucket.
 */
function medianBucket(counts) {
  return counts.findIndex((_, bucket) => 2 * total(counts.slice(0, bucket + 1)) >= total(counts));
}

/**
 * @param {Latency[]} latencies
 * @param {"samples" | "weights"} measure
 * @param {(series: number[]) => number} sum
 */
function bucketCounts(latencies, measure, sum) {
  /** @type {number[]} */
  const counts = new Array(LATENCY_BUCKETS).fill(0);
  for (const latency of latencies) counts[latency.bucket] += sum(latency[measure]);
  return counts;
}

/**
 * Over the whole run.
 * @param {SampledEvent} event
 */
export function medianLatency(event) {
  return `${bucketLabel(medianBucket(bucketCounts(event.latencies, "weights", total)))} ${event.latencyUnit}`;
}

/**
 * @param {number[]} weights By bucket.
 * @param {number[]} counts Of samples, by bucket.
 * @param {number[]} buckets Those to draw.
 * @param {string} unit
 */
function histogram(weights, counts, buckets, unit) {
  const peak = Math.max(...weights);
  const bars = buckets.map((bucket) => attributed(
    styled(el("div"), {height: extent(counts[bucket] && Math.max(weights[bucket] / peak, 0.04))}),
    {title: `${bucketLabel(bucket)} ${unit}: ${counted(counts[bucket], "sample")}`}));
  return attributed(el("div.histogram", ...bars),
    {role: "img", "aria-label": `Median ${bucketLabel(medianBucket(weights))} ${unit}`});
}

/**
 * A histogram for each level that served loads.
 * @param {Choice} choice
 */
export function latencyPanel(choice) {
  const {latencies, latencyUnit, levels, objects} = choice.event;
  if (latencies.length === 0) return undefined;
  const {root, subject, body} = panel("latency", "Latency by level");
  const lowest = Math.min(...latencies.map(({bucket}) => bucket));
  const highest = Math.max(...latencies.map(({bucket}) => bucket));
  const buckets = Array.from({length: highest - lowest + 1}, (_, i) => lowest + i);

  choice.watch(() => {
    const object = choice.object === undefined ? undefined : objects[choice.object];
    fill(subject, object ? object.name : "all objects");
    if (object && !object.byAddress) {
      fill(body, el("p.hint", "Only the costliest objects have their own latencies."));
      return;
    }
    const own = latencies.filter((latency) => !object || latency.object === choice.object);
    /** @param {number} level @param {"samples" | "weights"} measure */
    const countsOf = (level, measure) =>
      bucketCounts(own.filter((one) => one.level === level), measure, (series) => choice.sum(series));
    const rows = levels
      .map((name, level) => ({name, counts: countsOf(level, "samples"), weights: countsOf(level, "weights")}))
      .filter(({counts}) => total(counts) > 0)
      .sort((a, b) => a.name.localeCompare(b.name));
    const whole = total(rows.map(({counts}) => total(counts)));
    const wholeWeight = total(rows.map(({weights}) => total(weights)));
    const cells = rows.flatMap(({name, counts, weights}) => [
      el("span.label", el("div.level", name), formatShare(total(weights), wholeWeight)),
      histogram(weights, counts, buckets, latencyUnit),
    ]);
    const ticks = buckets.map((bucket) => el("span",
      bucket % 2 === 0 && (bucket < 20 ? String(bucketStart(bucket)) : `${bucketStart(bucket) / 1024}k`)));
    fill(body,
      whole > 0 && el("div.lines", ...cells, el("span.label", latencyUnit), el("div.buckets", ...ticks)),
      el("p.hint", `${counted(whole, "sample")} with a latency.`,
        whole > 0 && " Percentages are of the accesses that those stand for. Each level has its own scale.",
        whole > 0 && choice.isFiltered && " The filter does not apply."));
  });
  return root;
}
