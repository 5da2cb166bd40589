"""The model file: a zip of ``model.json`` and ``arrays.safetensors``. Loading runs no code.

Each limit is checked before the work that it bounds. What the numbers must be is checked by the
structs that hold them.
"""

import hashlib
import io
import json
import math
import os
import zipfile
from typing import IO, Annotated, Any

import msgspec
import numpy as np
import safetensors.numpy
from msgspec.structs import replace

from shapeclf._util.output import PathLike, atomic_file, safe_text, say
from shapeclf.errors import ShapeclfError
from shapeclf.features.kinds import decoding_kinds
from shapeclf.model import network  # noqa: F401 - Registers its kind.
from shapeclf.model.migrate import VERSION, migrate_model
from shapeclf.model.model import BaseModel

FORMAT = "shapeclf"
DOCUMENT, ARRAYS = "model.json", "arrays.safetensors"
LIMITS = {DOCUMENT: 16 << 20, ARRAYS: 256 << 20}
"""The most bytes that each member may unpack to."""
MAX_VALUES = 500_000
"""Values in the document, counted by its commas and opening brackets."""
MAX_CLASSES = 5_000
"""As many as those limits have room for. Training refuses more before it starts."""
MAX_INDEX = 1 << 20
"""Bytes in the zip's list of members, and in the list of arrays."""
MAX_USED = 1 << 30
"""Bytes of arrays, each counted as often as the document names it."""
SPARSE = 1 << 14
"""Counts in an array, such as a confusion matrix, from which only those above 0 are stored."""


class _Sparse(msgspec.Struct, forbid_unknown_fields=True):
    """A shape, and the names of two arrays: flat places, and the values there."""

    shape: list[Annotated[int, msgspec.Meta(ge=0)]]
    places: str
    values: str


class _Header(msgspec.Struct):
    format: str
    version: Annotated[int, msgspec.Meta(ge=1)]
    model: Any = None


class _RefusedError(Exception):
    """A fault and its remedy, worded to follow the name of the file."""


def save(model: BaseModel, path: PathLike) -> None:
    """Write a model atomically. The same model always gives the same bytes.

    One that would pass a limit is saved without the largest of its other sizes.
    """
    members, kept = _within_limits(model, path)
    with atomic_file(path) as file:
        _zip(file, *members)
    if kept < len(model.sizes):
        say(f"{os.fspath(path)} has room for the chosen rules and the {kept} smallest sizes only.")


def digest(model: BaseModel) -> str:
    """The SHA-256 of the file that `save` would write."""
    _zip(file := io.BytesIO(), *_within_limits(model, "The model's hash")[0])
    return hashlib.sha256(file.getbuffer()).hexdigest()


def _within_limits(model: BaseModel, path: PathLike) -> tuple[tuple[bytes, bytes], int]:
    """The members of a model's file, and how many of its sizes they hold."""
    while True:
        try:
            return _members(model), len(model.sizes)
        except _RefusedError as error:
            if not model.sizes:
                name = os.fspath(path)
                raise ShapeclfError(f"{name} was not written: the model {error}") from None
            model = replace(model, sizes=model.sizes[: len(model.sizes) // 2])


def _members(model: BaseModel) -> tuple[bytes, bytes]:
    arrays: dict[int, tuple[str, np.ndarray]] = {}
    used = 0

    def store(value: Any) -> Any:
        nonlocal used
        if not isinstance(value, np.ndarray):
            return value.item()
        used += value.nbytes  # Sizes share their templates, which are stored once.
        is_counts = value.dtype == np.int64 and value.size >= SPARSE
        if is_counts and np.count_nonzero(value) < value.size / 4:
            places = np.flatnonzero(value)
            return _Sparse(list(value.shape), name_of(places), name_of(value.ravel()[places]))
        return name_of(value)

    def name_of(array: np.ndarray) -> str:
        return arrays.setdefault(id(array), (f"array{len(arrays)}", array))[0]

    tree = {
        "format": FORMAT,
        "version": VERSION,
        "model": msgspec.to_builtins(model, enc_hook=store),
    }
    document = json.dumps(tree, indent=1, allow_nan=False).encode()
    packed = safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.values()})
    _check_size(DOCUMENT, len(document))
    _check_size(ARRAYS, len(packed))
    _check_values(document)
    _check_use(used)
    return document, packed


def _zip(file: IO[bytes], document: bytes, packed: bytes) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), document, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(ARRAYS), packed)


def load(path: PathLike, channel: int | None = None) -> BaseModel:
    """Read and validate a model file. With ``channel``, it reads that one in place of its own.

    Raises
    ------
    ShapeclfError
        In one line, if the file is missing, damaged, foreign, newer or past a limit.
    """
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise _RefusedError("is not a file. Give a model file.")
        with _Rationed(io.FileIO(path)) as file, zipfile.ZipFile(file) as archive:
            file.most = None
            tree = _document(archive)
            arrays = _arrays(archive)
        model = _build(tree, arrays)
    except Exception as error:  # Zip, JSON and array readers each have faults of their own.
        raise ShapeclfError(safe_text(f"{os.fspath(path)} {_fault(error)}")) from error
    if channel is None or model.fixed is None:
        return model
    return replace(model, fixed=replace(model.fixed, channel=channel))


def _fault(error: Exception) -> str:
    match error:
        case _RefusedError():
            return str(error)
        case FileNotFoundError() | NotADirectoryError() | PermissionError():
            return f"cannot be read: {error.strerror}. Give a model file."
        case ModuleNotFoundError(name="torch"):
            return f"is a network. {error}"
        case MemoryError():
            return "does not fit in memory. Free some, or train a smaller model."
    reason = "it nests too deeply" if isinstance(error, RecursionError) else str(error)[:200]
    return f"is damaged or is not a shapeclf model ({reason}). Copy it again, or train a new one."


class _Rationed(io.BufferedReader):
    """A file that refuses long reads, since `zipfile` lists millions of members without asking."""

    most: int | None = MAX_INDEX

    def read(self, size: int | None = -1, /) -> bytes:
        if self.most and size and size > self.most:
            raise ValueError("it is a zip of very many files")
        return super().read(size)


def _document(archive: zipfile.ZipFile) -> Any:
    data = _member(archive, DOCUMENT)
    _check_values(data)
    tree = json.loads(data, parse_float=_finite, parse_constant=_finite, parse_int=_whole)
    header = msgspec.convert(tree, _Header)
    if header.format != FORMAT:
        raise ValueError(f"its format is {header.format!r}")
    if header.version > VERSION:
        raise _RefusedError(
            f"has format version {header.version}, and this shapeclf reads up to {VERSION}. "
            "Upgrade shapeclf."
        )
    return migrate_model(header.model, header.version)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"it holds the number {text}")
    return number


def _whole(text: str) -> int:
    if len(text) > 15:  # Shorter ones are exact as floats, and add up within 64 bits.
        raise ValueError(f"it holds the number {text}")
    return int(text)


def _arrays(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    data = _member(archive, ARRAYS)
    if int.from_bytes(data[:8], "little") > MAX_INDEX:
        raise ValueError("its list of arrays is too long")
    # The reader panics if its copy does not fit, where this raises MemoryError.
    np.empty(len(data) + 16 * MAX_INDEX, np.uint8)
    return safetensors.numpy.load(data)


def _member(archive: zipfile.ZipFile, member: str) -> bytes:
    if member not in archive.namelist():
        raise ValueError(f"it holds no {member}")
    info = archive.getinfo(member)
    _check_size(member, max(info.file_size, info.compress_size))
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"its {member} is neither stored nor deflated")  # Others unpack at once.
    with archive.open(info) as file:
        return file.read(info.file_size + 1)


def _build(tree: Any, arrays: dict[str, np.ndarray]) -> BaseModel:
    used = 0

    def fetch(_: type, name: Any) -> np.ndarray:
        nonlocal used
        if isinstance(name, dict):
            sparse = msgspec.convert(name, _Sparse)
            _check_use(used := used + 8 * math.prod(sparse.shape))
            counts = np.zeros(sparse.shape, np.int64)
            counts.put(arrays[sparse.places], arrays[sparse.values])
            return counts
        if not isinstance(name, str) or name not in arrays:
            raise ValueError("an array is missing")
        _check_use(used := used + arrays[name].nbytes)
        return arrays[name]

    return msgspec.convert(tree, BaseModel, dec_hook=decoding_kinds(fetch))


def _check_size(member: str, size: int) -> None:
    _check(size <= LIMITS[member], f"{LIMITS[member] >> 20} MB of unpacked {member}")


def _check_values(document: bytes) -> None:
    _check(sum(map(document.count, b",[{")) <= MAX_VALUES, f"{MAX_VALUES:,} values in {DOCUMENT}")


def _check_use(used: int) -> None:
    _check(used <= MAX_USED, f"{MAX_USED >> 20:,} MB of arrays over all its sizes")


def _check(is_within: bool, limit: str) -> None:
    if not is_within:
        raise _RefusedError(f"passes the limit of {limit}. Train a smaller model.")
