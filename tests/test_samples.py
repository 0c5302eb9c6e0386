"""What each version stored still opens, whole, and takes more steps. The files in samples/ are never changed.

For a new version's: PYTHONPATH=tests build-venv/bin/python tests/test_samples.py
"""

import itertools
import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr
from model import job
from readers import cells_of
from support import ROOT, assert_same, launch, pantile, through_npy, totals, values

SAMPLES = ROOT / "tests" / "samples"
CELLS = (values(5, 16, 20) % 50 + 100 * np.arange(5)[:, None, None]).astype("f4")
ATTRIBUTES = {"units": "K", "levels": [1, 2]}
ROWS = [{"id": 1, "name": "né", "track": [1.5, 2.0]}, {"id": 2, "name": "", "track": None}]
ARRAYS = ["steps.zarr", "steps.nc", "steps.h5", "steps.tiledb", "steps.npy"]
# Past their commit points: the arrays' documents lag behind the root's, and the journal is not applied.
CUT = {
    "cut.zarr": lambda path: xr.open_zarr(path).sizes["time"] > zarr.open_array(path / "u").shape[0],
    "cut.nc": lambda path: b"pantile journal1" in path.read_bytes(),
}

every_version = pytest.mark.parametrize("version", sorted(SAMPLES.glob("[0-9]*")), ids=lambda folder: folder.name)


def save_steps(path, cells):
    attributes = ATTRIBUTES | {"levels": np.array(ATTRIBUTES["levels"], "i2")}
    xr.Dataset({"u": (["time", "y", "x"], cells, attributes)}).to_netcdf(path, unlimited_dims=["time"])


def make_samples(folder):
    """Four steps in two commits."""
    save_steps("first.nc", CELLS[:2])
    save_steps("second.nc", CELLS[2:4])
    for name in ARRAYS:
        pantile("copy", "first.nc", folder / name, *([] if name.endswith("npy") else ["--tile", "1,16,20"]))
        pantile("copy", "second.nc", folder / name, "--append")
    pq.write_table(pa.Table.from_pylist(ROWS), "rows.parquet")
    pantile("copy", "rows.parquet", folder / "rows.parquet")
    pantile("copy", "rows.parquet", folder / "rows.zarr", "--skip-unsupported")
    for name, is_cut in CUT.items():
        for point in itertools.count(1):
            job("third_step", f"{point}{name}", 1, status=None, KILL_AT=point)
            if is_cut(Path(f"{point}{name}")):
                shutil.make_archive(folder / name, "xztar", ".", Path(f"{point}{name}").rename(name))
                break


@every_version
@pytest.mark.parametrize("name", CUT)
def test_commit_that_a_kill_cut_short(version, name):
    launch("tar", "xf", version / f"{name}.tar.xz")
    assert CUT[name](Path(name))
    assert_same(through_npy(name, "--var", "u"), values(3, 40, 48))
    job("one_more_step_each", name, 2)
    assert_same(cells_of(name, "w"), values(6, 40, 48)[2:])


@every_version
@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(version, name):
    path = (shutil.copytree if (version / name).is_dir() else shutil.copy)(version / name, name)
    pantile("verify", path)
    assert_same(through_npy(path), CELLS[:4])
    if not name.endswith("npy"):
        described = json.loads(pantile("info", path, "--json"))["arrays"]["u"]
        assert described["dimension_names"] == ["time", "y", "x"]
        assert described["attributes"].items() >= ATTRIBUTES.items()
        assert described["attribute_types"]["levels"] == "int16"
    save_steps("next.nc", CELLS[4:])
    pantile("copy", "next.nc", path, "--append")
    assert_same(cells_of(path, "u"), CELLS)


@every_version
@pytest.mark.parametrize("name", ["steps.zarr", "steps.tiledb"])
def test_summaries_still_rule_tiles_out(version, name):
    line = ["reduce", "sum", version / name, "--where", "u >= 300"]
    assert float(pantile(*line)) == CELLS[3].sum()
    assert totals(*line)["tiles_skipped"] == 3


@every_version
def test_history(version):
    first, _ = json.loads(pantile("history", version / "steps.tiledb", "--json"))["commits"]
    assert_same(through_npy(version / "steps.tiledb", "--at", first["time"]), CELLS[:2])


@every_version
def test_tables(version):
    assert list(map(json.loads, pantile("dump", version / "rows.parquet").splitlines())) == ROWS
    assert pantile("dump", version / "rows.zarr", "--var", "name").splitlines() == ['"né"', '""']
    assert_same(through_npy(version / "rows.zarr", "--var", "id"), [1, 2])


if __name__ == "__main__":
    target = SAMPLES / pantile("--version").split()[1]
    target.mkdir()
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        make_samples(target)
