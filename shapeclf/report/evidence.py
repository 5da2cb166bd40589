"""The picture of an explanation: each piece of evidence, drawn on the user's own image."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from shapeclf._util.output import PathLike, atomic_file, safe_text
from shapeclf.features.base import Mark, match_name
from shapeclf.model.explain import Explanation, Step
from shapeclf.rules import tree
from shapeclf.rules.text import format_expression, format_name
from shapeclf.segment.shape import Shape

MOST_FEATURES = 10  # Drawn for conditions; those of the deciding line come first.
SIDE, CAPTION, GAP = 2.3, 0.68, 0.2  # Inches.
LETTERS = 11.5  # To the inch, in a caption.
INK, MUTED = "#18325c", "#566173"
ROLES = {
    "guide": ("#1558d6", 1.3, "template or measure, in place"),
    "fit": ("#00b377", 2.8, "fits"),
    "misfit": ("#e8380d", 4.0, "does not fit"),
}
"""Colour, width and legend of each role that a mark may have."""


class Panel(NamedTuple):
    """One captioned picture. With ``near``, it is faded and closes in on that shape."""

    title: str
    note: str
    image: np.ndarray
    marks: Sequence[Mark] = ()
    near: Shape | None = None


def evidence_figure(explanation: Explanation) -> Figure:
    """Draw the image and its isolated shape, and beside them the evidence for and against."""
    cells, left_out = _evidence(explanation)
    places = _lay_out(list(_originals(explanation)), cells)
    width = (1 + max(1, *(column for _, column, _ in places))) * (SIDE + GAP) + GAP
    notes = [
        f"Declined: {explanation.declined}." if explanation.declined else "",
        explanation.nearest_change if explanation.steps else "",
        f"{left_out} more features are listed in the text only." if left_out else "",
    ]
    title = _wrap(explanation.verdict, width * 0.68, 2)
    lines = [line for note in notes for line in _wrap(note, width, 3)]
    top = 0.25 + 0.27 * len(title) + 0.18 * len(lines)
    height = top + (1 + max(row for row, *_ in places)) * (SIDE + CAPTION) + 0.45

    figure = Figure((width, height), dpi=120)
    heading: dict[str, Any] = {"va": "top", "parse_math": False, "x": GAP / width}
    figure.text(y=1 - 0.15 / height, s="\n".join(title), size=14, weight="bold", c=INK, **heading)
    below = 1 - (0.22 + 0.27 * len(title)) / height
    figure.text(y=below, s="\n".join(lines), size=10, c=MUTED, **heading)
    for row, column, panel in places:
        x, y = GAP + column * (SIDE + GAP), height - top - (row + 1) * (SIDE + CAPTION)
        _draw(figure.add_axes((x / width, y / height, SIDE / width, SIDE / height)), panel)
    used = {mark.role for panel in cells if panel for mark in panel.marks if len(mark.lines)}
    keys = [Line2D([], [], c=c, lw=w, label=t) for r, (c, w, t) in ROLES.items() if r in used]
    if keys:
        figure.legend(handles=keys, loc="lower center", ncols=3, frameon=False, fontsize=9)
    return figure


def save_evidence(explanation: Explanation, path: PathLike) -> None:
    """Write `evidence_figure` atomically, in the format that the name ends in, or as PNG."""
    figure, suffix = evidence_figure(explanation), Path(path).suffix.lower()[1:]
    with atomic_file(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # It is drawn as a box.
        figure.savefig(file, format=suffix or "png")


def _lay_out(originals: list[Panel], cells: list[Panel | None]) -> list[tuple[int, int, Panel]]:
    """Each panel's row and column: a few in one row, or the originals down the left."""
    if len(cells) <= 2:
        return [(0, column, one) for column, one in enumerate([*originals, *cells]) if one]
    across = 2 if len(cells) <= 4 else 4
    evidence = [(i // across, 1 + i % across, one) for i, one in enumerate(cells) if one]
    return [*((row, 0, one) for row, one in enumerate(originals)), *evidence]


def _originals(explanation: Explanation) -> Iterator[Panel]:
    shape, name = explanation.shape, Path(explanation.result.path).name
    if shape is None or shape.box is None:
        yield Panel("The image", name, explanation.image)
        return
    x, y, width, height = shape.box
    frame = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (width + 2, height + 2)
    yield Panel("The image", name, shape.image, [Mark([frame + np.array([x, y]) - 1.5], "guide")])
    yield Panel("The isolated shape", f"{shape.span:.0f} pixels across", shape.canvas(384, 32))


def _evidence(explanation: Explanation) -> tuple[list[Panel | None], int]:
    """The panels, with gaps that keep each pair on one row, and how many features were left out."""
    if explanation.shape is None:
        return [], 0
    rival, (*earlier, decider) = explanation.rival, explanation.steps
    by_need = [decider, *([rival] if rival else []), *reversed(earlier)]
    captions: dict[str, tuple[int, str, str]] = {}
    for step in by_need:
        for name, title, note in _captions(explanation, step):
            captions.setdefault(name, (step.number, title, note))
    cells: list[Panel | None] = []
    for name in sorted(list(captions)[:MOST_FEATURES], key=lambda name: captions[name][0]):
        group = _panels(explanation, explanation.shape, name, *captions[name][1:])
        cells += [*[None] * (len(cells) % len(group)), *group]
    return cells, max(0, len(captions) - MOST_FEATURES)


def _captions(explanation: Explanation, step: Step) -> Iterator[tuple[str, str, str]]:
    """Each feature that a line reads, with a title and a note for its panel."""
    is_rival = step == explanation.rival and not step.fired
    role = "decides" if step.fired else "runner-up" if is_rival else "does not hold"
    by_template = not step.readings and explanation.model.classifier.rules.otherwise is None
    for reading in step.readings:
        note = f"{format_expression(reading.condition)}: {'yes' if reading.holds else 'no'}"
        for name in tree.feature_names(reading.condition):
            yield name, f"Rule {step.number} {role}", f"{note}, {reading.measured}"
        by_template |= isinstance(reading.condition, tree.Closest)
    for place, one in enumerate(explanation.closest if by_template else ()):
        if place < 2 or one.label == explanation.runner_up:
            rank = "Runner-up" if one.label == explanation.runner_up else "Next closest"
            title = f"{rank if place else 'Closest'}: {format_name(one.label)}"
            yield match_name(one.label), title, f"matches {one.match:.4g}"


def _panels(
    explanation: Explanation, shape: Shape, name: str, title: str, note: str
) -> list[Panel]:
    """A feature's evidence and, where it comes from a learned template, that template."""
    kind = explanation.model.features.catalogue[name][1]
    panels = [Panel(title, note, shape.image, kind.evidence(shape, name), shape)]
    if templates := kind.templates_behind([name]):
        best = {match_name(one.label): one.template for one in explanation.closest}
        template = best.get(name) or templates[0]
        panels.append(Panel("Its template", template, kind.picture(template)))
    return panels


def _draw(axes: Axes, panel: Panel) -> None:
    height, width = panel.image.shape[:2]
    lines = [line for mark in panel.marks for line in mark.lines]
    corners = np.array([(-0.5, -0.5), (width - 0.5, height - 0.5)])
    room = 1.0
    if panel.near and panel.near.box:
        box = np.reshape(panel.near.box, (2, 2))
        corners, room = np.concatenate([box.cumsum(axis=0) - 0.5, *lines]), 1.14
    middle, reach = (corners.min(0) + corners.max(0)) / 2, np.ptp(corners, axis=0).max() * room / 2
    image = panel.image if panel.image.ndim == 3 else np.dstack([panel.image] * 3)
    if panel.near:  # Light enough for every colour of line to stand out.
        image = cv2.convertScaleAbs(image, alpha=0.36, beta=163)
    axes.set_facecolor(tuple(np.median(image[[0, -1]], axis=(0, 1)) / 255))
    axes.imshow(image)
    for mark in panel.marks:
        colour, weight, _ = ROLES[mark.role]
        if len(mark.lines):
            points = np.concatenate([[*line, (np.nan, np.nan)] for line in mark.lines])
            layer = 3 if mark.role == "guide" else 2
            axes.plot(*points.T, c=colour, lw=weight, zorder=layer)
    axes.set(xlim=(middle[0] - reach, middle[0] + reach), xticks=[])
    axes.set(ylim=(middle[1] + reach, middle[1] - reach), yticks=[])
    axes.spines[:].set_color("#cfd6e0")
    style: dict[str, Any] = {"transform": axes.transAxes, "va": "top", "parse_math": False, "x": 0}
    title, note = _wrap(panel.title, SIDE, 1), _wrap(panel.note, SIDE * 1.3, 2)
    axes.text(y=1.225, s="".join(title), size=9.5, weight="bold", c=INK, **style)
    axes.text(y=1.145, s="\n".join(note), size=8.5, c=MUTED, **style)


def _wrap(text: str, inches: float, most: int) -> list[str]:
    letters = int(inches * LETTERS)
    text = safe_text(text)
    if most == 1:
        return [text if len(text) <= letters else f"{text[: letters - 1]}…"]
    return textwrap.wrap(text, letters, max_lines=most, placeholder="…")
