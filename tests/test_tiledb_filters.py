"""TileDB's filters, against TileDB-Py."""

from pathlib import Path

import numpy as np
import pytest
import tiledb
from support import assert_same, pantile, refusal, sample, through_npy
from tiledb import BitShuffleFilter as Bits
from tiledb import BitWidthReductionFilter as Narrow
from tiledb import ByteShuffleFilter as Bytes
from tiledb import ChecksumMD5Filter as Md5
from tiledb import ChecksumSHA256Filter as Sha
from tiledb import DeltaFilter as Delta
from tiledb import DoubleDeltaFilter as DoubleDelta
from tiledb import GzipFilter as Gzip
from tiledb import LZ4Filter as Lz4
from tiledb import PositiveDeltaFilter as Rising
from tiledb import RleFilter as Runs
from tiledb import XORFilter as Xor
from tiledb import ZstdFilter as Zstd

SIZE = 20011  # of a tile: several chunks of wide cells, and an odd rest


def walk(dtype, step=9):
    """Small steps with runs among them, on both sides of zero where the type has them."""
    steps = np.random.default_rng(2).integers(-step, step + 1, 2 * SIZE) * (np.arange(2 * SIZE) % 700 < 400)
    return (steps.cumsum() + (np.dtype(dtype).kind == "u") * 20000).astype(dtype)


def rising(dtype):
    return np.sort(sample(dtype, 2 * SIZE) // 2)


def create(name, cells, filters, **options):
    path = str(Path(name).resolve())  # TileDB remembers its first working folder
    domain = tiledb.Domain(tiledb.Dim("x", (0, len(cells) - 1), len(cells) // 2, dtype="i8"))
    attribute = tiledb.Attr("v", cells.dtype, filters=tiledb.FilterList(filters, **options))
    tiledb.Array.create(path, tiledb.ArraySchema(domain, attrs=[attribute]))
    with tiledb.open(path, "w") as array:
        array[:] = cells
    return path


def case(cells, *filters):
    return pytest.param(cells, filters, id="-".join([str(cells.dtype), *(type(f).__name__[:-6] for f in filters)]))


WRITABLE = [
    case(walk("f4") / 8, Bytes(), Zstd(1)),
    case(sample("f8", 2 * SIZE), Bytes(), Gzip(1), Md5()),
    case(sample("c16", 2 * SIZE), Bytes(), Lz4()),
    case(sample("c8", 2 * SIZE), Bits()),
    case(walk("i2"), Bits(), Zstd()),
    case(walk("u1"), Bits(), Lz4(), Bits(), Bytes()),
    case(walk("f8"), Sha(), Bytes(), Md5()),
    case(walk("i4"), Md5(), Gzip(), Sha(), tiledb.NoOpFilter(), Zstd(9)),
    case(walk("i8"), Runs(), Zstd()),
    case(np.zeros(8 * SIZE, "?"), Runs()),
    case(sample("i2", 2 * SIZE), Delta()),
    case(walk("f4"), Delta(reinterp_dtype="i2"), Bytes(), Zstd()),
    case(walk("i8", 1 << 40), DoubleDelta()),
    case(walk("u2"), Bytes(), DoubleDelta(), Gzip()),
    case(walk("i4"), DoubleDelta(), Zstd()),
    case(sample("i1", 2 * SIZE), DoubleDelta()),
    case(sample("f8", 2 * SIZE), Xor(), Bytes(), Zstd()),
]
READ_ONLY = [
    case(walk("i8"), Narrow()),
    case(walk("u4", 3000), Narrow(window=20), Zstd()),
    case(walk("i2"), DoubleDelta(), Narrow(), Lz4()),
    case(walk("i1"), Narrow(), Gzip()),
    case(walk("f4"), Xor(), Narrow(), Bytes()),
    case(rising("i4"), Rising(), Narrow(), Bits(), Zstd()),
    case(rising("u1"), Rising(window=7), Sha()),
]


@pytest.mark.parametrize(("cells", "filters"), WRITABLE + READ_ONLY)
def test_reading(cells, filters):
    create("a.tiledb", cells, filters)
    assert_same(through_npy("a.tiledb"), cells)


def test_tiles_of_one_chunk():
    cells = sample("f8", 2 * SIZE)
    create("a.tiledb", cells, [Bytes(), Zstd()], chunksize=0)
    assert_same(through_npy("a.tiledb"), cells)


@pytest.mark.parametrize(
    ("name", "refused"), [("bzip2", tiledb.Bzip2Filter()), ("float scale", tiledb.FloatScaleFilter(1.0, 0.0, 4))]
)
def test_others_are_refused_by_name(name, refused):
    create("a.tiledb", walk("f8"), [refused])
    assert f"the filter '{name}' is not supported" in refusal("copy", "a.tiledb", "b.npy")


@pytest.mark.parametrize(("name", "checksum"), [("md5", Md5()), ("sha256", Sha())])
def test_checksums_find_a_changed_cell(name, checksum):
    create("a.tiledb", walk("i4"), [checksum])
    [file] = Path("a.tiledb").rglob("a0.tdb")
    file.write_bytes(file.read_bytes()[:-1] + b"\x55")
    assert f"its {name} checksum does not match" in refusal("copy", "a.tiledb", "b.npy")


def test_many_chunks_of_literals():
    """Enough of them that their Huffman streams are decoded side by side."""
    cells = np.round(280 + np.random.default_rng(3).standard_normal(700_002).cumsum() / 9, 2).astype("f4")
    create("a.tiledb", cells, [Bytes(), Zstd(1)])
    assert_same(through_npy("a.tiledb"), cells)


@pytest.mark.parametrize(("cells", "filters"), WRITABLE)
def test_updating(cells, filters):
    path = create("a.tiledb", np.zeros_like(cells), filters)
    np.save("cells.npy", cells)
    pantile("copy", "cells.npy", path, "--update", "--var", "v")
    with tiledb.open(path) as array:
        assert_same(array[:]["v"], cells)


def test_updating_is_refused_by_name():
    path = create("a.tiledb", walk("i8"), [Narrow()])
    np.save("cells.npy", walk("i8"))
    message = refusal("copy", "cells.npy", path, "--update", "--var", "v")
    assert "the filter 'bit-width reduction' can be read but not written" in message


@pytest.mark.parametrize(
    ("words", "filters"),
    [
        ("", [Bytes(), Zstd(1)]),
        ("--codec none", []),
        ("--codec gzip", [Bytes(), Gzip(1)]),
        ("--codec gzip:6 --shuffle none", [Gzip(6)]),
        ("--codec lz4 --shuffle bit --checksum on", [Bits(), Lz4(1), Sha()]),
    ],
)
def test_options(words, filters):
    cells, path = sample("f8", 3, SIZE), str(Path("a.tiledb").resolve())
    np.save("cells.npy", cells)
    pantile("copy", "cells.npy", path, *words.split())
    with tiledb.open(path) as array:
        assert list(array.attr(0).filters) == filters
        assert_same(array[:]["value"], cells)
