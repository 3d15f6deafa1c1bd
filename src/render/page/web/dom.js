// Elements are made only here, and strings become text nodes, so no name can turn into markup.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @param {string} kind A tag with any classes, as in "div.line.bare".
 * @param {...Child} children
 */
export function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  fill(element, ...children);
  return element;
}

/**
 * Replaces what an element holds.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** @param {HTMLElement} element @param {Record<string, string | number | boolean>} attributes */
export function attributed(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** @param {HTMLElement} element @param {Partial<CSSStyleDeclaration>} style */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

/** @param {string} kind @param {() => void} action @param {...Child} children */
export function button(kind, action, ...children) {
  const element = el(kind, ...children);
  element.addEventListener("click", action);
  return element;
}

/**
 * Buttons of which one is pressed, at first the first.
 * @param {string[]} labels @param {(index: number) => void} choose
 */
export function choices(labels, choose) {
  const buttons = labels.map((label, index) => button("button", () => {
    press(index);
    choose(index);
  }, label));
  /** @param {number} chosen */
  function press(chosen) {
    buttons.forEach((one, index) => attributed(one, {"aria-pressed": index === chosen}));
  }
  press(0);
  return el("div.choices", ...buttons);
}

/**
 * Escape empties it, and goes no further if there was something to empty.
 * @param {(text: string) => void} change
 */
export function filterBox(change) {
  const input = document.createElement("input");
  attributed(input, {type: "search", placeholder: "Filter", "aria-label": "Filter the rows"});
  input.addEventListener("input", () => change(input.value));
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || input.value === "") return;
    event.stopPropagation();
    change(input.value = "");
  });
  return input;
}

/** @param {string} text @param {string} filter */
export function matches(text, filter) {
  return text.toLowerCase().includes(filter.trim().toLowerCase());
}

/**
 * A box that the keyboard can scroll.
 * @param {string} kind @param {string} label @param {...Child} children
 */
export function scrolling(kind, label, ...children) {
  return attributed(el(kind, ...children), {tabindex: 0, role: "group", "aria-label": label});
}

/**
 * Scrolls the box that holds it.
 * @param {Element | null} element @param {boolean} withPage Scroll the page as well.
 */
export function reveal(element, withPage) {
  const [x, y] = [scrollX, scrollY];
  if (element) element.scrollIntoView({block: "nearest"});
  if (!withPage) scrollTo(x, y);
}

/**
 * A titled box. Its `subject` says what it shows at the moment.
 * @param {string} id @param {string} title @param {...Child} controls
 */
export function panel(id, title, ...controls) {
  const subject = el("span.subject");
  const body = el("div");
  const root = el("section.panel", el("header", el("h2", title), subject, ...controls), body);
  return {root: attributed(root, {id, tabindex: -1, "aria-label": title}), subject, body};
}

/**
 * A button that leads to a panel.
 * @param {string} id @param {() => void} prepare @param {...Child} children
 */
export function jump(id, prepare, ...children) {
  return button("button.plain.faint", () => {
    prepare();
    const target = /** @type {HTMLElement} */ (document.getElementById(id));
    target.scrollIntoView();
    target.focus();
  }, ...children, "\u00a0↓");
}

/** @param {string} title @param {...Child} children */
export function finding(title, ...children) {
  return el("section.finding", el("h2", title), ...children);
}

/** @param {string} colour */
export function swatch(colour) {
  return styled(el("span.swatch"), {background: colour});
}

/** @param {number} fraction */
export function extent(fraction) {
  return `${100 * fraction}%`;
}
