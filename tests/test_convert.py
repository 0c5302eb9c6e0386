"""Text, the types of attributes, and conversions between NetCDF and Zarr, as xarray sees them."""

import json
import shutil
import warnings
from pathlib import Path

import h5py
import netCDF4
import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from support import COMMAND, assert_same, launch, pantile, refusal, sample, stored, totals, tree

WORDS = np.array(["", "a", 'say "é"', "水\n𝄞", "up\\down", "x" * 9] * 10, dtype=object).reshape(4, 5, 3)
WORDS[2:, :3] = "fill"


def zarr_array(path, cells, dtype, **settings):
    with warnings.catch_warnings(action="ignore"):  # that version 3 has no specification of fixed widths
        zarr.create_array(path, shape=cells.shape, dtype=dtype, **settings)[...] = cells


def dumped(*words, **options):
    return [json.loads(line) for line in pantile("dump", *words, **options).splitlines()]


def cells_of(path):
    return np.asarray(zarr.open_array(path, mode="r")[...]).tolist()


LAYOUTS = {
    "chunks": {"chunks": (2, 3, 2)},
    "shards": {"chunks": (1, 3, 2), "shards": (2, 6, 2), "compressors": [zarr.codecs.GzipCodec()]},
    "transposed": {"chunks": (2, 3, 2), "filters": [zarr.codecs.TransposeCodec(order=(1, 2, 0))], "compressors": None},
    "version 2": {"chunks": (2, 3, 2), "zarr_format": 2, "compressors": numcodecs.Blosc()},
    "version 2 by columns": {"chunks": (2, 3, 2), "zarr_format": 2, "order": "F", "compressors": numcodecs.LZ4()},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [str, "<U9", ">U9", "S12"])
def test_text_of_zarr_is_dumped_and_copied(dtype, layout):
    is_bytes = dtype == "S12"
    cells = np.char.encode(WORDS.astype("U")).astype(dtype) if is_bytes else WORDS
    zarr_array("in.zarr", cells, dtype, fill_value=b"fill" if is_bytes else "fill", **LAYOUTS[layout])
    assert dumped("in.zarr") == WORDS.ravel().tolist()
    pantile("copy", "in.zarr", "out.zarr", "--select", "1::2,:,-2")
    assert cells_of("out.zarr") == cells[1::2, :, -2].tolist()


@pytest.fixture
def stations():
    """Two steps at three stations, with their names as strings and as characters."""
    zarr.create_group("in.zarr")
    zarr_array("in.zarr/u", np.arange(6.0).reshape(2, 3), "f8", dimension_names=["time", "station"])
    zarr_array("in.zarr/station", np.array(["Ås", "Bonn", "Cork"], object), str, dimension_names=["station"])
    codes = np.array([b"AS", b"B\xd6N", b""], "S3").view("S1").reshape(3, 3)
    zarr_array("in.zarr/code", codes, "S1", dimension_names=["station", "letter"])


@pytest.mark.usefixtures("stations")
def test_text_is_listed_verified_and_cut_with_its_group():
    arrays = json.loads(pantile("info", "in.zarr", "--json"))["arrays"]
    assert (arrays["station"]["type"], arrays["code"]["type"]) == ("string", "char")
    assert "code  char (station: 3, letter: 3)" in pantile("info", "in.zarr")
    assert "code: ok, 3 strings" in pantile("verify", "in.zarr")
    pantile("copy", "in.zarr", "out.zarr", "--select", ":,1:", "--tile", "1,1", ranks=3)
    assert cells_of("out.zarr/station") == ["Bonn", "Cork"]
    assert dumped("out.zarr", "--var", "code", ranks=2) == ["BÖN", ""]
    assert_same(cells_of("out.zarr/u"), [[1, 2], [4, 5]])


@pytest.mark.usefixtures("stations")
def test_text_is_refused_where_numbers_are_needed():
    assert "in.zarr/station: it holds text (string)" in refusal("reduce", "max", "in.zarr", "--var", "station")
    assert "'code' of in.zarr holds text" in refusal("bench", "read", "in.zarr", "--var", "code", "--discard")
    assert "text cannot be stored in a .npy" in refusal("copy", "in.zarr", "out.npy", "--var", "code")
    pantile("copy", "in.zarr", "out.zarr")
    assert "whole of a new array" in refusal("copy", "in.zarr", "out.zarr", "--update", "--var", "code")


@pytest.mark.usefixtures("stations")
def test_an_append_compares_static_text_and_refuses_text_with_steps():
    for _ in range(2):
        pantile("copy", "in.zarr", "all.zarr", "--append")
    assert cells_of("all.zarr/station") == ["Ås", "Bonn", "Cork"]
    zarr_array("in.zarr/date", np.array(["May", "June"], object), str, dimension_names=["time"])
    assert "'date' holds text, which cannot be appended" in refusal("copy", "in.zarr", "all.zarr", "--append")
    assert "left out 'date'" in launch(COMMAND, "copy", "in.zarr", "all.zarr", "--append", "--skip-unsupported").stderr
    assert np.shape(cells_of("all.zarr/u")) == (6, 3)
    before = tree("all.zarr")
    shutil.rmtree("in.zarr/date")
    zarr.open_array("in.zarr/station")[1] = "Bern"
    assert "values differ" in refusal("copy", "in.zarr", "all.zarr", "--append", ranks=2)
    assert tree("all.zarr") == before


def test_damaged_text_is_an_error():
    zarr_array("in.zarr", np.array(["one", "two"], object), str, compressors=None)
    pantile("copy", "in.zarr", "out.zarr")
    chunk = Path("in.zarr/c/0")
    good = chunk.read_bytes()
    for bad in [good[:2], good[:6], good[:-1], good + b"x", b"\3" + good[1:], good[:7] + b"\xff" + good[8:]]:
        chunk.write_bytes(bad)
        assert "in.zarr/c/0: tile (0): it does not hold one text for each" in refusal("verify", "in.zarr")
    chunk = Path("out.zarr/c/0")
    chunk.write_bytes(chunk.read_bytes().replace(b"one", b"won"))
    assert "out.zarr/c/0: tile (0): its crc32c checksum" in refusal("verify", "out.zarr", ranks=2)


def test_text_past_the_limit_is_refused():
    zarr.create_array("in.zarr", shape=(2**15, 2**15), chunks=(64, 64), dtype=str)
    assert "limit of 256MiB" in refusal("dump", "in.zarr")
    assert "limit of 256MiB" in refusal("copy", "in.zarr", "out.zarr")


CLASSIC_TYPES = ["i1", "i2", "i4", "f4", "f8"]


def put(group, name, dtype, dimensions, cells=None, fill=None, **attributes):
    variable = group.createVariable(name, dtype, dimensions, fill_value=fill)
    variable.setncatts(attributes)
    variable.set_auto_maskandscale(False)
    variable.set_auto_chartostring(False)
    if cells is not None:
        variable[...] = cells


def characters(*words):
    return np.array([word.encode() for word in words], "S4").view("S1").reshape(-1, 4)


def write_sample(path, form):
    """What xarray decodes, in all the spellings that the form of NetCDF has."""
    modern = form == "NETCDF4"
    types = [*CLASSIC_TYPES, "u1", "u2", "u4", "i8", "u8"] if modern else CLASSIC_TYPES
    attributes = {f"one_{code}": np.array(7.1).astype(code)[()] for code in types}
    attributes |= {f"two_{code}": np.array([1.1, 100]).astype(code) for code in types}
    attributes |= {"text": "Größe 水", "blank": "", "none": np.array([], "f4"), "word": "NaN"}
    odd = {"nan": np.float32("nan"), "range": np.array([-np.inf, np.nan, 1])}
    with netCDF4.Dataset(path, "w", format=form) as root:
        root.setncatts(attributes | odd)
        for name, length in {"time": None, "x": 3, "letter": 4}.items():
            root.createDimension(name, length)
        steps = ("time", "x")
        put(root, "time", "f8", "time", [0.5, 40], units="days since 2000-01-01", calendar="noleap")
        put(root, "x", "S1", ("x", "letter"), characters("Ås", "Bonn", ""), _Encoding="utf-8")
        put(root, "date", "S1", ("time", "letter"), characters("May", "June"))
        put(root, "letter_grade", "S1", (), b"A")
        put(root, "moment", "i4", (), 36, units="hours since 1970-01-01")
        put(
            root,
            "höhe",
            "f4",
            steps,
            [[1, np.nan, 3], [4, 5, 6]],
            np.nan,
            missing_value=np.float32("nan"),
            **attributes,
        )
        put(root, "odd", "f8", "x", [0, 1, 2], **odd)
        put(root, "packed", "i2", steps, [[0, -9, 3], [4, 5, 6]], -9, scale_factor=0.1, add_offset=273.15)
        put(root, "rounded", "f4", "x", [1, 2, 3], least_significant_digit=np.int16(1))
        put(root, "unsigned", "i1", "x", [-1, -2, 0], -1, _Unsigned="true")
        put(root, "missing", "f4", "x", [0, 1e20, 2], missing_value=np.float32(1e20))
        put(root, "flag", "i1", "x", [0, 1, 0], dtype_="bool")
        root["flag"].renameAttribute("dtype_", "dtype")
        put(root, "unwritten", "f4", steps)
        put(root, "unwritten_masked", "i4", "x", fill=5)
        if modern:
            write_modern(root, attributes)


def write_modern(root, attributes):
    root.setncattr("names", ["a", "é"])
    root.createDimension("nothing", None)
    put(root, "empty", "f4", ("nothing", "x"))
    put(root, "no_names", str, "nothing")
    put(root, "title", str, (), np.array("水", object))
    put(root, "large", "u8", "x", np.array([0, 2**64 - 1, 2**63], "u8"), most=np.uint64(2**64 - 1))
    inner = root.createGroup("ocean/deep")
    inner.setncatts(attributes)
    inner.createDimension("name", 2)
    put(inner, "name", str, "name", np.array(["Ås", ""], object))
    put(inner, "owner", str, "name", np.array(["me", "?"], object), "?")
    put(inner, "salt", "f8", ("time", "name"), [[1, 2], [3, 4]], valid_range=np.array([0, 40], "f4"))
    root.createGroup("bare")


def in_xarray(path, **options):
    engine = "zarr" if str(path).endswith(".zarr") else "netcdf4"
    with xr.open_datatree(path, engine=engine, **options) as opened:
        return opened.load()


def assert_identical(path, original, **options):
    """It also warns of nothing that the original does not."""
    with warnings.catch_warnings(record=True, action="always") as known:
        expected = in_xarray(original, **options)
    with warnings.catch_warnings(record=True, action="always") as given:
        got = in_xarray(path, **options)
    assert {str(warning.message) for warning in given} <= {str(warning.message) for warning in known}
    xr.testing.assert_identical(got, expected)


@pytest.mark.parametrize(("form", "ranks"), [("NETCDF3_64BIT_OFFSET", 0), ("NETCDF4", 0), ("NETCDF4", 3)])
def test_netcdf_is_identical_as_zarr(form, ranks):
    write_sample("in.nc", form)
    pantile("copy", "in.nc", "out.zarr", ranks=ranks)
    pantile("copy", "out.zarr", "again.zarr", "--tile", "1,2", ranks=ranks)
    assert_identical("out.zarr", "in.nc")
    assert_identical("again.zarr", "in.nc")
    assert_same(stored("out.zarr/odd"), [0, 1, 2])  # TensorStore takes no bare NaN
    pantile("copy", "out.zarr", "own.nc", "--consolidated", "off")
    assert_identical("own.nc", "in.nc")
    assert_same(stored("out.zarr/höhe"), [[1, np.nan, 3], [4, 5, 6]])


def declarations(group):
    """The types of variables and attributes, and which dimensions are unlimited."""

    def types(node):
        return {key: np.asarray(node.getncattr(key)).dtype for key in node.ncattrs()}

    variables = {
        name: (variable.dtype, types(variable), [dimension.isunlimited() for dimension in variable.get_dims()])
        for name, variable in group.variables.items()
    }
    return types(group), variables, {name: declarations(inner) for name, inner in group.groups.items()}


@pytest.mark.parametrize(("form", "ranks"), [("NETCDF3_64BIT_OFFSET", 0), ("NETCDF4", 0), ("NETCDF4", 3)])
def test_netcdf_returns_from_zarr_as_it_was(form, ranks):
    write_sample("in.nc", form)
    with netCDF4.Dataset("in.nc", "a") as root:
        put(root, "single", "i2", "x", [1, 2, 3], scale_factor=np.float32(0.1), add_offset=np.float32(7))
    pantile("copy", "in.nc", "out.zarr", ranks=ranks)
    pantile("copy", "out.zarr", "back.nc", ranks=ranks)
    assert_identical("back.nc", "in.nc")
    with netCDF4.Dataset("in.nc") as original, netCDF4.Dataset("back.nc") as back:
        assert declarations(back) == declarations(original)


def test_hdf5_without_dimension_scales_gets_the_names_of_libnetcdf():
    with h5py.File("in.h5", "w") as file:
        for name, shape in {"a": (2, 3), "b": (3, 3), "g/c": (3,), "g/h/d": (4, 3), "i/e": (5,), "z": ()}.items():
            file[name] = np.ones(shape)
    pantile("copy", "in.h5", "out.zarr")
    assert_identical("out.zarr", "in.h5")


def test_single_precision_packing_keeps_its_values_but_decodes_as_double():
    with netCDF4.Dataset("in.nc", "w") as root:
        root.createDimension("x", 3)
        put(root, "u", "i2", "x", [1, -9, 3], -9, scale_factor=np.float32(0.1), add_offset=np.float32(7))
    pantile("copy", "in.nc", "out.zarr")
    assert_identical("out.zarr", "in.nc", mask_and_scale=False)
    xr.testing.assert_allclose(in_xarray("out.zarr").u, in_xarray("in.nc").u, rtol=2e-7)
    with warnings.catch_warnings(action="ignore"):
        in_xarray("in.nc").to_zarr("theirs.zarr")
    assert_identical("out.zarr", "theirs.zarr")


def test_public_files_are_identical_both_ways(corpus):
    files = [*corpus.glob("real/*/*.nc"), *corpus.glob("hdf5/netcdf-c/*")]
    files = [file for file in files if "compound" not in file.name and file.name != "ref_hdf5_compat3.nc"]
    assert len(files) == 18
    for file in files:
        for source, target in [(file, "out.zarr"), ("out.zarr", "back.nc")]:
            pantile("copy", source, target, "--overwrite", "--sync", "off")
            assert_identical(target, file)


def test_a_compound_is_listed_and_left_out_only_on_request():
    with h5py.File("in.h5", "w") as file:
        file["pairs"], file["u"] = np.zeros(2, "i4,f8"), [1.0, 2.0]
    assert "pairs  compound (2)" in pantile("info", "in.h5")
    assert "pairs: the type 'compound'" in refusal("copy", "in.h5", "out.zarr")
    assert "left out 'pairs'" in launch(COMMAND, "copy", "in.h5", "out.zarr", "--skip-unsupported").stderr
    assert list(in_xarray("out.zarr").variables) == ["u"]


def test_small_chunks_become_large_tiles_in_one_pass():
    cells = sample("f4", 2000, 8, 64)
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("u", data=cells, chunks=(1, 8, 32))
    counts = totals("copy", "in.h5", "out.zarr")
    assert (counts["passes"], counts["tiles_decoded"]) == (1, 4000)
    assert counts["tiles_encoded"] <= 8
    assert_same(stored("out.zarr/u"), cells)


def test_notes_outlive_an_update():
    write_sample("in.nc", "NETCDF3_64BIT_OFFSET")
    pantile("copy", "in.nc", "out.zarr")
    notes = zarr.open_group("out.zarr").attrs["_nc_pantile"]
    assert (notes["höhe"]["types"]["two_f4"], notes["höhe"]["unlimited"]) == ("float32", 1)
    pantile("consolidate", "out.zarr", "--var", "höhe", "--steps-per-shard", "64")
    assert zarr.open_group("out.zarr").attrs["_nc_pantile"] == notes
    assert "_nc_pantile" not in pantile("info", "out.zarr")


def test_many_small_variables_take_a_few_requests_each():
    with netCDF4.Dataset("in.nc", "w", format="NETCDF3_CLASSIC") as root:
        root.createDimension("x", 3)
        for number in range(100):
            put(root, f"v{number}", "f4", "x", [1, 2, 3] if number % 2 else None)
    assert totals("copy", "in.nc", "out.zarr", "--sync", "off")["requests"] < 700
    assert totals("copy", "out.zarr", "again.zarr", "--sync", "off")["bytes_fetched"] < 4 * len(
        b"".join(tree("out.zarr").values())
    )


@pytest.mark.usefixtures("stations")
def test_text_goes_through_a_bucket(gs):
    pantile("copy", "in.zarr", gs.uri("out.zarr"), ranks=2)
    assert cells_of(gs.download("out.zarr") / "station") == ["Ås", "Bonn", "Cork"]
    assert dumped(gs.uri("out.zarr"), "--var", "code") == ["AS", "BÖN", ""]


@pytest.mark.parametrize("version", [2, 3])
def test_what_xarray_wrote_as_zarr_is_identical_as_netcdf(version):
    times = np.array(["2000-01-01", "NaT", "2000-03-01T12"], "M8[ns]")
    variables = {
        "flag": ("x", [True, False, True]),
        "word": ("x", np.array(["é", "bb", ""])),
        "code": ("x", np.array([b"ab", b"c", b""])),
        "when": ("x", times),
        "span": ("x", times - times[0]),
        "u": ("x", [0.0, np.nan, 2], {"low": np.nan, "list": [1, 2], "words": ["a", "b"], "blank": ""}),
        "zero": ("x", [0, 0, 0]),
    }
    dataset = xr.Dataset(variables, {"x": np.array(["a", "ß", "c"], object), "height": 2.0}, {"title": "水"})
    with warnings.catch_warnings(action="ignore"):
        dataset.to_zarr("in.zarr", zarr_format=version)
    pantile("copy", "in.zarr", "out.nc")
    assert_identical("out.nc", "in.zarr")
