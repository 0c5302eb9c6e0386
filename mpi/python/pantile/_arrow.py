"""Streams of rows across the Arrow PyCapsule interface, in both directions."""

import errno
from collections.abc import Sequence
from contextlib import suppress
from ctypes import CFUNCTYPE, POINTER, Structure, addressof, c_char_p, c_int, c_int64, c_void_p, memmove, sizeof
from typing import Any, Protocol

from . import _native, errors
from ._library import pointers
from ._session import Session


class Stream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class _Schema(Structure):
    _fields_ = (
        *((name, c_char_p) for name in ["format", "name", "metadata"]),
        *((name, c_int64) for name in ["flags", "n_children"]),
        ("children", POINTER(c_void_p)),
        *((name, c_void_p) for name in ["dictionary", "release", "private_data"]),
    )


class _Batch(Structure):
    _fields_ = (
        *((name, c_int64) for name in ["length", "null_count", "offset", "n_buffers", "n_children"]),
        ("buffers", c_void_p),
        ("children", POINTER(c_void_p)),
        *((name, c_void_p) for name in ["dictionary", "release", "private_data"]),
    )


class _Stream(Structure):
    _fields_ = (
        ("get_schema", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_next", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_last_error", CFUNCTYPE(c_char_p, c_void_p)),
        *((name, c_void_p) for name in ["release", "private_data"]),
    )

    def fetch(self, method: str, place: int) -> None:
        if code := getattr(self, method)(addressof(self), place):
            words = (self.get_last_error(addressof(self)) or b"the stream of rows failed").decode(errors="replace")
            raise (errors.BudgetError if code == errno.ENOMEM else errors.StoreError)(words)


def _release(struct: _Schema | _Batch | _Stream) -> None:
    if struct.release:
        CFUNCTYPE(None, c_void_p)(struct.release)(addressof(struct))


def _keep_first_child(parent: _Schema | _Batch) -> None:
    kind = type(parent)
    inside = kind.from_address(parent.children[0])
    child = kind.from_buffer_copy(inside)
    inside.release = None
    _release(parent)
    memmove(addressof(parent), addressof(child), sizeof(kind))


class _Source:
    """The library's stream, behind its context's lock. The capsule's stream calls `schema` and `next`."""

    def __init__(self, session: Session, as_column: bool) -> None:
        self.session, self.as_column = session, as_column
        self.stream = _Stream()
        self.has_ended = False

    def __del__(self) -> None:
        stream = self.stream
        self.session.engine.discard(lambda: _release(stream))

    def schema(self, place: int) -> None:
        with self.session.engine.locked():
            self.stream.fetch("get_schema", place)
        if self.as_column:
            _keep_first_child(_Schema.from_address(place))

    def next(self, place: int) -> None:
        batch, engine = _Batch.from_address(place), self.session.engine
        batch.release = None
        with engine.locked():
            try:
                self.stream.fetch("get_next", place)
            finally:
                # That call is collective, so ranks make it when they close the dataset.
                if not batch.release and not self.has_ended and not engine.has_peers and self.session.is_open:
                    self.has_ended = True
                    engine.call("table_check", self.session)
        if self.as_column and batch.release:
            _keep_first_child(batch)


def export(session: Session, columns: Sequence[Any], options: str, as_column: bool = False) -> object:
    source = _Source(session, as_column)
    with session.engine.locked():
        handles = pointers(column.address() for column in columns)
        session.engine.call("table_stream", len(handles), handles, options, addressof(source.stream))
        session.has_streamed = True
    return _native.stream_capsule(source)


def write(session: Session, rows: Stream, options: str) -> None:
    engine = session.engine
    with engine.checking():
        if not hasattr(rows, "__arrow_c_stream__"):
            raise TypeError(f"a {type(rows).__name__} is no table; it has no __arrow_c_stream__")
        capsule = rows.__arrow_c_stream__()
        stream = _Stream.from_address(_native.address_in(capsule, "arrow_array_stream"))
    if engine.has_peers:
        session.change("table_append_stream", session, addressof(stream), options)
    else:
        _write_in_batches(session, stream, options)


def _write_in_batches(session: Session, stream: _Stream, options: str) -> None:
    """Without the lock in between, since the stream may be fed from this context by other threads."""
    schema, batch = _Schema(), _Batch()
    stream.fetch("get_schema", addressof(schema))
    try:
        session.change("table_append", session, addressof(schema), None, options)
        while _take(session, stream, schema, batch):
            session.change("table_append", session, addressof(schema), addressof(batch), options)
            _release(batch)
    finally:
        _release(batch)
        _release(schema)


def _take(session: Session, stream: _Stream, schema: _Schema, batch: _Batch) -> bool:
    try:
        stream.fetch("get_next", addressof(batch))
    except BaseException as error:
        batch.release = None
        with session.engine.locked(), suppress(errors.Error):  # a failed write, so that a part cannot be committed
            session.engine.refuse(error)
            session.change("table_append", session, addressof(schema), None, None)
        raise
    return bool(batch.release)
