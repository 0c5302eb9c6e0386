"""The rows that a report shows, and how they group into sections and curves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from . import Refusal
from .table import STAGES, Record, Table, printable

NUMBERS = ["ranks", "threads", "io_threads", "seconds", "slowest_seconds", "megabytes", "stored_megabytes"]
NUMBERS += [f"{stage}_seconds" for stage in STAGES]
COMPUTING = [f"{stage}_seconds" for stage in ["decode", "reduce", "pack", "encode"]]
MOVING = ["bytes_fetched", "bytes_stored"]
TRAITS = {"tool": "{}", "format": "{}", "tile": "tile {}", "codec": "codec {}", "store": "{}"}
TRAITS |= {"threads": "threads {}", "io_threads": "I/O threads {}"}

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass
class Row:
    text: Record
    numbers: dict[str, float]
    work: list[float] = field(default_factory=list)
    """Each rank's seconds of computing."""
    traffic: list[float] = field(default_factory=list)
    """Each rank's bytes from and to the store."""
    label: str = ""
    """What sets its curve apart in its section."""

    def __getitem__(self, name: str) -> str:
        return self.text.get(name, "")

    @property
    def ok(self) -> bool:
        return self["status"] == "ok"

    @property
    def is_ours(self) -> bool:
        return self["tool"] == "Pantile"

    @property
    def ranks(self) -> int:
        return int(self.numbers.get("ranks", 1))

    @property
    def seconds(self) -> float:
        return self.numbers["seconds"]

    @property
    def throughput(self) -> float | None:
        return self.numbers.get("megabytes", 0) / self.seconds or None

    def efficiency(self, base: Row) -> float:
        """Throughput for each rank, beside that of `base`."""
        if self.throughput and base.throughput:
            return self.throughput / self.ranks / (base.throughput / base.ranks)
        return base.seconds / self.seconds * (1 if self["scaling"] == "weak" else base.ranks / self.ranks)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def imbalance(values: list[float]) -> float | None:
    return max(values) * len(values) / sum(values) if sum(values) else None


def make_row(where: str, text: Record, numbers: dict[str, float]) -> Row:
    text["status"] = text.get("status", "").lower() or "ok"
    text["scaling"] = text.get("scaling", "").lower()
    text["tool"] = "Pantile" if text.get("tool", "").lower() in ["", "pantile"] else text["tool"]
    text |= {name: f"{numbers[name]:g}" if name in numbers else "" for name in ["threads", "io_threads"]}
    row = Row(text, numbers)
    if not row["step"] or (row.ok and not numbers.get("seconds")):
        raise Refusal(f"{where}: a row needs a step, and seconds above 0 or a status such as failed")
    if row.ranks < 1 or row.ranks != numbers.get("ranks", 1):
        raise Refusal(f"{where}: ranks is {text['ranks']!r}, which is no whole number from 1")
    return row


def read_rows(path: Path) -> list[Row]:
    table = Table(path, ["step", "seconds"], NUMBERS)
    rows = [make_row(f"{path}, line {line}", text, table.numbers[line]) for line, text in table.records.items()]
    runs = {(row["study_id"], row["run"]): row for row in rows if row["run"]}
    if runs and path.with_name("ranks.csv").exists():
        ranks = Table(path.with_name("ranks.csv"), ["study_id", "run", "rank"], ["rank", *COMPUTING, *MOVING])
        for line, numbers in sorted(ranks.numbers.items(), key=lambda item: item[1].get("rank", 0)):
            if row := runs.get((ranks.records[line].get("study_id", ""), ranks.records[line].get("run", ""))):
                row.work.append(sum(numbers.get(name, 0) for name in COMPUTING))
                row.traffic.append(sum(numbers.get(name, 0) for name in MOVING))
    return rows


def complete_peers(rows: list[Row]) -> None:
    """What a peer's row leaves out is as in Pantile's rows of that step, where those agree."""
    ours = grouped([row for row in rows if row.is_ours], lambda row: row["step"].lower())
    for row in rows:
        alike = [] if row.is_ours else ours.get(row["step"].lower(), [])
        for name in ["step", "scaling", "data"]:
            values = {other[name] for other in alike}
            if len(values) == 1 and (name == "step" or not row[name]):
                row.text[name] = values.pop()
            alike = [other for other in alike if not row[name] or other[name] == row[name]]
        sizes = {other.numbers.get("megabytes") for other in alike if other.ranks == row.ranks and other.ok}
        if len(sizes) == 1 and (size := sizes.pop()):
            row.numbers.setdefault("megabytes", size)


def shorten(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


def label_curves(rows: list[Row]) -> None:
    """Studies that differ only in their ranks make one curve, and those that repeat a run make one each."""
    tools = grouped(rows, lambda row: row["tool"])
    for own in tools.values():
        varying = [name for name in TRAITS if len({row[name] for row in own}) > 1]
        for row in own:
            names = ["tool", *varying] if len(tools) > 1 or not varying else varying
            row.label = ", ".join(TRAITS[name].format(row[name]) for name in names if row[name])
        for name in ["study", "study_id"]:
            twins = grouped(own, lambda row: (row.label, row["step"], row.ranks)).values()
            if any(len({row[name] for row in each}) > 1 for each in twins):
                for row in own:
                    row.label = ", ".join(filter(None, [row.label, row[name]]))


def curves(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Of one step: the best row at each number of ranks, by label."""
    result = {}
    for label, own in grouped([row for row in rows if row.ok], lambda row: row.label).items():
        points = grouped(own, lambda row: row.ranks)
        result[label] = [min(points[ranks], key=lambda row: row.seconds) for ranks in sorted(points)]
    return result


def contests(rows: list[Row]) -> dict[str, list[Row]]:
    """Each peer's best row after Pantile's, by step and store, on the most ranks on which both ran."""
    steps = list(dict.fromkeys(row["step"] for row in rows))
    rows = sorted((row for row in rows if row.ok), key=lambda row: (steps.index(row["step"]), -row.ranks, row.seconds))
    ranks_vary = len({row.ranks for row in rows}) > 1
    places = {row["store"] for row in rows if row.is_ours}
    found: dict[str, list[Row]] = {}
    for (step, _, store), own in grouped(rows, lambda row: (row["step"], row["tool"], row["store"])).items():
        ours = [
            row
            for row in rows
            if row.is_ours and row["step"] == step and (row["store"] == store or not store or places == {""})
        ]
        pairs = ([best, peer] for peer in own if not peer.is_ours for best in ours if best.ranks == peer.ranks)
        if pair := next(pairs, None):
            ranks = f", on {pair[0].ranks} rank{'s' * (pair[0].ranks > 1)}" * ranks_vary
            found.setdefault(step + ranks + f", in {store}" * bool(store and len(places) > 1), pair[:1]).append(pair[1])
    return {title: [ours, *sorted(peers, key=lambda row: row.seconds)] for title, (ours, *peers) in found.items()}


def read_sections(paths: list[Path]) -> dict[tuple[str, str], list[Row]]:
    """By scaling and data."""
    rows = [row for path in paths for row in read_rows(path)]
    if not rows:
        raise Refusal(f"{', '.join(map(str, paths))}: there are no rows below the header")
    complete_peers(rows)
    sections = grouped(rows, lambda row: (row["scaling"], row["data"]))
    for section in sections.values():
        label_curves(section)
    return sections
