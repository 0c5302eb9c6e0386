"""How ranks share the one file or object of an HDF5 dataset."""

import os

import h5py
import numpy as np
import pytest
import tiledb
from readers import from_hdf5
from servers import faults
from support import MPICH, assert_same, pantile, refusal, sample, scenario, stored, totals, values


def run(name, uri, ranks, **variables):
    scenario("test_packing", name, ranks, env={"TEST_URI": uri} | variables, timeout=120)


@pytest.mark.threaded
@pytest.mark.parametrize("per_node", ["auto", "1"])
def test_steps_in_a_file(per_node):
    run("five_steps_and_one_that_is_dropped", "a.h5", 3, PANTILE_WRITERS_PER_NODE=per_node)
    assert_same(from_hdf5("a.h5", "u"), values(5, 700, 1024))
    assert os.listdir() == ["a.h5"]


@pytest.mark.threaded
@pytest.mark.parametrize("ranks", [1, 3])
def test_steps_in_a_bucket(bucket, ranks):
    run("five_steps_and_one_that_is_dropped", bucket.uri("a.nc"), ranks)
    assert_same(from_hdf5(bucket.download("a.nc"), "u"), values(5, 700, 1024))
    assert (bucket.keys(), bucket.open_uploads()) == (["a.nc"], [])
    assert bucket.server.seen("PUT .*partNumber=1&")[0] in bucket.server.seen("PUT .*partNumber")[-2:]


def test_failed_part_loses_no_committed_step(s3):
    s3.server.on("PUT .*partNumber=3&", faults.denied, times=1)
    run("failed_part_and_rollback", s3.uri("a.h5"), 3)
    assert_same(from_hdf5(s3.download("a.h5"), "u"), values(5, 700, 1024))


def test_what_a_bucket_cannot_do(s3):
    run("what_a_bucket_cannot_do", s3.uri("a.h5"), 2)
    assert_same(from_hdf5(s3.download("a.h5"), "u"), values(1, 700, 1024))


@pytest.mark.parametrize("ranks", [1, 3])
def test_chunks_that_are_not_committed(ranks):
    run("chunks_that_are_not_committed", "a.h5", ranks)
    assert_same(from_hdf5("a.h5", "u"), values(4, 700, 1024))


def test_batch_of_several_formats():
    run("batch_of_several_formats", "", 3)
    for name in "uv":
        for cells in [from_hdf5("a.h5", name), stored(f"a.zarr/{name}"), from_hdf5("b.nc", name)]:
            assert_same(cells, values(1, 700, 1024))


@pytest.mark.parametrize(("ranks", "memory"), [(1, "1GiB"), (4, "1GiB"), (3, "64MiB")])
def test_copy_to_a_failing_bucket(s3, ranks, memory):
    cells = sample("u4", 60, 512, 512)
    np.save("in.npy", cells)
    s3.server.on("PUT .*partNumber", faults.at_random(0.2, faults.slow_down, faults.reset))
    pantile("copy", "in.npy", s3.uri("a.h5"), "--memory", memory, ranks=ranks)
    assert_same(from_hdf5(s3.download("a.h5"), "value"), cells)
    assert len(s3.get("a.h5")) < 1.01 * cells.nbytes


def test_failed_upload_keeps_the_old_object(s3, large, small):
    pantile("copy", "small.npy", s3.uri("a.h5"))
    before = s3.contents()
    s3.server.on("PUT .*partNumber=2&", faults.denied)
    assert "403" in refusal("copy", "large.npy", s3.uri("a.h5"), "--overwrite", ranks=2)
    assert (s3.contents(), s3.open_uploads()) == (before, [])


def test_ranks_start_on_stripes_of_their_own(large):
    pantile("copy", "large.npy", "a.h5", "--align", "1MiB", "--tile", "1,300,512", ranks=3)
    with h5py.File("a.h5") as file:
        assert_same(file["value"][...], large)
        chunks = sorted((chunk.byte_offset, chunk.size) for chunk in map(file["value"].id.get_chunk_info, range(48)))
    ends = {offset + size for offset, size in chunks}
    starts = [offset for offset, _ in chunks if offset not in ends]
    assert len(starts) >= 3
    assert [offset % 2**20 for offset in starts] == [0] * len(starts)


def checkpoint(cells, target, tile, memory, ranks):
    np.save("field.npy", cells)
    words = ["field.npy", target, "--tile", tile, "--memory", memory, "--repeat", 1]
    return totals("bench", "checkpoint", *words, ranks=ranks)


def test_ranks_whose_slabs_cut_chunks_fill_every_round_alike():
    checkpoint(sample("u4", 512, 124, 64), "a.h5", "4,16,64", "3MiB", ranks=2)  # the second slab meets 5 chunks of 8
    with h5py.File("a.h5") as file:
        chunks = sorted(map(file["value"].id.get_chunk_info, range(1024)), key=lambda chunk: chunk.byte_offset)
    lead = np.cumsum([1 if chunk.chunk_offset[1] < 64 else -1 for chunk in chunks])
    assert abs(lead).max() <= 40  # more than a rank's share of a round, which has a fifth of its memory


def test_more_rounds_of_a_fragment_need_no_more_collectives():
    cells = sample("u4", 1024, 32, 64)
    few, many = (checkpoint(cells, "a.tiledb", "1,32,64", memory, ranks=2) for memory in ["1GiB", "3MiB"])
    assert many["messages"] > few["messages"] + 10
    assert many["collectives"] == few["collectives"]


@pytest.mark.heavy
@pytest.mark.skipif(MPICH, reason="so many ranks that spin would take minutes")
def test_sizes_are_summed_along_a_tree_of_two_levels():
    cells = (values(160, 38, 512) % 1000).astype("u4")
    checkpoint(cells, "a.tiledb", "4,3,512", "3MiB", ranks=19)
    with tiledb.open(os.path.abspath("a.tiledb")) as array:
        assert_same(array[:]["value"], cells)
