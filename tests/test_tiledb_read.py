"""Reading what TileDB-Py wrote, consolidated and vacuumed."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiledb
from support import assert_same, pantile, reduction, refusal, sample, through_npy

URI = "a.tiledb"
ZSTD = tiledb.FilterList([tiledb.ByteShuffleFilter(), tiledb.ZstdFilter(1)])


@pytest.fixture(scope="module", autouse=True)
def _few_threads():
    settings = {"sm.compute_concurrency_level": 2, "sm.io_concurrency_level": 2}
    with tiledb.scope_ctx(settings):
        yield


def whole(uri):
    """TileDB keeps the first working folder that it sees."""
    return str(Path(uri).resolve())


def create(shape, tile, *attributes, origin=None, dtype="i8", uri=URI, **options):
    origin = origin or [0] * len(shape)
    dimensions = [
        tiledb.Dim(name, domain=(low, low + length - 1), tile=extent, dtype=dtype)
        for name, low, length, extent in zip("zyx"[-len(shape) :], origin, shape, tile, strict=True)
    ]
    attributes = attributes or [tiledb.Attr("v", dtype="f4", filters=ZSTD)]
    tiledb.Array.create(whole(uri), tiledb.ArraySchema(tiledb.Domain(*dimensions), attributes, **options))


def box(array, corner, shape):
    subarray = tiledb.Subarray(array)
    for axis, (low, length) in enumerate(zip(corner, shape, strict=True)):
        subarray.add_dim_range(axis, (low, low + int(length) - 1))
    return subarray


def write(stamp, corner, cells, uri=URI):
    shape = np.shape(next(iter(cells.values())) if isinstance(cells, dict) else cells)
    with tiledb.open(whole(uri), "w", timestamp=stamp) as array:
        array.write_subarray(box(array, corner, shape), cells)


def theirs(name="v", at=None, uri=URI, shape=None):
    with tiledb.open(whole(uri), timestamp=at) as array:
        corner = [int(dimension.domain[0]) for dimension in array.domain]
        return array.read_subarray(box(array, corner, shape or array.shape))[name]


def upkeep(call, mode, uri=URI, **settings):
    call(whole(uri), config=tiledb.Config({"sm.consolidation.mode": mode, "sm.vacuum.mode": mode} | settings))


def described(uri=URI, *words):
    return json.loads(pantile("info", uri, "--json", *words))


def patchwork(shape=(20, 23), tile=(6, 5), origin=(0, 0), writes=6, **options):
    """Overlapping boxes at the times 10, 20 and so on."""
    create(shape, tile, origin=origin, **options)
    rng = np.random.default_rng(3)
    for step in range(1, writes + 1):
        size = rng.integers(1, np.array(shape) * 3 // 4)
        corner = [low + int(offset) for low, offset in zip(origin, rng.integers(0, shape - size + 1), strict=True)]
        write(10 * step, corner, rng.standard_normal(size).astype("f4"))


@pytest.mark.parametrize(("tiles", "cells"), list(itertools.product(["row-major", "col-major"], repeat=2)))
def test_overlapping_fragments_in_every_order(tiles, cells):
    patchwork((9, 11, 13), (4, 3, 5), (-7, 100, -2), dtype="i4", tile_order=tiles, cell_order=cells)
    assert_same(through_npy(URI, ranks=3 if tiles != cells else 0), theirs())
