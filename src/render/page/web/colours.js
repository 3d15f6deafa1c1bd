import {el, styled} from "./dom.js";

// Lightness runs one way along each ramp, so it reads without hue. The hot end stands out from the
// page: dark on a light one, and bright on a dark one.
const RAMPS = {
  light: [[253, 231, 170], [250, 164, 80], [222, 82, 72], [143, 36, 107], [48, 14, 88]],
  dark: [[52, 36, 104], [133, 42, 122], [214, 72, 88], [249, 150, 50], [252, 244, 164]],
};

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/** @param {number} heat From 0 to 1. */
export function heatColour(heat) {
  const ramp = isDark() ? RAMPS.dark : RAMPS.light;
  const place = Math.min(heat, 0.9999) * (ramp.length - 1);
  const low = Math.floor(place);
  const mixed = ramp[low].map((from, i) => Math.round(from + (ramp[low + 1][i] - from) * (place - low)));
  return `rgb(${mixed.join()})`;
}

/**
 * A background, and text that can be read on it.
 * @param {number} heat
 */
export function heatStyle(heat) {
  return {background: heatColour(heat), color: heat > 0.5 === isDark() ? "#000" : "#fff"};
}

/** @param {string} hottest What the hot end means. */
export function heatLegend(hottest) {
  const stops = [0, 0.25, 0.5, 0.75, 1].map(heatColour);
  const ramp = styled(el("span"), {background: `linear-gradient(90deg, ${stops.join()})`});
  return el("div.ramp.hint", "0", ramp, hottest);
}
