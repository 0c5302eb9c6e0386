"""The engine "pantile" of xarray.open_dataset and xarray.open_datatree."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

import numpy as np
import xarray
from xarray.backends import AbstractDataStore, BackendArray, BackendEntrypoint, CachingFileManager
from xarray.backends import StoreBackendEntrypoint as Decoder
from xarray.core import indexing

from ._array import Array, find
from ._dataset import Dataset, open
from ._session import Mode, Uri, absolute_names

_BARE_NAME = "value"


class _Cells(BackendArray):
    def __init__(self, files: CachingFileManager[Dataset], array: Array) -> None:
        self.files, self.path = files, array.name
        self.shape, self.dtype = array.shape, array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        # Beside an index array, an integer would change the order of axes. And the array may have grown since.
        dropped = tuple(axis for axis, part in enumerate(key) if isinstance(part, int | np.integer))
        bounded = [_within(part, length) for part, length in zip(key, self.shape, strict=True)]
        with self.files.acquire_context() as dataset:
            return np.squeeze(find(dataset._session, self.path)[(*bounded, ...)], dropped)


def _within(part: Any, length: int) -> Any:
    if isinstance(part, np.ndarray):
        return np.where(part < 0, part + length, part)
    cells = range(length)[part]
    if isinstance(cells, int):
        return slice(cells, cells + 1)
    return slice(cells.start, None if cells.stop < 0 else cells.stop, cells.step) if cells else slice(0)


def _dimension_names(array: Array) -> Iterator[str]:
    """An axis without a name is called by its length, so that arrays of other shapes do not clash with it."""
    seen = Counter[int]()
    for name, length in zip(array.dims, array.shape, strict=True):
        seen[length] += not name
        yield name or (f"dim_{length}" if seen[length] == 1 else f"dim_{length}_{seen[length]}")


def _variable(files: CachingFileManager[Dataset], array: Array, source: str) -> xarray.Variable:
    dims, attributes = tuple(_dimension_names(array)), dict(array.attrs)
    encoding: dict[str, Any] = {"source": source, "original_shape": array.shape, "dtype": array.dtype}
    if unit := array.shard or array.tile:
        encoding["preferred_chunks"] = dict(zip(dims, unit, strict=True))
    if "least_significant_digit" in attributes:  # where xarray's own engines keep it
        encoding["least_significant_digit"] = attributes.pop("least_significant_digit")
    if attributes.get("_FillValue") is not None and array.dtype.kind in "iufS":
        attributes["_FillValue"] = np.array(attributes["_FillValue"]).astype(array.dtype)[()]
    return xarray.Variable(dims, indexing.LazilyIndexedArray(_Cells(files, array)), attributes, encoding)


class _Group(AbstractDataStore):
    def __init__(self, files: CachingFileManager[Dataset], path: str, dropped: Iterable[str]) -> None:
        self.files = files
        self.path, self.description = path, self.dataset._session.description()
        self.arrays = {
            name: array
            for name, array in self.description["arrays"].items()
            if name.rpartition("/")[0] == path and name.rpartition("/")[2] not in dropped
        }
        if path and path not in self.description["groups"]:
            raise KeyError(f"{self.dataset.uri} has no group {path!r}")

    @property
    def dataset(self) -> Dataset:
        """It is not kept, since this is pickled along with what xarray makes of it."""
        return self.files.acquire()

    def get_variables(self) -> dict[str, xarray.Variable]:
        variables = {}
        for path, array in self.arrays.items():
            if "unreadable" in array or "ragged" in array:
                reason = array.get("unreadable", f"it holds {array['type']}; read it as a table")
                warnings.warn(f"{path!r} is left out: {reason}", xarray.SerializationWarning, stacklevel=2)
            else:
                found = find(self.dataset._session, path)
                variables[path.rpartition("/")[2] or _BARE_NAME] = _variable(self.files, found, self.dataset.uri)
        return variables

    def get_attrs(self) -> dict[str, Any]:
        return dict(self.dataset[self.path].attrs) if self.path in self.description["groups"] else {}

    def get_encoding(self) -> dict[str, Any]:
        axes = [compress(array["dimension_names"], array.get("unlimited", [])) for array in self.arrays.values()]
        unlimited = {name for names in axes for name in names if name}
        return {"source": self.dataset.uri, "unlimited_dims": unlimited}

    def close(self) -> None:
        self.files.close()


def _open(names: Uri, mode: Mode, **options: Any) -> Dataset:
    if "distributed" in sys.modules:
        from ._dask_worker import cluster_options

        options = cluster_options() | options
    return open(names, mode, **options)


def _files(uri: Uri, options: dict[str, Any] | None) -> CachingFileManager[Dataset]:
    """It opens the dataset again after a close, and once in each process that it is sent to."""
    names = absolute_names(os.path.expanduser(uri) if isinstance(uri, str | os.PathLike) else uri)
    return CachingFileManager(_open, tuple(names), kwargs=options, mode="r")


def _decoded(files: CachingFileManager[Dataset], path: str, **decoding: Any) -> xarray.Dataset:
    dropped = decoding.get("drop_variables") or []
    try:
        return Decoder().open_dataset(
            _Group(files, path, [dropped] if isinstance(dropped, str) else dropped), **decoding
        )
    except BaseException:
        files.close()
        raise


class Backend(BackendEntrypoint):
    """`options` are those of `pantile.open`."""

    description = "Open Zarr, NetCDF, HDF5, TileDB and .npy, on file systems and buckets, with Pantile"
    supports_groups = True
    open_dataset_parameters = (
        *("filename_or_obj", "drop_variables", "group", "options", "mask_and_scale", "decode_times"),
        *("decode_timedelta", "use_cftime", "concat_characters", "decode_coords"),
    )

    def open_dataset(  # type: ignore[override]
        self, filename_or_obj: Uri, *, group: str | None = None, options: dict[str, Any] | None = None, **decoding: Any
    ) -> xarray.Dataset:
        return _decoded(_files(filename_or_obj, options), (group or "").strip("/"), **decoding)

    def open_groups_as_dict(  # type: ignore[override]
        self, filename_or_obj: Uri, *, group: str | None = None, options: dict[str, Any] | None = None, **decoding: Any
    ) -> dict[str, xarray.Dataset]:
        files, top = _files(filename_or_obj, options), (group or "").strip("/")
        below = [
            path for path in files.acquire()._session.description()["groups"] if path.startswith(f"{top}/".lstrip("/"))
        ]
        return {
            f"/{path[len(top) :].lstrip('/')}": _decoded(files, path, **decoding)
            for path in [top, *filter(None, below)]
        }

    def open_datatree(self, filename_or_obj: Uri, **arguments: Any) -> xarray.DataTree:  # type: ignore[override]
        groups = self.open_groups_as_dict(filename_or_obj, **arguments)
        tree = xarray.DataTree.from_dict(groups)
        tree.set_close(groups["/"].close)
        return tree
