"""Strong and weak scaling studies of Pantile's write, read and reduce. See docs/scaling.md."""

from __future__ import annotations

import argparse
import importlib.util
import sys
from collections import Counter
from pathlib import Path

from . import Refusal, options
from .folder import Folder
from .plan import make_plan
from .results import collect
from .schedulers import SCHEDULERS, Local
from .script import job_script, shell_line
from .table import printable


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def next_step(command: str, folder: Folder) -> str:
    return shell_line([sys.argv[0], command, *["--"] * str(folder.path).startswith("-"), str(folder.path)])


def summarise(folder: Folder, wait: bool) -> int:
    if wait:
        folder.wait()
    rows = collect(folder)
    for row in rows:
        if row["status"] == "failed":
            say(f"{row['run']} failed: {row['error']}")
    counts = Counter(row["status"] for row in rows)
    say(f"{folder.results}: " + ", ".join(f"{count} {status}" for status, count in counts.items()))
    command = "collect" if counts["pending"] else "resume" if counts["failed"] else "report"
    say(f"Next: {next_step(command, folder)}")
    return int(counts["failed"] > 0)


def submit(folder: Folder, wait: bool) -> int:
    try:
        for job in folder.submit():
            say(f"{'Running' if isinstance(folder.scheduler, Local) else 'Submitting'} {job}")
    except KeyboardInterrupt:
        summarise(folder, wait=False)
        raise
    return summarise(folder, wait)


def run(given: argparse.Namespace) -> int:
    plan, scheduler = make_plan(given), SCHEDULERS[given.scheduler]
    scripts = {job.name: job_script(plan, job, scheduler) for job in plan.jobs}
    if given.print:
        print("\n".join(scripts.values()), end="")
        return 0
    folder = Folder.create(plan, scripts)
    if not given.no_submit:
        return submit(folder, given.wait)
    say(f"The scripts are in {folder.jobs}. To submit them: {next_step('resume', folder)}")
    return 0


def report(given: argparse.Namespace) -> int:
    if not importlib.util.find_spec("matplotlib"):
        raise Refusal(
            "the report needs matplotlib: `python3 -m pip install matplotlib`, here or where you copy the CSVs"
        )
    from .report import write_report

    tables = [path / "results.csv" if path.is_dir() else path for path in given.results]
    say(f"Wrote {write_report(tables, given.output or tables[0].parent / 'report', given.image)}")
    return 0


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    def add(name: str, summary: str, epilog: str = "") -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, epilog=epilog, allow_abbrev=False)

    new = add("run", "Start a study", options.PASSED_FLAGS)
    new.set_defaults(action=run)
    again = add("resume", "Submit the runs that have not succeeded, and are not queued or running")
    again.set_defaults(action=lambda given: submit(Folder(given.folder), given.wait))
    gather = add("collect", "Write results.csv and ranks.csv from the runs so far")
    gather.set_defaults(action=lambda given: summarise(Folder(given.folder), given.wait))
    for command in new, again, gather:
        command.add_argument("folder", type=Path, help="of the study's scripts, logs and results")
        command.add_argument("--wait", action="store_true", help="until the jobs have left the queue")
    options.add_study_options(new)

    plot = add("report", "Plot results, as pictures and a web page")
    plot.set_defaults(action=report)
    plot.add_argument("results", type=Path, nargs="+", help="studies' folders, and CSV files, also of other tools")
    plot.add_argument("--output", type=Path, metavar="FOLDER", help="default: report/ beside the first CSV")
    plot.add_argument("--image", choices=["png", "svg"], default="png", help="default: %(default)s")
    return parser


def main() -> int:
    words = sys.argv[1:]
    end = words.index("--") if words[:1] == ["run"] and "--" in words else len(words)
    given = make_parser().parse_args(words[:end], argparse.Namespace(flags=words[end + 1 :]))
    try:
        return int(given.action(given))
    except (Refusal, OSError) as cause:
        say(f"study: {cause}")
        return 2 if isinstance(cause, Refusal) else 1
    except KeyboardInterrupt:
        return 130
