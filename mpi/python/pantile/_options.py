"""Python's values as the library's `key=value` text."""

import json
import os
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile
from typing import Any

import numpy as np

from ._library import FUNCTIONS

_MILLISECOND = timedelta(milliseconds=1)
_OTHERS_NAMES = {  # those of h5py and zarr-python
    "chunks": "tile",
    "shards": "shard",
    "compression": "codec",
    "compressors": "codec",
    "fillvalue": "fill",
    "fill_value": "fill",
    "dimension_names": "dims",
}
_option = FUNCTIONS["option"]
_CALLS = {
    _option(index, b"key").decode(): _option(index, b"calls").decode().split(", ")
    for index in takewhile(lambda index: _option(index, b"key"), count())
}


def _spell_value(value: Any) -> str:
    if isinstance(value, np.datetime64 | np.timedelta64):  # a time of NumPy's is in UTC
        milliseconds = value.astype(f"{value.dtype.char}8[ms]").astype(np.int64)
        return f"{milliseconds}ms" if isinstance(value, np.timedelta64) else str(milliseconds)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    match value:
        case bool():
            return "true" if value else "false"
        case complex():
            return json.dumps([value.real, value.imag])
        case tuple() | list():
            return ",".join(map(_spell_value, value))
        case datetime():
            return str((value.astimezone(UTC) - datetime.fromtimestamp(0, UTC)) // _MILLISECOND)
        case timedelta():
            return f"{value // _MILLISECOND}ms"
        case os.PathLike():
            return os.fsdecode(value)
    return str(value)


def _spell_pair(key: str, value: Any) -> str:
    text = _spell_value(value)
    quote = "'" if '"' in text else '"'
    if key in _OTHERS_NAMES:
        raise ValueError(f"unknown option {key!r}; here it is called {_OTHERS_NAMES[key]!r}")
    if not key.isidentifier():
        raise ValueError(f"unknown option {key!r}")
    if quote in text:
        raise ValueError(f"the value of {key} cannot have both kinds of quotes")
    return f"{key}={quote}{text}{quote}"


def spell(options: Mapping[str, Any]) -> str:
    """None stands for an option's default."""
    return " ".join(_spell_pair(key, value) for key, value in sorted(options.items()) if value is not None)


def taken_by(key: str, call: str) -> bool:
    return call in _CALLS.get(key, [])


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that only a context takes, and the others."""
    own = {key for key, calls in _CALLS.items() if "init" in calls and "open" not in calls}
    return {k: v for k, v in options.items() if k in own}, {k: v for k, v in options.items() if k not in own}
