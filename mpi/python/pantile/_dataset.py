"""Datasets and their groups."""

import json
import operator
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from ctypes import byref, c_char_p, c_int32, c_void_p
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _arrow, _transfer, errors
from ._array import Array, check_source, find
from ._attributes import Attributes
from ._context import Context, borrow
from ._library import decoded, encoded, int64, int64s, pointers, type_code
from ._options import spell, split
from ._session import Mode, Session, Uri
from ._table import Table

if TYPE_CHECKING:
    from mpi4py.MPI import Comm


def open(uri: Uri, mode: Mode = "r", comm: "Comm | None" = None, **options: Any) -> "Dataset":
    """Opens a path, a URL, a pattern or a list of files. With a communicator of mpi4py, collectively.

    The modes are h5py's: "r" reads, "r+" updates, "w" overwrites, "x" creates, and "a" updates or creates.
    """
    budgets, others = split(options)
    context = borrow(comm, budgets)
    try:
        return context.open(uri, mode, **others)
    finally:
        context._give_back(0)


class Group(Mapping[str, Any]):
    """Arrays and groups by name. A name may be a path."""

    def __init__(self, session: Session, name: str) -> None:
        self._session, self._engine = session, session.engine
        self.name = name

    def _path(self, name: str) -> str:
        if not isinstance(name, str):
            raise TypeError(f"a name must be text, and is {name!r}; `dataset.array` is a dataset's only array")
        return (name if name.startswith("/") else f"{self.name}/{name}").strip("/")

    def _members(self, kind: str) -> list[str]:
        paths = [path.rpartition("/") for path in self._session.description()[kind] if path]
        return [name for parent, _, name in paths if parent == self.name]

    @property
    def attrs(self) -> Attributes:
        return Attributes(self._session, self.name)

    def __getitem__(self, name: str) -> Any:
        """An `Array` or a `Group`."""
        path = self._path(name)
        try:
            if path:
                return find(self._session, path)
        except errors.NotFoundError:
            if path not in self._session.description()["groups"]:
                raise
        return Group(self._session, path)

    def __contains__(self, name: object) -> bool:
        description = self._session.description()
        return isinstance(name, str) and any(self._path(name) in description[kind] for kind in ["arrays", "groups"])

    def __iter__(self) -> Iterator[str]:
        return iter(self._members("arrays") + self._members("groups"))

    def __len__(self) -> int:
        return len(self._members("arrays")) + len(self._members("groups"))

    def __bool__(self) -> bool:
        return self._session.is_open

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and (self._session, self.name) == (other._session, other.name)

    def __hash__(self) -> int:
        return hash((self._session, self.name))

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (Dataset(self._session), self.name)

    def __repr__(self) -> str:
        return f"<pantile.Group {self.name!r}>"

    def create_group(self, name: str) -> "Group":
        """Does nothing where it exists."""
        self._session.change("define_group", self._session, self._path(name))
        return Group(self._session, self._path(name))

    def create_array(
        self,
        name: str | None,
        shape: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        dims: Sequence[str | None] | None = None,
        data: ArrayLike | None = None,
        **options: Any,
    ) -> Array:
        """Without a name, the dataset is this one bare array. A first axis of length 0 announces steps.

        `data` is all of its cells, the same on all ranks, and gives the shape and the type where those are left out.
        """
        with self._engine.checking():
            if dtype is not None and isinstance(data, list | tuple):
                data = _transfer.from_python(data, np.dtype(dtype))
            cells = None if data is None else np.asanyarray(data)
            lengths = _lengths(shape, cells)
            code = type_code(np.dtype(cells.dtype if dtype is None and cells is not None else dtype).newbyteorder("="))
            path = None if name is None else self._path(name)
            arguments = path, code, len(lengths), int64s(lengths), _names(dims, len(lengths))
            text, handle = spell(options), c_void_p()
        self._session.change("define", self._session, *arguments, text, byref(handle))
        array = Array(self._session, handle)
        if cells is not None:
            array.write(cells)
        return array

    def copy(self, source: Array, name: str | None, **options: Any) -> Array:
        """Stores an array or a view of the same context, with its names and attributes, within the memory budget."""
        check_source(source, self._engine)
        path, handle = None if name is None else self._path(name), c_void_p()
        self._session.change("define_like", self._session, path, source._handle, spell(options), byref(handle))
        array = Array(self._session, handle)
        array.copy_from(source)
        return array

    def table(self, columns: Sequence[str] | None = None, **options: Any) -> Table:
        """These arrays of one dimension, or all of the group's, as the columns of a table."""
        names = self._members("arrays") if columns is None else [columns] if isinstance(columns, str) else columns
        paths = [self._path(name) for name in names]
        return Table([find(self._session, path) for path in paths], options)

    def rewind(self, steps: int, dim: str) -> None:
        """Cuts the arrays in and below this group to at most `steps` along a dimension, in one commit."""
        self._session.change("rewind", self._session, self.name, dim, int64(steps))


def _lengths(shape: ArrayLike | None, cells: NDArray[Any] | None) -> tuple[int, ...]:
    if shape is None:
        if cells is None:
            raise TypeError("an array needs a shape, or data")
        return cells.shape
    lengths = tuple(map(operator.index, np.atleast_1d(shape).tolist()))
    if cells is not None and cells.shape != lengths:
        raise ValueError(f"the data has the shape {cells.shape}, and the array {lengths}")
    return lengths


def _names(dims: Sequence[str | None] | None, ndim: int) -> Any:
    if dims is None:
        return None
    names = [dims] if isinstance(dims, str) else list(dims)
    if len(names) != ndim:
        raise ValueError(f"an array of {ndim} dimensions cannot have the names {names}")
    return (c_char_p * ndim)(*(None if name is None else encoded(name) for name in names))


class Dataset(Group):
    """The root group. A `with` block commits at its end, and after an exception discards what was not committed."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "")

    @property
    def context(self) -> Context:
        return self._session.context

    @property
    def uri(self) -> str:
        """Without any password or query."""
        return str(self._session.description()["uri"])

    @property
    def mode(self) -> Mode:
        return self._session.mode

    @property
    def format(self) -> str:
        return str(self._session.description()["format"])

    @property
    def array(self) -> Array:
        """Its only array, not counting coordinates."""
        return find(self._session, "")

    def describe(self) -> dict[str, Any]:
        """What `pantile info --json` prints."""
        return dict(json.loads(self._engine.text("describe", self._session)))

    def commit(self) -> None:
        """Makes new arrays, shapes and attributes visible together, and durable."""
        self._session.change("commit", self._session)

    def rollback(self) -> None:
        """Goes back to the arrays, shapes and attributes of the last commit."""
        self._session.change("rollback", self._session)

    def pending(self) -> int:
        """Moves background output on, and gives the number of commits that are not yet durable."""
        count = c_int32()
        self._engine.call("test", self._session, byref(count))
        return count.value

    def wait(self) -> None:
        """Returns when all background output is durable."""
        self._engine.call("wait", self._session)

    def history(self) -> list[dict[str, Any]]:
        """A TileDB array's commits, oldest first. The option `at` opens it as of a commit's `time`."""
        return list(json.loads(self._engine.text("history", self._session))["commits"])

    def _upkeep(self, call: str, options: Mapping[str, Any]) -> list[str]:
        report = c_char_p()
        with self._engine.locked():
            self._session.change(call, self._session, spell(options), byref(report))
            return decoded(report.value or b"").splitlines()

    def consolidate(self, **options: Any) -> list[str]:
        """Merges what a TileDB array's commits have stored, and tells what it did."""
        return self._upkeep("consolidate", options)

    def vacuum(self, **options: Any) -> list[str]:
        """Removes what was merged, and tells what it did."""
        return self._upkeep("vacuum", options)

    def write_table(self, rows: _arrow.Stream, **options: Any) -> None:
        """Adds this rank's rows to Parquet or Zarr: a table or stream of pyarrow, Polars, pandas or Pantile."""
        if isinstance(rows, Table) and rows._columns[0]._engine is self._engine and not rows._options:
            with self._engine.locked():
                columns = pointers(column._handle.address() for column in rows._columns)
                self._session.change("table_copy", len(columns), columns, self._session, spell(options))
        else:
            _arrow.write(self._session, rows, spell(options))

    def close(self, commit: bool = True) -> None:
        """Commits, or else discards, what came after the last commit. It is closed even where that fails."""
        session = self._session
        with self._engine.locked():
            if not session.is_open:
                return
            try:
                self._engine.leave(session.number)
                self._engine.agree(f"close {bool(commit)}")
                if session.has_streamed and self._engine.has_peers:
                    self._engine.call("table_check", session)
                if commit and session.mode not in ("r", "guest"):
                    self.commit()
            except BaseException:
                self._let_go(errors.Error)
                raise
            self._let_go(*([] if commit else [errors.StateError]))

    def _let_go(self, *expected: type[errors.Error]) -> None:
        try:
            with suppress(*expected):
                if self._session.is_open:
                    self._engine.call("close", byref(self._session.handle))
        finally:
            self.context._give_back(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            self.close()
        elif self._session.is_open:
            self._close_after(error)

    def _close_after(self, error: BaseException) -> None:
        is_quiet = isinstance(error, SystemExit | GeneratorExit)  # no traceback will tell of a loss
        with self._engine.locked():
            with suppress(errors.Error):
                self._engine.leave(self._session.number, error)
            try:
                self._let_go(*([] if is_quiet else [errors.StateError]))
            except errors.Error as later:  # such as the loss of earlier steps that were still in the background
                error.add_note(f"Closing the dataset failed too: {later}")
                if is_quiet:
                    warnings.warn(f"after {type(error).__name__}: {later}", RuntimeWarning, stacklevel=3)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.mode != "r" or self._engine.comm is not None:
            raise TypeError("only a dataset that is open for reading, without a communicator, can be pickled")
        return _opened_again, (self._session.names, self.context.options | self._session.options)

    def __repr__(self) -> str:
        if not self._session.is_open:
            return "<pantile.Dataset, closed>"
        return f"<pantile.Dataset {self.uri!r} {self.format} mode={self.mode!r}>"


def _opened_again(names: list[str], options: dict[str, Any]) -> Dataset:
    return open(names, "r", **options)
