"""``shapeclf train-hmt``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shapeclf._util.output import is_stream, say
from shapeclf.cli import _help, _training
from shapeclf.cli import _options as options
from shapeclf.errors import ShapeclfError
from shapeclf.io.guard import check_output

if TYPE_CHECKING:
    from shapeclf.train.hmt_options import HmtOptions

LAYERS = ("dual", "single", "hit", "miss", "gc1", "gc2", "softmin", "softmax", "convolution")
FORMATS = (".png", ".svg", ".pdf")
PATH = click.Path(path_type=Path, readable=False)


def _count(name: str, least: int, most: int, help: str) -> Any:
    return click.option(name, type=click.IntRange(least, most), metavar="N", help=help)


def _amount(name: str, most: float, help: str) -> Any:
    return click.option(name, type=click.FloatRange(0, most, min_open=True), metavar="X", help=help)


@click.command(
    cls=_help.Grouped,
    headings={
        "Elements": "--elements --element-size --image-size --alpha --hard",
        "Finding the object": _help.FINDING,
        "What templates ignore": _help.POSES,
        "Declining": "--min-confidence",
        "Mini-VGG": "--layer --non-intersecting --dont-care --device",
        "Running": "--epochs --patience --batch-size --element-rate --rate --checkpoint "
        + _help.RUNNING,
    },
    context_settings={"show_default": True},
)
@click.argument("data", type=click.Path(readable=False))
@options.output("The model file to write.", required=True, metavar="MODEL")
@click.option(
    "--network",
    type=click.Choice(["one-layer", "mini-vgg"]),
    default="one-layer",
    help="One readable layer on the isolated shape, or mini-VGG on the whole image.",
)
@click.option("--plot", type=PATH, metavar="FILE.png", help="Draw the one layer's elements.")
@_count("--elements", 1, 64, "The most elements for a class.  [default: up to 8, by the data]")
@_count("--element-size", 2, 64, "Match elements of this side anywhere.  [default: the canvas's]")
@_count(
    "--image-size", 4, 128, "The canvas's side, or the input's longer one.  [default: up to 32]"
)
@click.option(
    "--alpha",
    type=click.FloatRange(0, 1000),
    help="Sharpness of the soft transform.  [default: 6, or 1 for mini-VGG]",
)
@click.option("--hard", is_flag=True, help="Use the hard transform.")
@_training.shared
@click.option(
    "--layer", type=click.Choice(LAYERS), default="dual", help="What mini-VGG is made of."
)
@click.option("--non-intersecting", is_flag=True, help="Mini-VGG: no cell is both hit and miss.")
@click.option("--dont-care", is_flag=True, help="Mini-VGG: drop cells whose weights are low.")
@click.option("--device", help="Mini-VGG: where to train.  [default: a GPU if there is one]")
@_count("--epochs", 1, 100_000, "The most epochs.  [default: 12, or 20 for mini-VGG]")
@_count("--patience", 1, 100_000, "Stop after so many epochs without gain.  [default: 8]")
@_amount("--minutes", 1e6, "Fit each training run into this time.")
@_count("--batch-size", 2, 4096, "Images a step.  [default: 32, or 64 for mini-VGG]")
@_amount("--element-rate", 10, "Peak learning rate of elements.  [default: 0.03, or 0.05]")
@_amount("--rate", 10, "Peak learning rate of all else.  [default: 0.006, or 0.003]")
@click.option(
    "--checkpoint",
    type=PATH,
    metavar="FILE",
    help="Keep the run's state here.  [default: MODEL.checkpoint, removed at the end]",
)
@options.seed
@options.jobs
@options.force
def command(
    data: str,
    output: Path,
    plot: Path | None,
    checkpoint: Path | None,
    group_by: str | None,
    jobs: int | None,
    force: bool,
    **settings: Any,
) -> None:
    """Learn hit-or-miss elements, and print the model's report. Needs the torch extra.

    DATA is class folders (perhaps under train, val and test), IDX files, or a CSV of path, label
    and perhaps group. A one-layer model predicts without torch. After a kill, the same command
    resumes from its checkpoint.

    \b
    Examples:
      shapeclf train-hmt parts -o parts.model --plot elements.png
      shapeclf train-hmt parts -o small.model --element-size 13 --elements 2 --alpha 8 --channel 2
      shapeclf train-hmt digits -o digits.model --upright --no-mirror --keep-holes --keep all
      shapeclf train-hmt pen -o pen.model --unstretch --polarity dark --group-by '(\\w+)_\\d+\\.png'
      shapeclf train-hmt scans -o scans.model --no-isolate --image-size 28 --min-confidence 0.9
      shapeclf train-hmt photos -o net.model --network mini-vgg --layer gc2 --minutes 20
      shapeclf train-hmt photos -o net.model --network mini-vgg --hard --non-intersecting \\
        --dont-care --epochs 50 --patience 10 --batch-size 128 --rate 0.001 \\
        --element-rate 0.02 --device cpu --checkpoint net.run --seed 1
      torchrun --nproc-per-node 2 --no-python shapeclf train-hmt photos -o net.model
    """
    try:
        from shapeclf.nn.distributed import is_leader, process_group
    except ModuleNotFoundError as error:
        raise ShapeclfError(str(error)) from error
    from shapeclf._util.progress import showing_progress
    from shapeclf.io.collection import find_labelled
    from shapeclf.model.storage import save
    from shapeclf.report.summary import model_sections
    from shapeclf.report.terminal import print_sections
    from shapeclf.train.bank import elements_in
    from shapeclf.train.fit import fit
    from shapeclf.train.hmt import HmtTrainer
    from shapeclf.train.options import Options

    chosen = _options(settings, plot)
    state = checkpoint or (None if is_stream(output) else Path(f"{output}.checkpoint"))
    paths = [path.resolve() for path in (output, plot, state) if path]
    if len(set(paths)) < len(paths):
        raise click.UsageError("Give -o, --plot and --checkpoint a file each.")
    for path in (output, plot):
        check_output(path, force, [data])
    with showing_progress(is_leader()):
        dataset = find_labelled(data, group_by)
        if is_leader():
            say(dataset.reading + f" Resuming from {state}." * bool(state and state.exists()))
        shared = {name: settings[name] for name in settings.keys() - chosen.__struct_fields__}
        shared["isolate"] &= chosen.is_one_layer
        trainer = HmtTrainer(chosen, shared["isolate"], shared["unstretch"] is None, state)
        with process_group(trainer.device):
            trained = fit(dataset, Options(max_conditions=0, trainer=trainer, **shared), jobs=jobs)
    if not is_leader():
        return
    save(trained.model, output)
    for path in [] if checkpoint else trainer.written:
        path.unlink(missing_ok=True)
    print_sections(model_sections(trained.model))
    say(f"Saved {output}.")
    if plot and (elements := elements_in(trained.model.fixed)):
        from shapeclf.report.element_sheet import save_elements

        save_elements(elements, plot)
        say(f"Drew the elements in {plot}.")
    if trained.unreadable:
        raise SystemExit(1)


def _options(settings: dict[str, Any], plot: Path | None) -> "HmtOptions":
    from shapeclf.features.elements import MAX_SIDE, Canvas
    from shapeclf.train.hmt_options import HmtOptions

    chosen = HmtOptions(**{name: settings[name] for name in HmtOptions.__struct_fields__})
    options.refuse_given(
        [*chosen.foreign, *["plot"] * (not chosen.is_one_layer)], f"--network {chosen.network}"
    )
    options.refuse_given(["alpha"] * chosen.hard, "--hard")
    if chosen.layer != "dual":
        unused = [
            "non_intersecting",
            "dont_care",
            *["alpha", "hard"] * (chosen.layer == LAYERS[-1]),
        ]
        options.refuse_given(unused, f"--layer {chosen.layer}")
    if any(value != value for value in settings.values()):
        raise click.UsageError("Give a number in place of nan.")
    if plot and plot.suffix.lower() not in FORMATS:
        raise click.BadParameter(f"end the name in {', '.join(FORMATS)}.", param_hint="--plot")
    side = chosen.image_size or Canvas().side
    if chosen.is_one_layer and not (chosen.element_size or side) <= side <= MAX_SIDE:
        raise click.UsageError(
            f"The canvas is {side} pixels wide. Keep --image-size to {MAX_SIDE}, and "
            "--element-size within it."
        )
    return chosen
