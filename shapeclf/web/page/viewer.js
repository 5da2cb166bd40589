// One shape, large: its outline, its evidence, and the strokes that mend it.

import { $, fill, html, muted, percent, quoted, svg, tell, template } from "./dom.js";
import { call, inTurn, pictureOf } from "./server.js";

const BRUSH = 1 / 45; // Of the view's width.

export class Viewer {
  shape = null;
  strokes = [];
  #mended = null;
  #settings = { isObject: true, isWhole: false, hasEvidence: true };

  /** `keep` is called to store the strokes. */
  constructor(keep) {
    const set = (change) => () => {
      Object.assign(this.#settings, change());
      this.#draw();
    };
    this.keys = {
      o: set(() => ({ isObject: true })),
      b: set(() => ({ isObject: false })),
      f: set(() => ({ isWhole: !this.#settings.isWhole })),
      e: set(() => ({ hasEvidence: !this.#settings.hasEvidence })),
    };
    const buttons = { "brush-object": "o", "brush-background": "b", frame: "f", overlay: "e" };
    for (const [id, key] of Object.entries(buttons)) $(id).onclick = this.keys[key];
    $("keep").onclick = () => inTurn(keep);
    $("picture").onpointerdown = (event) => this.#paint(event);
    $("picture").oncontextmenu = (event) => event.preventDefault();
  }

  get isOpen() {
    return $("viewer").open;
  }

  async show(shape) {
    if (!shape) return $("viewer").close();
    this.shape = await call("look", { row: shape.id });
    [this.strokes, this.#mended] = [[], null];
    const { label, path, fault, mask } = this.shape;
    $("viewer-title").textContent = label ? `Labelled ${quoted(label)}` : "No label";
    $("viewer-path").textContent = mask ? `${path}, with its own outline` : path;
    fill($("reasons"), fault ? html("p", { class: "fault" }, fault) : reasons(this.shape));
    this.#draw();
    if (this.isOpen) return;
    $("viewer-news").textContent = "";
    $("viewer").showModal();
    $("viewer").focus();
  }

  async undoStroke() {
    this.strokes.pop();
    await this.#preview();
  }

  /** Left, top, width and height of what is shown. */
  get #view() {
    const { size, box } = this.shape;
    if (this.#settings.isWhole || !box) return [0, 0, ...size];
    const reach = Math.max(box[2], box[3]) * 0.9 + 2;
    const [left, top] = [0, 1].map((i) => Math.max(box[i] + box[i + 2] / 2 - reach, 0));
    const [right, bottom] = [0, 1].map((i) => Math.min(box[i] + box[i + 2] / 2 + reach, size[i]));
    return [left, top, right - left, bottom - top];
  }

  #paint(start) {
    if (!this.shape.size) return;
    const picture = $("picture");
    const width = BRUSH * Math.max(...this.#view.slice(2));
    const stroke = { is_object: this.#settings.isObject && start.button !== 2, width, points: [] };
    this.strokes.push(stroke);
    picture.setPointerCapture(start.pointerId);
    picture.onpointermove = ({ clientX, clientY }) => {
      const inverse = picture.getScreenCTM().inverse();
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(inverse);
      stroke.points.push([x, y]);
      this.#draw();
    };
    picture.onpointermove(start);
    picture.onlostpointercapture = () => {
      picture.onpointermove = null;
      inTurn(() => this.#preview());
    };
  }

  async #preview() {
    const given = { row: this.shape.id, strokes: this.strokes, keep: false };
    try {
      this.#mended = this.strokes.length ? await call("mend", given) : null;
      tell(this.#mended ? "Add strokes until the outline is right. Z takes one back." : "");
    } finally {
      this.#draw();
    }
  }

  #draw() {
    const [{ size, outline, evidence }, settings] = [this.shape, this.#settings];
    $("brush-object").ariaPressed = settings.isObject;
    $("brush-background").ariaPressed = !settings.isObject;
    $("frame").ariaPressed = settings.isWhole;
    $("overlay").ariaPressed = settings.hasEvidence;
    $("keep").disabled = !this.strokes.length;
    if (!size) return fill($("picture"));
    const [view, href] = [this.#view, pictureOf(this.shape, "whole")];
    const old = $("picture").firstChild;
    const image = { href, width: size[0], height: size[1] };
    const places = (settings.hasEvidence && !this.strokes.length && evidence?.places) || [];
    const most = Math.max(...places.map(([, , points]) => Math.abs(points)));
    const span = Math.max(...(this.shape.box ?? view).slice(2));
    const spot = ([cx, cy, points]) => {
      const r = 0.022 * span * Math.sqrt(Math.abs(points) / most);
      return svg("circle", { cx, cy, r, class: points > 0 ? "for" : "against", opacity: 0.75 });
    };
    const line = ({ is_object, width, points }) => {
      const kind = is_object ? "object" : "background";
      return svg("polyline", { points: [points[0], ...points], "stroke-width": width, class: kind });
    };
    $("picture").setAttribute("viewBox", view.join(" "));
    fill(
      $("picture"),
      old?.getAttribute("href") === href ? old : svg("image", image),
      (this.#mended ?? outline).map((points) => svg("polygon", { points })),
      places.map(spot),
      this.strokes.map(line),
    );
  }
}

function reasons({ evidence, is_held_out }) {
  if (is_held_out) return muted("This shape measures the model, so the guess is not shown.");
  if (!evidence?.guess) return muted("Evidence appears here once there is a model.");
  const { guess, confidence, declined, steps, closest, margin, version, unswayed } = evidence;
  const step = ({ text, fired, measured }) =>
    html("li", {}, html(fired ? "b" : "span", {}, text), measured.length && muted(measured.join("; ")));
  const dot = (side) => html("span", { class: `dot ${side}` });
  const likeness = (one) => template(version, one.template, `${Math.round(one.match)}: ${one.label}`);
  return [
    html("p", {}, "The model says ", html("b", {}, guess), `, and is ${percent(confidence)} sure.`),
    unswayed &&
      unswayed !== guess &&
      html("p", {}, "Without this label, it says ", html("b", {}, unswayed), "."),
    declined && html("p", { class: "warning" }, `It would decline: ${declined}.`),
    html("ol", { class: "rules" }, steps.map(step)),
    closest.length && html("h3", {}, "Closest templates, with their matches"),
    html("div", { class: "templates" }, closest.map(likeness)),
    html("p", {}, margin.join(" ")),
    muted(dot("for"), " counts for it, and ", dot("against"), " against it."),
  ];
}
