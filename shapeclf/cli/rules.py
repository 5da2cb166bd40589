"""``shapeclf rules``."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from shapeclf._util.output import atomic_file, say
from shapeclf.cli import _options as options
from shapeclf.io.guard import check_output

if TYPE_CHECKING:
    from shapeclf.model.model import BaseModel


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
@click.option("--size", type=int, metavar="N", help="Take this size of the trade-off table.")
@click.option("--features", is_flag=True, help="List every feature that a rule may use.")
@click.option(
    "--replace",
    metavar="FILE",
    type=click.Path(readable=False),
    help="Load edited rules. Without -o, only show what they would do.",
)
@click.option(
    "--data",
    metavar="DATA",
    type=click.Path(readable=False),
    help="Labelled data, to compare accuracy before and after and to measure the new rules.",
)
@options.output(
    "The new model, with --replace, --data or --size. Otherwise, or for a size and a name in "
    ".txt, the text.",
    metavar="FILE",
)
@options.jobs
@options.force
def command(
    model_file: str,
    size: int | None,
    features: bool,
    replace: str | None,
    data: str | None,
    output: Path | None,
    jobs: int | None,
    force: bool,
) -> None:
    """Print a model's rules as text, or load edited text back.

    \b
    Examples:
      shapeclf rules parts.model -o rules.txt
      shapeclf rules parts.model --features
      shapeclf rules parts.model --replace rules.txt --data new-parts -o edited.model
      shapeclf rules parts.model --size 2
      shapeclf rules parts.model --size 2 -o small.model --force
    """
    from shapeclf.model.storage import load
    from shapeclf.train import edit, edit_text

    if features and (replace or data or output):
        raise click.UsageError("--features only lists features; it goes with --size alone.")
    check_output(output, force, filter(None, [model_file, replace, data]))
    model = load(model_file).readable()
    base = model.classifier if size is None else edit.of_size(model, size)
    picks = size is not None and output is not None and output.suffix.lower() != ".txt"
    if features:
        from shapeclf.report.edits import features_section
        from shapeclf.report.terminal import print_sections

        print_sections([features_section(model, base)])
    elif replace:
        edited = edit_text.edit(model, edit_text.read_text(replace), replace, size)
        _finish(model, edited, data, output, jobs)
    elif data or picks:
        _finish(model, edit.with_classifier(model, base), data, output, jobs)
    elif output:
        with atomic_file(output) as file:
            file.write(edit_text.model_text(model, size).encode())
    else:
        click.echo(edit_text.model_text(model, size).encode(), nl=False)


def _finish(
    original: "BaseModel",
    model: "BaseModel",
    data: str | None,
    output: Path | None,
    jobs: int | None,
) -> None:
    from shapeclf.model.storage import save
    from shapeclf.report.edits import edit_warnings, effect_section
    from shapeclf.report.summary import model_sections
    from shapeclf.report.terminal import print_sections
    from shapeclf.train.remeasure import remeasure

    if model is original:
        say("These are the rules and templates already in force.")
    effect = remeasure(original, model, data, jobs) if data else None
    if effect:
        say(effect.reading)
        model = effect.model
    if output:
        save(model, output)
    print_sections(
        [*model_sections(model), *([effect_section(original, effect)] if effect else [])]
    )
    for warning in edit_warnings(original, model):
        say(warning)
    say(f"Saved {output}." if output else "Nothing was saved; add -o NEW to keep these rules.")
    if effect and effect.comparison.after.statuses["error"]:
        raise SystemExit(1)
