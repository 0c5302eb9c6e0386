"""Runs jobs/scaling/study, and reads what it leaves."""

import csv
import sys
from pathlib import Path

from support import CACHE, COMMAND, ROOT, launch

STUDY = ROOT / "jobs" / "scaling" / "study"
LAUNCHER = f"{CACHE['MPIEXEC_EXECUTABLE']} -np {{ranks}}"
SMALL = ["--shape", "8,16,16", "--repeat", 1]
ODD = "-a b'c\"d$(touch hit)`touch hit`$HOME%j%%#\\n\\é"
"""Stays as it is only where it is quoted for the shell and for the scheduler."""


def study(command, *words, **options):
    """All but the report runs without site-packages."""
    isolated = ["-I", "-B", *["-S"] * (command != "report")]
    return launch(sys.executable, *isolated, STUDY, command, *words, **options)


def start(folder, *words, **options):
    return study("run", f"./{folder}", "--pantile", COMMAND, *words, **options)


def records(folder, name="results.csv"):
    with Path(folder, name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def outcomes(folder):
    return {row["run"]: row["status"] for row in records(folder)}


def program(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(0o755)
    return Path(path).resolve()
