"""Small versions of the files that the manual's examples name."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tiledb
import xarray as xr
import zarr
from studies import LAUNCHER, SMALL, program, start
from support import BUILD, ROOT, launch, pantile

from .pages import BLOCKS


def fields(first=0, **offsets):
    """Twelve steps. A field's cells are its offset plus the step, and the last latitude is land."""
    steps = np.arange(first, first + 12)
    cells = np.broadcast_to(steps[:, None, None], (12, 4, 8)).astype("f4")
    arrays = {name: (["time", "lat", "lon"], cells + offset) for name, offset in offsets.items()}
    return xr.Dataset(arrays, {"time": steps, "lat": [-40.0, -10, 10, 40], "lon": np.arange(8.0)})


def run(first=0):
    others = {
        "land": (["lat", "lon"], np.repeat(np.int8([0, 0, 0, 1]), 8).reshape(4, 8)),
        "limit": ("lat", [2.0, 4, 6, 8]),
    }
    return fields(first, u=0, sst=295).assign(others)


def save(path, data):
    if path.endswith(".zarr"):
        data.to_zarr(path)
    else:
        Path(path).parent.mkdir(exist_ok=True)
        data.to_netcdf(path, unlimited_dims=["time"])


def years(path):
    for year in range(2):
        save(f"{path}/{year}.nc", fields(12 * year, t2m=280))


def strips(path):
    for strip in range(2):
        save(f"{path}/{strip}.nc", fields(u=0).isel(lat=slice(2 * strip, 2 * strip + 2)))


def table(path, **columns):
    Path(path).parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=2)


def particles(path):
    numbers = dict.fromkeys(["x", "y", "speed", "energy"], np.array([1.0, 6, 7, 8]))
    table(path, id=[1, 2, 3, 4], step=[0, 100, 100, 200], track=[[1], [2, 3], None, []], **numbers)


def logs(path):
    table(path, line=["{a=1},{b=2}", "ERROR &amp; more", None])


def many_steps(path):
    np.save("steps.npy", np.ones((1000, 94, 192), "f4"))
    pantile(
        "copy", "steps.npy", "steps/u", "--format", "zarr", "--tile", "1,94,192", "--shard", "1,94,192", "--sync", "off"
    )
    zarr.create_group("steps")
    Path("steps").rename(path)
    Path("steps.npy").unlink()


def versions(path):
    """Two steps, and then an attribute."""
    step = xr.Dataset({"u": (["time", "y", "x"], np.ones((1, 94, 192), "f4"), {"units": "K"})})
    save("step.nc", step)
    for _ in range(2):
        pantile("copy", "step.nc", path, "--append")
    with tiledb.open(str(Path(path).resolve()), "w") as array:
        array.meta["title"] = "A run"


def heat(path):
    Path(path).parent.mkdir(exist_ok=True)
    launch(BUILD / "bin/heat", path)


MAKERS = {
    "run.zarr": lambda path: save(path, run()),
    "labelled.zarr": lambda path: save(path, run().assign(label=("time", np.array(list("abcdefghijkl"), object)))),
    "run.nc": lambda path: save(path, run()),
    "today.zarr": lambda path: save(path, run(12)),
    "today.nc": lambda path: save(path, run(12)),
    "skt.nc": lambda path: save(path, fields(skt=280)),
    "era5.zarr": lambda path: save(path, fields(t2m=280)),
    "air.1948.nc": lambda path: save(path, fields(0, air=280)),
    "air.1949.nc": lambda path: save(path, fields(12, air=280)),
    "air.1950.nc": lambda path: save(path, fields(24, air=280)),
    "stations.nc": lambda path: save(path, xr.Dataset({"level": ("time", [1.0, 2])}, {"time": [0, 1]})),
    "era5": years,
    "strips": strips,
    "step.npy": lambda path: np.save(path, np.ones((4, 8))),
    "field.zarr": lambda path: zarr.create_array(path, data=np.ones((2, 4, 8))),
    "steps.zarr": many_steps,
    "run.tiledb": versions,
    "tracks.parquet": particles,
    "particles": lambda path: particles(f"{path}/part-0.parquet"),
    "logs.parquet": logs,
    "logs": lambda path: logs(f"{path}/part-0.parquet"),
    "build/heat.zarr": heat,
    "simulation": lambda path: program(path, f'#!/bin/sh\nexec "{BUILD}/bin/heat" heat.zarr\n'),
    "model.c": lambda path: shutil.copy(ROOT / "tests/consumer" / path, path),
    "model.f90": lambda path: shutil.copy(ROOT / "tests/consumer" / path, path),
    "weak": lambda path: start(path, "--weak", "--ranks", 1, "--steps", "write", "--launcher", LAUNCHER, *SMALL),
    "peers.csv": lambda path: Path(path).write_text(BLOCKS["scaling/other-tools/csv"].text),
}


def make(name):
    """NAME, or NAME=KIND for another's content under that name."""
    path, _, kind = name.partition("=")
    MAKERS[kind or path](path)
    return path
