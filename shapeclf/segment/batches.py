"""Work through a batch of images, so that one bad file spoils no other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.segment.isolate import Isolation, read_shape
from shapeclf.segment.shape import Shape

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Outcome(Generic[T]):
    """What became of an image: a result, or a sentence on its fault. With neither it is blank."""

    item: Item
    result: T | None = None
    error: str | None = None

    @property
    def fault(self) -> str:
        """Why there is no result."""
        return self.error or f"{self.item.path} is blank: no shape stands out."


def process(
    items: Iterable[Item],
    isolation: Isolation | None,
    function: Callable[[list[Shape]], Sequence[T | None]],
) -> Iterator[Outcome[T]]:
    """Read a batch of images, and call a function that gives a result for each shape in a list.

    Isolated shapes are small and go together. Whole images may be huge, and go one at a time.
    """
    for group in [list(items)] if isolation else ([item] for item in items):
        found = [_read(item, isolation) for item in group]
        shapes = [outcome.result for outcome in found if outcome.result]
        try:
            results = iter(function(shapes) if shapes else ())
        except ShapeclfError as error:
            yield from (Outcome(item, error=f"{item.path}: {error}") for item in group)
            continue
        for outcome in found:
            yield Outcome(outcome.item, next(results) if outcome.result else None, outcome.error)


def _read(item: Item, isolation: Isolation | None) -> Outcome[Shape]:
    try:
        return Outcome(item, read_shape(item, isolation))
    except ShapeclfError as error:
        return Outcome(item, error=str(error))
