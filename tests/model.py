"""Runs the simulation of tests/mpi/model.h, and checks what it stored."""

import itertools
import os
import signal
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from servers import faults
from support import assert_same, scenario, stored, values

MODES = pytest.mark.parametrize("options", ["", "background=on"])


def job(name, uri, ranks, options="", status=0, **variables):
    environment = {"TEST_URI": uri, "TEST_OPTIONS": options} | {key: str(value) for key, value in variables.items()}
    return scenario("test_steps", name, ranks, env=environment, status=status)


def job_state():
    """The calls that the last job counted, and its processes."""
    calls, *processes = np.fromfile("job.state", "i8")
    return int(calls), [int(process) for process in processes if process]


def steps_in(path, repaired=True):
    """The steps of tests/mpi/model.h that a group has, all of which must be whole."""
    dataset = xr.open_zarr(path)
    steps = dataset.sizes["time"]
    assert_same(dataset.time, np.arange(steps))
    for first, name in enumerate("uvw"):
        assert_same(dataset[name], values(steps + first, 40, 48)[first:])
        if repaired:
            assert_same(stored(f"{path}/{name}"), dataset[name])
    return steps


def kill_at_each_request(bucket, suffix, points, options=""):
    """The names of datasets whose jobs were killed in their third step, each after another of its requests."""

    def kill(request, answer):
        reply = answer(request)
        for process in job_state()[1]:
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        return reply

    for point in points:
        Path("job.state").unlink(missing_ok=True)
        count = itertools.count()
        bucket.server.forget()
        chosen = faults.only_where(lambda request, n=count, at=point: is_in_third_step(request) and next(n) == at, kill)
        bucket.server.on("", chosen)
        job("third_step", bucket.uri(f"{point}{suffix}"), 4, f"{options} lease=3", status=None)
    return [f"{point}{suffix}" for point in points]


def is_in_third_step(request):
    return Path("job.state").exists() and "pantile-lock" not in request.path
