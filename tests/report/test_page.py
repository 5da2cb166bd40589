"""The report page: what it holds, what it withholds, and how a real browser shows it."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from shapeclf import load
from shapeclf.model.explain import explain
from shapeclf.report import exhibits
from shapeclf.report.page import page

NASTY = "<img src=x onerror=alert(1)>&amp; {{7}} " + "w" * 60
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def data(tmp_path_factory, shape_folder):
    """The training shapes, and a test part in which one ring is filed as a square."""
    folder = tmp_path_factory.mktemp("private") / "parts"
    shutil.copytree(shape_folder, folder / "train")
    for label in ("square", "ring", "circle"):
        shutil.copytree(shape_folder / label, folder / "test" / label)
    min((folder / "test/ring").iterdir()).rename(folder / "test/square/<b>misfiled.png")
    return folder


@pytest.fixture(scope="module")
def full_page(cli, template_model, data):
    cli("report", template_model, data, "--html", data.with_name("page.html"), "-j", 1)
    return data.with_name("page.html")


@pytest.fixture(scope="module")
def crowded_page(tmp_path_factory, cli):
    """Of a model from a foreign table, with 99 classes and hostile names."""
    folder, random = tmp_path_factory.mktemp("table"), np.random.default_rng(0)
    labels = [NASTY, *(f"Species_number_{i}" for i in range(98))]
    rows = [f"{n},{i + random.normal(0, 0.3):.3f}" for i, n in enumerate(labels) for _ in range(4)]
    (folder / "table.csv").write_text("\n".join(["label,<i>girth", *rows]))
    options = ("--effort", 0.01, "--max-size", 1, "-j", 1)
    cli("evolve-rules", folder / "table.csv", "-o", folder / "plain", *options)
    (folder / "rules").write_text(f'"{NASTY}" if "<i>girth" < 0.5\nSpecies_number_1 otherwise')
    cli("rules", folder / "plain", "--replace", folder / "rules", "-o", folder / "m")
    cli("report", folder / "m", "--data", folder / "table.csv", "--html", folder / "page.html")
    return folder / "page.html"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as driver:
        opened = driver.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=not is_root
        )
        yield opened
        opened.close()


@pytest.fixture
def visit(browser):
    """Open a page, and fail if it fetches anything or the browser complains."""
    tab, events = browser.new_page(), []
    tab.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
    tab.on("console", lambda message: events.append(message.text))

    def open_page(path, width=1200):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(path.as_uri())
        return tab

    yield open_page
    tab.close()
    assert events == []


def test_images_and_their_names_go_in_only_with_data(cli, template_model, full_page, tmp_path):
    result = cli("report", template_model, "--html", tmp_path / "page.html")
    bare, full = (tmp_path / "page.html").read_text(), full_page.read_text()
    templates = load(template_model).size.templates
    assert "none of your images" in result.stderr
    assert bare.count("data:image/") == 2 * templates
    assert ".png" not in bare
    assert full.count("data:image/") >= templates * (2 + exhibits.NEIGHBOURS) + 4
    for text in (bare, full):
        assert str(tmp_path.parent) not in text


def test_the_figures_are_those_of_evaluate(cli, template_model, data, full_page):
    scored = json.loads(cli("evaluate", template_model, data, "--json", "-j", 1).stdout)
    right = round(scored["accuracy"] * scored["images"])
    assert f"{right} of 60 right" in full_page.read_text()
    cells = re.findall(
        r'<td class="(?:right|wrong)"[^>]*>(?:<a[^>]*>)?(\d+)', full_page.read_text()
    )
    held_out = load(template_model).record.held_out.confusion.tolist()
    assert list(map(int, cells)) == [n for row in held_out + scored["confusion"] for n in row if n]


def test_training_images_never_replace_the_held_out_matrix(
    cli, rules_model, shape_folder, tmp_path
):
    cli("report", rules_model, shape_folder, "--html", tmp_path / "page.html", "-j", 1)
    titles = re.findall(r"<h3>Confusion matrix, (.*?)</h3>", (tmp_path / "page.html").read_text())
    assert titles == ["held out", "on the data named, which training saw"]


def test_the_neighbours_are_the_closest_training_shapes(template_model, data):
    model = load(template_model)
    matches = [explain(model, path).values["match.ring"] for path in data.glob("train/*/*.png")]
    found = exhibits.collect_exhibits(model, data, 1).neighbours["ring.1"]
    assert [one.score for one in found] == pytest.approx(sorted(matches)[:-5:-1], abs=0.01)
    assert all("train" in Path(one.item.path).parts for one in found)


def test_what_is_embedded_is_bounded(with_rules, shape_folder):
    model = with_rules("ring if holes > 5\nring otherwise")
    found = exhibits.collect_exhibits(model, shape_folder, 1)
    assert found.evaluation.scores().right == 20
    assert len(found.thumbnails) == 3 * exhibits.MISSES


def test_rules_that_were_never_measured_show_no_figures(with_rules, data):
    model = with_rules("ring if holes >= 1 or solidity > convexity\nsquare otherwise")
    text = page(replace(model, sizes=()), "edited")
    assert "not measured" in text
    assert not re.search(r"\d+ of \d+ right|Confusion matrix", text)
    assert "solidity &gt; convexity" in text
    assert "never measured" in page(model, "edited", exhibits.collect_exhibits(model, data, 1))


def test_unreadable_and_blank_images_are_named(cli, rules_model, shape_folder, tmp_path):
    shutil.copytree(shape_folder / "ring", tmp_path / "new/ring")
    (tmp_path / "new/ring/empty.png").touch()
    Image.new("L", (30, 30)).save(tmp_path / "new/ring/blank.png")
    output = tmp_path / "page.html"
    result = cli("report", rules_model, tmp_path / "new", "--html", output, "-j", 1, status=1)
    assert "empty.png is an empty file" in result.stderr
    assert "ring/blank.png" in output.read_text()
    assert "20 of 22 right" in output.read_text()


def test_wrong_usage_is_refused(cli, rules_model, data, full_page):
    assert "--html" in cli("report", rules_model, data, status=2).stderr
    assert "once" in cli("report", rules_model, data, "--data", data, status=2).stderr
    assert "--force" in cli("report", rules_model, "--html", full_page, status=1).stderr
    assert "input" in cli("report", rules_model, "--html", rules_model, "--force", status=1).stderr


def test_the_matrix_leads_to_the_misclassified_image(visit, full_page):
    tab = visit(full_page)
    tab.locator(".matrix tbody tr", has=tab.locator("th span:text-is('square')")).locator(
        "a"
    ).click()
    target = tab.locator(":target")
    assert "square taken for ring" in target.inner_text()
    assert "square/<b>misfiled.png" in target.inner_text()
    assert 0 <= target.bounding_box()["y"] < 800
    assert tab.locator("#labels figure").all_inner_texts()[0].startswith("labelled square; looks")
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert tab.locator("h2").all_inner_texts()[:9] == [
        *["Rules", "Templates", "Field guide", "Conditions by class", "Accuracy"],
        *["Accuracy against size", "Likely labelling mistakes", "Robustness", "Checks"],
    ]


def test_a_threshold_is_drawn_between_the_classes_it_parts(visit, with_rules, tmp_path):
    path = tmp_path / "page.html"
    path.write_text(page(with_rules("circle if roundness > 0.8\nsquare otherwise"), "edited"))
    tab = visit(path)

    def place(label, part):
        return tab.locator(".row", has_text=label).locator(part).bounding_box()["x"]

    assert place("triangle", "circle") < place("square", "circle") < place("square", ".threshold")
    assert place("circle", ".threshold") < place("circle", "circle")


@pytest.mark.parametrize("fixture", ["full_page", "crowded_page"])
def test_it_fits_a_phone_and_a_sheet_of_paper(visit, fixture, request):
    tab = visit(request.getfixturevalue(fixture), width=360)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    links = tab.evaluate("[...document.links].map(link => link.hash)")
    assert tab.evaluate("links => links.filter(link => !document.querySelector(link))", links) == []
    tab.set_viewport_size({"width": 688, "height": 1000})  # A4, less the margins.
    tab.emulate_media(media="print")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 688
    assert tab.evaluate("document.querySelector('#accuracy details dl').checkVisibility()")
    assert 2 <= tab.pdf(format="A4").count(b"/Type /Page\n") <= 25


def test_users_names_stay_text(visit, crowded_page):
    tab = visit(crowded_page)
    assert NASTY in tab.locator("#origin dt").all_inner_texts()
    assert "<i>girth" in tab.locator("#rules").inner_text()
    assert tab.locator("img, script, #rules i").count() == 0
    assert tab.locator(".matrix th[scope=row]").count() <= 28


def test_demo_names_a_page_in_a_new_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("shapeclf.cli.demo.COUNT", 6)
    named = Path(cli("demo", "-j", 1).stderr.splitlines()[-1].partition("open ")[2])
    assert list(tmp_path.glob("*/*")) == [named]
    cli("demo", "-j", 1, "-o", tmp_path / "tour")
    assert (tmp_path / "tour/report.html").read_text() == named.read_text()
    assert "the test part of generated shapes" in named.read_text()
