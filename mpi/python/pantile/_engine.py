"""A context of the library, made safe for threads, for the garbage collector, and for an exception on one rank."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import ArgumentError, byref, c_char_p, c_void_p
from typing import TYPE_CHECKING, Any, NoReturn

from . import _native, errors
from ._library import COLLECTIVE, ERRORS, FUNCTIONS, decoded, encoded, failure

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

_SHARED = "_pantile_shared_by"  # on an exception: the engine whose ranks all know of it
_STATUSES: dict[type, int] = {kind: status for status, kind in ERRORS.items()}


def check_communicator(comm: "Comm") -> None:
    from mpi4py import MPI

    if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        raise TypeError(f"comm must be None or an intracommunicator of mpi4py, and is {comm!r}")
    vendor = MPI.get_vendor()[0]
    if (vendor == "Open MPI") != _native.is_for_open_mpi():
        raise errors.StateError(f"mpi4py uses {vendor}, and Pantile was built with another MPI; use one for both")


class Engine:
    """Arguments that are text are encoded, and those with a method `address` are handles that may have ended."""

    def __init__(self, comm: "Comm | None", options: str) -> None:
        self.handle = c_void_p()
        self.comm: Comm | None = None
        self.batch: list[object] | None = None  # what an open batch has to keep alive
        self.opened = 0  # numbers the datasets alike on all ranks
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._depth = 0
        self._garbage: deque[Callable[[], object]] = deque()
        if comm is not None:
            check_communicator(comm)
        self.call("python_init", comm is not None, 0 if comm is None else comm.py2f(), options, byref(self.handle))
        self.comm = None if comm is None else comm.Dup()

    def __del__(self) -> None:
        if self.handle and self.comm is None:  # ranks do not collect garbage at the same time
            self.abandon("finalize", self.handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a context cannot be pickled")

    @property
    def has_peers(self) -> bool:
        return self.comm is not None and self.comm.size > 1

    def address(self) -> int:
        if not self.handle.value:
            raise ValueError("the context is closed")
        return self.handle.value

    def close(self) -> None:
        with self.locked():
            try:
                self.call("finalize", byref(self.handle))
            finally:
                if self.comm is not None:
                    self.comm.Free()
                    self.comm = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        if self._process != os.getpid():
            raise errors.StateError("this was opened before a fork; open it again in the new process")
        with self._lock:
            self._depth += 1
            try:
                yield
            finally:
                try:
                    while self._depth == 1 and self._garbage:
                        self._garbage.popleft()()
                finally:
                    self._depth -= 1

    def discard(self, free: Callable[[], object]) -> None:
        """Runs `free` once no call is in progress. The collector may strike in the middle of one."""
        if self._process != os.getpid():
            return
        self._garbage.append(free)
        if self._lock.acquire(blocking=False):
            try:
                with self.locked():
                    pass
            finally:
                self._lock.release()

    def abandon(self, name: str, handle: c_void_p) -> None:
        """Ends what its user has forgotten. Nothing is committed, since an exception may have cut a step short."""

        def end() -> None:
            try:
                if self.handle:
                    self.call(name, byref(handle))
            except errors.Error as error:
                warnings.warn(f"{error}; use `with`, or call close()", RuntimeWarning, stacklevel=1)

        self.discard(end)

    def ask(self, name: str, *arguments: Any) -> Any:
        """The result of pantile_NAME."""
        with self.locked():
            try:
                return FUNCTIONS[name](*map(_argument, arguments))
            except ArgumentError as error:
                raise TypeError(f"an argument of {name} has the wrong type") from error

    def call(self, name: str, *arguments: Any) -> None:
        """Raises the status of pantile_NAME."""
        with self.locked():
            if status := self.ask(name, *arguments):
                error = failure(name, status)
                if name in COLLECTIVE:
                    setattr(error, _SHARED, id(self))
                raise error

    def make(self, name: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle

    def text(self, name: str, *arguments: Any) -> str:
        text = c_char_p()
        with self.locked():
            self.call(name, *arguments, byref(text))
            return decoded(text.value or b"")

    def from_first_rank(self, text: str) -> str:
        return text if self.comm is None else str(self.comm.bcast(text))

    def agree(self, point: str = "") -> None:
        """Fails where a rank has refused or is elsewhere. Only after that may the ranks talk on `comm`."""
        if self.has_peers and self.batch is None:
            self.call("agree", self, point)

    def leave(self, number: int, error: BaseException | None = None) -> None:
        """Comes before the close of that dataset, or with 0 of the context, which must find the ranks in step.

        It fails each call that other ranks make until they come here too. It then raises if any of them had an error.
        """
        if self.comm is None or not self.has_peers:
            return
        if error is not None:
            self.refuse(error)
        first: errors.Error | None = None
        while True:
            try:
                self.call("agree", self, "leave")
                break
            except errors.Error as failed:
                first = first or failed
        cause = error or first
        numbers, causes = zip(*self.comm.allgather((number, cause and _words(cause))), strict=True)
        if len(set(numbers)) > 1:
            with suppress(errors.Error):
                self.close()
            first = first or errors.MismatchError("the ranks closed different datasets, so their context is closed")
        if first or any(causes):
            raise first or errors.ArgumentError(f"another rank failed: {next(filter(None, causes))}")

    def refuse(self, error: BaseException) -> None:
        """Makes the next collective call fail on all ranks."""
        status = _STATUSES.get(type(error), _STATUSES[errors.ArgumentError])
        self.ask("refuse", self, status, _words(error).encode(errors="replace"))
        setattr(error, _SHARED, id(self))

    def share(self, error: BaseException) -> None:
        """Fails the collective call that the other ranks are making, since this one will not come to it."""
        if self.has_peers and self.batch is None and getattr(error, _SHARED, None) != id(self):
            with self.locked(), suppress(errors.Error):
                self.refuse(error)
                self.agree()

    @contextmanager
    def checking(self, point: str = "") -> Iterator[None]:
        """Around the checks before a collective call, which may fail on some ranks only."""
        try:
            yield
        except Exception as error:
            self.share(error)
            raise
        self.agree(point)


def _words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".replace("\0", " ")


def _argument(value: Any) -> Any:
    if isinstance(value, str):
        return encoded(value)
    return value.address() if hasattr(value, "address") else value
