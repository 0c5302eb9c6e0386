"""The Python package with mpi4py."""

import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr
from support import MPICH, ROOT, assert_same, launch, stored


@pytest.fixture(autouse=True)
def _mpich_by_its_usual_name(tmp_path, monkeypatch):
    """mpi4py's wheel asks for a name that Debian's MPICH does not have."""
    for library in Path("/usr/lib").glob("*/libmpich.so.12"):
        (tmp_path / "libmpi.so.12").symlink_to(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")


def run(scenario):
    launch(sys.executable, "-m", "mpi4py", ROOT / "tests/python_ranks.py", scenario, ranks=3)


def test_each_rank_may_have_its_own_index():
    run("indexing")
    assert_same(stored("a.zarr"), np.load("model.npy"))


def test_layouts_in_a_batch():
    run("layouts")
    for name in ["block", "columns", "mesh"]:
        assert_same(stored(f"run.zarr/{name}"), np.arange(6 * 7 * 8).reshape(6, 7, 8))
    assert_same(stored("run.zarr/time"), np.arange(6) / 2)
    assert stored("run.zarr/particles").tolist() == [[step, rank] for step in range(6) for rank in [1, 2, 2]]


def test_an_exception_on_one_rank_fails_all_and_commits_nothing():
    run("one_rank_fails")
    assert stored("a.zarr/u").tolist() == [[0, 0], [1, 1], [2, 2]]
    assert not Path("b.zarr").exists()


def test_ranks_that_part_ways_all_fail_and_commit_nothing():
    run("ranks_part_ways")
    assert stored("a.zarr/u").tolist() == [[1, 2]]


def test_tables():
    run("tables")
    assert zarr.open_array("t.zarr/name")[:].tolist() == ["1", "2", "2"]
    assert pq.read_table("t.parquet")["rank"].to_pylist() == [1] * 5 + [2] * 10


def test_another_mpi_is_refused_by_name():
    other = "libmpi.so.40" if MPICH else "libmpich.so.12"
    script = "import pantile; from mpi4py import MPI; pantile.open('a.zarr', 'w', MPI.COMM_WORLD)"
    failed = launch(sys.executable, "-c", script, status=1, env={"MPI4PY_LIBMPI": other})
    assert "Pantile was built with another MPI" in failed.stderr


def test_without_a_communicator_mpi4py_is_not_loaded():
    script = "import sys, pantile; pantile.open('a.zarr', 'w').close(); print({'mpi4py', 'dask'} & set(sys.modules))"
    assert launch(sys.executable, "-c", script).stdout == "set()\n"
