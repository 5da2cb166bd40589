"""The model file: a zip of ``model.json`` and ``arrays.safetensors``. Loading runs no code."""

import json
import os
import zipfile
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from shapeclf.errors import ShapeclfError
from shapeclf.model.model import Model
from shapeclf.output import PathLike, atomic_file

FORMAT, VERSION = "shapeclf", 1
DOCUMENT, ARRAYS = "model.json", "arrays.safetensors"
LIMITS = {DOCUMENT: 16 << 20, ARRAYS: 256 << 20}
"""The most bytes that each member may unpack to."""


class _Header(msgspec.Struct):
    format: str
    version: int
    model: Any = None


def save(model: Model, path: PathLike) -> None:
    """Write a model atomically. The same model always gives the same bytes."""
    arrays: dict[int, tuple[str, np.ndarray]] = {}

    def store(value: Any) -> Any:
        if isinstance(value, np.ndarray):  # Sizes share their templates, which are stored once.
            return arrays.setdefault(id(value), (f"array{len(arrays)}", value))[0]
        return value.item()

    tree = msgspec.to_builtins(model, enc_hook=store)
    document = json.dumps({"format": FORMAT, "version": VERSION, "model": tree}, indent=1)
    packed = safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.values()})
    members = {DOCUMENT: document.encode(), ARRAYS: packed}
    for name, data in members.items():
        if len(data) > LIMITS[name]:
            raise ShapeclfError(
                f"The model's {name} would pass the limit of {LIMITS[name] >> 20} MB. "
                "Ask for a smaller model."
            )
    with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), members[DOCUMENT], zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(ARRAYS), members[ARRAYS])


def load(path: PathLike) -> Model:
    """Read and validate a model file."""
    name = os.fspath(path)
    try:
        with zipfile.ZipFile(path) as archive:
            document = json.loads(_member(archive, DOCUMENT, name))
            header = msgspec.convert(document, _Header)
            if header.format != FORMAT:
                raise KeyError(header.format)
            if header.version > VERSION:
                raise _Refusal(
                    f"{name} has format version {header.version}, and this shapeclf reads up to "
                    f"{VERSION}. Upgrade shapeclf."
                )
            arrays = safetensors.numpy.load(_member(archive, ARRAYS, name))
        return msgspec.convert(header.model, Model, dec_hook=lambda _, key: arrays[key])
    except _Refusal as error:
        raise ShapeclfError(str(error)) from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ShapeclfError(
            f"{name} cannot be read: {error.strerror}. Give a model file."
        ) from error
    except Exception as error:  # Zip, JSON and array readers each have faults of their own.
        raise ShapeclfError(
            f"{name} is damaged or is not a shapeclf model ({str(error)[:160]}). "
            "Copy it again, or train a new one."
        ) from error


class _Refusal(Exception):
    """A sound file that this release will not read."""


def _member(archive: zipfile.ZipFile, member: str, name: str) -> bytes:
    info = archive.getinfo(member)
    if info.file_size > LIMITS[member] or info.compress_type > zipfile.ZIP_DEFLATED:
        raise _Refusal(
            f"{name} may unpack to more than {LIMITS[member] >> 20} MB of {member}, which is the "
            "limit. Train a smaller model."
        )
    with archive.open(info) as file:
        return file.read(info.file_size + 1)
