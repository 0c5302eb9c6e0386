"""Layouts: which cells each rank holds."""

import operator
from collections.abc import Mapping, Sequence
from ctypes import byref, c_void_p
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._engine import Engine
from ._library import for_c, int64s
from ._options import spell

Halo: TypeAlias = int | Sequence[int] | Sequence[Sequence[int]]


class Layout:
    """Made by a context's `box`, `boxes` or `indices`. One serves any number of arrays and calls."""

    def __init__(self, engine: Engine, handle: c_void_p, shapes: list[tuple[int, ...]], single: bool) -> None:
        self._engine, self._handle, self._single = engine, handle, single
        self._shapes = tuple(shapes)

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """That of each of this rank's buffers, with the halo."""
        return self._shapes

    def __reduce__(self) -> NoReturn:
        raise TypeError("a layout cannot be copied or pickled")

    def __del__(self) -> None:
        engine, handle = self._engine, self._handle
        engine.discard(lambda: engine.handle and engine.ask("layout_free", byref(handle)))

    def _address(self) -> int | None:
        self._engine.address()
        return self._handle.value


def _whole_numbers(values: ArrayLike, what: str) -> NDArray[np.int64]:
    numbers = np.asarray(values)
    if numbers.size and numbers.dtype.kind not in "iu":
        raise TypeError(f"{what} must be integers, and not {numbers.dtype}")
    if numbers.size and numbers.max() > np.iinfo(np.int64).max:
        raise OverflowError(f"{what} must fit 63 bits")
    return for_c(numbers, np.int64)


def of_boxes(
    engine: Engine,
    starts: Any,
    counts: Any,
    ndim: int,
    halo: Halo,
    options: Mapping[str, Any],
    single: bool,
) -> Layout:
    with engine.checking():
        low, lengths = _whole_numbers(starts, "starts"), _whole_numbers(counts, "counts")
        if low.shape != lengths.shape or low.shape not in [(0,), (len(low), ndim)]:
            raise ValueError(f"each box needs a start and a count of {ndim} numbers")
        widths = np.ascontiguousarray(np.broadcast_to(_whole_numbers(halo, "a halo's widths"), (ndim, 2)))
        shapes = [tuple((box + widths.sum(axis=1)).tolist()) for box in lengths]
        text = spell(options)
    handle = engine.make("layout_boxes", engine, ndim, len(low), low.ctypes, lengths.ctypes, widths.ctypes, text)
    return Layout(engine, handle, shapes, single)


def of_indices(
    engine: Engine, shape: Sequence[int], indices: ArrayLike, first_axis: int, axes: int, options: Mapping[str, Any]
) -> Layout:
    with engine.checking():
        whole, cells = [operator.index(length) for length in shape], _whole_numbers(indices, "indices")
        if cells.ndim != 1:
            raise ValueError(f"the indices must have one dimension, and have {cells.ndim}")
        if not 0 <= first_axis < first_axis + axes <= len(whole):
            raise ValueError(f"indices cannot number {axes} axes from axis {first_axis} of {len(whole)} dimensions")
        lengths, text = int64s(whole), spell(options)
    handle = engine.make(
        "layout_indices", engine, len(whole), lengths, first_axis, axes, len(cells), cells.ctypes, text
    )
    return Layout(engine, handle, [(*whole[:first_axis], len(cells), *whole[first_axis + axes :])], single=True)
