"""What a study works on: a generated field, or one of the user's arrays."""

from __future__ import annotations

import argparse
import glob
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from . import Refusal
from .command import Command
from .options import Shape


@dataclass(frozen=True)
class Data:
    label: str
    shape: Shape
    """In a weak study, that of one rank."""
    type: str
    source: str = ""
    var: str = ""
    format: str = ""

    def shape_on(self, ranks: int, weak: bool) -> Shape:
        return (self.shape[0] * ranks, *self.shape[1:]) if weak else self.shape


def spell(shape: Shape, between: str = "x") -> str:
    """A spreadsheet would take 64,256,256 for a number."""
    return between.join(map(str, shape))


def cube_of(size: int, cell_type: str, ndim: int) -> Shape:
    """Powers of two, but for the first axis, which makes up the size."""
    cells = max(1, size * 8 // int(re.sub(r"\D", "", cell_type) or 8))
    edge = 1 << round(math.log2(cells) / ndim)
    return (max(1, round(cells / edge ** (ndim - 1))), *[edge] * (ndim - 1))


def is_remote(uri: str) -> bool:
    return bool(re.match(r"(?!file:)[A-Za-z][A-Za-z0-9]*://", uri))


def absolute(uri: str) -> str:
    if is_remote(uri):
        return uri
    path = str(Path(unquote(uri[7:]) if uri.startswith("file://") else uri).absolute())
    return os.path.realpath(path) if "\n" in path else path


def seen_from(folder: str, uri: str) -> str:
    """Pantile takes a name with a newline for a list, so a folder with one is reached from inside."""
    name = "./" + os.path.relpath(uri, folder) if "\n" in uri and not is_remote(uri) else uri
    if "\n" in name:
        raise Refusal(f"pantile would take {uri} for a list of files; give a link to it that has no newline")
    return name


def check_apart(source: str, places: list[str]) -> None:
    """A study writes in `places`, and so none may be in a source."""
    homes = [source] if is_remote(source) else [os.path.realpath(path) for path in [source, *glob.glob(source)]]
    for place in places:
        real = place if is_remote(place) else os.path.realpath(place)
        if any(f"{real}/".startswith(home.rstrip("/") + "/") for home in homes):
            raise Refusal(f"{place} lies in the source {source}, which a study does not change")


def generated(given: argparse.Namespace) -> Data:
    if bool(given.size) == bool(given.shape) or given.var:
        raise Refusal("give one of --size, --shape and --sources; --var is for --sources")
    cell_type = given.type or "float32"
    shape = given.shape or cube_of(given.size, cell_type, 3)
    return Data(f"generated {cell_type} {spell(shape)}{' a rank' * given.weak}", shape, cell_type)


def choose_array(described: Any, var: str | None) -> str:
    arrays = {name: len(array.get("shape", [])) for name, array in described["arrays"].items()}
    most = max(arrays.values(), default=0)
    names = [name for name, ndim in arrays.items() if (name == var.strip("/") if var else ndim == most)]
    if len(names) != 1:
        raise Refusal(f"name an array of {described['uri']} with --var: it has {', '.join(arrays)}")
    if not arrays[names[0]]:
        raise Refusal(f"{described['uri']} has a single value, which ranks cannot share")
    return str(names[0])


def from_source(given: argparse.Namespace, command: Command, source: str, scratch: Path) -> Data:
    seen_from(os.getcwd(), absolute(source))
    described = command.describe(source, scratch)
    var = choose_array(described, given.var)
    array, label = described["arrays"][var], f"{described['uri']} {var}".strip()
    shape = tuple(array["shape"])
    if given.weak:
        if shape[0] < max(given.ranks):
            raise Refusal(f"the first axis of {label} has {shape[0]} cells, too few for {max(given.ranks)} ranks")
        shape = (shape[0] // max(given.ranks), *shape[1:])
        label += f", {spell(shape)} a rank"
    return Data(label, shape, array["type"], absolute(source), var, described["format"])


def choose_data(given: argparse.Namespace, command: Command, scratch: Path) -> list[Data]:
    if not given.sources:
        return [generated(given)]
    if given.size or given.shape or given.type:
        raise Refusal("--size, --shape and --type describe a generated field, and do not go with --sources")
    if given.weak and "--select" in command.flags:
        raise Refusal("a weak study selects a part of each source itself, and so takes no --select")
    return [from_source(given, command, source, scratch) for source in given.sources]
