"""xarray's engine "pantile", against xarray's own engines."""

import pickle
import warnings

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import assert_same, sample
from support import pantile as command

import pantile


@pytest.fixture
def weather():
    cells = np.round(sample("f4", 6, 5, 4) * 10 + 280)
    cells[1, 2] = np.nan
    dataset = xr.Dataset(
        {
            "air": (("time", "y", "x"), cells, {"units": "K", "levels": np.array([1, 2], "i2")}),
            "land": (("y", "x"), sample("?", 5, 4)),
            "station": ("x", np.array(["a", "é", "", "long name"], object)),
            "code": ("x", np.array([b"ab", b"c", b"", b"de"])),
            "height": 2.0,
        },
        {"time": pd.date_range("2000-01-01", periods=6), "x": np.arange(4.0), "lat": ("y", np.arange(5.0))},
        {"title": "weather"},
    )
    dataset["air"].encoding = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}
    return dataset


@pytest.mark.parametrize(
    ("name", "form"), [("a.nc", "NETCDF4"), ("a.nc", "NETCDF3_64BIT"), ("a.zarr", 2), ("a.zarr", 3)]
)
def test_it_sees_what_xarrays_own_engines_see(weather, name, form):
    if name == "a.nc":
        weather.to_netcdf(name, format=form, engine="netcdf4", unlimited_dims=["time"])
    else:
        weather.to_zarr(name, zarr_format=form)
    for decoding in [{}, {"decode_cf": False}, {"decode_times": False, "drop_variables": "land"}]:
        with xr.open_dataset(name, engine="pantile", **decoding) as ours, xr.open_dataset(name, **decoding) as theirs:
            xr.testing.assert_identical(ours, theirs)
            assert ours["air"].dtype == theirs["air"].dtype
    xr.open_dataset(name, engine="pantile").to_netcdf("again.nc")
    xr.testing.assert_identical(xr.load_dataset("again.nc"), xr.load_dataset(name))


def test_real_files(corpus):
    paths = sorted(corpus.glob("real/*/*.nc"))
    assert paths
    for path in paths:
        with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
            ours, theirs = xr.load_datatree(path, engine="pantile"), xr.load_datatree(path, engine="netcdf4")
        xr.testing.assert_identical(ours, theirs)


def test_formats_that_xarray_lacks_or_that_name_no_axes(small):
    command("copy", "small.npy", "small.tiledb")
    with h5py.File("small.h5", "w") as file:
        file["value"], file["row"], file["pairs"] = small, small[0], np.zeros(2, "i4,f4")
    for name in ["small.npy", "small.zarr", "small.tiledb"]:
        assert_same(xr.open_dataset(name, engine="pantile")["value"], small)
    with pytest.warns(xr.SerializationWarning, match="'pairs' is left out.*compound"):
        opened = xr.open_dataset("small.h5", engine="pantile")
    assert (opened["value"].dims, opened["row"].dims) == (("dim_64", "dim_64_2"), ("dim_64",))


def test_it_is_lazy_and_indexes_as_xarray_does(weather):
    weather[["air"]].to_zarr("a.zarr", encoding={"air": {"chunks": (1, 5, 4)}})
    context = pantile.open("a.zarr", requests=7).context
    air = xr.open_dataset("a.zarr", engine="pantile", options={"requests": 7}, cache=False)["air"]
    before = context.counter("tiles_decoded")
    assert before < 6
    assert_same(air[2], weather["air"][2])
    assert context.counter("tiles_decoded") == before + 1
    points = xr.DataArray([3, 0], dims="point")
    for key in [(1, slice(None), [2, -1]), ([4, 0], [1, 1], slice(None, None, -2)), (..., points, points), slice(0)]:
        xr.testing.assert_identical(air[key], weather["air"][key])


def test_chunks_follow_the_storage_and_survive_pickling(small, monkeypatch):
    with xr.open_dataset("small.zarr", engine="pantile", chunks={}) as dataset:
        assert dataset["value"].chunks == ((32, 32), (32, 32))
        pickled = pickle.dumps(dataset)
    with pantile.open("small.zarr", "r+") as grown:
        grown.array.resize((70, 64))
    monkeypatch.chdir("/")
    assert_same(pickle.loads(pickled)["value"][::-1].compute(), small[::-1])


def test_groups(weather):
    tree = xr.DataTree.from_dict({"/": weather[["height"]], "a/b": weather[["air"]], "ab": weather[["land"]]})
    tree.to_netcdf("a.nc")
    with xr.open_datatree("a.nc", engine="pantile") as opened:
        xr.testing.assert_identical(opened, tree)
    assert list(xr.open_groups("a.nc", engine="pantile", group="/a")) == ["/", "/b"]
    xr.testing.assert_identical(xr.open_dataset("a.nc", engine="pantile", group="a/b"), weather[["air"]])
    with pytest.raises(KeyError, match="no group 'c'"):
        xr.open_dataset("a.nc", engine="pantile", group="c")


def test_an_archive_in_a_bucket(weather, s3):
    for part in range(2):
        weather[["air"]].isel(time=slice(3 * part, 3 * part + 3)).to_netcdf(f"{part}.nc", unlimited_dims=["time"])
        s3.upload(f"{part}.nc")
    xr.testing.assert_equal(xr.open_dataset(s3.uri("*.nc"), engine="pantile"), weather[["air"]])
