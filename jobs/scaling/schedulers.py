"""How jobs are asked for, submitted and found again."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import socket
import subprocess
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import Refusal

Option = list[str]
"""The words of one option of sbatch or qsub."""


@dataclass
class Request:
    job: str
    title: str
    """The same for all of a study's jobs."""
    ranks: int
    threads: int
    given: argparse.Namespace


class Unanswered(Refusal):
    """The scheduler refused, or could not be asked."""


def ask(*words: str, folder: Path | None = None, accepted: tuple[int, ...] = (0,)) -> str:
    if not shutil.which(words[0]):
        raise Unanswered(f"there is no {words[0]} on this machine")
    result = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if result.returncode not in accepted:
        raise Unanswered(" ".join(result.stderr.split()) or f"{words[0]} ended with the status {result.returncode}")
    return result.stdout.strip()


def is_plain(word: str) -> bool:
    return bool(re.fullmatch(r"[\w@+=:,./-]+", word, re.ASCII))


class Scheduler(ABC):
    program: str
    """That takes a job script."""
    prefix: str
    """Of a directive."""
    launcher: tuple[str, ...]
    own_id: str
    """A running script's id, as a word of the shell."""

    def check(self, given: argparse.Namespace) -> None:
        if not all(map(str.isprintable, given.directive)):
            raise Refusal("a --directive is one line; give the option once for each")

    @abstractmethod
    def options(self, request: Request) -> list[Option]: ...

    @abstractmethod
    def directive(self, option: Option) -> str | None:
        """None where a directive cannot hold the text, which then goes on the command line."""

    @abstractmethod
    def submit(self, line: list[str], folder: Path, after: str | None) -> str | None:
        """Gives the job's id, or None for one that has run already."""

    @abstractmethod
    def alive(self, ids: list[str]) -> set[str]:
        """Those that are queued or running."""

    def keeps_log(self, request: Request) -> bool:
        """Whether it writes the job's output to the log, which the script otherwise does."""
        return True

    def submit_line(self, request: Request) -> list[str]:
        loose = [word for option in self.options(request) if not self.directive(option) for word in option]
        return [self.program, *loose, f"{request.job}.sh"]


class Local(Scheduler):
    program, prefix, own_id = "bash", "", '"$$@$HOSTNAME"'
    # Open MPI would bind all of a rank's threads to one core. MPICH takes the same words.
    launcher = ("mpirun", "--bind-to", "none", "-np", "{ranks}")

    def check(self, given: argparse.Namespace) -> None:
        if given.account or given.queue or given.time or given.ranks_per_node or given.directive or given.together:
            raise Refusal(
                "--account, --queue, --time, --ranks-per-node, --directive and --together need --scheduler slurm or pbs"
            )

    def options(self, request: Request) -> list[Option]:
        return []

    def directive(self, option: Option) -> str | None:
        return None

    def submit(self, line: list[str], folder: Path, after: str | None) -> str | None:
        with (folder / line[-1]).with_suffix(".log").open("w") as log:
            process = subprocess.Popen(line, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            process.wait()
        finally:  # after Ctrl-C, the script still removes its data
            process.terminate()
            process.wait()
        return None

    def alive(self, ids: list[str]) -> set[str]:
        running = set()
        for each in ids:
            pid, _, host = each.partition("@")
            if host != socket.gethostname():
                raise Unanswered(f"a job was started on {host}; if it has ended, remove its .id file in jobs/")
            with suppress(OSError):
                if re.search(rb"r\d+-t\d+\.sh\0", Path("/proc", pid, "cmdline").read_bytes()):
                    running.add(each)
        return running


class Slurm(Scheduler):
    program, prefix, own_id = "sbatch", "#SBATCH", '"$SLURM_JOB_ID"'
    launcher = ("srun", "--ntasks={ranks}", "--cpus-per-task={threads}", "--kill-on-bad-exit")

    def keeps_log(self, request: Request) -> bool:
        """Slurm takes the log's whole path for a pattern, whose escapes differ between versions."""
        return not re.search(r"[%\\]", str(request.given.folder.resolve()))

    def options(self, request: Request) -> list[Option]:
        given, per_node = request.given, min(request.given.ranks_per_node or 0, request.ranks)
        values = {
            "job-name": request.title,
            "output": f"{request.job}.log" if self.keeps_log(request) else os.devnull,
            "ntasks": request.ranks,
            "cpus-per-task": request.threads,
            "nodes": per_node and -(-request.ranks // per_node),
            "ntasks-per-node": per_node,
            "time": given.time,
            "account": given.account,
            "partition": given.queue,
            "dependency": not given.together and "singleton",
        }
        return [[f"--{name}={value}"] for name, value in values.items() if value]

    def directive(self, option: Option) -> str | None:
        name, _, value = option[0].partition("=")
        if not value.isprintable():
            return None
        return option[0] if is_plain(value) else name + '="' + re.sub(r"""["'\\#]""", r"\\\g<0>", value) + '"'

    def submit(self, line: list[str], folder: Path, after: str | None) -> str | None:
        return ask(line[0], "--parsable", *line[1:], folder=folder).rpartition("\n")[2].partition(";")[0]

    def alive(self, ids: list[str]) -> set[str]:
        return set(ask("squeue", "--all", "--noheader", "--format=%i", f"--user={os.getuid()}").split()) & set(ids)


class Pbs(Scheduler):
    """PBS Professional and OpenPBS."""

    program, prefix, own_id = "qsub", "#PBS", '"$PBS_JOBID"'
    launcher = ("mpiexec", "--bind-to", "none", "-n", "{ranks}")
    FINISHED, UNKNOWN = 35, 153

    def options(self, request: Request) -> list[Option]:
        given, per_node = request.given, request.given.ranks_per_node or 1
        chunks = [(request.ranks // per_node, per_node), (1, request.ranks % per_node)]
        select = "+".join(f"{n}:ncpus={ranks * request.threads}:mpiprocs={ranks}" for n, ranks in chunks if n and ranks)
        values = [
            ("-N", "pantile-" + re.sub(r"[^A-Za-z0-9_.+-]", "_", request.title)[-100:]),  # all that PBS allows
            ("-S", "/bin/bash"),
            ("-j", "oe"),
            ("-o", f"{request.job}.log"),
            ("-l", f"select={select}"),
            ("-l", given.ranks_per_node and "place=scatter"),
            ("-l", given.time and f"walltime={given.time}"),
            ("-A", given.account),
            ("-q", given.queue),
        ]
        return [["-V"], *([flag, value] for flag, value in values if value)]

    def directive(self, option: Option) -> str | None:
        return " ".join(option) if all(map(is_plain, option)) else None

    def submit(self, line: list[str], folder: Path, after: str | None) -> str | None:
        return ask(line[0], *["-W", f"depend=afterany:{after}"] * bool(after), *line[1:], folder=folder)

    def alive(self, ids: list[str]) -> set[str]:
        return {each for each in ids if ask("qstat", each, accepted=(0, self.FINISHED, self.UNKNOWN))}


SCHEDULERS: dict[str, Scheduler] = {"mpirun": Local(), "slurm": Slurm(), "pbs": Pbs()}
