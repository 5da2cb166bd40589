"""Stored NumPy arrays: a check on their values, and hooks for msgspec that make them plain JSON.

>>> text = msgspec.json.encode(np.eye(2, dtype=np.uint8), enc_hook=encode_array)
>>> text
b'{"dtype":"uint8","shape":[2,2],"values":[1,0,0,1]}'
>>> msgspec.json.decode(text, type=np.ndarray, dec_hook=decode_array)
array([[1, 0],
       [0, 1]], dtype=uint8)
"""

from typing import Annotated, Any, Literal, get_origin

import msgspec
import numpy as np


class PlainArray(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An array with its values listed row by row."""

    dtype: Literal[
        "bool", "uint8", "int8", "uint16", "int16", "int32", "int64", "float32", "float64"
    ]
    shape: list[Annotated[int, msgspec.Meta(ge=0)]]
    values: list[bool | int | float]


def check_array(name: str, array: np.ndarray, dtype: type, most: float | None = None) -> None:
    """Refuse an array of another type or, given ``most``, with NaN or a value beyond ±``most``.

    >>> check_array("rows", np.float32([1, np.nan]), np.float32, most=2)
    Traceback (most recent call last):
    ValueError: the array of rows holds values beyond ±2
    """
    if array.dtype != dtype:
        raise ValueError(f"the array of {name} is {array.dtype}, not {np.dtype(dtype)}")
    if most is not None and array.size and not -most <= array.min() <= array.max() <= most:
        raise ValueError(f"the array of {name} holds values beyond ±{most:g}")


def encode_array(value: Any) -> Any:
    """Turn an array, or a NumPy number, into plain data."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": value.shape, "values": value.ravel().tolist()}
    raise NotImplementedError(f"{type(value).__name__} cannot be stored")


def decode_array(kind: type, data: Any) -> np.ndarray:
    """Turn plain data into an array. msgspec reports any fault as a `msgspec.ValidationError`."""
    if (get_origin(kind) or kind) is not np.ndarray:
        raise NotImplementedError(f"{kind} cannot be stored")
    plain = msgspec.convert(data, PlainArray)
    try:
        with np.errstate(over="raise"):
            return np.array(plain.values, plain.dtype).reshape(plain.shape)
    except ArithmeticError as error:
        raise ValueError(f"values do not fit {plain.dtype}") from error
