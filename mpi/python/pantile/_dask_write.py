"""Dask arrays as a dataset. The calling process holds the lease, and commits."""

import os
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import dask.array as da
import dask.threaded
import numpy as np
from dask.array.core import slices_from_chunks
from dask.base import get_scheduler

from . import _dask_worker, errors
from ._array import Array, find
from ._context import Context
from ._dask_read import Source
from ._dataset import Dataset
from ._options import split, taken_by
from ._session import Mode, Path

if TYPE_CHECKING:
    from distributed import Client

HEARTBEAT = 0.5  # seconds; less than a quarter of the shortest lease


class Variable(NamedTuple):
    dims: Sequence[str | None] | None
    cells: Any
    attrs: Mapping[str, Any] | None = None
    options: Mapping[str, Any] | None = None


@dataclass(frozen=True, repr=False, eq=False)
class _Target:
    token: str = field(default_factory=lambda: uuid.uuid4().hex, kw_only=True)

    def __dask_tokenize__(self) -> str:
        return self.token


@dataclass(frozen=True, repr=False, eq=False)
class _Guest(_Target):
    """Workers store whole shards themselves."""

    ticket: str
    options: Mapping[str, Any]

    def __setitem__(self, key: Any, cells: Any) -> None:
        with _dask_worker.task() as bench:
            opened = bench.keep(self.token, lambda context: context.open(self.ticket, "guest", **self.options))
            opened.dataset.array[key] = _checked(key, cells)


@dataclass(frozen=True, repr=False, eq=False)
class _Own(_Target):
    """Threads of this process take turns at its array."""

    array: Array

    def __setitem__(self, key: Any, cells: Any) -> None:
        self.array[key] = _checked(key, cells)


def _checked(key: tuple[slice, ...], cells: Any) -> Any:
    """A block of another shape than its array has declared would be broadcast."""
    shape = tuple(part.stop - part.start for part in key)
    if np.shape(cells) != shape:
        raise ValueError(f"a block has the shape {np.shape(cells)}, where its Dask array's chunks say {shape}")
    return cells


def _variables(data: Any, name: str | None, dims: Any, attrs: Any) -> dict[str | None, Variable]:
    given: dict[str | None, Variable] = {name: Variable(dims, data, attrs)}
    if isinstance(data, Mapping):
        if name is not None or dims is not None:
            raise TypeError("with a mapping, give the names as its keys, and each value as (dims, array)")
        given = {key: Variable(*v) if isinstance(v, tuple) else Variable(None, v) for key, v in data.items()}
    variables = {key: variable._replace(cells=da.asanyarray(variable.cells)) for key, variable in given.items()}
    if any(np.isnan(variable.cells.shape).any() for variable in variables.values()):
        raise ValueError("an array's chunk sizes are unknown; call its compute_chunk_sizes() first")
    return variables


def _sources(variables: Mapping[Any, Variable]) -> list[Source]:
    """What to_dask has put into their graphs, where that can still be told."""
    nodes = (node for variable in variables.values() for node in variable.cells.__dask_graph__().values())
    values = (getattr(node, "value", node) for node in nodes)
    return list({value.token: value for value in values if isinstance(value, Source)}.values())


def _place(names: Sequence[str], path: str) -> list[str]:
    joined = [f"{name.rstrip('/')}/{path}".rstrip("/") for name in names]
    return [name if "://" in name else os.path.realpath(name) for name in joined]


def _check_apart(array: Array, sources: Sequence[Source]) -> None:
    own = _place(array._session.names, array.name)
    if any(source.options.get("at") is None and _place(source.names, source.path) == own for source in sources):
        raise ValueError(f"{array.dataset.uri}: {array!r} cannot be computed from itself, since tasks may run twice")


def _define(dataset: Dataset, name: str | None, variable: Variable, options: Mapping[str, Any]) -> Array:
    cells, arrays = variable.cells, dataset.describe()["arrays"]
    path = (name or "").strip("/") or ("" if "" in arrays else "value")  # a bare array's, where a format needs one
    if path in arrays:
        array = find(dataset._session, path)
        if array.shape != cells.shape:
            raise ValueError(f"{dataset.uri}: {array!r} cannot take cells of the shape {cells.shape}")
    else:
        options = {**options, **(variable.options or {})}
        array = dataset.create_array(name, cells.shape, cells.dtype, dims=variable.dims, **options)
    array.attrs.update(variable.attrs or {})
    return array


def _aligned(cells: da.Array, unit: Sequence[int]) -> da.Array:
    """With chunks that end only where units do."""
    chunks = [
        lengths
        if all(lengths) and not any(end % size for end in accumulate(lengths[:-1]))
        else max(1, round(max(lengths) / size)) * size
        for lengths, size in zip(cells.chunks, unit, strict=True)
    ]
    result: da.Array = cells.rechunk(tuple(chunks))
    return result


@contextmanager
def _keeping_lease(dataset: Dataset) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(HEARTBEAT):
            with suppress(errors.Error):  # the store may come back, and a lost lease fails the tasks and the commit
                dataset.pending()

    thread = threading.Thread(target=renew, name="pantile-lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _gather(client: "Client", blocks: Sequence[da.Array], arrays: Sequence[Array]) -> None:
    """One block at a time, each of which the cluster may forget once it is stored."""
    from distributed import as_completed, futures_of

    places: dict[Any, list[tuple[Array, Any]]] = {}
    persisted = client.persist(list(blocks))
    for cells, array in zip(persisted, arrays, strict=True):
        for index, key in zip(np.ndindex(cells.numblocks), slices_from_chunks(cells.chunks), strict=True):
            places.setdefault((cells.name, *index), []).append((array, key))
    arrivals = as_completed(futures_of(persisted))
    del persisted, cells
    for future in arrivals:
        block = future.result()
        for array, key in places.pop(future.key):
            array[key] = _checked(key, block)
        future.release()
        del block


def _store(dataset: Dataset, pairs: Sequence[tuple[da.Array, Array]], client: "Client | None") -> None:
    blocks = [_aligned(cells, array.shard or array.tile or ()) for cells, array in pairs]
    arrays = [array for _, array in pairs]
    get = client.get if client else get_scheduler(collections=blocks)
    if dataset.format.startswith("zarr"):
        options = _dask_worker.shared_options(dataset.context.options | dataset._session.options)
        targets: list[Any] = [_Guest(array.ticket(), options) for array in arrays]
        da.store(blocks, targets, lock=False, scheduler=get)
    elif hasattr(get, "__self__") and hasattr(get.__self__, "persist"):
        _gather(get.__self__, blocks, arrays)
    else:
        targets = [_Own(array) for array in arrays]
        da.store(blocks, targets, lock=False, scheduler=dask.threaded.get)


def from_dask(
    data: Any,
    uri: Path,
    name: str | None = None,
    *,
    mode: Mode = "x",
    dims: Sequence[str | None] | None = None,
    attrs: Mapping[str, Any] | None = None,
    client: "Client | None" = None,
    **options: Any,
) -> None:
    """Computes and stores one array, or a mapping of several, in one commit.

    A mapping's value is an array, or `(dims, array[, attrs[, options]])`, and `attrs` then are the dataset's.
    """
    if mode in ("r", "guest"):
        raise ValueError(f"from_dask cannot write in the mode {mode!r}")
    variables = _variables(data, name, dims, attrs)
    sources = _sources(variables)
    unused = {*_dask_worker.BUDGETS, *options}
    configured = {key: value for key, value in _dask_worker.LOCAL.options.items() if key not in unused}
    budgets, others = split(options)
    of_dataset = {key: value for key, value in others.items() if taken_by(key, "open")}
    of_arrays = {key: value for key, value in others.items() if key not in of_dataset}
    with Context(**(configured | budgets)) as context:
        with ExitStack() as stack:  # the library refuses to overwrite what is open
            for source in sources if mode == "w" else []:
                stack.enter_context(source.open(context))
            dataset = context.open(uri, mode, **of_dataset)
        with dataset, _keeping_lease(dataset):
            pairs = [(v.cells, _define(dataset, key, v, of_arrays)) for key, v in variables.items()]
            for _, array in pairs:
                _check_apart(array, sources)
            if isinstance(data, Mapping):
                dataset.attrs.update(attrs or {})
            if pairs := [(cells, array) for cells, array in pairs if cells.size]:
                _store(dataset, pairs, client)
        _dask_worker.LOCAL.add(context.statistics()["ranks"][0], {})
