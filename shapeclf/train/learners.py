"""Learn elements or a network from some rows of a collection. Importing this needs torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from shapeclf._util.output import say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import Progress, track
from shapeclf.errors import ShapeclfError
from shapeclf.features.elements import Canvas, Elements, percent
from shapeclf.io.items import Item
from shapeclf.model.network import Architecture, Outputs
from shapeclf.morphology.bank import ElementBank
from shapeclf.morphology.poses import Poses
from shapeclf.nn import training
from shapeclf.nn.readable import ElementRecipe, learn_elements
from shapeclf.nn.recipe import ONE_LAYER, Recipe
from shapeclf.segment.batches import Outcome, process
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.train.hmt_options import HmtOptions
from shapeclf.train.invariances import choose_setup
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split, advantage, class_weights, some_of_each

IMAGES_AN_ELEMENT = 12  # Fewer would let an element be a copy of one image.
MOST_ELEMENTS = 8  # For a class, by default.
USUAL_SIDE = 32  # Larger images are reduced to this for a network, by default.
SURVEYED = 200  # Images that set a network's size, or the elements' floors.
FLOOR_MARGIN = 5.0
TELLING = 100  # Validation images, from which a short trial can tell two canvases apart.
STROKES = Poses(blur=0.7, gain=1.6)  # For isolated shapes; whole images keep their greys.
NETWORK = Recipe(patience=8)


class Learned(NamedTuple):
    """What was learned, how it finds shapes, and every sample as it sees them."""

    kind: Elements | Outputs
    isolation: Isolation | None
    inputs: np.ndarray


class Learner:
    """Runs training on splits of some samples; images are drawn once for all the runs."""

    def __init__(self, samples: Samples, options: HmtOptions, jobs: int | None) -> None:
        self.samples, self.options, self.jobs = samples, options, jobs
        self._drawn: dict[object, np.ndarray] = {}

    def learn(self, trial: Split, checkpoint: Path | None, title: str, logs: bool) -> Learned:
        """Fit on a split's first rows, and stop by its second; with ``logs``, print each epoch."""
        learn = self._elements if self.options.is_one_layer else self._network
        return learn(trial, checkpoint, partial(_reporting, title, logs))

    def _elements(self, trial: Split, checkpoint: Path | None, reporting: Callable) -> Learned:
        samples, options = self.samples, self.options
        setup = choose_setup(samples, [trial], len(samples.classes), options.seeing)
        isolation = options.seeing.isolation
        isolation = isolation and replace(isolation, fill_holes=setup.fill_holes)
        poses = STROKES if isolation else Poses()
        affordable = len(trial[0]) // (IMAGES_AN_ELEMENT * len(samples.classes))
        wanted = ElementRecipe(
            per_class=options.elements or min(max(affordable, 1), MOST_ELEMENTS),
            size=options.element_size,
            poses=replace(
                poses, rotations=poses.rotations if setup.rotate else 1, mirror=setup.mirror
            ),
            alpha=options.sharpness(ElementRecipe().alpha or 0),
        )
        canvas = Canvas(options.image_size or Canvas().side, setup.unstretch)
        if isolation and options.unstretch is None and len(trial[1]) >= TELLING:
            canvas = self._better_canvas(canvas, isolation, trial, wanted)
        canvases = self._draw((isolation, canvas), isolation, canvas.draw)
        with reporting() as report:
            bank = learn_elements(
                *self._data(canvases, trial),
                wanted,
                replace(ONE_LAYER, **options.schedule),
                checkpoint=checkpoint,
                progress=report,
            )
        rows = some_of_each(trial[0], samples.labels, SURVEYED, options.seed)
        numbers = np.arange(len(bank.classes)) - np.searchsorted(bank.classes, bank.classes) + 1
        kind = Elements(
            samples.classes,
            tuple(f"{samples.classes[c]}.{n}" for c, n in zip(bank.classes, numbers, strict=True)),
            tuple(bank.classes.tolist()),
            bank.pictures(),
            bank.bias,
            _floors(bank, canvases[rows], samples.labels[rows]),
            bank.alpha,
            bank.poses,
            canvas,
            np.unique(samples.fingerprints[np.concatenate(trial)]),
        )
        return Learned(kind, isolation, canvases)

    def _better_canvas(
        self, canvas: Canvas, isolation: Isolation, trial: Split, wanted: ElementRecipe
    ) -> Canvas:
        """Stretch harms elements more than templates, so try an epoch with it and one without."""
        few = replace(wanted, size=None, per_class=min(wanted.per_class, MOST_ELEMENTS // 2))
        recipe = replace(ONE_LAYER, epochs=1, seed=self.options.seed)
        truth = self.samples.labels[trial[1]]

        def right(one: Canvas) -> np.ndarray:
            canvases = self._draw((isolation, one), isolation, one.draw)
            with Progress("Trying whether to undo stretch"):
                bank = learn_elements(*self._data(canvases, trial), few, recipe)
                return bank.predict(canvases[trial[1]]) == truth

        kept, undone = (replace(canvas, unstretch=choice) for choice in (False, True))
        if (plain := right(kept)).all():
            return kept
        return undone if advantage(right(undone), plain, class_weights(truth)) > 1 else kept

    def _network(self, trial: Split, checkpoint: Path | None, reporting: Callable) -> Learned:
        samples, options = self.samples, self.options
        design = Architecture(
            (3, *self._input_size()),
            options.layer,
            options.sharpness(1.0),
            options.non_intersecting,
            options.dont_care,
        )
        images = self._draw(design, None, design.inputs)
        if (images == images[..., :1]).all():
            design, images = replace(design, shape=(1, *design.shape[1:])), images[..., 0]
        with reporting() as report:
            trained = training.train_network(
                partial(design.build, len(samples.classes)),
                *self._data(images, trial),
                replace(NETWORK, **options.schedule),
                checkpoint=checkpoint,
                progress=report,
                device=options.device,
            )
        return Learned(Outputs.of(samples.classes, design, trained.network), None, images)

    def _input_size(self) -> tuple[int, int]:
        """The usual height and width of the images, scaled to the longer side that is wanted."""
        samples = self.samples
        rows = some_of_each(samples.train, samples.labels, SURVEYED, 0)
        sizes = [samples.items[row].read(256).pixels.shape[:2] for row in rows]
        usual: np.ndarray = np.median(sizes, axis=0)
        side = self.options.image_size or min(usual.max(), USUAL_SIDE)
        height, width = (max(round(length * side / usual.max()), 4) for length in usual)
        return height, width

    def _data(self, images: np.ndarray, trial: Split) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = np.concatenate(trial)
        return images[rows], self.samples.labels[rows], np.arange(len(trial[0]), len(rows))

    def _draw(self, key: object, isolation: Isolation | None, draw: Callable) -> np.ndarray:
        if key not in self._drawn:
            items = self.samples.items
            batches = map_batches(partial(_drawn, isolation, draw), items, jobs=self.jobs)
            found = [one for b in track(batches, "Preparing images", len(items), len) for one in b]
            if lost := [one for one in found if one.result is None]:
                raise ShapeclfError(f"{lost[0].fault} It changed during training; start again.")
            self._drawn[key] = np.array([one.result for one in found])
        return self._drawn[key]


def _drawn(
    isolation: Isolation | None,
    draw: Callable[[Sequence[Shape]], list[np.ndarray]],
    items: list[Item],
) -> list[Outcome[np.ndarray]]:
    return list(process(items, isolation, draw))


def _floors(bank: ElementBank, canvases: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A little under each element's usual best match among the shapes of its class."""
    matches = percent(bank.scores(canvases))
    own = (matches[labels == label, index] for index, label in enumerate(bank.classes))
    usual: list[float] = [np.median(column) if column.size else 100 for column in own]
    return np.floor(np.array(usual, np.float32) - FLOOR_MARGIN)


@contextmanager
def _reporting(title: str, logs: bool) -> Iterator[Callable[[training.TrainingState], None]]:
    with Progress(f"{title}, per cent", 100) as bar:

        def report(at: training.TrainingState) -> None:
            bar.advance(int(100 * at.done) - bar.done)
            if logs and (epoch := at.epoch):
                say(
                    f"Epoch {epoch.epochs:.3g}: loss {epoch.loss:.3f}, validation accuracy "
                    f"{epoch.validation_accuracy:.1%}, {epoch.seconds:.0f} s"
                )

        yield report
