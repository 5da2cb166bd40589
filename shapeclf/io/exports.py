"""Find the annotations of an exported data set, in whichever format they are."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, partial

from shapeclf.errors import ShapeclfError
from shapeclf.io import coco, formats, sidecars, yolo
from shapeclf.io.annotations import Annotations, parts_of_files, sniff
from shapeclf.io.listing import survey
from shapeclf.io.names import names_masks, part_along
from shapeclf.io.tables import CsvTable

SUFFIXES = frozenset({".json", ".xml", ".yaml", ".yml", ".names", ".labels"})
SNIFFED = 20  # Files of one kind in a folder. Where there are more, each goes with an image.
UNREAD = {
    rb"<annotations>": "CVAT's XML",
    rb'(?s)"annotations"\s*:.*"result"\s*:|"annotation_id"\s*:': "Label Studio's JSON",
    rb'"coordinates"\s*:': "CreateML's JSON or GeoJSON",
    rb'"shape_attributes"\s*:': "VIA's JSON",
}


def is_annotation_file(path: str) -> bool:
    """Tell by its name whether a file would be that of an export."""
    is_named = formats.suffix_of(path) in SUFFIXES or os.path.basename(path) == "classes.txt"
    return is_named and not os.path.isdir(path)


class Export:
    """The files in and under a folder that may label its images."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.files: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for folder, names in survey(root, SUFFIXES | formats.TABLES):
            for name in names:
                self.files[formats.suffix_of(name)].setdefault(folder, []).append(name)

    def _paths(self, suffixes: Iterable[str], test: Callable[[str], bool]) -> list[str]:
        """The files that pass a test, where the first few of their folder do not all fail."""
        found: list[str] = []
        for suffix in sorted(suffixes):
            for folder, names in self.files[suffix].items():
                paths = [os.path.join(folder, name) for name in names]
                found += filter(test, paths) if any(map(test, paths[:SNIFFED])) else []
        return found

    @cached_property
    def tables(self) -> list[CsvTable]:
        """The tables of images and labels that people or tools made, and shapeclf did not."""
        found: list[CsvTable] = []
        for path in self._paths([".csv", ".tsv"], lambda path: _table(path) is not None):
            depth = os.path.relpath(path, self.root).split(os.sep)[:-1]
            if all(part_along(step) or names_masks(step) or len(depth) == 1 for step in depth):
                found += filter(None, [_table(path)])
        return found

    def _yolo(self, configs: list[str] | None = None) -> Callable[[], Annotations] | None:
        texts = self.files[".txt"]
        labels = {f: names for f, names in texts.items() if yolo.holds_labels(f, names)}
        if configs is None:
            named = (os.path.join(f, n) for f, names in texts.items() for n in names)
            configs = self._paths([".yaml", ".yml", ".names", ".labels"], yolo.is_config)
            configs += filter(yolo.is_config, named)
        if configs and not labels:  # Reading them names the line that is wrong.
            labels = {f: names for f, names in texts.items() if "labels" in f.split(os.sep)}
        return partial(yolo.read_yolo, labels, configs, self.root) if labels else None

    def annotations(self, named: str | None = None) -> Annotations | None:
        """Read the objects that the files give, or that one ``named`` file leads to."""
        if named and yolo.is_config(named) and (read := self._yolo([named])):
            return read()
        if named and coco.is_coco(named):
            return coco.read_coco([named], self.root)
        readers: dict[str, Callable[[], Annotations]] = {}
        for suffix, test, reader in (
            (".json", coco.is_coco, coco.read_coco),
            (".json", sidecars.is_labelme, sidecars.read_labelme),
            (".xml", sidecars.is_voc, sidecars.read_voc),
        ):
            if paths := self._paths([suffix], test):
                readers[named if named in paths else paths[0]] = partial(reader, paths, self.root)
        if named:
            return readers[named]() if named in readers else None
        if read := self._yolo():
            configs = self._paths([".yaml", ".yml", ".names"], yolo.is_config)
            readers[next(iter(configs), "YOLO's text files")] = read
        if boxed := [table for table in self.tables if table.boxes]:
            readers[boxed[0].path] = partial(self.of_tables, boxed)
        if len(readers) > 1:
            one, other, *_ = readers
            raise ShapeclfError(
                f"{self.root} is annotated twice, by {one} and by {other}. Name the file to read, "
                "or move the others away."
            )
        return next((read() for read in readers.values()), None)

    def of_tables(self, tables: list[CsvTable]) -> Annotations:
        """The rows of some tables, whose names or folders tell their parts."""
        named = parts_of_files([table.path for table in tables], self.root)
        parts = {table: named[table.path] for table in tables if table.path in named}
        names = ", ".join(os.path.relpath(table.path, self.root) for table in parts)
        found, owners = Annotations(f"the table{'s' * (len(parts) > 1)} {names}"), dict[str, str]()
        for table, part in parts.items():
            for row in table.rows():
                if owners.setdefault(str(row.item.source), table.path) != table.path:
                    raise ShapeclfError(
                        f"{owners[str(row.item.source)]} and {table.path} both label "
                        f"{row.item.whole.path}. Name the one table to read."
                    )
                row = row._replace(item=table.placed(row.item))
                found.add_row(row if table.parts else row._replace(split=part or "train"))
        return found

    @staticmethod
    def is_own(path: str) -> bool:
        """Whether a table is one of shapeclf's features or answers."""
        header = sniff(path, 1024).split(b"\n")[0].strip().split(b",")
        is_answers = header[0] == b"path" and b"status" in header
        return is_answers or os.path.exists(f"{path}.settings.json")

    @cached_property
    def unread(self) -> str | None:
        """A sentence on a file of annotations in a format that is not read, if there is one."""
        for pattern, name in UNREAD.items():
            if paths := self._paths([".json", ".xml"], partial(_holds, pattern)):
                return f"{paths[0]} is {name}, which is not read. Export as COCO JSON or YOLO."
        return None


def export_around(path: str) -> Export:
    """The export of an annotation file, which may lie in a folder of such beside the images."""
    folder = os.path.dirname(path)
    if names_masks(os.path.basename(os.path.abspath(folder))):
        folder = os.path.normpath(os.path.join(folder, os.pardir))
    return Export(yolo.root_of(path) or folder or os.curdir)


def _holds(pattern: bytes, path: str) -> bool:
    return re.search(pattern, sniff(path)) is not None


def _table(path: str) -> CsvTable | None:
    if "submission" in os.path.basename(path) or Export.is_own(path):
        return None
    try:
        table = CsvTable(path)
        table.check_boxes()
        is_labelled = "path" in table.roles and ("label" in table.roles or table.ticked)
        return table if is_labelled and not table.features else None
    except ShapeclfError:  # Some other table.
        return None
