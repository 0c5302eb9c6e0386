"""What a NumPy index selects, in the library's terms. Nothing here does I/O."""

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Points: TypeAlias = NDArray[np.int64]
Part: TypeAlias = int | range | Points


def _as_entry(entry: Any) -> Any:
    if entry is None or entry is Ellipsis or isinstance(entry, slice):
        return entry
    array = np.asarray(entry)
    if array.dtype == bool:
        return array
    return array.astype(np.int64) if array.ndim else operator.index(entry)


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return int(entry.ndim) if isinstance(entry, np.ndarray) and entry.dtype == bool else 1


def _per_axis(entries: list[Any], ndim: int) -> list[Any]:
    """An integer, a slice or an array of integers for each axis."""
    rest = [slice(None)] * (ndim - sum(map(_axes_taken, entries)))
    listed: list[Any] = []
    for entry in entries:
        if entry is Ellipsis:
            listed, rest = listed + rest, []
        elif isinstance(entry, np.ndarray) and entry.dtype == bool:
            listed += np.nonzero(entry) if entry.ndim else []
        elif entry is not None:
            listed.append(entry)
    return listed + rest


def _points_go_first(entries: list[Any]) -> bool:
    """NumPy puts the axes of index arrays first, where anything stands between those and integers."""
    places = [place for place, entry in enumerate(entries) if isinstance(entry, int | np.ndarray)]
    return bool(places) and places[-1] - places[0] >= len(places)


def offsets(parts: Sequence[Part], shape: Sequence[int]) -> Points:
    """The row-major numbers of the cells, in the order of the buffer."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    points = [part * stride for part, stride in zip(parts, strides, strict=True) if isinstance(part, np.ndarray)]
    total: Any = np.zeros((), np.int64)
    for part, stride in zip(parts, strides, strict=True):
        if isinstance(part, int):
            total = total + part * stride
        elif isinstance(part, range):
            total = np.add.outer(total, np.arange(part.start, part.stop, part.step) * stride)
        elif points:
            total, points = np.add.outer(total, sum(points)), []
    return np.ravel(total)


class Selection:
    """For each axis one index, a rising range, or a coordinate of each point.

    The cells cross in a buffer with an axis for each range, and one for the points in the place of their first axis.
    """

    def __init__(self, key: Any, shape: tuple[int, ...]) -> None:
        if isinstance(key, str):
            raise IndexError(f"an array has no field {key!r}; it takes integers, slices, index arrays and masks")
        # NumPy judges the key, on cells that take no memory.
        result = np.broadcast_to(np.empty((), dtype=[]), shape)[key]
        self.shape: tuple[int, ...] = result.shape
        self.is_scalar = not isinstance(result, np.ndarray)
        self.is_empty = 0 in self.shape
        self.parts: list[Part] = []
        self.buffer_shape: tuple[int, ...] = ()
        self.points_at: int | None = None
        self.reversed: tuple[int, ...] = ()
        entries = [_as_entry(entry) for entry in (key if isinstance(key, tuple) else (key,))]
        self.is_plain = not any(entry is None or isinstance(entry, np.ndarray) for entry in entries)
        self._points_first = _points_go_first(entries)
        listed = _per_axis(entries, len(shape))
        points = np.broadcast_shapes(*(entry.shape for entry in listed if isinstance(entry, np.ndarray)))
        for entry, length in zip(listed, shape, strict=True):
            self._add(entry, length, points)

    def _add(self, entry: Any, length: int, points: tuple[int, ...]) -> None:
        if isinstance(entry, int):
            self.parts.append(entry % max(length, 1))
        elif isinstance(entry, slice):
            cells = range(length)[entry]
            if len(cells) <= 1:
                cells = range(cells[0], cells[0] + 1) if cells else range(0)
            if cells.step < 0:
                self.reversed += (len(self.buffer_shape),)
                cells = cells[::-1]
            self.parts.append(cells)
            self.buffer_shape += (len(cells),)
        else:
            self.parts.append(np.broadcast_to(entry % max(length, 1), points).ravel())
            if self.points_at is None:
                self.points_at = len(self.buffer_shape)
                self.buffer_shape += (math.prod(points),)

    @property
    def text(self) -> str:
        """For pantile_select. The axes of points stay whole."""
        return ",".join(
            f"{part.start}:{part[-1] + 1 if part else 0}:{part.step}"
            if isinstance(part, range)
            else str(part)
            if isinstance(part, int)
            else ":"
            for part in self.parts
        )

    def to_result(self, buffer: NDArray[Any]) -> Any:
        cells = np.flip(buffer, self.reversed) if self.reversed else buffer
        if self.points_at and self._points_first:
            cells = np.moveaxis(cells, self.points_at, 0)
        if cells.shape != self.shape:
            cells = cells.reshape(self.shape)
        return cells[()] if self.is_scalar else cells

    def to_buffer(self, value: NDArray[Any]) -> NDArray[Any]:
        """A view of the value, wherever that can be."""
        spare = value.ndim - len(self.shape)
        if spare > 0 and value.shape[:spare] == (1,) * spare:
            value = value.reshape(value.shape[spare:])
        try:
            cells = np.broadcast_to(value, self.shape)
        except ValueError:
            raise ValueError(f"could not broadcast the shape {value.shape} into {self.shape}") from None
        if self.is_empty:
            return cells
        at = self.points_at if self.points_at and self._points_first else 0
        order = [at, *(axis for axis in range(len(self.buffer_shape)) if axis != at)]
        if at:
            cells = np.moveaxis(cells.reshape([self.buffer_shape[axis] for axis in order]), 0, at)
        cells = cells.reshape(self.buffer_shape)
        return np.flip(cells, self.reversed) if self.reversed else cells
