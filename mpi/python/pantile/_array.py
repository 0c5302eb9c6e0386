"""Arrays, and their views."""

import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes import byref, c_char, c_uint64, c_void_p
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrow, _text, _transfer, errors
from ._attributes import Attributes
from ._engine import Engine
from ._layout import Layout
from ._library import DTYPES, FUNCTIONS, TEXT, TYPE_CODES, decoded, for_c, int64, int64s, scalar, type_code
from ._options import spell
from ._selection import Selection
from ._session import Session
from ._transfer import Cells

if TYPE_CHECKING:
    from ._dataset import Dataset

Statistic: TypeAlias = Literal["sum", "mean", "min", "max", "count", "var", "std"]
Axes: TypeAlias = int | str | Sequence[int | str] | None
Step: TypeAlias = tuple[str, ...]  # a call that makes a view, with its arguments


class _Handle:
    def __init__(self, session: Session, handle: c_void_p) -> None:
        self._session, self._handle = session, handle

    def __del__(self) -> None:
        session, handle = self._session, self._handle
        session.engine.discard(lambda: session.is_open and session.engine.ask("view_free", byref(handle)))

    @property
    def is_gone(self) -> bool:
        """The library would take it for an array without a name, whose attributes are the root's."""
        return not FUNCTIONS["array_type"](self._handle)

    def address(self) -> int | None:
        self._session.address()
        if self.is_gone:
            raise errors.StateError("the array was never committed, and a rollback has taken it away")
        return self._handle.value


class _Selector:
    def __init__(self, array: "Array") -> None:
        self._array = array

    def __getitem__(self, key: Any) -> "Array":
        selection = Selection(key, self._array.shape)
        if not selection.is_plain or selection.reversed:
            raise IndexError("a view takes only integers, slices with positive steps, and ...")
        return self._array._derive("select", selection.text)


class Array:
    """An array of a dataset, or a view of one. Indexing reads and writes stored values, by NumPy's rules.

    With a communicator, indexing is collective, and each rank may give an index of its own.
    """

    def __init__(self, session: Session, handle: c_void_p, steps: tuple[Step, ...] = ()) -> None:
        self._session, self._engine = session, session.engine
        self._handle, self._steps = _Handle(session, handle), steps

    def _derive(self, call: str, *arguments: str) -> "Array":
        handle = self._engine.make(call, self._handle, *arguments)
        return Array(self._session, handle, (*self._steps, (call, *arguments)))

    def _described(self, member: str) -> Any:
        return self._session.description()["arrays"][self.name].get(member)

    @property
    def dataset(self) -> "Dataset":
        from ._dataset import Dataset

        return Dataset(self._session)

    @property
    def name(self) -> str:
        """Its path in the dataset, which is empty for a bare array."""
        return decoded(self._engine.ask("array_name", self._handle))

    @property
    def ndim(self) -> int:
        return int(self._engine.ask("array_ndim", self._handle))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._engine.ask("array_length", self._handle, axis) for axis in range(self.ndim))

    @property
    def dims(self) -> tuple[str | None, ...]:
        names = [self._engine.ask("array_dimension_name", self._handle, axis) for axis in range(self.ndim)]
        return tuple(name and decoded(name) for name in names)

    @property
    def dtype(self) -> np.dtype[Any]:
        """In the machine's byte order. Characters are bytes, and strings and ragged cells are objects."""
        code = self._engine.ask("array_type", self._handle)
        if code in DTYPES:
            return DTYPES[code]
        name = self._described("type")
        return np.dtype(f"S{name[5:-1] or 1}" if name.startswith("char") else object)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def tile(self) -> tuple[int, ...] | None:
        """The shape of a stored tile, which others call a chunk. None for a view, and for text."""
        return None if self._steps or self._described("tile") is None else tuple(self._described("tile"))

    @property
    def shard(self) -> tuple[int, ...] | None:
        return None if self._steps or self._described("shard") is None else tuple(self._described("shard"))

    @property
    def fill_value(self) -> Any:
        """What cells that nobody wrote read as. None for text, and for a reduction."""
        fill = self._described("fill")
        return None if fill is None or any(call == "reduce" for call, *_ in self._steps) else scalar(fill, self.dtype)

    @property
    def attrs(self) -> Attributes:
        """For a view, those of its array."""
        return Attributes(self._session, self.name)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        rows = len(self)
        at_once = max(1, (16 << 20) * rows // max(1, self.nbytes))  # not a read of each tile for each row
        return (row for first in range(0, rows, at_once) for row in self[first : first + at_once])

    def __repr__(self) -> str:
        with self._engine.locked():
            if not self._session.is_open or self._handle.is_gone:
                return "<pantile.Array, closed or rolled back>"
        return f"<pantile.Array {'view of ' if self._steps else ''}{self.name!r} {self.shape} {self.dtype}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _found_again, (self.dataset, self.name, self._steps)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Cells:
        if copy is False:
            raise ValueError("a stored array cannot become a NumPy array without being read")
        return np.asarray(self[...], dtype)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """An array of one dimension, as a column for pyarrow or Polars."""
        return _arrow.export(self._session, [self._handle], "", as_column=True)

    # ---- Cells

    def _select(self, key: Any) -> Selection:
        if self._engine.batch is not None:
            raise errors.StateError("inside a batch, use read, write or append, and no index")
        return Selection(key, self.shape)

    def __getitem__(self, key: Any) -> Any:
        with self._engine.locked():
            if self._engine.ask("array_type", self._handle) == TEXT:
                return self._read_text()[key]
            if self.dtype.kind == "O":
                words = f"{self.name!r} holds {self._described('type')}"
                raise errors.UnsupportedError(f"{words}; read it as a table, or with pyarrow.chunked_array")
            with self._engine.checking("read"):
                selection = self._select(key)
                cells = np.empty(selection.shape if selection.is_empty else selection.buffer_shape, self.dtype)
            _transfer.move_selection("read", self, selection, cells)
        return cells if selection.is_empty else selection.to_result(cells)

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        with self._engine.checking():
            cells = _transfer.as_cells(value, self)  # it may be a Dask array, whose threads need the lock
        with self._engine.locked():
            with self._engine.checking("write"):
                selection = self._select(key)
                cells = selection.to_buffer(cells)
            _transfer.move_selection("write", self, selection, cells)

    def _read_text(self) -> Cells:
        lines = self._engine.from_first_rank(self._engine.text("read_text", self._handle))
        return _text.parse(lines, self.shape, self.dtype)

    def read(self, layout: Layout | None = None, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
        """This rank's cells of the layout, or all cells. They go straight into `out`, cast to its type.

        A layout of several boxes takes and gives a list.
        """
        if self.dtype not in TYPE_CODES and layout is None and out is None and dtype is None:
            return self[...]
        with self._engine.locked():
            with self._engine.checking():
                if layout is not None:
                    _transfer.check_layout(layout)
                shapes, single = ((self.shape,), True) if layout is None else (layout.shapes, layout._single)
                if out is None:
                    new = np.empty if layout is None else np.zeros  # a halo is not read into
                    buffers = [new(shape, self.dtype if dtype is None else dtype) for shape in shapes]
                else:
                    buffers = [out] if single else list(out)
                buffers = [_transfer.check_target(buffer, in_one_piece=layout is not None) for buffer in buffers]
                _transfer.check_shapes(buffers, shapes)
            if layout is None:
                _transfer.move_whole("read", self, buffers[0])
            else:
                _transfer.move("read", self, layout, buffers)
        return buffers[0] if single else buffers

    def _store(self, verb: _transfer.Verb, data: Any, layout: Layout) -> None:
        with self._engine.checking():
            _transfer.check_layout(layout)
            given = [data] if layout._single else data
            buffers = [for_c(_transfer.as_cells(cells, self)) for cells in given]
            _transfer.check_shapes(buffers, layout.shapes)
        _transfer.move(verb, self, layout, buffers)

    def write(self, data: Any, layout: Layout | None = None) -> None:
        """This rank's cells of the layout. Without one, all cells, which are then the same on all ranks."""
        if layout is not None:
            return self._store("write", data, layout)
        with self._engine.checking():
            cells = _transfer.as_cells(data, self)
            _transfer.check_shapes([cells], [self.shape])
        _transfer.move_whole("write", self, cells)

    def append(self, data: Any, layout: Layout | None = None) -> None:
        """Grows the first axis and writes there: one step, or several where the data has that axis too."""
        if layout is not None:
            return self._store("append", data, layout)
        with self._engine.checking():
            cells = _transfer.as_cells(data, self)
            _transfer.check_shapes([cells], [cells.shape[: cells.ndim == self.ndim] + self.shape[1:]])
        _transfer.move_whole("append", self, cells)

    def append_rows(self, rows: ArrayLike) -> None:
        """Adds each rank's own rows, such as particles, in the order of the ranks."""
        engine = self._engine
        with engine.checking():
            cells = for_c(_transfer.as_cells(rows, self))
        with engine.locked():  # the library takes the length of a row from the array, which must not grow meanwhile
            with engine.checking():
                if cells.shape[:1] != (0,):
                    _transfer.check_shapes([cells], [(*(cells.shape[:1] or [1]), *self.shape[1:])])
            if engine.batch is not None:
                engine.batch.append((self, cells))
            engine.call("append_rows", self._handle, len(cells), type_code(cells.dtype), cells.ctypes)

    def copy_from(self, source: "Array") -> None:
        """Copies an array or a view of the same shape and context, within the memory budget."""
        check_source(source, self._engine)
        self._engine.call("copy", source._handle, self._handle)

    def resize(self, shape: ArrayLike, axis: int | str | None = None) -> None:
        """To a new shape, or to a new length along `axis`. A shrink takes effect at the commit."""
        with self._engine.checking():
            lengths = [operator.index(length) for length in np.atleast_1d(shape).tolist()]
            if axis is not None:
                if axis not in (*self.dims, *range(-self.ndim, self.ndim)) or len(lengths) != 1:
                    raise ValueError(
                        f"an array with the axes {self.dims} cannot get the length {shape!r} along {axis!r}"
                    )
                [length], lengths = lengths, list(self.shape)
                lengths[self.dims.index(axis) if isinstance(axis, str) else axis] = length
            if len(lengths) != self.ndim:
                raise ValueError(f"the shape needs {self.ndim} lengths, and has {len(lengths)}")
            packed = int64s(lengths)
        self._session.change("resize", self._handle, packed)

    def repack(self, **options: Any) -> None:
        """Packs a Zarr array's many small steps into full shards, and commits that."""
        self._session.change("repack", self._handle, spell(options))

    def ticket(self) -> str:
        """With `pantile.open(ticket, "guest")`, other processes write whole shards of it until the next commit."""
        return self._engine.text("ticket", self._handle)

    def fingerprint(self, most: int = 1024) -> int:
        """Changes when its stored cells do. It takes a request for each object, and is 0 for more than `most`."""
        number = c_uint64()
        self._engine.call("fingerprint", self._handle, int64(most), byref(number))
        return number.value

    @contextmanager
    def tiles(self, **options: Any) -> Iterator[Iterator[tuple[tuple[slice, ...], Cells]]]:
        """Deals the tiles to the ranks, for reductions of your own. Each comes with its place in the array."""
        handle = self._engine.make("tiles_open", self._handle, type_code(self.dtype), spell(options))

        def close() -> None:
            with self._engine.locked():
                if self._session.is_open:
                    self._engine.call("tiles_close", byref(handle))

        try:
            yield iter(lambda: self._next_tile(handle), None)
        except BaseException as error:
            self._engine.share(error)
            with suppress(errors.Error):
                close()
            raise
        try:
            self._engine.agree()
        finally:
            close()

    def _next_tile(self, handle: c_void_p) -> tuple[tuple[slice, ...], Cells] | None:
        with self._engine.locked():
            data, start, count = c_void_p(), int64s([0] * self.ndim), int64s([0] * self.ndim)
            self._engine.call("tiles_next", handle, byref(data), start, count)
            if not data.value:
                return None
            memory = (c_char * (math.prod(count) * self.dtype.itemsize)).from_address(data.value)
            cells = np.frombuffer(memoryview(memory), self.dtype).reshape(tuple(count)).copy()
        return tuple(slice(low, low + length) for low, length in zip(start, count, strict=True)), cells

    # ---- Views and reductions

    @property
    def view(self) -> _Selector:
        """`view[0:10, :, 5]` is an array that stands for those cells. Nothing is read until it is used."""
        return _Selector(self)

    def where(self, condition: str, **options: Any) -> "Array":
        """A view in which cells that fail the condition read as the fill value, and are left out of reductions."""
        return self._derive("where", condition, spell(options))

    def reduce(self, statistic: Statistic, axis: Axes = None, **options: Any) -> "Array":
        """A view of the result, which can be read in parts or copied, whatever its size."""
        if isinstance(axis, tuple | list) and not axis:
            raise ValueError("the list of axes is empty; None stands for all")
        return self._derive("reduce", statistic, spell({"axis": axis, **options}))

    def _computed(self, statistic: Statistic, axis: Axes, options: dict[str, Any]) -> Any:
        """NumPy's functions pass `dtype` and `out` as None, which `spell` leaves out."""
        return self.reduce(statistic, axis, **options)[()]

    def sum(self, axis: Axes = None, **options: Any) -> Any:
        """Like all reductions it follows xarray: it skips missing cells, and unpacks, unless `raw=True`."""
        return self._computed("sum", axis, options)

    def mean(self, axis: Axes = None, **options: Any) -> Any:
        return self._computed("mean", axis, options)

    def min(self, axis: Axes = None, **options: Any) -> Any:
        return self._computed("min", axis, options)

    def max(self, axis: Axes = None, **options: Any) -> Any:
        return self._computed("max", axis, options)

    def count(self, axis: Axes = None, **options: Any) -> Any:
        return self._computed("count", axis, options)

    def var(self, axis: Axes = None, **options: Any) -> Any:
        return self._computed("var", axis, options)

    def std(self, axis: Axes = None, **options: Any) -> Any:
        return self._computed("std", axis, options)


def check_source(source: Any, engine: Engine) -> None:
    if not isinstance(source, Array):
        raise TypeError(f"only a pantile.Array can be copied, and this is {type(source).__name__}")
    if source._engine is not engine:
        raise errors.ArgumentError(
            "a copy needs one context: open both datasets with the same communicator and budgets"
        )


def find(session: Session, path: str) -> Array:
    return Array(session, session.engine.make("find", session, path))


def _found_again(dataset: "Dataset", name: str, steps: tuple[Step, ...]) -> Array:
    array = find(dataset._session, name)
    for step in steps:
        array = array._derive(*step)
    return array
