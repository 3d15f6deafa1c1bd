import {attributed, button, el, extent, fill, styled, swatch} from "./dom.js";

/**
 * @template T
 * @typedef {object} TreeRow
 * @property {string} id Unique in the tree, and the same after a redraw.
 * @property {string} name
 * @property {string} [remark]
 * @property {string} [colour]
 * @property {T} value
 * @property {TreeRow<T>[]} children
 */

/**
 * @template T
 * @typedef {object} TreeColumn
 * @property {string} heading
 * @property {boolean} [wide]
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
 * A table whose rows sort, filter and open, by mouse or keyboard.
 * @template T
 */
export class Tree {
  /**
   * @param {string} heading Of the names.
   * @param {TreeColumn<T>[]} columns It starts sorted by the first.
   * @param {(row: TreeRow<T>) => void} choose
   */
  constructor(heading, columns, choose) {
    this.columns = columns;
    this.choose = choose;
    /** @type {TreeRow<T>[]} */
    this.rows = [];
    /** @type {Set<string>} */
    this.opened = new Set();
    /**
     * Rows that the reader closed although the filter matches beneath them.
     * @type {Set<string>}
     */
    this.closed = new Set();
    this.selectedId = "";
    this.focusedId = "";
    this.sortedBy = 1;
    this.descending = true;
    this.filter = /** @type {HTMLInputElement} */ (attributed(el("input"),
      {type: "search", placeholder: "Filter", "aria-label": "Filter the rows"}));
    this.filter.addEventListener("input", () => {
      this.closed.clear();
      this.draw();
    });
    this.headings = [{heading, wide: false}, ...columns].map((column, index) =>
      el(column.wide ? "th.wide" : "th", button("button.plain", () => this.sort(index), column.heading)));
    this.body = el("tbody");
    this.empty = el("p.hint", "No row matches.");
    const table = el("table", el("thead", el("tr", ...this.headings)), this.body);
    this.root = el("div.scroller", attributed(table, {role: "treegrid", "aria-label": heading}), this.empty);
  }

  /** @param {TreeRow<T>[]} rows */
  show(rows) {
    this.rows = rows;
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
    const lines = this.lines(this.rows, 1, this.filter.value.trim().toLowerCase());
    fill(this.body, ...lines);
    this.empty.hidden = lines.length > 0;
    const current = lines.find((line) => line.dataset.id === this.focusedId) || lines[0];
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
   * A row that matches keeps all beneath it. One with a match beneath it shows the way there.
   * @param {TreeRow<T>[]} rows @param {number} level @param {string} wanted
   * @returns {HTMLElement[]}
   */
  lines(rows, level, wanted) {
    return this.sorted(rows).flatMap((row) => {
      const matches = `${row.name} ${row.remark || ""}`.toLowerCase().includes(wanted);
      const isOpen = matches ? this.opened.has(row.id) : !this.closed.has(row.id);
      const beneath = matches && !isOpen ? [] : this.lines(row.children, level + 1, matches ? "" : wanted);
      if (!matches && beneath.length === 0) return [];
      return [this.line(row, level, isOpen), ...(isOpen ? beneath : [])];
    });
  }

  /** @param {TreeRow<T>} row @param {number} level @param {boolean} isOpen */
  line(row, level, isOpen) {
    const name = el("td", row.colour && swatch(row.colour), el("code", row.name),
      row.remark && el("span.faint", row.remark));
    if (level > 3) styled(name, {paddingLeft: `${Math.min(32 + 8 * level, 200)}px`});
    name.title = `${row.name} ${row.remark || ""}`.trim();
    const line = el("tr", name, ...this.columns.map((column) => el("td", column.cell(row.value))));
    const isSelected = row.id === this.selectedId;
    attributed(line, {tabindex: -1, "data-id": row.id, "aria-level": level, "aria-selected": isSelected});
    if (row.children.length > 0) attributed(line, {"aria-expanded": isOpen});
    line.addEventListener("focus", () => (this.focusedId = row.id));
    line.addEventListener("click", () => this.activate(row, !isOpen || (level === 1 && !isSelected)));
    line.addEventListener("keydown", (event) => this.press(event, line, row, isOpen));
    return line;
  }

  /** @param {TreeRow<T>} row @param {boolean} open */
  activate(row, open) {
    (open ? this.opened : this.closed).add(row.id);
    (open ? this.closed : this.opened).delete(row.id);
    this.choose(row);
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
