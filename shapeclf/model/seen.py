"""Hashes of the images that something was learned from, by which they are known again."""

import hashlib
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.model.signature import HASH_BYTES, VIEWS, differing_bits

MOST_BITS = 28  # With more differing, two hashes may well share no band.
MOST_IN_BAND = 32  # Hashes that are compared, of those that share a band with a new one.
MOST_HASHED = 2_000_000  # As many images as a model file has room for.

Likeness = Literal["same", "near"]


def fingerprint(data: np.ndarray) -> int:
    """A number that duplicates share, whatever their names and lossless formats."""
    digest = hashlib.sha1(np.ascontiguousarray(data).data, usedforsecurity=False)
    digest.update(str(data.shape).encode())
    return int.from_bytes(digest.digest()[:8], signed=True)


class Seen(msgspec.Struct, frozen=True, dict=True, eq=False, forbid_unknown_fields=True):
    """Enough to recognise some images and their near-copies, and too little to show any.

    Attributes
    ----------
    fingerprints : int64
        Sorted hashes of the exact pixels, and of the rows of a table.
    hashes : uint8, (images, VIEWS, HASH_BYTES)
        As `shapeclf.model.signature.hashes` gives them. Format 1 kept none.
    tolerances : int8, (images, VIEWS)
        The bits in which a near-copy's hash may differ: few for an image with many like it, and
        -1 for one that cannot be told from them.
    """

    fingerprints: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(0, np.int64))
    hashes: np.ndarray = msgspec.field(
        default_factory=lambda: np.zeros((0, VIEWS, HASH_BYTES), np.uint8)
    )
    tolerances: np.ndarray = msgspec.field(default_factory=lambda: np.zeros((0, VIEWS), np.int8))

    def __post_init__(self) -> None:
        check_array("fingerprints", self.fingerprints, np.int64)
        check_array("hashes", self.hashes, np.uint8)
        check_array("tolerances", self.tolerances, np.int8, MOST_BITS)
        if self.fingerprints.ndim != 1 or (self.fingerprints[1:] < self.fingerprints[:-1]).any():
            raise ValueError("the fingerprints are not a sorted list")
        shape = self.hashes.shape
        if shape[1:] != (VIEWS, HASH_BYTES) or self.tolerances.shape != shape[:2]:
            raise ValueError("the hashes of the images do not fit their tolerances")

    @classmethod
    def of(cls, fingerprints: np.ndarray, hashes: np.ndarray, tolerances: np.ndarray) -> "Seen":
        """Keep each once, and sorted, so that nothing tells of the images' order or classes."""
        keys = hashes.reshape(len(hashes), VIEWS * HASH_BYTES).view(f"V{VIEWS * HASH_BYTES}")
        kept = np.unique(keys, return_index=True)[1]
        kept = kept[tolerances[kept].max(axis=1) >= 0][:MOST_HASHED]
        return cls(np.unique(fingerprints), hashes[kept], tolerances[kept])

    def __or__(self, other: "Seen") -> "Seen":
        parts = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Seen.of(*map(np.concatenate, parts))

    def likeness(self, fingerprint: int | None, hashes: np.ndarray | None) -> Likeness | None:
        """Whether an image is the same as one of these, a near-copy of one, or neither."""
        if fingerprint is not None:
            place = np.searchsorted(self.fingerprints, fingerprint)
            if fingerprint in self.fingerprints[place : place + 1]:
                return "same"
        return "near" if hashes is not None and self._has_near(hashes) else None

    def _has_near(self, hashes: np.ndarray) -> bool:
        """Multi-index hashing: compare only the hashes that agree in some band of 16 bits."""
        keys, rows = self._bands
        if not len(keys):
            return False
        wanted = _keys(hashes)
        places = np.searchsorted(keys, wanted)[:, None] + np.arange(MOST_IN_BAND)
        places = np.minimum(places, len(keys) - 1)
        found = rows[places[keys[places] == wanted[:, None]]]
        return bool((differing_bits(self.hashes[found], hashes) <= self.tolerances[found]).any())

    @cached_property
    def _bands(self) -> tuple[np.ndarray, np.ndarray]:
        keys = _keys(self.hashes)
        order = np.argsort(keys, kind="stable")
        return keys[order], (order // (VIEWS * HASH_BYTES // 2)).astype(np.int32)


def _keys(hashes: np.ndarray) -> np.ndarray:
    """Each band's bits, under the number of the band."""
    bands = np.ascontiguousarray(hashes).view(np.uint16).reshape(-1, VIEWS * HASH_BYTES // 2)
    return (bands + (np.arange(bands.shape[1], dtype=np.int32) << 16)).ravel()
