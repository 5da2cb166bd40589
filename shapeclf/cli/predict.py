"""``shapeclf predict``."""

from collections import Counter
from pathlib import Path

import click

from shapeclf.cli import _options as options
from shapeclf.output import check_output, csv_writer, say

COLUMNS = ("path", "prediction", "guess", "confidence", "status", "rule")


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
@options.images
@options.output(metavar="FILE")
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    help="Decline answers under this confidence.  [default: the model's]",
)
@options.jobs
@options.scheduler
@options.force
def command(
    model_file: str,
    images: tuple[str, ...],
    output: Path | None,
    min_confidence: float | None,
    jobs: int | None,
    scheduler: str | None,
    force: bool,
) -> None:
    """Classify images, with a row of CSV for each.

    IMAGES are files, folders, IDX files, tables of paths, or tables of the model's features.
    A prediction is given only when the status is ok; guess is the rules' answer regardless.

    \b
    Examples:
      shapeclf predict parts.model new-photos -o answers.csv
      shapeclf predict parts.model one.jpg two.jpg --min-confidence 0.9
      shapeclf predict parts.model /shared/scans -o answers.csv --scheduler tcp://localhost:8786
    """
    from shapeclf.model.storage import load
    from shapeclf.model.streams import predict_paths

    check_output(output, force, [model_file, *images])
    model = load(model_file)
    if min_confidence is not None:
        model = model.with_min_confidence(min_confidence)
    batches, unit = predict_paths(model, images, jobs=jobs, scheduler=scheduler)
    statuses = Counter[str]()
    with csv_writer(output, COLUMNS) as write_rows:
        for batch in batches:
            write_rows([getattr(one, column) for column in COLUMNS] for one in batch)
            statuses.update(one.status for one in batch)
            for error in filter(None, (one.error for one in batch)):
                say(error)
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    say(f"Read the input as {unit}: {counts or 'none'}.")
    if statuses["error"]:
        raise SystemExit(1)
