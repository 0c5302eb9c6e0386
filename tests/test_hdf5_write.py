"""HDF5 and NetCDF-4 files that Pantile writes, as other programs read them."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from model import job, job_state
from support import assert_same, pantile, refusal, sample, scenario, through_npy, values

SUFFIXES = pytest.mark.parametrize("suffix", [".nc", ".h5"])
JOURNAL = b"pantile journal1"


def run(name, uri="", ranks=2):
    scenario("test_hdf5_write", name, ranks, env={"TEST_URI": uri})


def tool(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def dumped(path, name):
    """An array's cells by h5dump."""
    tool("h5dump", "-d", name, "-b", "LE", "-o", "dump.bin", path)
    return Path("dump.bin").read_bytes()


def steps_in(path):
    """The steps of tests/mpi/model.h that a file has, all of which must be whole."""
    with h5py.File(path) as file:
        steps = len(file["time"])
        assert_same(file["time"], np.arange(steps))
        for first, name in enumerate("uvw"):
            assert_same(file[name], values(steps + first, 40, 48)[first:])
    if path.endswith(".nc"):
        with netCDF4.Dataset(path) as file:
            assert file.dimensions["time"].isunlimited()
            assert file["time"][:].tolist() == list(range(steps))  # 0 is the fill value, and must not be masked
            assert_same(file["w"][:], values(steps + 2, 40, 48)[2:])
    return steps


def steps_by_pantile(path):
    before = Path(path).read_bytes()
    pantile("copy", path, "back.zarr", "--overwrite", "--sync", "off")
    assert Path(path).read_bytes() == before
    group = zarr.open_group("back.zarr", mode="r")
    steps = group["time"].shape[0]
    assert_same(group["time"][...], np.arange(steps))
    for first, name in enumerate("uvw"):
        assert_same(group[name][...], values(steps + first, 40, 48)[first:])
    return steps


@SUFFIXES
@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.threaded), 4])
def test_steps_are_read_by_others(suffix, ranks):
    path = "run" + suffix
    job("third_step", path, ranks)
    assert steps_in(path) == 3
    assert dumped(path, "u") == values(3, 40, 48).astype("f8").tobytes()
    assert re.search(r"SHUFFLE\s+COMPRESSION DEFLATE", tool("h5dump", "-pH", "-d", "u", path))
    text = tool("ncdump", path)
    assert_same(np.array(re.search(r"\n u =([^;]*)", text)[1].split(","), "f8"), values(3 * 40 * 48))
    if suffix == ".nc":
        assert "time = UNLIMITED ; // (3 currently)" in text
        assert "double u(time, y, x)" in text
        assert tool("ncdump", "-k", path) == "netCDF-4\n"
    else:
        with h5py.File(path) as file:
            assert list(file) == ["time", "u", "v", "w"]
            assert [axis.label for axis in file["u"].dims] == ["time", "y", "x"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "points", "expected"), [("third_step", 20, [2, 3]), ("five_steps_and_back_to_two", 6, [5, 2])]
)
def test_kill_anywhere(name, points, expected):
    job(name, "whole.nc", 4)
    calls, _ = job_state()
    last = np.arange(max(1, calls - points // 2), calls)  # the commit's own
    paths = [f"{point}.nc" for point in np.union1d(np.linspace(1, calls, points - len(last)).astype(int), last)]
    for path in paths:
        job(name, path, 4, status=None, KILL_AT=Path(path).stem)
    left = [steps_by_pantile(path) for path in paths]
    assert [steps for steps, _ in itertools.groupby(left)] == expected
    cut = [JOURNAL in Path(path).read_bytes() for path in paths]
    assert any(cut)
    assert all(steps_in(path) == steps for path, steps, is_cut in zip(paths, left, cut, strict=True) if not is_cut)

    torn = bytearray(Path(paths[cut.index(True)]).read_bytes())  # as if a power cut had lost a part of the journal
    torn[-100] ^= 1
    Path("torn.nc").write_bytes(torn)
    job("one_more_step_each", " ".join([*paths, "torn.nc"]), 3)
    assert [steps_in(path) - 1 for path in paths] == left
    assert steps_in("torn.nc") == expected[0] + 1


def test_outage_in_a_commit():
    run("outage_in_a_commit", "run.nc")
    assert steps_in("run.nc") == 3


def test_full_disk_in_a_commit():
    run("full_disk_in_a_commit", "run.nc")
    assert steps_in("run.nc") > 6


def test_rollback_beside_a_reader():
    run("rollback_beside_a_reader", "run.nc")
    assert steps_in("run.nc") == 6
    assert "dropped" not in tool("ncdump", "-h", "run.nc")


def test_old_chunks_are_not_given_to_others():
    np.save("old.npy", sample("u4", 8, 100))
    np.save("new.npy", values(8, 100).astype("u4") % 7)
    pantile("copy", "old.npy", "run.h5", "--tile", "1,100")
    with h5py.File("run.h5", locking=False, rdcc_nbytes=0) as file:
        cells = file["value"]
        assert_same(cells[0], np.load("old.npy")[0])  # now it has the index
        pantile("copy", "new.npy", "run.h5", "--update")
        assert_same(cells[...], np.load("old.npy"))
    with h5py.File("run.h5") as file:
        assert_same(file["value"][...], np.load("new.npy"))


def test_appending_wastes_little():
    run("three_hundred_steps", "run.nc", ranks=1)
    assert steps_in("run.nc") == 300
    with h5py.File("run.nc") as file:
        cells = sum(file[name].id.get_storage_size() for name in "uvw")
    assert Path("run.nc").stat().st_size < cells + 300 * 1536  # indexes, and old chunks of the time


@SUFFIXES
def test_types_and_codecs(suffix):
    types = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"] + ["f2", "c8", "c16"] * (suffix == ".h5")
    source = xr.Dataset({np.dtype(kind).name: (("y", "x"), sample(kind, 9, 14)) for kind in types})
    source.to_zarr("in.zarr")
    filters = {
        "": [2, 1],
        "--codec zstd:3 --checksum on --endian big": [2, hdf5plugin.ZSTD_ID, 3],
        "--codec gzip:6 --shuffle none": [1],
        "--codec none": [],
    }
    for flags, expected in filters.items():
        pantile("copy", "in.zarr", "out" + suffix, "--overwrite", "--tile", "4,20", *flags.split())
        with h5py.File("out" + suffix) as file:
            creation = file["int32"].id.get_create_plist()
            assert [creation.get_filter(i)[0] for i in range(creation.get_nfilters())] == expected
            assert file["int32"].chunks == (4, 14)
            assert file["int32"].dtype == (">i4" if "big" in flags else "<i4")
            for name in source:
                assert_same(file[name][...], source[name])
                assert file[name].dtype.name == ("int8" if (name, suffix) == ("bool", ".nc") else name)
    if suffix == ".nc":
        xr.testing.assert_identical(xr.load_dataset("out.nc"), source)
        assert xr.load_dataset("out.nc")["bool"].dtype == bool


def test_dimensions_over_several_commits():
    run("dimensions_over_several_commits", "run.nc")
    expected = {
        "u": ("time", "y", "x"),
        "time": ("time",),
        "x": ("x",),
        "y": ("x",),
        "z": ("x",),
        "column": ("z", "x"),
        "pair": ("pair", "x"),
        "nameless": ("dim_2", "dim_2_1", "dim_6"),
        "inner/same": ("x",),
        "inner/other": ("y",),
    }
    arrays = json.loads(pantile("info", "run.nc", "--json"))["arrays"]
    assert {name: tuple(array["dimension_names"]) for name, array in arrays.items()} == expected
    with netCDF4.Dataset("run.nc") as file:
        assert list(file["inner"].dimensions) == ["y"]
        assert file.dimensions["time"].isunlimited()
        for name, dimensions in expected.items():
            assert file[name].dimensions == dimensions
            assert_same(file[name][:], values(*arrays[name]["shape"]))
    with h5py.File("run.nc") as file:
        assert [axis[0].name for axis in file["u"].dims] == ["/time", "/y", "/x"]
        assert h5py.h5ds.is_attached(file["u"].id, file["x"].id, 2)
    assert "double same(x)" in tool("ncdump", "run.nc")
    with netCDF4.Dataset("run.nc", "a") as file:  # and netCDF can go on from there
        file.createDimension("late", 2)
        file.createVariable("more", "f4", ("time", "late"))[3] = 1
    assert_same(through_npy("run.nc", "--var", "u")[:3], values(3, 4, 5))


@SUFFIXES
def test_attributes_fills_and_scalars(suffix):
    run("attributes_fills_and_scalars", "run" + suffix)
    with h5py.File("run" + suffix) as file:
        assert file["part"][...].tolist() == [-7, 1, 2] + [-7] * 7
        assert file["step"][()] == 3
        assert np.isnan(file["unwritten"][()])
        assert [file["part"].attrs[key].dtype for key in ["_FillValue", "range"]] == ["i2", "f4"]
        attributes = dict(file.attrs)
    if suffix == ".nc":
        with netCDF4.Dataset("run.nc") as file:
            attributes = vars(file)
        attributes["grid"] = json.loads(attributes["grid"])
    attributes["tree"] = json.loads(attributes["tree"])
    assert {key: np.asarray(value).tolist() for key, value in attributes.items()} == {
        "title": "Åland",
        "empty": "",
        "names": ["a", "bc"],
        "none": [],
        "huge": 2**64 - 1,
        "mixed": [1, 2.5],
        "tree": {"a": [1, None]},
        "grid": [[1, 2], [3, 4]],
        "flag": True,
        "changed": "twice",
    }


def test_what_netcdf_cannot_hold():
    run("what_netcdf_cannot_hold")
    assert set(xr.load_dataset("run.nc").variables) == {"x", "a"}


@pytest.mark.parametrize("compression", ["zlib", "zstd", "blosc_lz4", None])
def test_append_to_and_rewind_a_file_of_netcdf(compression):
    cells = values(9, 20, 30).astype("f4")
    with netCDF4.Dataset("run.nc", "w") as file:
        for name, length in [("time", None), ("y", 20), ("x", 30)]:
            file.createDimension(name, length)
        u = file.createVariable("u", "f4", ("time", "y", "x"), compression, chunksizes=(4, 20, 16), fill_value=-1)
        u[:] = cells[:5]
    np.save("more.npy", cells[5:])
    pantile("copy", "more.npy", "run.nc", "--append", "--var", "u", ranks=3)
    assert_same(xr.load_dataset("run.nc").u, cells)
    pantile("rewind", "run.nc", 2)
    with netCDF4.Dataset("run.nc", "a") as file:
        assert len(file.dimensions["time"]) == 2
        file["u"][3] = cells[3]
    cells[2] = np.nan
    assert_same(xr.load_dataset("run.nc").u, cells[:4])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"libver": ("v110", "v110")},
        {"userblock_size": 512},
        {"fs_strategy": "page", "fs_persist": True},
        {"fs_strategy": "fsm", "fs_persist": True},
    ],
)
def test_update_a_file_of_h5py(settings):
    cells = values(12, 30).astype("i4")
    with h5py.File("run.h5", "w", **settings) as file:
        for name, compression in [("u", "gzip"), ("raw", None)]:
            file.create_dataset(name, data=cells, chunks=(5, 8), maxshape=(None, 30), compression=compression)
        file["flat"] = cells
        file["u"].attrs.update(odd=np.array([(1, 2.5)], "i1,f4"), one=np.float16([3]), text=np.bytes_("a"))
    run("one_more_attribute", "run.h5", ranks=1)
    np.save("part.npy", -cells[2:11])
    for name in ["u", "raw"]:
        pantile("copy", "part.npy", "run.h5", "--update", "--var", name, "--select", "2:11")
        pantile("copy", "part.npy", "run.h5", "--append", "--var", name)
    assert "not chunked" in refusal("copy", "part.npy", "run.h5", "--update", "--var", "flat", "--select", "2:11")
    with h5py.File("run.h5", "r+") as file:
        assert Path("run.h5").stat().st_size % 4096 == 0 or "page" not in settings.values()
        file["more"] = cells
        for name in ["u", "raw"]:
            assert_same(file[name], np.concatenate([cells[:2], -cells[2:11], cells[11:], -cells[2:11]]))
        kinds = {key: (file["u"].attrs.get_id(key).dtype, file["u"].attrs.get_id(key).shape) for key in file["u"].attrs}
        assert kinds == {"odd": ("i1,f4", (1,)), "one": ("f2", (1,)), "text": ("S1", ()), "note": ("O", ())}


@SUFFIXES
def test_steps_in_a_bucket(s3, suffix):
    job("third_step", s3.uri("run" + suffix), 3)
    assert steps_in(str(s3.download("run" + suffix))) == 3


@SUFFIXES
def test_text_variables(suffix):
    with netCDF4.Dataset("in.nc", "w") as file:
        for name, length in [("time", None), ("station", 2), ("letters", 3)]:
            file.createDimension(name, length)
        file.createVariable("station", "S1", ("station", "letters"))[:] = [[b"a", b"b", b"c"], [b"d", b"", b""]]
        file.createVariable("remark", str, ("time",), fill_value="?")[:] = np.array(["Å", "", "long enough"], "O")
        file.createVariable("title", str, ())[...] = "one"
    pantile("copy", "in.nc", "out" + suffix, ranks=2)
    if suffix == ".nc":
        copy, original = (sorted(tool("ncdump", "-n", "same", path).splitlines()) for path in ["out.nc", "in.nc"])
        assert copy == original
    pantile("rewind", "out" + suffix, 1, "--axis", "time")
    with h5py.File("out" + suffix) as file:
        assert file["station"][...].tobytes() == b"abcd\0\0"
        assert file["remark"].asstr()[...].tolist() == ["Å"]
        assert file["title"].asstr()[()] == "one"


@pytest.mark.parametrize("tile", ["1,512", "1536,1024"])
def test_overwriting_raw_chunks(tile):
    cells = sample("u4", 1536, 1024)
    np.save("old.npy", cells)
    np.save("new.npy", ~cells)
    pantile("copy", "old.npy", "run.h5", "--tile", tile, "--codec", "none", "--sync", "off")
    pantile("copy", "new.npy", "run.h5", "--update", "--sync", "off")
    with h5py.File("run.h5") as file:
        assert_same(file["value"][...], ~cells)


@pytest.mark.parametrize(
    "settings", [{}, {"libver": ("v110", "v110")}, {"fs_strategy": "page"}, {"fs_strategy": "fsm", "fs_persist": True}]
)
def test_overwriting_chunks_that_skipped_a_filter(settings):
    cells = sample("f8", 4, 6)
    with h5py.File("a.h5", "w", **settings) as file:
        u = file.create_dataset("u", cells.shape, "f8", chunks=(2, 6), shuffle=True)
        for row in 0, 2:
            u.id.write_direct_chunk((row, 0), bytes(96), filter_mask=1)
    np.save("new.npy", cells)
    pantile("copy", "new.npy", "a.h5", "--var", "u", "--update")
    with h5py.File("a.h5") as file:
        assert_same(file["u"][...], cells)


@SUFFIXES
def test_one_variable_keeps_its_name_and_attributes(suffix):
    u = xr.DataArray(np.ones((2, 3), "i2"), dims=["time", "x"], attrs={"scale_factor": 0.5})
    u.to_dataset(name="u").to_netcdf("in.nc")
    pantile("copy", "in.nc", f"once{suffix}", "--var", "u")
    for _ in range(2):
        pantile("copy", "in.nc", f"twice{suffix}", "--var", "u", "--append")
    pantile("copy", "in.nc", "bare.zarr", "--var", "u")
    pantile("copy", "bare.zarr", f"nameless{suffix}", "--append")
    for path, name, steps in ("once", "u", 2), ("twice", "u", 4), ("nameless", "value", 2):
        written = xr.load_dataset(path + suffix, engine="netcdf4")
        assert (list(written), written.attrs) == ([name], {})
        assert_same(written[name], np.full((steps, 3), 0.5))


@pytest.mark.parametrize("target", ["all.nc", "all.zarr"])
def test_steps_run_along_the_record_dimension(target):
    cells = sample("f4", 2, 6)
    for part in np.split(cells, 2, axis=1):
        xr.Dataset({"u": (("station", "obs"), part)}).to_netcdf("in.nc", unlimited_dims=["obs"])
        pantile("copy", "in.nc", target, "--append")
    assert_same(xr.load_dataset(target).u, cells)
    if target == "all.nc":
        pantile("rewind", target, "1")
        assert_same(xr.load_dataset(target).u, cells[:, :1])
