// The tiles in their sections, with a cursor and a selection.

import { $, counted, fill, html, kbd, quoted } from "./dom.js";
import { inTurn, pictureOf } from "./server.js";

export class Board {
  sections = [];
  selected = new Set();
  cursor = null;
  /** Whether the shapes of a section are taken together, as those of a group are. */
  isGrouped = false;
  #tiles = new Map();

  /** `actions` has `look`, `accept` and `skip`. */
  constructor(actions) {
    this.actions = actions;
  }

  get shapes() {
    return this.sections.flatMap((section) => section.shapes);
  }

  get current() {
    return this.shapes.find((shape) => shape.id === this.cursor);
  }

  get section() {
    return this.sectionOf(this.cursor);
  }

  /** What an action takes. */
  get targets() {
    const { selected, cursor } = this;
    return this.shapes.filter(({ id }) => (selected.size ? selected.has(id) : id === cursor));
  }

  sectionOf(id) {
    return this.sections.find((section) => section.shapes.some((shape) => shape.id === id));
  }

  show(sections, isGrouped, emptyWords) {
    Object.assign(this, { sections, isGrouped, emptyWords });
    this.#enter(sections[0]?.shapes[0]);
    this.draw();
    $("board").scrollTop = 0;
  }

  snapshot() {
    const { sections, selected, cursor } = this;
    return structuredClone({ sections, selected, cursor });
  }

  restore(snapshot) {
    Object.assign(this, snapshot).draw();
  }

  /** Take shapes off the board, and go on to the next that is left. */
  remove(shapes) {
    const gone = new Set(shapes.map((shape) => shape.id));
    const from = this.isGrouped ? this.section.shapes[0] : this.current;
    const later = this.shapes.slice(this.shapes.indexOf(from));
    for (const section of this.sections) {
      section.shapes = section.shapes.filter((shape) => !gone.has(shape.id));
    }
    this.sections = this.sections.filter((section) => section.shapes.length);
    this.#enter(later.find((shape) => !gone.has(shape.id)) ?? this.shapes[0]);
    this.draw();
  }

  #enter(shape) {
    this.cursor = shape?.id ?? null;
    const members = this.isGrouped && shape ? this.section.shapes : [];
    this.selected = new Set(members.map(({ id }) => id));
  }

  /** Go to the next section, or with -1 the last. */
  jump(step) {
    const section = this.sections[this.sections.indexOf(this.section) + step];
    if (section) this.#enter(section.shapes[0]);
    this.mark();
  }

  /** Move along the tiles, or to the nearest in the row below or above. */
  move(across, down, isSelecting) {
    const { shapes, cursor, section } = this;
    if (cursor === null) return;
    const next = down ? this.#beyond(down) : shapes[shapes.indexOf(this.current) + across];
    if (!next) return;
    this.cursor = next.id;
    if (isSelecting) this.#select(cursor, next.id, true);
    else if (this.isGrouped && this.section !== section) this.#enter(next);
    this.mark();
  }

  #beyond(down) {
    const place = ({ id }) => this.#tiles.get(id).getBoundingClientRect();
    const from = place(this.current);
    const distance = (to) => 1000 * Math.abs(to.top - from.top) + Math.abs(to.left - from.left);
    return this.shapes
      .map((shape) => [shape, place(shape)])
      .filter(([, to]) => down * (to.top - from.top) > 1)
      .sort(([, a], [, b]) => distance(a) - distance(b))[0]?.[0];
  }

  #select(first, last, isWanted) {
    const ids = this.shapes.map(({ id }) => id);
    const [start, end] = [ids.indexOf(first), ids.indexOf(last)].sort((a, b) => a - b);
    for (const id of ids.slice(start, end + 1)) this.selected[isWanted ? "add" : "delete"](id);
  }

  toggle() {
    if (this.current) this.#select(this.cursor, this.cursor, !this.selected.has(this.cursor));
    this.mark();
  }

  selectAll(section = this.section) {
    if (section && section !== this.section) this.cursor = section.shapes[0].id;
    this.selected = new Set(section?.shapes.map(({ id }) => id));
    this.mark();
  }

  selectNone() {
    this.selected.clear();
    this.mark();
  }

  #click(shape, event) {
    const { cursor, section } = this;
    if (!this.sectionOf(shape.id)) return;
    this.cursor = shape.id;
    if (event.shiftKey) this.#select(cursor, shape.id, this.selected.has(cursor));
    else if (this.isGrouped && this.section !== section) this.#enter(shape);
    else this.#select(shape.id, shape.id, !this.selected.has(shape.id));
    this.mark();
  }

  draw() {
    const old = this.#tiles;
    this.#tiles = new Map(this.shapes.map((s) => [s.id, old.get(s.id) ?? this.#tile(s)]));
    const sections = this.sections.map((section) => this.#section(section));
    fill($("board"), sections.length ? sections : html("p", {}, this.emptyWords));
    this.repaint();
    this.mark();
  }

  /** Fetch the tiles whose outlines have changed. */
  repaint() {
    for (const shape of this.shapes) {
      const [picture, address] = [this.#tiles.get(shape.id).firstChild, pictureOf(shape, "tile")];
      if (picture.getAttribute("src") !== address) picture.src = address;
    }
  }

  mark() {
    for (const [id, tile] of this.#tiles) {
      tile.setAttribute("aria-selected", this.selected.has(id));
      tile.classList.toggle("cursor", id === this.cursor);
    }
    const tile = this.#tiles.get(this.cursor);
    (this.isGrouped ? tile?.closest("section") : tile)?.scrollIntoView({ block: "nearest" });
  }

  #tile(shape) {
    const click = (event) => inTurn(() => this.#click(shape, event));
    const dblclick = () => inTurn(this.actions.look);
    const picture = html("img", { alt: shape.path, draggable: false, loading: "lazy" });
    const attributes = { class: "tile", role: "option", title: shape.path, click, dblclick };
    return html("div", attributes, picture);
  }

  #section(section) {
    const { guess, label, shapes } = section;
    const act = (action) => () =>
      inTurn(() => {
        if (!this.sections.includes(section)) return;
        if (section !== this.section || !this.selected.size) this.selectAll(section);
        return action();
      });
    const isWide = this.isGrouped || !guess;
    const words = [
      isWide && !label && counted(shapes.length, "shape"),
      label && `Labelled ${quoted(label)}`,
      guess && `${isWide || label ? "like" : "Like"} ${quoted(guess)}`,
    ];
    const title = words.filter(Boolean).join(", ");
    const button = (name, key, action) =>
      html("button", { click: act(action), tabindex: -1 }, name, isWide && [" ", kbd(key)]);
    const heading = [
      html("h3", { class: "name", title }, title),
      guess && button("Accept", "Enter", this.actions.accept),
      isWide && button("Skip", "S", this.actions.skip),
    ];
    const list = { class: "tiles", role: "listbox", "aria-multiselectable": true, "aria-label": title };
    return html(
      "section",
      { class: isWide ? "wide" : "" },
      html("div", { class: "heading" }, heading),
      html("div", list, shapes.map(({ id }) => this.#tiles.get(id))),
    );
  }
}
