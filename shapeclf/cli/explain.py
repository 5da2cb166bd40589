"""``shapeclf explain``."""

from pathlib import Path

import click

from shapeclf._util.output import safe_text, say
from shapeclf.cli import _options as options
from shapeclf.io.guard import check_output

FORMATS = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
@click.argument("image", type=click.Path(readable=False))
@options.output("Also draw the evidence on the image: PNG, JPEG, SVG or PDF.", metavar="FILE.png")
@options.force
def command(model_file: str, image: str, output: Path | None, force: bool) -> None:
    """Say why one image got its answer.

    Prints the rules that were tried, each value beside its threshold, the closest templates,
    and the nearest change that would give another class.

    \b
    Examples:
      shapeclf explain parts.model photo.jpg
      shapeclf explain parts.model photo.jpg -o why.png
    """
    from shapeclf.model.explain import explain
    from shapeclf.model.storage import load

    if output and output.suffix.lower() not in ("", *FORMATS):
        raise click.BadParameter(f"end the name in {', '.join(FORMATS)}.", param_hint="-o")
    check_output(output, force, [model_file, image])
    explanation = explain(load(model_file).readable(), image)
    click.echo(safe_text(explanation, lines=True))
    if output:
        from shapeclf.report.evidence import save_evidence

        save_evidence(explanation, output)
        say(f"Drew the evidence in {output}.")
