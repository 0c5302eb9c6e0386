"""Summaries of tiles in Zarr shards: their bytes, what they answer, and when they are ignored."""

import struct
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
import tiledb
import zarr
from servers.files import Files
from support import (
    assert_same,
    pantile,
    refusal,
    sample,
    scenario,
    stored,
    tensorstore_array,
    totals,
    values,
)

GRID = ["--tile", "32,32", "--shard", "64,64", "--sync", "off"]


def write(cells, *flags, fill=0, ranks=0, **attributes):
    """Makes a.zarr, with tiles of 32 x 32 in shards of four."""
    np.save("a.npy", cells)
    grid = {"chunks": (32, 32), "shards": (64, 64)}
    zarr.create_array("a.zarr", shape=cells.shape, dtype=cells.dtype, fill_value=fill, attributes=attributes, **grid)
    pantile("copy", "a.npy", "a.zarr", "--update", "--raw", "--sync", "off", *flags, ranks=ranks)


def block_of(array, shard):
    """The records, the extent and the markers in a shard's bytes, as docs/formats.md has them; or None."""
    counts = [whole // part for whole, part in zip(array.shards, array.chunks, strict=True)]
    end = len(shard) - 16 * int(np.prod(counts)) - 4
    markers, kind, tie, checksum, magic = struct.unpack("<B3s4sI4s", shard[end - 16 : end])
    if magic != b"PTS1":
        return None
    cell = array.dtype.newbyteorder("<")
    record = [("min", cell), ("max", cell), ("nans", "<u4"), ("marked", "<u4")]
    layout = np.dtype([("tiles", record, counts), ("extent", "<i8", (array.ndim,)), ("markers", cell, (markers,))])
    start = end - 16 - layout.itemsize
    assert (kind[1:], tie) == (cell.kind.encode() + bytes([cell.itemsize]), shard[-4:])
    assert checksum == google_crc32c.value(shard[start : end - 8])
    return np.frombuffer(shard, layout, 1, start)[0]


def count_true_summaries(path, markers=()):
    """Compares all summaries with the cells that the independent readers see."""
    array, cells, found = zarr.open_array(path, mode="r"), stored(path), 0
    for file in filter(Path.is_file, Path(path).glob("c*" if list(Path(path).glob("c.*")) else "c/**/*")):
        corner = np.array(str(file.relative_to(path)).replace(".", "/").split("/")[1:], int) * array.shards
        block = block_of(array, file.read_bytes())
        if block is None:
            continue
        assert sorted(block["markers"]) == sorted(markers)
        assert_same(block["extent"], np.minimum(array.shards, array.shape - corner))
        for place, record in np.ndenumerate(block["tiles"]):
            if record["nans"] == record["marked"] == 2**32 - 1:
                continue
            start = corner + np.multiply(place, array.chunks)
            tile = cells[tuple(map(slice, start, start + array.chunks))]
            nans, marked = np.isnan(tile), np.isin(tile, np.array(markers, tile.dtype))
            present = tile[~nans & ~marked]
            ends = (present.min(), present.max()) if present.size else (0, 0)
            assert tuple(record) == (*ends, nans.sum(), marked.sum())
            found += 1
    return found


def answer(statistic, *flags, uri="a.zarr", ranks=0):
    """A reduction and the tiles that it decoded. Its bits are those that it has without summaries."""
    words = ["reduce", statistic, uri, *flags, "--overwrite", "--sync", "off", "--output"]
    decoded = totals(*words, "fast.npy", ranks=ranks)["tiles_decoded"]
    pantile(*words, "slow.npy", "--summaries", "off")
    assert Path("fast.npy").read_bytes() == Path("slow.npy").read_bytes()
    return np.load("fast.npy").tolist(), decoded


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "f8"])
def test_summaries_are_stored_and_answer_for_each_type(dtype):
    cells = sample(dtype, 100, 70)
    if cells.dtype.kind == "f":
        cells[:32, :32] = cells[40, ::3] = np.nan
        cells[70, 40] = -np.inf
    np.save("a.npy", cells)
    pantile("copy", "a.npy", "a.zarr", *GRID, "--fill", "0")
    assert count_true_summaries("a.zarr") == 12
    assert answer("min") == (np.nanmin(cells), 0)
    assert answer("max") == (np.nanmax(cells), 0)


def test_summaries_describe_rounded_transposed_and_swapped_cells():
    np.save("a.npy", sample("f4", 100, 70))
    pantile("copy", "a.npy", "a.zarr", *GRID, "--keep-bits", "3", "--order", "1,0", "--endian", "big", ranks=3)
    assert count_true_summaries("a.zarr") == 12
    assert answer("max") == (stored("a.zarr").max(), 0)


def test_only_whole_tiles_that_add_to_one_cell_are_skipped():
    cells = sample("f8", 3, 100, 70)
    cells[1, 5:50, 7] = np.nan
    np.save("a.npy", cells)
    pantile("copy", "a.npy", "a.zarr", "--tile", "1,32,32", "--shard", "2,64,64", "--sync", "off")
    counts = totals("reduce", "count", "a.zarr", ranks=3)
    assert (counts["tiles_skipped"], counts["tiles_decoded"]) == (36, 0)
    assert counts["bytes_fetched"] < 5000
    assert answer("count", "--axis", "1,2", ranks=2) == ([7000, 6955, 7000], 0)
    assert answer("max", "--select", "::2,31:,:64") == (cells[::2, 31:, :64].max(), 4)
    assert answer("min", "--select", "0,:,::2") == (cells[0, :, ::2].min(), 12)
    assert answer("min", "--axis", "0,1") == (np.nanmin(cells, (0, 1)).tolist(), 36)
    assert answer("sum")[1] == 36


def test_summaries_come_with_the_index_and_only_where_they_can_help(serve):
    write(sample("f4", 64, 64))
    server = serve(Files(Path.cwd()))
    for words, suffix in [(["max"], 4 * 16 + 32 + 68), (["sum"], 68), (["max", "--axis", "0"], 68)]:
        server.forget()
        pantile("reduce", words[0], f"{server.url}/a.zarr", *words[1:])
        asked = [request.headers["range"] for request in server.seen("GET .*/c/0/0")]
        assert asked[0] == f"bytes=-{suffix}"
        assert (len(asked) == 1) == (suffix > 68)


def test_a_shard_that_is_shorter_than_its_summaries_would_be_is_read(serve):
    array = zarr.create_array("a.zarr", shape=(512, 512), dtype="f4", chunks=(32, 32), shards=(512, 512))
    array[0, 0] = 7
    assert answer("max") == answer("max", uri=f"{serve(Files(Path.cwd())).url}/a.zarr") == (7, 1)


@pytest.mark.parametrize(("statistic", "rest"), [("min", 1), ("max", -1)])
@pytest.mark.parametrize("zeros", [(0.0, -0.0), (-0.0, 0.0), (-0.0, -0.0)])
def test_zeros_keep_their_signs(statistic, rest, zeros):
    cells = np.full((32, 32), rest, "f4")
    cells[0, :2] = zeros
    write(cells)
    assert answer(statistic) == (0, 1)


def test_tiledbs_own_extremes_do_not_tell_the_zeros_apart():
    cells = np.ones((32, 32), "f4")
    cells[0, 1], cells[16, 0] = 0.0, -0.0
    tiledb.from_numpy(str(Path("a.tiledb").resolve()), cells).close()
    assert [answer("min", uri="a.tiledb"), answer("max", uri="a.tiledb")] == [(0, 1), (1, 0)]


def test_plain_zeros_are_answered():
    cells = np.zeros((64, 64), "f4")
    cells[0, 0] = 5
    write(cells, fill=np.nan)
    assert [answer("min"), answer("max")] == [(0, 0), (5, 0)]


def test_markers_packing_and_raw():
    cells = (values(64, 64) % 1000).astype("i2")
    cells[:32, :32], cells[40, 3], cells[41, 3] = -999, 5000, -999
    write(cells, _FillValue=-999, missing_value=5000, scale_factor=-0.5, add_offset=3.0)
    assert count_true_summaries("a.zarr", [-999, 5000]) == 4
    unpacked = cells[(cells != -999) & (cells != 5000)] * -0.5 + 3
    assert [answer("min"), answer("max")] == [(unpacked.min(), 0), (unpacked.max(), 0)]
    assert [answer("count"), answer("count", "--raw")] == [(unpacked.size, 0), (4096, 0)]
    assert answer("max", "--raw") == (5000, 2)


@pytest.mark.parametrize(("dtype", "meant"), [("i1", "u1"), ("i8", "u8"), ("u2", "i2"), ("u8", "i8")])
def test_the_other_signedness(dtype, meant):
    cells = values(32, 96) % 100 + 1
    cells[:, 32:64] *= -1
    cells[:, 64:] -= 50
    write(cells.astype(dtype), _Unsigned=str(dtype[0] == "i").lower())
    cells = cells.astype(meant)
    assert [answer("min"), answer("max")] == [(cells.min(), 1), (cells.max(), 1)]
    assert answer("min", "--select", ":,32:64") == (cells[:, 32:64].min(), 0)


def test_other_markers_or_another_type_void_them():
    write(np.arange(-1, 4095, dtype="i4").reshape(64, 64), missing_value=[4094, 7])
    array = zarr.open_array("a.zarr")
    for markers, expected in [([4093, 7], (4094, 4)), ([], (4094, 4)), ([7, 4094, 7], (4093, 0))]:
        array.attrs["missing_value"] = markers
        assert answer("max") == expected
    document = Path("a.zarr/zarr.json")
    document.write_text(document.read_text().replace('"int32"', '"uint32"'))
    assert answer("max") == (2**32 - 1, 4)


def test_another_tools_resize_voids_those_at_the_edge():
    write(np.arange(1, 50 * 64 + 1, dtype="i4").reshape(50, 64))
    zarr.open_array("a.zarr").resize((40, 64))
    assert answer("max") == (40 * 64, 2)
    zarr.open_array("a.zarr").resize((60, 64))
    assert [answer("min"), answer("count")] == [(0, 2), (60 * 64, 2)]
    np.save("patch.npy", np.array([[9]], "i4"))
    pantile("copy", "patch.npy", "a.zarr", "--update", "--select", ":1,:1")
    assert count_true_summaries("a.zarr") == 2


@pytest.mark.parametrize("tool", ["zarr", "tensorstore"])
def test_another_tools_write_drops_them(tool):
    write(np.ones((64, 128), "f4"))
    array = zarr.open_array("a.zarr") if tool == "zarr" else tensorstore_array("a.zarr")
    array[:32, :32] = np.full((32, 32), 2, "f4")
    assert answer("max") == (2, 4)


def test_a_new_index_behind_them_voids_them():
    write(np.arange(1, 4097, dtype="i4").reshape(64, 64))
    shard = Path("a.zarr/c/0/0")
    content = shard.read_bytes()
    index = content[-68:-20] + b"\xff" * 16
    shard.write_bytes(content[:-68] + index + struct.pack("<I", google_crc32c.value(index)))
    assert answer("min") == (0, 3)
    index = content[-20:-4] + content[-52:-20] + content[-68:-52]
    shard.write_bytes(content[:-68] + index + struct.pack("<I", google_crc32c.value(index)))
    assert answer("max", "--select", ":32,:32") == (4096, 1)


def test_damaged_ones_are_ignored_and_verify_finds_false_ones():
    write(np.arange(1, 4097, dtype="i4").reshape(64, 64))
    shard = Path("a.zarr/c/0/0")
    good = shard.read_bytes()
    start, end = len(good) - 68 - 96, len(good) - 68
    for at in [start + 4, end - 32, end - 16, end - 12, end - 8, end - 1]:
        shard.write_bytes(good[:at] + bytes([good[at] ^ 3]) + good[at + 1 :])
        assert totals("reduce", "max", "a.zarr")["tiles_decoded"] == 4
    assert "ok" in pantile("verify", "a.zarr")

    false = bytearray(good)
    false[start + 4] ^= 1
    false[end - 8 : end - 4] = struct.pack("<I", google_crc32c.value(bytes(false[start : end - 8])))
    shard.write_bytes(false)
    assert "its summary is not true of its cells" in refusal("verify", "a.zarr", ranks=2)
    assert "ok" in pantile("verify", "a.zarr", "--summaries", "off")


@pytest.mark.parametrize("flags", [["--summaries", "off"], ["--codec", "none"], ["--tile", "8,16"]])
def test_some_arrays_have_none(flags):
    np.save("a.npy", sample("f4", 64, 64))
    pantile("copy", "a.npy", "a.zarr", *(GRID[2:] if "--tile" in flags else GRID), *flags)
    assert count_true_summaries("a.zarr") == 0
    assert answer("max")[1] >= 4


def test_a_partial_write_keeps_the_others_and_repacking_makes_all():
    cells = sample("f4", 128, 128)
    write(cells, ranks=3)
    cells[30:34, 5:9] = 99
    np.save("patch.npy", cells[30:34, 5:9])
    patch = ["copy", "patch.npy", "a.zarr", "--update", "--select", "30:34,5:9", "--sync", "off"]
    pantile(*patch, ranks=2)
    assert count_true_summaries("a.zarr") == 16
    pantile(*patch, "--summaries", "off")
    assert count_true_summaries("a.zarr") == 12
    pantile(*patch)
    assert count_true_summaries("a.zarr") == 14
    pantile("consolidate", "a.zarr", "--shard", "128,128", "--sync", "off", ranks=2)
    assert count_true_summaries("a.zarr") == 16
    assert_same(stored("a.zarr"), cells)


def test_repacking_gives_them_to_an_array_that_had_no_shards():
    zarr.create_array("a.zarr", data=sample("f4", 64, 64), chunks=(32, 32))
    pantile("consolidate", "a.zarr", "--shard", "64,64", "--sync", "off")
    assert count_true_summaries("a.zarr") == 4


@pytest.mark.parametrize("name", ["blocking", "background", "one_writer"])
def test_appended_steps(name):
    scenario("test_summaries", name, 3)
    assert_same(stored("run.zarr/u"), values(7, 40, 50))
    assert count_true_summaries("run.zarr/u") == 48


def test_a_rewind_and_new_steps():
    scenario("test_summaries", "blocking", 1)
    pantile("rewind", "run.zarr", "3", "--sync", "off")
    assert answer("count", uri="run.zarr")[0] == 3 * 2000
    assert answer("max", uri="run.zarr")[0] == values(3, 40, 50).max()
    np.save("step.npy", np.full((1, 40, 50), -1, "f4"))
    pantile("copy", "step.npy", "run.zarr", "--append", "--var", "u", "--sync", "off")
    assert count_true_summaries("run.zarr/u") == 24
    assert answer("min", uri="run.zarr") == (-1, 0)


def test_changes_under_a_view():
    write(np.arange(1024, dtype="i4").reshape(32, 32), missing_value=0)
    scenario("test_summaries", "changes_under_a_view", 2)
    assert "ok" in pantile("verify", "a.zarr")


def test_in_a_bucket(bucket, large):
    for name, shard in [("parts", "24,512,512"), ("whole", "2,512,512")]:
        pantile("copy", "large.npy", bucket.uri(f"{name}.zarr"), "--tile", "1,512,512", "--shard", shard, ranks=2)
        assert count_true_summaries(bucket.download(f"{name}.zarr")) == 24
        assert answer("max", uri=bucket.uri(f"{name}.zarr")) == (large.max(), 0)
