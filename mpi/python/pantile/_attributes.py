"""Attributes as a mapping."""

import json
from collections.abc import Iterator, MutableMapping
from typing import Any

import numpy as np

from ._library import TYPE_CODES, for_c
from ._session import Session


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray) and value.dtype.char not in "mMgG":
        return value.tolist()
    raise TypeError(f"an attribute cannot hold {type(value).__name__}; it takes numbers, text, lists and dicts")


def _check_integer(digits: str) -> None:
    if not -(1 << 63) <= int(digits) < 1 << 64:  # it would be stored as a float
        raise OverflowError(f"an attribute's integers must fit 64 bits; store {digits} as text")


def _as_json(value: Any) -> str:
    text = json.dumps(value, default=_plain)
    json.loads(text, parse_int=_check_integer)
    return text


def _typed(value: Any, type_name: str | None) -> Any:
    if type_name is None:
        return value
    if np.dtype(type_name).kind == "c":  # each is a pair of parts
        return (np.array(value, float) @ [1, 1j]).astype(type_name)[()]
    return np.array(value, type_name)[()]


class Attributes(MutableMapping[str, Any]):
    """Of a group or an array. NumPy's numbers keep their type, and everything else is stored as JSON."""

    def __init__(self, session: Session, path: str) -> None:
        self._session, self._path = session, path

    def _load(self, key: str | None) -> Any:
        return json.loads(self._session.engine.text("attribute_get_json", self._session, self._path, key))

    def _node(self) -> dict[str, Any]:
        description = self._session.description()
        return dict(description["arrays"].get(self._path) or description["groups"].get(self._path) or {})

    def __getitem__(self, key: str) -> Any:
        if not isinstance(key, str) or not self._node():
            raise KeyError(key)
        return _typed(self._load(key), self._node().get("attribute_types", {}).get(key))

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._node().get("attributes", {})))

    def __len__(self) -> int:
        return len(self._node().get("attributes", {}))

    def __setitem__(self, key: str, value: Any) -> None:
        session = self._session
        with session.engine.checking():
            if not isinstance(key, str):
                raise TypeError(f"an attribute's key must be text, and is {key!r}")
            numbers = np.asarray(value) if isinstance(value, np.generic | np.ndarray) else np.empty((0, 0))
            dtype = numbers.dtype.newbyteorder("=")
            is_typed = numbers.ndim <= 1 and dtype in TYPE_CODES and dtype.kind != "b" and not np.ma.is_masked(value)
            text = None if is_typed else _as_json(value)
        if is_typed:
            numbers = for_c(numbers, dtype)
            session.change(
                "attribute_set_numbers", session, self._path, key, TYPE_CODES[dtype], numbers.size, numbers.ctypes
            )
        else:
            session.change("attribute_set_json", session, self._path, key, text)

    def __delitem__(self, key: str) -> None:
        self[key]  # for its KeyError
        self._session.change("attribute_set_json", self._session, self._path, key, None)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a dict."""
        return dict, (dict(self),)

    def __repr__(self) -> str:
        return repr(dict(self))
