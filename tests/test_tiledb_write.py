"""What Pantile writes in TileDB's format, as TileDB-Py reads it."""

import itertools
import os
from contextlib import ExitStack
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import tiledb
from model import is_in_third_step, job, job_state, kill_at_each_request
from servers import faults
from support import (
    COMMAND,
    MPICH,
    assert_same,
    finish,
    pantile,
    refusal,
    running,
    sample,
    scenario,
    statistics,
    through_npy,
    values,
)


def whole(path):
    """TileDB keeps to the folder that was current when it first looked."""
    return str(Path(path).resolve())


def cells_of(path, name="value", at=None):
    """An attribute, as far as fragments reach along an axis that grows."""
    with tiledb.open(whole(path), timestamp=at) as array:
        ends = [high for _, high in array.nonempty_domain()]
        box = [
            slice(0, end + 1 if dim.domain[1] > 2**47 else dim.size)
            for dim, end in zip(array.domain, ends, strict=True)
        ]
        return array.query(attrs=[name])[tuple(box)][name]


def stamps(path):
    return [first for first, _ in tiledb.array_fragments(whole(path)).timestamp_range]


def versions(name, ranks, uri="run.tiledb"):
    scenario("test_versions", name, ranks, env={"TEST_URI": uri})


def digits(path, name, at=None):
    return "".join(map(str, cells_of(path, name, at)))


def assert_tidy(path):
    """Nothing is left of drafts, uploads or the lock."""
    assert len(list(Path(path, "__fragments").iterdir())) == len(stamps(path))
    assert not list(Path().rglob(".*"))


@pytest.mark.threaded
@pytest.mark.parametrize(("ranks", "first", "end"), [(1, 0, 40), (3, 40, 70), (4, 70, 90)])
def test_random_shapes_tiles_layouts_and_budgets(ranks, first, end):
    if MPICH and ranks > len(os.sched_getaffinity(0)):
        end = first + 4
    scenario("test_random", "random_operations_on_tiledb", ranks, env={"FIRST_SEED": str(first), "END_SEED": str(end)})
    for seed in range(first, end):
        assert_same(cells_of(f"seed{seed}.tiledb", "v").ravel(), np.fromfile(f"seed{seed}.model"))


@pytest.mark.parametrize("ranks", [1, 3, 4, 8])
def test_each_write_is_one_fragment_and_one_moment_of_history(ranks):
    if MPICH and ranks == 8:
        ranks = 2
    versions("fifty_writes", ranks)
    times = stamps("run.tiledb")
    assert len(times) == len(set(times)) == 50
    for step, time in enumerate(times):
        expected = values(7200 + step)[step:].reshape(12, 20, 30)
        assert_same(cells_of("run.tiledb", "u", time), expected)
        assert_same(cells_of("run.tiledb", "n", time), expected)
    filters = {
        attr.name: [type(f).__name__ for f in attr.filters] for attr in tiledb.ArraySchema.load(whole("run.tiledb"))
    }
    assert filters == {"u": ["ByteShuffleFilter", "ZstdFilter"], "n": ["ByteShuffleFilter", "GzipFilter"]}


@pytest.mark.parametrize("ranks", [1, 3, 4])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u4"])
def test_aggregates_and_query_conditions(ranks, dtype):
    cells = sample(dtype, 37, 50)
    np.save("a.npy", cells)
    np.save("patch.npy", cells[:11, :20][::-1] // 2)
    pantile("copy", "a.npy", "a.tiledb", "--tile", "8,17", ranks=ranks)
    pantile("copy", "patch.npy", "a.tiledb", "--update", "--select", "5:16,16:36", ranks=ranks)
    cells[5:16, 16:36] = np.load("patch.npy")
    with tiledb.open(whole("a.tiledb")) as array:
        for box in [np.s_[:, :], np.s_[8:16, 17:34], np.s_[32:37, 48:50], np.s_[3:30, 7:45]]:
            found = array.query().agg(["min", "max", "sum", "count"])[box]
            part = cells[box]
            assert (found["min"], found["max"], found["count"]) == (part.min(), part.max(), part.size)
            assert found["sum"] == pytest.approx(part.sum(dtype="f8"), rel=1e-12, abs=1e-9)
        least = int(np.median(cells)) + 1
        passed = array.query(cond=f"value > {least}")[:]["value"]
        assert_same(passed, np.where(cells > least, cells, array.attr(0).fill))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "u2", "i4", "i8", "u8", "c8", "c16"])
def test_types(dtype):
    np.save("a.npy", sample(dtype, 9, 11))
    pantile("copy", "a.npy", "a.tiledb", "--tile", "4,4")
    assert_same(cells_of("a.tiledb"), np.load("a.npy"))
    assert_same(through_npy("a.tiledb"), np.load("a.npy"))


def test_what_a_write_leaves_out_stays():
    versions("what_a_write_leaves_out_stays", 3)
    times = sorted(set(stamps("run.tiledb")))
    assert [digits("run.tiledb", "u", time) for time in times] == ["11111111", "13131311", "7313131800", "7313131800"]
    assert [digits("run.tiledb", name) for name in "vw"] == ["2222455500", "9911999999"]
    with tiledb.open(whole("run.tiledb")) as array:
        assert dict(array.meta) == {"__tiledb_attr.u.units": "K"}
    assert_tidy("run.tiledb")


def test_what_a_write_leaves_out_stays_in_a_bucket(bucket):
    versions("what_a_write_leaves_out_stays", 3, bucket.uri("run.tiledb"))
    path = bucket.download("run.tiledb")
    assert [digits(path, name) for name in "uvw"] == ["7313131800", "2222455500", "9911999999"]
    assert_tidy(path)


@pytest.mark.parametrize(
    ("name", "u"),
    [
        ("two_jobs_at_once", "55553111"),
        ("later_stamp_wins", "33444411"),
        ("clashes_are_refused", "1" * 8),
        ("later_attribute_beside_another_job", "33334411"),
        ("gaps_of_an_index_list", "43614114"),
    ],
)
def test_two_jobs(s3, name, u):
    versions(name, 2)
    assert digits("run.tiledb", "u") == u
    assert_tidy("run.tiledb")
    versions(name, 2, s3.uri("run.tiledb"))
    assert digits(s3.download("run.tiledb"), "u") == u


@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_jobs_that_race_all_hold(s3, place):
    dimensions = tiledb.Domain(tiledb.Dim("x", (-5, 54), 7, dtype="i4"))
    tiledb.Array.create(whole("shared"), tiledb.ArraySchema(dimensions, [tiledb.Attr(name, "i4") for name in "abc"]))
    uri = "shared" if place == "folder" else s3.upload("shared")
    with ExitStack() as jobs:
        processes = []
        for number, (name, first) in enumerate(itertools.product("abc", [0, 30])):
            np.save(f"{number}.npy", np.full(30, number, "i4"))
            line = ["copy", f"{number}.npy", uri, "--update", "--var", name, "--select", f"{first}:{first + 30}"]
            processes.append(jobs.enter_context(running(COMMAND, *line)))
        for process in processes:
            finish(process)
    with tiledb.open(whole("shared" if place == "folder" else s3.download("shared"))) as array:
        assert_same(np.concatenate([array[:][name] for name in "abc"]), np.repeat(range(6), 30))


def test_write_is_stamped_after_a_commit_from_a_clock_that_runs_ahead():
    np.save("a.npy", np.zeros(4))
    pantile("copy", "a.npy", "a.tiledb")
    ahead = stamps("a.tiledb")[0] + 3_600_000
    with tiledb.open(whole("a.tiledb"), "w", timestamp=ahead) as array:
        array[:] = np.ones(4)
    pantile("copy", "a.npy", "a.tiledb", "--update")
    assert_same(cells_of("a.tiledb", at=ahead), np.ones(4))
    assert_same(cells_of("a.tiledb", at=ahead + 1), np.zeros(4))


@pytest.mark.parametrize("tile_order", ["row-major", "col-major"])
@pytest.mark.parametrize("cell_order", ["row-major", "col-major"])
def test_update_of_an_array_that_tiledb_made(tile_order, cell_order):
    dimensions = tiledb.Domain(tiledb.Dim("y", (10, 39), 4, dtype="u2"), tiledb.Dim("x", (3, 27), 6, dtype="u2"))
    attributes = [tiledb.Attr("a", "f4", filters=[tiledb.GzipFilter(2)]), tiledb.Attr("b", "i8")]
    tiledb.Array.create(
        whole("a"), tiledb.ArraySchema(dimensions, attributes, cell_order=cell_order, tile_order=tile_order)
    )
    cells = {"a": sample("f4", 30, 25), "b": sample("i8", 30, 25)}
    with tiledb.open(whole("a"), "w") as array:
        array[:] = cells
    np.save("patch.npy", cells["a"][:19, :13] * 2)
    pantile("copy", "patch.npy", "a", "--update", "--var", "a", "--select", "3:22,5:18", "--memory", "3MiB", ranks=3)
    cells["a"][3:22, 5:18] = np.load("patch.npy")
    with tiledb.open(whole("a")) as array:
        for name, expected in cells.items():
            assert_same(array[:][name], expected)


def test_indices_and_rows():
    versions("indices_and_rows", 4)
    assert_same(cells_of("run.tiledb", "u"), values(1006))
    assert len(stamps("run.tiledb")) == 2


def test_large_files_in_a_bucket(bucket, large):
    figures = statistics("copy", "large.npy", bucket.uri("a.tiledb"), "--memory", "56MiB", ranks=3)
    assert all(rank["peak_memory"] <= 56 * 2**20 and rank["tiles_encoded"] for rank in figures["ranks"])
    assert_same(cells_of(bucket.download("a.tiledb")), large)
    pantile("bench", "checkpoint", "large.npy", bucket.uri("a.tiledb"), "--repeat", "1", ranks=2)
    assert_same(cells_of(bucket.download("a.tiledb")), large)
    assert len(bucket.keys("a.tiledb/__commits")) == 1
    assert not bucket.open_uploads()


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_tile_larger_than_the_budget(large, codec):
    pantile("copy", "large.npy", "a.tiledb", "--tile", "24,512,512", "--codec", codec, "--memory", "23MiB", ranks=2)
    assert_same(cells_of("a.tiledb"), large)
    with tiledb.open(whole("a.tiledb")) as array:
        assert array.query().agg("sum")[:] == large.sum(dtype="u8")
    assert_same(through_npy("a.tiledb", "--memory", "23MiB", ranks=2), large)


def test_variable_of_a_netcdf_file_keeps_its_attributes_and_grows():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 5)
        file.createVariable("t", "f4", ("time", "x"))[:] = values(3, 5)
        file["t"].units = "K"
        file.createVariable("x", "f8", ("x",))[:] = range(5)
    assert "--var" in refusal("copy", "a.nc", "a.tiledb")
    assert not Path("a.tiledb").exists()
    pantile("reduce", "max", "a.nc", "--var", "t", "--axis", "time", "--output", "max.tiledb")
    assert_same(cells_of("max.tiledb", "t"), values(3, 5).max(0))
    pantile("copy", "a.nc", "a.tiledb", "--var", "t")
    pantile("copy", "a.nc", "a.tiledb", "--var", "t", "--append", ranks=2)
    with tiledb.open(whole("a.tiledb")) as array:
        [attribute] = array.schema
        assert [dimension.name for dimension in array.domain] == ["time", "x"]
        assert array.meta[f"__tiledb_attr.{attribute.name}.units"] == "K"
    assert_same(cells_of("a.tiledb", attribute.name), np.tile(values(3, 5), (2, 1)))


@pytest.mark.heavy
def test_every_call_of_a_commit_may_fail():
    versions("every_call_fails", 2)
    assert digits("run.tiledb", "u") == "55555555"


def test_write_after_a_failed_commit_is_later_than_what_that_saw():
    versions("write_after_a_failed_commit", 2)
    assert digits("run.tiledb", "u") == "33114455"


def test_what_could_not_be_read_is_refused():
    versions("what_could_not_be_read_is_refused", 1)
    assert_tidy("run.tiledb")


@pytest.mark.heavy
def test_commit_is_tried_again():
    versions("commit_is_tried_again", 1)
    assert digits("run.tiledb", "w") == "99339999"


def whole_steps(path):
    steps = len(cells_of(path, "u"))
    for first, name in enumerate("uvw"):
        assert_same(cells_of(path, name), values(steps + first, 40, 48)[first:])
    return steps


@pytest.mark.heavy
def test_kill_anywhere_in_a_step():
    one_writer = {"PANTILE_WRITERS_PER_NODE": 1}  # more would race to create files, in a varying number of calls
    job("third_step", "whole.tiledb", 4, **one_writer)
    paths = [f"{point}.tiledb" for point in np.linspace(1, job_state()[0], 12).astype(int)]
    for path in paths:
        job("third_step", path, 4, status=None, KILL_AT=Path(path).stem, **one_writer)
    left = [whole_steps(path) for path in paths]
    assert [steps for steps, _ in itertools.groupby(left)] == [2, 3]
    job("one_more_step_each", " ".join(paths), 3)
    assert [whole_steps(path) - 1 for path in paths] == left


@pytest.mark.heavy
def test_kill_at_each_request_of_a_step(gs):
    step = []
    gs.server.on("", faults.only_where(lambda request: is_in_third_step(request) and step.append(request), None))
    job("third_step", gs.uri("whole.tiledb"), 4)
    point = next(number for number, request in enumerate(step) if request.matches("^PUT .*__commits/"))
    paths = kill_at_each_request(gs, ".tiledb", range(point + 1))
    left = [whole_steps(gs.download(path)) for path in paths]
    assert left == [2] * point + [3]
    gs.server.forget()
    job("one_more_step_each", " ".join(map(gs.uri, paths)), 3)
    assert [whole_steps(gs.download(path)) - 1 for path in paths] == left
