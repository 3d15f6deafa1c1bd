import {el, fill, finding, jump, panel, scrolling} from "./dom.js";

/**
 * In memprof's sentences, commands stand between backticks.
 * @param {string} text
 */
function withCommands(text) {
  return text.split("`").map((part, index) => (index % 2 === 0 ? part : el("code", part)));
}

/** @param {Choice} choice @param {Advising} advising */
export function adviceFinding(choice, {items, whyNone}) {
  if (whyNone) return finding("Best advice", el("p.figure", "None"), el("p.faint", ...withCommands(whyNone)));
  const [{gain, kind, subject}] = items;
  const more = items.length > 1 && ` And ${items.length - 1} more.`;
  return finding("Best advice", el("p.figure", kind),
    jump("advice", () => choice.clear(), el("code", subject), `. It could save ${gain}.`, more));
}

/** @param {Advice} advice @param {number} number */
function adviceItem({canTry, change, code, evidence, gain, kind, subject}, number) {
  return el("div.advice",
    el("div",
      el("h3", el("span.badge.better", `${number}. ${kind}`), " ", el("code", subject)),
      el("p", el("b", `It could save ${gain}.`), " ", ...withCommands(evidence)),
      el("p", ...withCommands(change)),
      canTry && el("p.hint", el("code", "memprof try -- COMMAND"), " measures the real gain without an edit.")),
    code.length > 0 && scrolling("pre", `The change for item ${number}`, code.join("\n")));
}

/**
 * What to change, best first.
 * @param {Choice} choice @param {Advising} advising
 */
export function advicePanel(choice, {items}) {
  if (items.length === 0) return undefined;
  const {root, subject, body} = panel("advice", "Advice");
  choice.watch(() => {
    const name = choice.objectName;
    const own = items.filter(({object}) => name === undefined || object === name);
    fill(subject, `${name || "all objects"}, whole run`);
    fill(body, ...own.map((advice) => adviceItem(advice, items.indexOf(advice) + 1)),
      own.length > 1 && el("p.hint", "These gains overlap, so they do not add up."),
      own.length < items.length && el("p.hint", own.length === 0 && "There is none for this object. ",
        `“All objects”, or Escape, shows ${items.length - own.length} more.`));
  });
  return root;
}
