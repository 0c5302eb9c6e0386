"""What guards a change: .ci/run with stand-ins for its stages, and perf/kernels/run on a copy with planted faults."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import ROOT, launch

pytestmark = pytest.mark.heavy

STAND_IN = """#!/usr/bin/env bash
name=$(echo "$0" $PANTILE_SANITIZE $PANTILE_TEST_MPI $PANTILE_TEST_HDF5 "$@")
echo "$name" >>ran
echo "$name speaks" >&2
mkdir -p build-{test,mpich}/lib && touch build-{test,mpich}/lib/libpantile_fortran.so
[[ $name != "$FAILING" ]]
"""
VARIANTS = ["", " address,undefined", " thread", " mpich", " 1.14"]
STAGES = [f"tests/run{variant}" for variant in VARIANTS]
STAGES += ["tests/run --build-only", ".ci/lint --install-only", ".ci/lint", "perf/kernels/run", "jobs/quickstart"]


def run_ci(failing, status):
    for script in [".ci/lint", "tests/run", "perf/kernels/run", "jobs/quickstart"]:
        Path(script).parent.mkdir(parents=True)
        Path(script).write_text(STAND_IN)
        Path(script).chmod(0o755)
    for script in [".ci/run", "jobs/setup.sh"]:
        shutil.copy(ROOT / script, script)
    result = launch(".ci/run", env={"FAILING": failing}, status=status)
    return (result.stdout + result.stderr).splitlines()


def test_ci_runs_each_stage_once_and_shows_its_output():
    lines = run_ci("", 0)
    assert sorted(Path("ran").read_text().splitlines()) == sorted(STAGES)
    assert {f"{stage} speaks" for stage in STAGES} <= set(lines)


@pytest.mark.parametrize("stage", STAGES)
def test_any_stage_fails_ci(stage):
    assert f"{stage} speaks" in run_ci(stage, 1)


def commit(message):
    launch("git", "add", ".")
    launch("git", "-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "--allow-empty", "-m", message)


def plant(statement):
    source = (ROOT / "lib/cells/cells.c").read_text()
    source, count = re.subn(r"^bool pt_region_copy\([^{]*\{", rf"\g<0>{statement}", source, flags=re.MULTILINE)
    assert count == 1
    Path("lib/cells/cells.c").write_text(source)


def compare(*commits, status):
    """The remarks on a kernel that passes the plant and on one that does not, for each set of kernels; and stderr."""
    result = launch("perf/kernels/run", *commits, "--only", "cells", status=status)
    remarks = [
        re.findall(rf"^cells +{name} +\w+ [ \d]+(.*)", result.stdout, re.MULTILINE)
        for name in ["cast float64 to float32", "shuffle 4 bytes"]
    ]
    flags = Path("/proc/cpuinfo").read_text().split()
    assert len(remarks[0]) == len(remarks[1]) == 1 + ("avx2" in flags) + ("avx512bw" in flags)
    return *map(set, remarks), result.stderr


@pytest.mark.usefixtures("repository")
def test_planted_rise_fails_until_it_is_accepted(monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", os.environ.get("CCACHE_DIR", str(ROOT / "build-ccache")))
    monkeypatch.chdir("origin")
    shutil.copy(ROOT / ".gitignore", ".")
    shutil.copytree(ROOT / "perf", "perf", ignore=shutil.ignore_patterns("kernels"))
    commit("Without the programs")
    shutil.copytree(ROOT / "perf/kernels", "perf/kernels")
    commit("The baseline")
    plant("for (volatile int i = 0; i < 2000; i++) continue;")
    commit("A rise")
    commit("Which is not in the last commit")

    planted, other, _ = compare(status=1)
    assert all(remark.endswith("% RISE") for remark in planted)
    assert other == {"+0.0%"}

    Path("perf/kernels/baseline.tsv").write_text("other counts\n")
    commit("Accept it")
    assert compare(status=0)[1] == {"+0.0%"}

    Path(".git/shallow").write_text(launch("git", "rev-parse", "HEAD").stdout)
    planted, _, complaints = compare(status=0)
    assert planted == {"not compared"}
    assert "NOT COMPARED: this checkout's history lacks" in complaints
    Path(".git/shallow").unlink()

    plant("return true;")
    assert compare("HEAD~4", status=1)[:2] == ({"WRONG RESULT"}, {"+0.0%"})
