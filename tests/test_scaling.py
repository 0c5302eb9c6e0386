"""Scaling studies under a plain launcher."""

import json
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from studies import LAUNCHER, ODD, SMALL, STUDY, outcomes, program, records, start, study
from support import COMMAND, ROOT, finish, running, sample, tree

pytestmark = pytest.mark.heavy
ALONE = ["--ranks", 1, "--launcher", "env"]
OWN_FILES = ["jobs", "ranks.csv", "results.csv", "runs", "study.json"]


def test_strong_study():
    start("s", "--ranks", "2,1", "--size", "64KiB", "--launcher", LAUNCHER, "--", "--memory", "64MiB", "--sync", "off")
    rows, ranks = records("s"), records("s", "ranks.csv")
    assert [(row["ranks"], row["step"]) for row in rows] == [(n, s) for n in "12" for s in ["write", "read", "reduce"]]
    for row in rows:
        report = json.loads(Path("s/runs", row["run"] + ".json").read_text())
        own = [rank for rank in ranks if rank["run"] == row["run"]]
        assert (row["status"], row["shape"], row["megabytes"]) == ("ok", "16x32x32", "0.065536")
        times = [float(row[name]) for name in ["seconds", "median_seconds", "slowest_seconds"]]
        assert times == pytest.approx(sorted(report["runs"]), abs=1e-6)
        assert float(row["megabytes_per_second"]) == pytest.approx(0.065536 / report["seconds"], abs=1e-6)
        assert [(rank["rank"], rank["memory"]) for rank in own] == [(str(n), "67108864") for n in range(len(own))]
        assert len(own) == int(row["ranks"])
        moved = sum(int(rank["bytes_stored" if row["step"] == "write" else "bytes_fetched"]) for rank in own)
        assert float(row["stored_megabytes"]) == pytest.approx(moved / 1e6)
    assert sorted(os.listdir("s")) == OWN_FILES


def test_every_combination_runs_with_its_own_settings():
    lists = ["--formats", "zarr,hdf5", "npy", "--tiles", "4,8,8", "4KiB", "--codecs", "none", "zstd:3"]
    start("s", *ALONE, *SMALL, *lists, "--threads", 1, 2, "--io-threads", 0, "--steps", "read")
    rows = records("s")
    coded = [(f, t, c) for f in ["zarr", "hdf5"] for t in ["4x8x8", "16x8x8"] for c in ["none", "zstd:3"]]
    assert [(row["format"], row["tile"], row["codec"]) for row in rows] == [*coded, ("npy", "default", "default")] * 2
    for row, rank in zip(rows, records("s", "ranks.csv"), strict=True):
        assert (rank["compute_threads"], rank["io_threads"]) == (row["threads"], "0")
        assert row["format"] == "npy" or rank["tiles_decoded"] == {"4x8x8": "8", "16x8x8": "4"}[row["tile"]]
    sizes = [float(row["stored_megabytes"]) for row in rows]
    assert all(plain > packed for plain, packed in zip(sizes[:8:2], sizes[1:8:2], strict=True))


def test_each_run_has_its_own_trace():
    start("s", *ALONE, *SMALL, "--steps", "write", "read", "--", "--trace", "{run}.trace.json")
    write, read = (json.loads(Path(f"s/runs/{run}.trace.json").read_text()) for run in outcomes("s"))
    assert ["encode" in str(trace) for trace in [write, read]] == [True, False]


def test_weak_study_grows_the_first_axis():
    start("s", "--weak", "--ranks", 1, 3, *SMALL, "--type", "float64", "--steps", "write", "--launcher", LAUNCHER)
    assert [(row["shape"], row["megabytes"]) for row in records("s")] == [
        ("8x16x16", "0.016384"),
        ("24x16x16", "0.049152"),
    ]


def test_stores_keep_nothing_of_size(s3):
    Path("disk").mkdir()
    Path("disk/field.zarr").write_text("the user's")
    start("s", *ALONE, "--size", "1MiB", "--repeat", 1, "--stores", "disk", s3.uri("runs"))
    assert list(outcomes("s").values()) == ["ok"] * 6
    assert os.listdir("disk") == ["field.zarr"]
    assert Path("disk/field.zarr").read_text() == "the user's"
    assert 0 < sum(map(len, tree(s3.download("runs")).values())) < 4096


@pytest.fixture
def own():
    xr.Dataset({"u": (("time", "x"), sample("f4", 7, 50)), "v": ("x", np.arange(50))}).to_netcdf("own.nc")
    return Path("own.nc").read_bytes(), Path("own.nc").stat().st_mtime_ns


def test_sources_are_only_read(own):
    start("a", *ALONE, "--sources", "own.nc", "--axis", "time")
    start("b", *ALONE, "--sources", "own.nc", "--steps", "write,read", "--stores", ".", "--", "--select", "2:4")
    start("c", "--ranks", 1, 2, "--launcher", LAUNCHER, "--sources", "own.nc", "--weak", "--steps", "reduce")
    seen = [[(row["step"], row["format"][:4], row["megabytes"]) for row in records(name)] for name in "abc"]
    assert seen[0] == [("read", "netc", "0.001400"), ("reduce", "netc", "0.001400")]
    assert seen[1] == [("write", "zarr", "0.000400"), ("read", "zarr", "0.000400")]
    assert seen[2] == [("reduce", "netc", "0.000600"), ("reduce", "netc", "0.001200")]
    assert (Path("own.nc").read_bytes(), Path("own.nc").stat().st_mtime_ns) == own
    assert sorted(os.listdir()) == ["a", "b", "c", "own.nc"]


def test_a_column_of_strings_has_times_but_no_decoded_size():
    pq.write_table(pa.table({"name": ["a", "bc"] * 50, "size": range(100)}), "own.parquet")
    assert "with --var: it has name, size" in start("s", *ALONE, "--sources", "own.parquet", status=2).stderr
    start("s", *ALONE, "--sources", "own.parquet", "--var", "name", "--steps", "read")
    [row] = records("s")
    assert (row["status"], row["megabytes"], float(row["stored_megabytes"]) > 0) == ("ok", "", True)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("s --sources small.zarr --steps write --stores link/c", "lies in the source"),
        ("small.zarr/s --sources link", "lies in the source"),
        ("small.zarr/s --sources sm*.zarr", "lies in the source"),
        ("small.zarr --size 1M", "needs a new or empty folder"),
        ("s --sources absent.zarr", "there is no dataset at absent.zarr"),
        ("s --sources small.zarr --codecs lz4", "add write to --steps"),
        ("s --sources small.zarr --var u", "name an array"),
        ("s --sources small.zarr --weak --ranks 65", "too few for 65 ranks"),
        ("s", "give one of --size, --shape and --sources"),
        ("s --size 100", "no size such as"),
        ("s --size 1M --ranks 0", "too few"),
        ("s --size 1M --codecs zstd brotli", "codec brotli: pantile: "),
        ("s --size 1M --tiles 4,4", "tile has 2 numbers"),
        ("s --size 1M --axis 3", "no axis '3'"),
        ("s --size 1M --stores http://127.0.0.1/a", "nothing else can be written"),
        ("s --size 1M --account a", "need --scheduler slurm or pbs"),
        ("s --size 1M --scheduler pbs --time 30", "hours:minutes:seconds"),
        ("s --size 1M --scheduler pbs", "there is no qsub"),
        ("s --size 1M --launcher no-such-launcher", "there is no no-such-launcher"),
        ("s --size 1M -- --memory lots", "a size such as"),
        ("s --size 1M -- --output small.zarr", "no step of this study takes --output"),
        ("s --size 1M -- --codec lz4", "use --codecs"),
    ],
)
def test_wrong_calls_are_refused_before_any_job(small, line, words):
    Path("link").symlink_to("small.zarr")
    before = tree(".")
    folder, *flags = line.split()
    assert words in start(folder, *ALONE, *flags, status=2).stderr
    assert tree(".") == before
    assert not Path("s").exists()


def test_failures_are_rows_and_resume_repeats_only_them():
    script = 'echo "$*" >>calls\ncase "$*" in $(cat broken)) echo no such node; exit 7;; esac\nexec "$@"'
    launcher = program("launcher", f"#!/bin/sh\n{script}\n")
    Path("broken").write_text("*bench reduce*")
    Path("file").touch()
    start("s", "--ranks", 1, "--launcher", launcher, *SMALL, "--stores", "s", "file", status=1)
    rows = records("s")
    assert [row["status"] for row in rows] == ["ok", "ok", "failed", "failed", "failed", "failed"]
    assert (rows[2]["error"], rows[2]["seconds"]) == ("exit status 7: no such node", "")
    assert "file/pantile-scaling" in rows[3]["error"]
    assert rows[4]["error"] == rows[5]["error"] == "its input was not written: " + rows[3]["error"]

    for name in ["calls", "file"]:
        Path(name).unlink()
    Path("broken").write_text("nothing")
    study("resume", "s")
    assert records("s")[:2] == rows[:2]
    assert set(outcomes("s").values()) == {"ok"}
    repeated = re.findall(r"(c\d-\w+)\.json", Path("calls").read_text())
    assert repeated == ["c1-input", "c1-reduce", "c2-write", "c2-read", "c2-reduce"]

    Path("s/runs/r1-t1-c2-read.json").write_text('{"seconds": 1, "ran')
    assert "c2-read failed: its statistics are missing or damaged" in study("collect", "s", status=1).stderr
    study("resume", "s")
    shutil.move("s", "moved")
    study("collect", "moved")
    assert "can only be resumed there" in study("resume", "moved", status=2).stderr


def test_a_launcher_that_starts_too_few_ranks_gives_no_figure():
    start("s", "--ranks", 2, "--launcher", "env", *SMALL, "--steps", "write", status=1)
    [row] = records("s")
    assert (row["status"], row["seconds"]) == ("failed", "")
    assert "MPI saw 1 of 2 ranks" in row["error"]


def test_an_interrupted_study_tidies_up_and_goes_on():
    script = 'case "$*" in *bench\\ read*) mkdir paused && until [ -e go ]; do sleep 0.05; done; esac\nexec "$@"'
    launcher = program("launcher", f"#!/bin/sh\n{script}\n")
    words = [STUDY, "run", "s", "--pantile", COMMAND, "--ranks", 1, "--threads", 1, 2, "--launcher", launcher, *SMALL]
    # Tests that a script starts in the background inherit an ignored SIGINT.
    with running("env", "--default-signal=INT", sys.executable, "-B", *words) as process:
        try:
            while not Path("paused").exists():
                assert process.poll() is None
                time.sleep(0.05)
            assert "still running" in study("resume", "s", status=2).stderr
            study("collect", "s")
            assert list(outcomes("s").values()) == ["ok"] + ["pending"] * 5
            os.kill(int(Path("s/jobs/r1-t1.id").read_text().split("@")[0]), signal.SIGINT)  # as a terminal does
            process.send_signal(signal.SIGINT)
        finally:
            Path("go").touch()
        finish(process, 130)
    assert list(outcomes("s").values()) == ["ok", "failed", "failed"] + ["pending"] * 3
    assert sorted(os.listdir("s")) == OWN_FILES
    study("resume", "s")
    assert list(outcomes("s").values()) == ["ok"] * 6


def test_odd_names_stay_text(monkeypatch, small):
    Path(ODD + "\n").mkdir()
    monkeypatch.chdir(ODD + "\n")
    shutil.copytree("../small.zarr", ODD)
    folder, store = f"{ODD}\r\n.study", f"./{ODD}.store"
    words = ["--sources", f"./{ODD}", "--steps", "write,read", "--stores", store, f"../{ODD}.far", "--name", f"={ODD}"]
    start(folder, "--ranks", 2, "--launcher", LAUNCHER, "--repeat", 1, *words)
    rows = records(folder)
    assert {(row["study"], row["status"]) for row in rows} == {(f"'={ODD}", "ok")}
    assert rows[0]["store"] == str(Path(store).absolute())
    assert sorted(os.listdir()) == sorted([ODD, folder, store[2:]])
    assert not list(Path("..").rglob("hit"))


def test_printed_scripts_create_nothing_and_run_by_themselves():
    script = start("s", *ALONE, *SMALL, "--setup", "export PANTILE_MEMORY=32MiB", "--print").stdout
    assert os.listdir() == []
    with running("bash", "-c", script) as process:
        finish(process)
    assert json.loads(Path("s/runs/r1-t1-c1-reduce.json").read_text())["ranks"][0]["memory"] == 32 << 20


def test_the_manual_has_every_option():
    manual = (ROOT / "docs" / "scaling.md").read_text()
    flags = {flag for name in ["run", "report"] for flag in re.findall(r"--[a-z-]+", study(name, "--help").stdout)}
    assert [flag for flag in sorted(flags - {"--help"}) if flag not in manual] == []
