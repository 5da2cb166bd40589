"""``shapeclf evaluate``."""

import json

import click

from shapeclf._util.output import say
from shapeclf.cli import _options as options


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
@click.argument("data", type=click.Path(readable=False))
@click.option(
    "--against",
    metavar="OLD",
    type=click.Path(readable=False),
    help="Also score this model, and list the images that MODEL mends and breaks.",
)
@click.option(
    "--pixel-size",
    metavar="LENGTH",
    help="The width of this camera's pixels, as for predict.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
@options.channel
@options.jobs
def command(
    model_file: str,
    data: str,
    against: str | None,
    pixel_size: str | None,
    as_json: bool,
    channel: int | None,
    jobs: int | None,
) -> None:
    """Score a model on labelled images.

    DATA is as for evolve-rules; where it has a test part, only that is scored. If the model has a
    class such as defective or bad, folders that are none of its classes count as that.

    \b
    Examples:
      shapeclf evaluate parts.model new-parts
      shapeclf evaluate parts.model labels.csv --json --channel 2
      shapeclf evaluate retrained.model new-parts --against parts.model
      shapeclf evaluate nuts.model other-camera --pixel-size 0.04mm
    """
    from shapeclf.model.scale import has_pixel_size, with_pixel_size
    from shapeclf.model.storage import load
    from shapeclf.report import accuracy
    from shapeclf.report.against import comparison_blocks, comparison_data
    from shapeclf.report.sections import Section
    from shapeclf.train.against import compare
    from shapeclf.train.evaluate import evaluate, predict_labelled

    model, old = load(model_file, channel), None if against is None else load(against, channel)
    if pixel_size is not None:
        model = with_pixel_size(model, pixel_size)
        old = with_pixel_size(old, pixel_size) if old and has_pixel_size(old) else old
    batches, reading = predict_labelled(model, data, jobs)
    say(reading)
    comparison = compare(old, model, batches, data, jobs) if old else None
    evaluation = comparison.after if comparison else evaluate(model, batches)
    if as_json:
        for warning in accuracy.warnings(evaluation):
            say(warning)
        changes = comparison_data(old, comparison) if old and comparison else {}
        click.echo(json.dumps(accuracy.evaluation_data(model, evaluation) | changes))
    else:
        from shapeclf.report.terminal import print_sections

        sections = accuracy.evaluation_sections(evaluation)
        if old and comparison:
            sections.append(
                Section(f"Against {against}", comparison_blocks(old, model, comparison))
            )
        print_sections(sections)
    if evaluation.statuses["error"]:
        raise SystemExit(1)
