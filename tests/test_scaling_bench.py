"""The steps of `pantile bench` that scaling studies are made of."""

import resource
import subprocess

import numpy as np
import pytest
from support import assert_same, pantile, size_without_summaries, statistics, stored, tree

ONCE = ["--repeat", 1]


@pytest.mark.parametrize(("shape", "dtype", "ranks"), [("9,20,301", "float32", 6), ("2", "float64", 3)])
def test_any_ranks_generate_the_same_field(shape, dtype, ranks):
    flags = ["--shape", shape, "--type", dtype, *ONCE]
    pantile("bench", "write", "alone.npy", *flags)
    pantile("bench", "write", "together.zarr", *flags, ranks=ranks)
    cells = np.load("alone.npy")
    assert (cells.dtype, cells.shape) == (dtype, tuple(map(int, shape.split(","))))
    assert ((cells > 250) & (cells < 310)).all()
    assert_same(stored("together.zarr"), cells)


@pytest.mark.parametrize("shape", ["64,64,64", "32,256,256", "1000,1000"])
def test_the_field_compresses_like_a_real_one(shape):
    report = statistics("bench", "write", "a.zarr", "--shape", shape, *ONCE)
    assert 1.5 < report["array_bytes"] / report["summary"]["total"]["bytes_stored"] < 2.5


def test_blocks_are_cubes_and_no_tile_of_theirs_travels():
    layout = ["--tile", "8,8,8", "--shard", "8,8,8"]
    report = statistics("bench", "write", "a.zarr", "--shape", "16,8,24", *layout, *ONCE, ranks=6)
    assert [(rank["tiles_encoded"], rank["pieces_sent"]) for rank in report["ranks"]] == [(1, 0)] * 6
    report = statistics("bench", "read", "a.zarr", "--blocks", *ONCE, ranks=6)
    assert {(rank["tiles_decoded"], rank["tiles_sent"], rank["pieces_sent"]) for rank in report["ranks"]} == {(1, 0, 0)}


@pytest.mark.parametrize("axis", [[], ["--axis", "0"]])
def test_reduce_decodes_each_tile_once_and_stores_nothing(small, axis):
    report = statistics("bench", "reduce", "mean", "small.zarr", *axis, "--repeat", 2, ranks=2)
    total = report["summary"]["total"]
    assert (total["tiles_decoded"], total["bytes_stored"]) == (16, 0)
    assert total["bytes_fetched"] == size_without_summaries("small.zarr")
    assert (report["array_bytes"], len(report["runs"]), min(report["runs"])) == (small.nbytes, 2, report["seconds"])


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["a.zarr", "a.npy"])
def test_cold_reads_come_from_the_disk(name):
    if subprocess.check_output(["stat", "--file-system", "--format=%T", "."], text=True).strip() == "tmpfs":
        pytest.skip("the temporary folder has no disk")

    def bytes_from_disk(*flags):
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock
        pantile("bench", "read", name, "--repeat", 2, *flags)
        return 512 * (resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock - before)

    pantile("bench", "write", name, "--shape", "16,256,256", *ONCE)
    files = tree(".")
    size = sum(map(len, files.values()))
    assert bytes_from_disk() < size
    assert bytes_from_disk("--cold") > 1.9 * size
    assert tree(".") == files
