"""Many ranks on one machine. perf/many_ranks.c checks its own reads and reductions."""

import csv
import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import tiledb
from support import BUILD, MPICH, assert_same, launch, sample, stored, totals, values

pytestmark = pytest.mark.skipif(MPICH, reason="MPICH spins in its blocking calls, so many ranks take minutes")
MONITORED = {
    "OMPI_MCA_pml": "ob1,monitoring",
    "OMPI_MCA_pml_monitoring_enable": "1",
    "OMPI_MCA_pml_monitoring_enable_output": "3",
    "OMPI_MCA_pml_monitoring_filename": "sent",
}


def most_messages(ranks, *targets, env=None):
    lines = launch(BUILD / "bin" / "many_ranks", *targets, ranks=ranks, env=env).stdout.splitlines()
    return {row["call"]: int(row["messages"]) for row in csv.DictReader(lines) if row["target"] == targets[0]}


@pytest.mark.heavy
def test_64_ranks():
    most, cells = most_messages(64, "a.zarr", "a.h5", "a.tiledb", "a.npy", env=MONITORED), values(64, 96, 80)
    assert_same(stored("a.zarr"), cells)
    assert_same(np.load("a.npy"), cells)
    with h5py.File("a.h5") as file, tiledb.open(os.path.abspath("a.tiledb")) as array:
        assert_same(file["value"][...], cells)
        assert_same(array[:]["value"], cells)
    assert most["reads by all"] <= 2 * 2 * 8  # two reads of two tiles
    assert most["sum for all"] <= 8 + 6
    # Inside MPI, layouts and packed files have every rank talk to each other. The twenty reads and sums do not.
    sent = sorted(map(int, re.findall(r"^E\t.*\t(\d+) msgs", Path("sent.63.prof").read_text(), re.MULTILINE)))
    assert sent[len(sent) // 2] < 20


def test_tiles_and_results_are_passed_on():
    most = most_messages(12, "a.zarr")
    assert_same(stored("a.zarr"), values(48, 48, 40))
    assert most["sum for all"] < 11


def test_odd_chunks_are_passed_on():
    """Each of 12 ranks wants a part of a plain chunk, of one that skips its filters, and of one that is not stored."""
    cells = sample("i4", 6, 48)
    cells[4:] = 7
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset("v", cells.shape, "i4", chunks=(2, 48), compression="gzip", fillvalue=7)
        dataset[:2] = cells[:2]
        dataset.id.write_direct_chunk((2, 0), cells[2:4].tobytes(), filter_mask=1)
    columns = ["--tile", "6,4", "--shard", "6,4", "--exchange", "compressed"]
    assert totals("copy", "a.h5", "a.zarr", "--var", "v", *columns, ranks=12)["tiles_sent"] == 2 * 11
    assert_same(stored("a.zarr"), cells)
