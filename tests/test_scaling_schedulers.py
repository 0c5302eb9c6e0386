"""Scaling studies through a real Slurm, and through a stand-in for PBS."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from servers.slurm import obstacle, slurm_cluster
from studies import LAUNCHER, ODD, SMALL, outcomes, program, records, start, study
from support import MPICH, launch

pytestmark = pytest.mark.heavy
SLURM = ["--scheduler", "slurm", *SMALL]


@pytest.fixture(scope="module")
def cluster():
    if cause := "its srun is set up for Open MPI" if MPICH else obstacle():
        pytest.skip(f"no test with Slurm: {cause}")
    with slurm_cluster() as commands:
        yield commands


@pytest.fixture
def slurm(cluster, monkeypatch):
    monkeypatch.setenv("PATH", f"{cluster}:{os.environ['PATH']}")


def queue(field):
    return launch("squeue", "--noheader", "--sort=i", f"--format={field}").stdout


@pytest.mark.usefixtures("slurm")
def test_slurm_runs_a_study_with_odd_names():
    folder, account = f"{ODD}\n#PBS -q closed\r\n", ODD.lower()
    words = ["--ranks", 1, 2, "--threads", 2, "--ranks-per-node", 4, "--time", "0:05:00", "--directive=--hold"]
    start(folder, *SLURM, *words, f"--name={ODD}", f"--account={account}")
    assert set(outcomes(folder).values()) == {"pending"}
    name = f"{ODD}-{records(folder)[0]['study_id']}"
    assert queue("%j|%a|%C|%l|%P") == f"{name}|{account}|2|5:00|all\n{name}|{account}|4|5:00|all\n"
    assert queue("%E").split()[1].startswith("singleton")
    ids = queue("%i").split()
    study("resume", f"./{folder}")
    assert queue("%i").split() == ids
    launch("scontrol", "release", ",".join(ids))
    study("collect", f"./{folder}", "--wait")
    assert [(row["ranks"], row["status"]) for row in records(folder)] == [("1", "ok")] * 3 + [("2", "ok")] * 3
    assert len(records(folder, "ranks.csv")) == 9
    assert os.listdir() == [folder]
    assert sorted(os.listdir(f"{folder}/jobs")) == [f"r{n}-t2.{end}" for n in "12" for end in ["id", "log", "sh"]]


@pytest.mark.usefixtures("slurm")
def test_slurm_jobs_end_in_any_order_or_not_at_all():
    pause = "if [[ $SLURM_NTASKS == 1 ]] && mkdir paused; then sleep 600; fi"
    words = ["--ranks", 1, 2, 99, "--steps", "write", "--together", "--setup", pause, "--name", "two\nlines"]
    start("s", *SLURM, *words, "--directive=--nodes=1", status=1)
    assert queue("%j").startswith("two\nlines-")
    end = time.monotonic() + 120
    while outcomes("s")["r2-t1-c1-write"] == "pending" or not Path("paused").exists():
        assert time.monotonic() < end
        time.sleep(0.3)
        study("collect", "s", status=1)
    assert list(outcomes("s").values()) == ["pending", "ok", "failed"]
    assert "sbatch: error" in records("s")[2]["error"]
    launch("scancel", Path("s/jobs/r1-t1.id").read_text().strip())
    study("collect", "s", "--wait", status=1)
    cancelled, kept, _ = records("s")
    assert re.match("its job ended first.*CANCELLED", cancelled["error"])
    study("resume", "s", "--wait", status=1)
    assert list(outcomes("s").values()) == ["ok", "ok", "failed"]
    assert records("s")[1] == kept


def test_without_the_scheduler_no_job_counts_as_lost_or_is_repeated(monkeypatch):
    program("bin/sbatch", "#!/bin/sh\necho submitted >>../../calls; echo '12;cluster'\n")
    program("bin/squeue", "#!/bin/sh\necho 'Unable to contact slurm controller' >&2; exit 1\n")
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    assert "Unable to contact" in start("s", *SLURM, "--ranks", 1).stderr
    assert (Path("s/jobs/r1-t1.id").read_text(), set(outcomes("s").values())) == ("12", {"pending"})
    assert "Unable to contact" in study("resume", "s", status=2).stderr
    assert Path("calls").read_text() == "submitted\n"


QSUB = """
import json, pathlib, sys
*words, script = sys.argv[1:]
lines = pathlib.Path(script).read_text().splitlines()
words = [word for line in lines if line.startswith("#PBS ") for word in line.split()[1:]] + words
queue = pathlib.Path(__file__).parent
job = queue / f"{len(list(queue.glob('*.pbs')))}.pbs"
job.write_text(json.dumps({"words": words, "script": str(pathlib.Path(script).resolve())}))
print(job.name)
"""
QSTAT = '#!/bin/sh\n[ ! -e "${0%/*}/$1.done" ] || exit 153\necho "$1 Q"\n'


def test_pbs_stand_in(monkeypatch):
    folder = program("pbs/qsub", f"#!{sys.executable} -IS{QSUB}").parent
    program("pbs/qstat", QSTAT)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    words = ["--ranks", 1, 3, "--threads", 2, "--ranks-per-node", 2, "--time", "1:00:00", "--queue", "short"]
    words += ["--steps", "write", "--launcher", LAUNCHER, f"--account={ODD}\n", *SMALL]
    start(ODD, "--scheduler", "pbs", *words)
    jobs = [json.loads((folder / f"{number}.pbs").read_text()) for number in range(2)]
    first, second = (set(zip(job["words"], job["words"][1:], strict=False)) for job in jobs)
    assert first & second >= {("-A", f"{ODD}\n"), ("-q", "short"), ("-l", "walltime=1:00:00"), ("-j", "oe")}
    assert ("-l", "select=1:ncpus=2:mpiprocs=1") in first
    assert {("-l", "select=1:ncpus=4:mpiprocs=2+1:ncpus=2:mpiprocs=1"), ("-W", "depend=afterany:0.pbs")} <= second
    assert re.fullmatch(r"[a-z][\w.+-]+", dict(first)["-N"], re.ASCII)

    for number, expected in [(1, ["pending", "ok"]), (0, ["ok", "ok"])]:
        launch("env", f"--chdir={Path.home()}", f"PBS_JOBID={number}.pbs", "bash", jobs[number]["script"])
        (folder / f"{number}.pbs.done").touch()
        study("collect", f"./{ODD}")
        assert list(outcomes(ODD).values()) == expected
    assert sorted(os.listdir()) == [ODD, "pbs"]


@pytest.mark.parametrize("scheduler", ["slurm", "pbs"])
def test_scripts_are_printed_without_a_scheduler(scheduler):
    text = start("s", "--scheduler", scheduler, "--ranks", 512, 4096, "--size", "1TiB", "--print").stdout
    assert os.listdir() == []
    assert re.findall(r"^#(?:SBATCH --ntasks|PBS -l select)=(\d+)", text, re.MULTILINE) == ["512", "4096"]
    assert "--shape 4096,8192,8192 " in text
    subprocess.run(["bash", "-n"], input=text, text=True, check=True)
