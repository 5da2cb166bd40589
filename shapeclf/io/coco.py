"""COCO JSON, as COCO itself, Roboflow, CVAT and Label Studio write it."""

import os
import re
from dataclasses import replace
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.annotations import Annotations, parts_of_files, sniff, turned
from shapeclf.io.locate import Locator
from shapeclf.io.names import part_along
from shapeclf.io.regions import Region
from shapeclf.io.text import read_text

T = TypeVar("T")
Id = int | str
Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
Side = Annotated[int, msgspec.Meta(ge=1, le=2**24)]
OTHER_TASKS = ("captions", "person_keypoints", "stuff", "panoptic", "image_info", "labels")


class Picture(msgspec.Struct):
    id: Id
    file_name: str
    width: Number | None = None
    height: Number | None = None


class Runs(msgspec.Struct):
    counts: list[Annotated[int, msgspec.Meta(ge=0, le=2**48)]] | str
    size: tuple[Side, Side]


class Entry(msgspec.Struct):
    image_id: Id
    category_id: Id | None = None
    bbox: list[Number] | None = None
    segmentation: list[list[Number] | Number] | Runs | None = None
    iscrowd: int | bool | None = 0
    attributes: Any = None


class Category(msgspec.Struct):
    id: Id
    name: str | int


class File(msgspec.Struct):
    images: list[Picture]
    annotations: list[Entry] = []
    categories: list[Category] = []


def is_coco(path: str) -> bool:
    """Tell by its keys whether a JSON file is in COCO's format."""
    keys = set(
        re.findall(rb'"(images|annotations|categories|category_id|file_name)"\s*:', sniff(path))
    )
    return len(keys) > 2 or (len(keys) == 2 and keys != {b"images", b"file_name"})


def read_json(path: str, kind: type[T], name: str) -> T:
    """Decode a file, in which numbers may be written as text."""
    try:
        text = read_text(path).encode(errors="replace")
        return msgspec.json.decode(text, type=kind, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ShapeclfError(
            f"{path} cannot be read as {name}: {error}. Export it again."
        ) from error


def read_coco(paths: list[str], root: str) -> Annotations:
    """Read the files of a data set in ``root``. Their names or folders tell their parts."""
    paths = [p for p in paths if not os.path.basename(p).startswith(OTHER_TASKS)] or paths
    found, locator, owners = Annotations("COCO annotations"), Locator(root), dict[str, str]()
    for path, part in parts_of_files(paths, root).items():
        file = read_json(path, File, "COCO JSON")
        names = {str(category.id): str(category.name) for category in file.categories}
        pictures = {str(picture.id): picture for picture in file.images}
        if len(pictures) < len(file.images):
            raise ShapeclfError(f"{path} gives two images the same id. Export it again.")
        places: dict[str, str] = {}
        # CVAT marks every painted mask as a crowd, and gives each object attributes.
        has_crowds = not all(entry.iscrowd for entry in file.annotations)
        for number, entry in enumerate(file.annotations, 1):
            key, category = str(entry.image_id), str(entry.category_id)
            if entry.category_id is None:
                found.left_out["without a class"] += 1
                continue
            if key not in pictures or (names and category not in names):
                missing = f"image {key}" if key not in pictures else f"category {category}"
                raise ShapeclfError(
                    f"{path} lacks the {missing} of annotation {number}. Export it again."
                )
            is_painted = isinstance(entry.segmentation, Runs) and entry.attributes is None
            if entry.iscrowd and has_crowds and is_painted:
                found.left_out["that are crowds"] += 1
                continue
            if key not in places:
                places[key] = locator.find(pictures[key].file_name, os.path.dirname(path), part)
                if owners.setdefault(places[key], path) != path:
                    raise ShapeclfError(
                        f"{owners[places[key]]} and {path} both annotate {places[key]}. "
                        "Name the one file to read."
                    )
            try:
                region = _region(entry, pictures[key])
            except ValueError as error:
                raise ShapeclfError(
                    f"{path}, annotation {number}, {error}. Export it again."
                ) from None
            own = part or part_along(
                os.path.relpath(os.path.dirname(places[key]) or ".", root or ".")
            )
            found.add(places[key], names.get(category, category), region, own)
    return found


def _region(entry: Entry, picture: Picture) -> Region:
    size = (
        (round(picture.width), round(picture.height)) if picture.width and picture.height else None
    )
    if isinstance(entry.segmentation, Runs):
        return _of_runs(entry.segmentation)
    lists: list[Any] = entry.segmentation or []
    lists = lists if all(isinstance(one, list) for one in lists) else [lists]
    try:
        polygons = [np.array(one, float).reshape(-1, 2) for one in lists if len(one) >= 6]
    except ValueError:
        raise ValueError("has a polygon that is no list of x and y") from None
    if polygons:
        return Region.of((), polygons, size=size)
    if not entry.bbox or len(entry.bbox) != 4:
        raise ValueError("has neither an outline nor a box of four numbers")
    x, y, width, height = entry.bbox
    if 0 < max(entry.bbox) <= 1 and min(width, height) > 0 and any(n % 1 for n in entry.bbox):
        raise ValueError("has a box in shares of the image, where COCO counts pixels")
    corners = [
        *np.minimum((x, y), (x + width, y + height)),
        *np.maximum((x, y), (x + width, y + height)),
    ]
    degrees = entry.attributes.get("rotation") if isinstance(entry.attributes, dict) else None
    if degrees and isinstance(degrees, int | float):
        return replace(Region.of((), [turned(corners, degrees)], size=size), is_loose=True)
    return Region.of(corners, size=size)


def _of_runs(runs: Runs) -> Region:
    height, width = runs.size
    counts = decode_counts(runs.counts) if isinstance(runs.counts, str) else runs.counts
    if min(counts, default=0) < 0 or sum(counts) > height * width:
        raise ValueError("has run lengths that do not fit its size")
    ends = np.cumsum(counts, dtype=np.int64)
    first, after = ends[: len(ends) // 2 * 2].reshape(-1, 2).T
    first, last = first[after > first], after[after > first] - 1
    if not len(first):
        return Region.of([0, 0, 0, 0])
    wraps = (first // height < last // height).any()
    top, bottom = (0, height) if wraps else ((first % height).min(), (last % height).max() + 1)
    corners = [first[0] // height, top, last[-1] // height + 1, bottom]
    return replace(Region.of(corners, size=(width, height)), runs=ends)


def decode_counts(text: str) -> list[int]:
    """Undo COCO's compression of run lengths.

    A letter holds five bits of a signed number, lowest first, and a flag that more follow. From
    the fourth on, a number is the difference from the last run of the same kind.

    >>> decode_counts("42P1O")
    [4, 2, 32, 1]
    """
    counts: list[int] = []
    number = bits = 0
    for letter in text:
        if not 0 <= (code := ord(letter) - 48) < 64 or bits > 60:
            raise ValueError("has damaged run lengths")
        number, bits = number | (code & 31) << bits, bits + 5
        if code < 32:
            number -= (code >= 16) << bits
            counts.append(number + (counts[-2] if len(counts) > 2 else 0))
            number = bits = 0
    return counts
