"""The `pantile` command, as the planning of a study consults it: a typo should fail now, and not after the queue."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from . import Refusal

BUILT = Path(__file__).resolve().parents[2] / "build" / "bin" / "pantile"
WRONG_CALL = 2
OWN_FLAGS = {
    "--stats": "the study keeps them in runs/",
    "--compute-threads": "use --threads",
    "--format": "use --formats",
    "--tile": "use --tiles",
    "--codec": "use --codecs",
    "--blocks": "it is always given",
    "--cold": "it is given unless the study is --cached",
    "--help": "see `pantile bench write --help`",
} | dict.fromkeys(["--io-threads", "--repeat", "--shape", "--type", "--var", "--axis"], "give it before --")
SOURCE_FLAGS = {"--select", "--at", "--concat"}
"""These do not apply to the copies that a study writes."""


def group_flags(words: list[str]) -> dict[str, list[str]]:
    """The words of each flag, by its name."""
    flags: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            name = word.partition("=")[0].replace("_", "-")
            if name in OWN_FLAGS or name in flags:
                raise Refusal(f"{name} cannot follow --: {OWN_FLAGS.get(name, 'it is given twice')}")
            flags[name] = []
        elif not flags:
            raise Refusal(f"only flags of pantile can follow --, and {word!r} is none")
        flags[name].append(word)
    return flags


class Command:
    def __init__(self, path: str | None, flags: list[str]) -> None:
        found = shutil.which(path) if path else shutil.which(BUILT) or shutil.which("pantile")
        if not found:
            raise Refusal(f"there is no program {path or 'pantile'}; build it, or give its path with --pantile")
        self.path, self.flags = os.path.abspath(found), group_flags(flags)
        self.unused = set(self.flags)
        self.helps: dict[str, str] = {}

    def call(self, *words: str) -> subprocess.CompletedProcess[str]:
        # In an interactive job's shell, pantile would take these for a launcher's, and start MPI.
        alone = {name: value for name, value in os.environ.items() if not re.match("SLURM_STEP_ID|PMIX?_RANK", name)}
        return subprocess.run([self.path, *words], capture_output=True, errors="replace", env=alone)

    def output(self, *words: str) -> str:
        result = self.call(*words)
        if result.returncode:
            raise Refusal(result.stderr.strip() or f"{self.path} ended with the status {result.returncode}")
        return result.stdout

    def flags_for(self, name: str, run: Path, of_source: bool) -> list[str]:
        """Those of the user's flags that the command `name` takes."""
        if self.flags and name not in self.helps:
            self.helps[name] = self.output(*name.split(), "--help")
        taken = [flag for flag in self.flags if f"\n  {flag} " in self.helps[name]]
        taken = [flag for flag in taken if of_source or flag not in SOURCE_FLAGS]
        if name != "info":
            self.unused -= set(taken)
        return [word.replace("{run}", str(run)) for flag in taken for word in self.flags[flag]]

    def describe(self, source: str, scratch: Path) -> Any:
        return json.loads(self.output("info", source, "--json", *self.flags_for("info", scratch / "info", True)))

    def rehearse(self, words: list[str], what: str) -> None:
        """Other failures than a wrong call may not happen on the cluster, and there become rows."""
        result = self.call("bench", *words)
        if result.returncode == WRONG_CALL:
            raise Refusal(f"{what}: {result.stderr.strip()}")
