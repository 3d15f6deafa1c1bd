import {adviceFinding, advicePanel} from "./advice.js";
import {callersPanel} from "./callers.js";
import {choices, el, fill} from "./dom.js";
import {findings} from "./findings.js";
import {heatPanel} from "./heatmap.js";
import {latencyPanel} from "./latency.js";
import {layoutPanel} from "./layout.js";
import {objectsPanel} from "./objects.js";
import {Choice} from "./selection.js";
import {sharingFinding, sharingPanel} from "./sharing.js";
import {sourcePanel} from "./source.js";
import {timelinePanel} from "./timeline.js";

/**
 * @param {HTMLElement} main @param {ReportData} data
 * @returns {() => void} What redraws it in other colours.
 */
export function showReport(main, data) {
  const view = el("div.stack");
  /** @type {Choice | undefined} */
  let choice;
  /** @param {number} index */
  function showEvent(index) {
    const event = data.events[index];
    const before = choice;
    choice = new Choice(event, data.durationNs);
    if (before) choice.inherit(before);
    fill(view,
      findings(choice, sharingFinding(choice, data), adviceFinding(choice, data.advising)),
      data.durationNs > 0 && timelinePanel(choice),
      el("div.columns",
        el("div.stack", objectsPanel(choice), sourcePanel(choice, data.files), callersPanel(choice)),
        el("div.stack", heatPanel(choice), layoutPanel(choice, data.sharing.lineBytes), latencyPanel(choice))),
      advicePanel(choice, data.advising),
      sharingPanel(choice, data),
      el("footer", ...[...event.header, ...data.notes].map((line) => el("p", line))));
    choice.redraw();
  }
  document.addEventListener("keydown", ({key}) => key === "Escape" && choice && choice.clear());
  fill(main, data.events.length > 1 && choices(data.events.map(({name}) => name), showEvent), view);
  if (data.events.length > 0) {
    showEvent(0);
  } else {
    fill(view, el("p.panel", "There are no samples to show; record for longer, or loosen --where."),
      el("footer", ...data.notes.map((line) => el("p", line))));
  }
  return () => choice && choice.redraw();
}
