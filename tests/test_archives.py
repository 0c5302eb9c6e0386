"""Folders, patterns and lists of files as one dataset, against xarray's concat of the decoded files."""

import json
import os
import re
import shutil
from pathlib import Path

import cftime
import netCDF4
import numpy as np
import pytest
import xarray as xr
from servers import faults
from servers.files import Files
from support import COMMAND, assert_same, launch, pantile, reduction, refusal, sample, scenario, through_npy, totals

CLASSIC = "NETCDF3_64BIT_OFFSET"
DAYS = "days since 2000-01-01"
CFTIME = xr.coders.CFDatetimeCoder(use_cftime=True)


def write(path, times, flavour="NETCDF4", *, time=None, lat=(0, 1, 2, 3, 4), cells=None, u=None, more=None, **storage):
    """A file with u(time, lat, lon), whose cells are returned. `time` and `u` are attributes."""
    times = np.asarray(times)
    if cells is None:
        cells = (sample("f4", len(times), len(lat), 7) + np.arange(len(times))[:, None, None] + times.sum()).astype(
            "f4"
        )
    variables = {
        "time": (
            ("time",),
            times.astype("i4" if times.dtype.kind == "i" else times.dtype),
            {"units": DAYS} | (time or {}),
        ),
        "lat": (("lat",), np.asarray(lat, "f4"), {}),
        "u": (("time", "lat", "lon"), cells, u or {}),
    }
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    with netCDF4.Dataset(path, "w", format=flavour) as file:
        file.setncatts({"title": "run", "history": f"made {path}"})
        for name, (dimensions, values, attributes) in (variables | (more or {})).items():
            for dimension, length in zip(dimensions, values.shape, strict=True):
                if dimension not in file.dimensions:
                    file.createDimension(dimension, None if dimension == "time" else length)
            kind, fill = str if values.dtype == object else values.dtype, attributes.get("_FillValue")
            variable = file.createVariable(name, kind, dimensions, fill_value=fill, **(storage if name == "u" else {}))
            variable.set_auto_maskandscale(False)
            variable.setncatts({key: value for key, value in attributes.items() if key != "_FillValue"})
            variable[...] = values
    return cells


def joined(*paths, along="time"):
    files = [xr.load_dataset(path, decode_times=CFTIME) for path in paths]
    return xr.concat(files, along, data_vars="minimal", coords="minimal", compat="equals", join="exact")


def copied(*words, **options):
    pantile("copy", *words, "out.zarr", "--overwrite", **options)
    return xr.load_dataset("out.zarr", engine="zarr", decode_times=CFTIME)


def info(*words, **options):
    return json.loads(pantile("info", *words, "--json", **options))


@pytest.fixture
def years():
    """Files whose names are out of order, each stored in its own way. Gives their paths in order."""
    write("run/c.nc", range(11), chunksizes=(4, 5, 7), zlib=True)
    write("run/a.nc", range(11, 24), CLASSIC)
    write("run/d.nc", range(24, 25), chunksizes=(8, 2, 4), cells=sample(">f8", 1, 5, 7), endian="big")
    write("run/b.nc4", range(25, 34), chunksizes=(4, 3, 7), cells=sample("i2", 9, 5, 7), fletcher32=True)
    return ["run/c.nc", "run/a.nc", "run/d.nc", "run/b.nc4"]


@pytest.mark.parametrize("ranks", [0, 3])
def test_every_command(years, ranks):
    expected = joined(*years)
    write("run/.hidden.nc", range(3))
    write("run/empty.nc", np.zeros(0, "i4"))
    Path("run/README").write_text("Four years\n")
    Path("run/a.nc.md5").write_text("0123  a.nc\n")
    described = info("run", ranks=ranks)
    assert described["format"] == "archive of 5 files along time"
    assert described["arrays"]["u"]["shape"] == [34, 5, 7]
    assert described["groups"][""]["attributes"] == {"title": "run"}
    xr.testing.assert_equal(copied("run", "--tile", "5,2,3", ranks=ranks), expected)
    assert pantile("dump", "run", "--var", "time", ranks=ranks).split() == [str(day) for day in range(34)]
    pantile("verify", "run", ranks=ranks)
    np.testing.assert_allclose(
        reduction("mean", "run", "--var", "u", "--axis", "time", ranks=ranks), expected.u.mean("time")
    )


@pytest.mark.parametrize("selection", ["::2,::2,::2", "1::3,1::3,3", "3::12", "24", "10:26:5,::4,5:", "5:5"])
def test_steps_jump_over_short_tiles(years, selection):
    expected = eval(f"cells[{selection}]", {"cells": joined(*years).u.values})
    words = ["run", "--var", "u", "--select", selection]
    assert_same(through_npy(*words, ranks=3), expected)
    pantile("verify", *words)
    assert_same(np.array(pantile("dump", *words).split(), "f8"), expected.ravel())
    for axis, ranks in (0, 0), (expected.ndim - 1, 3):
        np.testing.assert_allclose(reduction("sum", *words, "--axis", axis, ranks=ranks), expected.sum(axis))


def test_ways_to_name_files(years):
    expected = joined(*years).u.values
    Path("run/README").write_text("Four years\n")
    names = [Path(path).name for path in years]
    Path("run/plain.txt").write_text("# years\n" + "\n\n".join(f" ./{name} " for name in names))
    Path("windows.txt").write_text("".join(f'"{path}"\r\n' for path in years), "utf-8-sig")
    Path("mixed.txt").write_text("\r\n".join([*years[1:], str(Path(years[0]).resolve())]))
    for words in ["run/"], ["r?n/*"], ["run/[a-d].nc*"], years[::-1], ["run/plain.txt"], ["windows.txt"], ["mixed.txt"]:
        pantile("copy", *words, "run/u.npy", "--var", "u", "--overwrite")
        assert_same(np.load("run/u.npy"), expected)
    assert float(pantile("reduce", "max", *years, "--var", "u", ranks=2)) == expected.max()
    shutil.copy("run/a.nc", "run/[a-d].nc")
    assert info("run/[a-d].nc")["format"].startswith("netcdf 3")
    assert "no NetCDF, HDF5 or Parquet file matches" in refusal("info", "run/*.h5", ranks=2)
    assert "there is no file run/e.nc" in refusal("info", "run/a.nc", "run/e.nc", ranks=2)
    assert "run/README is not a NetCDF" in refusal("info", "run/a.nc", "run/README")
    assert "overlaps run/d.nc" in refusal("copy", *years, "run/d.nc", "--overwrite", status=2)
    Path("run/[a-d].nc").write_bytes(b"")
    assert "run/[a-d].nc is not a NetCDF" in refusal("info", "run")


def test_in_a_bucket(years, bucket):
    for path in years:
        bucket.put(path, Path(path).read_bytes())
    for words in [bucket.uri("run")], [bucket.uri("r*/*.nc*")], map(bucket.uri, years):
        xr.testing.assert_equal(copied(*words, ranks=2), joined(*years))


def test_lists_over_http(years, serve):
    url = serve(Files()).url
    Path("run/list.txt").write_text(f"a.nc\n/run/b.nc4\n{url}/run/%63.nc\nd.nc\n")
    for words in [f"{url}/run/list.txt"], [f"{url}/{path}" for path in years]:
        xr.testing.assert_equal(copied(*words, ranks=2), joined(*years))
    assert "one file system, bucket or server" in refusal("info", f"{url}/run/a.nc", "run/c.nc")


def test_hundreds_of_files_with_few_descriptors():
    cells = [write(f"run/{day}.nc", [day], CLASSIC if day % 3 == 0 else "NETCDF4") for day in range(200)]
    launch("sh", "-c", 'ulimit -n 64 && exec "$@"', "sh", COMMAND, "copy", "run", "u.npy", "--var", "u")
    assert_same(np.load("u.npy"), np.concatenate(cells))


def test_alike_members_keep_stored_values_and_are_fetched_once():
    packing = {"scale_factor": 0.5, "_FillValue": np.int16(-1), "units": "K"}
    cells = [sample("i2", 50, 5, 2000), sample("i2", 30, 5, 2000)]
    for first, own in zip([0, 50], cells, strict=True):
        attributes = packing | {"actual_range": [first, 99]}
        write(f"run/{first}.nc", first + np.arange(len(own)), cells=own, u=attributes, chunksizes=(7, 5, 2000))
    described = info("run")["arrays"]["u"]
    assert (described["type"], described["tile"], described["attributes"]) == ("int16", [7, 5, 2000], packing)
    assert_same(through_npy("run", "--var", "u"), np.concatenate(cells))
    assert totals("verify", "run", "--var", "u", ranks=2)["tiles_decoded"] == 8 + 5


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_packing_that_differs(real):
    cells = sample("i2", 6, 5, 7)
    first, second = cells.flat[3], cells.flat[50]
    packings = [
        {"scale_factor": real(0.01), "add_offset": real(477.65), "_FillValue": first, "valid_range": [0, 9]},
        {"scale_factor": real(0.3), "add_offset": real(-1), "missing_value": second, "valid_range": [0, 9]},
        {
            "scale_factor": real(2),
            "add_offset": real(0),
            "_Unsigned": "true",
            "_FillValue": second,
            "valid_range": [0, 9],
        },
    ]
    for year, packing in enumerate(packings):
        write(f"run/{year}.nc", 6 * year + np.arange(6), CLASSIC if year else "NETCDF4", cells=cells, u=packing)
    expected = joined(*sorted(Path("run").iterdir()))
    described = info("run")["arrays"]["u"]
    assert (described["type"], described["attributes"]) == (real.__name__, {"_FillValue": "NaN"})
    xr.testing.assert_equal(copied("run", ranks=2), expected)
    assert int(pantile("reduce", "count", "run", "--var", "u")) == expected.u.count() == 3 * cells.size - 3


@pytest.mark.parametrize(
    ("calendars", "units", "exact"),
    [
        ((None, "gregorian"), ("hours since 1800-1-1 00:00:0.0", "days since 1990-01-01T00:00:00Z"), True),
        (("Standard", None), ("hours since 1-1-1 00:00:0.0", "hours since 1800-01-01"), True),
        (("standard",) * 2, ("days since 1582-10-04", "days since 1582-12-15"), True),
        (("proleptic_gregorian",) * 2, ("days since 1500-02-01", "days since 2100-03-01"), True),
        (("standard", "proleptic_gregorian"), ("hours since 1800-01-01", "days since 2000-03-01"), True),
        (("julian",) * 2, ("days since 1500-02-01", "days since 2100-03-01"), True),
        (("noleap", "365_day"), ("days since 0000-01-01", "days since 2000-03-01"), True),
        (("366_day", "all_leap"), ("days since 1999-02-29", "days since 2101-03-01"), True),
        (("360_day",) * 2, ("seconds since 1850-02-30", "days since 2000-12-30"), True),
        ((None, None), ("minutes since 2000-01-01 00:00:00 -06:00", "hours since 2000-02-01 12:30:00+05:30"), True),
        ((None, None), ("days since 2000-01-01", "hours since 2000-02-01 06:00"), False),
    ],
)
def test_origins_of_time(calendars, units, exact):
    steps, expected, kind = np.array([0, 3, 6], "i4"), [], calendars[0] or "standard"
    for name, calendar, own in zip("ba", calendars, units, strict=True):
        time = {"units": own} | ({"calendar": calendar} if calendar else {})
        more = {"bounds": (("time", "two"), np.stack([steps, steps + 3], 1), {}), "issued": (("time",), steps, time)}
        write(f"run/{name}.nc", steps, time=time | {"bounds": "bounds"}, more=more)
        expected += list(cftime.date2num(cftime.num2date([0, 3, 6, 9], own, kind), units[0], kind)[None])
    arrays = info("run")["arrays"]
    assert (arrays["time"]["type"], arrays["time"]["attributes"]["units"]) == (
        "int64" if exact else "float64",
        units[0],
    )
    for name, part in ("time", ":"), ("issued", ":"), ("bounds", ":,1"):
        wanted = [own[1:] if name == "bounds" else own[:-1] for own in expected]
        assert_same(through_npy("run", "--var", name, "--select", part), np.concatenate(wanted))


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"times": [2, 3]}, "overlap or repeat"),
        ({"times": [0.5]}, "overlap or repeat"),
        ({"times": [24, 48], "time": {"units": "hours since 2000-01-02"}}, "overlap or repeat"),
        ({"times": [9, 8]}, "rises in one and falls"),
        ({"time": {"calendar": "noleap"}}, "calendars of 'time' differ"),
        ({"time": {"calendar": "proleptic_gregorian", "units": "days since 1500-01-01"}}, "calendars of 'time' differ"),
        ({"time": {"units": "months since 2001-01-01"}}, "months and years have no one length"),
        ({"time": {"units": "days since 2001-02-29"}}, "no unit of time since a date"),
        ({"time": {"units": "days"}}, "units of 'time' differ"),
        ({"u": {"units": "degC"}}, "units of 'u' differ"),
        ({"lat": (0, 1, 2)}, "dimensions of 'lat' differ: (lat: 5) and (lat: 3)"),
        ({"lat": (4, 3, 2, 1, 0)}, "values of 'lat' differ"),
    ],
)
def test_what_cannot_be_joined(second, words):
    write("run/a.nc", range(3))
    write("run/b.nc", flavour=CLASSIC, **({"times": [5, 6]} | second))
    message = refusal("info", "run", ranks=2 if "lat" in second else 0)
    assert "cannot join run/a.nc and run/b.nc" in message
    assert words in message


@pytest.mark.parametrize(
    ("times", "words"), [([5, 7, 6], "monotonic"), ([5, 5], "monotonic"), ([5, np.nan], "missing")]
)
def test_a_bad_coordinate(times, words):
    write("run/a.nc", range(3))
    write("run/b.nc", times)
    message = refusal("info", "run")
    assert "run/b.nc" in message
    assert words in message


def test_variables_that_files_do_not_share():
    for name, times in ("a", [0, 1]), ("b", [2]):
        more = {
            f"only_{name}": (("time",), np.asarray(times), {}),
            "mask": (("lat",), np.full(5, times[0]), {}),
            "depth": (("many",), np.full(40000, times[0]), {}),
            "area": (("many",), np.arange(40000), {}),
        }
        write(f"run/{name}.nc", times, more=more)
    arrays = info("run", ranks=2)["arrays"]
    assert arrays["only_a"]["unreadable"] == "'only_a' is in run/a.nc, but not in run/b.nc"
    assert arrays["only_b"]["unreadable"] == "'only_b' is in run/b.nc, but not in run/a.nc"
    assert "values of 'mask' differ" in arrays["mask"]["unreadable"]
    assert "run/a.nc and run/b.nc: the values of 'depth' differ" in refusal("verify", "run", "--var", "depth", ranks=2)
    assert_same(through_npy("run", "--var", "area"), np.arange(40000))


def test_a_falling_coordinate_on_an_inner_axis_with_text():
    for name, lat in ("a", [3, 2, 1]), ("b", [9, 8, 7, 6, 5]):
        labels = np.array([[f"{day}-{place}" * place for place in lat] for day in range(4)], object)
        write(f"run/{name}.nc", range(4), lat=lat, chunksizes=(3, 2, 7), more={"label": (("time", "lat"), labels, {})})
    xr.testing.assert_equal(copied("run", "--concat", "lat", ranks=3), joined("run/b.nc", "run/a.nc", along="lat"))
    assert "no coordinate 'lon'" in refusal("info", "run", "--concat", "lon")


def test_without_a_record_dimension():
    for day in range(2):
        xr.Dataset({"u": ("time", [day + 0.5])}, {"time": [day]}).to_netcdf(f"{day}.nc")
    assert "--concat NAME" in refusal("info", "*.nc")
    assert pantile("dump", "*.nc", "--var", "u", "--concat", "time").split() == ["0.5", "1.5"]


@pytest.mark.parametrize("fills", [(-1, -1), (-1, -2)])
def test_chunks_that_were_never_written(fills):
    for year, fill in enumerate(fills):
        write(f"{year}.nc", 5 * year + np.arange(5))
        with netCDF4.Dataset(f"{year}.nc", "a") as file:
            file.createVariable("v", "i2", ("time", "lat"), fill_value=fill, chunksizes=(2, 3))[2, :2] = [-2, 7]
    pantile("copy", "?.nc", "joined.nc", ranks=2)
    xr.testing.assert_equal(xr.load_dataset("joined.nc", decode_times=CFTIME), joined("0.nc", "1.nc"))


def test_a_reanalysis_cut_into_seasons(corpus):
    folder = corpus / "real" / "ncep-reanalysis1"
    whole = xr.load_dataset(folder / "skt.sfc.mon.ltm.1991-2020.nc", decode_cf=False)
    for name, months in ("c", slice(5)), ("a", slice(5, 6)), ("b", slice(6, 12)):
        whole.isel(time=months).drop_encoding().to_netcdf(f"{name}.nc", unlimited_dims="time")
    mean = reduction("mean", "?.nc", "--var", "skt", "--axis", "time", ranks=3)
    np.testing.assert_allclose(mean, whole.skt.astype("f8").mean("time"), rtol=1e-6)
    assert "overlap or repeat" in refusal("info", folder, "--concat", "time")


@pytest.mark.parametrize(
    ("spellings", "others"),
    [
        (["m s-1", "m/s", "meters / second", "s**-1 m", "m.s^-1"], ["ms-1", "m s", "cm/s", "m/s2", "m/S", "10 m/s"]),
        (["K", "Kelvin", "degK"], ["k", "degC", "K2", ""]),
        (["W m-2 K-1", "W/m2/K"], ["W/m2 K", "W/(m2"]),
        (["kg kg-1", "kg/kg"], ["1", "mol mol-1", "g/kg"]),
        (["hPa", "millibars", "mbar"], ["Pa", "Mbar"]),
        (["s-1", "1/s"], ["s", "/"]),
    ],
)
def test_units_in_other_spellings(spellings, others):
    for year, units in enumerate(spellings):
        write(f"run/{year}.nc", [year], u={"units": units})
    assert info("run")["arrays"]["u"]["attributes"] == {"units": spellings[0]}
    for units in others:
        write("run/9.nc", [9], u={"units": units})
        assert "units of 'u' differ" in refusal("info", "run")


@pytest.mark.parametrize(
    ("key", "cells", "meanings"),
    [("positive", [1.0], ["up", "down"]), ("_Encoding", [b"a"], ["latin-1", "utf-8"])],
)
def test_meanings_that_differ_between_later_files(key, cells, meanings):
    for year, attributes in enumerate([{}, {key: meanings[0]}, {key: meanings[1]}]):
        write(f"run/{year}.nc", [year], more={"z": (("time",), np.array(cells), {})})
        with netCDF4.Dataset(f"run/{year}.nc", "a") as file:
            file["z"].setncatts(attributes)
    assert f"run/1.nc and run/2.nc: the attribute {key} of 'z' differs" in refusal("info", "run")


def test_enums_must_agree():
    for year, labels in enumerate([{"dry": 0, "wet": 1}, {"wet": 1, "dry": 0}, {"wet": 0, "dry": 1}]):
        write(f"{year}.nc", [year])
        with netCDF4.Dataset(f"{year}.nc", "a") as file:
            file.createVariable("soil", file.createEnumType("u1", "kind", labels), "time", fill_value=0)[:] = [1]
    assert pantile("dump", "0.nc", "1.nc", "--var", "soil") == "1 1\n"
    assert "the enum of 'soil' differs" in refusal("info", "0.nc", "2.nc", ranks=2)


def test_a_group_with_times_of_its_own():
    for year, times in enumerate([[5, 6], [7, 8], [8, 9]]):
        write(f"{year}.nc", [2 * year, 2 * year + 1])
        with netCDF4.Dataset(f"{year}.nc", "a") as file:
            file.createGroup("ice").createDimension("time", None)
            file["ice"].createVariable("time", "i4", "time")[:] = times
    assert pantile("dump", "0.nc", "1.nc", "--var", "ice/time") == "5 6 7 8\n"
    assert "2.nc cannot be joined: its values of 'ice/time'" in refusal("info", ".", ranks=2)


@pytest.mark.parametrize("flavour", ["NETCDF4", CLASSIC])
def test_a_file_that_changes_fails_the_next_read(flavour):
    ones = np.ones((1, 5, 7), "f4")
    write("run/a.nc", [0], flavour, cells=ones)
    write("run/b.nc", [1], flavour, cells=ones)
    write("new.nc", [1], flavour, cells=2 * ones)
    scenario("test_hdf5_host", "changed_member", 1)


def test_a_file_that_changes_on_a_server(serve):
    for name, times in {"a.nc": [0], "b.nc": [1], "new.nc": [1]}.items():
        write(name, times, CLASSIC)
    web = serve(Files())
    web.on("b.nc", faults.after(lambda: shutil.copy("new.nc", "b.nc") and os.utime("b.nc", (1, 1))), times=1, skip=1)
    assert re.search("b.nc.*(changed|replaced)", refusal("verify", f"{web.url}/a.nc", f"{web.url}/b.nc"))
