"""Job scripts. They need only Bash, and skip the runs that have succeeded, so that one can be submitted again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from .plan import Case, Job, Plan, Run
from .schedulers import Scheduler

FUNCTIONS = """
# pending RUN...: whether one of them has not succeeded.
pending() {
    local run
    for run; do [[ $(cat "$study/runs/$run.status" 2>/dev/null) == 0 ]] || return 0; done
    return 1
}

# bench RUN WORD...: keeps the run's output, statistics and exit status.
bench() {
    local run=$study/runs/$1 status=0
    rm -f "$run.status" "$run.json"
    "${launcher[@]}" "$pantile" bench "${@:2}" --stats "$run.json" </dev/null >"$run.log" 2>&1 || status=$?
    echo $status >"$run.status"
    return $status
}

# measure RUN WORD...: a failure does not end the job.
measure() {
    ! pending "$1" || bench "$@" || true
}

scratch=
tidy() {
    [[ -z $scratch ]] || rm -rf -- "$scratch"
    scratch=
}
trap tidy EXIT
trap 'echo The job was interrupted.; exit 130' INT
trap 'exit 143' TERM
"""


def quote(word: str) -> str:
    """On one line: sbatch refuses a script with CR LF, and takes any line that starts with #PBS for a directive."""
    if word.isprintable() and word.isascii():
        return shlex.quote(word)
    escaped = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}" for byte in os.fsencode(word))
    return f"$'{''.join(escaped)}'"


def shell_line(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def call(function: str, run: Run) -> str:
    return shell_line([function, run.name, *run.words])


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def case_lines(case: Case) -> list[str]:
    lines = [call("measure", run) for run in case.timed]
    if case.input:
        writing = [call("bench", case.input)]
        if case.write:
            timed = indented([call("bench", case.write)])
            writing = [f"if pending {case.write.name}; then", *timed, "else", *indented(writing), "fi"]
        lines = [*writing[:-1], writing[-1] + " && {", *indented([call("measure", run) for run in case.reads]), "}"]
    if case.enters:
        lines = ['cd "$scratch" && {', *indented([*lines, "cd - >/dev/null || exit"]), "}"]
    if case.scratch:
        lines = [f"scratch={quote(case.scratch)}", 'mkdir -p "$scratch" || true', *lines, "tidy"]
    elif case.shrink:
        lines.append(call("bench", case.shrink) + " || true")
    else:
        return lines
    return [f"if pending {' '.join(run.name for run in case.timed)}; then", *indented(lines), "fi"]


def job_script(plan: Plan, job: Job, scheduler: Scheduler) -> str:
    given, request = plan.given, job.request
    directives = [*filter(None, map(scheduler.directive, scheduler.options(request))), *given.directive]
    launcher = [
        word.replace("{ranks}", str(request.ranks)).replace("{threads}", str(request.threads))
        for word in given.launcher or scheduler.launcher
    ]
    lines = [
        "#!/bin/bash",
        *(f"{scheduler.prefix} {directive}" for directive in directives),
        f"# A job of a Pantile scaling study. To start it: {shell_line(scheduler.submit_line(request))}",
        "",
        f"study={quote(str(plan.folder))}",
        f"pantile={quote(plan.command.path)}",
        f"launcher=({shell_line(launcher)})",
        'mkdir -p "$study/jobs" "$study/runs" || exit',
        *[f'exec >"$study/jobs/{job.name}.log" 2>&1'] * (not scheduler.keeps_log(request)),
        f'echo {scheduler.own_id} >"$study/jobs/{job.name}.id"',
        f"cd {quote(str(Path.cwd()))} || exit",
        *given.setup,
        FUNCTIONS.rstrip(),
    ]
    for case in job.cases:
        lines += ["", *case_lines(case)]
    return "\n".join(lines) + "\n"
