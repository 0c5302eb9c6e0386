"""Distributed, compressed array I/O: Zarr, NetCDF, HDF5, TileDB and Parquet, on file systems and buckets."""

from importlib import import_module
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from . import dask as dask
    from .dask import from_dask as from_dask
    from .dask import to_dask as to_dask
else:

    def __getattr__(name: str) -> object:
        """Dask is optional, and slow to import."""
        if name not in ("dask", "from_dask", "to_dask"):
            raise AttributeError(f"module 'pantile' has no attribute {name!r}")
        module = import_module(".dask", __name__)
        return module if name == "dask" else getattr(module, name)
