"""The Python package without MPI: datasets, attributes, steps, history, reductions, errors, threads."""

import copy
import io
import os
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import tiledb
import xarray as xr
import zarr
from support import ROOT, assert_same, launch, sample, stored

import pantile
from pantile import _library


def test_the_table_of_calls_is_the_headers():
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "mpi/include/pantile.h").read_text(), flags=re.DOTALL)

    def letter(declared):
        if "*" in declared:
            return "s" if re.fullmatch(r"\s*const char \*\w*", declared) else "p"
        return {"int64_t": "l", "double": "d", "void": "v"}.get(declared.split()[0], "i")

    declared = {
        name: letter(result) + "".join(letter(one) for one in arguments.split(",") if one != "void")
        for result, name, arguments in re.findall(r"^(\w[\w *]*?)pantile_(\w+)\(([^;]*)\);", header, re.MULTILINE)
    }
    bound = _library.LOCAL | _library.COLLECTIVE
    assert {name for name in bound if declared.get(name) != bound[name]} == {"python_init"}
    assert set(_library.ERRORS) == set(map(int, re.findall(r"PANTILE_E_\w+ = (\d+)", header)))
    for code, dtype in _library.DTYPES.items():
        assert _library._declare(_library._LIBRARY, "type_name", "si")(code).decode() == dtype.name


def read_independently(name):
    if name.endswith(".zarr"):
        return xr.open_zarr(name, chunks=None)["u"].values
    if name.endswith(".tiledb"):
        with tiledb.open(os.path.abspath(name)) as array:
            return array.multi_index[:]["u"]
    with h5py.File(name) if name.endswith(".h5") else netCDF4.Dataset(name) as file:
        return file["u"][:]


@pytest.mark.parametrize("name", ["a.zarr", "a.nc", "a.h5", "a.tiledb"])
def test_steps_and_a_restart(name):
    cells = sample("f4", 5, 6, 7)
    with pantile.open(Path(name), "a", sync=False) as dataset:
        u = dataset.create_array("u", (0, 6, 7), "f4", dims=("time", "y", "x"))
        u.append(cells[0])
        dataset.commit()
        u.append(cells[1:3].astype("f8"))
    with pantile.open(name, "a", sync=False) as dataset:
        u = dataset["u"]
        assert (u.shape, u.dims, u.dtype, u.name) == ((3, 6, 7), ("time", "y", "x"), "f4", "u")
        u.append(cells[4])
        dataset.rollback()
        u.append(cells[3:])
    assert_same(read_independently(name), cells)


@pytest.mark.parametrize("dtype", list(_library.DTYPES.values()), ids=str)
def test_every_type(dtype):
    with pantile.open("a.zarr", "x", sync=False) as dataset:
        array = dataset.create_array(None, data=sample(dtype, 9).astype(dtype.newbyteorder(">")))
        array.resize(10)
        assert type(array.fill_value) is dtype.type
        assert_same(array[9], array.fill_value)
    np.testing.assert_array_equal(stored("a.zarr")[:9], sample(dtype, 9), strict=True)
    np.testing.assert_array_equal(pantile.open("a.zarr").array[:9], sample(dtype, 9), strict=True)


@pytest.mark.parametrize(
    ("dtype", "marker", "values"),
    [("i8", -(2**63) + 2, np.uint64(2**62 + 1)), ("i2", -9999, np.uint8(3)), ("f8", 1e20, np.float32(3))],
)
def test_masked_cells_become_the_marker_whatever_their_type(dtype, marker, values):
    with pantile.open("a.zarr", "w", sync=False) as dataset:
        array = dataset.create_array(None, 3, dtype)
        array.attrs["_FillValue"] = marker
        array[:2] = np.ma.array([values] * 2, mask=[False, True])
        array[2] = np.ma.masked
    assert stored("a.zarr").tolist() == [values.item(), marker, marker]


def test_no_integer_wraps_or_is_rounded():
    with pantile.open("a.zarr", "w", sync=False) as dataset:
        array = dataset.create_array("u", data=[2**64 - 1, 1], dtype="u8")
        wide = np.array([-1, 1])
        for value in [np.float64(-1), list(wide), [wide], np.ma.array(wide, mask=[0, 1]), wide.astype("g"), [2**64, 1]]:
            with pytest.raises(OverflowError, match="out of range for uint64"):
                array[:] = value
        with pytest.raises(OverflowError, match="fit 64 bits"):
            dataset.attrs["seeds"] = [2**64 + 1]
        assert dataset.create_array("c", 1, "c8", fill=1 + 2j)[0] == 1 + 2j
    assert stored("a.zarr/u").tolist() == [2**64 - 1, 1]


def test_an_array_that_was_rolled_back_is_not_taken_for_the_root():
    with pantile.open("a.zarr", "w", sync=False) as dataset:
        dataset.commit()
        array = dataset.create_array("u", 3)
        dataset.rollback()
        for action in [lambda: array.attrs.update(units="K"), lambda: array.shape, lambda: array[:]]:
            with pytest.raises(RuntimeError, match="rollback"):
                action()
        assert "rolled back" in repr(array)


def test_groups_are_mappings():
    with pantile.open("a.zarr", "w", sync=False) as dataset:
        assert (list(dataset), dict(dataset.attrs)) == ([], {})
        ocean = dataset.create_group("ocean")
        ocean.create_array("deep/ü", 3, tile=2, shard=4)
        dataset.create_array("t", data=[1, 2])
        assert (list(dataset), list(ocean), len(ocean["deep"])) == (["t", "ocean"], ["deep"], 1)
        assert ("ocean/deep/ü" in dataset, "t" in ocean, "/t" in ocean) == (True, False, True)
        assert (ocean["deep/ü"].tile, ocean["deep/ü"].shard) == ((2,), (4,))
        assert dataset["ocean"] == ocean
        with pytest.raises(KeyError, match="has no array 'v'; it has"):
            dataset["v"]
        assert dataset.get("v") is None
    assert zarr.open_group("a.zarr")["ocean/deep/ü"].shape == (3,)


def test_attributes():
    plain = {"text": 'é\n"', "list": [1, 2.5], "nested": {"a": [None, True]}, "big": 2**64 - 1, "none": None}
    with pantile.open("a.zarr", "w", sync=False) as dataset:
        dataset.attrs.update(plain, gone=1, grid=np.eye(2), flag=np.True_)
        del dataset.attrs["gone"]
        with pytest.raises(KeyError):
            del dataset.attrs["gone"]
        with pytest.raises(TypeError, match="cannot hold set"):
            dataset.attrs["set"] = {1}
    plain |= {"grid": [[1, 0], [0, 1]], "flag": True}
    assert dict(pantile.open("a.zarr").attrs) == plain == dict(zarr.open_group("a.zarr").attrs)


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_numbers_in_attributes_keep_their_type(name):
    typed = {"scale_factor": np.float32(0.1), "valid_range": np.array([1, 200], "u1")}
    with pantile.open(name, "w", sync=False) as dataset:
        dataset.create_array("u", 2, "i2", dims=["x"]).attrs.update(typed)
    for key, value in typed.items():
        np.testing.assert_array_equal(pantile.open(name)["u"].attrs[key], value, strict=True)
        if name == "a.nc":
            with netCDF4.Dataset(name) as file:
                np.testing.assert_array_equal(file["u"].getncattr(key), value, strict=True)


def test_text():
    letters = np.array([[b"a", b"\xe9", b""], [b"\xc3", b"\xa9", b'"']])
    with netCDF4.Dataset("a.nc", "w") as file:
        for name, length in [("n", 2), ("width", 3)]:
            file.createDimension(name, length)
        file.createVariable("letters", "S1", ("n", "width"))[:] = letters
        file.createVariable("names", str, ("n",))[:] = np.array(["one\ntwo", "é\u2028"], object)
    dataset = pantile.open("a.nc")
    np.testing.assert_array_equal(dataset["letters"][...], letters, strict=True)
    np.testing.assert_array_equal(dataset["letters"].view[:, 1].read(), letters[:, 1], strict=True)
    assert dataset["names"][::-1].tolist() == ["é\u2028", "one\ntwo"]


def test_reductions_conditions_and_copies():
    cells, land = sample("f8", 6, 8), np.arange(8) % 3 == 0
    cells[2, 1] = np.nan
    with pantile.open("a.zarr", "w", sync=False) as dataset:
        dataset.create_array("u", data=cells, dims=("time", "x"), tile=(2, 4)).attrs["units"] = "K"
        dataset.create_array("land", data=land, dims=["x"])
    with pantile.open("a.zarr") as dataset, pantile.open("b.zarr", "w", sync=False) as results:
        u, expected = dataset["u"], xr.DataArray(cells, dims=("time", "x"))
        for name in ["sum", "mean", "min", "max", "count", "var", "std"]:
            np.testing.assert_allclose(getattr(u, name)("time"), getattr(expected, name)("time"))
            np.testing.assert_allclose(getattr(u, name)((0, -1)), getattr(expected, name)())
        np.testing.assert_allclose(u.std(1, ddof=1), expected.std("x", ddof=1))
        sea = u.where("land == 0 and value > 0")
        assert_same(sea[::-1, [1, 3]], np.where(~land & (cells > 0), cells, np.nan)[::-1, [1, 3]])
        results.copy(sea.reduce("count", "time"), "count")
        results.copy(u.view[1::2], "odd", codec="gzip")
        with u.tiles() as tiles:
            assert [np.array_equal(tile, cells[place], equal_nan=True) for place, tile in tiles] == [True] * 6
    written = xr.open_zarr("b.zarr", chunks=None)
    assert_same(written["count"], (~land & (cells > 0)).sum(0))
    assert_same(written["odd"], cells[1::2])
    assert written["odd"].attrs == {"units": "K"}


def test_history():
    with pantile.open("a.tiledb", "w", sync=False) as dataset:
        u = dataset.create_array("u", data=np.zeros(4))
        dataset.commit()
        u[1:3] = 1
        dataset.commit()
        first, _ = dataset.history()
    for at in [
        first["time"],
        np.datetime64(first["time"] * 10**6, "ns"),
        datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=first["time"]),
    ]:
        assert pantile.open("a.tiledb", at=at)["u"][:].tolist() == [0, 0, 0, 0]
    with pantile.open("a.tiledb", "r+", sync=False) as dataset:
        assert dataset.consolidate(mode="fragments")
        assert dataset.vacuum(older_than=timedelta(hours=1))
    assert len(pantile.open("a.tiledb").history()) == 1
    assert read_independently("a.tiledb").tolist() == [0, 1, 1, 0]


def test_background_output_rewind_and_repack():
    with pantile.open("a.zarr", "w", sync=False, background=True) as dataset:
        u = dataset.create_array("u", (0, 300), "i4", dims=("time", "x"))
        for step in range(6):
            u.append(np.full(300, step))
            dataset.commit()
        dataset.wait()
        assert dataset.pending() == 0
        dataset.rewind(4, "time")
        u.repack(steps_per_shard=4)
        assert u.shard[0] == 4
    assert stored("a.zarr/u")[:, 0].tolist() == [0, 1, 2, 3]


def test_a_bucket(s3):
    with pantile.open(s3.uri("a.zarr"), "w") as dataset:
        dataset.create_array(None, data=sample("f4", 50, 50))
    assert_same(stored(s3.download("a.zarr")), sample("f4", 50, 50))


def test_a_list_of_files_is_an_archive():
    for year in range(2):
        xr.Dataset({"u": ("time", [year] * 2)}, {"time": [2 * year, 2 * year + 1]}).to_netcdf(f"{year}.nc")
    assert pantile.open([Path("1.nc"), "0.nc"], concat="time")["u"][:].tolist() == [0, 0, 1, 1]


def create(*arguments):
    with pantile.open("b.zarr", "w") as dataset:
        dataset.create_array("u", *arguments)


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: pantile.open("none.zarr"), FileNotFoundError, "no dataset"),
        (lambda: pantile.open("small.zarr", "x"), FileExistsError, "already exists"),
        (lambda: pantile.open("small.zarr", "rw"), ValueError, "mode must be"),
        (lambda: pantile.open("small.zarr\0x"), ValueError, "NUL"),
        (lambda: pantile.open("small.zarr", memroy="1G"), ValueError, "nearest is 'memory'"),
        (lambda: pantile.open("small.zarr", memory=1000).array[:], MemoryError, "budget"),
        (lambda: pantile.open("small.zarr").array.resize((1, 1)), PermissionError, "reading only"),
        (lambda: pantile.open("small.zarr").array.mean("depth"), ValueError, "no axis 'depth'"),
        (lambda: pantile.open("small.zarr").array.where("value >"), ValueError, "value >"),
        (lambda: pantile.open("small.zarr").history(), NotImplementedError, "history"),
        (lambda: pantile.open("small.zarr", chunks=(1, 1)), ValueError, "called 'tile'"),
        (lambda: pantile.open(io.BytesIO(b"small.zarr")), TypeError, "open file"),
        (lambda: pantile.open("small.zarr").array["x"], IndexError, "no field"),
        (lambda: pantile.open("small.zarr").array.where(np.ones(3)), TypeError, "argument of where"),
        (lambda: pantile.open("small.zarr").array.read(np.ones(3)), TypeError, "a layout is made by"),
        (lambda: pantile.open("small.zarr").array.resize(3, "t"), ValueError, "along 't'"),
        (lambda: pantile.open("small.zarr").copy(np.ones(3), "u"), TypeError, "only a pantile.Array"),
        (lambda: copy.copy(pantile.Context().box([0], [1])), TypeError, "cannot be copied"),
        (lambda: create(1, str), TypeError, "write_table"),
        (lambda: create(1 << 70), OverflowError, "64 bits"),
        (lambda: create(1, "M8[s]"), TypeError, "datetime64"),
    ],
)
@pytest.mark.usefixtures("small")
def test_errors_are_pythons_own(action, error, words):
    with pytest.raises(error, match=words) as caught:
        action()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_an_options_value_stays_one_value():
    with pantile.open("a.zarr", "w") as dataset, pytest.raises(ValueError, match="tile="):
        dataset.create_array("u", 4, codec='none" tile="2')


def test_an_exception_discards_the_step():
    def fail_in_a_step():
        with pantile.open("a.zarr", "w", sync=False) as dataset:
            u = dataset.create_array("u", (0,), "i1")
            u.append(1)
            dataset.commit()
            u.append(2)
            u.append(np.int64(300))

    with pytest.raises(OverflowError, match="300"):
        fail_in_a_step()
    assert stored("a.zarr/u").tolist() == [1]
    dataset = pantile.open("a.zarr", "r+")
    dataset["u"].append(3)
    dataset.close(commit=False)
    assert stored("a.zarr/u").tolist() == [1]


def test_a_forgotten_writer_warns_and_lets_go():
    dataset = pantile.open("a.zarr", "w")
    dataset.create_array("u", 3)
    with pytest.warns(RuntimeWarning, match="call close"):
        del dataset
    assert not Path("a.zarr").exists()
    pantile.open("a.zarr", "x").close()


@pytest.mark.parametrize(
    "ending", ["with dataset: sys.exit()", "threading.Thread(target=lambda: time.sleep(99), daemon=True).start()"]
)
def test_an_exit_tells_of_what_it_discards(ending):
    script = "import sys, threading, time, pantile; dataset = pantile.open('a.zarr', 'w'); dataset.create_array('u', 3)"
    assert "RuntimeWarning" in launch(sys.executable, "-c", f"{script}\n{ending}").stderr
    assert not list(Path().glob("*a.zarr*"))


def test_handles_outlive_their_owners_safely(small):
    assert_same(pantile.open("small.zarr").array.view[1:][0], small[1])
    with pantile.Context() as context:
        dataset, layout = context.open("small.zarr"), context.box([0, 0], [1, 1])
        view = dataset.array.view[2:]
    for action in [lambda: view[0], lambda: view.shape, lambda: list(dataset), lambda: context.open("small.zarr")]:
        with pytest.raises(ValueError, match="is closed"):
            action()
    with pytest.raises(ValueError, match="is closed"):
        pantile.open("small.zarr").array.read(layout)
    dataset.close()


def test_equal_budgets_share_a_context(small):
    one, two, other = pantile.open("small.zarr"), pantile.open("small.npy"), pantile.open("small.npy", memory="64M")
    assert one.context is two.context is not other.context
    other.array[:]
    assert other.context.counter("memory") == 64 << 20
    assert other.context.statistics()["ranks"][0]["bytes_fetched"] >= small.nbytes


def test_threads_may_share_an_array(small):
    array = pantile.open("small.zarr").array
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(lambda row: array.view[row][:], range(64))), small)


def test_a_read_releases_the_gil(small, s3):
    """The proxy in front of the bucket runs on this process's threads, so it answers only while the GIL is free."""
    s3.upload("small.zarr")
    assert_same(pantile.open(s3.uri("small.zarr"), deadline=10).array[:], small)


def test_pickled_views_open_their_dataset_again(small, monkeypatch):
    pickled = pickle.dumps(pantile.open("small.zarr").array.view[::2].where("value > 0").reduce("count", 1))
    with pantile.open("small.zarr", "r+") as dataset, pytest.raises(TypeError, match="open for reading"):
        pickle.dumps(dataset.array)
    monkeypatch.chdir("/")
    assert_same(pickle.loads(pickled)[:], (small[::2] > 0).sum(1))


def test_groups_and_attributes_can_be_pickled():
    with pantile.open("a.zarr", "w", sync=False) as dataset:
        dataset.create_group("ocean").attrs["depth"] = 5
        assert copy.deepcopy(dataset["ocean"].attrs) == {"depth": 5}
    assert pickle.loads(pickle.dumps(pantile.open("a.zarr")["ocean"])).attrs == {"depth": 5}


def test_a_forked_child_leaves_the_parents_writer_alone():
    script = """
import os, sys, pantile
dataset = pantile.open("a.zarr", "w")
dataset.create_array("u", data=[1, 2])
if os.fork() == 0:
    try:
        dataset.commit()
    except RuntimeError as error:
        print(error)
    sys.exit()
os.wait()
dataset.close()
"""
    assert "before a fork" in launch(sys.executable, "-c", script).stdout
    assert stored("a.zarr/u").tolist() == [1, 2]
