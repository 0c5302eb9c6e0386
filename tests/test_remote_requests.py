"""What remote reads and writes cost: requests, connections, memory and threads."""

import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import zarr
from servers import faults
from servers.base import Proxy
from support import (
    COMMAND,
    assert_same,
    finish,
    pantile,
    remote_scenario,
    running,
    sample,
    stored,
    through_npy,
    totals,
    tree,
    values,
)


@pytest.fixture
def many_objects(gs):
    zarr.create_array("many.zarr", data=sample("f4", 128, 1024), chunks=(1, 1024))
    return gs.upload("many.zarr")


@pytest.mark.parametrize("writer", ["zarr-python", "pantile"])
def test_window_of_a_shard_and_one_element(s3, writer):
    cells, tile_size, index_size = sample("u2", 3660, 3660), 244 * 244 * 2, 15 * 15 * 16 + 4
    if writer == "pantile":
        np.save("a.npy", cells)
        pantile("copy", "a.npy", "a.zarr", "--tile", "244,244", "--shard", "3660,3660")
    else:
        zarr.create_array("a.zarr", data=cells, chunks=(244, 244), shards=cells.shape)
    uri = s3.upload("a.zarr")
    assert_same(through_npy(uri, "--select", "500:2548,500:2548"), cells[500:2548, 500:2548])
    assert len(s3.server.log) <= 10
    s3.server.forget()
    assert int(pantile("dump", uri, "--select", "3000,1000")) == cells[3000, 1000]
    index, tile = s3.server.seen("/c/0/0")
    assert (index.headers["range"], tile.size) == (f"bytes=-{index_size}", pytest.approx(tile_size, abs=100))
    assert len(s3.server.log) == 3


@pytest.mark.parametrize("shards", [None, (16, 512, 512)])
def test_ranks_whose_boxes_overlap_fetch_each_byte_once(s3, shards):
    zarr.create_array("a.zarr", data=values(64, 512, 512).astype("f4"), chunks=(1, 512, 512), shards=shards)
    remote_scenario("boxes_that_overlap", s3.upload("a.zarr"), 8)
    assert sum(request.size for request in s3.server.log) == sum(map(len, tree("a.zarr").values()))
    assert len(s3.server.seen("zarr.json")) == 1
    assert len(s3.server.log) <= 1 + 64 + (4 if shards else 0)


@pytest.mark.parametrize("name", ["small.zarr", "plain.zarr", "small.npy"])
def test_no_size_is_asked_for_before_a_read(bucket, small, name):
    zarr.create_array("plain.zarr", data=small, chunks=(32, 32))
    total = totals("verify", bucket.upload(name))
    assert total["retries"] == 0
    assert total["requests"] == len(bucket.server.log) == len(bucket.server.seen("^GET "))
    assert all(request.size > 1 for request in bucket.server.log)
    assert total["requests"] <= {"small.zarr": 1 + 4 * 2, "plain.zarr": 1 + 4, "small.npy": 3}[name]


def test_more_threads_or_ranks_add_few_requests(gs):
    np.save("a.npy", sample("f4", 64, 128, 128))
    counts = {"write": [], "read": []}
    for ranks, threads in [(0, 1), (0, 16), (2, 1), (8, 1)]:
        uri = gs.uri(f"{ranks}-{threads}.zarr")
        write = ["copy", "a.npy", uri, "--tile", "1,128,128", "--shard", "8,128,128"]
        for name, line in [("write", write), ("read", ["reduce", "mean", uri])]:
            gs.server.forget()
            pantile(*line, "--io-threads", threads, ranks=ranks)
            counts[name].append(len(gs.server.log))
    assert all(max(requests) <= min(requests) + 4 for requests in counts.values()), counts


@pytest.mark.threaded
@pytest.mark.parametrize(("budget", "threads"), [(1, 1), (6, 0), (6, 1), (6, 4), (3, 16)])
def test_requests_in_flight_fill_their_budget_and_keep_connections(gs, many_objects, budget, threads):
    flags = ["--requests", budget, "--io-threads", threads]
    for line in [["verify", many_objects], ["copy", "many.zarr", gs.uri("a.zarr"), "--tile=2,1024", "--shard=none"]]:
        gs.server.forget()
        gs.server.on("/c/", faults.delay(0.02 if budget > 1 else 0.002))
        pantile(*line, *flags)
        assert budget / 2 <= gs.server.most_in_flight <= budget
        assert gs.server.connections <= 2 * budget + threads + 2


@pytest.mark.threaded
@pytest.mark.parametrize(("ranks", "threads", "secure"), [(0, 0, False), (0, 16, False), (3, 1, True)])
def test_connections_are_opened_while_the_metadata_is_on_its_way(serve, gs, authority, ranks, threads, secure):
    zarr.create_array("a.zarr", data=sample("f4", 15, 1024), chunks=(1, 1024))
    proxy = serve(Proxy(gs.server.url, tls=authority.tls() if secure else None))
    opened = []

    def await_connections():
        end = time.monotonic() + 20
        while proxy.connections < 24 and time.monotonic() < end:
            time.sleep(0.01)
        time.sleep(0.5 * secure)  # for their handshakes
        opened.append(proxy.connections)

    proxy.on("zarr.json", faults.after(await_connections))
    proxy.on("/c/", faults.delay(0.1))
    flags = ["--endpoint", proxy.url, "--ca-file", authority.file, "--requests", 25, "--io-threads", threads]
    total = totals("verify", gs.upload("a.zarr"), *flags, ranks=ranks)
    assert (total["requests"], total["retries"], len(proxy.log)) == (16, 0, 16)
    assert 24 <= opened[0] <= 25
    assert max(request.connection for request in proxy.log) <= opened[0]
    assert proxy.most_in_flight > 4


def test_large_range_is_split_over_connections(gs, large):
    zarr.create_array("a.zarr", data=large, chunks=large.shape, shards=large.shape, compressors=None)
    gs.server.on("/c/", faults.delay(0.2))
    assert_same(through_npy(gs.upload("a.zarr")), large)
    assert gs.server.most_in_flight > 1
    assert len(gs.server.log) <= 10


@pytest.mark.threaded
def test_straggler_gets_a_second_try_beside_it(gs, many_objects, monkeypatch):
    monkeypatch.delenv("PANTILE_HEDGE")
    never = threading.Event()
    gs.server.on("/c/100/0", faults.stall(never), times=1)
    assert_same(through_npy(many_objects, "--requests", 4, timeout=40), stored("many.zarr"))
    assert [request.status for request in gs.server.seen("/c/100/0")] in ([0, 200], [0, 206])
    assert len(gs.server.log) <= 128 + 5
    never.set()


def test_straggler_is_waited_for_without_hedging(gs, many_objects):
    gs.server.on("/c/100/0", faults.delay(2))
    assert totals("verify", many_objects, "--hedge", "off")["retries"] == 0
    assert len(gs.server.seen("/c/100/0")) == 1


def watch(bucket, key, *line):
    """The largest value of a field of /proc/PID/status that the command has at any of its requests."""
    seen = []

    def look():
        fields = dict(row.split(":", 1) for row in Path(f"/proc/{process.pid}/status").read_text().splitlines())
        seen.append(int(fields[key].split()[0]))

    bucket.server.forget()
    bucket.server.on("", faults.after(look), skip=1)
    with running(COMMAND, *line) as process:
        finish(process)
    return max(seen)


@pytest.mark.heavy
@pytest.mark.parametrize("io_threads", [0, 1])
def test_thread_budget_holds(bucket, small, io_threads):
    flags = ["--endpoint", bucket.server.url.replace("127.0.0.1", "localhost"), "--compute-threads", 1]
    line = ["copy", bucket.upload("small.zarr"), bucket.uri("a.zarr"), *flags, "--io-threads", io_threads]
    assert watch(bucket, "Threads", *line) == 1 + io_threads


@pytest.mark.heavy
def test_shard_larger_than_memory_streams_in_and_out(gs, small):
    cells = sample("u4", 128, 512, 512)
    np.save("a.npy", cells)
    base = watch(gs, "VmHWM", "copy", gs.upload("small.zarr"), gs.uri("base.zarr"))
    flags = ["--tile", "1,512,512", "--shard", "128,512,512", "--memory", "48MiB"]
    peaks = [watch(gs, "VmHWM", "bench", "checkpoint", "a.npy", gs.uri("a.zarr"), "--repeat", 1, *flags)]
    peaks[0] -= os.path.getsize("a.npy") >> 10  # the caller's own buffer
    assert len(gs.server.seen("^POST")) == 2
    peaks.append(watch(gs, "VmHWM", "verify", gs.uri("a.zarr"), *flags[-2:]))
    assert max(peaks) - base <= 1.25 * (48 << 10)
    assert_same(zarr.open_array(gs.download("a.zarr"))[...], cells)
