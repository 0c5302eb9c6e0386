"""CSV files that survive a spreadsheet, in any locale."""

from __future__ import annotations

import codecs
import csv
import io
import math
import os
import re
from collections.abc import Collection
from pathlib import Path

from . import Refusal

STAGES = ["plan", "fetch", "decode", "reduce", "pack", "encode", "store", "commit", "wait"]
FORMULA = r"'*[=+\-@\t\r]"
BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
OTHER_MARK = {".": ",", ",": "."}

Record = dict[str, str]


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def write_table(path: Path, columns: list[str], records: list[Record]) -> None:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        for record in records:
            writer.writerow({name: "'" * bool(re.match(FORMULA, cell)) + cell for name, cell in record.items()})
    draft.replace(path)


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def repeats(header: list[str], row: list[str]) -> bool:
    """As where files were joined."""
    return all(column_name(cell) == name for name, cell in zip(header, row))


def parse_number(text: str, mark: str) -> float | None:
    """With this decimal mark, and the other one or blanks between thousands."""
    point, group = re.escape(mark), f"[{OTHER_MARK[mark]}'\\s]"
    if not re.fullmatch(rf"\+?(?=.?\d)(\d*|[1-9]\d?\d?({group}\d\d\d)+)({point}\d*)?([eE][+-]?\d+)?", text):
        return None
    number = float(re.sub(group, "", text).replace(mark, "."))
    return number if math.isfinite(number) else None


class Table:
    """Rows by their line, with `numbers` apart from text. Lines above the header are passed over."""

    def __init__(self, path: Path, needed: Collection[str], numbers: Collection[str]) -> None:
        self.path, self.delimiter = path, ","
        self.records = self.read(needed)
        cells = {
            (line, name): record[name]
            for line, record in self.records.items()
            for name in numbers
            if record.get(name, "").lower() not in BLANK
        }
        self.numbers: dict[int, dict[str, float]] = {line: {} for line in self.records}
        for (line, name), number in self.parse(cells).items():
            self.numbers[line][name] = number

    def read(self, needed: Collection[str]) -> dict[int, Record]:
        raw = self.path.read_bytes()
        is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if is_wide else "utf-8-sig", "backslashreplace")
        for self.delimiter in ",;\t":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=self.delimiter, skipinitialspace=True)
            try:
                names = (list(map(column_name, row)) for row in reader)
                header = next((each for each in names if set(needed) <= set(each)), None)
                if header:
                    rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
                    return {line: self.record(line, header, row) for line, row in rows if not repeats(header, row)}
            except csv.Error as cause:
                raise Refusal(f"{self.path}, line {reader.line_num}: {cause}; is it a CSV file?") from None
        raise Refusal(f"{self.path} is no CSV file with the columns {' and '.join(needed)}")

    def record(self, line: int, names: list[str], row: list[str]) -> Record:
        if "".join(row[len(names) :]).strip():
            raise Refusal(f"{self.path}, line {line}: {len(row)} cells, but the header has {len(names)}")
        return {
            name: re.sub(f"^'(?={FORMULA})", "", cell).replace("\xa0", " ").strip() for name, cell in zip(names, row)
        }

    def parse(self, cells: dict[tuple[int, str], str]) -> dict[tuple[int, str], float]:
        """A file has one decimal mark, which some cell has to settle."""
        readings: dict[str, dict[tuple[int, str], float]] = {".": {}, ",": {}}
        for (line, name), text in cells.items():
            numbers = {mark: parse_number(text, mark) for mark in readings}
            readings = {mark: readings[mark] for mark in readings if numbers[mark] is not None}
            if not readings:
                is_number = any(parse_number(text, mark) is not None for mark in OTHER_MARK)
                cause = "has another decimal mark than those above it" if is_number else "is no plain number from 0"
                raise Refusal(f"{self.path}, line {line}: {name} is {text!r}, which {cause}")
            for mark, reading in readings.items():
                reading[line, name] = numbers[mark] or 0.0
        for (line, name), text in cells.items() if len(readings) == 2 else []:
            # Between commas, only a quoted cell can have a decimal comma.
            if readings["."][line, name] != readings[","][line, name] and ("," in text or self.delimiter != ","):
                raise Refusal(f"{self.path}, line {line}: {name} is {text!r}, which may be thousands; add a decimal")
        return next(iter(readings.values()))
