"""Contexts: ranks, threads and budgets."""

import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from . import _layout, errors
from ._engine import Engine, check_communicator
from ._layout import Halo, Layout
from ._options import spell
from ._session import Mode, Session, Uri

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

    from ._dataset import Dataset


class Context:
    """Ranks with their threads and budgets, which its datasets share. Its calls run one at a time.

    With a communicator, all calls that move cells or change a dataset are collective.
    """

    def __init__(self, comm: "Comm | None" = None, **options: Any) -> None:
        self.options = options
        self._engine = Engine(comm, spell(options))
        self._borrowers: int | None = None  # of a context that `pantile.open` made, the open datasets

    def open(self, uri: Uri, mode: Mode = "r", **options: Any) -> "Dataset":
        """As `pantile.open`, within this context's budgets."""
        from ._dataset import Dataset

        with self._engine.locked():
            session = Session(self, uri, mode, options)
            if self._borrowers is not None:
                self._borrowers += 1
        return Dataset(session)

    def box(self, start: ArrayLike, count: ArrayLike, halo: Halo = 0, **options: Any) -> Layout:
        """This rank's block. `halo` is as the widths of `numpy.pad`: cells of the buffer that are left alone."""
        return _layout.of_boxes(self._engine, [start], [count], np.size(count), halo, options, single=True)

    def boxes(self, ndim: int, starts: ArrayLike, counts: ArrayLike, halo: Halo = 0, **options: Any) -> Layout:
        """Any number of blocks, each with a buffer of its own."""
        return _layout.of_boxes(self._engine, starts, counts, ndim, halo, options, single=False)

    def indices(
        self, shape: Sequence[int], indices: ArrayLike, first_axis: int = 0, axes: int = 1, **options: Any
    ) -> Layout:
        """This rank's cells of a mesh. `axes` axes from `first_axis` on are numbered as one; negative is no cell."""
        return _layout.of_indices(self._engine, shape, indices, first_axis, axes, options)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Runs the calls of `read`, `write` and `append` in the block as one operation, at its end."""
        engine = self._engine
        with engine.locked():
            engine.call("batch_begin", engine)
            engine.batch = []
            try:
                yield
            except BaseException as error:
                engine.refuse(error)
                with suppress(errors.Error):
                    engine.call("batch_end", engine)
                raise
            else:
                engine.call("batch_end", engine)
            finally:
                engine.batch = None

    def counter(self, name: str) -> float:
        """One of this rank's counters or budgets."""
        value: float = self._engine.ask("counter", self._engine, name)
        if value < 0:
            raise KeyError(name)
        return value

    def statistics(self) -> dict[str, Any]:
        """All ranks' counters, as the command's `--stats` writes them."""
        engine = self._engine
        with engine.locked():
            return dict(json.loads(engine.from_first_rank(engine.text("statistics", engine, "json"))))

    def close(self) -> None:
        """Closes its datasets too, without a commit."""
        self._close(None)

    def _close(self, error: BaseException | None) -> None:
        with self._engine.locked():
            try:
                self._engine.leave(0, error)
            finally:
                self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        with nullcontext() if error is None else suppress(errors.Error):
            self._close(error)

    def _give_back(self, datasets: int) -> None:
        """Ranks must end a context together, so they cannot leave that to the collector."""
        if self._borrowers is not None and self._engine.comm is not None:
            self._borrowers -= datasets
            if not self._borrowers:
                self._engine.close()


_alone: WeakValueDictionary[tuple[int, str], Context] = WeakValueDictionary()
_lending = threading.Lock()


@cache
def _attribute_key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval()


def _lent_on(comm: "Comm") -> Any:
    check_communicator(comm)
    if comm.Get_attr(_attribute_key()) is None:
        comm.Set_attr(_attribute_key(), {})
    return comm.Get_attr(_attribute_key())


def borrow(comm: "Comm | None", options: Mapping[str, Any]) -> Context:
    """Datasets with the same ranks and budgets share a context, so that the budgets hold for all of them together."""
    with _lending if comm is None else nullcontext():
        # Budgets may differ between ranks, which must still all find a context or all make one.
        lent, key = (_alone, (os.getpid(), spell(options))) if comm is None else (_lent_on(comm), (0, ""))
        context: Context | None = lent.get(key)
        if context is None or not context._engine.handle:
            context = lent[key] = Context(comm, **options)
            context._borrowers = 0
            return context
    with context._engine.checking():
        if options and spell(options) != spell(context.options):
            raise ValueError("this communicator has open datasets with other budgets; use a pantile.Context")
    return context
