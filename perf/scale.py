"""The studies of docs/scale.md, which show how Pantile behaves beyond two cores."""

import argparse
import csv
import re
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import scale_hosts
import scale_large
from bench import COMMAND, launcher, run


def planner(build: Path, ranks: list[int]) -> None:
    """the planner's time and memory for one rank of many"""
    print(run(build / "bin" / "planner", *map(str, ranks)), end="")


def count(build: Path, folder: Path, ranks: int, *targets: str) -> tuple[list[dict[str, str]], list[Counter[int]]]:
    """The rows that many_ranks prints, and each rank's messages to each other as Open MPI counts them."""
    line = ["ob1,monitoring" if word == "ob1" else word for word in launcher(ranks)]
    with tempfile.TemporaryDirectory(dir=folder) as place:
        for key, value in {"enable": "1", "enable_output": "3", "filename": f"{place}/sent"}.items():
            line += ["--mca", f"pml_monitoring_{key}", value]
        rows = list(csv.DictReader(run(*line, "--wdir", place, build / "bin" / "many_ranks", *targets).splitlines()))
        reports = [Path(place, f"sent.{rank}.prof").read_text() for rank in range(ranks)]
    pairs = [re.findall(r"^E\t\d+\t(\d+)\t\d+ bytes\t(\d+) msgs", report, re.MULTILINE) for report in reports]
    return rows, [Counter({int(peer): int(number) for peer, number in own}) for own in pairs]


def counts(build: Path, folder: Path, ranks: list[int]) -> None:
    """messages, requests and memory of the busiest rank"""
    runs = [count(build, folder, size, "a.zarr") for size in ranks]
    table = {}
    for rows in zip(*(rows for rows, _ in runs), strict=True):
        for figure in ["requests", "collectives", "messages", "bytes_sent"]:
            table[f"{rows[0]['call']}: {figure}"] = [int(row[figure]) for row in rows]
    for figure in ["peak_memory", "resident_memory"]:
        table[f"{figure} in KiB"] = [int(rows[-1][figure]) // 1024 for rows, _ in runs]
    for size, (_, sent) in zip(ranks, runs, strict=True):
        _, in_setup = count(build, folder, size)
        later = [(whole - setup).total() for whole, setup in zip(sent, in_setup, strict=True)]
        table.setdefault("MPI's messages for init and layouts", []).append(max(own.total() for own in in_setup))
        table.setdefault("MPI's messages for the other calls", []).append(max(later))
    for name, figures in ({"ranks": ranks} | table).items():
        if any(figures):
            print(f"{name:38}" + "".join(f"{figure:10}" for figure in figures))


STUDIES: dict[str, Callable[..., None]] = {
    "planner": planner,
    "counts": counts,
    "hosts": scale_hosts.hosts,
    "large": scale_large.large,
    "fragments": scale_large.fragments,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="perf/run scale", description=__doc__)
    parser.add_argument("--build", type=Path, default=COMMAND.parent.parent, help="the build to measure")
    parser.add_argument("--peers", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help="keeps the inputs for the next run (default: one in /var/tmp)")
    choices = parser.add_subparsers(dest="study", required=True)
    parsers = {name: choices.add_parser(name, help=study.__doc__) for name, study in STUDIES.items()}
    for name, ranks in {"planner": [1000, 10_000, 100_000], "counts": [4, 16, 64], "fragments": [2, 4, 8]}.items():
        parsers[name].add_argument("--ranks", type=int, nargs="+", default=ranks, help="(default: %(default)s)")
    for name, steps in {"hosts": 2048, "large": 90520, "fragments": 90520}.items():
        parsers[name].add_argument("--steps", type=int, default=steps, help="of 72 kB (default: %(default)s)")
    parsers["hosts"].add_argument("--gbits", type=float, nargs="+", default=[10, 1], help="(default: %(default)s)")
    for name in ["hosts", "large"]:
        parsers[name].add_argument("--rounds", type=int, default=3, help="runs of each (default: %(default)s)")

    arguments = vars(parser.parse_args())
    name, peers, kept = arguments.pop("study"), arguments.pop("peers"), arguments.pop("folder")
    arguments["build"] = arguments["build"].resolve()
    with nullcontext(kept) if kept else tempfile.TemporaryDirectory(prefix="pantile-", dir="/var/tmp") as folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        if name != "planner":
            arguments["folder"] = Path(folder).resolve()
        if name == "fragments":
            arguments["peers"] = peers
        STUDIES[name](**arguments)


if __name__ == "__main__":
    main()
