"""Tables with a row of features for each image, and the settings file that lies beside them."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from shapeclf._util.arrays import decode_array, encode_array
from shapeclf._util.output import PathLike, atomic_file, csv_writer, is_stream, say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import Progress
from shapeclf.errors import ShapeclfError
from shapeclf.features.kinds import FeatureSet, decoding_kinds
from shapeclf.io.items import Item, on_channel
from shapeclf.model.migrate import VERSION, migrate_features
from shapeclf.model.seen import Seen
from shapeclf.segment.batches import Outcome, process_batch

MAX_SETTINGS_BYTES = 64 << 20
MAX_HASHES = 150_000  # As many images' hashes as leave room in that.


class TableSettings(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """Everything that decides a table's columns, and the function that computes them.

    ``seen`` are the images that any learned columns were learned from.

    >>> from shapeclf.features.grid import Grid
    >>> settings = TableSettings(FeatureSet((Grid(grid=1, rotations=4),)), ("cell1",))
    >>> [row] = settings.describe([Item("black", np.zeros((20, 20)))])
    >>> row.result.shape, row.error
    ((1,), None)
    """

    features: FeatureSet
    names: tuple[str, ...]
    version: int = VERSION
    seen: Seen | None = None

    @classmethod
    def all_of(cls, features: FeatureSet) -> "TableSettings":
        """A column for every feature of a set."""
        return cls(features, tuple(features.catalogue))

    def taught_by(self, seen: Seen) -> "TableSettings":
        """Remember what the model behind these columns saw, if it learned any of them."""
        if not self.features.templates_behind(self.names):
            return self
        seen = seen if len(seen.hashes) <= MAX_HASHES else Seen(seen.fingerprints)
        return msgspec.structs.replace(self, seen=seen)

    def describe(self, batch: list[Item]) -> list[Outcome[np.ndarray]]:
        """Read a batch of images, and give each one's float32 features."""
        compute = partial(self.features.compute, names=self.names)
        items = list(on_channel(batch, self.features.channel))
        return process_batch(self.features.isolation, compute, items)


def settings_path(table: PathLike) -> Path:
    """Name the settings file of a table.

    >>> settings_path("cells.csv").name
    'cells.csv.settings.json'
    """
    return Path(f"{os.fspath(table)}.settings.json")


def read_settings(table: PathLike) -> TableSettings | None:
    """Read the settings beside a table; a table from elsewhere has none."""
    path = settings_path(table)
    if not path.is_file():
        return None
    remedy = "Run describe again, or delete this file to use the table alone."
    try:
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise ValueError(f"it is larger than {MAX_SETTINGS_BYTES >> 20} MB")
        data = msgspec.json.decode(path.read_bytes(), type=dict)
        if (version := data.get("version", 0)) not in range(1, VERSION + 1):
            raise ValueError(f"its version is {version}, and the latest is {VERSION}")
        data |= {"features": migrate_features(data["features"], version), "version": VERSION}
        return msgspec.convert(data, TableSettings, dec_hook=decoding_kinds(decode_array))
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        RecursionError,
        msgspec.MsgspecError,
    ) as error:
        raise ShapeclfError(f"{path} cannot be used: {error}. {remedy}") from error


def write_table(
    items: Iterable[Item],
    settings: TableSettings,
    path: PathLike | None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> tuple[int, int]:
    """Stream a row for each image to a file, with its settings beside it, or to standard output.

    An image that fails or is blank is named on standard error, and its features are left empty.
    Gives the number of rows, and how many of them failed.
    """
    failed, empty = 0, [None] * len(settings.names)
    with ExitStack() as stack:
        # Opened first, the settings take their name only once the table has taken its own.
        if path is not None and not is_stream(path):
            file = stack.enter_context(atomic_file(settings_path(path)))
            file.write(msgspec.json.encode(settings, enc_hook=encode_array) + b"\n")
            file.flush()
        write_rows = stack.enter_context(csv_writer(path, ["path", "label", *settings.names]))
        progress = stack.enter_context(Progress("Describing images"))
        work = TableSettings(settings.features, settings.names).describe
        for rows in map_batches(work, items, jobs=jobs, scheduler=scheduler):
            for row in (row for row in rows if row.result is None):
                say(row.fault)
                failed += row.error is not None
            write_rows(
                [r.item.path, r.item.label, *(empty if r.result is None else r.result)]
                for r in rows
            )
            progress.advance(len(rows))
    return progress.done, failed
