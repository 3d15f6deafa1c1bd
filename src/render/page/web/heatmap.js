import {heatColour, heatLegend} from "./colours.js";
import {attributed, choices, el, extent, fill, panel, styled} from "./dom.js";
import {describeCost, formatBytes, formatTime} from "./format.js";
import {SLICES} from "./selection.js";
import {timeAxis} from "./timeline.js";

const HOTTEST_SHADE = 35;
const MOST_DRAWN_ROWS = 128;
const ROW_PIXELS = 4;

/**
 * Highest address first. Untouched rows are put back if they all fit; if not, each long gap is cut.
 * @param {Heat} heat
 */
function heatRows(heat) {
  const step = BigInt(heat.rowBytes);
  const addresses = heat.rows.map(({address}) => BigInt(address));
  const allFit = Number((addresses[addresses.length - 1] - addresses[0]) / step) < MOST_DRAWN_ROWS;
  return heat.rows.flatMap(({cells}, index) => {
    const missing = index === 0 ? 0 : Number((addresses[index] - addresses[index - 1]) / step) - 1;
    const isCut = !allFit && missing > 2;
    const gap = Array.from({length: isCut ? 0 : missing}, (_, i) =>
      ({address: addresses[index - 1] + step * BigInt(i + 1), cells: "", followsCut: false}));
    return [...gap, {address: addresses[index], cells, followsCut: isCut}];
  }).reverse();
}

/** @param {bigint} address */
function hex(address) {
  return `0x${address.toString(16)}`;
}

/** @param {ReturnType<typeof heatRows>} rows @param {Choice} choice */
function heatCanvas(rows, choice) {
  const canvas = document.createElement("canvas");
  canvas.width = rows[0].cells.length;
  canvas.height = rows.length * ROW_PIXELS;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  rows.forEach(({cells, followsCut}, y) => {
    pen.globalAlpha = 0.35;
    pen.fillStyle = "#8892a4";
    if (followsCut) pen.fillRect(0, (y + 1) * ROW_PIXELS - 1, canvas.width, 1);
    [...cells].forEach((cell, x) => {
      if (cell === "0") return;
      pen.globalAlpha = choice.includes(Math.floor(x * SLICES / canvas.width)) ? 1 : 0.15;
      pen.fillStyle = heatColour(parseInt(cell, 36) / HOTTEST_SHADE);
      pen.fillRect(x, y * ROW_PIXELS, 1, ROW_PIXELS);
    });
  });
  return canvas;
}

/** @param {Heat} heat @param {Choice} choice */
function heatPicture(heat, choice) {
  const {unit} = choice.event;
  const rows = heatRows(heat);
  const canvas = heatCanvas(rows, choice);
  const cuts = rows.some(({followsCut}) => followsCut) ? " Grey rules stand for untouched gaps." : "";
  const unfiltered = choice.isFiltered ? " The filter does not apply." : "";
  const meaning = `A row is ${formatBytes(heat.rowBytes)}.${cuts}${unfiltered}`;
  const caption = el("p.hint", meaning);
  canvas.addEventListener("pointerleave", () => fill(caption, meaning));
  canvas.addEventListener("pointermove", (event) => {
    const row = rows[Math.floor(event.offsetY / canvas.clientHeight * rows.length)] || rows[0];
    const when = event.offsetX / canvas.clientWidth;
    const shade = parseInt(row.cells[Math.floor(when * canvas.width)] || "0", 36);
    const cost = shade === 0 ? "no samples" : `up to ${describeCost(heat.peak * (shade / HOTTEST_SHADE) ** 2, unit)}`;
    fill(caption, `${hex(row.address)} at ${formatTime(when * choice.durationNs)}: ${cost}`);
  });
  const labelled = new Set([0, 0.25, 0.5, 0.75, 1].map((part) => Math.round(part * (rows.length - 1))));
  const labels = [...labelled].map((row) =>
    styled(el("span", hex(rows[row].address)), {top: extent((row + 0.5) / rows.length)}));
  return [
    el("div.heat",
      el("div.addresses", ...labels),
      attributed(canvas, {role: "img", "aria-label": `Cost by address and time. ${meaning}`}),
      timeAxis(choice.durationNs)),
    el("div.scale", caption, heatLegend(describeCost(heat.peak, unit))),
  ];
}

/**
 * Where in an object its cost fell, and when.
 * @param {Choice} choice
 */
export function heatPanel(choice) {
  let byPageOffset = false;
  const {root, subject, body} = panel("heat", "Address by time", choices(["Address", "Offset in page"], (index) => {
    byPageOffset = index === 1;
    draw();
  }));
  function draw() {
    const index = choice.shownObject();
    root.hidden = index === undefined;
    if (index === undefined) return;
    const object = choice.event.objects[index];
    const heat = byPageOffset ? object.byPageOffset : object.byAddress;
    fill(subject, object.name);
    if (!choice.leaves().some((leaf) => leaf.object === index && choice.sum(leaf.samples) > 0)) {
      fill(body, el("p.hint", choice.whyNoSamples()));
    } else if (heat && heat.rows.length > 0) {
      fill(body, ...heatPicture(heat, choice));
    } else if (heat || !object.isData) {
      fill(body, el("p.hint", "There are no addresses to draw for these samples."));
    } else {
      fill(body, el("p.hint", "Only the costliest objects are drawn. Make the page with --where for this one."));
    }
  }
  choice.watch(draw);
  return root;
}
