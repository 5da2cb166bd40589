// The tabs, the actions and their keys.

import { ask, matching, typeAhead } from "./ask.js";
import { Board } from "./board.js";
import { $, counted, fill, html, kbd, number, quoted, redraw, tell } from "./dom.js";
import { KEYS, drawClasses, drawModel, drawSaving } from "./panels.js";
import { UNREACHABLE, call, inTurn, server } from "./server.js";
import { Viewer } from "./viewer.js";

const POLL_MILLISECONDS = 500;
const NO_MODEL = "This needs a model. Label a few shapes of two classes first.";
/** Each queue's title, its advice with [keys] in it, and what to say when it is empty. */
const QUEUES = {
  groups: [
    "Groups",
    "Click out any strays, and name the rest with [L] or a key. With every class met, go to Least sure.",
    "No groups are left. Any shapes without a label are under Check.",
  ],
  unsure: [
    "Least sure",
    "These teach most. [Enter] accepts the guess, a class's key corrects it, and [V] shows it large.",
    "No shapes are left to offer.",
  ],
  unfamiliar: [
    "Unfamiliar",
    "These are least like anything labelled. A new class would turn up here; [L] names it.",
    "No shapes are left to offer.",
  ],
  wrong: [
    "Look wrong",
    "A model that never saw these labels disputes them. [Enter] takes its guess; a class's key gives yours.",
    "No label looks wrong.",
  ],
  check: [
    "Check",
    "A random sample that measures the model and never teaches it. Label these in order, hard ones too.",
    "The whole sample has labels.",
  ],
  labelled: [
    "Labelled",
    "A class's key changes a label, and [Delete] takes it away. [S] shows the next ones.",
    "There are no more labelled shapes here.",
  ],
  blank: [
    "No shape",
    "These are blank or unreadable. [V] says which, and a stroke there gives one a shape.",
    "A shape was found in every image.",
  ],
};

const view = { queue: "groups", label: null, passed: new Set() };
const history = { undo: [], redo: [] };
const board = new Board({ look, accept, skip });
const viewer = new Viewer(keepOutline);
const names = () => server.state.classes.map(({ name }) => name);
const later = (action) => (name) => inTurn(() => action(name));

function draw(state = server.state) {
  server.state = state;
  document.title = `${state.name} · shapeclf review`;
  $("name").textContent = state.name;
  $("table").textContent = `Labels are saved in ${state.table}`;
  $("activity").textContent = state.fault ?? state.activity;
  $("activity").classList.toggle("fault", Boolean(state.fault));
  $("undo").disabled = !history.undo.length;
  const tab = (queue) => {
    const size = state.sizes[queue];
    const attributes = { class: "plain", "aria-current": queue === view.queue };
    const words = [QUEUES[queue][0], size && html("small", {}, number(size))];
    return html("button", { ...attributes, click: () => later(open)(queue) }, words);
  };
  redraw($("queues"), [view.queue, state.sizes], () => tabs().map(tab));
  const browse = later((name) => open("labelled", name));
  drawClasses(state, { give: later(give), browse, rename });
  drawModel(state, () => later(open)("check"));
  drawSaving(state);
}

function tabs() {
  const isShown = (queue) => queue !== "blank" || server.state.sizes.blank || queue === view.queue;
  return Object.keys(QUEUES).filter(isShown);
}

async function open(queue, label = null) {
  Object.assign(view, { queue, label, passed: new Set() });
  const advice = QUEUES[queue][1].split(/[[\]]/);
  fill($("advice"), advice.map((part, index) => (index % 2 ? kbd(part) : part)));
  draw();
  await load();
}

async function load() {
  const { queue, label, passed } = view;
  const { is_ready, model } = server.state;
  const sections = await call("offer", { queue, label, passed: [...passed] });
  const lacksModel = !model && ["unsure", "unfamiliar", "wrong"].includes(queue);
  const empty = !is_ready ? "Reading the images…" : lacksModel ? NO_MODEL : QUEUES[queue][2];
  $("board").classList.toggle("large", !["groups", "labelled"].includes(queue));
  board.show(sections, queue === "groups", empty);
}

/** Keep up with the background, and with other tabs. Tiles never move under a user's hand. */
async function poll() {
  const [old, state] = [server.state, await call("state")];
  if (old && old.token !== state.token) return location.reload();
  if ($("news").textContent === UNREACHABLE) tell("");
  draw(state);
  if (!old) return open(state.total - state.labelled > state.sizes.blank ? "groups" : "labelled");
  if (old.outlines !== state.outlines) board.repaint();
  if (old.saving.status === "running" && state.saving.status !== "running") {
    tell($("saving-status").textContent, state.saving.status === "failed");
  }
  const progress = (one) => JSON.stringify([one.is_ready, one.model?.version, one.sizes]);
  if (old.version !== state.version) return reload();
  if (!board.current && progress(old) !== progress(state)) return load();
}

async function reload() {
  $("ask").close();
  $("viewer").close();
  await load();
}

/** Ask the server for a change, and remember how to take it back. */
async function change(action, given, words) {
  const before = { ...view, passed: new Set(view.passed), board: board.snapshot() };
  const { change, state } = await call(action, given);
  history.undo.push({ change, words, before });
  history.redo = [];
  draw(state);
  tell(`${words}.`);
}

async function undo(from = history.undo, to = history.redo) {
  const last = from.at(-1);
  if (!last) return tell(`There is nothing to ${from === history.undo ? "undo" : "redo"}.`);
  const { change, state } = await call("undo", { change: last.change });
  to.push({ change, words: from.pop().words });
  draw(state);
  tell(`${from === history.undo ? "Undone" : "Redone"}: ${last.words}.`);
  if (last.before?.queue === view.queue && last.before.label === view.label) {
    view.passed = last.before.passed;
    board.restore(last.before.board);
  } else await load();
  if (viewer.isOpen) await viewer.show(board.current);
}

const targets = () => (viewer.isOpen ? [board.current] : board.targets);

/** Label shapes by a function of each, and perhaps add a class first. */
async function label(shapes, labelOf, added = null) {
  if (!shapes.length) return tell("Nothing is selected.");
  const edits = shapes.map((shape) => [shape.id, shape.label, labelOf(shape)]);
  const [name, ...others] = new Set(edits.map((edit) => edit[2]));
  const count = counted(shapes.length, "shape");
  const as = others.length ? "guessed" : quoted(name);
  await change("label", { edits, added }, name ? `Labelled ${count} as ${as}` : `Cleared ${count}`);
  await pass(shapes);
}

async function pass(shapes) {
  for (const { id } of shapes) view.passed.add(id);
  board.remove(shapes);
  if (!board.current) await load();
  if (viewer.isOpen) await viewer.show(board.current);
}

function give(name, added = null) {
  return label(targets(), () => name, added);
}

function accept() {
  const { unswayed, guess } = viewer.shape?.evidence ?? {};
  const guessOf = ({ id }) => (viewer.isOpen ? (unswayed ?? guess) : board.sectionOf(id).guess);
  const shapes = targets().filter(guessOf);
  return shapes.length ? label(shapes, guessOf) : tell("There is no guess to accept.");
}

function skip() {
  if (board.current) return pass(viewer.isOpen ? [board.current] : board.section.shapes);
}

function look() {
  return viewer.show(board.current);
}

async function keepOutline() {
  const given = { row: viewer.shape.id, strokes: viewer.strokes, keep: true };
  await change("mend", given, "Mended the outline, which now teaches the foreground");
  await look();
  board.current.mask = viewer.shape.mask;
  board.repaint();
}

function giveByName() {
  const count = targets().length;
  if (!count) return tell("Nothing is selected.");
  ask(`Label ${counted(count, "shape")} as`, "", (text) => {
    const choices = matching(names(), text).map((name) => [name, () => later(give)(name)]);
    const add = [`New class ${quoted(text)}`, () => inTurn(() => give(text, text))];
    return text && !names().includes(text) ? [...choices, add] : choices;
  });
}

function addClass() {
  ask("Add a class", "", (added) => {
    const add = () => change("label", { edits: [], added }, `Added ${quoted(added)}`);
    return added && !names().includes(added) ? [[`Add ${quoted(added)}`, () => inTurn(add)]] : [];
  });
}

function rename(old) {
  if (!old) return tell("Go to a labelled shape first, or click ✎ beside a class.");
  const choice = (words, done, name) => {
    const act = async () => {
      await change("rename", { old, new: name }, done);
      await open(view.queue, view.label === old ? name : view.label);
    };
    return [words, () => inTurn(act)];
  };
  ask(`Rename or merge ${quoted(old)}`, old, (text) => {
    const others = names().filter((name) => name !== old);
    const merges = matching(others, text === old ? "" : text).map((name) =>
      choice(`Merge into ${quoted(name)}`, `Merged ${quoted(old)} into ${quoted(name)}`, name),
    );
    const renaming = choice(`Rename to ${quoted(text)}`, `Renamed ${quoted(old)}`, text);
    const removal = choice("Remove the class and its labels", `Removed ${quoted(old)}`, null);
    if (text === old) return [["Leave it as it is", () => {}], ...merges, removal];
    return !text || others.includes(text) ? merges : [renaming, ...merges];
  });
}

async function walk(across, down, event) {
  if (viewer.isOpen && viewer.strokes.length) return tell("Keep the outline, or undo the strokes.");
  board.move(across, down, event.shiftKey);
  if (viewer.isOpen) await look();
}

function nextTab({ shiftKey }) {
  const all = tabs();
  return open(all.at((all.indexOf(view.queue) + (shiftKey ? -1 : 1)) % all.length));
}

const isMending = () => viewer.isOpen && viewer.strokes.length;
const unlabel = () => label(targets().filter((shape) => shape.label), () => null);
const ANYWHERE = {
  ArrowLeft: (event) => walk(-1, 0, event),
  ArrowRight: (event) => walk(1, 0, event),
  ArrowUp: (event) => walk(0, -1, event),
  ArrowDown: (event) => walk(0, 1, event),
  Enter: () => (isMending() ? keepOutline() : accept()),
  Delete: unlabel,
  Backspace: unlabel,
  l: giveByName,
  s: skip,
  v: () => (viewer.isOpen ? $("viewer").close() : look()),
  z: ({ shiftKey }) =>
    isMending() ? viewer.undoStroke() : shiftKey ? undo(history.redo, history.undo) : undo(),
};
const ON_THE_BOARD = {
  " ": () => board.toggle(),
  Escape: () => board.selectNone(),
  a: () => board.selectAll(),
  j: () => board.jump(1),
  k: () => board.jump(-1),
  n: addClass,
  r: () => rename(view.label ?? board.current?.label),
  q: nextTab,
  "?": () => $("help").showModal(),
};

function actionOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey) {
    return { z: ANYWHERE.z, a: ON_THE_BOARD.a, s: () => $("saving").showModal() }[key];
  }
  const isForButton = event.target.matches("button:focus-visible") && [" ", "Enter"].includes(key);
  if (event.altKey || isForButton) return null;
  const action = ANYWHERE[key] ?? (viewer.isOpen ? viewer.keys : ON_THE_BOARD)[key];
  const name = names()[KEYS.indexOf(/^Digit(\d)$/.exec(event.code)?.[1] ?? key)];
  return action ?? (name && (() => (isMending() ? walk() : give(name))));
}

document.addEventListener("keydown", (event) => {
  const isInDialog = document.querySelector("dialog[open]:not(#viewer)");
  const action = server.state && !isInDialog && actionOf(event);
  if (action) event.preventDefault();
  if (isInDialog || (event.repeat && !event.key.startsWith("Arrow"))) return;
  inTurn(() => ($("ask").open ? typeAhead(event.key) : action && action(event)));
});
// A clicked button keeps no focus, so that Enter and Space still act on shapes.
document.addEventListener("mousedown", (event) => {
  if (event.target.closest("button")) event.preventDefault();
});
$("undo").onclick = () => inTurn(() => undo());
$("add").onclick = addClass;
$("open-help").onclick = () => $("help").showModal();
$("open-save").onclick = () => $("saving").showModal();
$("save").onclick = () =>
  inTurn(async () => draw(await call("save", { replace: server.state.saving.exists })));

for (;;) {
  await inTurn(poll);
  await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
}
