"""The workloads, with their peers and bars. A peer without a bar is there for scale, as the ceilings are."""

import shutil
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 - gives h5py its zstd
import long_strings
import netCDF4
import numpy as np
import tiledb as tiledb_py
import zarr
from bench import COMMAND, HERE, PYTHON, REANALYSIS_TILES, Bench, Timer, Word, Workload, launcher, run, size_of
from lists import DECODED_BYTES, write_lists
from real import real
from small_files import SmallFiles

TILE, CUBE = "16,94,192", "64,64,64"


def mean(bench: Bench) -> list[Workload]:
    result = bench.folder / "mean.zarr"
    return [
        Workload(
            f"mean, of {writer}'s array",
            bench.pantile("reduce", "mean", array, "--axis", "0", "--output", result, "--overwrite"),
            {name: bench.peer(name, array) for name in ["tensorstore_mean", "dask_mean", "zarrs_mean"]}
            | bench.ceiling("zstd_decode", bench.reanalysis, TILE),
            {"tensorstore_mean": 2, "dask_mean": 2, "zarrs_mean": 2},
            lambda: bench.check_mean(result),
        )
        for writer, array in bench.arrays.items()
    ]


def read(bench: Bench) -> list[Workload]:
    return [
        Workload(
            f"read, of {writer}'s array",
            bench.pantile("bench", "read", array),
            {name: bench.peer(name, array) for name in ["tensorstore_read", "zarrs_read"]}
            | bench.ceiling("memory_copy", size_of(bench.reanalysis)),
            {"tensorstore_read": 1.5},
        )
        for writer, array in bench.arrays.items()
    ]


def python_read(bench: Bench) -> list[Workload]:
    """The command is the peer here: Python may take a tenth longer."""
    package: list[Word] = ["env", f"PYTHONPATH={COMMAND.parent.parent / 'python'}", PYTHON]

    def timer(array: Path, *mpirun: str) -> Timer:
        return lambda: float(run(*mpirun, *package, HERE / "python_read.py", array))

    return [
        Workload(
            f"read in Python {how}, of {writer}'s array",
            timer(array, *mpirun),
            {"pantile_command": bench.pantile("bench", "read", array)},
            {"pantile_command": 1 / 1.1},
        )
        for writer, array in bench.arrays.items()
        for how, mpirun in [("on 2 ranks", launcher(2)), ("without mpirun", [])]
    ]


def checkpoint(bench: Bench) -> list[Workload]:
    ours, sizes = bench.folder / "checkpoint.zarr", {}

    def peer(name: str) -> Timer:
        folder = bench.folder / "peer"

        def timed() -> float:
            folder.mkdir()
            seconds = bench.peer(name, bench.turbulence, folder / "checkpoint")()
            sizes[name] = size_of(folder)
            shutil.rmtree(folder)
            return seconds

        return timed

    def check() -> str:
        np.testing.assert_array_equal(zarr.open_array(ours)[...], np.load(bench.turbulence, mmap_mode="r"))
        excess = size_of(ours) / min(sizes["mpi_hdf5_write"], sizes["tensorstore_write"]) - 1
        return f"{size_of(ours) / 1e6:.1f} MB, {excess:+.2%} beside the smaller peer" + (" MISSED" * (excess > 0.02))

    names = ["mpi_hdf5_write", "tensorstore_write", "zarr_write", "mpi_hdf5_write_raw", "mpi_adios2_write_raw"]
    peers, bars = {name: peer(name) for name in names}, {"mpi_hdf5_write": 2, "tensorstore_write": 1.5}
    peers |= bench.ceiling("zstd_encode", bench.turbulence, CUBE)
    line: list[Word] = ["bench", "checkpoint", bench.turbulence, ours]
    return [
        Workload("checkpoint, in the peers' tiles", bench.pantile(*line, "--tile", CUBE), peers, bars, check),
        Workload(
            "checkpoint, in default tiles", bench.pantile(*line), {name: peers[name] for name in bars}, bars, check
        ),
    ]


def netcdf(bench: Bench) -> list[Workload]:
    source, result, copy = (bench.folder / name for name in ["reanalysis.nc", "mean.zarr", "converted.zarr"])
    air = np.load(bench.reanalysis, mmap_mode="r")
    with netCDF4.Dataset(source, "w") as file:
        for name, size in {"time": None, "lat": 94, "lon": 192}.items():
            file.createDimension(name, size)
        names = ("time", "lat", "lon")
        file.createVariable("air", "f4", names, zlib=True, complevel=2, shuffle=True, chunksizes=(1, 94, 192))[:] = air

    def check_copy() -> str:
        np.testing.assert_array_equal(zarr.open_array(copy / "air")[...], air)
        return ""

    reduce: list[Word] = ["reduce", "mean", source, "--axis", "time", "--output", result, "--overwrite"]
    convert: list[Word] = ["copy", source, copy, "--overwrite"]
    return [
        Workload(
            "NetCDF-4 mean",
            bench.pantile(*reduce),
            {"xarray_mean": bench.peer("xarray_mean", source)} | bench.coding_alone(*reduce),
            {"xarray_mean": 4},
            lambda: bench.check_mean(result / "air"),
        ),
        Workload(
            "NetCDF-4 to Zarr",
            bench.pantile(*convert),
            {"xarray_to_zarr": bench.peer("xarray_to_zarr", source, bench.folder / "by_xarray.zarr")}
            | bench.coding_alone(*convert),
            {"xarray_to_zarr": 4},
            check_copy,
        ),
    ]


def hdf5_checkpoint(bench: Bench) -> list[Workload]:
    ours, theirs = bench.folder / "checkpoint.h5", bench.folder / "by_hdf5.h5"

    def check() -> str:
        with h5py.File(ours) as file:
            np.testing.assert_array_equal(file["value"][...], np.load(bench.turbulence, mmap_mode="r"))
        return f"{size_of(ours) / 1e6:.1f} MB, {size_of(ours) / size_of(theirs) - 1:+.2%} beside HDF5's"

    line: list[Word] = ["bench", "checkpoint", bench.turbulence, ours, "--tile", CUBE, "--codec", "zstd:1"]
    peers = {"mpi_hdf5_write": bench.peer("mpi_hdf5_write", bench.turbulence, theirs)}
    return [Workload("checkpoint as HDF5 with zstd", bench.pantile(*line), peers, {"mpi_hdf5_write": 1.5}, check)]


def hdf5_index(bench: Bench) -> list[Workload]:
    """Finds and reads all of many tiny chunks."""

    def timer(chunks: int) -> Timer:
        path = bench.folder / f"{chunks}.h5"
        with h5py.File(path, "w") as file:
            file.create_dataset("value", data=np.ones((chunks, 4), "f4"), chunks=(1, 4))
        return bench.pantile("bench", "read", path)

    return [
        Workload("HDF5 of 100,000 chunks", timer(100_000), {"10,000_chunks": timer(10_000)}, {"10,000_chunks": 0.05})
    ]


def tiledb(bench: Bench) -> list[Workload]:
    theirs, ours, result = (bench.folder / name for name in ["by_tiledb.tiledb", "by_pantile.tiledb", "mean.zarr"])
    write: list[Word] = ["bench", "checkpoint", bench.reanalysis, ours, "--tile", TILE]

    def check_write() -> str:
        with tiledb_py.open(str(ours)) as array:
            np.testing.assert_array_equal(array[:]["value"], np.load(bench.reanalysis, mmap_mode="r"))
        return f"{size_of(ours) / 1e6:.1f} MB, {size_of(ours) / size_of(theirs) - 1:+.2%} beside TileDB's"

    peers = {"tiledb_write": bench.peer("tiledb_write", bench.reanalysis, theirs)}
    peers |= bench.ceiling("zstd_encode", bench.reanalysis, TILE)
    return [Workload("TileDB write", bench.pantile(*write), peers, {"tiledb_write": 2}, check_write)] + [
        Workload(
            f"TileDB mean, of {writer}'s array",
            bench.pantile("reduce", "mean", array, "--axis", "0", "--output", result, "--overwrite"),
            {"tiledb_mean": bench.peer("tiledb_mean", array)} | bench.ceiling("zstd_decode", bench.reanalysis, TILE),
            {"tiledb_mean": 3},
            partial(bench.check_mean, result / name),
        )
        for writer, array, name in [("TileDB", theirs, "v"), ("Pantile", ours, "value")]
    ]


def lists(bench: Bench) -> list[Workload]:
    bars = {"polars_read": 1.5, "pyarrow_read": 1.5}
    return [
        Workload(
            f"lists, {kind}",
            bench.pantile("bench", "read", path),
            {name: bench.peer(name, path) for name in bars} | bench.ceiling("memory_copy", DECODED_BYTES),
            bars,
        )
        for kind, path in write_lists(bench.folder).items()
    ]


def split(bench: Bench) -> list[Workload]:
    skewed = long_strings.skewed(bench.folder / "long_strings.parquet")
    peers = {name: bench.peer(name, skewed) for name in ["polars_split", "pyarrow_split"]}
    bars = dict.fromkeys(peers, 2.0)
    peers["pantile_2_threads"] = partial(long_strings.time_threads, COMMAND, skewed)
    peers |= bench.ceiling("memory_scan", 400_000_000)
    ours = bench.pantile("bench", "split", skewed, *long_strings.SPLIT)
    one, million = (partial(long_strings.time_threads, COMMAND, long_strings.recut(skewed, n)) for n in [1, 10**6])
    return [
        Workload("split", ours, peers, bars, partial(long_strings.check, COMMAND, skewed)),
        Workload("split of one row", one, {"million_rows": million}, {"million_rows": 1 / 1.5}),
        Workload("split of a million rows", million, {"one_row": one}, {"one_row": 1 / 1.5}),
    ]


def bucket_mean(bench: Bench) -> list[Workload]:
    bucket, result, tiles = bench.bucket, bench.folder / "mean.zarr", bench.folder / "array.tiledb"
    bench.peer("tiledb_write", bench.reanalysis, tiles)()
    in_tiledb = bucket.upload(tiles)
    workloads = []
    for writer, array in bench.arrays.items():
        uri = bucket.upload(array)
        line: list[Word] = ["reduce", "mean", uri, "--axis", "0", "--output", result, "--overwrite"]
        peers = {name: bench.peer(name, uri) for name in ["tensorstore_mean", "dask_mean"]}
        peers["tiledb_mean"] = bench.peer("tiledb_mean", in_tiledb)
        bars = dict.fromkeys(peers, 1.5)
        peers["curl_download"] = partial(bucket.time_download, array)
        peers["pantile_16_io_threads"] = bench.pantile(*line, "--io-threads", "16")
        peers["pantile_8_ranks"] = bench.pantile(*line, ranks=8)
        name = f"bucket mean, of {writer}'s array"
        workloads.append(Workload(name, bench.pantile(*line), peers, bars, lambda: bench.check_mean(result)))
    return workloads


def bucket_write(bench: Bench) -> list[Workload]:
    ours = bench.bucket.uri("written.zarr")

    def check() -> str:
        np.testing.assert_array_equal(zarr.open_array(ours, mode="r")[...], np.load(bench.reanalysis, mmap_mode="r"))
        return ""

    line: list[Word] = ["bench", "checkpoint", bench.reanalysis, ours, *REANALYSIS_TILES]
    names = ["tensorstore_write", "zarr_write"]
    peers = {name: bench.peer(name, bench.reanalysis, bench.bucket.uri("peer.zarr")) for name in names}
    peers["pantile_16_io_threads"] = bench.pantile(*line, "--io-threads", "16")
    peers["pantile_8_ranks"] = bench.pantile(*line, ranks=8)
    bars = dict.fromkeys(names, 1.3)
    return [Workload("bucket write", bench.pantile(*line), peers, bars, check, bench.bucket.empty_trash)]


def background(bench: Bench) -> list[Workload]:
    runs: dict[str, list[float]] = {"on": [], "off": []}

    def blocked(mode: str) -> float:
        uri = bench.bucket.uri(f"{mode}.zarr")
        bench.bucket.remove(uri)
        output = run(*launcher(2), COMMAND.parent / "solver", bench.turbulence, uri, f"background={mode}")
        seconds, whole = map(float, output.split())
        runs[mode].append(whole)
        return seconds

    def check() -> str:
        ours, theirs = (zarr.open_group(bench.bucket.uri(f"{mode}.zarr"), mode="r") for mode in runs)
        for name, array in ours.arrays():
            np.testing.assert_array_equal(array[...], dict(theirs.arrays())[name][...])
        return f"in a run of {min(runs['on']):.1f} s, where the blocking one takes {min(runs['off']):.1f} s"

    peers: dict[str, Timer] = {"blocking": partial(blocked, "off")}
    name = "solver blocked by background output"
    return [Workload(name, partial(blocked, "on"), peers, {"blocking": 4}, check, bench.bucket.empty_trash)]


def small_files(bench: Bench) -> list[Workload]:
    files = SmallFiles(bench)
    check = partial(files.check, COMMAND)
    return [Workload("small files", bench.pantile(*files.line), files.peers, {"pyarrow_sum": 1.3}, check)]


WORKLOADS = {
    work.__name__: work
    for work in [
        mean,
        read,
        python_read,
        checkpoint,
        netcdf,
        hdf5_checkpoint,
        hdf5_index,
        tiledb,
        lists,
        split,
        bucket_mean,
        bucket_write,
        small_files,
        background,
        real,
    ]
}
