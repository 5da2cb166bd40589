// Ask for the name of a class, with choices that follow what is typed.

import { $, fill, html } from "./dom.js";

/**
 * `choicesFor` takes the text and gives a list of [words, action]. The chosen action is run once
 * the dialog has closed.
 */
export function ask(title, text, choicesFor) {
  const [dialog, input] = [$("ask"), $("ask-name")];
  let [choices, place] = [[], 0];

  function choose(index) {
    if (!choices[index]) return;
    dialog.close();
    $($("viewer").open ? "viewer" : "board").focus();
    choices[index][1]();
  }

  function draw() {
    const option = ([words], index) => {
      const attributes = { class: "name", role: "option", "aria-selected": index === place };
      return html("li", { ...attributes, click: () => choose(index) }, words);
    };
    fill($("ask-choices"), choices.map(option)).children[place]?.scrollIntoView({ block: "nearest" });
  }

  input.oninput = () => {
    [choices, place] = [choicesFor(input.value.trim().normalize()), 0];
    draw();
  };
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    if (!step) return choose(place);
    place = (place + step + choices.length) % choices.length;
    draw();
  };
  $("ask-title").textContent = title;
  input.value = text;
  dialog.showModal();
  input.select();
  input.oninput();
}

/** Take a key that was pressed while the dialog waited for its turn to open. */
export function typeAhead(key) {
  const input = $("ask-name");
  if (key.length > 1) return input.dispatchEvent(new KeyboardEvent("keydown", { key }));
  input.setRangeText(key, input.selectionStart, input.selectionEnd, "end");
  input.oninput();
}

/** The names that hold some text: the very name first, and then those that begin with it. */
export function matching(names, text) {
  const place = (name) => name.toLowerCase().indexOf(text.toLowerCase());
  const rank = (name) => (name === text ? -1 : Math.sign(place(name)));
  return names.filter((name) => place(name) >= 0).sort((a, b) => rank(a) - rank(b));
}
