"""The scenarios of tests/mpi/, each of which checks itself, and then what it stored, by other readers."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from support import MPICH, assert_same, pantile, scenario, stored, tree, values


@pytest.mark.threaded
@pytest.mark.parametrize(
    ("ranks", "first", "end"), [(1, 0, 150), (2, 150, 230), (3, 230, 300), (5, 300, 340), (8, 340, 365)]
)
def test_random_shapes_tiles_layouts_and_budgets(ranks, first, end):
    if MPICH and ranks > len(os.sched_getaffinity(0)):  # its blocking calls spin, so each costs a time slice
        end = first + (end - first) // 5
    seeds = {"FIRST_SEED": str(first), "END_SEED": str(end)}
    scenario("test_random", "random_operations", ranks, env=seeds, timeout=600)  # minutes under TSan on a busy machine
    for seed in range(first, end):
        [path] = [path for path in Path().glob(f"seed{seed}.*") if path.suffix != ".model"]
        cells = stored(path / "group" / "v" if (path / "group").exists() else path)
        assert_same(cells.ravel(), np.fromfile(f"seed{seed}.model"))


def test_ranks_without_cells():
    scenario("test_layouts", "ranks_without_cells", 4)
    assert_same(stored("last_empty.zarr"), values(300, 100))
    assert_same(stored("first_empty.zarr"), values(300, 100))
    assert_same(stored("all_empty.zarr"), np.full((300, 100), np.nan))


def test_several_boxes_a_rank():
    scenario("test_layouts", "several_boxes_a_rank", 4)
    assert_same(stored("cubes.zarr"), values(64, 64, 192))


def test_casts_are_numpys():
    scenario("test_layouts", "casts", 3)
    whole = values(3000) - 500000
    assert_same(stored("casts.zarr/whole"), whole)
    assert_same(stored("casts.zarr/real"), (whole / 7).astype("f4"))


@pytest.mark.heavy
def test_more_than_two_gigabytes_from_one_rank():
    scenario("test_layouts", "past_two_gigabytes", 2)
    position = np.arange(2**31 - 50000, 2**31 + 12345)
    assert_same(zarr.open_array("large.zarr")[position[0] :], np.where(position % 4093, 0, 1 + position % 251))


def test_indices_past_32_bits():
    scenario("test_layouts", "huge_indices", 2)
    array = zarr.open_array("sparse.zarr")
    assert array.shape == (2**33,)
    for rank, middle in enumerate([2**31, 2**32]):
        assert_same(array[middle - 51 : middle + 51], [0, *range(1 + 100 * rank, 101 + 100 * rank), 0])


@pytest.mark.parametrize("ranks", [3, 4, 7])
def test_each_shard_is_written_once(ranks):
    scenario("test_layouts", "tiles_dealt_in_turn", ranks)
    assert_same(stored("dealt.zarr"), values(100, 100, 100))


def test_halos_under_every_codec():
    scenario("test_layouts", "halos", 4)
    names = list(zarr.open_group("halos.zarr").array_keys())
    assert len(names) == 8
    for name in names:
        assert_same(stored(f"halos.zarr/{name}"), values(64, 64, 64))


def test_overlapping_writes():
    scenario("test_layouts", "overlapping_writes", 3)
    assert_same(stored("faces.zarr"), [0] * 11 + [1] * 10 + [2] * 10)


def test_replicated_work_is_shared():
    scenario("test_layouts", "replicated_work_is_shared", 4)
    assert_same(stored("replicated.zarr"), values(256, 256))


@pytest.mark.heavy
def test_more_messages_than_tags():
    scenario("test_layouts", "very_many_split_tiles", 2)
    assert_same(zarr.open_array("many.zarr")[49900:50100], values(100000, 2)[49900:50100])


@pytest.mark.threaded
def test_full_disk_on_one_rank_and_at_commit():
    scenario("test_failures", "full_disk", 4, timeout=60)
    assert_same(xr.open_zarr("steps.zarr").u.values, values(4, 96, 200))
    assert not [path for path in Path().rglob(".*")]


@pytest.mark.threaded
def test_every_write_of_a_step_may_fail():
    scenario("test_failures", "every_write_fails", 3)
    for path in ["sharded.zarr/u", "plain.zarr/u", "shared.npy"]:
        assert_same(stored(path), values(3, 96, 200))


def test_failed_resize_is_not_committed(small):
    scenario("test_failures", "file_cannot_grow", 2)
    assert_same(stored("small.npy"), small)


def test_failure_after_the_commit_point():
    scenario("test_failures", "failure_after_the_commit_point", 2)
    assert_same(stored("steps.zarr/u"), values(1, 96, 200))


def test_cut_commit_is_repaired_wherever_the_dataset_goes():
    scenario("test_failures", "cut_commit", 2)
    assert (zarr.open_array("steps.zarr/u").shape[0], xr.open_zarr("steps.zarr").u.shape[0]) == (1, 2)
    shutil.copytree("steps.zarr", "elsewhere/steps.zarr")
    os.chdir("elsewhere")
    scenario("test_failures", "append_one_step", 3)
    assert_same(stored("steps.zarr/u"), values(3, 96, 200))
    assert sorted(os.listdir("steps.zarr")) == ["u", "zarr.json"]


def test_dataset_replaced_under_a_reader():
    scenario("test_datasets", "replaced_under_a_reader", 2)
    assert stored("a.zarr").dtype == "i8"


def test_ranks_that_disagree_create_nothing():
    scenario("test_failures", "ranks_disagree", 4)
    assert os.listdir() == []


def test_wrong_arguments_change_nothing():
    scenario("test_failures", "wrong_arguments", 2)
    assert sorted(map(str, tree("."))) == ["a.zarr/u/zarr.json", "a.zarr/zarr.json"]


@pytest.mark.threaded
def test_damaged_tile_is_one_error_and_can_be_rewritten():
    scenario("test_failures", "damaged_tile", 3)
    assert_same(stored("a.zarr"), values(96, 200))


def saved_total(statistic):
    return int(Path(statistic).read_text())


@pytest.mark.parametrize("shards", [None, (16, 512, 512)])
@pytest.mark.parametrize("exchange", ["auto", "compressed", "decoded"])
def test_each_byte_is_fetched_once(exchange, shards):
    zarr.create_array("in.zarr", data=values(64, 512, 512).astype("f4"), chunks=(1, 512, 512), shards=shards)
    scenario("test_budgets", "overlapping_readers", 8, env={"PANTILE_EXCHANGE": exchange})
    assert saved_total("bytes_fetched") == sum(map(len, tree("in.zarr").values()))
    sent = tuple(map(saved_total, ["tiles_sent", "pieces_sent", "tiles_decoded"]))
    assert sent == ((64 * 7, 0, 64 * 8) if exchange == "compressed" else (0, 64 * 7, 64))


def test_exchange_is_chosen_per_tile():
    scenario("test_budgets", "exchange_is_chosen_per_tile", 2)
    assert stored("a.zarr")[2:].min() == 1


def test_small_fields_are_spread_over_the_ranks():
    scenario("test_budgets", "small_fields_are_spread", 4)
    assert_same(xr.open_zarr("fields.zarr").to_dataarray().values, [values(16, 16)] * 100)


@pytest.fixture
def quarter_gigabyte():
    cells = values(1024, 256, 256).astype("f4")
    np.save("in.npy", cells)
    pantile("copy", "in.npy", "in.zarr", "--tile", "1,256,256")
    os.remove("in.npy")
    return cells


@pytest.mark.heavy
def test_rechunk_within_the_budget(quarter_gigabyte):
    result = scenario("test_budgets", "rechunk_within_budget", 4)
    assert zarr.open_array("out.zarr").chunks == (1024, 16, 16)
    assert_same(zarr.open_array("out.zarr")[...], quarter_gigabyte)
    [least] = re.findall(r"memory=(\w+)", result.stdout)
    pantile(
        "copy", "in.zarr", "least.zarr", "--select", ":,:16,:64", "--tile", "1024,16,16", "--memory", least, ranks=4
    )
    assert_same(stored("least.zarr"), quarter_gigabyte[:, :16, :64])


@pytest.mark.heavy
def test_array_of_ten_times_the_budget(quarter_gigabyte):
    scenario("test_budgets", "ten_times_the_budget", 1)
    assert_same(zarr.open_array("out.zarr/copy")[...], quarter_gigabyte)
    np.testing.assert_allclose(stored("out.zarr/variance"), quarter_gigabyte.var(2, dtype="f8"), rtol=1e-12)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["threads_within_budget", "no_threads_after_plain_init"])
def test_thread_budgets_bind_libraries_too(name):
    scenario("test_budgets", name, 2, env={"BLOSC_NTHREADS": "8", "ZSTD_NBTHREADS": "8"})
    assert_same(stored("a.zarr"), values(1024, 1024))


def test_regained_cells_read_as_fill():
    scenario("test_datasets", "shrink_then_grow", 3)
    zarr.open_array("a.zarr/left_small").resize((10, 10))
    expected = np.full((10, 10), -1)
    expected[:3, :5] = values(10, 10)[:3, :5]
    for name in ["sharded", "plain", "left_small"]:
        assert_same(stored(f"a.zarr/{name}"), expected)


def test_only_commits_show():
    scenario("test_datasets", "appears_at_commit", 2)
    dataset = xr.open_zarr("a.zarr")
    assert (list(dataset), dataset.old.attrs, os.listdir()) == (["old"], {}, ["a.zarr"])
    assert_same(dataset.old.values, values(10, 10))


def test_attributes():
    scenario("test_datasets", "attributes", 2)
    ocean = xr.open_zarr("a.zarr", group="ocean")
    assert xr.open_zarr("a.zarr").attrs == {"title": 'Météo "quoted"\n'}
    assert ocean.attrs == {"seed": 2**64 - 1, "grid": {"levels": [1, None]}}
    assert (ocean.u.attrs, ocean.u.encoding["_FillValue"]) == ({"range": [0.1, 1e300]}, -999)


def test_batches():
    scenario("test_datasets", "batches", 3)
    assert_same(stored("a.zarr/steps"), values(2, 10, 10))
    assert_same(stored("a.npy"), values(10, 10))


@pytest.mark.threaded
def test_writing_while_iterating():
    scenario("test_datasets", "writing_while_iterating", 3)
    assert_same(stored("a.zarr/other"), values(10, 10))


def test_killed_writer_leaves_nothing_that_shows():
    scenario("test_datasets", "killed_writer", 3, status=None)
    assert Path("a.zarr/u/c/2/0").exists()
    assert_same(xr.open_zarr("a.zarr").u.values, values(3, 10))
    zarr.open_array("a.zarr/u").attrs["units"] = "K"
    scenario("test_datasets", "restart_after_kill", 2)
    assert xr.open_zarr("a.zarr").u.units == "K"
    assert_same(stored("a.zarr/u"), np.vstack([values(3, 10), np.full((7, 10), -1)]))
    assert_same(stored("a.zarr/v"), np.full((10, 10), -1))
