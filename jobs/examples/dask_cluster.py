"""Stores a field from a Dask cluster on this machine, and then its anomaly: python dask_cluster.py field.zarr"""

import sys

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import pantile


def main(uri: str) -> None:
    time, x = da.arange(48.0, chunks=7), da.linspace(0, 2 * np.pi, 256, chunks=100)
    field = da.sin(time[:, None, None] / 8 + x[:, None]) * da.cos(x)  # its chunks cut across the shards
    pantile.dask.configure(codec="zstd:3")
    arrays = {
        "time": (["time"], time),
        "u": (["time", "y", "x"], field, {"units": "m/s"}, {"tile": (4, 64, 256), "shard": (12, 256, 256)}),
    }
    pantile.from_dask(arrays, uri, mode="w", attrs={"title": "A wave"})

    u = pantile.to_dask(uri, "u", chunks=(12, -1, -1))
    pantile.from_dask(u - u.mean(axis=0), uri, "anomaly", mode="a", dims=["time", "y", "x"], shard=u.chunksize)

    expected = field.compute()
    with pantile.open(uri) as dataset:
        np.testing.assert_array_equal(dataset["u"][...], expected)
        np.testing.assert_allclose(dataset["anomaly"][...], expected - expected.mean(axis=0), atol=1e-12)
    for address, counters in pantile.dask.statistics()["workers"].items():
        print(f"{address}: {counters['tasks']} tasks on {counters['compute_threads']} compute threads")
    print(f"{uri} is right")


if __name__ == "__main__":
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its HTTP routes run even without a dashboard
        ) as cluster,
        Client(cluster),
    ):
        main(sys.argv[1] if len(sys.argv) > 1 else "field.zarr")
