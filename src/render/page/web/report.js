import {callersPanel} from "./callers.js";
import {choices, el, fill} from "./dom.js";
import {findings} from "./findings.js";
import {heatPanel} from "./heatmap.js";
import {latencyPanel} from "./latency.js";
import {layoutPanel} from "./layout.js";
import {objectsPanel} from "./objects.js";
import {Choice} from "./selection.js";
import {sharingFinding, sharingPanel} from "./sharing.js";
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
    choice = new Choice(event, data.durationNs);
    const contention = sharingPanel(choice, data.sharing);
    const isWide = data.sharing.lines.length > 1;
    fill(view,
      findings(choice, sharingFinding(data.sharing)),
      data.durationNs > 0 && timelinePanel(choice),
      el("div.columns",
        el("div.stack", objectsPanel(choice), callersPanel(choice), !isWide && contention),
        el("div.stack", heatPanel(choice), layoutPanel(choice, data.sharing.lineBytes), latencyPanel(choice))),
      isWide && contention,
      el("footer", ...[...event.header, ...data.notes].map((line) => el("p", line))));
  }
  fill(main, data.events.length > 1 && choices(data.events.map(({name}) => name), showEvent), view);
  if (data.events.length > 0) {
    showEvent(0);
  } else {
    fill(view, el("p.panel", "There are no samples to show; record for longer, or loosen --where."));
  }
  return () => choice && choice.redraw();
}
