"""Stored arrays as Dask arrays."""

import math
import shlex
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dask.array as da
import dask.config
import numpy as np
from dask.array.core import normalize_chunks
from dask.base import tokenize
from dask.utils import parse_bytes

from . import _dask_worker, errors
from ._array import Array, Step, find
from ._context import Context
from ._dataset import Dataset, open
from ._options import spell
from ._session import Uri

# The most objects whose versions go into a name. Each is a request.
MOST_FILES, MOST_OBJECTS = 1 << 16, 1 << 10


@dataclass(frozen=True, repr=False, eq=False)
class Source:
    """What a task needs to read a part of an array or a view."""

    names: tuple[str, ...]
    options: Mapping[str, Any]
    path: str
    steps: tuple[Step, ...]
    stored: tuple[np.dtype[Any], tuple[int, ...]]  # the type and shape of the whole array
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    token: str

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __dask_tokenize__(self) -> str:
        return self.token

    def open(self, context: Context) -> Dataset:
        return context.open(self.names, **self.options)

    def __getitem__(self, key: Any) -> Any:
        with _dask_worker.task() as bench:
            try:
                return self._view(bench, anew=False)[key]
            except (errors.ConflictError, errors.DamagedError):  # as another dataset's shards would seem
                return self._view(bench, anew=True)[key]

    def _mark(self, dataset: Dataset) -> int:
        """Reads notice a replaced dataset, and fetch other formats' cells anew. But libhdf5 keeps a file's index."""
        return find(dataset._session, self.path).fingerprint(1) if dataset.format in ("hdf5", "netcdf4") else 0

    def _whole(self, bench: _dask_worker.Bench, anew: bool) -> Array:
        key = self.names, spell(self.options)
        opened = bench.opened.get(key)
        # What was opened before this source was made may not know of its cells.
        if opened and (
            anew or self.token not in opened.marks or opened.marks[self.token] != self._mark(opened.dataset)
        ):
            bench.drop(key)
        current = bench.keep(key, self.open)
        if current is not opened:
            current.marks = (opened.marks if opened else {}) | {self.token: self._mark(current.dataset)}
        return find(current.dataset._session, self.path)

    def _view(self, bench: _dask_worker.Bench, anew: bool) -> Array:
        array, (dtype, shape) = self._whole(bench, anew), self.stored
        if array.dtype != dtype or array.ndim != len(shape) or np.less(array.shape, shape).any():
            raise errors.ConflictError(
                f"{array.dataset.uri}: {array!r} was {shape} {dtype} when to_dask was called; call that again"
            )
        if array.shape != shape:  # or a reduction would take in what was appended since
            array = array.view[tuple(map(slice, shape))]
        for step in self.steps:
            array = array._derive(*step)
        return array


def _axes_of(whole: Array, steps: tuple[Step, ...]) -> tuple[dict[int, range], int]:
    """The stored cells along each axis that a view shows, and how many cells a reduction makes into one."""
    axes, reduced = dict(enumerate(map(range, whole.shape))), 1
    for call, *arguments in steps:
        visible = list(axes)
        if call == "select":
            for axis, part in zip(visible, arguments[0].split(","), strict=False):
                if ":" in part:
                    axes[axis] = axes[axis][slice(*map(int, part.split(":")))]
                else:
                    del axes[axis]
        elif call == "reduce":
            words = dict(pair.split("=", 1) for pair in shlex.split(arguments[1])).get("axis", "")
            named = [word.strip() for word in words.split(",") if word.strip()]
            for axis in [
                visible[int(w)] if w.lstrip("+-").isdigit() else whole.dims.index(w) for w in named
            ] or visible:
                reduced *= len(axes.pop(axis))
    return axes, reduced


def _cut(cells: range, span: int) -> tuple[int, ...]:
    """Where the stored cells pass a multiple of `span`."""
    lengths = []
    while cells:
        lengths.append(len(range(cells.start, min(cells.stop, (cells.start // span + 1) * span), cells.step)))
        cells = cells[lengths[-1] :]
    return tuple(lengths)


def _choose_chunks(array: Array, whole: Array, chunks: Any) -> tuple[tuple[int, ...], ...]:
    axes, reduced = _axes_of(whole, array._steps)
    if not array.size or not axes:
        return tuple((length,) for length in array.shape)
    limit = max(1, parse_bytes(dask.config.get("array.chunk-size")) // max(1, reduced))
    unit = whole.tile or (1,) * whole.ndim
    if (
        chunks == "auto"
        and whole.shard
        and math.prod(whole.shard[axis] for axis in axes) * array.dtype.itemsize <= limit
    ):
        unit = whole.shard
    model = tuple(min(len(cells), max(1, unit[axis] // cells.step)) for axis, cells in axes.items())
    given = {"limit": limit} if chunks == "auto" else {}
    wanted = normalize_chunks(chunks, array.shape, dtype=array.dtype, previous_chunks=model, **given)
    return tuple(
        lengths
        if len(lengths) == 1
        else _cut(cells, max(1, round(max(lengths) * cells.step / unit[axis])) * unit[axis])
        for (axis, cells), lengths in zip(axes.items(), wanted, strict=True)
    )


def _from_array(array: Array, chunks: Any) -> da.Array:
    dataset, session = array.dataset, array._session
    if dataset.mode != "r" or session.engine.comm is not None:
        raise ValueError("to_dask needs a dataset that is open for reading, without a communicator")
    if array.dtype.kind not in "biufc":
        raise TypeError(f"to_dask takes only arrays of numbers, and {array!r} is none")
    options = _dask_worker.shared_options(dataset.context.options | session.options)
    if dataset.format.startswith("tiledb") and options.get("at") is None:
        options["at"] = max((commit["time"] for commit in dataset.history()), default=None)
    is_remote = any("://" in name and not name.lower().startswith("file:") for name in session.names)
    fingerprint = array.fingerprint(MOST_OBJECTS if is_remote else MOST_FILES)
    token = tokenize(fingerprint, spell({"at": options.get("at")})) if fingerprint else uuid.uuid4().hex
    whole = find(session, array.name)
    stored = whole.dtype, whole.shape
    source = Source(tuple(session.names), options, array.name, array._steps, stored, array.shape, array.dtype, token)
    cuts = _choose_chunks(array, whole, chunks)
    meta = np.empty((0,) * array.ndim, array.dtype)
    result: da.Array = da.from_array(source, cuts, name=f"pantile-{tokenize(token, cuts)}", fancy=False, meta=meta)
    return result


def to_dask(source: Array | Uri, name: str | None = None, *, chunks: Any = "auto", **options: Any) -> da.Array:
    """An array or a view, or else the array `name` of a dataset, which is opened with the options.

    `chunks` is as Dask's, and is rounded to whole tiles.
    """
    if isinstance(source, Array):
        if name is not None or options:
            raise TypeError("a name and options go only with a dataset's URI")
        return _from_array(source, chunks)
    if isinstance(source, Dataset):
        raise TypeError("to_dask takes one of a dataset's arrays, such as dataset['u'] or dataset.array")
    with open(source, **(_dask_worker.shared_options(_dask_worker.LOCAL.options) | options)) as dataset:
        return _from_array(find(dataset._session, (name or "").strip("/")), chunks)
