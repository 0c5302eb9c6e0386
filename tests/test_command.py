import json
import os
import pty
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from support import (
    BUILD,
    COMMAND,
    MPICH,
    ROOT,
    assert_same,
    launch,
    pantile,
    refusal,
    sample,
    size_without_summaries,
    statistics,
    stored,
    tree,
)

COMMANDS = ["info", "dump", "verify", "copy", "consolidate", "rewind", "reduce", "bench checkpoint", "bench read"]
COMMANDS += ["strings split", "strings count", "strings replace", "bench split", "bench write", "bench reduce"]


@pytest.fixture
def field():
    cells = sample("f8", 20, 30, 40)
    np.save("field.npy", cells)
    pantile("copy", "field.npy", "field.zarr", "--tile", "8,8,40")
    return cells


@pytest.fixture
def group():
    variables = {"u": (("time", "x"), np.arange(6.0).reshape(2, 3), {"units": "m/s"}), "v": ("x", [1, 2, 3])}
    xr.Dataset(variables, {"time": [10, 20]}).to_zarr("run.zarr")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_manual_has_its_flags(command):
    text = pantile(*command.split(), "--help")
    assert command in pantile("--help")
    flags = set(re.findall(r"^  (--[\w-]+)", text, re.MULTILINE))
    examples = re.findall(rf"^  (?:mpirun -np \d+ )?pantile {command} (.*)", text, re.MULTILINE)
    assert examples
    assert {word for example in examples for word in shlex.split(example) if word.startswith("--")} <= flags
    manual, options = (ROOT / "docs" / "command.md").read_text(), (ROOT / "docs" / "options.md").read_text()
    assert [flag for flag in flags if flag not in manual and f"`{flag[2:].replace('-', '_')}`" not in options] == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("frobnicate", "no command 'frobnicate'"),
        ("bench", "checkpoint, write, read, reduce or split"),
        ("copy field.npy", "usage: pantile copy SRC DST"),
        ("copy field.npy out.zarr --overwite", "the nearest is --overwrite"),
        ("copy field.npy out.zarr --tile", "--tile needs a value"),
        ("copy field.npy out.zarr --tile 4,4", "tile has 2 numbers, but the array has 3 dimensions"),
        ("copy field.npy out.zarr --tile 4,4,4 --shard 6,4,4", "not a whole number of tiles"),
        ("copy field.npy out.zarr --codec brotli", "no such codec"),
        ("copy field.npy out.zarr --codec 'zstd fill=1'", "no such codec"),
        ("copy field.npy out.zarr --memory lots", "a size such as"),
        ("copy field.npy out.dat", "format"),
        (
            "copy field.npy field.zarr --update --select 1:",
            "cannot copy the shape (20, 30, 40) into the shape (19, 30, 40)",
        ),
        ("copy field.npy field.zarr --append --overwrite", "neither --overwrite nor --update"),
        ("copy field.npy field.zarr --append --update", "neither --overwrite nor --update"),
        ("copy field.npy field.zarr --append --axis time", "no dimension 'time'"),
        ("copy field.npy field.zarr --append --axis 3", "no axis 3"),
        ("copy field.npy out.zarr --axis 0", "are for --append"),
        ("copy field.npy out.zarr --background", "no flag --background"),
        ("consolidate field.zarr --shard 9,8,40", "not a whole number of tiles"),
        ("consolidate field.zarr --shard none", "cannot be none"),
        ("consolidate field.zarr --shard 8,8,40 --steps-per-shard 8", "not both"),
        ("rewind field.zarr last", "number of steps to keep"),
        ("rewind field.zarr 21", "since it has 20"),
        ("reduce median field.zarr", "no reduction 'median'"),
        ("reduce mean field.zarr --axis 3", "no axis '3'"),
        ("reduce mean field.zarr --axis 0,-3", "named twice"),
        ("reduce mean field.zarr --axis ,", "no axis ','"),
        ("copy field.npy field.zarr/inner.zarr", "lies inside another dataset"),
        ("dump field.zarr --select 20", "outside an axis of length 20"),
        ("bench read field.zarr --repeat 0", "--repeat needs"),
        ("bench reduce median field.zarr", "no reduction 'median'"),
        ("bench write field.zarr", "needs a --shape"),
        ("bench write field.zarr --shape 4,0", "needs a --shape"),
        ("bench write field.zarr --shape 4x4", "needs a --shape"),
        ("bench write field.zarr --shape 4294967296,4294967296", "up to 1 EiB"),
        ("bench write field.zarr --shape 4 --type int8", "float32 or float64"),
    ],
)
def test_wrong_calls_exit_with_2_and_change_nothing(field, line, words):
    before = tree(".")
    assert words in refusal(*shlex.split(line), status=2)
    assert tree(".") == before


def test_an_error_is_printed_once():
    assert refusal("info", "absent.zarr", ranks=3) == "pantile: there is no dataset at absent.zarr"


def test_choosing_an_array(group):
    assert re.search("several arrays; name one of .*u.* with --var", refusal("dump", "run.zarr", status=2))
    assert "has no array 'w'; it has " in refusal("dump", "run.zarr", "--var", "w")
    assert pantile("dump", "run.zarr", "--var=u") == pantile("dump", "run.zarr/u/") == "0 1 2\n3 4 5\n"
    pantile("copy", "run.zarr", "u.zarr", "--var", "u")
    assert zarr.open_array("u.zarr").attrs["units"] == "m/s"


def test_info(group):
    assert re.search(
        r'u  float64 \(time: 2, x: 3\)\n  tiles \(2, 3\), codec zstd.*\n    units = "m/s"', pantile("info", "run.zarr")
    )
    described = json.loads(pantile("info", "run.zarr", "--json", ranks=2), parse_constant=pytest.fail)
    assert (described["format"], sorted(described["arrays"])) == ("zarr 3", ["time", "u", "v"])
    assert described["arrays"]["u"]["dimension_names"] == ["time", "x"]


def test_names_from_files_cannot_steer_the_terminal():
    zarr.create_group("a.zarr").create_array("\x1b[2Jv", data=np.zeros(1), attributes={"\x1b": "\x1b"})
    assert "\x1b" not in pantile("info", "a.zarr") + pantile("verify", "a.zarr") + refusal(
        "dump", "a.zarr", "--var", "w"
    )


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "u8", "c16"])
def test_dump_has_all_digits(dtype):
    cells = sample(dtype, 2, 3, 4)
    np.save("a.npy", cells)
    planes = pantile("dump", "a.npy").split("\n\n")
    parse = {"f": float, "c": complex}.get(cells.dtype.kind, int)
    assert_same(
        np.array([[list(map(parse, row.split())) for row in plane.splitlines()] for plane in planes], dtype), cells
    )


def test_dump_streams_a_large_array():
    cells = sample("u1", 3, 2, 700001)
    np.save("a.npy", cells)
    assert_same(np.loadtxt(pantile("dump", "a.npy", ranks=2).splitlines(), "u1"), cells.reshape(6, -1))


def test_targets_are_kept(field):
    Path("notes.zarr").mkdir()
    Path("notes.zarr/thesis.tex").write_text("years of work")
    Path("notes.zarr/zarr.json").write_text("a note on Zarr")
    Path("notes.npy").write_text("not an array")
    os.symlink("field.zarr", "link.zarr")
    before = tree(".")
    assert "already exists; --overwrite" in refusal("copy", "field.npy", "field.zarr")
    for target in ["notes.zarr", "notes.npy"]:
        assert "is not a dataset" in refusal("copy", "field.zarr", target, "--overwrite")
    for target in ["field.zarr/", "link.zarr"]:
        assert "overlaps" in refusal("copy", "field.zarr", target, "--overwrite", status=2)
    assert "overlaps" in refusal("bench", "checkpoint", "field.npy", "field.npy", status=2)
    assert "least that works" in refusal("copy", "field.npy", "field.zarr", "--overwrite", "--memory", "1K")
    assert tree(".") == before


def test_overwrite_leaves_nothing_of_the_old(field, group):
    pantile("copy", "field.zarr", "run.zarr", "--overwrite", ranks=3)
    assert sorted(os.listdir("run.zarr")) == ["c", "zarr.json"]
    assert sorted(os.listdir()) == ["field.npy", "field.zarr", "run.zarr"]
    assert_same(stored("run.zarr"), field)


def test_paths_as_typed(field):
    pantile("copy", f"file://{Path.cwd()}/field.zarr/", "new folder/Données 1.ZARR/")
    pantile("copy", "new folder/Données 1.ZARR", "plain", "--format", "npy")
    assert_same(np.load("plain"), field)


def test_unsupported_arrays_are_left_out_only_on_request(group):
    zarr.open_group("run.zarr").create_array("station", shape=(2,), dtype="M8[s]")
    zarr.consolidate_metadata("run.zarr")
    assert re.search("station.*datetime64.*--skip-unsupported", refusal("copy", "run.zarr", "out.zarr"))
    assert "cannot be read" in pantile("info", "run.zarr")
    assert "left out 'station'" in launch(COMMAND, "copy", "run.zarr", "out.zarr", "--skip-unsupported").stderr
    assert sorted(xr.open_zarr("out.zarr").variables) == ["time", "u", "v"]


def test_update_refuses_values_that_mean_something_else():
    zarr.create_array("packed.zarr", data=np.zeros(2, "i2"), attributes={"scale_factor": 0.01})
    np.save("patch.npy", [285.5, 1])
    assert "differ in scale_factor" in refusal("copy", "patch.npy", "packed.zarr", "--update")
    pantile("copy", "patch.npy", "packed.zarr", "--update", "--raw")
    assert_same(stored("packed.zarr"), [285, 1])


def test_selection_cuts_a_group_of_several_fields():
    run = xr.Dataset({name: (("time", "x"), sample("f4", 4, 3)) for name in "uv"}, {"time": [1, 2, 3, 4]})
    run.to_zarr("run.zarr")
    pantile("copy", "run.zarr", "out.zarr", "--select", "1:3")
    xr.testing.assert_identical(xr.open_zarr("out.zarr"), run.isel(time=slice(1, 3)))


def test_rewind(field):
    run = xr.Dataset({"u": (("time", "x"), sample("f4", 4, 3)), "v": ("x", [1, 2, 3])}, {"time": [1, 2, 3, 4]})
    for name in ["air", "sea"]:
        run.to_zarr("run.zarr", group=name)
    assert "has no group 'ice'" in refusal("rewind", "run.zarr", 1, "--var", "ice")
    assert "sea/u: cut from (4, 3) to (2, 3)" in pantile("rewind", "run.zarr", 2, "--var", "sea")
    assert "nothing to cut" in pantile("rewind", "run.zarr", 4)
    assert pantile("rewind", "run.zarr", 3, "--axis", "time", ranks=2).count("air/") == 2
    for name, steps in [("air", 3), ("sea", 2)]:
        xr.testing.assert_identical(xr.open_zarr("run.zarr", group=name), run.isel(time=slice(steps)))
    for name in ["field.zarr", "field.npy"]:
        pantile("rewind", name, 5)
        assert_same(stored(name), field[:5])


def test_stale_consolidated_metadata_is_pointed_out(group):
    assert launch(COMMAND, "verify", "run.zarr").stderr == ""
    zarr.open_array("run.zarr/v").append([4])
    for line in [["verify", "run.zarr"], ["copy", "run.zarr", "out.zarr"]]:
        assert re.search("warning: .*'v'.*--consolidated off", launch(COMMAND, *line).stderr)
    assert pantile("dump", "run.zarr", "--var", "v", "--consolidated", "off") == "1 2 3 4\n"


def test_statistics(field):
    report = statistics("copy", "field.zarr", "out.zarr", "--memory", "64MB", "--io-threads", "2", ranks=2)
    assert [(rank["memory"], rank["io_threads"], rank["retries"]) for rank in report["ranks"]] == [(64 << 20, 2, 0)] * 2
    written = sum(map(len, tree("out.zarr").values()))
    for name, size in [("bytes_fetched", size_without_summaries("field.zarr")), ("bytes_stored", written)]:
        assert sum(rank[name] for rank in report["ranks"]) == report["summary"]["total"][name] == size
    assert report["seconds"] > 0
    assert re.search(r"\ntiles_decoded +12 +12 +12\n", launch(COMMAND, "verify", "field.zarr", "--stats", "-").stderr)
    assert "cannot write the statistics" in refusal("info", "field.zarr", "--stats", "absent/stats.json")


def test_neighbouring_tiles_share_requests():
    zarr.create_array("a.zarr", data=sample("f4", 256, 256), chunks=(8, 8), shards=(256, 256))
    assert statistics("copy", "a.zarr", "a.npy")["ranks"][0]["requests"] < 20


def test_bench(field):
    output = pantile("bench", "checkpoint", "field.npy", "field.zarr", "--repeat", "2", "--stats", "s.json", ranks=3)
    runs = [float(seconds) for seconds in re.findall(r"run \d: ([\d.]+) s, \d+ MB/s stored, \d+ MB/s decoded", output)]
    assert len(runs) == 2
    assert float(output.split()[-1]) == pytest.approx(min(runs), abs=1e-3)
    assert json.loads(Path("s.json").read_text())["seconds"] == pytest.approx(min(runs), abs=1e-3)
    assert_same(stored("field.zarr"), field)
    for flags in [[], ["--discard"]]:
        report = statistics("bench", "read", "field.zarr", *flags, ranks=2)
        assert report["summary"]["total"]["bytes_fetched"] == size_without_summaries("field.zarr")


def test_progress_bar_only_on_a_terminal(field):
    assert launch(COMMAND, "verify", "field.zarr").stderr == ""
    ours, theirs = pty.openpty()
    subprocess.run([COMMAND, "verify", "field.zarr"], stderr=theirs, stdout=subprocess.DEVNULL, check=True, timeout=60)
    os.close(theirs)
    assert re.match(rb"\r\[#+ +\] +\d+%", os.read(ours, 4096))
    os.close(ours)


def test_full_standard_output_is_a_failure(field):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [COMMAND, "dump", "field.zarr"], stdout=full, stderr=subprocess.PIPE, check=False, timeout=60
        )
    assert (result.returncode, b"cannot write to standard output" in result.stderr) == (1, True)


def test_thread_defaults_follow_the_mask(field):
    cores = len(os.sched_getaffinity(0))
    bound = ["--use-hwthread-cpus", "--bind-to", "hwthread:overload-allowed"]
    bound = ["--bind-to", "hwthread"] if MPICH else bound
    for mpirun, mask, threads in [(bound, 1, 1), (["--bind-to", "none"], cores, max(1, cores // 2))]:
        report = statistics("verify", "field.zarr", ranks=2, mpirun=mpirun)
        assert [(rank["cores"], rank["compute_threads"]) for rank in report["ranks"]] == [(mask, threads)] * 2
    assert statistics("verify", "field.zarr")["ranks"][0]["compute_threads"] == cores
    warnings = launch(COMMAND, "verify", "field.zarr", "--compute-threads", "8", ranks=2, mpirun=bound).stderr
    assert len(re.findall("8 compute threads share 1 core.*--bind-to none", warnings)) == 1


def test_heat_example_conserves_heat_on_any_ranks():
    for ranks in [1, 4]:
        launch(BUILD / "bin" / "heat", f"on{ranks}.zarr", 21, 3, ranks=ranks)
    heat = xr.open_zarr("on4.zarr")
    xr.testing.assert_identical(heat, xr.open_zarr("on1.zarr"))
    assert_same(heat.time, [0, 10, 20])
    assert np.all(np.diff(heat.u.max(["z", "y", "x"])) < 0)
    np.testing.assert_allclose(
        heat.u.mean(["z", "y", "x"]), float(pantile("reduce", "mean", "on4.zarr", ranks=3)), rtol=1e-12
    )


def test_ranks_that_share_every_shard_take_turns_from_the_first_few_on():
    words = ["bench", "write", "a.zarr", "--shape", "16,64,64", "--tile", "2,64,64", "--shard", "4,64,64"]
    stored_by = [rank["bytes_stored"] for rank in statistics(*words, "--repeat", 1, ranks=2)["ranks"]]
    assert max(stored_by) < 1.2 * min(stored_by)
