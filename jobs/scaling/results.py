"""Collects the runs' statistics as results.csv, a row for each run, and ranks.csv, a row for each of its ranks."""

from __future__ import annotations

import re
import statistics
import sys
from typing import Any

from .folder import Folder, Unusable, text_of
from .schedulers import Unanswered
from .table import STAGES, Record, printable, write_table

COLUMNS = ["study", "tool", "step", "scaling", "data", "shape", "format", "tile", "codec", "store", "ranks", "threads"]
COLUMNS += ["io_threads", "status", "seconds", "median_seconds", "slowest_seconds", "megabytes", "stored_megabytes"]
COLUMNS += ["megabytes_per_second", "sent_megabytes", "peak_megabytes", "requests"]
COLUMNS += [*(f"{stage}_seconds" for stage in STAGES), "study_id", "run", "error"]
LONGEST_CAUSE = 300


def decimal(number: float) -> str:
    return f"{number:.6f}" if isinstance(number, float) else str(number)


def figures(step: str, report: Any) -> Record:
    total, ranks = report["summary"]["total"], len(report["ranks"])
    numbers = {
        "seconds": report["seconds"],
        "median_seconds": statistics.median(report["runs"]),
        "slowest_seconds": max(report["runs"]),
        "stored_megabytes": total["bytes_stored" if step == "write" else "bytes_fetched"] / 1e6,
        "sent_megabytes": total["bytes_sent"] / 1e6,
        "peak_megabytes": report["summary"]["max"]["peak_memory"] / 1e6,
        "requests": total["requests"],
    } | {f"{stage}_seconds": total[f"{stage}_seconds"] / ranks for stage in STAGES}
    if "array_bytes" in report:
        numbers["megabytes"] = report["array_bytes"] / 1e6
        numbers["megabytes_per_second"] = numbers["megabytes"] / report["seconds"]
    return {name: decimal(number) for name, number in numbers.items()}


def cause_of_failure(folder: Folder, run: str) -> str:
    """Pantile's one line, or else the start of what the launcher said."""
    lines = text_of(folder.runs / f"{run}.log").split("\n")
    own = [line.removeprefix("pantile: ") for line in lines if re.match(r"pantile: (?!warning: )", line)]
    others = " ".join(line.strip() for line in lines if not re.match(r"-*$|run \d+: |pantile: ", line))
    return own[0] if own else f"exit status {folder.status(run)}: {others[:LONGEST_CAUSE]}".removesuffix(": ")


def failure(folder: Folder, job: str, run: Any, may_come: bool) -> str | None:
    """Of a run that did not succeed: the cause, or None while it is pending."""
    if folder.status(run["name"]):
        return cause_of_failure(folder, run["name"])
    for name in run["needs"]:
        if folder.status(name) not in ["", "0"]:
            return f"its input was not written: {cause_of_failure(folder, name)}"
    if may_come or not folder.was_submitted(job):
        return None
    last_words = text_of(folder.jobs / f"{job}.log").rpartition("\n")[2][:LONGEST_CAUSE]
    return f"its job ended first, or never started: {last_words}".removesuffix(": ")


def read_success(folder: Folder, run: Any) -> tuple[Record, list[Record]]:
    try:
        report = folder.statistics(run)
    except Unusable as cause:
        return {"status": "failed", "error": str(cause)}, []
    row = figures(run["row"]["step"], report)
    counters = [{name: decimal(value) for name, value in each.items()} for each in report["ranks"]]
    return row | {"status": "ok"}, [{"rank": str(rank)} | each for rank, each in enumerate(counters)]


def may_still_run(folder: Folder) -> set[str]:
    jobs = folder.unfinished()
    try:
        return set(folder.alive(jobs))
    except Unanswered as cause:
        print(printable(f"Runs without an outcome count as pending, since {cause}"), file=sys.stderr)
        return {job["name"] for job in jobs}


def collect(folder: Folder) -> list[Record]:
    alive = may_still_run(folder)  # first, or a run that ends meanwhile would count as lost
    rows, ranks = [], []
    for job in folder.study["jobs"]:
        for run in job["runs"]:
            key = {"study_id": folder.study["id"], "run": run["name"]}
            if folder.status(run["name"]) == "0":
                outcome, counters = read_success(folder, run)
                ranks += [key | each for each in counters]
            else:
                cause = failure(folder, job["name"], run, job["name"] in alive)
                outcome = {"status": "failed", "error": cause} if cause else {"status": "pending"}
            rows.append({"study": folder.study["name"], "tool": "pantile"} | run["row"] | key | outcome)
    write_table(folder.results, COLUMNS, rows)
    columns = dict.fromkeys(["study_id", "run", "rank", *(name for each in ranks for name in each)])
    write_table(folder.path / "ranks.csv", list(columns), ranks)
    return rows
