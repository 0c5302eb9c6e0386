"""Turns the options into jobs. A job has one size of allocation, and goes through the cases; a case has runs."""

from __future__ import annotations

import argparse
import os
import secrets
import tempfile
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from . import Refusal
from .command import Command
from .data import Data, absolute, check_apart, choose_data, cube_of, is_remote, seen_from, spell
from .options import STEPS, SUFFIXES, Shape
from .schedulers import SCHEDULERS, Request

MOST_RUNS = 100_000


@dataclass(frozen=True)
class Setting:
    """Without a store, the source is read where it is."""

    data: Data
    store: str = ""
    format: str = ""
    tile: Shape = ()
    codec: str = "default"


@dataclass
class Run:
    name: str
    words: list[str]
    """What follows `pantile bench`."""
    row: dict[str, str] = field(default_factory=dict)


@dataclass
class Case:
    write: Run | None = None
    reads: list[Run] = field(default_factory=list)
    input: Run | None = None
    """Writes for the reads, where the write is not timed, or was by an earlier job."""
    scratch: str = ""
    """The folder that the case makes and removes."""
    enters: bool = False
    """Whether its runs start in there."""
    shrink: Run | None = None
    """In a bucket, replaces the data with one cell, since the command cannot remove a dataset."""

    @property
    def timed(self) -> list[Run]:
        return [self.write, *self.reads] if self.write else self.reads


@dataclass
class Job:
    name: str
    request: Request
    cases: list[Case] = field(default_factory=list)


@dataclass
class Plan:
    given: argparse.Namespace
    command: Command
    folder: Path
    name: str
    steps: list[str]
    id: str = field(default_factory=lambda: "s" + secrets.token_hex(4))
    """Keeps the study's data apart from all else in a store. The letter keeps it from looking like a number."""
    jobs: list[Job] = field(default_factory=list)


class CaseMaker:
    def __init__(self, plan: Plan, setting: Setting, name: str, ranks: int, threads: int, io_threads: int) -> None:
        self.plan, self.setting, self.name = plan, setting, name
        self.budgets = ["--compute-threads", str(threads), "--io-threads", str(io_threads)]
        self.scratch = setting.store and f"{setting.store.rstrip('/')}/pantile-scaling-{plan.id}-{name}"
        self.enters = "\n" in self.scratch and not is_remote(self.scratch)
        self.here = self.scratch if self.enters else os.getcwd()
        self.shape = setting.data.shape_on(ranks, plan.given.weak)
        self.row = {
            "scaling": "weak" if plan.given.weak else "strong",
            "data": setting.data.label,
            "shape": spell(self.shape),
            "format": setting.format or setting.data.format,
            "tile": (spell(setting.tile) or "default") if setting.store else "",
            "codec": setting.codec if setting.store else "",
            "store": setting.store,
            "ranks": str(ranks),
            "threads": str(threads),
            "io_threads": str(io_threads),
        }

    def run(self, step: str, words: list[str], of_source: bool = False) -> Run:
        name, repeat = f"{self.name}-{step}", self.plan.given.repeat if step in STEPS else 1
        flags = self.plan.command.flags_for(f"bench {words[0]}", self.plan.folder / "runs" / name, of_source)
        return Run(name, [*words, *self.budgets, "--repeat", str(repeat), *flags], {"step": step} | self.row)

    def source_flags(self) -> list[str]:
        var = self.setting.data.var
        return [f"--var={var}"] * bool(var) + [f"--select=0:{self.shape[0]}"] * self.plan.given.weak

    def write(self, step: str, target: str) -> Run:
        setting, data = self.setting, self.setting.data
        if data.source:
            words = ["checkpoint", seen_from(self.here, data.source), target, "--blocks", *self.source_flags()]
        else:
            words = ["write", target, "--shape", spell(self.shape, ","), "--type", data.type]
        words += ["--tile", spell(setting.tile, ",")] * bool(setting.tile)
        words += ["--codec", setting.codec] * (setting.codec != "default")
        return self.run(step, words, bool(data.source))

    def reads(self, uri: str, of_source: bool) -> list[Run]:
        given = self.plan.given
        shared = ["--cold"] * (not given.cached) + (self.source_flags() if of_source else [])
        words = {
            "read": ["read", uri, "--blocks"],
            "reduce": ["reduce", given.reduction, uri, *[f"--axis={given.axis}"] * (given.axis != "all")],
        }
        return [self.run(step, words[step] + shared, of_source) for step in words if step in self.plan.steps]

    def case(self) -> Case:
        if not self.scratch:
            return Case(reads=self.reads(seen_from(self.here, self.setting.data.source), of_source=True))
        target = seen_from(self.here, f"{self.scratch}/field.{SUFFIXES[self.setting.format]}")
        case = Case(self.write("write", target) if "write" in self.plan.steps else None, self.reads(target, False))
        if case.reads:
            case.input = self.write("input", target)
        if is_remote(self.scratch):
            case.shrink = self.run("shrink", ["write", target, "--shape", spell((1,) * len(self.shape), ",")])
        else:
            case.scratch, case.enters = self.scratch, self.enters
        return case


def choose_settings(plan: Plan, data: Data) -> list[Setting]:
    given = plan.given
    if data.source and "write" not in plan.steps:
        if given.formats or given.tiles or given.codecs or given.stores:
            raise Refusal(
                "--formats, --tiles, --codecs and --stores describe copies of --sources; add write to --steps"
            )
        return [Setting(data)]
    stores = [absolute(store) for store in given.stores or [str(plan.folder)]]
    for store in stores:
        if is_remote(store) and not store.startswith(("s3://", "gs://")):
            raise Refusal("--stores takes folders, s3:// and gs://, since nothing else can be written")
    tiles = [
        cube_of(tile, data.type, len(data.shape)) if isinstance(tile, int) else tile for tile in given.tiles or [()]
    ]
    lists = product(stores, given.formats or ["zarr"], tiles, given.codecs or ["default"])
    settings = [
        Setting(data, store, kind) if kind == "npy" else Setting(data, store, kind, tile or (), codec)
        for store, kind, tile, codec in lists
    ]
    return list(dict.fromkeys(settings))


def rehearse(plan: Plan, settings: list[Setting], scratch: Path) -> None:
    """Runs each way to write here, on a few cells."""
    few = [
        replace(setting, data=Data("", (2,) * len(setting.data.shape), "float32"), store=str(scratch))
        for setting in settings
        if setting.store
    ]
    for number, setting in enumerate(dict.fromkeys(few)):
        case = CaseMaker(replace(plan, folder=scratch), setting, str(number), 1, 1, 1).case()
        Path(case.scratch).mkdir()
        reads = [] if plan.given.sources else case.reads  # a source's axes may have names
        for run in [case.input or case.timed[0], *reads]:
            plan.command.rehearse(run.words, "format {format}, tile {tile}, codec {codec}".format_map(run.row))


def add_jobs(plan: Plan, settings: list[Setting]) -> None:
    given = plan.given
    runs = len(settings) * len(plan.steps) * len(given.ranks) * len(given.threads) * len(given.io_threads)
    if runs > MOST_RUNS:
        raise Refusal(f"the lists make {runs} runs, and the limit is {MOST_RUNS}")
    for ranks, threads in product(sorted(given.ranks), sorted(given.threads)):
        name = f"r{ranks}-t{threads}"
        job = Job(name, Request(name, f"{plan.name}-{plan.id}", ranks, threads, given))
        for number, (setting, io_threads) in enumerate(product(settings, given.io_threads), 1):
            job.cases.append(CaseMaker(plan, setting, f"{name}-c{number}", ranks, threads, io_threads).case())
        plan.jobs.append(job)
    if plan.command.unused:
        raise Refusal(f"no step of this study takes {', '.join(sorted(plan.command.unused))}")


def make_plan(given: argparse.Namespace) -> Plan:
    SCHEDULERS[given.scheduler].check(given)
    folder, steps = given.folder.resolve(), given.steps or (STEPS[1:] if given.sources else STEPS)
    plan = Plan(given, Command(given.pantile, given.flags), folder, given.name or folder.name, steps)
    for source in given.sources or []:
        check_apart(absolute(source), [str(folder), *map(absolute, given.stores or [])])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "runs").mkdir()
        settings = [each for data in choose_data(given, plan.command, scratch) for each in choose_settings(plan, data)]
        add_jobs(plan, settings)
        rehearse(plan, settings, scratch)
    return plan
