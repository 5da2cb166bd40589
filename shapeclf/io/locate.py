"""Find the image that a table or an annotation file names, often loosely."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from urllib.parse import unquote

from shapeclf.errors import ShapeclfError
from shapeclf.io import formats
from shapeclf.io.listing import survey
from shapeclf.io.names import WRAPPER_WORDS, names_masks, part_along, residue

Steps = tuple[str, ...]


class Locator:
    """The images under ``root``, which are listed only once a name is not found as it stands."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._holding: set[str] = set()  # Folders in which a name was found as it stood.

    @cached_property
    def _index(self) -> dict[Steps, list[str]]:
        """Paths by their last step, and by their last two; with the extension and without."""
        index: dict[Steps, list[str]] = defaultdict(list)
        for folder, names in survey(self.root, formats.IMAGES):
            above = _steps(os.path.abspath(folder))[-1:]
            for name in names:
                for last in _steps(name)[-1:] + _steps(os.path.splitext(name)[0])[-1:]:
                    index[(last,)].append(path := os.path.join(folder, name))
                    index[(*above, last)].append(path)
        return index

    def find(self, name: str, near: str, part: str | None = None, likely: str = "") -> str:
        """The path of an image that a file in the folder ``near`` names; or where it is missing.

        The name may lack its extension or folder, or be a path on another machine. Of several
        images that fit, one under ``near`` wins, and then one in the same ``part`` of the data. A
        ``likely`` path is tried first.
        """
        direct = os.path.join(near, name.replace("\\", "/"))
        for path in filter(None, (likely, os.path.join(near, name), direct)):
            if os.path.isfile(path):
                self._holding.add(near)
                return path
        steps = _steps(unquote(name) if "/" in name else name)
        # The folder is there, so an image of this name in another one is another image.
        is_placed = os.path.isdir(os.path.dirname(direct)) if steps[1:] else near in self._holding
        is_foreign = re.match(r"[/\\]|\.\.|\w+:", name)
        is_loose = not is_placed and (is_foreign or set(steps[-2:-1]) <= WRAPPER_WORDS)
        stem, suffix = os.path.splitext(steps[-1] if steps else "")
        keys = [steps[-2:], *[steps[-1:]] * bool(is_loose)]
        if suffix in formats.IMAGES:  # Images are often converted after they were labelled.
            keys += [(*key[:-1], stem) for key in keys]
        found = next(filter(None, map(self._index.get, keys)), [])
        if is_placed:
            here = os.path.normpath(os.path.dirname(direct))
            found = [path for path in found if os.path.normpath(os.path.dirname(path)) == here]
        found = [path for path in found if is_placed or not self._is_mask(path, steps)]
        ranks = {path: self._rank(path, steps, near, part) for path in found}
        highest = max(ranks.values(), default=None)
        best = [path for path, rank in ranks.items() if rank == highest]
        if len(best) > 1:
            raise ShapeclfError(
                f'"{name}" could be {best[0]} or {best[1]}. Name each image with its folder and '
                "extension, or move one of them away."
            )
        return best[0] if best else direct

    def _is_mask(self, path: str, steps: Steps) -> bool:
        folders = set(_steps(os.path.relpath(path, self.root or os.curdir))[:-1]) - {*steps, "mask"}
        return any(names_masks(name) and not residue(name) for name in folders)

    def _rank(self, path: str, steps: Steps, near: str, part: str | None) -> tuple[int, ...]:
        folder = os.path.relpath(os.path.dirname(path) or os.curdir, self.root or os.curdir)
        own = _steps(os.path.abspath(path))
        shared = sum(own[-depth:-1] == steps[-depth:-1] for depth in range(2, len(steps) + 1))
        return (
            shared,
            not any(map(names_masks, folder.split(os.sep))),
            os.path.normpath(os.path.dirname(path)) == os.path.normpath(near),
            os.path.abspath(path).startswith(os.path.join(os.path.abspath(near), "")),
            (part_along(folder) or "train") == (part or "train"),
            formats.suffix_of(path) in formats.READABLE,
        )


def _steps(path: str) -> Steps:
    plain = unicodedata.normalize("NFC", path).casefold()
    return tuple(step for step in re.split(r"[/\\]", plain) if step not in ("", "."))
