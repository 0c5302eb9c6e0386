"""Copies from every format that is read, as its own library writes it, to every format that is written."""

import os
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiledb
import xarray as xr
import zarr
from readers import READERS, cells_of
from support import COMMAND, ROOT, assert_same, launch, pantile, sample


def labelled(cells):
    return xr.Dataset({"value": (["time", "x"][: cells.ndim], cells)})


def write_hdf5(path, cells):
    with h5py.File(path, "w") as file:
        file.create_dataset("value", data=cells, chunks=True, compression="gzip")


def write_tiledb(path, cells):
    axes = [tiledb.Dim(f"d{d}", domain=(0, length - 1), tile=7, dtype="i8") for d, length in enumerate(cells.shape)]
    uri = str(Path(path).resolve())
    tiledb.Array.create(uri, tiledb.ArraySchema(tiledb.Domain(*axes), [tiledb.Attr("value", dtype=cells.dtype)]))
    with tiledb.open(uri, "w") as array:
        array[:] = cells


def write_archive(path, cells):
    os.mkdir(path)
    whole = labelled(cells).assign_coords(time=np.arange(len(cells)))
    for first in range(0, len(cells), 40):
        whole.isel(time=slice(first, first + 40)).to_netcdf(f"{path}/{first}.nc", unlimited_dims=["time"])


WRITERS = {
    "3.zarr": lambda path, cells: labelled(cells).to_zarr(path, zarr_format=3),
    "2.zarr": lambda path, cells: labelled(cells).to_zarr(path, zarr_format=2),
    "4.nc": lambda path, cells: labelled(cells).to_netcdf(path, encoding={"value": {"zlib": True}}),
    "classic.nc": lambda path, cells: labelled(cells).to_netcdf(path, format="NETCDF3_CLASSIC"),
    "archive": write_archive,
    "a.h5": write_hdf5,
    "a.tiledb": write_tiledb,
    "a.parquet": lambda path, cells: pq.write_table(pa.table({"value": cells}), path, row_group_size=300),
    "a.npy": np.save,
}


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("store", ["files", "s3"])
@pytest.mark.parametrize("source", WRITERS)
def test_every_pairing(request, source, store, ranks):
    bucket = request.getfixturevalue(store) if store != "files" else None
    for target in (f"copy.{suffix}" for suffix in READERS):
        cells = sample("f4", 1001) if "parquet" in source + target else sample("f4", 101, 33)
        original = f"{cells.ndim}-{source}"
        if not Path(original).exists():
            WRITERS[source](original, cells)
        uris = [bucket.upload(original), bucket.uri(target)] if bucket else [original, target]
        pantile("copy", *uris, "--var", "value", ranks=ranks if ranks > 1 else 0)
        copied = cells_of(bucket.download(target) if bucket else target, "value")
        assert copied.dtype == cells.dtype
        assert_same(copied, cells)


def write_group(arrays):
    group = zarr.open_group("source.zarr", mode="w")
    for name, cells in arrays.items():
        dtype, axes = str if cells.dtype.kind == "U" else cells.dtype, [f"n{length}" for length in cells.shape]
        group.create_array(name, shape=cells.shape, dtype=dtype, dimension_names=axes)[...] = cells
    return "source.zarr", arrays


def write_table(rows):
    table = pa.table({"u": rows})
    pq.write_table(table, "source.parquet")
    return "source.parquet", {"u": table["u"].to_numpy()}


ROW = np.arange(12)

# By the rows of the manual's table: what makes such a source, and what its refusal has to name.
CONTENTS = {
    "More than one dimension": (partial(write_group, {"u": ROW.reshape(3, 4)}), "dimensions"),
    "A scalar": (partial(write_group, {"u": np.array(1.5)}), "scalar|0 dimensions"),
    "No cells": (partial(write_group, {"u": ROW[:0]}), ""),
    "Several arrays of one shape": (partial(write_group, {"u": ROW, "v": ROW / 2}), "several arrays"),
    "Arrays of several shapes": (partial(write_group, {"u": ROW, "v": ROW[:5]}), "several arrays|shape|rows"),
    "Groups": (partial(write_group, {"a/u": ROW, "b/u": -ROW}), "groups|several arrays"),
    "bool": (partial(write_group, {"u": ROW > 4}), ""),
    "float16": (partial(write_group, {"u": ROW.astype("f2")}), "float16"),
    "Complex numbers": (partial(write_group, {"u": ROW * 1j}), "complex128"),
    "Strings from an array": (partial(write_group, {"u": np.array(["a", "", "né"])}), "text"),
    "Strings from Parquet": (partial(write_table, ["a", "", "né"]), "string"),
    "Lists, structs and maps": (partial(write_table, [{"a": 1}, {"a": 2}]), "struct"),
}


def manual_table():
    section = (ROOT / "docs" / "formats.md").read_text().partition("## What a copy carries")[2].partition("\n## ")[0]
    _, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if "|" in line)
    return {content: verdicts for content, *verdicts in rows}


def test_the_manual_has_every_kind_of_content():
    assert list(manual_table()) == list(CONTENTS)


@pytest.mark.parametrize("content", CONTENTS)
def test_what_a_target_cannot_carry_is_refused_as_the_manual_says(content):
    make, cause = CONTENTS[content]
    source, arrays = make()
    for suffix, verdict in zip(READERS, manual_table()[content], strict=True):
        target, before = f"copy.{suffix}", os.listdir()
        if verdict == "no":
            message = launch(COMMAND, "copy", source, target, status=None).stderr
            assert any(words and words in message for words in cause.split("|")), message
            assert os.listdir() == before
            continue
        pantile("copy", source, target)
        for name, cells in arrays.items():
            assert cells_of(target, name).tolist() == cells.tolist()
