"""The one loop over images: read, isolate, apply a function, and keep each fault to its image."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.segment.annotated import read_annotated, read_masked_scene
from shapeclf.segment.isolate import WORKING_SIDE, Isolation, read_shape
from shapeclf.segment.objects import Scene, Search, read_scene
from shapeclf.segment.shape import Shape

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Outcome(Generic[T]):
    """What became of an image: a result for each shape in it, or a sentence on its fault.

    With neither it is blank.
    """

    item: Item
    results: Sequence[T] = ()
    error: str | None = None
    shapes: Sequence[Shape] = ()
    scene: Scene | None = None

    @property
    def result(self) -> T | None:
        """The result for an image of one shape."""
        return self.results[0] if self.results else None

    @property
    def fault(self) -> str:
        """Why there is no result."""
        why = "no shape stands out" if self.item.mask is None else "its mask is empty"
        return self.error or f"{self.item.path} is blank: {why}."

    def or_raise(self) -> "Outcome[T]":
        """This outcome, unless the image could not be read."""
        if self.error:
            raise ShapeclfError(self.error)
        return self


def process(
    items: Iterable[Item],
    isolation: Isolation | None,
    function: Callable[[list[Shape]], Iterable[T]],
    search: Search | None = None,
    or_whole: bool = False,
    framing: float | None = None,
) -> Iterator[Outcome[T]]:
    """Read a batch of images, and call a function that gives a result for each shape in a list.

    With ``search``, each image is a scene. Isolated shapes are small and go together; scenes and
    whole images may be huge, and go one at a time. With ``or_whole``, an image in which no shape
    stands out is taken as it is. With ``framing``, the function gets each object of a scene as a
    `Scene.close_up`.
    """
    for group in [list(items)] if isolation and not search else ([item] for item in items):
        found = [_read(item, isolation, search, or_whole) for item in group]
        shapes = [shape for outcome in found for shape in outcome.shapes]
        if framing and (scene := found[0].scene):
            shapes = [scene.close_up(shape, framing) for shape in shapes]
        try:
            results = iter(function(shapes) if shapes else ())
        except ShapeclfError as error:
            yield from (Outcome(item, error=f"{item.path}: {error}") for item in group)
            continue
        for outcome in found:
            yield replace(outcome, results=[next(results) for _ in outcome.shapes])


def process_batch(
    isolation: Isolation | None,
    function: Callable[[list[Shape]], Iterable[T]],
    items: list[Item],
    or_whole: bool = False,
) -> list[Outcome[T]]:
    """`process` without the pixels in its outcomes, which are then small enough to keep or send."""
    return [
        replace(outcome, shapes=())
        for outcome in process(items, isolation, function, None, or_whole)
    ]


def _read(
    item: Item, isolation: Isolation | None, search: Search | None, or_whole: bool
) -> Outcome:
    try:
        if search and isolation:
            read = read_scene if item.mask is None else read_masked_scene
            scene = read(item, isolation, search)
            return Outcome(item, shapes=[one.shape for one in scene.objects], scene=scene)
        if isolation and (item.region or item.is_outlined):
            shape = read_annotated(item, isolation)
        else:
            shape = read_shape(item, isolation)
        if shape is None and or_whole:
            shape = Shape.whole(item.read(WORKING_SIDE).pixels)
    except ShapeclfError as error:
        return Outcome(item, error=str(error))
    return Outcome(item, shapes=[shape] if shape else [])
