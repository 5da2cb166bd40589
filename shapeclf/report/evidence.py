"""The picture of an explanation: each piece of evidence, drawn on the user's own image."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from shapeclf._util.host import ignoring_warnings
from shapeclf._util.output import PathLike, atomic_file, safe_text
from shapeclf.features.base import Mark, match_name
from shapeclf.features.templates.contrast import PUNISH, REWARD
from shapeclf.model.explanation import Explanation, Step
from shapeclf.model.lead import SQUARES, Lead
from shapeclf.report.deviation import AMBER, ELEMENT_KEY, RED, element, views
from shapeclf.rules import tree
from shapeclf.rules.text import format_expression, format_name
from shapeclf.segment.shape import Shape

MOST_FEATURES = 10  # Drawn for conditions; those of the deciding line come first.
SIDE, CAPTION, GAP = 2.3, 0.68, 0.2  # Inches.
LETTERS = 11.5  # To the inch, in a caption.
INK, MUTED = "#18325c", "#566173"
FOR, AGAINST = ("#{:02x}{:02x}{:02x}".format(*colour) for colour in (REWARD, PUNISH))
HEAT, BLUR = 256, 0.75  # Pixels across a map of evidence, and its blur in squares of evidence.
AROUND = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(12) * np.pi / 6])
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
    lead: Lead | None = None
    is_main: bool = False

    @property
    def side(self) -> float:
        """In inches. The main picture is twice as large."""
        return 2 * SIDE + GAP if self.is_main else SIDE


def evidence_figure(explanation: Explanation) -> Figure:
    """Draw the image and its isolated shape, and beside them the evidence for and against."""
    cells, left_out = _evidence(explanation)
    originals, lead_map = list(_originals(explanation)), _lead(explanation)
    if inspected := _inspected(explanation):
        originals, lead_map, cells = originals[:1], inspected[0], [*inspected[1:], *cells]
    places = _lay_out(originals, cells, lead_map)
    width = (1 + max(1, *(column for _, column, _ in places))) * (SIDE + GAP) + GAP
    notes = [
        f"Declined: {explanation.declined}." if explanation.declined else "",
        explanation.worst_place or "",
        " ".join(explanation.margin[:1] if inspected else explanation.margin),
        f"{left_out} more features are listed in the text only." if left_out else "",
    ]
    title = _wrap(explanation.verdict, width * 0.68, 2)
    lines = [line for note in notes for line in _wrap(note, width * 1.1, 4)]
    top = 0.25 + 0.27 * len(title) + 0.18 * len(lines)
    height = top + max(row * (SIDE + CAPTION) + CAPTION + one.side for row, _, one in places) + 0.55

    figure = Figure((width, height), dpi=120)
    heading: dict[str, Any] = {"va": "top", "parse_math": False, "x": GAP / width}
    figure.text(y=1 - 0.15 / height, s="\n".join(title), size=14, weight="bold", c=INK, **heading)
    below = 1 - (0.22 + 0.27 * len(title)) / height
    figure.text(y=below, s="\n".join(lines), size=10, c=MUTED, **heading)
    for row, column, panel in places:
        side = panel.side
        x, y = GAP + column * (SIDE + GAP), height - top - row * (SIDE + CAPTION) - CAPTION - side
        _draw(figure.add_axes((x / width, y / height, side / width, side / height)), panel)
    used = {mark.role for panel in cells if panel for mark in panel.marks if len(mark.lines)}
    keys: list[Artist] = [
        Line2D([], [], c=c, lw=w, label=t) for r, (c, w, t) in ROLES.items() if r in used
    ]
    if inspected:
        heats = (AMBER, "at the limit"), (RED, "past it")
        keys = [*(Patch(color="#{:02x}{:02x}{:02x}".format(*c), label=t) for c, t in heats), *keys]
    elif lead := explanation.lead:
        sides = [(FOR, "counts for it"), *[(AGAINST, "counts against it")] * lead.is_exact]
        keys = [*(Patch(color=colour, label=words) for colour, words in sides), *keys]
    if keys:
        figure.legend(
            handles=keys, loc="lower center", borderaxespad=1.1, ncols=5, frameon=False, fontsize=9
        )
    stamp = f"model sha256 {explanation.model_hash[:16]}"
    figure.text(1 - GAP / width, 0.05 / height, stamp, size=7, c=MUTED, ha="right")
    return figure


def save_evidence(explanation: Explanation, path: PathLike) -> None:
    """Write `evidence_figure` atomically, in the format that the name ends in, or as PNG."""
    figure, suffix = evidence_figure(explanation), Path(path).suffix.lower()[1:]
    with atomic_file(path) as file, ignoring_warnings():  # A missing glyph is drawn as a box.
        figure.savefig(file, format=suffix or "png")


def _lay_out(
    originals: list[Panel], cells: list[Panel | None], lead: Panel | None
) -> list[tuple[int, int, Panel]]:
    """Each panel's row and column: a few in one row, or the originals down the left.

    A main picture comes next, and takes two rows and two columns; any other comes last.
    """
    if lead and lead.side == SIDE:
        cells, lead = [*cells, lead], None
    if len(cells) <= 3 and not lead:
        return [(0, column, one) for column, one in enumerate([*originals, *cells]) if one]
    first, across = (3, 2) if lead else (1, 2 if len(cells) <= 4 else 4)
    slots = [(row, first + column) for row in range(2) for column in range(across)]
    slots += [(2 + i // 4, 1 + i % 4) for i in range(len(cells))]
    evidence = [(*slot, one) for slot, one in zip(slots, cells, strict=False) if one]
    return [
        *((row, 0, one) for row, one in enumerate(originals)),
        *([(0, 1, lead)] if lead else []),
        *evidence,
    ]


def _lead(explanation: Explanation) -> Panel | None:
    if (lead := explanation.lead) is None:
        return None
    note = f"{lead.points:+.2f} points over {format_name(lead.runner_up)}"
    note += "" if lead.is_exact else ", spread where they are read"
    return Panel("Where the lead lies", note, lead.shape.image, (), lead.shape, lead, lead.is_exact)


def _inspected(explanation: Explanation) -> list[Panel]:
    """The heat map and the patches behind a deviation, unless it is only a check that passed."""
    model, result = explanation.model, explanation.result
    if (kind := model.deviation) is None or explanation.shape is None:
        return []
    if (limit := model.deviation_limit) is not None and (result.deviation or 0) <= limit:
        return []
    heat, worst, closest = views(kind, explanation.shape, model.stopping_deviation)
    panels = [
        Panel("Where it deviates", "The ring is on the worst place", heat, is_main=True),
        Panel("The worst patch", "turned to lie as the good parts do", worst),
        Panel("The closest good patch", "at the same place", closest),
    ]
    if kind.window.is_outline:
        panels.append(Panel("The tolerance", ELEMENT_KEY, element(kind, model.stopping_deviation)))
    return panels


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
    if kind := explanation.model.deviation:  # Which has pictures of its own.
        captions.pop(kind.name, None)
    cells: list[Panel | None] = []
    shown = list(captions)[:MOST_FEATURES]
    if not (explanation.lead and explanation.lead.is_exact):  # Templates stay beside their lead.
        shown.sort(key=lambda name: captions[name][0])
    for name in shown:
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
    marks = kind.evidence(shape, name)
    panels = [Panel(title, note, shape.image, marks, shape)]
    if templates := kind.templates_behind([name]):
        best = {match_name(one.label): one.template for one in explanation.closest}
        template = best.get(name) or templates[0]
        if not marks:  # A template of markings has no outline to lay over the image.
            panels = [Panel(title, note, kind.picture(template))]
        others = (one.template for one in explanation.closest if match_name(one.label) != name)
        picture, rival = kind.contrast(template, next(others, None) if name in best else None)
        panels.append(
            Panel("Its template", f"{template}, against {rival}" if rival else template, picture)
        )
    return panels


def _draw(axes: Axes, panel: Panel) -> None:
    height, width = panel.image.shape[:2]
    lines = [line for mark in panel.marks for line in mark.lines]
    if panel.lead and len((places := panel.lead.places).amounts):
        lines.append(places.positions[np.abs(places.amounts) >= np.abs(places.amounts).max() / 12])
    corners = np.array([(-0.5, -0.5), (width - 0.5, height - 0.5)])
    room = 1.0
    if panel.near and panel.near.box:
        box = np.reshape(panel.near.box, (2, 2))
        corners, room = np.concatenate([box.cumsum(axis=0) - 0.5, *lines]), 1.14
    middle, reach = (corners.min(0) + corners.max(0)) / 2, np.ptp(corners, axis=0).max() * room / 2
    image = panel.image if panel.image.ndim == 3 else np.dstack([panel.image] * 3)
    if panel.near:  # Light enough for every colour of line to stand out.
        image = cv2.convertScaleAbs(image, alpha=0.36, beta=163)
    if panel.lead:  # Grey, so that every colour is evidence, and clear however dark the photo.
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        image = np.dstack([cv2.normalize(grey, grey, 125, 255, cv2.NORM_MINMAX)] * 3)
    axes.set_facecolor(tuple(np.median(image[[0, -1]], axis=(0, 1)) / 255))
    axes.imshow(image)
    _caption(axes, panel)
    if panel.lead and len(panel.lead.places.amounts):
        _draw_lead(axes, panel.lead, middle, reach)
    for mark in panel.marks:
        colour, weight, _ = ROLES[mark.role]
        if len(mark.lines):
            points = np.concatenate([[*line, (np.nan, np.nan)] for line in mark.lines])
            layer = 3 if mark.role == "guide" else 2
            axes.plot(*points.T, c=colour, lw=weight, zorder=layer)
    axes.set(xlim=(middle[0] - reach, middle[0] + reach), xticks=[])
    axes.set(ylim=(middle[1] + reach, middle[1] - reach), yticks=[])
    axes.spines[:].set_color("#cfd6e0")


def _caption(axes: Axes, panel: Panel) -> None:
    style: dict[str, Any] = {"transform": axes.transAxes, "va": "top", "parse_math": False, "x": 0}
    side = panel.side
    title, note = _wrap(panel.title, side, 1), _wrap(panel.note, side * 1.3, 2)
    axes.text(y=1 + 0.52 / side, s="".join(title), size=9.5, weight="bold", c=INK, **style)
    axes.text(y=1 + 0.33 / side, s="\n".join(note), size=8.5, c=MUTED, **style)


def _draw_lead(axes: Axes, lead: Lead, middle: np.ndarray, reach: float) -> None:
    """A heat map of the points, by kernel density, with a label on each of the main spots."""
    (positions, amounts), (left, top), (right, bottom) = lead.places, middle - reach, middle + reach
    steps = middle + reach * ((np.arange(HEAT)[:, None] + 0.5) * 2 / HEAT - 1)
    gaps = (steps[:, None] - positions) / (BLUR * max(lead.reach / SQUARES, 1))
    across, down = np.moveaxis(np.exp(-0.5 * gaps**2), 2, 0)
    heat = (down * amounts) @ across.T
    strength = (np.abs(heat) / (0.7 * np.abs(heat).max() + 1e-12)).clip(0, 1)
    colours = np.where(heat[..., None] > 0, to_rgb(FOR), to_rgb(AGAINST))
    axes.imshow(np.dstack([colours, 0.9 * strength]), extent=(left, right, bottom, top))
    taken = list(lead.spots.positions)
    for position, points in zip(*lead.spots, strict=True):
        around = np.clip(
            position + 0.25 * reach * AROUND, middle - 0.88 * reach, middle + 0.88 * reach
        )
        taken.append(max(around, key=lambda at: np.hypot(*(at - [*taken, middle]).T).min()))
        colour = FOR if points > 0 else AGAINST
        axes.annotate(
            f"{points:+.1f}",
            tuple(position),
            tuple(taken[-1]),
            size=9,
            c=INK,
            ha="center",
            va="center",
            bbox={"boxstyle": "round,pad=0.15", "fc": "white", "ec": colour, "lw": 0.8},
            arrowprops={"arrowstyle": "-", "color": INK, "lw": 0.6, "shrinkA": 0, "shrinkB": 0},
        )


def _wrap(text: str, inches: float, most: int) -> list[str]:
    letters = int(inches * LETTERS)
    text = safe_text(text)
    if most == 1:
        return [text if len(text) <= letters else f"{text[: letters - 1]}…"]
    return textwrap.wrap(text, letters, max_lines=most, placeholder="…")
