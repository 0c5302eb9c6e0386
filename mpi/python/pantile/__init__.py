"""Distributed, compressed array I/O: Zarr, NetCDF, HDF5, TileDB and Parquet, on file systems and buckets."""

from . import errors
from ._array import Array
from ._attributes import Attributes
from ._context import Context
from ._dataset import Dataset, Group, open
from ._layout import Layout
from ._library import FUNCTIONS as _FUNCTIONS
from ._table import Table
from .errors import Error

__all__ = ["Array", "Attributes", "Context", "Dataset", "Error", "Group", "Layout", "Table", "errors", "open"]
__version__: str = _FUNCTIONS["version"]().decode()
