"""``shapeclf evolve-rules``."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shapeclf._util.output import say
from shapeclf.cli import _help, _isolation, _training
from shapeclf.cli import _options as options
from shapeclf.errors import ShapeclfError
from shapeclf.io.guard import check_output

if TYPE_CHECKING:
    from shapeclf.model.seen import Seen


def _names(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for value in values for name in value.split(",") if name.strip())


def _pixel_size(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    if not (match := re.fullmatch(r"(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*([^\W\d]*)", text.strip())):
        raise click.BadParameter(
            f"{text!r} is not a length such as 0.05mm.", param_hint="--pixel-size"
        )
    return {"pixel_size": float(match[1]), "unit": match[2] or "units"}


def _of_bank(path: str, channel: int | None) -> tuple[dict[str, Any], "Seen"]:
    """The options that offer a model's elements, and the images that they were learned from."""
    from shapeclf.model.storage import load
    from shapeclf.train.bank import bank_of, settings_of
    from shapeclf.train.hmt_options import ISOLATING

    options.refuse_given((*ISOLATING, "masks", "roi", "background"), "--bank")
    model = load(path)
    settings = settings_of(bank_of(model, path))
    return settings | {"channel": channel or model.features.channel}, model.record.seen


@click.command(
    cls=_help.Grouped,
    headings={
        "What rules may use": "--features --exclude --max-conditions --bank --pixel-size",
        "Finding the object": _help.FINDING,
        "What templates ignore": _help.POSES,
        "Declining": "--min-confidence --decline-rate",
        "Running": f"--cv --effort {_help.RUNNING}",
    },
    context_settings={"show_default": True},
)
@click.argument("data", type=click.Path(readable=False))
@options.output("The model file to write.", required=True, metavar="MODEL")
@click.option(
    "--features",
    multiple=True,
    metavar="FAMILY,...",
    help="What rules may use, of corners, measures, templates, markings, colour, parts, grid and "
    "size.  [default: the first three, and the next two where they clearly gain; with --bank, "
    "none beside its elements]",
)
@click.option(
    "--good",
    metavar="CLASS",
    help="Inspect against this class: what deviates from it is defective.  "
    "[default: the class, if the data have only one]",
)
@options.bank
@click.option(
    "--exclude", multiple=True, metavar="NAME,...", help="Features to leave out; * is a wildcard."
)
@click.option(
    "--max-size",
    type=int,
    metavar="N",
    help="The most conditions plus templates.  [default: six a class, and at least 24]",
)
@click.option(
    "--max-conditions",
    type=int,
    metavar="N",
    help="The most conditions; 0 gives the closest template alone.",
)
@_training.shared
@_isolation.masks
@_isolation.roi
@_isolation.background
@click.option(
    "--decline-rate",
    default=0.04,
    metavar="SHARE",
    help="The share of familiar images that templates may decline as unfamiliar, from 0 to 0.5. "
    "More catches more strangers.",
)
@click.option(
    "--pixel-size",
    metavar="LENGTH",
    help="The width of a pixel, such as 0.05mm; lets rules use absolute size.",
)
@click.option(
    "--cost",
    "costs",
    multiple=True,
    metavar="MISTAKE=N",
    help="What a mistake costs, such as bad:good=50 for a bad part called good; others cost 1. "
    "Moves thresholds and limits.",
)
@click.option(
    "--cv", type=int, metavar="K", help="Also cross-validate the whole procedure in K folds."
)
@click.option("--effort", default=1.0, help="How long the rule search runs, in proportion.")
@options.seed
@options.jobs
@options.force
def command(
    data: str,
    output: Path,
    features: tuple[str, ...],
    bank: str | None,
    exclude: tuple[str, ...],
    pixel_size: str | None,
    group_by: str | None,
    jobs: int | None,
    force: bool,
    **settings: Any,
) -> None:
    """Learn a readable classifier, and print its report.

    DATA is class folders (perhaps under train, val and test, perhaps with masks), IDX files, a
    COCO, YOLO or Pascal VOC export, a CSV of path and label or of boxes, or a feature table. From
    good parts alone, it learns to inspect.

    \b
    Examples:
      shapeclf evolve-rules parts -o parts.model
      shapeclf evolve-rules good-gears -o gears.model
      shapeclf evolve-rules gears -o gears.model --good fine
      shapeclf evolve-rules cells.csv -o cells.model --exclude cell5 --max-size 3
      shapeclf evolve-rules parts -o parts.model --features corners,measures --pixel-size 0.05mm
      shapeclf evolve-rules drawings -o pen.model --group-by '(\\w+)_\\d+\\.png' --cv 5 --seed 1
      shapeclf evolve-rules digits -o digits.model --upright --no-mirror --keep-holes --keep all
      shapeclf evolve-rules scans -o scans.model --no-isolate --max-conditions 0
      shapeclf evolve-rules cells -o c.model --polarity dark --keep-stretch --min-confidence 0.9
      shapeclf evolve-rules leaves -o leaves.model --decline-rate 0.1
      shapeclf evolve-rules parts -o parts.model --cost bad:good=50
      shapeclf evolve-rules cells -o cells.model --masks drawn --channel 2
      shapeclf evolve-rules belt -o b.model --roi 100,50,640,480 --background empty.png
      shapeclf evolve-rules parts -o parts.model --bank elements.model
      shapeclf evolve-rules table.csv -o table.model --effort 5 --jobs 2 --force
    """
    _training.start_worker(jobs)
    from msgspec.structs import replace

    from shapeclf.io.collection import find_labelled
    from shapeclf.model.costs import parse_costs
    from shapeclf.model.storage import save
    from shapeclf.model.table import read_settings, settings_path
    from shapeclf.report.summary import model_sections
    from shapeclf.report.terminal import print_sections
    from shapeclf.train.fit import fit
    from shapeclf.train.options import Options

    settings |= {"features": _names(features) or None, "exclude": _names(exclude)}
    of_bank, seen = _of_bank(bank, settings.get("channel")) if bank else ({}, None)
    settings |= of_bank
    try:
        settings["costs"] = parse_costs(settings["costs"])
        chosen = Options(**settings, **_pixel_size(pixel_size))
    except ShapeclfError as error:
        raise click.UsageError(str(error)) from error
    check_output(
        output, force, [data, settings_path(data), *filter(None, [bank, chosen.background])]
    )
    dataset = find_labelled(data, group_by, unlabelled=chosen.good or "good")
    first, *others = {item.label for item in dataset.train.items}
    if not (others or chosen.good or dataset.train.names or bank):
        chosen = replace(chosen, good=first)
    say(dataset.reading)
    if bank and dataset.train.names:
        raise click.UsageError("--bank needs images. Give those, or a table from describe --bank.")
    beside = read_settings(data) if dataset.train.names else None
    described, seen = (beside.features, beside.seen) if beside else (None, seen)
    model, unreadable = fit(dataset, chosen, described=described, seen=seen, jobs=jobs)
    save(model, output)
    print_sections(model_sections(model))
    say(f"Saved {output}{', which holds pictures of your good parts' * bool(model.deviation)}.")
    if unreadable:
        raise SystemExit(1)
