"""What works on a file system works on a bucket."""

import os
import signal
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import pytest
import xarray as xr
import zarr
from obstore.store import S3Store
from readers import cells_of
from servers import faults
from servers.base import Proxy
from servers.programs import gcs_emulator
from support import (
    BUILD,
    COMMAND,
    ONE_SHARD,
    assert_same,
    assert_steps,
    finish,
    launch,
    pantile,
    reduction,
    refusal,
    remote_scenario,
    running,
    stored,
    through_npy,
)

LEASE = r"\.pantile-lock$"


def test_store_contract(bucket):
    launch(BUILD / "tests" / "test_store_contract", env={"PANTILE_TEST_STORE": bucket.uri("contract")})
    assert bucket.server.seen("continuation-token=")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_python_and_pantile_read_each_other(s3, s3_service, small, zarr_format):
    def store(prefix):
        options = {"endpoint": s3_service.url, "region": "us-east-1", "client_options": {"allow_http": True}}
        return zarr.storage.ObjectStore(S3Store(s3.name, prefix=prefix, **options))

    dataset = xr.Dataset({"u": (("y", "x"), small, {"units": "m/s"})}, {"y": np.arange(64)})
    dataset.to_zarr(store("theirs"), zarr_format=zarr_format, consolidated=False, encoding={"u": {"chunks": (16, 64)}})
    assert_same(through_npy(s3.uri("theirs"), "--var", "u"), small)
    pantile("copy", s3.uri("theirs"), s3.uri("ours.zarr"), ranks=2)
    xr.testing.assert_identical(xr.open_zarr(store("ours.zarr"), chunks=None), dataset)


def test_keys_are_taken_as_typed(bucket, small):
    key = "a b+c/100%25 é&=?#.zarr"
    for flags in [[], ["--overwrite", "--shard", "none"]]:
        pantile("copy", "small.zarr", bucket.uri(key), *flags)
        assert_same(stored(bucket.download(key)), small)
    assert bucket.keys() == bucket.keys(key + "/")
    assert_same(through_npy(bucket.uri(key + "/")), small)


def test_update_and_reduce(bucket, small):
    uri = bucket.upload("small.zarr")
    np.save("patch.npy", np.ones((20, 30), "f4"))
    pantile("copy", "patch.npy", uri, "--update", "--select", "20:40,10:40", ranks=2)
    small[20:40, 10:40] = 1
    assert_same(stored(bucket.download("small.zarr")), small)
    assert_same(reduction("max", uri, "--axis", "0"), small.max(0))


@pytest.mark.threaded
def test_create_multipart_overwrite_and_delete(bucket, large, small):
    """Nothing that GCS refuses is ever asked for: batch deletes, a POST without a length, a signed Accept-Encoding."""
    server, uri = bucket.server, bucket.uri("a.zarr")
    bucket.put("a.zarr.txt", b"a neighbour")
    pantile("copy", "large.npy", uri, *ONE_SHARD, "--compute-threads", 2, "--io-threads", 2, ranks=2)
    assert_same(stored(bucket.download("a.zarr")), large)
    assert len(server.seen("^POST")) == 2
    assert 2 <= len(server.seen("partNumber=")) <= 5
    assert len(server.log) <= 20
    pantile("copy", "small.zarr", uri, "--overwrite", "--shard", "64,64", ranks=2)
    assert bucket.keys() == ["a.zarr.txt", "a.zarr/c/0/0", "a.zarr/zarr.json"]
    assert_same(stored(bucket.download("a.zarr")), small)
    deleted = [request.path.split("/", 2)[2] for request in server.seen("^DELETE .*zarr/")]
    assert deleted == ["a.zarr/zarr.json", "a.zarr/c/0/0/0"]
    assert {request.status for request in server.log} <= {200, 204, 206, 404}


def test_overwriting_follows_every_page_of_a_listing(gs, small):
    gs.server.page = 2
    pantile("copy", "small.npy", gs.upload("small.zarr"), "--overwrite", "--tile", "64,64")
    assert gs.keys() == ["small.zarr/c/0/0", "small.zarr/zarr.json"]


def test_targets_are_kept(bucket, small):
    uri = bucket.upload("small.zarr")
    bucket.put("notes.zarr/thesis.tex", b"years of work")
    before = bucket.contents()
    assert "already exists" in refusal("copy", "small.npy", uri)
    assert "is not a dataset" in refusal("copy", "small.npy", bucket.uri("notes.zarr"), "--overwrite")
    assert "overlaps" in refusal("copy", uri, uri + "/", "--overwrite", status=2)
    assert "least that works" in refusal("copy", "small.npy", uri, "--overwrite", "--memory", "1K")
    assert bucket.contents() == before


def test_absent_things_are_named(bucket):
    assert "there is no dataset at" in refusal("info", bucket.uri("absent.zarr"))
    message = refusal("info", f"{bucket.scheme}://absent/a.zarr")
    assert "there is no dataset" not in message
    assert "bucket" in message.lower()


@pytest.mark.threaded
@pytest.mark.parametrize("command", ["copy", "bench checkpoint --repeat 1"])
def test_ranks_share_one_upload_of_a_npy_file(bucket, large, command):
    pantile(*command.split(), "large.npy", bucket.uri("a.npy"), ranks=3)
    assert len(bucket.server.seen("^POST")) == 2
    assert bucket.keys() == ["a.npy"]
    assert_same(stored(bucket.download("a.npy")), large)
    assert_same(through_npy(bucket.uri("a.npy"), "--select", "3:20,::5", ranks=2), large[3:20, ::5])


def test_npy_file_is_replaced_but_never_updated(bucket, small):
    uri = bucket.upload("small.npy")
    np.save("other.npy", -small)
    refusal("copy", "other.npy", uri, "--update", status=None)
    assert bucket.contents() == {"small.npy": Path("small.npy").read_bytes()}
    pantile("copy", "other.npy", uri, "--overwrite")
    assert_same(stored(bucket.download("small.npy")), -small)


def test_source_has_options_of_its_own(s3, gs, small, nowhere):
    s3.make_public()
    source = ["--source-options", f"endpoint={s3.server.url} credentials=anonymous"]
    env = {"AWS_ENDPOINT_URL": nowhere, "STORAGE_EMULATOR_HOST": nowhere}
    pantile("copy", s3.upload("small.zarr"), gs.uri("a.zarr"), *source, "--endpoint", gs.server.url, env=env)
    assert_same(stored(gs.download("a.zarr")), small)
    assert not any("authorization" in request.headers for request in s3.server.log)


def test_gcp_storage_emulator(small, serve, tmp_path_factory, monkeypatch):
    """It has no XML listing, multipart or preconditions, so this only reads."""
    proxy = serve(Proxy(serve(gcs_emulator(tmp_path_factory.mktemp("emulator"), "bucket"))))
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", proxy.url)
    zarr.create_array("plain.zarr", data=small, chunks=(32, 32))
    for file in filter(Path.is_file, Path().rglob("*")):
        urlopen(Request(f"{proxy.url}/bucket/{file}", file.read_bytes(), method="PUT"), timeout=60).close()
    for name in ["plain.zarr", "small.zarr", "small.npy"]:
        assert_same(through_npy(f"gs://bucket/{name}", "--credentials", "anonymous", "--deadline", 5), small)


def test_steps_are_appended_after_a_restart(bucket):
    for ranks in [3, 2]:
        remote_scenario("four_steps", bucket.uri("run.zarr"), ranks)
    assert_steps(bucket, 8)
    assert not bucket.server.seen("^GET [^?]*/c/")
    assert bucket.keys() == bucket.keys("run.zarr/")


@pytest.mark.threaded
def test_second_writer_is_refused(bucket, small):
    line, messages = ["copy", "small.npy", bucket.uri("a.zarr"), "--overwrite", "--lease", 3], []
    bucket.server.on("^PUT .*/c/", faults.after(lambda: messages.append(refusal(*line))), times=1)
    pantile(*line)
    assert "another writer" in messages[0]
    assert_same(stored(bucket.download("a.zarr")), small)
    conditions = {"if-match", "if-none-match"} if bucket.scheme == "s3" else {"x-goog-if-generation-match"}
    assert all(conditions & set(map(str.lower, request.headers)) for request in bucket.server.seen("^PUT .*" + LEASE))
    assert bucket.keys() == bucket.keys("a.zarr/")


def test_writer_that_lost_its_lease_stores_nothing_more(bucket, monkeypatch):
    monkeypatch.setenv("PANTILE_LEASE", "3")
    uri = bucket.uri("run.zarr")
    with running(BUILD / "tests" / "test_remote", "suspended_writer", env={"TEST_URI": uri}) as first:
        os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        remote_scenario("four_steps", uri, 2)
        bucket.server.forget()
        first.send_signal(signal.SIGCONT)
        finish(first)
    assert not bucket.server.seen("^(PUT|POST|DELETE) .*run.zarr/")
    assert_steps(bucket, 5)


def test_killed_creation_does_not_block_the_next(bucket, small):
    line = ["copy", "small.zarr", bucket.uri("a.zarr"), "--lease", 3]
    bucket.server.on("^PUT .*zarr.json", lambda *_: killed.kill(), times=1)
    with running(COMMAND, *line, "--tile", "32,32", "--shard", "none") as killed:
        finish(killed, -signal.SIGKILL)
    assert len(bucket.keys("a.zarr/c/")) > 1
    assert "not a dataset" in refusal("info", bucket.uri("a.zarr"))
    pantile(*line, "--shard", "64,64")
    assert bucket.keys() == ["a.zarr/c/0/0", "a.zarr/zarr.json"]
    assert_same(stored(bucket.download("a.zarr")), small)


def test_overwrite_spares_its_source_under_any_name(s3, small, serve):
    uri = s3.upload("small.zarr")
    s3.make_public()
    before, mirror = s3.contents(), serve(Proxy(s3.server.url))
    remote_scenario("source_opened_after_its_overwrite", uri, 2)
    for source in [[f"{s3.server.url}/{s3.name}/small.zarr"], [uri, "--source-options", f"endpoint={mirror.url}"]]:
        assert "which is open" in refusal("copy", *source, uri, "--overwrite", status=2)
    assert s3.contents() == before


def test_overwrite_takes_a_source_of_its_name_from_elsewhere(s3, gs, small):
    pantile("copy", gs.upload("small.zarr"), s3.upload("small.zarr"), "--overwrite", "--shard", "64,64")
    assert s3.keys() == ["small.zarr/c/0/0", "small.zarr/zarr.json"]
    assert_same(stored(s3.download("small.zarr")), small)


def test_killed_run_that_lost_its_root_is_not_taken_for_a_killed_creation(gs):
    uri = gs.uri("run.zarr")
    gs.server.on("^PUT .*/u/c/2/", lambda *_: killed.kill(), times=1)
    with running(BUILD / "tests" / "test_remote", "four_steps", env={"TEST_URI": uri, "PANTILE_LEASE": "3"}) as killed:
        finish(killed, -signal.SIGKILL)
    del gs.server.objects["run.zarr/zarr.json"]
    shards = gs.keys("run.zarr/u/c/")
    np.save("step.npy", [[1.0]])
    assert "not a dataset" in refusal("copy", "step.npy", uri, "--append")
    assert len(shards) >= 2
    assert gs.keys("run.zarr/u/c/") == shards


@pytest.mark.parametrize("name", ["a.npy", "a.nc", "a.parquet"])
def test_single_object_whose_put_got_no_answer(gs, name):
    np.save("in.npy", np.arange(9.0))
    gs.put(name, Path("in.npy").read_bytes())
    gs.server.on(f"^(PUT .*/{name}$|POST .*uploadId|HEAD)", faults.lost_reply)
    assert "may or may not stand" in refusal("copy", "in.npy", gs.uri(name), "--overwrite", "--deadline", 1)
    assert_same(through_npy(gs.uri(name)), np.arange(9.0))


@pytest.mark.parametrize("name", ["a.npy", "a.nc"])
def test_single_object_is_old_or_new_after_a_kill(gs, large, name):
    np.save("old.npy", np.arange(9.0))
    pantile("copy", "old.npy", name)
    old, started, outcomes = Path(name).read_bytes(), [], []
    for point in range(20):
        gs.server.forget()
        gs.put(name, old)
        gs.server.on("^(PUT|POST)", lambda *_: started[-1].kill(), skip=point)
        with running(COMMAND, "copy", "large.npy", gs.uri(name), "--overwrite", "--lock", "none") as killed:
            started.append(killed)
            assert killed.wait(120) in (0, -signal.SIGKILL)
        outcomes.append(gs.get(name) == old)
        if not killed.returncode:
            break
    assert len(outcomes) > 4
    assert all(outcomes[:-1])
    assert_same(cells_of(gs.download(name), "value"), large)


def test_store_without_conditional_puts_needs_no_lease(s3, small):
    s3.server.on("^PUT .*" + LEASE, faults.error(501, "NotImplemented"))
    assert "lock" in refusal("copy", "small.npy", s3.uri("a.zarr"), "--deadline", 2).replace("pantile-lock", "")
    pantile("copy", "small.npy", s3.uri("a.zarr"), "--lock", "none")
    assert_same(stored(s3.download("a.zarr")), small)
