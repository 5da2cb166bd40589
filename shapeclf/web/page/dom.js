// Building the page. Every string goes in as text, so that no name can be markup.

export const $ = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replace an element's children; those that are false or null are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Make an element. An attribute that is a function listens for the event of its name. */
export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, []);

const drawn = new WeakMap();

/** Fill an element only if what it shows has changed, which keeps the focus and the pictures. */
export function redraw(element, shown, build) {
  const key = JSON.stringify(shown);
  if (drawn.get(element) !== key) fill(element, build());
  drawn.set(element, key);
}

export const kbd = (key) => html("kbd", {}, key);
export const muted = (...words) => html("p", { class: "muted" }, words);
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const quoted = (name) => `“${name}”`;

export function template(version, index, caption) {
  const picture = html("img", { src: `template/${version}/${index}`, alt: "", loading: "lazy" });
  return html("figure", { title: caption }, picture, html("figcaption", { class: "name" }, caption));
}

/** Say what happened, in the footer and in the large view. */
export function tell(words, isFault = false) {
  for (const place of [$("news"), $("viewer-news")]) {
    place.textContent = words;
    place.classList.toggle("fault", isFault);
  }
}
