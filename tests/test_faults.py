"""Every kind of job on every format that is written, with a fault at each allocation and each call to the store."""

import os
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from servers.base import Server, error_reply
from support import CACHE, ROOT, scenario, values

EXHAUSTIVE = bool(os.environ.get("PANTILE_EXHAUSTIVE"))  # or else jobs have a fault at every so many calls

ANYWHERE = ["create", "overwrite", "copy", "reads"]
CHANGES = ["append", "update", "shrink", "rewind_steps"]
JOBS = {
    ("array", "zarr"): [*ANYWHERE, *CHANGES, "add_array", "background", "consolidate"],
    ("array", "npy"): [*ANYWHERE, *CHANGES],
    ("array", "nc"): [*ANYWHERE, *CHANGES, "add_array"],
    ("array", "h5"): [*ANYWHERE, *CHANGES, "add_array"],
    ("array", "tiledb"): [*ANYWHERE, "append", "add_array", "update", "consolidate"],
    ("table", "parquet"): ANYWHERE,
    ("table", "zarr"): [*ANYWHERE, "append"],
}
ON_FILES = [(kind, suffix, job) for (kind, suffix), jobs in JOBS.items() for job in jobs]
IN_BUCKETS = [(kind, suffix, job) for kind, suffix, job in ON_FILES if job in ANYWHERE or suffix in {"zarr", "tiledb"}]


class Refusing(Server):
    def answer(self, _):
        return error_reply(403, "AccessDenied")


@pytest.fixture(autouse=True)
def _sources():
    cells = values(7 + 3 * 6 * 40)[7:].reshape(3, 6, 40).astype("f8")
    xr.Dataset({"u": (["time", "y", "x"], cells)}).to_netcdf("source.nc", format="NETCDF3_64BIT")
    rows = {"id": np.arange(40), "name": [f"row {n}" for n in range(40)], "track": [[n] * (n % 4) for n in range(40)]}
    pq.write_table(pa.table(rows), "source.parquet", row_group_size=20)


def try_faults(kind, job, uri, fault, stride, **variables):
    if uri.endswith((".nc", ".h5")):  # libhdf5 does not free a header that it could not read to its end
        Path("leaks.txt").write_text((ROOT / "tests" / "mpi" / "leaks.txt").read_text() + "leak:libhdf5\n")
        variables["LSAN_OPTIONS"] = "suppressions=leaks.txt:print_suppressions=0"
    variables |= {"TEST_URI": uri, "TEST_FAULT": fault, "TEST_STRIDE": "1" if EXHAUSTIVE else str(stride)}
    result = scenario(
        f"test_{kind}_faults", job, 2, env=variables | {"OMPI_MCA_mpi_yield_when_idle": "1"}, timeout=3600
    )
    assert re.search(r"tried [1-9]", result.stdout)


@pytest.mark.parametrize("fault", ["store", "memory"])
@pytest.mark.parametrize(("kind", "suffix", "job"), ON_FILES)
def test_on_a_file_system(kind, suffix, job, fault):
    is_quick = fault == "store" and suffix != "tiledb" and not CACHE["PANTILE_SANITIZE"]
    try_faults(kind, job, f"%d.{suffix}", fault, 3 if is_quick else 23)


@pytest.mark.parametrize("fault", ["store", "memory"])
@pytest.mark.parametrize(("kind", "suffix", "job"), IN_BUCKETS)
def test_in_a_bucket(gs, serve, kind, suffix, job, fault):
    variables = {"TEST_REFUSING_URL": serve(Refusing()).url, "PANTILE_LEASE": "3"}
    try_faults(kind, job, gs.uri(f"%d.{suffix}"), fault, 7 if fault == "store" else 97, **variables)
