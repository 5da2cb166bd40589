"""``shapeclf explain``."""

import hashlib
import json
from dataclasses import replace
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
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every place.")
@click.option(
    "--data",
    type=click.Path(readable=False),
    metavar="DATA",
    help="Read the image as this folder, table or export gives it, with its mask or outline.",
)
@click.option(
    "--pixel-size",
    metavar="LENGTH",
    help="The width of a pixel, such as 0.05mm, if the camera is another.  [default: the model's]",
)
@options.channel
@options.force
def command(
    model_file: str,
    image: str,
    output: Path | None,
    as_json: bool,
    data: str | None,
    pixel_size: str | None,
    channel: int | None,
    force: bool,
) -> None:
    """Say why one image got its answer.

    Prints the rules that were tried, each value beside its threshold, the closest templates,
    the lead over the runner-up and where on the image it lies, the checks that passed, and the
    model's hash.

    \b
    Examples:
      shapeclf explain parts.model photo.jpg
      shapeclf explain parts.model photo.jpg -o why.png
      shapeclf explain cells.model set/images/a/7.png --data set
      shapeclf explain parts.model stack.tif --json --channel 2 --pixel-size 0.04mm
    """
    from shapeclf.io.collection import find_one
    from shapeclf.model.explain import explain
    from shapeclf.model.scale import with_pixel_size
    from shapeclf.model.storage import load

    if output and output.suffix.lower() not in ("", *FORMATS):
        raise click.BadParameter(f"end the name in {', '.join(FORMATS)}.", param_hint="-o")
    check_output(output, force, [model_file, image, *filter(None, [data])])
    model = load(model_file, channel).readable()
    model = with_pixel_size(model, pixel_size) if pixel_size else model
    explanation = explain(model, find_one(image, data))
    with open(model_file, "rb") as file:
        explanation = replace(
            explanation, file_hash=hashlib.file_digest(file, "sha256").hexdigest()
        )
    click.echo(json.dumps(explanation.to_dict()) if as_json else safe_text(explanation, lines=True))
    if output:
        from shapeclf.report.evidence import save_evidence

        save_evidence(explanation, output)
        say(f"Drew the evidence in {output}.")
