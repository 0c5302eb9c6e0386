"""The calls of pantile.h. ctypes releases the GIL for each."""

import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native, errors

# The result and then the arguments: i is int32, l int64, d double, s text, p any other pointer, and v nothing.
LOCAL = {
    "message": "s",
    "refuse": "ipis",
    "version": "s",
    "counter": "dps",
    "option": "sis",
    "describe": "ipp",
    "find": "ipsp",
    "array_name": "sp",
    "array_type": "ip",
    "array_ndim": "ip",
    "array_length": "lpi",
    "array_dimension_name": "spi",
    "select": "ipsp",
    "where": "ipssp",
    "reduce": "ipssp",
    "view_free": "vp",
    "attribute_get_json": "ipssp",
    "layout_free": "vp",
    "batch_begin": "ip",
    "tiles_next": "ipppp",
}
COLLECTIVE = {
    "python_init": "iiisp",
    "finalize": "ip",
    "agree": "ips",
    "statistics": "ipsp",
    "open": "ipsisp",
    "commit": "ip",
    "test": "ipp",
    "wait": "ip",
    "rewind": "ipssl",
    "rollback": "ip",
    "close": "ip",
    "history": "ipp",
    "consolidate": "ipsp",
    "vacuum": "ipsp",
    "define": "ipsiippsp",
    "define_like": "ipspsp",
    "define_group": "ips",
    "resize": "ipp",
    "repack": "ips",
    "ticket": "ipp",
    "fingerprint": "iplp",
    "attribute_set_numbers": "ipssilp",
    "attribute_set_json": "ipsss",
    "layout_boxes": "ipilpppsp",
    "layout_indices": "ipipiilpsp",
    "write_boxes": "ippip",
    "read_boxes": "ippip",
    "append_boxes": "ippip",
    "append_rows": "iplip",
    "batch_end": "ip",
    "copy": "ipp",
    "read_text": "ipp",
    "tiles_open": "ipisp",
    "tiles_close": "ip",
    "table_stream": "iipsp",
    "table_check": "ip",
    "table_append": "ippps",
    "table_append_stream": "ipps",
    "table_copy": "iipps",
}

ERRORS: dict[int, type[errors.Error]] = {
    1: errors.ArgumentError,
    2: errors.NotFoundError,
    3: errors.ExistsError,
    4: errors.AccessError,
    5: errors.StoreError,
    6: errors.DamagedError,
    7: errors.UnsupportedError,
    8: errors.RangeError,
    9: errors.LimitError,
    10: errors.BudgetError,
    11: errors.MismatchError,
    12: errors.ConflictError,
    13: errors.StateError,
}

_TYPE_NAMES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
DTYPES: dict[int, np.dtype[Any]] = {code: np.dtype(name) for code, name in enumerate(_TYPE_NAMES, 1)}
TYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}
TEXT = -1


def _declare(library: ctypes.CDLL, name: str, signature: str) -> Any:
    types: dict[str, Any] = {
        "i": ctypes.c_int32,
        "l": ctypes.c_int64,
        "d": ctypes.c_double,
        "s": ctypes.c_char_p,
        "p": ctypes.c_void_p,
    }
    function = library["pantile_" + name]
    function.restype = types.get(signature[0])
    function.argtypes = [types[letter] for letter in signature[1:]]
    return function


_LIBRARY = ctypes.CDLL(_native.__file__)
FUNCTIONS = {name: _declare(_LIBRARY, name, signature) for name, signature in (LOCAL | COLLECTIVE).items()}


def failure(name: str, status: int) -> errors.Error:
    """Of the call that this thread has just made."""
    kind = ERRORS.get(status, errors.Error)
    if name == "open" and kind is errors.NotFoundError:
        kind = errors.NoDatasetError
    return kind(FUNCTIONS["message"]().decode(errors="replace"))


def encoded(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"{text!r} has a NUL character")
    return text.encode(errors="surrogateescape")


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def type_code(dtype: np.dtype[Any]) -> int:
    if dtype.kind in "OSUT":
        raise TypeError(f"cells cannot be {dtype}; text and lists are written by write_table, and read as tables")
    if dtype not in TYPE_CODES:
        raise TypeError(f"cells cannot be {dtype}; the types are {', '.join(map(str, TYPE_CODES))}")
    return TYPE_CODES[dtype]


def scalar(value: Any, dtype: DTypeLike) -> Any:
    """Of a number as JSON has it, where a complex one is a pair and NaN may be text."""
    return np.array(complex(*map(float, value)) if isinstance(value, list) else value, dtype)[()]


def for_c(cells: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Aligned and in C's order; a copy only where they are not."""
    return np.require(cells, dtype, ["C", "A"])


def int64(value: int) -> int:
    if ctypes.c_int64(value).value != value:  # ctypes would let it wrap
        raise OverflowError(f"{value} does not fit 64 bits")
    return value


def int64s(values: Iterable[int]) -> "ctypes.Array[ctypes.c_int64]":
    listed = [int64(value) for value in values]
    return (ctypes.c_int64 * len(listed))(*listed)


def pointers(addresses: Iterable[int | None]) -> "ctypes.Array[ctypes.c_void_p]":
    listed = list(addresses)
    return (ctypes.c_void_p * len(listed))(*listed)
