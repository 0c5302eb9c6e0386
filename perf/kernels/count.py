"""Compares the instructions that kernels take in two commits, and fails on a clear rise or a wrong result."""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
WORK = ROOT / "build-kernels"
BASELINE = HERE / "baseline.tsv"

# What each family needs beside lib/.
FAMILIES = {
    "codecs": (),
    "cells": (),
    "reductions": (),
    "lists": ("drivers/format/parquet/pages/", "drivers/format/parquet/thrift.c"),
    "strings": (),
}
SETS = ["portable", "avx2", "avx512"]
STEPPED = "avx512"  # valgrind does not know it
RISE, LEAST_RISE = 0.05, 500  # a new check at the start of a short kernel is no clear rise

# Steps would count each byte of a `rep movsb`.
NO_REP = {"GLIBC_TUNABLES": f"glibc.cpu.x86_rep_movsb_threshold={2**30}:glibc.cpu.x86_rep_stosb_threshold={2**30}"}

Kernel = tuple[str, str, str]  # family, name, set
Counts = dict[Kernel, int | None]  # None for a wrong result

cores = ThreadPoolExecutor(len(os.sched_getaffinity(0)))


class CommandError(Exception):
    pass


def output(*words: str | Path, cwd: Path = ROOT, env: dict[str, str] | None = None) -> str:
    result = subprocess.run(words, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
    if result.returncode:
        raise CommandError(f"{' '.join(map(str, words))[:200]} gave {result.returncode}\n{result.stderr[-2000:]}")
    return result.stdout


def shout(text: str) -> None:
    print(f"*** {text}", file=sys.stderr, flush=True)


def baseline_commit() -> str | None:
    """The last one that changed the baseline's file, which unlike a hash survives a rebase."""
    try:
        commit = output("git", "log", "-1", "--format=%H", "--", BASELINE).strip()
        shallow = ROOT / output("git", "rev-parse", "--git-path", "shallow").strip()
    except CommandError:
        return None
    return commit if commit and not (shallow.exists() and commit in shallow.read_text()) else None


def export(commit: str | None, tree: Path) -> None:
    """Copies a commit, or the working tree. Both lie alike under WORK, so that ccache compiles once what they share."""
    (tree / "build").mkdir(parents=True, exist_ok=True)
    output("find", tree, "-mindepth", "1", "-maxdepth", "1", "!", "-name", "build", "-exec", "rm", "-r", "{}", "+")
    if commit:
        output("git", "archive", "--output", tree / "all.tar", "--end-of-options", commit)
        output("tar", "xf", "all.tar", cwd=tree)
    else:
        shutil.copy(ROOT / "CMakeLists.txt", tree)
        for folder in ["lib", "drivers", "mpi", "jobs", "tests", "perf"]:
            shutil.copytree(ROOT / folder, tree / folder)


def compile_kernels(tree: Path, families: list[str]) -> list[str]:
    """Compiles what the families need, with the tree's own flags. Returns what to link with."""
    build = tree / "build"
    output("cmake", "-S", tree, "-B", build, "-DPANTILE_FORTRAN=OFF")
    needed = tuple(f"{tree}/{start}" for family in families for start in ("lib/", *FAMILIES[family]))
    entries = json.loads((build / "compile_commands.json").read_text())

    def compile_one(entry: dict[str, str]) -> Path:
        folder, words = Path(entry["directory"]), shlex.split(entry["command"])
        output("ccache", *words, cwd=folder, env={"CCACHE_BASEDIR": str(tree)})
        return folder / words[words.index("-o") + 1]

    archive = build / "kernels.a"
    archive.unlink(missing_ok=True)
    output("ar", "qcs", archive, *cores.map(compile_one, [e for e in entries if e["file"].startswith(needed)]))
    libraries = re.findall(r"^PANTILE_\S+_LIBRARY:FILEPATH=(/.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    return [str(archive), "-Wl,--as-needed", *libraries, "-lm", "-pthread"]


def link_family(tree: Path, family: str, libraries: list[str]) -> Path:
    """Today's program gives both sides one input. A tree whose interfaces it does not fit may have its own."""
    program, failures = tree / "build" / family, []
    fuzz = tree / "tests" / "fuzz"
    helpers = [fuzz / "pages.c", *fuzz.glob("target.c")] if family == "lists" else []  # older trees lack the second
    flags = ["-O2", "-D_GNU_SOURCE", "-Werror=implicit-function-declaration", "-Werror=incompatible-pointer-types"]
    for folder in [HERE, tree / HERE.relative_to(ROOT)]:
        try:
            sources = [folder / "measure.c", folder / f"{family}.c", *helpers]
            output(os.environ.get("CC", "cc"), *flags, "-I", tree, *sources, *libraries, "-o", program)
        except CommandError as failure:
            failures.append(failure)
        else:
            if failures:
                shout(f"In {tree.name}, {family} runs that commit's own program, whose inputs may differ.")
            return program
    raise failures[0]


def count_set(program: Path, kernels: str) -> Counts:
    with tempfile.TemporaryDirectory() as folder:
        tool = [] if kernels == STEPPED else ["valgrind", "--quiet", "--tool=callgrind"]
        rows = [row.split("\t") for row in output(*tool, program, kernels, cwd=Path(folder), env=NO_REP).splitlines()]
        dumps = "".join(path.read_text() for path in Path(folder).glob("callgrind.out.*.*"))
    dumped = dict(re.findall(r"Client Request: ([^\n]*).*?^totals: (\d+)", dumps, re.MULTILINE | re.DOTALL))
    return {
        (program.name, name, kernels): int(dumped[name] if tool else steps) if verdict == "right" else None
        for name, steps, verdict in rows
    }


def count(commit: str | None, side: str, families: list[str]) -> Counts:
    """A family that the base cannot build or run is left out of its counts."""
    tree = WORK / side
    export(commit, tree)
    libraries = compile_kernels(tree, families)

    def count_family(family: str) -> Counts:
        try:
            program = link_family(tree, family, libraries)
            return {kernel: n for kernels in SETS for kernel, n in count_set(program, kernels).items()}
        except CommandError as failure:
            if side != "base":
                raise
            shout(f"NOT COMPARED: {family}, since in the base {failure}")
            return {}

    return {kernel: n for counts in cores.map(count_family, families) for kernel, n in counts.items()}


def report(base: Counts, head: Counts) -> list[str]:
    """Prints a line for each kernel, and returns those that fail."""
    failures = []
    print(f"{'':54}{'base':>10}{'head':>10}")
    for kernel in head | base:
        before, now = base.get(kernel), head.get(kernel)
        if now is None:
            remark, fails = "WRONG RESULT" if kernel in head else "GONE", True
        elif before is None:
            remark, fails = "not compared", False
        else:
            fails = now - before > max(RISE * before, LEAST_RISE)
            remark = f"{now / before - 1:+.1%}{' RISE' * fails}"
        line = f"{kernel[0]:11}{kernel[1]:34}{kernel[2]:9}{before or '':>10}{now or '':>10}  {remark}"
        print(line)
        failures += [line] * fails
    sys.stdout.flush()
    for kernels in sorted(set(SETS) - {kernel[2] for kernel in head}):
        shout(f"NOT COMPARED: the kernels for {kernels}, which this processor lacks.")
    if new := sum(not base.get(kernel) for kernel in head):
        shout(f"NOT COMPARED: {new} of {len(head)} kernels, for which the base gave no count.")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(prog="perf/kernels/run", description=__doc__)
    parser.add_argument("base", nargs="?", help=f"a commit; by default the last that changed {BASELINE.name}")
    parser.add_argument("head", nargs="?", help="a commit; by default the working tree")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", action="append", choices=FAMILIES, help="a family of kernels; may be repeated")
    choice.add_argument("--renew", action="store_true", help=f"accept rises, and write {BASELINE.name} to be committed")
    arguments = parser.parse_args()
    families = arguments.only or list(FAMILIES)
    for commit in filter(None, [arguments.base, arguments.head]):
        if subprocess.run(["git", "cat-file", "-e", "--end-of-options", f"{commit}^{{commit}}"], cwd=ROOT).returncode:
            parser.error(f"'{commit}' is no commit")

    commit = arguments.base or baseline_commit()
    if commit:
        print("The base is", output("git", "log", "-1", "--format=%h: %s", commit, "--").strip(), flush=True)
    else:
        shout(f"NOT COMPARED: this checkout's history lacks the commit that last changed {BASELINE.name}.")
    head, base = count(arguments.head, "head", families), {}
    try:
        base = count(commit, "base", families) if commit else {}
    except CommandError as failure:
        shout(f"NOT COMPARED: the base does not build here: {failure}")
    failures = report(base, head)
    if arguments.renew and None not in head.values():
        BASELINE.write_text("".join("\t".join([*kernel, f"{n}\n"]) for kernel, n in head.items()))
        print(f"Commit {BASELINE.relative_to(ROOT)}, with the reason for any rise. That commit is the new baseline.")
    elif failures:
        sys.exit("\n".join(["These kernels fail; docs/kernels.md says how to accept a rise:", *failures]))


if __name__ == "__main__":
    try:
        main()
    except CommandError as failure:
        sys.exit(str(failure))
