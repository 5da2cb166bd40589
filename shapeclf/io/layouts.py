"""Decide what a path holds: class folders, IDX files, an export or a table."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from shapeclf.errors import ShapeclfError
from shapeclf.io import formats
from shapeclf.io.annotations import Annotations
from shapeclf.io.doubts import SOUND
from shapeclf.io.exports import Export, export_around, is_annotation_file
from shapeclf.io.folders import Folders
from shapeclf.io.idx import idx_items, idx_split, is_idx_images
from shapeclf.io.items import Row, each_object
from shapeclf.io.listing import listing
from shapeclf.io.names import part_of
from shapeclf.io.pairs import MaskFinder
from shapeclf.io.sheet import is_archive
from shapeclf.io.tables import CsvTable

PARTS = ("train", "val", "test")
ADVICE = (
    'Put each class\'s images in a folder named after it, or fill the column "label" of a table.'
)


@dataclass(frozen=True, eq=False)
class Layout:
    """How some data are read.

    Attributes
    ----------
    rows
        Streams the rows of some parts.
    names
        The features, if these are the rows of a feature table.
    left_out
        The annotations that give no object, counted by why.
    advice
        What to do if nothing is labelled.
    is_bare
        Whether these are folders of images, with no sign that any were meant to have labels.
    """

    kind: str
    parts: set[str]
    rows: Callable[[set[str]], Iterator[Row]]
    names: list[str] | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    advice: str = ADVICE
    is_bare: bool = False


def labelled_layout(path: str) -> Layout:
    """The layout of labelled images, or of a table with whatever features it has."""
    if is_idx_images(path) and not os.path.isdir(path):
        return Layout(
            "an IDX file", {"train"}, lambda _: (Row(i, "train") for i in idx_items(path))
        )
    if os.path.isfile(path) and is_annotation_file(path):
        return of_annotations(annotations_of(path))
    if os.path.isfile(path):
        table = labelled_table(path)
        if not os.path.exists(f"{path}.settings.json"):
            table.check_boxes()
        return of_table(table, table.features)
    try:
        files = listing(path)[0]
    except OSError as error:
        raise ShapeclfError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if idx := [name for name in files if is_idx_images(name)]:
        # A file that has been unpacked beside its archive is read once.
        parts = {os.path.join(path, n): idx_split(n) for n in idx if f"{n}.gz" not in idx}

        def rows(wanted: set[str]) -> Iterator[Row]:
            return (Row(i, p) for name, p in parts.items() if p in wanted for i in idx_items(name))

        return Layout("IDX files", set(parts.values()), rows)
    folders, export = Folders(path), Export(path)
    if found := annotations_in(folders, export) or _labels_in(folders, export):
        return of_annotations(found)
    return _of_folders(folders, export)


def annotations_of(path: str) -> Annotations:
    """The objects of the export that a file belongs to."""
    export = export_around(path)
    if (found := export.annotations(path)) is None:
        raise ShapeclfError(
            export.unread
            or f"{path} leads to no annotations. Give COCO JSON, the data.yaml of YOLO's labels, "
            "or the folder of an export."
        )
    return found


def annotations_in(folders: Folders, export: Export) -> Annotations | None:
    """The objects in a folder's images. If they are all of one class, class folders tell more."""
    found = export.annotations()
    if not found or not (found.images or found.left_out.total()):
        return None
    if not folders.has_classes:
        return found
    rows = {str(row.item.source): row for row in folders.rows(set(PARTS), objects=False)}
    own = {image: rows.get(os.path.realpath(image)) for image in found.images}
    if 2 * len(own) < len(rows):
        folders.doubt = (
            f"{export.root} holds class folders, and also {found.kind} for only {len(own):,} of "
            f"their {len(rows):,} images. Name their file to use them, or move them away."
        )
        return None
    if len(found.classes) > 1:
        return found
    found.kind += ", with the classes of their folders"
    for image, row in own.items():
        label = row and row.item.label
        found.images[image] = [
            one._replace(item=replace(one.item, label=label)) for one in found.images[image]
        ]
    return found


def _labels_in(folders: Folders, export: Export) -> Annotations | None:
    """The rows of the tables that label a folder's images, unless class folders do."""
    tables = [table for table in export.tables if not table.boxes]
    if tables and not folders.has_classes:
        return _with_masks(export.of_tables(tables), export.root)
    for table in (t for t in tables if os.sep not in os.path.relpath(t.path, export.root)):
        labels = set()
        with suppress(ShapeclfError):  # It is not needed, so it may be anything.
            labels = {r.item.label for r in table.rows() if os.path.isfile(str(r.item.source))}
        if len(labels - {None}) > 1 and not labels & folders.classes:
            folders.doubt = (
                f"{table.path} gives the images other classes than their folders do. Name that "
                "table to use its labels, or move it away to use the folders."
            )
    return None


def labels_from_tables(folders: Folders, export: Export) -> Annotations | None:
    """For commands that need no labels, and so must not be stopped by a table that lies about."""
    try:
        return None if folders.has_classes else _labels_in(folders, export)
    except ShapeclfError:
        return None


def _with_masks(found: Annotations, root: str) -> Annotations:
    masks = MaskFinder(os.path.abspath(root))
    for image, rows in found.images.items():
        found.images[image] = [one for row in rows for one in _masked(row, masks)]
    return found


def _masked(row: Row, masks: MaskFinder) -> Iterator[Row]:
    item = row.item
    if item.mask is None and item.region is None:
        item = masks.paired(item, str(item.source))
    return (row._replace(item=one) for one in each_object(item))


def of_annotations(found: Annotations) -> Layout:
    """A data set of one part is all there is to train on, whatever that part is called."""
    if not found.images and found.left_out:
        why, count = found.left_out.most_common(1)[0]
        advice = f"Its {found.kind} give only {count:,} objects {why}. Export it with its images."
    else:
        advice = f"Give the objects of its {found.kind} a class."
    is_whole = len(found.parts) < 2

    def rows(wanted: set[str]) -> Iterator[Row]:
        own = (row._replace(split="train") if is_whole else row for row in found.rows())
        return (row for row in own if row.split in wanted)

    parts = {"train"} if is_whole else found.parts
    return Layout(found.kind, parts, rows, None, found.left_out, advice)


def _of_folders(folders: Folders, export: Export) -> Layout:
    if folders.doubt:
        raise ShapeclfError(export.unread or folders.doubt)
    kind = "class folders"
    if folders.splits:
        kind += f" in {', '.join(f'{name}/' for name in folders.splits)}"
    if folders.ignored:
        kind += f" (ignoring {', '.join(f'{name}/' for name in folders.ignored)})"
    if folders.repeated:
        kind += f" (their subfolders, such as {folders.repeated[0]}/, are not classes)"
    parts = {str(place.part) for place in folders.places if place.label and place.part in PARTS}
    hint = None if parts else _missed_labels(folders, export)

    def rows(wanted: set[str]) -> Iterator[Row]:
        masked = Counter[str | None]()
        for row in folders.rows(wanted):
            masked[row.item.label] += row.item.mask is not None
            yield row
        sound = [name for name, count in masked.items() if str(name).lower() in SOUND and not count]
        if sound and masked.total():
            raise ShapeclfError(
                f"In {folders.root}, no image of {sound[0]} has a mask and others have, so the "
                "masks may mark defects. Move them away, or give some of those images a mask."
            )
        if parts and (masks := folders.masks.parallel) and not folders.masks.found:
            raise ShapeclfError(
                f"{min(masks)} holds no mask for any of the images. Name each like its image, or "
                "move the folder away; if it is a class, give it another name."
            )

    return Layout(kind, parts or {"train"}, rows, advice=hint or ADVICE, is_bare=not hint)


def _missed_labels(folders: Folders, export: Export) -> str | None:
    """What a folder without classes holds that its maker may have meant as labels."""
    if export.unread:
        return export.unread
    if archives := sorted(filter(is_archive, os.listdir(folders.root))):
        return f"Unpack {archives[0]} first."
    if folders.masks.folders or any(row.item.mask for row in folders.rows(objects=False)):
        return f"{folders.root} holds masks, which give shapes but no classes. {ADVICE}"
    if len(folders.splits) > 1:
        return f"Its parts hold no class folders, and no annotations were found. {ADVICE}"
    above, name = os.path.split(os.path.abspath(folders.root))
    above, name = os.path.split(above) if part_of(name) else (above, name)
    if name == "images" and any(
        os.path.isdir(os.path.join(above, n)) for n in ("labels", "annotations")
    ):
        return f"Its labels seem to lie beside it. Name {above}."
    for suffix, found in sorted(export.files.items()):
        for folder, names in found.items():
            path = os.path.join(folder, names[0])
            is_note = suffix in (".txt", ".json") and len(names) < 3  # Such as a licence.
            if not is_note and not path.endswith(".settings.json") and not export.is_own(path):
                return f"{path} is in no form of labels that is read. {ADVICE}"
    return None


def require_table(path: str) -> None:
    """Refuse images where the features of a model are needed."""
    is_other = formats.suffix_of(path) in formats.IMAGES or is_annotation_file(path)
    if os.path.isdir(path) or is_other or is_idx_images(path):
        raise ShapeclfError(f"{path} is not a table. Give a CSV file with the model's features.")


def labelled_table(path: str, wanted: Sequence[str] = ()) -> CsvTable:
    """Open a table that gives classes."""
    if wanted:
        require_table(path)
    elif formats.suffix_of(path) in formats.IMAGES:
        raise ShapeclfError(f"{path} is a single image. Give a folder of class folders, or a CSV.")
    table = CsvTable(path, wanted)
    if "label" not in table.roles and not table.ticked:
        raise ShapeclfError(f'{path} has no column "label". Give the column of classes that name.')
    return table


def of_table(table: CsvTable, names: Sequence[str] | None) -> Layout:
    """A table's named features or, without any, its images or objects."""
    kind, left_out = "a table of image paths and labels", Counter[str]()
    masks = MaskFinder(os.path.abspath(os.path.dirname(table.path)))
    rows: Callable[[], Iterator[Row]]
    if names:
        ignored = f" (not features: {', '.join(table.ignored)})" if table.ignored else ""
        kind = f"a feature table of {len(names)} column{'s' * (len(names) > 1)}{ignored}"
        rows = lambda: table.rows(names, locate=True)  # noqa: E731
    elif "path" not in table.roles:
        raise ShapeclfError(
            f'{table.path} has no column "path". Add one that names the image of each row.'
        )
    elif table.boxes:
        found = Annotations(kind := "a table of boxes or outlines")
        for row in table.rows():
            found.add_row(row)
        rows, left_out = found.rows, found.left_out
    else:
        rows = lambda: (one for row in table.rows() for one in _masked(row, masks))  # noqa: E731
    return Layout(
        kind,
        table.parts or {"train"},
        lambda wanted: (row for row in rows() if row.split in wanted),
        list(names) if names else None,
        left_out,
    )
