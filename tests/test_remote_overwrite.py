"""An overwrite in a bucket encodes and sends parts while the old dataset is removed, and shows nothing before that."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest
from servers import faults
from support import assert_same, least_memory, pantile, refusal, statistics, stored

REMOVAL = r"^DELETE .*a\.zarr/"
STORING = r"^(PUT|POST) .*a\.zarr/"
SHOWING = r"^POST .*uploadId="
LOOK = r"^GET .*a\.zarr/zarr\.json"
TILES = ["--tile", "16,256", "--shard", "64,256"]


@pytest.fixture
def line(gs):
    """Overwrites an array whose keys the new one has too."""
    np.save("old.npy", np.ones((256, 256)))
    np.save("new.npy", np.random.default_rng(0).random((256, 256)))
    pantile("copy", "old.npy", gs.uri("a.zarr"), *TILES)
    gs.server.log.clear()
    return ["bench", "checkpoint", "new.npy", gs.uri("a.zarr"), *TILES, "--repeat", 1]


def slowly(gs, pattern, early):
    """A fault that notes which other requests came before it ended."""

    def fault(request, answer):
        reply = faults.delay(0.2)(request, answer)
        early.extend(gs.server.seen(pattern))
        return reply

    return fault


@pytest.mark.parametrize(("ranks", "io_threads"), [(1, 0), pytest.param(3, 1, marks=pytest.mark.threaded)])
def test_nothing_is_stored_before_all_is_removed(gs, line, ranks, io_threads):
    stored_early = []
    gs.server.on(REMOVAL, slowly(gs, STORING, stored_early))
    pantile(*line, "--io-threads", io_threads, "--compute-threads", 2, "--trace", "trace.json", ranks=ranks)
    assert len(gs.server.seen(REMOVAL)) == 5
    assert not stored_early
    assert_same(stored(gs.download("a.zarr")), np.load("new.npy"))
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    encoding, removing = ([event["ts"] for event in events if event["name"] == name] for name in ["encode", "remove"])
    assert min(encoding) < max(removing)


@pytest.mark.parametrize("ranks", [1, 3])
def test_old_array_that_cannot_be_removed_stays_whole(gs, line, ranks):
    gs.server.on(REMOVAL + "zarr.json", faults.denied)
    assert "AccessDenied" in refusal(*line, ranks=ranks)
    assert not gs.server.seen(STORING)
    assert_same(stored(gs.download("a.zarr")), np.load("old.npy"))


@pytest.fixture
def line_with_parts(line):
    np.save("new.npy", np.random.default_rng(0).random((2560, 1024)))
    return [*line[:4], "--tile", "128,1024", "--shard", "2560,1024", "--repeat", 1]


def hold_until(arrived, fault):
    def held(request, answer):
        assert arrived.wait(60)
        return fault(request, answer)

    return held


def watch_parts(gs):
    """An event for the last part."""
    arrived = threading.Event()
    gs.server.on("partNumber=3", faults.after(arrived.set))
    return arrived


@pytest.mark.parametrize(("ranks", "io_threads"), [(1, 0), pytest.param(3, 1, marks=pytest.mark.threaded)])
def test_parts_leave_during_the_removal_but_are_not_completed(gs, line_with_parts, ranks, io_threads):
    shown_early = []
    gs.server.on(REMOVAL, hold_until(watch_parts(gs), slowly(gs, SHOWING, shown_early)))
    pantile(*line_with_parts, "--io-threads", io_threads, ranks=ranks)
    assert len(gs.server.seen(REMOVAL)) == 5
    assert not shown_early
    assert gs.keys() == ["a.zarr/c/0/0", "a.zarr/zarr.json"]
    assert_same(stored(gs.download("a.zarr")), np.load("new.npy"))


@pytest.mark.parametrize("ranks", [1, 3])
def test_parts_are_aborted_where_the_old_array_cannot_be_removed(gs, line_with_parts, ranks):
    gs.server.on(REMOVAL + "zarr.json", hold_until(watch_parts(gs), faults.denied))
    assert "AccessDenied" in refusal(*line_with_parts, ranks=ranks)
    assert (gs.open_uploads(), gs.server.seen(SHOWING)) == ([], [])
    assert_same(stored(gs.download("a.zarr")), np.load("old.npy"))


def test_parts_keep_to_a_budget_of_one_request(gs, line_with_parts):
    gs.server.on("", faults.delay(0.05))
    gs.server.most_in_flight = 0
    pantile(*line_with_parts, "--requests", 1)
    assert gs.server.most_in_flight == 1
    assert_same(stored(gs.download("a.zarr")), np.load("new.npy"))


def test_old_array_is_looked_at_beside_the_claim(gs, line):
    looked, in_time = threading.Event(), []
    gs.server.on(LOOK, faults.after(looked.set))
    gs.server.on("^PUT .*pantile-lock", faults.after(lambda: in_time.append(looked.wait(20))), times=1)
    gs.server.on("^GET /[^/]*/zarr.json", faults.denied)
    pantile("copy", "new.npy", gs.uri("a.zarr"), "--overwrite")
    assert (in_time, len(gs.server.seen(LOOK))) == ([True], 1)
    assert_same(stored(gs.download("a.zarr")), np.load("new.npy"))


def test_look_from_before_another_writers_lease_is_not_trusted(gs, line):
    gs.put("a.zarr.pantile-lock", f"pantile-lease {'a' * 32} {'b' * 32} 0 0 process 1 on other\n".encode())

    def spoil_after_the_look(request, answer):
        reply = answer(request)
        gs.put("a.zarr/zarr.json", b"my notes")
        looked.set()
        return reply

    looked = threading.Event()
    gs.server.on(LOOK, spoil_after_the_look, times=1)
    gs.server.on("^PUT .*pantile-lock", faults.after(lambda: looked.wait(60)), times=1)
    assert "is not a dataset" in refusal("copy", "new.npy", gs.uri("a.zarr"), "--overwrite")
    assert not gs.server.seen(REMOVAL)


def test_nearly_empty_shards_that_wait_do_not_take_the_whole_budget(gs, line):
    cells = np.lib.format.open_memmap("new.npy", "w+", "u1", (128, 1 << 22))
    cells[:, 0] = 1
    cells.flush()
    gs.server.on(STORING, faults.delay(1))
    sizes = ["--tile", "1,1048576", "--shard", "1,4194304", "--memory", "2GiB", "--repeat", 1]
    assert statistics(*line[:4], *sizes)["ranks"][0]["peak_memory"] < 400 << 20


def test_least_memory_is_enough(gs, line):
    loads = least_memory(*line)
    least = refusal(*line, "--memory", loads).rpartition("memory=")[2].strip()
    ranks = statistics(*line, "--memory", least)["ranks"]
    assert ranks[0]["peak_memory"] <= int(least.removesuffix("KiB")) << 10
    assert_same(stored(gs.download("a.zarr")), np.load("new.npy"))
