"""Servers that fail give exact data or one error, and never a wrong answer."""

import threading
from pathlib import Path

import numpy as np
import pytest
from servers import faults
from servers.base import Reply
from support import (
    ONE_SHARD,
    assert_same,
    assert_steps,
    pantile,
    refusal,
    remote_scenario,
    stored,
    through_npy,
    totals,
)

CHUNK, COMPLETION = "^GET .*/c/1/0$", "^POST .*uploadId="
PASSING = {
    "500": faults.internal_error,
    "503": faults.slow_down,
    "429": faults.error(429, "TooManyRequests"),
    "timeout": faults.error(400, "RequestTimeout"),
    "reset": faults.reset,
    "short": faults.short_body(0.5),
}


@pytest.fixture
def chunks(gs, small):
    """The URI of the small array as four objects, each with a checksum."""
    pantile("copy", "small.npy", "a.zarr", "--tile", "32,32", "--shard", "none", "--fill", "nan", "--sync", "off")
    return gs.upload("a.zarr")


def test_no_such_key_reads_as_fill(gs, chunks, small):
    gs.server.on(CHUNK, faults.no_such_key)
    small[32:, :32] = np.nan
    assert_same(through_npy(chunks), small)
    assert (len(gs.server.seen("/c/")), len(gs.server.log)) == (4, 6)  # the metadata is read before and after


@pytest.mark.parametrize(
    ("fault", "words", "retried"),
    [
        pytest.param(faults.denied, "AccessDenied", False, id="403"),
        pytest.param(faults.error(404, "NoSuchBucket"), "bucket", False, id="no bucket"),
        pytest.param(lambda *_: Reply(404, b"<html>No such route</html>"), "404", False, id="gateway's 404"),
        pytest.param(faults.flipped_byte, "checksum", False, id="flip"),
        pytest.param(faults.internal_error, "500", True, id="500"),
        pytest.param(faults.reset, "", True, id="reset"),
        pytest.param(faults.short_body(0), "", True, id="short"),
    ],
)
def test_no_other_lasting_fault_reads_as_fill(gs, chunks, fault, words, retried):
    rule = gs.server.on(CHUNK, fault)
    message = refusal("copy", chunks, "back.npy", "--deadline", 1, timeout=60)
    assert "a.zarr/c/1/0" in message
    assert words in message
    assert 1 < rule.hits <= 20 if retried else rule.hits == 1
    assert not Path("back.npy").exists()


@pytest.mark.parametrize("name", PASSING)
def test_passing_fault_costs_one_request(gs, chunks, small, name):
    gs.server.on(CHUNK, PASSING[name], times=1)
    total = totals("copy", chunks, "back.npy")
    assert_same(np.load("back.npy"), small)
    assert (len(gs.server.log), total["retries"]) == (6, 1)


def test_cut_body_is_resumed(bucket, small):
    pantile("copy", "small.npy", "a.zarr", "--tile", "32,64", "--shard", "none")
    bucket.server.on(CHUNK, faults.short_body(0.5), times=2)
    assert_same(through_npy(bucket.upload("a.zarr")), small)
    assert sum(request.size for request in bucket.server.seen(CHUNK)) == Path("a.zarr/c/1/0").stat().st_size


@pytest.mark.parametrize("cut", [False, True])
def test_object_replaced_between_two_ranges(bucket, small, cut):
    """Between a shard's index and its tiles, or between the halves of a cut body."""
    for name, cells in [("a", small), ("b", -small)]:
        np.save(f"{name}.npy", cells)
        layout = ["--tile", "32,64", "--shard", "none"] if cut else ["--tile", "8,64", "--shard", "32,64"]
        pantile("copy", f"{name}.npy", f"{name}.zarr", *layout, "--codec", "none", "--checksum", "off")
    bucket.server.on(CHUNK, faults.short_body(0.5) if cut else faults.delay(0), times=1)
    bucket.server.on(CHUNK, faults.after(lambda: bucket.put("a.zarr/c/1/0", Path("b.zarr/c/1/0").read_bytes())))
    message = refusal("copy", bucket.upload("a.zarr"), "back.npy")
    assert "a.zarr/c/1/0" in message
    assert "replaced" in message or "changed" in message


@pytest.mark.threaded
def test_throttling_and_an_error_under_status_200(bucket, large):
    server, uri = bucket.server, bucket.uri("a.zarr")
    server.on(COMPLETION, faults.error_under_200, times=1)
    server.on("", faults.at_random(0.3, faults.slow_down))
    runs = [totals("copy", "large.npy", uri, *ONE_SHARD, ranks=2), totals("copy", uri, "back.npy", ranks=2)]
    assert_same(stored(bucket.download("a.zarr")), large)
    assert_same(np.load("back.npy"), large)
    failed = sum(request.status == 503 for request in server.log) + 1
    assert [request.status for request in server.seen(COMPLETION)].count(200) == 2
    assert 1 < failed <= sum(run["retries"] for run in runs) <= failed + 4
    assert len(server.log) - failed <= 40


@pytest.mark.threaded
@pytest.mark.parametrize("layout", [ONE_SHARD, ["--tile", "1,256,512", "--shard", "none"]], ids=["parts", "objects"])
def test_copies_are_exact_when_one_request_in_five_fails(bucket, large, layout):
    bucket.server.on("", faults.at_random(0.2, *PASSING.values(), faults.lost_reply))
    pantile("copy", "large.npy", bucket.uri("a.zarr"), *layout, ranks=2)
    assert_same(stored(bucket.download("a.zarr")), large)
    assert_same(through_npy(bucket.uri("a.zarr"), ranks=3), large)
    assert bucket.keys() == bucket.keys("a.zarr/")


@pytest.mark.threaded
def test_lasting_503_is_one_error_on_all_ranks_and_writing_goes_on(gs, monkeypatch):
    monkeypatch.setenv("PANTILE_DEADLINE", "1")
    outage = gs.server.on("^PUT .*/c/1/", faults.slow_down)
    gs.server.on("^GET .*zarr.json", faults.only_where(lambda _: outage.hits, faults.after(gs.server.rules.clear)))
    remote_scenario("outage_and_rollback", gs.uri("run.zarr"), 3, timeout=60)
    assert 1 < outage.hits <= 20
    assert_steps(gs, 2)


def test_dead_and_silent_servers_fail_by_the_deadline(gs, chunks, nowhere):
    assert chunks in refusal("verify", chunks, "--endpoint", nowhere, "--deadline", 1, ranks=2, timeout=40)
    never = threading.Event()
    gs.server.on(CHUNK, faults.stall(never))
    assert "a.zarr/c/1/0" in refusal("verify", chunks, "--deadline", 1, "--hedge", "on", timeout=40)
    never.set()


@pytest.mark.parametrize("step", [r"partNumber=2\b", COMPLETION], ids=["part", "completion"])
@pytest.mark.parametrize("target", [["a.zarr", *ONE_SHARD], ["a.npy"]], ids=["shard", "shared"])
def test_failed_write_aborts_its_uploads(bucket, large, target, step):
    bucket.server.on(step, faults.denied)
    assert "AccessDenied" in refusal("copy", "large.npy", bucket.uri(target[0]), *target[1:], ranks=2)
    assert (bucket.open_uploads(), bucket.keys()) == ([], [])


def test_completion_whose_reply_is_lost(bucket, large):
    bucket.server.on(COMPLETION, faults.lost_reply, times=1)
    pantile("copy", "large.npy", bucket.uri("a.zarr"), *ONE_SHARD)
    assert_same(stored(bucket.download("a.zarr")), large)


def test_lease_whose_reply_is_lost_is_known_as_ones_own(bucket, small):
    bucket.server.on("^PUT .*pantile-lock", faults.lost_reply, times=1)
    pantile("copy", "small.npy", bucket.uri("a.zarr"), "--lease", 3600, timeout=60)
    assert bucket.keys() == bucket.keys("a.zarr/")


@pytest.mark.parametrize("stored_it", [True, False])
def test_commit_without_an_answer_is_read_back(gs, small, stored_it):
    gs.server.on("^PUT .*zarr.json", faults.lost_reply if stored_it else faults.reset)
    pantile("copy", "small.npy", gs.uri("a.zarr"), "--deadline", 1, status=0 if stored_it else 1)
    assert gs.server.seen("zarr.json")[-1].method != "PUT"
    assert bool(gs.keys("a.zarr/zarr.json")) == stored_it


def test_broken_listing_is_never_taken_for_a_short_one(gs, small):
    line = ["copy", "small.npy", gs.upload("small.zarr"), "--overwrite", "--tile", "64,64", "--deadline", 1]
    rule = gs.server.on("list-type=2", faults.broken_xml)
    refusal(*line)
    rule.times = rule.hits + 1
    pantile(*line)
    assert gs.keys() == ["small.zarr/c/0/0", "small.zarr/zarr.json"]


@pytest.mark.parametrize(
    "wrong_region",
    [
        faults.error(301, "PermanentRedirect", {"x-amz-bucket-region": "eu-west-2"}),
        faults.error(400, "AuthorizationHeaderMalformed", Region="eu-west-2"),
    ],
    ids=["header", "body"],
)
def test_region_redirect_is_followed_once(s3, small, wrong_region):
    uri = s3.upload("small.zarr")
    s3.server.on("", faults.other_region("eu-west-2", wrong_region))
    assert_same(through_npy(uri, ranks=3), small)
    assert 1 <= sum(request.status in (301, 400) for request in s3.server.log) <= 3
    s3.server.log.clear()
    pantile("verify", uri, "--region", "eu-west-2")
    assert {request.status for request in s3.server.log} <= {200, 206}
