import {attributed, button, el, extent, fill, styled, swatch} from "./dom.js";

/**
 * @template T
 * @typedef {object} TreeRow
 * @property {string} id Unique in the tree, and the same after a redraw.
 * @property {string} name
 * @property {string} [remark]
 * @property {string} [colour]
 * @property {boolean} [startsOpen]
 * @property {T} value
 * @property {TreeRow<T>[]} children
 */

/**
 * @template T
 * @typedef {object} TreeColumn
 * @property {string} heading
 * @property {(value: T) => number} rank
 * @property {(value: T) => Node | string} cell
 */

/**
 * A bar with its figure.
 * @param {number} fraction
 * @param {string} colour
 * @param {string} text
 */
export function meter(fraction, colour, text) {
  const bar = styled(el("div"), {width: extent(fraction), background: colour});
  return el("div.meter", el("div.track", bar), el("span", text));
}

/**
 * A table whose rows sort and open, by mouse or keyboard.
 * @template T
 */
export class Tree {
  /**
   * @param {string} heading Of the names.
   * @param {TreeColumn<T>[]} columns It starts sorted by the first.
   * @param {(row: TreeRow<T>) => void} [choose] If rows can be chosen.
   */
  constructor(heading, columns, choose) {
    this.columns = columns;
    this.choose = choose;
    /** @type {TreeRow<T>[]} */
    this.rows = [];
    /**
     * Whether each row that the reader has opened or closed is open.
     * @type {Map<string, boolean>}
     */
    this.toggled = new Map();
    this.selectedId = "";
    this.focusedId = "";
    this.sortedBy = 1;
    this.descending = true;
    this.headings = [{heading}, ...columns].map((column, index) =>
      el("th", button("button.plain", () => this.sort(index), column.heading)));
    this.body = el("tbody");
    this.foot = el("tfoot");
    this.empty = el("p.hint", "There are no such rows.");
    const table = el("table", el("thead", el("tr", ...this.headings)), this.body, this.foot);
    this.root = el("div.scroller", attributed(table, {role: "treegrid", "aria-label": heading}), this.empty);
  }

  /** @param {TreeRow<T>[]} rows @param {{name: string, value: T}} [sum] */
  show(rows, sum) {
    this.rows = rows;
    fill(this.foot, sum && el("tr", el("td", sum.name), ...this.cells(sum.value)));
    this.draw();
  }

  /** @param {number} index */
  sort(index) {
    this.descending = index === this.sortedBy ? !this.descending : index !== 0;
    this.sortedBy = index;
    this.draw();
  }

  draw() {
    this.headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    attributed(this.headings[this.sortedBy], {"aria-sort": this.descending ? "descending" : "ascending"});
    const hadFocus = this.body.contains(document.activeElement);
    const lines = this.lines(this.rows, 1);
    fill(this.body, ...lines);
    this.empty.hidden = lines.length > 0;
    /** @param {string} id */
    const lineOf = (id) => lines.find((line) => line.dataset.id === id);
    const current = (hadFocus && lineOf(this.focusedId)) || lineOf(this.selectedId) || lines[0];
    if (current) current.tabIndex = 0;
    if (current && hadFocus) current.focus();
  }

  /** @param {TreeRow<T>[]} rows */
  sorted(rows) {
    const column = this.columns[this.sortedBy - 1];
    /** @param {TreeRow<T>} a @param {TreeRow<T>} b */
    const order = (a, b) => (column ? column.rank(a.value) - column.rank(b.value) : a.name.localeCompare(b.name));
    return [...rows].sort((a, b) => (this.descending ? order(b, a) : order(a, b)));
  }

  /**
   * @param {TreeRow<T>[]} rows @param {number} level
   * @returns {HTMLElement[]}
   */
  lines(rows, level) {
    return this.sorted(rows).flatMap((row) => {
      const isOpen = Boolean(this.toggled.has(row.id) ? this.toggled.get(row.id) : row.startsOpen);
      return [this.line(row, level, isOpen), ...(isOpen ? this.lines(row.children, level + 1) : [])];
    });
  }

  /** @param {T} value */
  cells(value) {
    return this.columns.map((column) => el("td", column.cell(value)));
  }

  /** @param {TreeRow<T>} row @param {number} level @param {boolean} isOpen */
  line(row, level, isOpen) {
    const name = el("td", row.colour && swatch(row.colour), el("code", row.name), " ",
      row.remark && el("span.faint", row.remark));
    // Past the third level the steps are smaller, so that a deep path leaves room for names.
    const indent = Math.min(6 + 18 * level, 36 + 8 * level, 200);
    const line = el("tr", styled(name, {paddingLeft: `${indent}px`}), ...this.cells(row.value));
    const isSelected = row.id === this.selectedId;
    attributed(line, {tabindex: -1, "data-id": row.id, "aria-level": level});
    if (this.choose) attributed(line, {"aria-selected": isSelected});
    if (row.children.length > 0) attributed(line, {"aria-expanded": isOpen});
    line.addEventListener("focus", () => (this.focusedId = row.id));
    line.addEventListener("click", () => this.activate(row, !isOpen || (Boolean(this.choose) && !isSelected)));
    line.addEventListener("keydown", (event) => this.press(event, line, row, isOpen));
    return line;
  }

  /** @param {TreeRow<T>} row @param {boolean} open */
  activate(row, open) {
    this.toggled.set(row.id, open);
    if (this.choose) this.choose(row);
    this.draw();
  }

  /** @param {KeyboardEvent} event @param {HTMLElement} line @param {TreeRow<T>} row @param {boolean} isOpen */
  press(event, line, row, isOpen) {
    const opens = new Map([["ArrowRight", true], ["ArrowLeft", false], ["Enter", !isOpen], [" ", !isOpen]]);
    const open = opens.get(event.key);
    const next = new Map([
      ["ArrowDown", line.nextElementSibling],
      ["ArrowUp", line.previousElementSibling],
      ["Home", this.body.firstElementChild],
      ["End", this.body.lastElementChild],
    ]).get(event.key);
    if (open !== undefined) this.activate(row, open);
    if (next instanceof HTMLElement) {
      line.tabIndex = -1;
      next.tabIndex = 0;
      next.focus();
    }
    if (open !== undefined || next !== undefined) event.preventDefault();
  }
}
