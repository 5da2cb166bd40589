// What stands around the board: the classes, the draft model, and the saving of the real one.

import { $, counted, html, kbd, muted, number, percent, redraw, template } from "./dom.js";

export const KEYS = "1234567890";

/** `actions` has `give`, `browse` and `rename`, each of which takes a class's name. */
export function drawClasses({ classes, labelled, total }, actions) {
  $("progress-words").textContent = `${number(labelled)} of ${number(total)} labelled`;
  Object.assign($("progress"), { max: total, value: labelled });
  const row = ({ name, count }, index) => {
    const button = (role, title, action, ...words) => {
      const attributes = { class: `plain ${role}`, title, "aria-label": title };
      return html("button", { ...attributes, click: () => action(name) }, words);
    };
    const words = [kbd(KEYS[index]), html("span", { class: "name" }, name)];
    return html(
      "li",
      {},
      button("give", `Label as ${name}`, actions.give, words),
      button("count", `Show all of ${name}`, actions.browse, number(count)),
      button("edit", `Rename or merge ${name}`, actions.rename, "✎"),
    );
  };
  redraw($("classes"), classes, () =>
    classes.length ? classes.map(row) : html("li", { class: "muted none" }, "None yet."),
  );
}

export function drawModel({ model, is_learning, foreground }, check) {
  $("learning").hidden = !is_learning;
  $("foreground").textContent = foreground.join(" ");
  redraw($("accuracy"), [!model, model?.held_out], () => accuracy(model, check));
  redraw($("model"), [model?.version, model?.untaught], () => {
    if (!model) return muted("Label two or more shapes of two classes, and it starts to learn.");
    const reads = new Intl.ListFormat("en-GB").format(model.reads);
    const rule = ([answer, test]) => html("li", {}, html("b", {}, answer), ` ${test}`);
    const pictures = model.templates.map((one) => template(model.version, one.index, one.label));
    return [
      muted(`From ${counted(model.labels, "label")}.`, pictures.length && ` Templates read the ${reads}.`),
      model.untaught.length && muted(`It has no example of ${model.untaught.join(", ")} yet.`),
      html("ol", { class: "rules" }, model.rules.map(rule)),
      html("div", { class: "templates" }, pictures),
    ];
  });
}

function accuracy(model, check) {
  if (!model) return muted("There is no model yet.");
  if (!model.held_out) {
    const words = "It is measured on a random sample that never teaches the model.";
    return [muted(words), html("button", { click: check }, "Label the sample")];
  }
  const { right, of, interval, passed_over } = model.held_out;
  const bias = `${number(passed_over)} of the sample were passed over, which may flatter it.`;
  return [
    html("p", {}, html("strong", {}, percent(right / of)), ` ${number(right)} of ${number(of)} right`),
    muted(`95% interval ${interval.map(percent).join(" to ")}, on shapes that never teach it.`),
    passed_over && html("p", { class: "muted warning" }, bias),
  ];
}

export function drawSaving({ saving, is_tested }) {
  const { status, report, path, exists, command } = saving;
  $("open-save").textContent = status === "running" ? "Saving…" : "Save model";
  $("save").textContent = exists ? `Train, and replace ${path}` : "Train and save";
  $("save").disabled = status === "running";
  $("saving-warning").hidden = is_tested;
  $("report").hidden = !report;
  const words = {
    running: "Training. You may close this and go on labelling.",
    saved: `Saved ${path}.`,
    failed: "The model was not saved.",
  };
  const texts = { command, report, "saving-status": words[status] };
  for (const [id, text] of Object.entries(texts)) redraw($(id), text ?? "", () => text);
}
