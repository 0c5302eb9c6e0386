"""Reads and writes: checks the caller's buffers, and finds the view and the layout that stand for an index."""

import zlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _layout, errors
from ._layout import Layout
from ._library import TYPE_CODES, for_c, pointers, scalar, type_code
from ._selection import Part, Points, Selection, offsets

if TYPE_CHECKING:
    from ._array import Array

Verb: TypeAlias = Literal["read", "write", "append"]
Cells: TypeAlias = NDArray[Any]

# Boxes touch no tile in vain, but each takes some hundred bytes on every rank. More points go as a list of indices.
MOST_BOXES = 1 << 16


def _cast(cells: Cells, dtype: np.dtype[Any]) -> Cells:
    """By the library's rules. NumPy would let an integer wrap."""
    if cells.dtype.kind not in "biufcO" or (cells.dtype.kind == "c" and dtype.kind != "c"):
        raise TypeError(f"cells of {cells.dtype} cannot be written as {dtype}")
    if dtype.kind in "iu" and cells.size and not np.can_cast(cells.dtype, dtype):
        for value in np.array([cells.min(), cells.max()], cells.dtype).tolist():
            if not np.iinfo(dtype).min - 1 < value < np.iinfo(dtype).max + 1:
                raise errors.RangeError(f"the value {value} is out of range for {dtype}")
    return cells.astype(dtype, copy=False)


def from_python(value: Any, dtype: np.dtype[Any]) -> Cells:
    """Of numbers and lists, in which NumPy may take large integers for floats."""
    type_code(dtype.newbyteorder("="))
    cells = np.asarray(value)
    if cells.dtype.kind == "f" and dtype.kind in "iu" and np.any(np.abs(cells) >= np.float64(1 << 53)):
        cells = np.asarray(value, object)
    return _cast(cells, dtype)


def _unmasked(value: Any, array: "Array") -> Cells:
    """In the array's type, since no other is sure to hold both the values and the marker."""
    marker = array.attrs.get("_FillValue")
    marker = array.fill_value if marker is None else scalar(marker, array.dtype)
    return np.where(value.mask, marker, _cast(np.asarray(value.filled(0)), array.dtype))


def as_cells(value: Any, array: "Array") -> Cells:
    """Anything with a type of its own keeps it, since the library casts on its threads and checks the range."""
    type_code(array.dtype)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return _unmasked(value, array)
    if isinstance(value, int | float | complex | list | tuple):
        return from_python(value, array.dtype)
    cells = np.asarray(value)
    if cells.dtype.kind not in "biufc":
        raise TypeError(f"only numbers can be written to an array, and these cells are {cells.dtype}")
    native = cells.dtype.newbyteorder("=")
    return cells.astype(native, copy=False) if native in TYPE_CODES else _cast(cells, array.dtype)


def check_layout(layout: Any) -> None:
    if not isinstance(layout, Layout):
        raise TypeError(f"a layout is made by a context's box, boxes or indices, and this is {type(layout).__name__}")


def check_target(out: Any, in_one_piece: bool) -> Cells:
    if not isinstance(out, np.ndarray) or not out.flags.writeable or isinstance(out, np.ma.MaskedArray):
        raise TypeError("out must be a NumPy array that can be written to, and has no mask")
    type_code(out.dtype)
    if not out.flags.aligned or (not out.flags.c_contiguous if in_one_piece else padding(out.shape, out) is None):
        raise ValueError("out must be aligned and in C's order")
    return out


def check_shapes(buffers: Sequence[Cells], shapes: Sequence[tuple[int, ...]]) -> None:
    given = [buffer.shape for buffer in buffers]
    if given != list(shapes):
        got, needed = (" and ".join(map(str, listed)) or "no buffer" for listed in (given, shapes))
        raise ValueError(f"got {got} where {needed} is needed")
    if len({buffer.dtype for buffer in buffers}) > 1:
        raise TypeError("the buffers of a layout must have one type")


def padding(shape: Sequence[int], cells: Cells) -> list[int] | None:
    """By how much a larger array in C's order exceeds these cells. `shape` is theirs, but for axes of 1."""
    after = [0] * len(shape)
    strides = [stride for length, stride in zip(cells.shape, cells.strides, strict=True) if length != 1]
    step, inner = cells.itemsize, None
    for axis in reversed([axis for axis, length in enumerate(shape) if length != 1] if cells.size else []):
        stride = strides.pop()
        length, rest = divmod(stride, step)
        if rest or (length != 1 if inner is None else length < shape[inner]):
            return None
        if inner is not None:
            after[inner] = length - shape[inner]
        step, inner = stride, axis
    return after


def _submit(verb: Verb, array: "Array", layout: Layout, buffers: Sequence[Cells], addresses: Iterable[int]) -> None:
    engine, packed = array._engine, pointers(addresses)
    with engine.locked():
        if engine.batch is not None:
            engine.batch.append((array, layout, buffers, packed))
        code = type_code(buffers[0].dtype if buffers else array.dtype)
        engine.call(f"{verb}_boxes", array._handle, layout._address(), code, packed)


def move(verb: Verb, array: "Array", layout: Layout, buffers: Sequence[Cells]) -> None:
    _submit(verb, array, layout, buffers, (buffer.ctypes.data for buffer in buffers))


def move_whole(verb: Verb, array: "Array", cells: Cells) -> None:
    """Every rank holds all of these cells."""
    _move_boxes(verb, array, [range(length) for length in cells.shape], cells, "replicated")


def _last_of_each(indices: Points) -> Points:
    """The places that count where an index names a cell twice: the last, as in NumPy."""
    if np.all(indices[1:] > indices[:-1]):
        return np.arange(len(indices))
    return len(indices) - 1 - np.unique(indices[::-1], return_index=True)[1]


def _move_boxes(verb: Verb, array: "Array", parts: Sequence[Part], cells: Cells, overlap: str | None) -> None:
    """One box, or one for each point. To each point's box, those of the others are a halo."""
    axes = [axis for axis, part in enumerate(parts) if isinstance(part, np.ndarray)]
    counts = [len(part) if isinstance(part, range) else 1 for part in parts]
    starts = np.zeros((np.size(parts[axes[0]]) if axes else 1, len(parts)), np.int64)
    for axis, part in enumerate(parts):
        starts[:, axis] = part.start if isinstance(part, range) else part
    lengths = [len(starts) if axes[:1] == [axis] else count for axis, count in enumerate(counts)]
    after = padding(lengths, cells) if cells.flags.aligned else None
    if after is None:
        cells, after = for_c(cells), [0] * len(parts)
    places, stride = np.arange(len(starts)), 0
    if axes:
        stride = cells.strides[sum(isinstance(part, range) for part in parts[: axes[0]])]
        if verb == "write":
            places = _last_of_each(offsets(list(starts.T), array.shape))
    halo = [(0, spare + length - count) for spare, length, count in zip(after, lengths, counts, strict=True)]
    boxes = starts[places], np.tile(counts, (len(places), 1)), len(parts), halo or 0
    layout = _layout.of_boxes(array._engine, *boxes, {"overlap": overlap}, single=False)
    _submit(verb, array, layout, [cells], (cells.ctypes.data + places * stride).tolist())


def _move_indices(verb: Verb, array: "Array", span: range, indices: Points, cells: Cells, overlap: str | None) -> None:
    if verb == "write":
        kept, marked = _last_of_each(indices), np.full_like(indices, -1)
        marked[kept] = indices[kept]
        indices = marked
    layout = _layout.of_indices(array._engine, array.shape, indices, span.start, len(span), {"overlap": overlap})
    move(verb, array, layout, [for_c(cells)])


class _Wish(NamedTuple):
    """What ranks have to know of each other's selections."""

    view: tuple[str, list[int]] | None  # None where it selects nothing
    has_steps: bool = False
    points: int = 0
    checksums: tuple[int, ...] = ()


def _wish(selection: Selection) -> _Wish:
    if selection.is_empty:
        return _Wish(None)
    points = {axis: part for axis, part in enumerate(selection.parts) if isinstance(part, np.ndarray)}
    return _Wish(
        (selection.text, list(points)),
        any(isinstance(part, range) and part.step > 1 for part in selection.parts),
        max(map(len, points.values()), default=0),
        tuple(zlib.crc32(part.data) for part in points.values()),
    )


def move_selection(verb: Verb, array: "Array", selection: Selection, cells: Cells) -> None:
    """Collective. Each rank may have a selection of its own, but a view is the same on all."""
    engine, own, parts = array._engine, _wish(selection), selection.parts
    wishes = [own] if engine.comm is None else engine.comm.allgather(own)
    overlap = "lowest_rank" if all(wish == own for wish in wishes) else None
    as_boxes = sum(wish.points for wish in wishes) <= MOST_BOXES
    if as_boxes and not any(wish.has_steps for wish in wishes):
        if own.view:
            _move_boxes(verb, array, parts, cells, overlap)
        else:
            move(verb, array, _layout.of_boxes(engine, [], [], array.ndim, 0, {"overlap": overlap}, single=False), [])
    elif own.view and all(wish.view == own.view for wish in wishes):
        view = array._derive("select", selection.text)
        parts = [range(len(part)) if isinstance(part, range) else part for part in parts if not isinstance(part, int)]
        if as_boxes:
            _move_boxes(verb, view, parts, cells, overlap)
        else:
            axes = [axis for axis, part in enumerate(parts) if isinstance(part, np.ndarray)]
            low, high = axes[0], axes[-1] + 1
            _move_indices(verb, view, range(low, high), offsets(parts[low:high], view.shape[low:high]), cells, overlap)
    else:
        indices = offsets(parts, array.shape) if own.view else np.zeros(0, np.int64)
        _move_indices(verb, array, range(array.ndim), indices, cells, overlap)
