"""The options of a new study."""

from __future__ import annotations

import argparse
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from typing import Any

from .schedulers import SCHEDULERS

STEPS = ["write", "read", "reduce"]
SUFFIXES = {"zarr": "zarr", "netcdf4": "nc", "hdf5": "h5", "tiledb": "tiledb", "npy": "npy"}
REDUCTIONS = ["sum", "mean", "min", "max", "count", "var", "std"]
PASSED_FLAGS = (
    "Flags after -- go to the steps of `pantile bench` that take them. In them {run} is a path of the run's own, as in:"
    " -- --memory 256MiB --trace {run}.trace.json"
)

Shape = tuple[int, ...]


def whole(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,7}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number below ten million")
    return int(text)


def count(text: str) -> int:
    if not whole(text):
        raise argparse.ArgumentTypeError("0 is too few")
    return int(text)


def size(text: str) -> int:
    """As the library takes them: 1G, 1GB and 1GiB are the same."""
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([kmgt])(?:i?b)?", text.strip().lower())
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is no size such as 256MiB or 1.5TiB")
    return int(float(match[1]) * 1024 ** (1 + "kmgt".index(match[2])))


def shape(text: str) -> Shape:
    lengths = [length.strip() for length in re.split("[,x]", text)]
    if not all(re.fullmatch(r"[1-9][0-9]{0,17}", length) for length in lengths):
        raise argparse.ArgumentTypeError(f"{text!r} is no shape such as 64,64,64")
    return tuple(map(int, lengths))


def tile(text: str) -> Shape | int | None:
    return None if text == "default" else size(text) if text[-1:].isalpha() else shape(text)


def duration(text: str) -> str:
    """The one form that Slurm and PBS read alike."""
    if not re.fullmatch(r"[0-9]+:[0-5][0-9]:[0-5][0-9]", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not hours:minutes:seconds, such as 0:30:00")
    return text


def one_of(names: Collection[str]) -> Callable[[str], str]:
    def chosen(text: str) -> str:
        if text not in names:
            raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(names)}")
        return text

    return chosen


def with_commas(parse: Callable[[str], object]) -> Callable[[str], list[object]]:
    return lambda text: [parse(word) for word in text.replace(",", " ").split()]


class Listed(argparse.Action):
    """Takes `1 2 4` and `1,2,4` alike, and each value once."""

    def __call__(
        self, parser: Any, given: argparse.Namespace, words: str | Sequence[Any] | None, _: Any = None
    ) -> None:
        values = [value for word in words or [] for value in (word if isinstance(word, list) else [word])]
        if not values or "" in values:
            raise argparse.ArgumentError(self, "a value is empty")
        earlier = getattr(given, self.dest)
        setattr(given, self.dest, list(dict.fromkeys(values if earlier is self.default else earlier + values)))


def add_study_options(parser: argparse.ArgumentParser) -> None:
    lists = parser.add_argument_group("lists, of which every combination is run")

    def add_list(name: str, metavar: str, parse: Callable[[str], object], text: str, **more: Any) -> None:
        lists.add_argument(name, metavar=metavar, type=parse, help=text, nargs="+", action=Listed, **more)

    add_list("--ranks", "N", with_commas(count), "numbers of ranks", required=True)
    add_list("--threads", "N", with_commas(count), "compute threads, and cores, of a rank (default: 1)", default=[1])
    add_list("--io-threads", "N", with_commas(whole), "I/O threads of a rank (default: 1)", default=[1])
    add_list("--steps", "STEP", with_commas(one_of(STEPS)), "default: write read reduce; with --sources no write")
    add_list("--formats", "FORMAT", with_commas(one_of(SUFFIXES)), f"of {', '.join(SUFFIXES)} (default: zarr)")
    add_list("--tiles", "TILE", tile, "shapes such as 64,64,64, sizes such as 4MiB, or default")
    add_list("--codecs", "CODEC", with_commas(str), "such as zstd:1, lz4, none, or default")
    add_list("--stores", "URI", str, "folders and buckets to write in (default: the study's folder)")
    add_list("--sources", "URI", str, "your own datasets, which are only read, in place of a generated field")

    work = parser.add_argument_group("the work")
    work.add_argument("--weak", action="store_true", help="the first axis grows with the ranks (default: strong)")
    work.add_argument("--size", type=size, help="of a generated field in three dimensions; with --weak, for each rank")
    work.add_argument("--shape", type=shape, help="in place of --size")
    work.add_argument("--type", choices=["float32", "float64"], help="of the generated field (default: float32)")
    work.add_argument("--var", help="the array of the sources")
    work.add_argument("--reduction", choices=REDUCTIONS, default="mean", help="default: %(default)s")
    work.add_argument("--axis", default="0", help="of the reduction, or all (default: %(default)s)")
    work.add_argument("--repeat", type=count, default=3, metavar="N", help="timings in a run (default: %(default)s)")
    work.add_argument("--cached", action="store_true", help="let reads come from the nodes' page caches")

    jobs = parser.add_argument_group("the jobs")
    jobs.add_argument("--scheduler", choices=list(SCHEDULERS), default="mpirun", help="default: %(default)s")
    jobs.add_argument("--launcher", type=shlex.split, help="with {ranks} and {threads}, such as 'mpirun -np {ranks}'")
    jobs.add_argument("--pantile", metavar="PATH", help="the command (default: build/bin/pantile, or else from PATH)")
    jobs.add_argument("--name", help="of the study and its jobs (default: the folder's)")
    jobs.add_argument("--account", help="that the jobs are charged to")
    jobs.add_argument("--queue", help="or Slurm's partition")
    jobs.add_argument("--time", type=duration, metavar="H:MM:SS", help="limit of each job")
    jobs.add_argument("--ranks-per-node", type=count, metavar="N", help="default: the scheduler's choice")
    jobs.add_argument("--directive", action="append", default=[], help="one more, as in --directive=--exclusive")
    jobs.add_argument(
        "--setup", action="append", default=[], metavar="CODE", help="shell code that each job runs first"
    )
    jobs.add_argument("--together", action="store_true", help="let jobs run at once, and so share the store")
    jobs.add_argument("--print", action="store_true", help="print the job scripts, and create and submit nothing")
    jobs.add_argument("--no-submit", action="store_true", help="create the study, for `resume` to submit")
