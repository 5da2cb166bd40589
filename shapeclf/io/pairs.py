"""Pair images with the masks that lie beside them, or in a folder parallel to theirs."""

import os
import re
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from shapeclf.errors import ShapeclfError
from shapeclf.io import formats
from shapeclf.io.items import Item
from shapeclf.io.listing import first_image, listing
from shapeclf.io.masks import is_copy_or_stranger, is_silhouette, looks_like_mask, looks_like_photo
from shapeclf.io.names import IMAGE_WORDS, names_images, names_masks, part_of, residue, words_of

_MASK = r"(?:cp_)?masks?|labels?|gt|seg|(?:simple )?segmentation"
MASK_NAME = re.compile(rf"(.+?)[-_. ](?:{_MASK})|(?:masks?|labels?)[-_ ]?(.+)", re.IGNORECASE)
IMAGE_NAME = re.compile(r"(.+?)[-_. ](?:img|image|raw|rgb)|(?:img|image)[-_ ]?(.+)", re.IGNORECASE)
BY_PRODUCT = re.compile(r"(.+?)_(?:(?:cp_)?(?:flows|outlines|output|dP)(?:_cp)?\.\w+|seg\.npy)")
PLAIN = re.compile(r".+[-_. ]masks?\.\w+", re.IGNORECASE)  # Unlike mask3 or 7_label.
LOOKED_AT = 3
LOSSY = frozenset({".jpg", ".jpeg"})


def _core(stem: str, pattern: re.Pattern[str]) -> str | None:
    match = pattern.fullmatch(stem)
    return match and (match[1] or match[2])


def _keys(name: str) -> list[str]:
    """What the mask of an image may be named after, likeliest first."""
    stem = os.path.splitext(name)[0]
    return list(filter(None, (stem, name, _core(stem, IMAGE_NAME))))


def _listed(folder: str) -> tuple[list[str], list[str]]:
    try:
        return listing(folder)
    except OSError:  # Walking it names the fault.
        return [], []


def _is_no_photo(mask: str, image: str) -> bool:
    return not looks_like_photo(mask)


def _marks(mask: str, image: str) -> bool:
    """Among silhouettes, a file such as ``label_7`` is one more of them."""
    return looks_like_mask(mask) and not is_silhouette(image)


def _is_twin(mask: str, image: str) -> bool:
    return _marks(mask, image) and not is_copy_or_stranger(mask, image)


def beside(folder: str, files: list[str]) -> dict[str, str | None]:
    """The images among a folder's files, each with the name of its mask there if it has one."""
    stems = [os.path.splitext(name)[0] for name in files]
    pairs: dict[str, str | None] = dict.fromkeys(files)
    masks = {
        n: core for n, stem in zip(files, stems, strict=True) if (core := _core(stem, MASK_NAME))
    }
    if not masks and len(set(stems)) == len(stems) and not any(map(BY_PRODUCT.fullmatch, files)):
        return pairs
    owners: dict[str, str] = {}
    for name in sorted(pairs.keys() - masks, key=lambda n: (formats.suffix_of(n) not in LOSSY, n)):
        for key in _keys(name):
            owners.setdefault(key, name)
    # A photo's mask may differ from it only in its extension, but so may a converted copy.
    twins = {
        name: stem
        for name, stem in zip(files, stems, strict=True)
        if formats.suffix_of(owners.get(stem, name)) in LOSSY
        and formats.suffix_of(name) not in LOSSY
    }
    masks = {name: core for name, core in masks.items() if core in owners}
    masks = {name: c for name, c in masks.items() if formats.suffix_of(name) in formats.READABLE}
    plain = {name: core for name, core in masks.items() if PLAIN.fullmatch(name)}
    vague = {name: core for name, core in masks.items() if name not in plain}
    is_usual = 3 * len(twins) >= sum(formats.suffix_of(name) in LOSSY for name in files)
    masks = {}
    for kind, test in (
        (plain, _is_no_photo),
        (vague, _marks),
        (twins if is_usual else {}, _is_twin),
    ):
        # Names alone do not tell, so the first few of each kind are looked at.
        tried = [(name, owners[core]) for name, core in islice(kind.items(), LOOKED_AT)]
        votes = [test(*(os.path.join(folder, name) for name in pair)) for pair in tried]
        masks |= kind if 2 * sum(votes) > len(votes) else {}
    for name, core in sorted(masks.items(), key=lambda pair: "mask" not in pair[0].lower()):
        if core in owners and formats.suffix_of(name) in formats.READABLE:
            del pairs[name]
            pairs[owners[core]] = pairs.get(owners[core]) or name
    for name in list(pairs):  # Cellpose saves these with its masks.
        if (match := BY_PRODUCT.fullmatch(name)) and pairs.get(owners.get(match[1], "")):
            del pairs[name]
    return pairs


class MaskFinder:
    """The masks under ``root``. Folders are listed as their images are asked about."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.folders: list[str] = []  # Those found to hold masks.
        self.parallel: set[str] = set()  # Those in which an image's mask was expected.
        self.found = 0
        self._owners: dict[str, str] = {}
        self.folders_in = lru_cache(None)(self._folders_in)
        self._parallel = lru_cache(None)(self._folders_parallel_to)
        self._index = lru_cache(None)(self._masks_in)
        self._beside = lru_cache(None)(lambda folder: beside(folder, _listed(folder)[0]))

    def _folders_in(self, folder: str) -> list[str]:
        """The names of a folder's subfolders that hold masks, and are therefore no classes."""
        files, folders = _listed(folder)
        others = [name for name in folders if not names_masks(name)]
        found = []
        for name in filter(names_masks, folders):
            if not (mask := first_image(os.path.join(folder, name))):
                continue
            twins = [other for other in others if residue(other) == residue(name)]
            is_named = any(IMAGE_WORDS.intersection(words_of(twin)) for twin in twins)
            mirrored = set(_listed(os.path.join(folder, name))[1]).intersection(others)
            is_wrapped = any(names_images(twin) or part_of(twin) for twin in twins)
            if is_named or len(mirrored) > 1:
                found.append(name)
            elif looks_like_mask(mask):
                found += [name] * (
                    is_wrapped or self._holds_pictures(folder, files, twins or others)
                )
        self.folders += [os.path.join(folder, name) for name in found]
        return found

    def _holds_pictures(self, folder: str, files: list[str], others: list[str]) -> bool:
        """Among silhouettes, a folder called ``masks`` is one more class."""
        below = (first_image(os.path.join(folder, name)) for name in others)
        image = next(filter(None, below), os.path.join(folder, files[0]) if files else None)
        return image is not None and (not others or not is_silhouette(image))

    @staticmethod
    def covers_training(folder: str) -> bool:
        """Whether masks beside the parts have a training part; without, they mark defects."""
        return any(part_of(name) == "train" for name in _listed(folder)[1])

    def _folders_parallel_to(self, folder: str) -> list[str]:
        if not os.path.join(folder, "").startswith(os.path.join(self.root, "")):
            return []
        steps, found = list(filter(None, folder[len(self.root) :].split(os.sep))), []
        for depth in reversed(range(len(steps) + 1)):
            above, rest = os.path.join(self.root, *steps[:depth]), steps[depth:]
            for name in self.folders_in(above):
                top = os.path.join(above, name)
                if rest and residue(rest[0]) == residue(name):
                    found += [os.path.join(top, *rest[1:]), top]
                elif residue(name):  # Those of another class or part.
                    continue
                elif rest and part_of(rest[0]):
                    found += [os.path.join(top, *rest)] * self.covers_training(top)
                else:
                    found += [os.path.join(top, *rest), os.path.join(top, *rest[1:]), top]
        found = list(filter(os.path.isdir, dict.fromkeys(map(os.path.normpath, found))))
        self.parallel.update(found)
        return found

    def _masks_in(self, folder: str) -> dict[str, str]:
        stems = {os.path.splitext(name)[0]: name for name in _listed(folder)[0]}
        return {
            core: name for stem, name in stems.items() if (core := _core(stem, MASK_NAME))
        } | stems

    def paired(self, item: Item, path: str, own: dict[str, str | None] | None = None) -> Item:
        """An item with its mask, given the ``path`` of its image and perhaps what `beside` gave."""
        folder, name = os.path.split(path)
        mask = (self._beside(folder) if own is None else own).get(name)
        mask = mask and os.path.join(folder, mask)
        for other in self._parallel(folder) if mask is None else ():
            if found := next(filter(None, map(self._index(other).get, _keys(name))), None):
                mask = os.path.join(other, found)
                if self._owners.setdefault(mask, path) != path:
                    raise ShapeclfError(
                        f"The mask {mask} fits both {self._owners[mask]} and {path}. "
                        "Put it in a folder named like that of its image."
                    )
                break
        self.found += mask is not None
        return item if mask is None else replace(item, mask=os.path.abspath(mask))
