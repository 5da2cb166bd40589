"""``shapeclf demo``."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from shapeclf._util.output import atomic_folder, say
from shapeclf.cli import _options as options
from shapeclf.cli import _training
from shapeclf.errors import ShapeclfError
from shapeclf.io.guard import check_output

COUNT = 50
PAGE = "report.html"


@click.command()
@options.output("Keep the images, the model and its page in this new folder.", metavar="DIR")
@options.seed
@options.jobs
def command(output: Path | None, seed: int, jobs: int | None) -> None:
    """Generate shapes, evolve rules, and score them on unseen images.

    Also writes the report as a page: into DIR, or else into a new temporary folder.

    \b
    Examples:
      shapeclf demo
      shapeclf demo -o tour --seed 3
    """
    _training.start_worker(jobs)
    from shapeclf.io.collection import find_labelled
    from shapeclf.model.storage import save
    from shapeclf.report.exhibits import collect_exhibits
    from shapeclf.report.page import write_page
    from shapeclf.report.summary import model_sections
    from shapeclf.report.terminal import print_sections
    from shapeclf.synth.generate import SHAPES, Style, write_shapes
    from shapeclf.train.fit import fit
    from shapeclf.train.options import Options

    if output and output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise ShapeclfError(f"{output} already exists. Name a new folder.")
    check_output(output, force=False, folder=True)
    with ExitStack() as stack:
        if output:
            folder = stack.enter_context(atomic_folder(output))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        say(
            f"Drawing {COUNT} each of {', '.join(SHAPES)} to train on, and as many that are "
            "smaller, moved and noisy to test on."
        )
        write_shapes(folder / "train", SHAPES, COUNT, seed, jobs=jobs)
        harder = Style(scale=(0.5, 1), shift=25, noise=8)
        write_shapes(folder / "test", SHAPES, COUNT, seed + 1, harder, jobs=jobs)
        model = fit(find_labelled(folder), Options(seed=seed), jobs=jobs).model
        save(model, folder / "shapes.model")
        page = (output or Path(tempfile.mkdtemp(prefix="shapeclf-demo-"))) / PAGE
        shown = collect_exhibits(model, folder, jobs, name="generated shapes")
        write_page(model, folder / PAGE if output else page, "shapes.model", shown)
    print_sections(model_sections(model))
    if output:
        say(f"Kept the images and shapes.model in {output}.")
    say(f"For the report with pictures, open {page}")
