"""to_dask and from_dask, on Dask's threads and on a cluster on loopback."""

import os
import threading
import time
from contextlib import chdir
from pathlib import Path

import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import tiledb
import xarray as xr
import zarr
from distributed import Client, LocalCluster
from support import assert_same, sample, stored, tree

import pantile
from pantile import errors

pytestmark = pytest.mark.heavy

CELLS = sample("f4", 50, 70)
GRID = {"tile": (8, 32), "shard": (16, 64)}


def lazy(cells=CELLS, chunks=(7, 9)):
    return da.from_array(cells, chunks)


def failing(after=lambda: None):
    """Its last block fails."""

    def block(cells, block_id):
        if block_id == (3, 0):
            after()
            raise ZeroDivisionError("a task failed")
        return cells

    return lazy(chunks=(16, 70)).map_blocks(block, meta=CELLS[:0, :0])


def gained(before, name):
    return pantile.dask.statistics()["total"][name] - before["total"].get(name, 0)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, nowhere):
    folder = tmp_path_factory.mktemp("workers")
    with chdir(folder):
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
        )
    with cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client
        pantile.dask.configure()


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    if request.param == "cluster":
        yield request.getfixturevalue("client")
    else:
        with dask.config.set(num_workers=4):
            yield None
        pantile.dask.configure()


@pytest.fixture
def shared_s3(scheduler, s3):
    """Workers have their own variables."""
    if scheduler:
        variables = {key: value for key, value in os.environ.items() if key.startswith("AWS_")}
        scheduler.run(lambda: os.environ.update(variables))
    return s3


# ---- Writing


def test_chunks_that_cut_across_shards(scheduler):
    before = pantile.dask.statistics()
    arrays = {
        "y": (["y"], np.arange(50)),
        "u": (["y", "x"], lazy(), {"units": "K", "valid_max": np.float32(9)}, GRID),
        "plain": (["y", "x"], lazy(chunks=((1, 0, 49), (70,))), None, {"tile": (9, 9), "shard": "none"}),
        "masked": (["y", "x"], da.ma.masked_less(lazy(), 0), {"_FillValue": np.float32(-9)}),
        "total": ([], lazy().max()),
        "none": (["z"], da.zeros(0)),
    }
    pantile.from_dask(arrays, "a.zarr", attrs={"title": "All"})
    assert gained(before, "bytes_fetched") == 0
    assert_same(stored("a.zarr/u"), CELLS)
    assert_same(stored("a.zarr/plain"), CELLS)
    assert_same(stored("a.zarr/masked"), np.where(CELLS < 0, -9, CELLS))
    dataset = xr.open_zarr("a.zarr", chunks=None)
    assert (dataset.title, dataset.u.units, dataset.u.dims, dataset.total) == ("All", "K", ("y", "x"), CELLS.max())
    assert dataset["none"].shape == (0,)
    assert not list(Path().rglob("*pantile*"))
    with pantile.Context() as context:
        assert context.open("a.zarr")["u"].max() == CELLS.max()
        assert context.counter("tiles_decoded") == 0


def test_modes(scheduler):
    pantile.from_dask(lazy(), "a.zarr", "u", **GRID)
    with pytest.raises(FileExistsError):
        pantile.from_dask(lazy(), "a.zarr", "u")
    pantile.from_dask({"u": lazy() * 2, "deep/v": lazy()}, "a.zarr", mode="r+")
    assert_same(stored("a.zarr/u"), CELLS * 2)
    assert_same(stored("a.zarr/deep/v"), CELLS)
    pantile.from_dask(da.full_like(lazy(), np.nan), "a.zarr", "u", mode="a")
    assert np.isnan(stored("a.zarr/u")).all()
    with pytest.raises(ValueError, match=r"cannot take cells of the shape \(5, 70\)"):
        pantile.from_dask(lazy()[:5], "a.zarr", "u", mode="a")
    pantile.from_dask(lazy()[:5], "a.zarr", mode="w")
    assert_same(stored("a.zarr"), CELLS[:5])


@pytest.mark.parametrize(("uri", "mode"), [("b.zarr", "x"), ("a.zarr", "w"), ("a.zarr", "a"), ("b.nc", "x")])
def test_failed_task_leaves_all_as_it_was(scheduler, uri, mode):
    pantile.from_dask(lazy(), "a.zarr", "u")
    before = tree(".")
    with pytest.raises(ZeroDivisionError):
        pantile.from_dask(failing(), uri, "v", mode=mode, dims=["y", "x"], tile=(16, 70))
    assert tree(".") == before
    assert os.listdir() == ["a.zarr"]


def test_tasks_that_outlive_a_failure_store_nothing():
    aborted = threading.Event()

    def late(cells):
        aborted.wait(30)
        return cells

    slow = lazy(chunks=-1).map_blocks(late, meta=CELLS[:0, :0])
    with dask.config.set(num_workers=8):
        before = pantile.dask.statistics()
        with pytest.raises(ZeroDivisionError):
            pantile.from_dask({"slow": slow, "bad": failing(lambda: time.sleep(0.3))}, "a.zarr", shard=(16, 70))
    during = gained(before, "objects_stored")
    aborted.set()
    time.sleep(0.5)
    assert gained(before, "objects_stored") == during
    assert os.listdir() == []


def test_a_killed_workers_tasks_are_retried(client):
    mark = str(Path("killed").resolve())

    def dies_once(cells, block_id):
        if block_id == (3, 0) and not os.path.exists(mark):
            Path(mark).touch()
            os._exit(1)
        return cells

    pantile.from_dask(lazy(chunks=(16, 70)).map_blocks(dies_once, meta=CELLS[:0, :0]), "a.zarr", **GRID)
    assert os.path.exists(mark)
    assert_same(stored("a.zarr"), CELLS)
    client.wait_for_workers(2, timeout=120)


def test_bucket(scheduler, shared_s3):
    uri = shared_s3.uri("a.zarr")
    with pytest.raises(ZeroDivisionError):
        pantile.from_dask(failing(), uri, **GRID)
    assert shared_s3.keys() == []
    pantile.from_dask(lazy(), uri, **GRID)
    assert_same(stored(shared_s3.download("a.zarr")), CELLS)
    first = pantile.to_dask(uri)
    assert_same(first.compute(), CELLS)
    assert pantile.to_dask(uri).name == first.name
    with pytest.raises(ValueError, match="overlaps"):
        pantile.from_dask(first + 1, uri, mode="w")
    pantile.from_dask(lazy() + 1, uri, mode="w", **GRID)
    assert pantile.to_dask(uri).name != first.name
    assert_same(pantile.to_dask(uri).compute(), CELLS + 1)


def test_lease_is_kept_while_tasks_compute(gs):
    slow = lazy(chunks=-1).map_blocks(lambda cells: time.sleep(4.2) or cells, meta=CELLS[:0, :0])
    pantile.from_dask(slow, gs.uri("a.zarr"), lease=3)
    assert_same(stored(gs.download("a.zarr")), CELLS)


def read_by_another(path):
    if path.endswith(".npy"):
        return np.load(path)
    if path.endswith(".tiledb"):
        with tiledb.open(os.path.abspath(path)) as array:
            return array[:]["u"]
    with h5py.File(path) as file:
        return file["u"][...]


@pytest.mark.parametrize("name", ["a.nc", "a.h5", "a.tiledb", "a.npy"])
def test_other_formats(scheduler, name):
    pantile.from_dask(lazy(), name, "u", dims=["y", "x"], **({} if name == "a.npy" else {"tile": (8, 32)}))
    assert_same(read_by_another(name), CELLS)
    assert_same(pantile.to_dask(name, chunks=16).compute(), CELLS)


@pytest.mark.parametrize("name", ["a.nc", "a.tiledb", "a.npy"])
def test_other_formats_in_a_bucket(scheduler, shared_s3, name):
    cells = da.random.default_rng(1).integers(1 << 32, size=(20, 512, 512), dtype="u4", chunks=(3, 300, 512))
    pantile.from_dask(cells, shared_s3.uri(name), "u", dims=["t", "y", "x"])
    assert_same(pantile.to_dask(shared_s3.uri(name)).compute(), cells.compute())


def test_less_than_a_part_of_an_npy_file_in_a_bucket(s3):
    with pantile.open(s3.uri("a.npy"), "x") as dataset:
        array = dataset.create_array(None, (20, 512, 512), "u4")
        array[1] = 7
        with pytest.raises(NotImplementedError, match="one call only"):
            array[array.shard[0] - 1] = 7
        dataset.rollback()
        dataset.create_array(None, (20, 512, 512), "u4")[1] = 7
    assert np.load(s3.download("a.npy")).sum(axis=(1, 2)).tolist() == [0, 7 * 512 * 512] + [0] * 18


def test_one_array_under_two_names(scheduler):
    cells = lazy()
    pantile.from_dask({"u": cells, "v": cells}, "a.h5", tile=(7, 9))
    with h5py.File("a.h5") as file:
        assert_same(file["u"][...], CELLS)
        assert_same(file["v"][...], CELLS)


def test_refusals():
    pantile.from_dask(lazy(), "a.zarr", "u")
    before = tree(".")
    with pytest.raises(ValueError, match="computed from itself"):
        pantile.from_dask(pantile.to_dask("a.zarr/u")[::-1], "./a.zarr/", "u", mode="a")
    with pytest.raises(FileExistsError, match="already a group"):
        pantile.from_dask(lazy() + 1, "a.zarr", mode="a")
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        pantile.from_dask(lazy()[lazy() > 0], "b.zarr")
    with pytest.raises(ValueError, match=r"a block has the shape \(1, 70\)"):
        pantile.from_dask(lazy(chunks=-1).map_blocks(lambda cells: cells[:1]), "b.zarr")
    with pytest.raises(ValueError, match="unknown option"):
        pantile.from_dask(lazy(), "b.zarr", codex="zstd")
    with pytest.raises(TypeError, match="datetime64"):
        pantile.from_dask(np.arange(3).astype("M8[s]"), "b.zarr")
    with pytest.raises(ValueError, match="open for reading"), pantile.open("a.zarr", "r+") as dataset:
        pantile.to_dask(dataset["u"])
    with pytest.raises(ValueError, match="compute_threads"):
        pantile.dask.configure(compute_threads=0)
    assert tree(".") == before


# ---- Reading


@pytest.mark.parametrize(
    ("view", "chunks", "expected"),
    [
        (lambda a: a, "auto", ((50,), (70,))),
        (lambda a: a, (15, 1), ((16, 16, 16, 2), (32, 32, 6))),
        (lambda a: a.view[5:, 3], 8, ((3, 8, 8, 8, 8, 8, 2),)),
        (lambda a: a.view[1::3].view[2:], (5, -1), ((3, 6, 5, 1), (70,))),
        (lambda a: a.view[:, 30:].reduce("max", "y"), 32, ((2, 32, 6),)),
        (lambda a: a.where("value > 0").reduce("count", -1).view[4:20], 8, ((4, 8, 4),)),
        (lambda a: a.reduce("sum"), "auto", ()),
        (lambda a: a.view[3:3], "auto", ((0,), (70,))),
    ],
)
def test_chunks_are_whole_tiles(view, chunks, expected):
    pantile.from_dask(lazy(), "a.zarr", dims=["y", "x"], **GRID)
    with pantile.open("a.zarr") as dataset:
        array, cells = pantile.to_dask(view(dataset.array), chunks=chunks), view(dataset.array)[...]
    assert array.chunks == expected
    assert_same(array.compute(), cells)


def test_each_thread_opens_once_and_each_tile_is_decoded_once(scheduler):
    zarr.create_array("a.zarr", data=CELLS, chunks=(2, 10), shards=(10, 70))
    before = pantile.dask.statistics()
    with dask.config.set({"array.chunk-size": "3kiB"}):
        assert pantile.to_dask("a.zarr").chunksize == (10, 70)
    array = pantile.to_dask("a.zarr", chunks=(3, 35))
    os.chdir("..")
    assert_same(array.compute(), CELLS)
    assert gained(before, "tasks") == array.npartitions > 20
    assert 1 <= gained(before, "opens") <= 4
    assert gained(before, "tiles_decoded") == 25 * 7


@pytest.mark.parametrize("name", ["a.zarr", "a.h5", "a.npy"])
@pytest.mark.parametrize("mode", ["w", "r+"])
def test_nothing_stale_is_served(scheduler, name, mode):
    options = {} if name == "a.npy" else {"tile": (8, 32)}
    pantile.from_dask(lazy(), name, **options)
    old = pantile.to_dask(name, chunks=8)
    assert pantile.to_dask(name, chunks=8).name == old.name
    kept = old.persist()
    assert_same(kept.compute(), CELLS)
    pantile.from_dask(lazy() + 1, name, mode=mode, **options)
    assert_same(pantile.to_dask(name, chunks=8).compute(), CELLS + 1)
    assert_same(kept.compute(), CELLS)


@pytest.mark.parametrize("name", ["a.zarr", "a.h5"])
def test_an_earlier_array_reads_what_is_there_within_its_shape(name):
    with pantile.open(name, "w") as dataset:
        dataset.create_array("u", (0, 70), "f4", tile=(8, 32)).append(CELLS)
    with pantile.open(name) as dataset, dask.config.set(scheduler="sync"):
        cells, highest = pantile.to_dask(dataset["u"]), pantile.to_dask(dataset["u"].reduce("max", 0))
        assert_same(dask.compute(cells, highest)[0], CELLS)
        with pantile.open(name, "r+") as writer:
            writer["u"][...] = CELLS + 1
            writer["u"].append(CELLS + 99)
        assert_same(cells.compute(), CELLS + 1)
        assert_same(pantile.to_dask(name).compute()[50:], CELLS + 99)
        assert_same(highest.compute(), (CELLS + 1).max(axis=0))
        dataset.close()
        pantile.from_dask(lazy()[:5], name, "u", mode="w")
        with pytest.raises(errors.ConflictError, match="call that again"):
            cells.compute()


def test_tiledb_is_pinned(scheduler):
    pantile.from_dask(lazy(), "a.tiledb", "u", tile=(8, 32))
    old = pantile.to_dask("a.tiledb", chunks=16)
    pantile.from_dask(old + 1, "a.tiledb", "u", mode="r+")
    assert_same(old.compute(), CELLS)
    assert_same(pantile.to_dask("a.tiledb", chunks=16).compute(), CELLS + 1)


def test_fingerprints_follow_what_a_view_reads():
    pantile.from_dask({"u": (["y", "x"], lazy()), "mask": (["y", "x"], lazy())}, "a.zarr", **GRID)

    def fingerprints():
        with pantile.open("a.zarr") as dataset:
            u = dataset["u"]
            assert u.fingerprint(most=7) == 0
            return [view.fingerprint(16) for view in [u, u.view[:16], u.view[16:], u.view[:16].where("mask > 0")]]

    before = fingerprints()
    assert len({0, *before}) == 5
    with pantile.open("a.zarr", "r+") as dataset:
        dataset["u"][20, 0] = dataset["mask"][0, 0] = 5
    assert [a == b for a, b in zip(before, fingerprints(), strict=True)] == [False, True, False, False]


# ---- Budgets


def budgets_in_tasks(client):
    """Those of the contexts that tasks really have."""

    def look():
        from pantile import _dask_worker

        with _dask_worker.task() as bench:
            return tuple(bench.context.counter(name) for name in ["compute_threads", "io_threads", "memory"])

    return {client.submit(look, workers=[address], pure=False).result() for address in client.nthreads()}


def test_budgets_and_codec_reach_workers_that_join_later(cluster, client):
    assert budgets_in_tasks(client) == {(1, 1, 1 << 30)}
    pantile.dask.configure(codec="gzip:2", compute_threads=6, io_threads=1, memory="512MiB")
    cluster.scale(3)
    client.wait_for_workers(3, timeout=120)
    assert budgets_in_tasks(client) == {(3, 0, 256 << 20)}
    before = pantile.dask.statistics()
    pantile.from_dask(lazy(), "a.zarr", **GRID)
    assert '"gzip"' in Path("a.zarr/zarr.json").read_text()
    assert_same(stored("a.zarr"), CELLS)
    after = pantile.dask.statistics()
    assert [counters["compute_threads"] for counters in after["workers"].values()] == [6, 6, 6]
    assert gained(before, "tiles_encoded") == 7 * 3
    assert after["local"].get("tiles_encoded", 0) == before["local"].get("tiles_encoded", 0)
    pantile.from_dask(lazy(), "a.npy", codec=None)
    assert_same(np.load("a.npy"), CELLS)


def test_a_budget_below_the_threads_lets_fewer_tasks_in():
    from pantile import _dask_worker

    inside, most = [], []

    def task():
        with _dask_worker.task():
            inside.append(None)
            time.sleep(0.02)
            most.append(len(inside))
            inside.pop()

    pantile.dask.configure(compute_threads=2)
    try:
        with dask.config.set(num_workers=6):
            dask.compute([dask.delayed(task)() for _ in range(18)])
    finally:
        pantile.dask.configure()
    assert max(most) <= 2


def test_xarrays_engine_keeps_to_a_workers_budget(small, client):
    def read(dataset):
        from pantile._context import _alone

        return dataset["value"][0].values, [context.counter("compute_threads") for context in _alone.values()]

    pantile.dask.configure(compute_threads=5)
    with xr.open_dataset("small.zarr", engine="pantile", cache=False) as dataset:
        row, threads = client.submit(read, dataset, pure=False).result()
    assert_same(row, small[0])
    assert threads == [5]
