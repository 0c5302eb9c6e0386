"""Whole steps after any kill, rewinds, and restarts."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from model import MODES, job, job_state, kill_at_each_request, steps_in
from support import BUILD, assert_same, launch, stored, values


def after_kills(name, options, points):
    """The steps that kills all over a scenario leave. Three ranks then add one more to each."""
    job(name, "whole.zarr", 4, options)
    calls, _ = job_state()
    paths = [f"{point}.zarr" for point in np.linspace(1, calls, points).astype(int)]
    for path in paths:
        job(name, path, 4, options, status=None, KILL_AT=Path(path).stem)
    left = [steps_in(path, repaired=False) for path in paths]
    job("one_more_step_each", " ".join(paths), 3)
    assert [steps_in(path) - 1 for path in paths] == left
    return left


@pytest.mark.heavy
@MODES
def test_kill_anywhere_in_a_step(options):
    assert [steps for steps, _ in itertools.groupby(after_kills("third_step", options, 20))] == [2, 3]


@pytest.mark.heavy
def test_kill_anywhere_in_a_rewind():
    assert [steps for steps, _ in itertools.groupby(after_kills("five_steps_and_back_to_two", "", 30))] == [5, 2]


@pytest.mark.heavy
@pytest.mark.parametrize("steps", [1, 3])
def test_kill_anywhere_in_a_step_of_npy(steps):
    job("steps_of_a_bare_array", "whole.npy", 2, TEST_STEPS=steps)
    left = []
    for point in range(1, job_state()[0] + 1):
        path = Path(f"{point}.npy")
        job("steps_of_a_bare_array", str(path), 2, status=None, TEST_STEPS=steps, KILL_AT=point)
        left.append(len(np.load(path)) if path.exists() else 0)
        if path.exists():
            assert_same(np.load(path), values(left[-1], 40, 48))
        job("steps_of_a_bare_array", str(path), 1, TEST_STEPS=4)
        assert_same(np.load(path), values(4, 40, 48))
    assert [count for count, _ in itertools.groupby(left)] == [steps - 1, steps]


@pytest.mark.heavy
@MODES
def test_kill_at_each_request_of_a_step(s3, options):
    paths = kill_at_each_request(s3, ".zarr", range(16), options)
    left = [steps_in(s3.download(path), repaired=False) for path in paths]
    assert [steps for steps, _ in itertools.groupby(left)] == [2, 3]
    s3.server.forget()
    job("one_more_step_each", " ".join(map(s3.uri, paths)), 3, options)
    assert [steps_in(s3.download(path)) - 1 for path in paths] == left


def test_late_steps_cost_what_early_ones_did(s3):
    job("sixty_four_steps", s3.uri("run.zarr"), 2, PANTILE_LEASE=600)
    assert not s3.server.seen("GET .*/u/c/")
    assert_same(stored(s3.download("run.zarr") / "u"), [values(512, 512)] * 64)


@MODES
def test_step_that_zarr_python_appended_is_kept(options):
    job("third_step", "run.zarr", 4)
    zarr.open_array("run.zarr/u").append(values(4, 40, 48)[3:])
    job("one_more_step_each", "run.zarr", 3, options)
    group = zarr.open_group("run.zarr", mode="r")
    assert_same(group["u"][...], values(5, 40, 48))
    assert_same(stored("run.zarr/u"), values(5, 40, 48))
    assert_same(group["v"][...], values(5, 40, 48)[1:])


@MODES
def test_rewind_in_a_bucket(bucket, options):
    job("five_steps_and_back_to_two", bucket.uri("run.zarr"), 3, options)
    assert steps_in(bucket.download("run.zarr")) == 2
    assert len(bucket.keys("run.zarr/u/c/")) == 4


@MODES
def test_rewinds_that_are_refused(options):
    job("rewinds_that_are_refused", "", 2, options)
    assert steps_in("run.zarr") == 4


def test_rewind_of_one_group_with_particles():
    job("rewind_of_one_group_with_particles", "", 2)
    lists = {name: stored(f"run.zarr/{name}").tolist() for name in ["ice/count", "ice/id", "icebergs/time"]}
    assert lists == {"ice/count": [1, 2], "ice/id": [1, 2, 2], "icebergs/time": [1, 2, 3]}


def test_restart_on_other_ranks_ends_with_the_same_bits():
    heat = BUILD / "bin" / "heat"
    launch(heat, "through.zarr", 21, 12, ranks=2)
    launch(heat, "resumed.zarr", 21, 7, ranks=4)
    zarr.open_array("resumed.zarr/u")[4:] = -1  # these ran ahead of the checkpoint, and must be made again
    zarr.open_array("resumed.zarr/u").attrs["note"] = "kept"
    launch(heat, "resumed.zarr", 21, 12, ranks=3)
    for name in [".zarr/u", ".zarr/time", ".zarr.restart/odd"]:
        assert stored(f"resumed{name}").tobytes() == stored(f"through{name}").tobytes()
    assert xr.open_zarr("resumed.zarr").u.note == "kept"
    launch(heat, "resumed.zarr/", 21, 6, ranks=2)
    assert len(stored("resumed.zarr/time")) == 12
    shutil.rmtree("through.zarr.restart")
    assert "no checkpoint" in launch(heat, "through.zarr", 21, 13, ranks=2, status=None).stderr
    assert "another size" in launch(heat, "resumed.zarr", 20, 13, ranks=3, status=None).stderr


def test_steps_go_into_a_linked_folder():
    job("third_step", "run.zarr", 2)
    Path("run.zarr/u/c").rename("moved")
    Path("run.zarr/u/c").symlink_to("../../moved")
    job("one_more_step_each", "run.zarr", 2)
    assert steps_in("run.zarr") == 4
    assert Path("moved/3").is_dir()
