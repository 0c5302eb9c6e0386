"""Reading what TileDB-Py wrote, consolidated and vacuumed."""

import itertools
import json
import shutil
import struct
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
import tiledb
from servers import faults
from servers.files import Files
from support import COMMAND, assert_same, pantile, reduction, refusal, running, sample, through_npy, totals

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


def test_a_tile_that_falls_into_very_many_pieces():
    create((12, 12, 12), (12, 12, 12), tiledb.Attr("v", dtype="i2"))
    rng = np.random.default_rng(4)
    write(1, (0, 0, 0), sample("i2", 12, 12, 11))
    for stamp in range(2, 130):
        write(stamp, rng.integers(0, 12, 3).tolist(), np.full((1, 1, 1), stamp, "i2"))
    assert_same(through_npy(URI), theirs())
    assert reduction("min", URI) == theirs().min()


def test_each_time_before_and_after_upkeep():
    patchwork()
    past = {at: theirs(at=at) for at in [5, 10, 25, 30, 59, 60, 70]}

    def check(*times, **options):
        for at in times:
            assert_same(through_npy(URI, "--at", at, **options), past[at])

    check(*past)
    upkeep(tiledb.consolidate, "commits")
    upkeep(tiledb.vacuum, "commits")
    upkeep(tiledb.consolidate, "fragment_meta")
    assert not list(Path(URI).glob("__commits/*.wrt"))
    check(5, 25, 70)
    upkeep(tiledb.consolidate, "fragments")
    check(*past)
    check(30, ranks=3)
    assert described()["arrays"]["v"]["fragments"] == 1
    upkeep(tiledb.vacuum, "fragments")
    assert list(Path(URI).glob("__commits/*.ign"))
    check(5, 60, 70)
    for at in 10, 59:
        assert "from 10 to 60 have been consolidated and vacuumed" in refusal("info", URI, "--at", at)
    write(80, (2, 3), sample("f4", 4, 4))
    upkeep(tiledb.consolidate, "commits")
    upkeep(tiledb.vacuum, "commits")
    assert_same(through_npy(URI), theirs())


def test_upkeep_that_was_cut_short():
    patchwork()
    last, earlier = theirs(), theirs(at=30)
    first = min(Path(URI).glob("__commits/*.wrt"))
    upkeep(tiledb.consolidate, "fragments")
    [vac] = Path(URI).glob("__commits/*.vac")
    lines = vac.read_bytes()
    vac.unlink()
    assert_same(through_npy(URI), last)
    assert_same(through_npy(URI, "--at", 30), earlier)
    vac.write_bytes(lines)
    vac.with_suffix(".wrt").rename("aside")
    assert_same(through_npy(URI), last)
    Path("aside").rename(vac.with_suffix(".wrt"))
    first.unlink()
    assert_same(through_npy(URI), last)
    assert "from 10 to 60" in refusal("info", URI, "--at", 30)


def test_uncommitted_and_future_fragments_are_not_seen():
    patchwork(writes=2)
    expected = theirs(at=10)
    max(Path(URI).glob("__commits/*.wrt")).unlink()
    future = int(time.time() * 1000) + 10**8
    write(future, (0, 0), sample("f4", 20, 23))
    assert_same(through_npy(URI), expected)
    assert_same(through_npy(URI, "--at", future), sample("f4", 20, 23))


def test_types():
    types = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16", "M8[s]", "m8[ms]"]
    cells = {f"a{i}": sample("i8", 5, 6).view(t) if "[" in t else sample(t, 5, 6) for i, t in enumerate(types)}
    create((7, 9), (4, 4), *[tiledb.Attr(name, dtype=part.dtype) for name, part in cells.items()], dtype="u1")
    write(1, (1, 2), cells)
    for name in cells:
        expected = theirs(name)
        expected = expected.view("i8") if expected.dtype.kind in "Mm" else expected
        got = through_npy(URI, "--var", name)
        assert got.dtype == expected.dtype
        assert got.tobytes() == expected.tobytes()
    assert described()["arrays"]["a13"]["attributes"] == {"units": "seconds since 1970-01-01"}


def test_filters():
    chains = {
        "gzip": [tiledb.GzipFilter(3), tiledb.ChecksumMD5Filter()],
        "lz4": [tiledb.BitShuffleFilter(), tiledb.LZ4Filter()],
        "zstd": [tiledb.ByteShuffleFilter(), tiledb.ChecksumSHA256Filter(), tiledb.ZstdFilter()],
        "deltas": [tiledb.DoubleDeltaFilter()],
        "narrow": [tiledb.BitWidthReductionFilter(), tiledb.ZstdFilter()],
        "runs": [tiledb.RleFilter()],
        "plain": [],
        "bzip2": [tiledb.Bzip2Filter()],
    }
    create((300, 200), (150, 200), *[tiledb.Attr(name, dtype="i4", filters=chain) for name, chain in chains.items()])
    cells = np.cumsum(sample("i1", 280, 200) // 100, axis=1, dtype="i4")
    write(1, (7, 0), dict.fromkeys(chains, cells))
    for name in list(chains)[:-1]:
        assert_same(through_npy(URI, "--var", name), theirs(name))
    assert "bzip2" in refusal("dump", URI, "--var", "bzip2").replace("a.tiledb/bzip2", "")


@pytest.mark.parametrize("order", ["row-major", "col-major"])
def test_null_cells(order):
    types = {"real": "f8", "whole": "i2", "flag": "?"}
    create((9, 10), (4, 6), *[tiledb.Attr(name, dtype=t, nullable=True) for name, t in types.items()], cell_order=order)
    rng = np.random.default_rng(2)
    for stamp, corner, shape in (1, (0, 0), (8, 10)), (2, (2, 3), (5, 5)):
        nulls = rng.random(shape) < 0.3
        with tiledb.open(whole(URI), "w", timestamp=stamp) as array:
            cells = {name: sample(t, *shape) for name, t in types.items()}
            # Nothing public writes null integers.
            array._setitem_impl(box(array, corner, shape), cells, dict.fromkeys(types, (~nulls).astype("u1")))
    with tiledb.open(whole(URI)) as array:
        masked = array[:]
    arrays = described()["arrays"]
    for name, null in ("real", np.nan), ("whole", -(2**15)), ("flag", -1):
        assert 10 < masked[name].mask.sum() < 60
        expected = masked[name].astype("i1" if name == "flag" else types[name]).filled(null)
        assert_same(through_npy(URI, "--var", name), expected)
        assert arrays[name]["attributes"] == ({} if name == "real" else {"_FillValue": null})
        assert reduction("count", URI, "--var", name) == masked[name].count()
        assert reduction("min", URI, "--var", name) == masked[name].min()


@pytest.mark.parametrize(
    ("dtype", "low", "length", "shown"),
    [
        ("i1", -128, 250, 250),
        ("i8", -(2**63) + 5, 100, 100),
        ("u8", 2**63 + 2**40, 100, 100),
        ("u8", 0, 2**64 - 11, 33),
        ("i8", -3, 2**48, 33),
        ("i4", 0, 2**31 - 10, 33),
        ("u4", 7, 2**32 - 1000, 33),
    ],
)
def test_domains(dtype, low, length, shown):
    create([length], [10], origin=[low], dtype=dtype)
    assert described()["arrays"]["v"]["shape"] == [length if shown == length else 0]
    write(1, [low + 8], sample("f4", 25))
    assert_same(through_npy(URI), theirs(shape=[shown]))
    assert described()["arrays"]["v"]["origin"] == [low]


def test_a_dimension_of_dates():
    days = tiledb.Dim("day", (np.datetime64("1969-12-01"), np.datetime64("1970-01-31")), 7, dtype="M8[D]")
    tiledb.Array.create(whole(URI), tiledb.ArraySchema(tiledb.Domain(days), [tiledb.Attr(dtype="f4")]))
    with tiledb.open(whole(URI), "w") as array:
        array[:] = sample("f4", 62)
    assert_same(through_npy(URI, "--var", "value"), sample("f4", 62))
    assert described()["arrays"]["value"]["origin"] == [-31]


def test_current_domain_labels_and_enumerations():
    context, dimension = tiledb.default_ctx(), tiledb.Dim("x", (1, 2**50), 4, dtype="i8")
    domain, colours = tiledb.Domain(dimension), tiledb.Enumeration("colours", False, np.array(["red", "green", "blue"]))
    schema = tiledb.ArraySchema(
        domain,
        [tiledb.Attr("v", dtype="u1", enum_label="colours")],
        enums=[colours],
        dim_labels={0: {"height": dimension.create_label_schema("increasing", np.float64)}},
    )
    rectangle, current = tiledb.NDRectangle(context, domain), tiledb.CurrentDomain(context)
    rectangle.set_range(0, 1, 6)
    current.set_ndrectangle(rectangle)
    schema.set_current_domain(current)
    tiledb.Array.create(whole(URI), schema)
    write(1, [1], np.array([2, 0, 1, 1, 2], "u1"))
    assert_same(through_npy(URI), [2, 0, 1, 1, 2, 255])


def evolve(stamp, add=None, drop=None):
    evolution = tiledb.ArraySchemaEvolution()
    evolution.timestamp(stamp)
    evolution.add_attribute(add) if add else evolution.drop_attribute(drop)
    evolution.array_evolve(whole(URI))


def test_several_schemas():
    many = [tiledb.Attr(f"a{i}", dtype="u1") for i in range(20)]  # for a footer that is longer than the latest ones
    create((8, 8), (4, 4), *many, tiledb.Attr("v", dtype="f4", filters=[tiledb.RleFilter()]))
    [first] = Path(URI).glob("__schema/__[0-9]*")
    first.rename(first.with_name("__10_10_" + first.name.rpartition("_")[2]))
    old, new = sample("f4", 8, 8), sample("f4", 3, 5) + 9
    write(10, (0, 0), {"v": old} | {attribute.name: sample("u1", 8, 8) for attribute in many})
    for stamp, attribute in enumerate(many, 11):
        evolve(stamp, drop=attribute.name)
    evolve(40, add=tiledb.Attr("w", dtype="i4", fill=7))
    write(50, (1, 1), {"v": new, "w": sample("i4", 3, 5)})
    for name in "vw":
        assert_same(through_npy(URI, "--var", name, ranks=3), theirs(name))
    assert len(described(URI, "--at", 10)["arrays"]) == 21
    evolve(60, drop="v")
    write(70, (2, 2), {"w": sample("i4", 4, 4)})
    evolve(80, add=tiledb.Attr("v", dtype="f4", filters=ZSTD))
    write(90, (5, 5), {"v": new[:2, :2], "w": sample("i4", 2, 2)})
    old[1:4, 1:6], old[2:6, 2:6], old[5:7, 5:7] = new, np.nan, new[:2, :2]
    assert_same(through_npy(URI, "--var", "v"), old)


def test_metadata():
    create((4,), (4,), tiledb.Attr("v", dtype="i2"), tiledb.Attr("v.w", dtype="f4"))
    write(1, [0], {"v": np.array([1, 2, 9, 4], "i2"), "v.w": sample("f4", 4)})
    first = {"title": "Grüße", "gone": 1, "steps": (1, 2, 3), "__tiledb_attr.v.w.units": "K", "raw": b"\xff\x00"}
    second = {"title": "", "__tiledb_attr.v.missing_value": 9, "__pantile_json.tree": '{"a": [null]}', "pi": 3.5}
    for stamp, entries in (10, first), (20, second | {"weights": np.array([0.5], "f4")}):
        with tiledb.open(whole(URI), "w", timestamp=stamp) as array:
            array.meta.update(entries)
            if stamp == 20:
                del array.meta["gone"]

    def check_last():
        description = described()
        root = {"title": "", "steps": [1, 2, 3], "raw": [255, 0], "tree": {"a": [None]}, "pi": 3.5, "weights": [0.5]}
        assert description["groups"][""]["attributes"] == root
        assert description["arrays"]["v.w"]["attributes"] == {"units": "K"}
        assert reduction("max", URI, "--var", "v") == 4

    check_last()
    upkeep(tiledb.consolidate, "array_meta")
    check_last()
    early = described(URI, "--at", 15)["groups"][""]["attributes"]
    assert (early["title"], early["gone"]) == ("Grüße", 1)
    upkeep(tiledb.vacuum, "array_meta")
    check_last()
    assert "from 10 to 20" in refusal("info", URI, "--at", 15)


def test_info():
    patchwork(origin=(-3, 5), writes=2)
    text = pantile("info", URI)
    assert "v  float32 (y: 20, x: 23)\n  tiles (6, 5), codec " in text
    assert "zstd" in text
    assert "origin (-3, 5), 2 fragments" in text


def test_refusals(serve):
    create((4,), (4,), tiledb.Attr("s", dtype=str), tiledb.Attr("t", dtype="i4,i4,i4"), tiledb.Attr("v", dtype="f4"))
    assert "UTF-8 of variable size" in refusal("dump", URI, "--var", "s")
    assert "int32[3]" in refusal("dump", URI, "--var", "t")
    assert np.isnan(through_npy(URI, "--var", "v")).all()
    create((4,), (4,), uri="sparse", sparse=True)
    assert "it is a sparse TileDB array" in refusal("info", "sparse", ranks=3)
    secret = tiledb.Ctx({"sm.encryption_type": "AES_256_GCM", "sm.encryption_key": "k" * 32})
    tiledb.Array.create(whole("locked"), tiledb.ArraySchema.load(whole(URI)), ctx=secret)
    assert "encrypted" in refusal("info", "locked")
    tiledb.Group.create(whole("group"))
    assert "TileDB group" in refusal("info", "group")
    Path("old").mkdir()
    Path("old/__array_schema.tdb").touch()
    assert "before format 10" in refusal("info", "old")
    assert "a web server has no listings" in refusal("info", f"{serve(Files()).url}/{URI}")


def test_hidden_tiles_are_not_fetched(gs):
    create((8, 8), (4, 4))
    boxes = [((0, 0), (8, 8)), ((1, 1), (2, 2)), ((0, 0), (4, 3)), ((0, 3), (4, 5)), ((5, 5), (1, 1))]
    for stamp, (corner, shape) in enumerate(boxes, 1):
        write(stamp, corner, sample("f4", *shape) + stamp)
    uri = gs.upload(URI)
    assert_same(through_npy(uri, ranks=3), theirs())
    sizes = {stamp: next(Path(URI).glob(f"__fragments/__{stamp}_*/a0.tdb")).stat().st_size for stamp in range(1, 6)}
    fetched = {stamp: sum(request.size for request in gs.server.seen(f"/__{stamp}_.*a0.tdb")) for stamp in sizes}
    assert sizes[1] * 0.4 < fetched[1] < sizes[1] * 0.6
    assert fetched == sizes | {1: fetched[1], 2: 0}
    assert [len(gs.server.seen(f"/__{stamp}_.*metadata")) for stamp in sizes] == [2, 1, 2, 2, 2]
    gs.server.forget()
    pantile("dump", uri, "--select", "0:4,4:8")
    assert len(gs.server.seen("a0.tdb")) == 1
    assert len(gs.server.seen("metadata")) == len(sizes) + 1


def test_a_bucket_and_no_suffix(bucket):
    patchwork()
    Path(URI).rename("plain")
    assert_same(through_npy(bucket.upload("plain"), "--at", 45, ranks=3), theirs(at=45, uri="plain"))


def test_a_thousand_fragments_open_in_ten_requests(gs):
    create((1000,), (1,))
    write(1000, [0], np.ones(1, "f4"))
    [folder] = Path(URI).glob("__fragments/*")
    metadata = (folder / "__fragment_metadata.tdb").read_bytes()
    place = metadata.rindex(next(Path(URI).glob("__schema/__[0-9]*")).name.encode() + b"\1\0") + 2
    place += len(next(Path(URI).glob("__schema/__[0-9]*")).name)
    for cell in range(1, 1000):
        copy = shutil.copytree(folder, folder.with_name(folder.name.replace("_1000", f"_{1000 + cell}", 2)))
        moved = metadata[:place] + struct.pack("<2q", cell, cell) + metadata[place + 16 :]
        (copy / "__fragment_metadata.tdb").write_bytes(moved)
        Path(URI, "__commits", copy.name + ".wrt").touch()
    with tiledb.open(whole(URI), "w") as array:
        array.meta["title"] = "many"
    upkeep(tiledb.consolidate, "commits")
    upkeep(tiledb.consolidate, "fragment_meta")
    assert reduction("sum", URI) == 1000
    for uri in gs.upload(URI), gs.upload(Path(URI).rename("bare")):
        gs.server.forget()
        assert json.loads(pantile("info", uri, "--json", ranks=3))["arrays"]["v"]["fragments"] == 1000
        assert len(gs.server.log) <= 10


def test_other_formats_need_no_listing(gs, small):
    gs.server.on("list-type", faults.denied)
    assert_same(through_npy(gs.upload("small.zarr")), small)
    assert not gs.server.seen("list-type")
    assert_same(through_npy(gs.upload(Path("small.zarr").rename("bare")), ranks=3), small)
    assert len(gs.server.seen("list-type")) <= 2  # TileDB's probe and the folder's listing, side by side


def mirror(gs):
    """Makes the bucket's array the local one."""
    for key in gs.keys(URI):
        if not Path(key).exists():
            del gs.server.objects[key]
    gs.upload(URI)


@pytest.mark.parametrize("moment", ["metadata.tdb", r"\.con"])
def test_upkeep_between_listing_and_reading(gs, moment):
    patchwork()
    expected = theirs()
    upkeep(tiledb.consolidate, "commits")
    uri = gs.upload(URI)
    for mode in "fragments", "commits":
        upkeep(tiledb.consolidate, mode)
        upkeep(tiledb.vacuum, mode)
    rule = gs.server.on(moment, faults.after(lambda: mirror(gs)), times=1)
    assert_same(through_npy(uri, "--requests", 1, ranks=3), expected)
    assert rule.hits == 1


def test_upkeep_between_two_pages_of_a_listing(gs):
    patchwork()
    expected, uri = theirs(), gs.upload(URI)
    for index in range(1000):
        gs.put(f"{URI}/__commits/__35_{index}", b"")
    upkeep(tiledb.consolidate, "commits")
    upkeep(tiledb.vacuum, "commits")
    rule = gs.server.on("continuation-token", faults.after(lambda: mirror(gs)), times=1)
    assert_same(through_npy(uri), expected)
    assert rule.hits == 1


def test_a_vacuum_after_the_open_is_an_error(gs):
    patchwork()
    uri = gs.upload(URI)
    gs.server.on("metadata.tdb", faults.no_such_key, skip=6)
    assert "vacuumed since it was opened" in refusal("dump", uri, ranks=3)


@pytest.mark.parametrize("order", ["row-major", "col-major"])
def test_large_unfiltered_tiles_are_read_in_slices(gs, order):
    create((260, 94, 192), (250, 94, 192), tiledb.Attr("v", dtype="f4"), cell_order=order)
    cells = np.full((260, 94, 192), np.nan, "f4")
    cells[3:255] = np.arange(252 * 94 * 192, dtype="f4").reshape(252, 94, 192) % 1009
    write(1, (3, 0, 0), cells[3:255])
    assert described()["arrays"]["v"]["slice"] == ([25, 94, 192] if order == "row-major" else [250, 94, 16])
    uri = gs.upload(URI)
    assert_same(reduction("sum", uri, "--axis", "1,2", "--memory", "32MiB", ranks=3), np.nansum(cells, (1, 2), "f8"))
    gs.server.forget()
    assert_same(through_npy(uri, "--select", "100:102,5,40:43"), cells[100:102, 5, 40:43])
    assert sum(request.size for request in gs.server.log) < 2 << 20


def test_large_filtered_tiles_are_read_whole():
    create((4200, 1024), (4200, 1024))
    cells = np.arange(4200 * 1024, dtype="f4").reshape(4200, 1024) % 7
    write(1, (0, 0), cells)
    assert "slice" not in described()["arrays"]["v"]
    assert reduction("sum", URI) == cells.sum(dtype="f8")


@pytest.mark.parametrize("order", ["row-major", "col-major"])
def test_statistics_answer_for_tiles_and_never_change_an_answer(order):
    create((14, 12), (4, 3), tiledb.Attr("v", dtype="f4"), tiledb.Attr("n", dtype="i2", fill=5), tile_order=order)
    cells = {"v": sample("f4", 13, 12), "n": sample("i1", 13, 12).astype("i2")}
    cells["v"][0, :3], cells["v"][5, 3:6], cells["v"][4:8, 6:9] = (50, np.nan, 3), (np.inf, np.nan, -60), np.nan
    cells["v"][9, 10] = cells["n"][9, 10] = 999
    write(1, (0, 0), cells)
    write(2, (9, 10), {name: part[:1, :1] for name, part in cells.items()})
    with tiledb.open(whole(URI), "w") as array:
        array.meta["__tiledb_attr.n.missing_value"] = int(cells["n"].min())
    for name, select in ("v", ":,:"), ("v", "0:4,:"), ("v", "8:,:"), ("n", ":,:"), ("n", "12:,:"):
        seen = eval(f"cells[{select}]", {"cells": theirs(name)})
        seen = seen[~np.isnan(seen) & (seen != cells["n"].min())]
        for statistic, expected in ("min", seen.min()), ("max", seen.max()), ("count", seen.size):
            assert reduction(statistic, URI, "--var", name, "--select", select) == expected
    assert totals("reduce", "max", URI, "--var", "v")["tiles_skipped"] >= 8


def generic_content(tile):
    """Of one of TileDB's own generic tiles, which is short."""
    start = 34 + struct.unpack_from("<I", tile, 30)[0] + 8
    _, size, metadata = struct.unpack_from("<3I", tile, start)
    return zlib.decompress(tile[start + 12 + metadata :][:size])


def plain_generic(content):
    size = len(content)
    return struct.pack("<I2QBQB3IQ3I", 22, size + 20, size, 4, 1, 0, 8, 65536, 0, 1, size, size, 0) + content


def damaged(content, rng):
    """Cut short, or with a byte changed; the end has a file's footer."""
    place = int(rng.integers(len(content))) if rng.random() < 0.5 else int(rng.integers(-min(len(content), 600), 0))
    changed = bytearray(content)
    changed[place] ^= int(rng.choice([1, 0x80, 0xFF]))
    return (content[:place], True) if rng.random() < 0.25 else (bytes(changed), False)


def damage_each_file(rounds):
    create((8, 8), (4, 4), tiledb.Attr("v", dtype="f4", nullable=True, filters=ZSTD))
    for stamp in 1, 2, 3:
        write(stamp, (stamp, stamp), sample("f4", 4, 4))
        with tiledb.open(whole(URI), "w", timestamp=stamp) as array:
            array.meta[f"__tiledb_attr.v.key{stamp}"] = (1, 2)
        if stamp == 2:
            upkeep(tiledb.consolidate, "commits")
            upkeep(tiledb.consolidate, "fragment_meta")
    patterns = ["__schema/__[0-9]*", "__fragment_meta/*", "__meta/__3*", "__commits/*.con", "__fragments/__3*/*"]
    rng = np.random.default_rng(5)
    for path in [path for pattern in patterns for path in sorted(Path(URI).glob(pattern))]:
        sound = path.read_bytes()
        for turn in range(rounds):
            inside = turn % 4 and path.parent.name in ("__schema", "__fragment_meta", "__meta")
            content, cut = damaged(generic_content(sound) if inside else sound, rng)
            path.write_bytes(plain_generic(content) if inside else content)
            statistic = "sum" if cut or turn % 2 else "max"
            with running(COMMAND, "reduce", statistic, URI, "--select", ":8,:8") as process:
                errors = process.communicate(timeout=60)[1]
            assert (process.returncode, errors.count("\n")) in [(0, 0), (1, 1), (2, 1)], (path, content, errors)
            assert process.returncode or inside or not cut, (path, content)
        path.write_bytes(sound)


def test_damage_is_an_error_and_no_crash():
    damage_each_file(12)


def test_missing_files_are_named():
    patchwork(writes=1)
    [folder] = Path(URI).glob("__fragments/*")
    (folder / "a0.tdb").unlink()
    assert f"{folder.name}/a0.tdb" in refusal("dump", URI)
    (folder / "__fragment_metadata.tdb").unlink()
    assert f"{folder.name}/__fragment_metadata.tdb: it is missing" in refusal("info", URI)


def test_a_list_of_commits_leads_nowhere_else(gs):
    patchwork(writes=1)
    [marker] = Path(URI).glob("__commits/*")
    expected = theirs()
    marker.with_suffix(".con").write_text(f"../../other/__commits/{marker.name}\n")
    marker.unlink()
    assert_same(through_npy(gs.upload(URI)), expected)
    assert not gs.server.seen("other")
    marker.with_suffix(".con").write_text("__commits/../../other.wrt\n")
    assert "list of commits is damaged" in refusal("info", URI)


def test_the_public_arrays(corpus):
    read = 0
    folders = {path.parent for name in ("__schema", "__array_schema.tdb") for path in corpus.glob(f"tiledb/**/{name}")}
    for folder in sorted(folders):
        if not (folder / "__schema").exists():
            assert "before format 10" in refusal("info", folder)
            continue
        copy = shutil.copytree(folder, f"copy{len(list(Path().glob('copy*')))}")
        if tiledb.ArraySchema.load(whole(copy)).sparse:
            assert "sparse" in refusal("info", folder)
            continue
        for name, node in described(folder)["arrays"].items():
            if "unreadable" in node:
                assert "its cells are" in node["unreadable"]
            elif all(node["shape"]):
                expected = theirs("" if name == "value" else name, uri=copy, shape=node["shape"])
                assert_same(through_npy(folder, "--var", name), expected)
                if np.isrealobj(expected):
                    assert reduction("max", folder, "--var", name) == np.fmax.reduce(expected, None)
                read += 1
    assert read >= 15
