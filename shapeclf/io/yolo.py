"""YOLO's text files, one for each image: boxes, oriented boxes or polygons."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io import formats
from shapeclf.io.annotations import Annotations, sniff
from shapeclf.io.listing import survey
from shapeclf.io.locate import Locator
from shapeclf.io.names import part_along, part_of
from shapeclf.io.regions import Region
from shapeclf.io.text import read_text

NAME_LISTS = re.compile(r"(classes|labels|names|predefined_classes)\.txt|.*\.(names|labels)", re.I)
SHARE = rb"-?([01]([.,]\d*)?|\.\d+|\d\.?\d*[eE]-\d+)([eE]\+0+)?"
OBJECT = re.compile(rb"(\xef\xbb\xbf|\xff\xfe)?\s*\d+(\.\d*(e\+\d+)?)?([ \t]+%b){4}\s" % SHARE)
SNIFFED = 30  # Files of a folder that may be empty, before it is taken to hold no labels.


def is_config(path: str) -> bool:
    """Whether a file names the classes of a YOLO data set."""
    if formats.suffix_of(path) in (".yaml", ".yml"):
        return re.search(rb"(?m)^(\xef\xbb\xbf)?names\s*:", sniff(path)) is not None
    return NAME_LISTS.fullmatch(os.path.basename(path)) is not None


def root_of(path: str) -> str | None:
    """The folder that a ``data.yaml`` gives as its ``path``, if that is here."""
    if formats.suffix_of(path) not in (".yaml", ".yml") or not is_config(path):
        return None
    root = os.path.join(os.path.dirname(path), str(_read_yaml(path).get("path", "")))
    return os.path.normpath(root) if os.path.isdir(root) else None


def holds_labels(folder: str, names: list[str]) -> bool:
    """Whether some text files begin with a class's number and coordinates from 0 to 1."""
    paths = (os.path.join(folder, name) for name in names[:: len(names) // SNIFFED + 1])
    return any(OBJECT.match(sniff(path, 256) + b"\n") for path in paths)


def read_yolo(labels: dict[str, list[str]], configs: list[str], root: str) -> Annotations:
    """Read the label files, by folder, of a data set in ``root``."""
    yamls = [path for path in configs if formats.suffix_of(path) in (".yaml", ".yml")]
    settings = [_read_yaml(path) for path in yamls]
    lists = [_names(one.get("names"), path) for path, one in zip(yamls, settings, strict=True)]
    lists = lists or [_names(read_text(path).strip().splitlines(), path) for path in configs]
    if other := next((i for i, names in enumerate(lists) if names != lists[0]), None):
        files = yamls or configs
        raise ShapeclfError(
            f"{files[0]} and {files[other]} list different classes. Name the one file to read."
        )
    names, config = lists[0] if lists else None, settings[0] if settings else {}
    part_by_path = _listed_parts(
        config, (root_of(yamls[0]) or os.path.dirname(yamls[0])) if yamls else root, root
    )
    is_listed = "train" in part_by_path.values()

    found, images_in = Annotations("YOLO labels"), lru_cache(None)(_images_by_stem)
    for folder, files in labels.items():
        places = list(_image_folders(folder))
        for name in files:
            path, stem = os.path.join(folder, name), os.path.splitext(name)[0]
            image = next(filter(None, (images_in(place).get(stem) for place in places)), None)
            if image is None:
                found.left_out["whose image is missing"] += _count_objects(path)
                continue
            part, named = _part(image, part_by_path), part_along(os.path.relpath(folder, root))
            if is_listed and not part and named in (None, "train"):
                found.left_out["whose image is in no part's list"] += _count_objects(path)
                continue
            part = part or named
            for label, region in _objects(path, names, "kpt_shape" in config):
                found.add(image, label, region, part)
    return found


def _read_yaml(path: str) -> dict[str, Any]:
    import yaml

    try:  # Every value stays text, so that a class may be called no or 01.
        return dict(yaml.load(read_text(path), yaml.BaseLoader))
    except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
        fault = " ".join(str(error).split())
        raise ShapeclfError(f"{path} cannot be read as YAML: {fault}. Correct it.") from error


def _names(listed: Any, path: str) -> dict[str, str]:
    named = dict(enumerate(listed)) if isinstance(listed, list) else listed
    if not isinstance(named, dict) or not all(isinstance(name, str) for name in named.values()):
        raise ShapeclfError(f"{path} does not list its classes. Write, say, names: [bolt, nut]")
    return {str(number): name.strip() for number, name in named.items()}


def _listed_parts(config: dict[str, Any], folder: str, root: str) -> dict[str, str]:
    """The part of each folder and image that ``data.yaml``, or a list such as ``val.txt``, names.

    Their paths are often another machine's, so leading folders are dropped until one is found.
    An image that is in training is in no other part.
    """
    entries = [
        (part, entry)
        for key, value in config.items()
        if (part := part_of(str(key)))
        for entry in (value if isinstance(value, list) else [value])
        if isinstance(entry, str) and entry
    ]
    for place, names in () if entries else survey(root, frozenset({".txt"}), 1):
        lists = (n for n in names if re.fullmatch(r"(autosplit_)?[a-z]+\.txt", n, re.IGNORECASE))
        entries += [
            (p, os.path.abspath(os.path.join(place, n))) for n in lists if (p := part_of(n))
        ]
    parts: dict[str, str] = {}
    locator = Locator(root)
    for part, entry in sorted(entries, key=lambda one: ("train", "val", "test").index(one[0])):
        steps = re.split(r"[/\\]", entry)
        tails = (os.path.join(folder, *steps[start:]) for start in range(len(steps)))
        path = next(filter(os.path.exists, [os.path.join(folder, entry), *tails]), "")
        paths = [path] * bool(path)
        if os.path.isfile(path):
            lines = filter(None, map(str.strip, read_text(path).splitlines()))
            paths = [locator.find(line, os.path.dirname(path), part) for line in lines]
        for one in paths:
            parts.setdefault(os.path.abspath(one), part)
    return parts


def _part(image: str, part_by_path: dict[str, str]) -> str | None:
    path = os.path.abspath(image)
    while path not in part_by_path and path != (path := os.path.dirname(path)):
        pass
    return part_by_path.get(path)


def _image_folders(labels: str) -> Iterator[str]:
    """Images lie beside their labels, or where ``images`` takes the place of ``labels``."""
    yield labels
    steps = labels.split(os.sep)
    for place in reversed(range(len(steps))):
        if re.search(pattern := r"(?i)labels?|annotations?", steps[place]):
            for word in ("images", "Images", "JPEGImages", "image", "imgs", "img", ""):
                own = re.sub(pattern, word, steps[place]).strip("_-")
                yield os.sep.join([*steps[:place], *[own] * bool(own), *steps[place + 1 :]])


def _images_by_stem(folder: str) -> dict[str, str]:
    names = [name for _, own in survey(folder, formats.IMAGES, 0) for name in own]
    names.sort(key=lambda name: formats.suffix_of(name) in formats.READABLE)
    return {os.path.splitext(name)[0]: os.path.join(folder, name) for name in names}


def _count_objects(path: str) -> int:
    return sum(bool(OBJECT.match(line + b"\n")) for line in sniff(path).splitlines())


def _objects(
    path: str, names: dict[str, str] | None, has_points: bool
) -> Iterator[tuple[str, Region]]:
    """A line's coordinates may be followed by a confidence or a track, or a box by key points."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            label, *values = (float(word.replace(",", ".")) for word in line.split())
        except ValueError:
            label, values = -1, []
        points = np.reshape(values[: 4 if has_points else len(values) // 2 * 2], (-1, 2))
        if len(points) < 2 or label < 0 or not label.is_integer():
            fault = "is not a class's number and then a box or a polygon. Correct or delete it."
        elif not (np.abs(points - 0.5) < 1).all():
            fault = "has coordinates outside 0 to 1. Divide them by the image's width and height."
        elif names is not None and (str(int(label)) not in names):
            fault = f"has class {label:.0f}, but only {len(names)} are named. Add its name."
        else:
            name = str(int(label)) if names is None else names[str(int(label))]
            corners = [*(points[0] - points[1] / 2), *(points[0] + points[1] / 2)]
            yield name, Region.of(corners, [points] * (len(points) > 2), is_relative=True)
            continue
        raise ShapeclfError(f"{path}, line {number}, {fault}")
