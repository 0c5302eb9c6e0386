"""Arrays of characters and strings, from the lines of pantile_read_text."""

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import encoded


def _stored_bytes(line: str) -> bytes:
    """A line is UTF-8 as it was stored, or else has each byte escaped. Latin-1 keeps the bytes of both."""
    return str(json.loads(encoded(line).decode("latin-1"))).encode("latin-1")


def parse(lines: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    listed = lines.split("\n")[:-1]
    if dtype.kind == "O":
        return np.array([json.loads(line) for line in listed], dtype).reshape(shape)
    width = math.prod(shape) * dtype.itemsize // max(1, len(listed))  # characters come as rows
    whole = bytearray().join(_stored_bytes(line).ljust(width, b"\0") for line in listed)
    return np.frombuffer(whole, dtype).reshape(shape)
