"""An open dataset's handle, which its groups, arrays and streams keep alive."""

import atexit
import json
import os
import warnings
from collections.abc import Iterable, Mapping
from ctypes import c_void_p
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from weakref import WeakSet

from ._options import spell

if TYPE_CHECKING:
    from ._context import Context

Path: TypeAlias = str | os.PathLike[str]
Uri: TypeAlias = Path | Iterable[Path]
Mode: TypeAlias = Literal["r", "r+", "w", "x", "w-", "a", "guest"]

_MODES = {"r": 0, "x": 1, "w-": 1, "w": 2, "r+": 3, "a": 4, "guest": 5}


def _names(uri: Uri) -> list[str]:
    if hasattr(uri, "read"):
        raise TypeError("a dataset is opened by its path or URL, and not from an open file")
    names = [os.fsdecode(name) for name in ([uri] if isinstance(uri, str | bytes | os.PathLike) else uri)]
    if any("\n" in name for name in names):
        raise ValueError("a dataset's name cannot have a line break; give several files as a list")
    return names


def absolute_names(uri: Uri) -> list[str]:
    """Those by which a process in another folder finds it."""
    return [name if "://" in name else os.path.abspath(name) for name in _names(uri)]


class Session:
    def __init__(self, context: "Context", uri: Uri, mode: Mode, options: Mapping[str, Any]) -> None:
        self.handle = c_void_p()
        self.context, self.engine = context, context._engine
        self.mode, self.options = mode, dict(options)
        self.has_streamed = False
        self._description: dict[str, Any] | None = None
        with self.engine.checking():
            if mode not in _MODES:
                raise ValueError(f"the mode must be one of {', '.join(_MODES)}, and is {mode!r}")
            names, text = _names(uri), spell(options)
        self.handle = self.engine.make("open", self.engine, "\n".join(names), _MODES[mode], text)
        self.engine.opened += 1
        self.number, self.names = self.engine.opened, absolute_names(names)
        if mode != "r":
            _writers.add(self)

    def __del__(self) -> None:
        self.abandon()

    def abandon(self) -> None:
        if self.is_open and self.engine.comm is None:
            self.engine.abandon("close", self.handle)
        elif self.is_open and self.mode != "r":
            words = "a dataset on a communicator was never closed, so it ends at its last durable commit"
            warnings.warn(f"{words}; use `with`, or call close()", RuntimeWarning, stacklevel=1)

    @property
    def is_open(self) -> bool:
        return bool(self.handle and self.engine.handle)

    def address(self) -> int:
        if not self.is_open:
            raise ValueError("the dataset is closed")
        return self.handle.value or 0

    def description(self) -> dict[str, Any]:
        with self.engine.locked():
            if self._description is None or not self.is_open:
                self._description = json.loads(self.engine.text("describe", self))
            return self._description

    def change(self, name: str, *arguments: Any) -> None:
        """A call after which the description may be another."""
        with self.engine.locked():
            self._description = None
            self.engine.call(name, *arguments)


_writers: WeakSet[Session] = WeakSet()


@atexit.register
def _abandon_writers() -> None:
    """Python need not collect what is left at its exit, as when a daemon thread runs."""
    for session in list(_writers):
        session.abandon()
