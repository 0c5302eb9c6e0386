"""Each written format's reference reader, behind one call."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pyarrow.parquet as pq
import tiledb
import zarr


def from_zarr(path, name):
    node = zarr.open(path, mode="r")
    return (node if isinstance(node, zarr.Array) else node[name])[...]


def from_netcdf(path, name):
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        return file[name][...]


def from_hdf5(path, name):
    with h5py.File(path) as file:
        return (file[name].asstr() if h5py.check_string_dtype(file[name].dtype) else file[name])[...]


def from_tiledb(path, name):
    with tiledb.open(str(path.resolve())) as array:
        box = array.nonempty_domain()
        return array.multi_index[tuple(slice(*ends) for ends in box)][name] if box else []


READERS = {
    "zarr": from_zarr,
    "nc": from_netcdf,
    "h5": from_hdf5,
    "tiledb": from_tiledb,
    "parquet": lambda path, name: pq.read_table(path)[name].to_numpy(),
    "npy": lambda path, _: np.load(path),
}


def cells_of(path, name):
    """The name does not count where the dataset is one bare array."""
    return np.asarray(READERS[Path(path).suffix[1:]](Path(path), name))
