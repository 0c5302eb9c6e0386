"""Time one peer on one workload: `peers.py NAME SOURCE [TARGET]` prints the best of three runs in seconds.

Imports and input loading are not timed. `s3://` URIs go to AWS_ENDPOINT_URL. The `mpi_` peers run
under mpirun. The settings aim to be fair to each peer on two cores: where better ones are found, use them.
"""

import os
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

Job = Callable[[], object]
TILE, SHARD, CUBE, BLOCK_BYTES = (16, 94, 192), (512, 94, 192), (64, 64, 64), 1 << 20
ENDPOINT = os.environ.get("AWS_ENDPOINT_URL", "")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def lengths(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def slab_mean(read: Callable[[int], np.ndarray], steps: int, slab: int, threads: int) -> np.ndarray:
    with ThreadPoolExecutor(threads) as pool:
        return np.asarray(sum(pool.map(lambda t: read(t).sum(0, dtype="f8"), range(0, steps, slab))) / steps)


def zarr_write(npy: str, uri: str) -> Job:
    import zarr
    from zarr.codecs import BloscCodec

    data = np.load(npy)
    codec = BloscCodec(cname="zstd", clevel=1, shuffle="shuffle", blocksize=BLOCK_BYTES)
    tile, shard = (TILE, SHARD) if data.dtype == "f4" else (CUBE, (256, 256, 256))
    return lambda: zarr.create_array(uri, data=data, chunks=tile, shards=shard, compressors=codec, overwrite=True)


def dask_mean(uri: str) -> Job:
    import dask.array as da
    import zarr

    def run() -> np.ndarray:
        array = da.from_zarr(zarr.open_array(uri, mode="r"), chunks=SHARD)
        return np.asarray(array.mean(0, dtype="f8").compute(num_workers=8 if "://" in uri else 2))

    return run


def zarrs_open(uri: str) -> Any:
    import zarr

    zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"})
    return zarr.open_array(uri, mode="r")


def zarrs_read(uri: str) -> Job:
    return lambda: zarrs_open(uri)[...]


def zarrs_mean(uri: str) -> Job:
    def run() -> np.ndarray:
        array = zarrs_open(uri)
        return slab_mean(lambda t: array[t : t + 64], array.shape[0], 64, 4)

    return run


def tensorstore_open(uri: str, **options: object) -> Any:
    import tensorstore as ts

    store: dict[str, object] = {"driver": "file", "path": uri}
    if uri.startswith("s3://"):
        bucket, path = uri[5:].split("/", 1)
        store = {"driver": "s3", "bucket": bucket, "path": path, "endpoint": ENDPOINT, "aws_region": "us-east-1"}
    return ts.open({"driver": "zarr3", "kvstore": store, "context": {"file_io_sync": False}} | options).result()


def tensorstore_read(uri: str) -> Job:
    return lambda: tensorstore_open(uri).read().result()


def tensorstore_mean(uri: str) -> Job:
    def run() -> np.ndarray:
        array = tensorstore_open(uri)
        steps = array.shape[0]
        slab, threads = (512, 16) if "://" in uri else (4 * array.chunk_layout.read_chunk.shape[0], 4)
        return slab_mean(lambda t: array[t : min(t + slab, steps)].read().result(), steps, slab, threads)

    return run


def tensorstore_write(npy: str, uri: str, *shapes: str) -> Job:
    data = np.load(npy)
    tile, shard = map(lengths, shapes) if shapes else (TILE, SHARD) if data.dtype == "f4" else (CUBE, (256, 256, 256))
    blosc = {"cname": "zstd", "clevel": 1, "shuffle": "shuffle", "blocksize": BLOCK_BYTES}
    inner = {"chunk_shape": tile, "codecs": ["bytes", {"name": "blosc", "configuration": blosc}, "crc32c"]}
    metadata = {
        "shape": data.shape,
        "data_type": data.dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shard}},
        "codecs": [{"name": "sharding_indexed", "configuration": inner}],
    }
    return lambda: (
        tensorstore_open(uri, metadata=metadata, create=True, delete_existing=True)
        .write(data, can_reference_source_data_indefinitely=True)
        .result()
    )


def xarray_mean(path: str) -> Job:
    import xarray as xr

    return lambda: xr.open_dataset(path, chunks={"time": 512}).air.mean("time").compute()


def xarray_to_zarr(path: str, uri: str) -> Job:
    import xarray as xr

    return lambda: xr.open_dataset(path, chunks={"time": 512}).to_zarr(uri, mode="w")


def tiledb_context() -> Any:
    import tiledb

    s3 = {"endpoint_override": ENDPOINT.removeprefix("http://"), "scheme": "http", "use_virtual_addressing": "false"}
    config = {f"vfs.s3.{key}": value for key, value in s3.items()} | {"vfs.s3.region": "us-east-1"}
    return tiledb.Ctx(config | {"sm.io_concurrency_level": 16, "vfs.s3.max_parallel_ops": 16} if ENDPOINT else {})


def tiledb_write(npy: str, uri: str, tile: str = "") -> Job:
    import tiledb

    data = np.load(npy)
    extents = lengths(tile) if tile else TILE
    dims = [tiledb.Dim(f"d{i}", (0, n - 1), extents[i], dtype="i8") for i, n in enumerate(data.shape)]
    filters = tiledb.FilterList([tiledb.ByteShuffleFilter(), tiledb.ZstdFilter(1)], chunksize=BLOCK_BYTES)
    schema = tiledb.ArraySchema(tiledb.Domain(dims), attrs=[tiledb.Attr("v", data.dtype, filters=filters)])

    def run() -> None:
        shutil.rmtree(uri, ignore_errors=True)
        tiledb.Array.create(uri, schema)
        with tiledb.open(uri, "w") as array:
            array[:] = data

    return run


def pyarrow_read(path: str) -> Job:
    import pyarrow.parquet as pq

    return lambda: pq.read_table(path)


def polars_read(path: str) -> Job:
    import polars as pl

    return lambda: pl.read_parquet(path)


def tiledb_mean(uri: str) -> Job:
    import tiledb

    def run() -> np.ndarray:
        with tiledb.open(uri, ctx=tiledb_context()) as array:
            steps, name = array.shape[0], array.attr(0).name
            slab, threads = (512, 16) if "://" in uri else (4 * int(array.dim(0).tile), 2)
            return slab_mean(lambda t: array[t : min(t + slab, steps)][name], steps, slab, threads)

    return run


def my_block(npy: str) -> tuple[Any, tuple[int, ...], int, int, np.ndarray]:
    """This rank's share of a field cut along its middle axis, off the tile boundaries."""
    from mpi4py import MPI

    comm, field = MPI.COMM_WORLD, np.load(npy, mmap_mode="r")
    low, high = (field.shape[1] * r // comm.size for r in (comm.rank, comm.rank + 1))
    return comm, field.shape, low, high, np.ascontiguousarray(field[:, low:high])


def pyarrow_split(path: str) -> Job:
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    column = pq.read_table(path).column(0)
    return lambda: pc.split_pattern(column, "},{")


def polars_split(path: str) -> Job:
    import polars as pl

    column = pl.read_parquet(path).to_series()
    return lambda: column.str.split("},{")


def mpi_hdf5_write(npy: str, path: str, compress: bool = True) -> Job:
    import h5py
    import hdf5plugin

    comm, shape, low, high, block = my_block(npy)
    layout = {"chunks": CUBE, "shuffle": True, **hdf5plugin.Zstd(clevel=1)} if compress else {}

    def run() -> None:
        with h5py.File(path, "w", driver="mpio", comm=comm) as file:
            dataset = file.create_dataset("u", shape, block.dtype, fill_time="never", **layout)
            with dataset.collective:
                dataset[:, low:high] = block

    return run


def mpi_hdf5_write_raw(npy: str, path: str) -> Job:
    return mpi_hdf5_write(npy, path, compress=False)


def mpi_adios2_write_raw(npy: str, path: str) -> Job:
    """Uncompressed: conda-forge's MPI build of ADIOS2 has no zstd operator."""
    import adios2

    comm, shape, low, _, block = my_block(npy)

    def run() -> None:
        with adios2.Stream(path, "w", comm) as stream:
            stream.write("u", block, shape, (0, low, 0), block.shape)

    return run


def pyarrow_sum(uri: str) -> Job:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.dataset as ds
    from pyarrow import fs

    pa.set_io_thread_count(64)

    def run() -> list[object]:
        s3 = fs.S3FileSystem(endpoint_override=ENDPOINT, region="us-east-1")
        table = ds.dataset(uri.removeprefix("s3://"), filesystem=s3).to_table(fragment_readahead=64)
        return [pc.sum(column) for column in table.columns]

    return run


def main(name: str, *args: str) -> None:
    job, times = globals()[name](*args), []
    comm = sys.modules["mpi4py.MPI"].COMM_WORLD if name.startswith("mpi_") else None
    barrier = comm.Barrier if comm else lambda: None
    for _ in range(3):
        barrier()
        start = time.perf_counter()
        job()
        barrier()
        times.append(time.perf_counter() - start)
    if not comm or comm.rank == 0:
        print(f"{min(times):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
