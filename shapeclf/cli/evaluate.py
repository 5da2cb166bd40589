"""``shapeclf evaluate``."""

import json

import click

from shapeclf._util.output import say
from shapeclf.cli import _options as options


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
@click.argument("data", type=click.Path(readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
@options.jobs
def command(model_file: str, data: str, as_json: bool, jobs: int | None) -> None:
    """Score a model on labelled images.

    DATA is as for evolve-rules; where it has a test part, only that is scored.

    \b
    Examples:
      shapeclf evaluate parts.model new-parts
      shapeclf evaluate parts.model labels.csv --json
    """
    from shapeclf.model.storage import load
    from shapeclf.report import accuracy
    from shapeclf.train.evaluate import evaluate, predict_labelled

    model = load(model_file)
    batches, reading = predict_labelled(model, data, jobs)
    say(reading)
    evaluation = evaluate(model, batches)
    if as_json:
        for warning in accuracy.warnings(evaluation):
            say(warning)
        click.echo(json.dumps(accuracy.evaluation_data(model, evaluation)))
    else:
        from shapeclf.report.terminal import print_sections

        print_sections(accuracy.evaluation_sections(evaluation))
    if evaluation.statuses["error"]:
        raise SystemExit(1)
