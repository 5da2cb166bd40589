"""Train one readable hit-or-miss layer, or mini-VGG. Importing this needs torch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace

from shapeclf._util.output import say
from shapeclf._util.progress import Progress, is_showing_progress
from shapeclf._util.sampling import class_weights, stratified_sample
from shapeclf.features.elements import Canvas, Elements, percent
from shapeclf.features.learning import Examples, LearnedKind, template_names
from shapeclf.model.network import Architecture, Network
from shapeclf.morphology.bank import ElementBank
from shapeclf.morphology.poses import Poses
from shapeclf.nn import training
from shapeclf.nn.distributed import choose_device
from shapeclf.nn.readable import ElementRecipe, learn_elements
from shapeclf.nn.recipe import ONE_LAYER, Recipe
from shapeclf.train.compare import mcnemar_z
from shapeclf.train.hmt_options import HmtOptions
from shapeclf.train.options import Trainer

IMAGES_AN_ELEMENT = 12  # Fewer would let an element be a copy of one image.
MAX_ELEMENTS = 8  # For a class, by default.
USUAL_SIDE = 32  # Larger images are reduced to this for a network, by default.
SAMPLED = 200  # Images that set a network's size, or the elements' floors.
FLOOR_MARGIN = 5.0
TELLING = 100  # Validation images, from which a short trial can tell two canvases apart.
STROKES = Poses(blur=0.7, gain=1.6)  # For isolated shapes; whole images keep their greys.
NETWORK = Recipe(patience=8)


class HmtTrainer(Trainer):
    """Learns elements or a network by gradient descent, with early stopping.

    Under ``torchrun``, fit with it in every process, inside ``process_group(trainer.device)``.

    Parameters
    ----------
    isolates, tries_stretch
        Whether shapes are isolated, and whether undoing their stretch is an open choice.
    checkpoint
        Runs that only measure accuracy keep theirs beside it, numbered from 1.
    """

    libraries = ("torch",)

    def __init__(
        self, options: HmtOptions, isolates: bool, tries_stretch: bool, checkpoint: Path | None
    ) -> None:
        self.options, self.isolates, self.tries_stretch = options, isolates, tries_stretch
        self.is_posed = self.is_repeatable = options.is_one_layer
        self.settings = {k: v for k, v in asdict(options).items() if k not in options.foreign}
        self.device = choose_device("cpu" if options.is_one_layer else options.device)
        self.checkpoint = checkpoint
        self.written: list[Path] = []

    def fit(self, examples: Examples, count: int) -> LearnedKind:
        path = self.checkpoint
        if path:
            path = path.with_name(f"{path.name}.{examples.run}") if examples.run else path
            self.written.append(path)
        return (self._elements if self.options.is_one_layer else self._network)(examples, path)

    def _elements(self, examples: Examples, checkpoint: Path | None) -> Elements:
        options, chosen, classes = self.options, examples.hyperparameters, examples.classes
        learned_from = len(examples.labels) - examples.stopping
        poses = STROKES if self.isolates else Poses()
        affordable = learned_from // (IMAGES_AN_ELEMENT * len(classes))
        wanted = ElementRecipe(
            per_class=options.elements or min(max(affordable, 1), MAX_ELEMENTS),
            size=options.element_size,
            poses=replace(
                poses, rotations=poses.rotations if chosen.rotate else 1, mirror=chosen.mirror
            ),
            alpha=options.sharpness(ElementRecipe().alpha or 0),
        )
        canvas = Canvas(options.image_size or Canvas().side, chosen.unstretch)
        if self.isolates and self.tries_stretch and examples.stopping >= TELLING:
            canvas = _better_canvas(canvas, examples, wanted)
        canvases = examples.encode(canvas)
        with _reporting(examples.run) as report:
            bank = learn_elements(
                *_data(canvases, examples),
                wanted,
                replace(ONE_LAYER, seed=examples.seed, **options.schedule),
                checkpoint=checkpoint,
                progress=report,
            )
        rows = stratified_sample(np.arange(learned_from), examples.labels, SAMPLED, examples.seed)
        return Elements(
            classes,
            template_names(classes, bank.classes),
            tuple(bank.classes.tolist()),
            bank.pictures(),
            bank.bias,
            _floors(bank, canvases[rows], examples.labels[rows]),
            bank.alpha,
            bank.poses,
            canvas,
            np.unique(examples.fingerprints),
        )

    def _network(self, examples: Examples, checkpoint: Path | None) -> Network:
        options = self.options
        design = Architecture(
            self._input_shape(examples),
            options.layer,
            options.sharpness(1.0),
            options.non_intersecting,
            options.dont_care,
        )
        images = examples.encode(design)
        if (images == images[..., :1]).all():
            design, images = replace(design, shape=(1, *design.shape[1:])), images[..., 0]
        with _reporting(examples.run) as report:
            trained = training.train_network(
                partial(design.build, len(examples.classes)),
                *_data(images, examples),
                replace(NETWORK, seed=examples.seed, **options.schedule),
                checkpoint=checkpoint,
                progress=report,
                device=options.device,
            )
        return Network.of(examples.classes, design, trained.network)

    def _input_shape(self, examples: Examples) -> tuple[int, int, int]:
        """Colour, at the images' usual proportions and the longer side that is wanted."""
        rows = stratified_sample(np.arange(len(examples.labels)), examples.labels, SAMPLED, 0)
        sizes = [shape.cover.shape for row in rows if (shape := examples.read(row))]
        usual: np.ndarray = np.median(sizes, axis=0)
        side = self.options.image_size or min(usual.max(), USUAL_SIDE)
        height, width = (max(round(length * side / usual.max()), 4) for length in usual)
        return 3, height, width


def _data(images: np.ndarray, examples: Examples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return images, examples.labels, np.arange(len(images) - examples.stopping, len(images))


def _better_canvas(canvas: Canvas, examples: Examples, wanted: ElementRecipe) -> Canvas:
    """Stretch harms elements more than templates, so try an epoch with it and one without."""
    few = replace(wanted, size=None, per_class=min(wanted.per_class, MAX_ELEMENTS // 2))
    recipe = replace(ONE_LAYER, epochs=1, seed=examples.seed)
    truth = examples.labels[-examples.stopping :]

    def right(one: Canvas) -> np.ndarray:
        canvases = examples.encode(one)
        with Progress("Trying whether to undo stretch"):
            bank = learn_elements(*_data(canvases, examples), few, recipe)
            return bank.predict(canvases[-examples.stopping :]) == truth

    kept, undone = (replace(canvas, unstretch=choice) for choice in (False, True))
    if (plain := right(kept)).all():
        return kept
    return undone if mcnemar_z(right(undone), plain, class_weights(truth)) > 1 else kept


def _floors(bank: ElementBank, canvases: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A little under each element's usual best match among the shapes of its class."""
    matches = percent(bank.scores(canvases))
    own = (matches[labels == label, index] for index, label in enumerate(bank.classes))
    usual: list[float] = [np.median(column) if column.size else 100 for column in own]
    return np.floor(np.array(usual, np.float32) - FLOOR_MARGIN)


@contextmanager
def _reporting(run: int) -> Iterator[Callable[[training.TrainingState], None]]:
    title = f"Training to measure (run {run})" if run else "Training"
    with Progress(f"{title}, per cent", 100) as bar:

        def report(at: training.TrainingState) -> None:
            bar.advance(int(100 * at.done) - bar.done)
            if not run and is_showing_progress() and (epoch := at.epoch):
                say(
                    f"Epoch {epoch.epochs:.3g}: loss {epoch.loss:.3f}, validation accuracy "
                    f"{epoch.validation_accuracy:.1%}, {epoch.seconds:.0f} s"
                )

        yield report
