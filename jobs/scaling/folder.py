"""A study's folder. Jobs leave their state in files of their own, so they may end at any time and in any order."""

from __future__ import annotations

import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import Refusal
from .plan import Job, Plan
from .schedulers import SCHEDULERS, Local, Unanswered

LONGEST_POLL_SECONDS = 60


class Unusable(Exception):
    pass


def text_of(path: Path) -> str:
    return path.read_text("utf-8", "replace").strip() if path.exists() else ""


def describe_job(plan: Plan, job: Job) -> dict[str, Any]:
    runs = [
        {"name": run.name, "row": run.row, "needs": [w.name for w in [case.write, case.input] if w and w is not run]}
        for case in job.cases
        for run in case.timed
    ]
    return {"name": job.name, "submit": SCHEDULERS[plan.given.scheduler].submit_line(job.request), "runs": runs}


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.jobs, self.runs, self.results = path, path / "jobs", path / "runs", path / "results.csv"
        try:
            self.study = json.loads((path / "study.json").read_bytes())
            self.scheduler = SCHEDULERS[self.study["scheduler"]]
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            raise Refusal(f"{path} is no study's folder: its study.json is missing or damaged") from None

    @staticmethod
    def create(plan: Plan, scripts: dict[str, str]) -> Folder:
        path, given = plan.folder, plan.given
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise Refusal(f"{given.folder} exists; a study needs a new or empty folder, and `resume` continues one")
        scheduler = SCHEDULERS[given.scheduler]
        program = scheduler.program
        if isinstance(scheduler, Local) and not given.setup:
            program = (given.launcher or scheduler.launcher)[0]
        if not given.no_submit and not shutil.which(program):
            raise Refusal(f"there is no {program} on this machine; --print shows the scripts without it")
        (path / "jobs").mkdir(parents=True)
        (path / "runs").mkdir()
        for name, script in scripts.items():
            (path / "jobs" / f"{name}.sh").write_text(script, "utf-8", "surrogateescape")
        study = {
            "name": plan.name,
            "id": plan.id,
            "folder": str(path),
            "version": plan.command.output("--version").strip(),
            "scheduler": given.scheduler,
            "together": given.together,
            "jobs": [describe_job(plan, job) for job in plan.jobs],
        }
        (path / "study.json").write_text(json.dumps(study, indent=1))
        return Folder(given.folder)

    def status(self, run: str) -> str:
        """Its exit status, which is empty until it has ended."""
        return text_of(self.runs / f"{run}.status")

    def statistics(self, run: Any) -> Any:
        """Of a run that ended with the status 0. Raises Unusable where it has failed all the same."""
        try:
            report = json.loads(text_of(self.runs / f"{run['name']}.json"))
            ranks = len(report["ranks"])
        except (ValueError, KeyError, TypeError):
            raise Unusable("its statistics are missing or damaged") from None
        if ranks != int(run["row"]["ranks"]):
            raise Unusable(f"MPI saw {ranks} of {run['row']['ranks']} ranks; see --launcher in docs/scaling.md")
        return report

    def succeeded(self, run: Any) -> bool:
        try:
            return self.status(run["name"]) == "0" and bool(self.statistics(run))
        except Unusable:
            return False

    def was_submitted(self, job: str) -> bool:
        return (self.jobs / f"{job}.id").exists()

    def unfinished(self) -> list[Any]:
        return [job for job in self.study["jobs"] if not all(map(self.succeeded, job["runs"]))]

    def alive(self, jobs: list[Any]) -> dict[str, str]:
        """The ids of those that are queued or running, by name."""
        ids = {job["name"]: found for job in jobs if (found := text_of(self.jobs / f"{job['name']}.id"))}
        known = self.scheduler.alive(list(ids.values())) if ids else set()
        return {name: each for name, each in ids.items() if each in known}

    def wait(self) -> None:
        pause = 0.5
        while self.alive(self.study["jobs"]):
            time.sleep(pause)
            pause = min(1.2 * pause, LONGEST_POLL_SECONDS)

    def forget_failures(self, job: Any) -> None:
        for run in job["runs"]:
            stale = [name for name in run["needs"] if self.status(name) != "0"]
            for name in stale if self.succeeded(run) else [*stale, run["name"]]:
                (self.runs / f"{name}.status").unlink(missing_ok=True)
        for suffix in ["id", "log"]:
            (self.jobs / f"{job['name']}.{suffix}").unlink(missing_ok=True)

    def submit(self) -> Iterator[str]:
        """Yields each job's name, and then submits it. One that is refused does not keep the others back."""
        if self.path.resolve() != Path(self.study["folder"]).resolve():
            raise Refusal(f"the scripts of this study write to {self.study['folder']}, so it can only be resumed there")
        alive = self.alive(self.unfinished())
        if alive and isinstance(self.scheduler, Local):
            raise Refusal(f"the study is still running, in the process {', '.join(alive.values())}")
        last = next(reversed(alive.values()), None)
        for job in [job for job in self.unfinished() if job["name"] not in alive]:
            yield job["name"]
            self.forget_failures(job)
            try:
                job_id = self.scheduler.submit(job["submit"], self.jobs, None if self.study["together"] else last)
            except Unanswered as cause:
                job_id = ""
                (self.jobs / f"{job['name']}.log").write_text(f"{cause}\n", "utf-8")
            if job_id is not None:
                (self.jobs / f"{job['name']}.id").write_text(job_id)
            last = job_id or last
