"""An overwrite in a bucket encodes while the old dataset is removed, and stores nothing before that is done."""

import json
from pathlib import Path

import numpy as np
import pytest
from servers import faults
from support import assert_same, least_memory, pantile, refusal, statistics, stored

REMOVAL = r"^DELETE .*a\.zarr/"
STORING = r"^(PUT|POST) .*a\.zarr/"
TILES = ["--tile", "16,256", "--shard", "64,256"]


@pytest.fixture
def line(gs):
    """Overwrites an array whose keys the new one has too."""
    np.save("old.npy", np.ones((256, 256)))
    np.save("new.npy", np.random.default_rng(0).random((256, 256)))
    pantile("copy", "old.npy", gs.uri("a.zarr"), *TILES)
    gs.server.log.clear()
    return ["bench", "checkpoint", "new.npy", gs.uri("a.zarr"), *TILES, "--repeat", 1]


@pytest.mark.parametrize(("ranks", "io_threads"), [(1, 0), pytest.param(3, 1, marks=pytest.mark.threaded)])
def test_nothing_is_stored_before_all_is_removed(gs, line, ranks, io_threads):
    stored_early = []

    def slow_removal(request, answer):
        reply = faults.delay(0.2)(request, answer)
        stored_early.extend(gs.server.seen(STORING))
        return reply

    gs.server.on(REMOVAL, slow_removal)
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


def test_least_memory_is_enough(gs, line):
    loads = least_memory(*line)
    least = refusal(*line, "--memory", loads).rpartition("memory=")[2].strip()
    ranks = statistics(*line, "--memory", least)["ranks"]
    assert ranks[0]["peak_memory"] <= int(least.removesuffix("KiB")) << 10
    assert_same(stored(gs.download("a.zarr")), np.load("new.npy"))
