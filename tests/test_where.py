"""Conditions, against NumPy on what xarray decodes."""

import operator
import os
import re
import warnings

import netCDF4
import numpy as np
import pytest
import tiledb
import xarray as xr
import zarr
from support import (
    COMMAND,
    assert_same,
    launch,
    least_memory,
    pantile,
    reduction,
    refusal,
    sample,
    scenario,
    stored,
    through_npy,
    totals,
    tree,
)

SIZES = {"t": 10, "y": 14, "x": 23}
SIGNS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}
SELECTIONS = {"...": np.s_[:], "1:9,2:,::3": np.s_[1:9, 2:, ::3], "::4,5": np.s_[::4, 5], "-1,3:12": np.s_[-1, 3:12]}


def variables():
    """Fields that rise along their axes, so that summaries decide many tiles and not all."""
    rng = np.random.default_rng(2)
    t, y, x = np.indices(SIZES.values())
    v = (t + y // 4 + rng.integers(0, 3, t.shape) / 10).astype("f4")
    v[:4, :6], v[7, 9, ::5], v[9, 0, :2] = np.nan, np.nan, [np.inf, -0.0]
    p = (x * 40 - y * 9 + rng.integers(0, 3, t.shape)).astype("i2")
    p[5:, :, 16:] = p[0, ::3] = -999
    packing = {"_FillValue": np.int16(-999), "scale_factor": np.float32(-0.01), "add_offset": np.float32(9.3)}
    return {
        "v": (("t", "y", "x"), v, {}),
        "p": (("x", "t", "y"), p.transpose(2, 0, 1), packing),
        "big": (("t", "y", "x"), 2**60 + t // 3 + x // 20, {}),
        "land": (("x", "y"), (x + y)[0].T.astype("u1") // 12, {}),
        "y": (("y",), np.linspace(0, 13, 14), {}),
        "t": (("t",), np.arange(10, dtype="i4"), {}),
        "level": ((), np.array(4.1), {}),
    }


def write_netcdf(path, steps=np.s_[:], kind="NETCDF4"):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        for name, size in SIZES.items():
            file.createDimension(name, len(range(size)[steps]) if name == "t" else size)
        for number, (name, (dimensions, cells, attributes)) in enumerate(variables().items()):
            part = cells[tuple(steps if dimension == "t" else np.s_[:] for dimension in dimensions)]
            chunks = [min(length, 2 + (number + 3 * axis) % 6) for axis, length in enumerate(part.shape)]
            fill = attributes.pop("_FillValue", None)
            variable = file.createVariable(name, cells.dtype, dimensions, fill_value=fill, chunksizes=chunks or None)
            variable.set_auto_maskandscale(False)
            variable.setncatts(attributes)
            variable[...] = part


def write_tiledb(path, arrays, tile, patch=None):
    """With TileDB-Py. A `patch` is first written as zeros, and then by a second fragment."""
    path = os.path.abspath(path)  # TileDB remembers its first working folder
    first = next(iter(arrays.values()))
    dimensions = zip("tyx", first.shape, tile, strict=False)
    domain = tiledb.Domain(*(tiledb.Dim(name, (0, size - 1), extent, dtype="i8") for name, size, extent in dimensions))
    attributes = [tiledb.Attr(name, cells.dtype) for name, cells in arrays.items()]
    tiledb.Array.create(path, tiledb.ArraySchema(domain, attributes))
    under = {name: cells.copy() for name, cells in arrays.items()}
    for cells in under.values() if patch else []:
        cells[patch] = 0
    with tiledb.open(path, "w", timestamp=1) as array:
        array[:] = under
    if patch:
        with tiledb.open(path, "w", timestamp=2) as array:
            array[patch] = {name: cells[patch].copy() for name, cells in arrays.items()}


def make_source(kind):
    """Its words for the command, and its variables as stored and as decoded."""
    write_netcdf("a.nc", kind="NETCDF3_64BIT_DATA" if kind == "classic" else "NETCDF4")
    path, words = "a.nc", ["a.nc"]
    if kind == "zarr":
        pantile("copy", "a.nc", "a.zarr", "--tile", "2,4,8", "--shard", "4,8,16", "--order", "2,0,1", "--sync", "off")
        path, words = "a.zarr", ["a.zarr"]
    if kind == "archive":
        for first, end in [(0, 3), (3, 4), (4, 10)]:
            write_netcdf(f"part{first}.nc", np.s_[first:end])
        words = ["part*.nc", "--concat", "t"]
    with warnings.catch_warnings(action="ignore"):
        raw, decoded = (xr.load_dataset(path, mask_and_scale=decodes) for decodes in (False, True))
    if kind == "tiledb":
        raw = raw[["v", "big"]].assign(land=raw.land.broadcast_like(raw.v)).drop_vars(["t", "y"])
        write_tiledb("a.tiledb", {name: raw[name].values for name in raw}, (2, 4, 8), np.s_[3:8, 2:12, 5:])
        return ["a.tiledb"], raw, raw
    if kind == "npy":
        np.save("a.npy", np.asfortranarray(raw.v))
        return ["a.npy"], raw[["v"]].drop_vars(["t", "y"]), decoded[["v"]].drop_vars(["t", "y"])
    return words, raw, decoded


def random_comparison(rng, arrays):
    name = rng.choice(list(arrays))
    left, sign = arrays[name], rng.choice(list(SIGNS))
    other = rng.choice(list(arrays))
    if rng.random() < 0.3:
        return f"{name} {sign} {other}", getattr(operator, SIGNS[sign])(left, arrays[other])
    present = left.values[~np.isnan(left.values)]
    number = eval(str(rng.choice(present)), {"inf": np.inf})  # as short as its type allows
    if rng.random() < 0.3:
        return f"{number} {sign} {name}", left.copy(data=getattr(operator, SIGNS[sign])(number, left.values))
    return f"{name}{sign}{number}", left.copy(data=getattr(operator, SIGNS[sign])(left.values, number))


def random_condition(rng, arrays, depth):
    if depth == 0:
        return random_comparison(rng, arrays)
    (left, a), (right, b) = (random_condition(rng, arrays, rng.integers(depth)) for _ in range(2))
    text, mask = (f"({left} and {right})", a & b) if rng.random() < 0.5 else (f"({left} or {right})", a | b)
    return (f"not {text}", ~mask) if rng.random() < 0.3 else (text, mask)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", ["zarr", "netcdf4", "classic", "archive", "npy", "tiledb"])
def test_random_conditions(kind):
    words, raw, decoded = make_source(kind)
    rng = np.random.default_rng(len(kind))
    for turn in range(12):
        name, is_raw = rng.choice([name for name in ["v", "p", "big"] if name in raw]), turn % 5 == 4
        seen = raw if is_raw else decoded
        arrays = {"value": seen[name].variable} | {key: seen[key].variable for key in seen.variables if kind != "npy"}
        text, mask = random_condition(rng, arrays, turn % 4)
        selection = rng.choice(list(SELECTIONS))
        part = SELECTIONS[selection]
        mask = mask.set_dims(seen[name].sizes).values[part]
        flags = [*words, "--var", name, "--where", text, "--select", selection, *["--raw"] * is_raw]
        ranks = 3 if turn % 6 == 3 else 0
        if turn % 2:
            flags += ["--compute-threads", 2, "--memory", least_memory("reduce", "var", *flags) if turn > 9 else "8MiB"]
        if turn < 10:
            assert_same(through_npy(*flags, "--fill", 77, ranks=ranks), np.where(mask, raw[name][part], 77))
        statistic = ["sum", "count", "min", "mean", "max", "var"][turn % 6] if name != "big" else "count"
        axis = rng.choice([None, 0, -1]) if turn < 10 else None
        cells = np.where(mask, seen[name][part].astype("f8"), np.nan)
        expected = (
            np.sum(~np.isnan(cells), axis) if statistic == "count" else getattr(np, f"nan{statistic}")(cells, axis)
        )
        if axis is None:
            got = float(pantile("reduce", statistic, *flags, ranks=ranks))
        else:
            got = reduction(statistic, *flags, "--axis", axis, ranks=ranks)
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-4, err_msg=text)


@pytest.mark.threaded
@pytest.mark.parametrize(("path", "ranks"), [("a.zarr", 1), ("a.zarr", 3), ("a.nc", 3)])
def test_in_every_layout_and_the_least_memory(path, ranks):
    scenario("test_where", "in_every_layout", ranks, env={"TEST_URI": path})


@pytest.mark.parametrize("name", ["views_compose", "misuse"])
def test_views(name):
    scenario("test_where", name, 2)


def check_special_values(path, cells):
    for text in ["value != 3", "value > 2", "value == 0", "not value > 2", "value != value"]:
        mask = eval(text.replace("not value > 2", "~(value > 2)"), {"value": cells})
        for summaries in ["on", "off"]:
            flags = [path, "--where", text, "--summaries", summaries]
            assert through_npy(*flags, "--fill", -1).tobytes() == np.where(mask, cells, np.float32(-1)).tobytes()
            assert int(pantile("reduce", "count", *flags)) == np.sum(mask & ~np.isnan(cells))
            assert_same(float(pantile("reduce", "max", *flags)), np.fmax.reduce(np.where(mask, cells, np.nan)))


RUN = 2048  # of each value, since tiny tiles get no summaries
SPECIAL = np.array([3, np.nan, 3, np.nan, np.nan, np.nan, -0.0, 0.0, np.inf], "f4").repeat(RUN)


def test_skipping_follows_ieee_754():
    cells = SPECIAL.copy()
    np.save("a.npy", cells)
    pantile("copy", "a.npy", "a.zarr", "--tile", 3 * RUN, "--shard", 9 * RUN, "--fill", 0)
    check_special_values("a.zarr", cells)
    assert totals("dump", "a.zarr", "--where", "value == 0")["tiles_skipped"] == 2
    zarr.open_array("a.zarr")[3 * RUN : 6 * RUN] = cells[3 * RUN : 6 * RUN] = np.repeat([0, 3, 5], RUN)
    check_special_values("a.zarr", cells)


def test_skipping_follows_ieee_754_in_tiledb():
    cells = SPECIAL.copy()
    write_tiledb("a.tiledb", {"v": cells}, [3 * RUN])
    check_special_values("a.tiledb", cells)
    with tiledb.open(os.path.abspath("a.tiledb"), "w") as array:
        array[2 * RUN : 6 * RUN] = cells[2 * RUN : 6 * RUN] = np.array([1, 0, 3, 5], "f4").repeat(RUN)
    check_special_values("a.tiledb", cells)


@pytest.fixture
def hot_spots():
    """Three arrays of 200 tiles, of which two in `a` have values above 10."""
    a = sample("f4", 200, 64, 64)
    a[[17, 140], 5, 5:8] = 20
    dimensions = ("t", "y", "x")
    data = xr.Dataset({"a": (dimensions, a), "b": (dimensions, a[::-1] * 2), "c": (dimensions, a[:, ::-1] + 9)})
    data.to_netcdf("in.nc")
    return data


def check_few_bytes(path, data):
    size = sum(map(len, tree(path).values())) / 3
    hot = data.a > 10
    for name, text, mask, arrays in [
        ("a", "value > 10", hot, 1),
        ("b", "a > 10", hot, 2),
        ("b", "c > 9 and a > 10 and value < 1", hot & (data.c > 9) & (data.b < 1), 3),
    ]:
        flags = [path, "--var", name, "--where", text]
        for command in [["reduce", "sum"], ["bench", "read", "--repeat", 1], ["bench", "read", "--discard"]]:
            total = totals(*command, *flags, ranks=3 if command[0] == "reduce" else 0)
            assert total["bytes_fetched"] < 0.05 * size * arrays
            assert total["tiles_skipped"] == 198
        assert_same(through_npy(*flags, "--fill", "nan"), data[name].where(mask))


def test_a_rare_condition_fetches_little(hot_spots):
    pantile("copy", "in.nc", "a.zarr", "--tile", "1,64,64", "--shard", "50,64,64", "--sync", "off")
    check_few_bytes("a.zarr", hot_spots)
    total = totals("reduce", "max", "a.zarr", "--var", "a", "--where", "value < 10")
    assert total["tiles_decoded"] == 2
    assert (
        float(pantile("reduce", "max", "a.zarr", "--var", "a", "--where", "value < 10"))
        == np.sort(hot_spots.a, None)[-7]
    )


def test_a_rare_condition_fetches_little_of_tiledb(hot_spots):
    write_tiledb("a.tiledb", {name: hot_spots[name].values for name in hot_spots}, (1, 64, 64))
    check_few_bytes("a.tiledb", hot_spots)


def test_tiledb_that_pantile_wrote(hot_spots):
    pantile("copy", "in.nc", "a.tiledb", "--tile", "1,64,64", "--sync", "off")
    check_few_bytes("a.tiledb", hot_spots)
    pantile("copy", "a.tiledb", "b.tiledb", "--where", "c > 9", "--fill", "nan", "--sync", "off", ranks=3)
    with tiledb.open(os.path.abspath("b.tiledb")) as array:
        assert_same(array[:]["b"], hot_spots.b.where(hot_spots.c > 9))


@pytest.mark.parametrize("target", ["b.zarr", "b.tiledb"])
@pytest.mark.parametrize(
    "attributes", [{"_FillValue": 5, "scale_factor": -2.0}, {"_Unsigned": "true", "_FillValue": -1}]
)
def test_summaries_know_markers_and_signs(target, attributes):
    cells = np.array([[5, 5], [5, 7], [-1, -1], [-3, 2], [1, 9], [-1, 4]], "i2").repeat(RUN, 1)
    zarr.create_group("a.zarr").create_array("v", data=cells, attributes=attributes, dimension_names=["y", "x"])
    pantile("copy", "a.zarr", target, "--tile", f"1,{2 * RUN}", "--sync", "off")
    unpacked = cells.view("u2") if "_Unsigned" in attributes else cells * -2.0
    decoded = np.where(cells == attributes["_FillValue"], np.nan, unpacked)
    for text in ["value > 4", "value != 5", "value == 5", "value == -10", "value < 0", "value != value"]:
        for values, flags in [(decoded, []), (cells, ["--raw"])]:
            got = through_npy(target, "--where", text, "--fill", 77, *flags)
            assert_same(got, np.where(eval(text, {"value": values}), cells, 77))


def test_skipped_tiles_cost_no_requests_in_a_bucket(hot_spots, s3):
    uri = s3.uri("a.zarr")
    pantile("copy", "in.nc", uri, "--var", "a", "--tile", "1,64,64", "--shard", "50,64,64")
    plain = totals("dump", uri, "--select", "17,0,0")
    rare = totals("reduce", "sum", uri, "--where", "value > 10")
    assert rare["requests"] == plain["requests"] + 3 + 1  # the other indexes, and one more tile
    assert rare["bytes_fetched"] < 0.05 * hot_spots.a.nbytes


def test_a_small_mask_is_fetched_once_and_rules_tiles_out():
    field, land = sample("f4", 96, 64, 128), np.zeros((128, 64), "u1")
    land[:40] = sample("b1", 40, 64)
    data = xr.Dataset({"field": (("t", "y", "x"), field), "land": (("x", "y"), land)})
    encoding = {"field": {"chunks": (1, 64, 64), "compressors": None}, "land": {"compressors": None}}
    data.to_zarr("a.zarr", encoding=encoding, consolidated=False)
    flags = ["a.zarr", "--var", "field", "--where", "land == 1"]
    metadata = totals("info", "a.zarr")["bytes_fetched"]
    total = totals(
        "copy", *flags, "b.zarr", "--tile", "1,64,128", "--shard", "none", "--codec", "none", "--memory", "2MiB"
    )
    assert total["passes"] > 2
    assert 0 <= total["bytes_fetched"] - field.nbytes / 2 - land.nbytes <= 3 * metadata
    assert total["tiles_decoded"] == 96 + 1
    assert_same(stored("b.zarr"), data.field.where(data.land == 1))


def test_bits_depend_on_nothing(hot_spots):
    pantile("copy", "in.nc", "a.zarr", "--tile", "1,32,64", "--shard", "50,64,64", "--sync", "off")
    for statistic in ["sum", "var"]:
        words = ["reduce", statistic, "a.zarr", "--var", "b", "--where", "a > 3.5 or value > -7 and c > 5.5"]
        answers = {
            pantile(*words),
            pantile(*words, "--summaries", "off", "--simd", "off", "--compute-threads", 3),
            pantile(*words, "--memory", least_memory(*words, ranks=3), ranks=3),
        }
        assert len(answers) == 1
        assert pantile(*words[:-1], "value < 99", "--summaries", "off") == pantile(*words[:-2])


def test_a_copy_works_in_the_least_memory_that_it_states(hot_spots):
    words = ["copy", "in.nc", "b.npy", "--var", "a", "--where", "value > b", "--fill", "nan"]
    pantile(*words, "--memory", least_memory(*words))
    assert_same(np.load("b.npy"), hot_spots.a.where(hot_spots.a > hot_spots.b))


@pytest.mark.parametrize("target", ["b.zarr", "b.nc"])
def test_copy_of_a_group_masks_its_data_variables(target):
    _, _, data = make_source("netcdf4")
    result = launch(COMMAND, "copy", "a.nc", target, "--where", "t > 2 and land != 1")
    assert sorted(re.findall(r"'(\w+)' keeps all its cells", result.stderr)) == ["land", "level"]
    copy, mask = xr.load_dataset(target), (data.t > 2) & (data.land != 1)
    np.testing.assert_allclose(copy.p, data.p.where(mask), rtol=1e-5, atol=1e-6)
    assert_same(copy.big.where(mask, 0), data.big.where(mask, 0))
    for name in ["t", "y", "land"]:
        assert_same(copy[name], data[name])
    assert "has no array 'sea'" in refusal("copy", "a.nc", "c.zarr", "--where", "sea > 0")


def test_append_update_and_stored_result():
    for first in [0, 3]:
        steps = np.arange(first, first + 3)
        xr.Dataset({"u": (("t", "x"), np.outer(steps, [1.0, 2]))}, {"t": steps, "x": [5, 6]}).to_netcdf(f"{first}.nc")
        pantile("copy", f"{first}.nc", "a.zarr", "--append", "--axis", "t", "--where", "1 < value < 9 and t != 3")
    assert_same(stored("a.zarr/u").T, [[np.nan, np.nan, 2, np.nan, 4, 5], [np.nan, 2, 4, np.nan, 8, np.nan]])
    assert_same(stored("a.zarr/t"), np.arange(6))
    pantile("copy", "3.nc", "a.zarr", "--update", "--var", "u", "--select", ":3", "--where", "x == 6")
    assert_same(stored("a.zarr/u")[:3], [[np.nan, 6], [np.nan, 8], [np.nan, 10]])
    pantile("reduce", "mean", "3.nc", "--axis", "t", "--where", "t > 3", "--output", "mean.nc")
    assert xr.load_dataset("mean.nc").u.to_series().to_dict() == {5: 4.5, 6: 9}


def test_failing_cells_get_the_declared_marker():
    cells = np.arange(6, dtype="i2")
    zarr.create_array("a.zarr", data=cells, chunks=(2,), fill_value=9)
    assert pantile("dump", "a.zarr", "--where", "1 < value < 5") == "9 9 2 3 4 9\n"
    assert pantile("reduce", "min", "a.zarr", "--where", "value > 5") == "nan\n"
    zarr.open_array("a.zarr").attrs.update({"_FillValue": -1, "scale_factor": 2})
    assert pantile("dump", "a.zarr", "--where", "1 < VALUE < 5") == "-1 1 2 -1 -1 -1\n"
    assert pantile("dump", "a.zarr", "--where", "1 < value < 5", "--raw", "--fill", 0) == "0 0 2 3 4 0\n"


def test_names():
    root = zarr.create_group("a.zarr")
    cells = {"sea/u": [1, 2, 3], "sea/mask": [1, 0, 1], "mask": [0, 0, 1], "2m depth": [5, 6, 7], "value": [0, 1, 0]}
    for path, values in cells.items():
        root.create_array(path, data=np.array(values), dimension_names=["x"])
    root.create_array("short", data=np.arange(2), dimension_names=["x"])
    root.create_array("across", data=np.arange(3), dimension_names=["y"])
    root.create_array("nameless", data=np.arange(3))
    root.create_array("wide", data=np.zeros((3, 3)))
    root.create_array("wave", data=np.array([1j, 2, 3]), dimension_names=["x"])
    dump = ["dump", "a.zarr", "--var", "sea/u", "--where"]
    for text, expected in {
        "mask == 1": "1 0 3",
        "/mask == 1": "0 0 3",
        "sea/mask > /mask": "1 0 0",
        "'2m depth' < 7 and u > 1": "0 2 0",
        '"value" == 1 or value == 1': "1 2 0",
        "nameless > 0": "0 2 3",
    }.items():
        assert pantile(*dump, text) == expected + "\n"
    assert pantile(*dump, "mask == 1", "--select", "1:1") == ""
    assert pantile("reduce", "count", *dump[1:], "mask == 1", "--select", "1:1") == "0\n"
    assert pantile("dump", "a.zarr", "--var", "wave", "--where", "mask == 0") == "0+1j 2+0j 0+0j\n"
    assert pantile("reduce", "sum", "a.zarr", "--var", "wave", "--where", "mask == 0") == "2+1j\n"
    for text, words in {
        "value > 0 and maks > 0": "column 15 of \"value > 0 and [here]maks > 0\": a.zarr has no array 'maks'; it has",
        "short > 0": "along 'x', 'short' has 2 cells and 'sea/u' has 3",
        "across > 0": "'across' runs along 'y', and 'sea/u' does not",
        "wide > 0": "their shapes (3, 3) and (3) have to be the same",
        "wave > 0": "complex numbers cannot be compared",
        "value >> 0": "value >[here]> 0",
    }.items():
        assert words in refusal(*dump, text, status=None, ranks=2 if "maks" in text else 0)
