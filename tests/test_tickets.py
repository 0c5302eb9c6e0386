"""The scenarios of tests/mpi/test_tickets.c."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from support import BUILD, assert_same, pantile, running, scenario, stored, totals, values

CELLS = values(30, 41)


class Folder:
    """A file system with a bucket's methods."""

    def uri(self, key):
        return key

    def download(self, key):
        return Path(key)

    def keys(self):
        return [str(path) for path in Path().rglob("*")]


@pytest.fixture(params=["folder", "s3", "gs"])
def place(request):
    return Folder() if request.param == "folder" else request.getfixturevalue(request.param)


def run(name, uri, ranks=0, **variables):
    return scenario("test_tickets", name, ranks, env={"TEST_URI": uri} | variables, timeout=120).stdout


def assert_whole(place, name="a.zarr"):
    assert not [key for key in place.keys() if "pantile" in key]  # noqa: SIM118
    path = place.download(name)
    assert_same(zarr.open_group(path, mode="r")["ocean/u"][...], CELLS)
    assert_same(stored(path / "ocean/u"), CELLS)


@pytest.mark.threaded
def test_guests_write_the_same_shards_at_once(place):
    name = "a %41 é.zarr"
    run("guests_write_all", place.uri(name), ranks=2)
    assert_whole(place, name)
    pantile("verify", place.uri(name))
    assert totals("reduce", "max", place.uri(name))["tiles_decoded"] == 0


@pytest.mark.parametrize("variables", [{}, {"TEST_UPDATE": "1"}, {"PANTILE_LOCK": "none"}], ids=str)
def test_guests_write_over_what_another_tool_stored(variables):
    zarr.open_group("a.zarr", mode="w").create_array("ocean/u", data=np.ones((30, 41)), chunks=(8, 5))
    run("guests_write_all", "a.zarr", **variables)
    assert_whole(Folder())


def test_guest_may_only_write_whole_shards():
    run("limits_of_a_guest", "a.zarr", ranks=2)
    assert_whole(Folder())


def test_close_without_commit_leaves_nothing(place):
    run("closed_without_commit", place.uri("a.zarr"))
    assert place.keys() == []


def test_commit_and_rollback_make_tickets_void(place):
    run("committed_and_rolled_back", place.uri("a.zarr"), ranks=2)
    assert_whole(place)


@contextmanager
def waiting_writer(uri, **variables):
    """Gives its ticket, and kills it afterwards."""
    with running(BUILD / "tests/test_tickets", "waiting_writer", env={"TEST_URI": uri} | variables) as process:
        yield next(line for line in process.stdout if "pantile_ticket" in line)


def guest(ticket):
    return run("lone_guest", "", TEST_TICKET=ticket[ticket.index("{") :])


@pytest.mark.parametrize("lock", ["auto", "none"])
def test_killed_writer_on_a_file_system(lock):
    run("guests_write_all", "a.zarr")
    with waiting_writer("a.zarr", PANTILE_LOCK=lock) as ticket:
        assert "outcome: stored" in guest(ticket)
    assert ("its writer has gone" if lock == "auto" else "outcome: stored") in guest(ticket)
    with waiting_writer("a.zarr"):
        assert "the ticket is void" in guest(ticket)
    run("guests_write_all", "a.zarr", TEST_UPDATE="1")
    assert_whole(Folder())


@pytest.mark.heavy
def test_lease_lasts_as_long_as_the_writer(s3):
    with waiting_writer(s3.uri("a.zarr"), PANTILE_LEASE="3") as ticket:
        assert os.environ["AWS_SECRET_ACCESS_KEY"] not in ticket
        assert os.environ["AWS_ACCESS_KEY_ID"] not in ticket
        time.sleep(4.2)
        assert "outcome: stored" in guest(ticket)
    time.sleep(4.2)
    assert "the ticket is void" in guest(ticket)


@pytest.mark.threaded
def test_contexts_on_several_threads(place):
    with h5py.File("shared.h5", "w") as file:  # with a filter that only libhdf5 has
        file.create_dataset("u", data=CELLS.astype("i4"), chunks=(8, 8), scaleoffset=0)
    run("contexts_on_threads", place.uri("t"))
    for number in range(4):
        assert_same(stored(place.download(f"t{number}.zarr")), CELLS)
        with h5py.File(place.download(f"t{number}.nc")) as file:
            assert_same(file["value"][...], CELLS)
