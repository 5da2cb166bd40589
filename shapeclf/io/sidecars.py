"""Annotations that come as a file for each image: Pascal VOC's XML, and LabelMe's JSON."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from xml.etree import ElementTree

import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.annotations import Annotations, sniff
from shapeclf.io.coco import Number, read_json
from shapeclf.io.listing import survey
from shapeclf.io.locate import Locator
from shapeclf.io.names import part_along, part_of
from shapeclf.io.regions import Region
from shapeclf.io.text import read_text

Sidecar = tuple[str, list[tuple[str, Region]]]
"""The name that a file gives its image, and the label and region of each object."""


class Drawn(msgspec.Struct):
    label: str
    points: list[tuple[Number, Number]]
    shape_type: str | None = "polygon"
    group_id: int | None = None


class LabelMe(msgspec.Struct, rename="camel"):
    shapes: list[Drawn]
    image_path: str = ""
    image_width: int | None = None
    image_height: int | None = None


def is_voc(path: str) -> bool:
    return re.search(rb"(?s)<annotation[\s>].*<(bndbox|size)>", sniff(path)) is not None


def is_labelme(path: str) -> bool:
    return len(set(re.findall(rb'"(shapes|imagePath|imageData)"\s*:', sniff(path)))) > 1


def read_voc(paths: list[str], root: str) -> Annotations:
    """Read the XML files of a data set in ``root``, and its parts from ``ImageSets/Main``."""
    parts: dict[str, str] = {}
    for folder, names in survey(root, frozenset({".txt"})):
        for name in ("trainval.txt", "train.txt", "val.txt", "test.txt"):
            if name in names and folder.endswith(os.path.join("ImageSets", "Main")):
                stems = map(str.strip, read_text(os.path.join(folder, name)).splitlines())
                parts |= dict.fromkeys(stems, part_of(name) or "train")
    return _read("Pascal VOC annotations", _voc, paths, root, parts)


def read_labelme(paths: list[str], root: str) -> Annotations:
    """Read the JSON files of a data set in ``root``."""
    return _read("LabelMe annotations", _labelme, paths, root, {})


def _read(
    kind: str, parse: Callable[[str], Sidecar], paths: list[str], root: str, parts: dict[str, str]
) -> Annotations:
    found, locator = Annotations(kind), Locator(root)
    for path in paths:
        (named, objects), (folder, name) = parse(path), os.path.split(path)
        stem = os.path.splitext(name)[0]
        part = parts.get(stem) or part_along(os.path.relpath(folder or ".", root or "."))
        # Files are renamed together, and the name inside is left behind.
        names = [f"{os.path.basename(os.path.abspath(folder))}/{stem}", stem, named or stem]
        places = (locator.find(one, folder, part) for one in names)
        image = next(filter(os.path.isfile, places), os.path.join(folder, named or stem))
        part = part or part_along(os.path.relpath(os.path.dirname(image) or ".", root or "."))
        for label, region in objects:
            found.add(image, label, region, part)
    return found


def _voc(path: str) -> Sidecar:
    def numbers(parent: ElementTree.Element, *tags: str) -> list[float]:
        found = [float((parent.findtext(tag) or "nan").replace(",", ".")) for tag in tags]
        if not np.all(np.abs(found) < 1e9):
            raise ValueError(f"an object lacks one of {', '.join(tags)}")
        return found

    try:
        top = ElementTree.fromstring(re.sub(r"^\s*<\?xml.*?\?>", "", read_text(path)))
        width, height = (round(float(top.findtext(f"size/{s}") or 0)) for s in ("width", "height"))
        size, objects = (width, height) if width and height else None, []
        for one in top.iterfind("object"):
            corners = numbers(one, *(f"bndbox/{tag}" for tag in ("xmin", "ymin", "xmax", "ymax")))
            count = len(one.findall("polygon/*")) // 2  # Roboflow's outlines.
            points = [numbers(one, f"polygon/x{i + 1}", f"polygon/y{i + 1}") for i in range(count)]
            region = Region.of(corners, [np.array(points)] * (count > 2), size=size)
            objects.append((one.findtext("name") or "", region))
    except (ElementTree.ParseError, ValueError, OverflowError) as error:
        raise ShapeclfError(
            f"{path} cannot be read as Pascal VOC XML: {error}. Export it again."
        ) from error
    return top.findtext("filename") or "", objects


def _labelme(path: str) -> Sidecar:
    """Shapes of one label and group are the pieces of one object."""
    file = read_json(path, LabelMe, "LabelMe JSON")
    size = (file.image_width, file.image_height) if file.image_width and file.image_height else None
    objects: dict[tuple[str, object], list[Region]] = {}
    for number, shape in enumerate(file.shapes):
        key = shape.label, (number,) if shape.group_id is None else shape.group_id
        for region in _drawn(shape):
            objects.setdefault(key, []).append(replace(region, size=size))
    joined = []
    for (label, _), regions in objects.items():
        polygons = [polygon for region in regions for polygon in region.polygons]
        joined += [
            (label, r) for r in ([Region.of((), polygons, size=size)] if polygons else regions)
        ]
    return file.image_path, joined


def _drawn(shape: Drawn) -> Iterator[Region]:
    """Points and lines enclose nothing."""
    points = np.array(shape.points)
    if shape.shape_type in ("rectangle", "mask") and len(points) > 1:
        yield Region.of([*points.min(axis=0), *points.max(axis=0)])
    elif shape.shape_type == "circle" and len(points) == 2:
        angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        yield Region.of((), [points[0] + np.linalg.norm(points[1] - points[0]) * circle])
    elif shape.shape_type in ("polygon", "rotation", None) and len(points) > 2:
        yield Region.of((), [points])
