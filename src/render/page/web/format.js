/** What stands in for a name, and what it means. */
export const STAND_INS = new Map([
  ["[no access]", "instructions that touch no memory"],
  ["[unknown]", "the address was not found, or has no name"],
  ["N/A", "this source of samples cannot tell"],
  ["[other]", "the sum of what the page has no room to name"],
]);

/** @param {number} value @param {number} step @param {string[]} units */
function scaled(value, step, units) {
  let index = 0;
  let rest = Math.abs(value);
  for (; rest >= step - 0.5 && index + 1 < units.length; ++index) rest /= step;
  const digits = rest >= 999.5 || (index === 0 && Number.isInteger(rest)) ?
    rest.toFixed(0) : rest.toPrecision(3);
  return `${value < 0 ? "−" : ""}${digits} ${units[index]}`.trim();
}

/** @param {number} ns */
export function formatTime(ns) {
  return ns === 0 ? "0" : scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]).replace(/\.0+ /, " ");
}

/** @param {number} cost @param {string} unit */
export function formatCost(cost, unit) {
  return unit === "ns" ? formatTime(cost) : scaled(cost, 1000, ["", "k", "M", "G", "T", "P"]);
}

/**
 * A cost that names its unit.
 * @param {number} cost
 * @param {string} unit
 */
export function describeCost(cost, unit) {
  return unit === "ns" ? formatTime(cost) : `${formatCost(cost, unit)} ${unit}`;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  return `${(whole === 0 ? 0 : 100 * part / whole).toFixed(1)}%`;
}

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString("en-US");
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}
