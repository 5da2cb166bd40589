"""Chromium takes the page of ``review`` through its jobs. Most tests share one pile, in order."""

import csv
import hashlib
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from shapeclf import load

NASTY = "=<img src=x onerror=alert(1)>"
FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
SELECTED = ".tile[aria-selected=true]"

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=90_000)  # The first run compiles kernels.


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        opened = driver.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=not is_root
        )
        yield opened
        opened.close()


@pytest.fixture(scope="module")
def visit(browser):
    """Open a tab at laptop size, and fail if a script throws or anything is fetched from afar."""
    faults = []

    def open_tab(server):
        tab = browser.new_page(viewport={"width": 1366, "height": 768})
        tab.on("pageerror", faults.append)
        tab.on("dialog", faults.append)
        tab.on("request", lambda one: one.url.startswith(server.url) or faults.append(one.url))
        tab.goto(server.url)
        expect(tab.locator(".tile").first).to_be_visible()
        return tab

    yield open_tab
    assert faults == []


class Pile:
    """Shapes in one folder, whose names alone tell their classes."""

    def __init__(self, folder, shape_folder):
        self.folder, self.table = folder, folder.with_name("pile-labels.csv")
        folder.mkdir()
        for path in shape_folder.glob("*/*.png"):
            shutil.copy(path, folder / f"{path.parent.name}-{path.name}")
        (folder / "<b>broken.png").write_bytes(b"no image")
        self.at_first = self.digest()

    def digest(self):
        return {p.name: hashlib.sha1(p.read_bytes()).digest() for p in self.folder.iterdir()}

    @property
    def labels(self):
        return {row["path"]: row["label"] for row in rows_of(self.table) if row["label"]}


def rows_of(table):
    with open(table, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def truth(path):
    return os.path.basename(path).split("-")[0]


def paths(tab, selector):
    return tab.locator(selector).evaluate_all("tiles => tiles.map(tile => tile.title)")


def press(tab, *keys):
    """Press keys, and wait until the page has dealt with each."""
    for key in keys:
        tab.keyboard.press(key)
        tab.evaluate("import('./server.js').then(module => module.inTurn(() => {}))")


def answer(tab, key, text):
    """Open a dialog by its key, and choose the first that it offers for some text."""
    press(tab, key)
    tab.locator("#ask-name").fill(text)
    press(tab, "Enter")


def go(tab, name):
    tab.locator("#queues button", has_text=name).click()
    press(tab, "Shift")


def label_all(tab):
    """Give each selection, or each shape, its true class."""
    while shown := paths(tab, SELECTED) or paths(tab, ".cursor"):
        for path in shown:
            if truth(path) != truth(shown[0]):
                tab.get_by_title(path).click()
        answer(tab, "l", truth(shown[0]))


@pytest.fixture(scope="module")
def pile(tmp_path_factory, shape_folder):
    return Pile(tmp_path_factory.mktemp("review") / "pile", shape_folder)


@pytest.fixture(scope="module")
def server(start, pile):
    return start("review", pile.folder, "--jobs", 1)


@pytest.fixture(scope="module")
def tab(visit, server):
    return visit(server)


def test_one_action_names_a_group_of_like_shapes_and_is_undone(tab, pile):
    group = paths(tab, SELECTED)
    assert len(group) > 3 and len(set(map(truth, group))) == 1
    press(tab, "Space")
    answer(tab, "l", NASTY)
    assert set(pile.labels.values()) == {f"'{NASTY}"} and len(pile.labels) == len(group) - 1
    expect(tab.locator("#classes .name")).to_have_text(NASTY)
    assert paths(tab, SELECTED) == group[:1]
    press(tab, "1")
    assert len(pile.labels) == len(group)
    press(tab, "z", "z")
    assert pile.labels == {} and paths(tab, SELECTED) == group[1:]
    expect(tab.locator("#classes .name")).to_have_count(0)
    press(tab, "a")


def test_a_model_learns_and_is_measured_on_the_sample_alone(tab, pile):
    label_all(tab)
    taught = len(pile.labels)
    expect(tab.locator("#model")).to_contain_text(f"From {taught} labels")
    expect(tab.locator("#model .rules li").last).to_contain_text("otherwise")
    tab.get_by_text("Label the sample").click()
    expect(tab.locator("#advice")).to_contain_text("random sample")
    press(tab, "Enter")
    expect(tab.locator("#news")).to_have_text("There is no guess to accept.")
    label_all(tab)
    assert len(pile.labels) == 80 and 15 <= 80 - taught <= 16
    assert all(truth(path) == label for path, label in pile.labels.items())
    expect(tab.locator("#accuracy")).to_contain_text(f"{80 - taught} of {80 - taught} right")
    expect(tab.locator("#model")).to_contain_text(f"From {taught} labels")


def test_a_wrong_label_is_offered_with_its_evidence(tab, pile, server):
    before = pile.labels
    go(tab, "Labelled")
    press(tab, "ArrowDown", "v")
    while "measures the model" in tab.locator("#reasons").inner_text():
        press(tab, "ArrowRight")
    [path], names = paths(tab, ".cursor"), tab.locator("#classes .name").all_inner_texts()
    expect(tab.locator("#reasons")).to_contain_text(f"The model says {truth(path)}")
    assert tab.locator("#picture polygon").count() and tab.locator("#picture circle").count()
    press(tab, str((names.index(truth(path)) + 1) % 4 + 1), "Escape")
    expect(tab.locator("#queues button", has_text="Look wrong")).to_have_text("Look wrong1")
    go(tab, "Look wrong")
    assert paths(tab, ".tile") == [path]
    press(tab, "v")
    expect(tab.locator("#reasons")).to_contain_text(f"says {truth(path)}")
    press(tab, "Enter")
    assert pile.labels == before


def test_shapes_without_labels_are_offered_with_guesses(tab, pile):
    before = pile.labels
    go(tab, "Labelled")
    press(tab, *["Shift+ArrowRight"] * 7, "Delete")
    cleared = {os.path.basename(path) for path in before.keys() - pile.labels.keys()}
    assert len(cleared) == 8
    for queue in ("Unfamiliar", "Least sure"):
        go(tab, queue)
        assert set() < set(map(os.path.basename, paths(tab, ".tile"))) <= cleared
    press(tab, "a", "Enter")
    go(tab, "Check")
    label_all(tab)
    assert pile.labels == before
    go(tab, "No shape")
    press(tab, "v")
    expect(tab.locator("#reasons")).to_contain_text("<b>broken.png is damaged")
    press(tab, "Escape")


def test_classes_are_added_renamed_and_merged(tab, pile):
    before = pile.labels
    answer(tab, "n", "spare")
    expect(tab.locator("#classes .name").last).to_have_text("spare")
    tab.get_by_label("Show all of ring").click()
    answer(tab, "r", "washer")
    assert list(pile.labels.values()).count("washer") == 20
    answer(tab, "r", "circle")
    assert list(pile.labels.values()).count("circle") == 40
    expect(tab.locator("#classes .name")).to_have_count(4)
    press(tab, "z", "z", "Shift+Z", "z", "z")
    assert pile.labels == before
    assert set(tab.locator("#classes .name").all_inner_texts()) == set(before.values())


def test_saving_gives_the_model_of_the_command(tab, pile, cli, tmp_path):
    press(tab, "Control+s")
    tab.locator("#save").click()
    expect(tab.locator("#saving-status")).to_contain_text("Saved")
    expect(tab.locator("#report")).to_contain_text("Held-out accuracy")
    press(tab, "Escape")
    cli("evolve-rules", pile.table, "-o", tmp_path / "own.model", "--jobs", 1)
    saved = pile.folder.with_name("pile.model")
    assert saved.read_bytes() == (tmp_path / "own.model").read_bytes()
    assert len(load(saved).classes) == 4


def test_no_request_reaches_a_file_or_comes_from_elsewhere(server, cli, pile):
    token = server.call("/api/state", {})["token"]
    for path in ("/../pile-labels.csv", "/%2e%2e/review.py", f"/shape/{token}/81/tile"):
        server.call(path, status=404)
    removal = {"old": "ring", "new": None}
    server.call(f"/api/rename?token={token}", removal, 403, Origin="http://other.example")
    server.call(f"/shape/{token}/1/tile", status=403, Sec_Fetch_Site="cross-site")
    server.call("/api/state", {}, 403, Host="other.example")
    server.call("/api/rename?token=stale", removal, 409)
    server.call(f"/api/rename?token={token}", b"{", 400)
    server.call(f"/api/rename?token={token}", {"old": "ring", "new": "two\nlines"}, 422)
    assert "open in another review" in cli("review", pile.folder, status=1).output
    assert "ring" in pile.labels.values()


def test_a_second_tab_and_a_kill_lose_nothing(tab, visit, server, start, pile):
    tab.get_by_label("Show all of ring").click()
    press(tab, "Shift")
    other = visit(server)
    other.get_by_label("Show all of ring").click()
    answer(other, "l", "odd")
    expect(tab.locator(".tile")).to_have_count(19)
    press(tab, "Delete")
    server.kill()
    other.close()
    expect(tab.locator("#news")).to_contain_text("does not answer")
    tab.close()
    state = start("review", pile.folder, "--jobs", 1).call("/api/state", {})
    counts = {one["name"]: one["count"] for one in state["classes"]}
    assert counts == {"circle": 20, "square": 20, "triangle": 20, "ring": 18, "odd": 1}
    assert pile.digest() == pile.at_first


def draw_cells(folder):
    """Scenes of dark nuclei, each in a body so pale that contrast alone leaves it out."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(2):
        picture = Image.new("RGB", (450, 150), (225, 225, 225))
        for x in (75, 225, 375):
            for radius, colour in [(22, (232, 222, 205)), (14, (50, 30, 110))]:
                ImageDraw.Draw(picture).circle((x + number, 75), radius, colour)
        noisy = np.asarray(picture) + random.normal(0, 1.5, (150, 450, 3))
        Image.fromarray(noisy.round().astype(np.uint8)).save(folder / f"{number}.png")


def test_a_stroke_mends_an_object_of_a_scene_and_teaches_the_foreground(start, visit, tmp_path):
    draw_cells(tmp_path / "cells")
    tab = visit(start("review", tmp_path / "cells", "--objects", "--jobs", 1))
    expect(tab.locator("#progress-words")).to_have_text("0 of 6 labelled")
    press(tab, "v")
    box = tab.locator("#picture polygon").bounding_box()
    x, y = box["x"] + 1.14 * box["width"], box["y"] + box["height"] / 2
    tab.mouse.move(x, y - 20)
    tab.mouse.down()
    tab.mouse.move(x, y + 20, steps=3)
    tab.mouse.up()
    expect(tab.locator("#keep")).to_be_enabled()
    press(tab, "Enter")
    [row] = [row for row in rows_of(tmp_path / "cells-labels.csv") if row["mask"]]
    area = np.count_nonzero(Image.open(tmp_path / row["mask"]))
    assert area == pytest.approx(np.pi * 22.5**2, rel=0.1)
    expect(tab.locator("#foreground")).to_contain_text("1 with a true mask")
    press(tab, "z")
    assert not any(row["mask"] for row in rows_of(tmp_path / "cells-labels.csv"))
    tab.close()
