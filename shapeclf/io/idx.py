"""IDX files, in which MNIST and its relatives come."""

import gzip
import math
import os
import re
import struct
import zlib
from collections.abc import Iterator

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.faults import MAX_PIXELS
from shapeclf.io.items import SPLITS, Item

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx_images(name: str) -> bool:
    """Tell by its name whether a file holds IDX images.

    >>> is_idx_images("t10k-images-idx3-ubyte.gz"), is_idx_images("t10k-labels-idx1-ubyte.gz")
    (True, False)
    """
    return re.search(r"[-._]idx3(-\w+)?(\.gz)?$", name) is not None


def idx_split(name: str) -> str:
    """Give the part of a data set that an IDX file's name puts it in.

    >>> idx_split("t10k-images-idx3-ubyte.gz")
    'test'
    """
    return next((SPLITS[word] for word in re.split(r"[-._]", name) if word in SPLITS), "train")


def idx_items(path: str) -> Iterator[Item]:
    """Stream a file's images, named ``path#0`` and on, with the labels of the file beside it."""
    folder, name = os.path.split(path)
    stem = name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    beside = (os.path.join(folder, stem + suffix) for suffix in ("", ".gz"))
    label_file = next(filter(os.path.isfile, beside), None)
    if label_file is None:
        for index, image in enumerate(_records(path, 3)):
            yield Item(f"{path}#{index}", image)
        return
    labels = _records(label_file, 1)
    mismatch = f"{path} and {label_file} differ in length. Use the two files of one data set."
    for index, image in enumerate(_records(path, 3)):
        if (label := next(labels, None)) is None:
            raise ShapeclfError(mismatch)
        yield Item(f"{path}#{index}", image, str(label))
    if next(labels, None) is not None:
        raise ShapeclfError(mismatch)


def _records(path: str, dimensions: int) -> Iterator[np.ndarray]:
    try:
        with gzip.open(path) if path.endswith(".gz") else open(path, "rb") as file:
            zero, code, rank, count, *shape = struct.unpack(
                f">HBB{dimensions}I", file.read(4 + 4 * dimensions)
            )
            if zero or code not in TYPES or rank != dimensions:
                raise ValueError("it does not start like one")
            if not 0 < math.prod(shape) <= MAX_PIXELS:
                raise ValueError(f"its images are not of 1 to {MAX_PIXELS:,} pixels")
            size = np.dtype(TYPES[code]).itemsize * math.prod(shape)
            for index in range(count):
                if len(data := file.read(size)) < size:
                    raise ValueError(f"it ends after {index:,} of {count:,} records")
                yield np.frombuffer(data, TYPES[code]).reshape(shape)
    except (OSError, EOFError, ValueError, struct.error, zlib.error) as error:
        raise ShapeclfError(
            f"{path} cannot be read as an IDX file: {error}. Copy or download it again."
        ) from error
