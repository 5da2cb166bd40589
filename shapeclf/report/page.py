"""The report as one page that needs no other file, no network and no script."""

from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup
from PIL import Image

from shapeclf._util.output import PathLike, atomic_file, safe_text
from shapeclf.features.base import match_name
from shapeclf.model.model import BaseModel
from shapeclf.report import accuracy, charts, deviation
from shapeclf.report.exhibits import CONFUSIONS, MOST_NEIGHBOURS, PARTS, SURE, Exhibits
from shapeclf.report.sections import counted, percent
from shapeclf.report.summary import NO_BETTER, model_sections, rules_section, support_words
from shapeclf.report.thumbnails import address, mosaic
from shapeclf.rules.text import format_lines

TEMPLATE_SIDE, MOSAIC_SIDE = 192, 640
PORTRAIT_SIDE = 128


class Card(NamedTuple):
    """A template, the class that it speaks for if there is one, and its picture as an address.

    A picture that is set against a ``rival`` comes with the plain ``portrait``.
    """

    name: str
    owner: str | None
    picture: str
    rival: str | None
    portrait: str | None


def write_page(
    model: BaseModel, path: PathLike, title: str, exhibits: Exhibits | None = None
) -> None:
    """Write `page` atomically."""
    html = page(model, title, exhibits)
    with atomic_file(path) as file:
        file.write(html.encode())


def page(model: BaseModel, title: str, exhibits: Exhibits | None = None) -> str:
    """The whole report as HTML. The user's images and their names come only with exhibits."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shapeclf.report", "html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else safe_text(value, lines=True),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, counted=counted, accuracy=accuracy.accuracy_line)
    text = {section.title: section.blocks for section in model_sections(model)}
    del text[rules_section(model).title]
    return environment.get_template("page.html").render(
        title=title,
        model=model,
        record=model.record,
        exhibits=exhibits,
        opening=rules_section(model),
        lines=format_lines(model.classifier.rules),
        # The page places the sections that it knows, and prints any others at the end.
        text=text,
        verdict=text.pop(NO_BETTER, ()),
        templates=_templates(model),
        markings=_markings(model),
        standard=_standard(model),
        support=support_words(model),
        uncounted=_uncounted(model),
        distributions=charts.distributions(model) if model.is_readable else [],
        most_conditions=charts.MOST_CONDITIONS,
        parts=PARTS,
        sure=SURE,
        version=version("shapeclf"),
        **_curves(model),
        **_confusion(model, exhibits),
    )


def _templates(model: BaseModel) -> list[Card]:
    if not (kinds := model.templates_of(model.classifier)):
        return []
    behind = model.features.templates_behind
    owners = {name: label for label in model.classes for name in behind([match_name(label)])}
    cards = []
    for name, kind in list(kinds.items())[:MOST_NEIGHBOURS]:
        picture, rival = kind.contrast(name)
        plain = address(Image.fromarray(kind.picture(name)), PORTRAIT_SIDE) if rival else None
        drawn = address(Image.fromarray(picture), TEMPLATE_SIDE)
        cards.append(Card(name, owners.get(name), drawn, rival, plain))
    return cards


def _standard(model: BaseModel) -> tuple[str, str] | None:
    """What parts are held to, with its caption: the band of an outline, or else the mean part."""
    if (kind := model.deviation) is None:
        return None
    if kind.window.is_outline:
        caption = f"The tolerance, as a hit-or-miss element. {deviation.ELEMENT_KEY}."
        element = deviation.element(kind, model.stopping_deviation)
        return caption, address(Image.fromarray(element), MOSAIC_SIDE)
    mean = Image.fromarray(deviation.mean_part(kind))
    return "The mean good part.", address(mean, MOSAIC_SIDE, is_photo=True)


def _uncounted(model: BaseModel) -> tuple[int, int]:
    """How many learned numbers the templates in use hold, and how many more they share."""
    own = shared = 0
    used = model.templates_of(model.classifier)
    for kind in set(used.values()):
        ours, theirs = kind.learned_numbers()
        own, shared = own + ours * sum(one is kind for one in used.values()), shared + theirs
    return own, shared


def _markings(model: BaseModel) -> list[tuple[str, str]]:
    """Each bank of learned patterns that the templates are built over, as one captioned picture."""
    kinds = dict.fromkeys(model.templates_of(model.classifier).values())
    banks = (bank for kind in kinds for bank in kind.first_layer().items())
    return [(caption, address(mosaic(pictures), MOSAIC_SIDE)) for caption, pictures in banks]


def _curves(model: BaseModel) -> dict[str, charts.Curve | None]:
    measured = [one for one in model.sizes if one.validation is not None]
    sizes = [(model.size_of(one).total, one.validation or 0) for one in measured]
    is_listed = any(one.rules == model.classifier.rules for one in measured)
    robustness = model.record.robustness
    return {
        "by_size": charts.curve(sizes, "size", model.size.total if is_listed else None),
        "by_span": charts.curve(robustness.spans if robustness else (), "span"),
    }


def _confusion(model: BaseModel, exhibits: Exhibits | None) -> dict[str, Any]:
    """The held-out matrix always comes first; one of the data named may follow, marked as such."""
    held_out = model.record.held_out
    named = exhibits.evaluation.scores(exhibits.scored) if exhibits else None
    tables = [("held out", held_out, False)] if held_out else []
    if exhibits and named:
        is_seen = bool(exhibits.evaluation.familiar)
        if held_out and not is_seen and np.array_equal(named.confusion, held_out.confusion):
            tables = [("held out", named, True)]
        else:
            tables.append(("on the data named" + ", which training saw" * is_seen, named, True))
    mistakes = tables[-1][1].mistakes if tables else []
    return {
        "scores": named or held_out,
        "tables": [(words, one, charts.matrix(one), linked) for words, one, linked in tables],
        "mistakes": mistakes[:CONFUSIONS],
        "rarer": len(mistakes[CONFUSIONS:]),
        "anchors": {mistake[:2]: f"miss-{i}" for i, mistake in enumerate(mistakes[:CONFUSIONS])},
        "cautions": accuracy.warnings(exhibits.evaluation) if exhibits else [],
    }
