import {isDark} from "./colours.js";
import {showDiff} from "./diff.js";
import {fill} from "./dom.js";
import {showReport} from "./report.js";

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  fill(byId("theme"), dark ? "Light" : "Dark");
}

function start() {
  /** @type {ReportData | DiffData} */
  const data = JSON.parse(byId("data").textContent || "");
  document.title = `${data.title} – memprof`;
  fill(byId("title"), data.title);
  fill(byId("facts"), data.facts.join(" · "));

  const system = matchMedia("(prefers-color-scheme: dark)");
  setTheme(system.matches);
  if (data.kind === "diff") showDiff(byId("main"), data);
  const redraw = data.kind === "report" && showReport(byId("main"), data);
  /** @param {boolean} dark */
  function changeTheme(dark) {
    setTheme(dark);
    if (redraw) redraw();
  }
  system.addEventListener("change", () => changeTheme(system.matches));
  byId("theme").addEventListener("click", () => changeTheme(!isDark()));
}

start();
