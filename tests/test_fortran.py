"""The Fortran module: the scenarios of tests/fortran, and the example."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import tiledb
import xarray as xr
import zarr
from support import BUILD, ROOT, assert_same, launch, pantile, stored, values

SCENARIOS = BUILD / "tests" / "fortran_scenarios"
pytestmark = pytest.mark.skipif(not SCENARIOS.exists(), reason="the build found no Fortran compiler")

alone_and_on_ranks = pytest.mark.parametrize("ranks", [0, 3])
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}  # for runs with MPI, whose own leaks cannot be told apart
A = values(11, 7, 5)  # Fortran's a(5,7,11)


def scenario(*words, ranks=0, **options):
    mode, env = ("mpi", NO_LEAK_CHECK) if ranks else ("alone", None)
    return launch(SCENARIOS, mode, *words, ranks=ranks, env=env, timeout=120, **options)


def written(name):
    return stored(f"out.zarr/{name}")


def texts(call, cases):
    """Gives the messages of those that fail. The others are stored under their number."""
    return scenario("texts", *[word for text in cases for word in (call, text)]).stdout.splitlines()


def test_module_has_the_calls_and_constants_of_the_header():
    header = (ROOT / "mpi/include/pantile.h").read_text()
    constants = (ROOT / "mpi/fortran/constants.f90").read_text().replace("PANTILE_MODE_", "PANTILE_")
    assert dict(re.findall(r"(PANTILE_\w+) = (\d+)", constants)) == dict(re.findall(r"(PANTILE_\w+) = (\d+)", header))
    bound = set(re.findall(r'name="(pantile_\w+)"', (ROOT / "mpi/fortran/library.f90").read_text()))
    assert set(re.findall(r"^\w.*\b(pantile_\w+)\(", header, re.MULTILINE)) ^ bound == {
        "pantile_init",  # through native.c
        "pantile_layout_box",  # through pantile_layout_boxes
        "pantile_agree",  # for a language with exceptions
        # Fortran has no library that takes Arrow's structs.
        "pantile_table_stream",
        "pantile_table_check",
        "pantile_table_read",
        "pantile_table_append",
        "pantile_table_append_stream",
        "pantile_table_copy",
        "pantile_table_json",
        "pantile_table_position",
        "pantile_strings_split",
        "pantile_strings_count",
        "pantile_strings_replace",
    }


@alone_and_on_ranks
def test_python_sees_the_axes_reversed_also_from_sections(ranks):
    scenario("sections", ranks=ranks)
    for group in ["alone", "batch"]:
        for name in ["own", "section", "backwards", "component", "expression"]:
            assert_same(written(f"{group}/{name}"), A)


def test_versions_are_consolidated_and_vacuumed():
    scenario("versions", ranks=2)
    assert len(tiledb.array_fragments(str(Path("out.tiledb").resolve()))) == 1
    with tiledb.open(str(Path("out.tiledb").resolve())) as array:
        assert_same(array[:3]["u"], np.outer([1, 2, 3], values(300)))


@pytest.mark.parametrize("shards", [None, (8, 6, 4)])
def test_transposed_zarr_array_is_read_and_updated(shards):
    transpose = zarr.codecs.TransposeCodec(order=(1, 2, 0))
    zarr.create_array("out.zarr", data=A.astype("i4"), chunks=(4, 3, 2), shards=shards, filters=transpose)
    scenario("foreign", ranks=3)
    assert_same(stored("out.zarr"), -A)


def test_every_type_of_cell():
    scenario("types")
    v = values(24) % 201 - 100
    for name, expected in {
        "int8": v.astype("i1"),
        "int16": v.astype("i2").reshape(6, 4),
        "int32": v.astype("i4").reshape(4, 3, 2),
        "int64": np.int64(2**63 - 1),
        "float32": (v / 4).astype("f4").reshape(2, 2, 3, 2),
        "float64": (v / 3).reshape(1, 1, 1, 1, 1, 1, 2, 1, 1, 2, 1, 3, 1, 2, 1),
        "complex64": (v + 1j).astype("c8"),
        "complex128": (2 + 1j * v).reshape(4, 6),
        "logical": (v > 0).reshape(8, 3),
        "bool": v < 0,
    }.items():
        assert_same(written(name), expected)
        assert written(name).dtype == expected.dtype


@alone_and_on_ranks
def test_halos(ranks):
    scenario("halos", ranks=ranks)
    for form in ["scalar", "list", "sides"]:
        assert_same(written(form), values(6, 9))


@alone_and_on_ranks
def test_several_boxes_or_none(ranks):
    scenario("boxes", ranks=ranks)
    assert_same(written("flat"), values(4, 6))
    assert_same(written("patches"), values(4, 6))
    assert_same(written("appended"), values(1, 4, 6))


@alone_and_on_ranks
def test_batch_copies_cells_unless_they_are_in_place(ranks):
    scenario("batches", ranks=ranks)
    assert_same(written("time"), [10, 20, 30])
    assert_same(written("field"), [[False, False], [True, False], [True, True]])
    assert_same(written("copied"), [1] * 4)
    assert_same(written("in_place"), [2] * 4)


@alone_and_on_ranks
def test_index_lists_and_particles(ranks):
    scenario("meshes", ranks=ranks)
    assert_same(written("cells_first"), values(5, 12))
    assert_same(written("levels_first"), values(5, 12).T)
    assert_same(written("two_axes"), values(1, 5, 3, 4))
    firsts = [1 + 10 * r for r in range(ranks) for _ in range(r)] + [7 + 10 * r for r in range(ranks or 1)]
    assert_same(written("particles"), np.add.outer(firsts, range(3)))


@alone_and_on_ranks
def test_background_output_is_rewound_and_consolidated(ranks):
    scenario("steps", ranks=ranks)
    assert_same(stored("history.zarr/sea/u"), np.outer([1, 2, 3, 4], values(300)))
    assert_same(stored("history.zarr/other"), [1, 2, 3, 4, 5])
    assert zarr.open_array("history.zarr/sea/u").shards == (2, 300)


@alone_and_on_ranks
def test_iterator_gives_each_cell_once(ranks):
    scenario("tiles", ranks=ranks)
    assert written("seen").sum() == 35
    assert zarr.open_array("out.zarr/a").chunks == (3, 2)


def test_attributes():
    scenario("attributes")
    group = zarr.open_group("out.zarr", mode="r")
    notes = {"sea/u": {"types": {"range": "int32", "scale": "float32"}}}
    assert dict(group.attrs) == {"title": "  A run", "_nc_pantile": notes}
    assert dict(group["sea"].attrs) == {"depth": 4000}
    attributes = group["sea/u"].attrs
    assert dict(attributes) == {
        "scale": 0.5,
        "range": [1, 2, 3],
        "flags": [1, 0],
        "nested": {"a": [1, None]},
        "kept": 1,
        "depth": 4000,
    }
    assert attributes["flags"][0] is True


def test_inquiries():
    assert scenario("inquiries").stdout.strip() == pantile("--version").split()[-1]
    group = zarr.open_group("out.zarr", mode="r")
    assert (group["u"].shape, group["u"].metadata.dimension_names) == ((2, 4, 3), ("time", None, "x"))
    assert list(group.group_keys()) == ["empty"]


def test_selections_are_fortran_subscripts():
    cases = {
        "2:4, :, 11": A[10, :, 1:4],
        "(1, 2:7:3, :3)": A[:3, 1::3, 0],
        "5": A[:, :, 4],
        "::2, 1:8:3": A[:, ::3, ::2],
        "-2:, :-2, -1": A[-1, :-1, -2:],
        "..., -3:": A[-3:],
        "2, ..., 3": A[2, :, 1],
        "1, 2, ..., 3": A[2, 1, 0],
        "1:1, 2, 3, ...": A[2, 1, :1],
        ":, 1:0": A[:, :0],
    }
    assert texts("select", cases) == []
    for number, expected in enumerate(cases.values()):
        assert_same(written(number), expected)


def test_conditions():
    [message] = texts("where", ["1000 < value <= 500000", "value >"])
    assert "value >[here]" in message
    assert_same(written(0), np.where((A > 1000) & (A <= 500000), A, -1))


def test_reductions_count_axes_from_one():
    cases = {"axis=1": 2, "axis=-1": 0, "raw=on axis = '2, z'": (1, 0), "axis=x,3 raw=on": (2, 0), "": None}
    assert texts("sum", cases) == []
    for number, axes in enumerate(cases.values()):
        assert_same(written(number), A.sum(axes))


def test_tiles_shards_and_order_are_in_fortran_order():
    cases = ["tile=2,3,4 shard=4x3x8 codec=none", "shard=none tile = '(5, 1, 2)' order=3,1,2", "order=1,2,3"]
    assert texts("define", cases) == []
    first, second, third = (zarr.open_array(f"out.zarr/{number}") for number in range(3))
    assert (first.chunks, first.shards) == ((4, 3, 2), (8, 3, 4))
    assert (second.chunks, second.shards, second.filters[0].order) == ((2, 1, 5), None, (1, 2, 0))
    assert not third.filters
    for number in range(3):
        assert_same(written(number), A)


@pytest.mark.parametrize(
    ("call", "cases"),
    [
        (
            "select",
            {
                "0": "0 is outside an axis of 1:5",
                ":, 2:8": "2:8 is outside an axis of 1:7",
                "-6:": "-6: is outside",
                "1,1,1,1": "only 3 dimensions",
                "5:1:-1": "positive stride",
                "1,,2": "expected INDEX",
                "1:2:1:1": "expected INDEX",
                "1 2": "expected INDEX",
                "9" * 30: "expected INDEX",
            },
        ),
        ("sum", {"axis=0": "the axis 0, but the axes are 1 to 3", "axis=-4": "the axis -4", "axis=t": "no axis 't'"}),
        ("define", {"order=4,1,2": "the axis 4", "tile='1,2": "no closing quote", "fill=1 tile": "needs a value"}),
    ],
)
def test_wrong_text_is_refused(call, cases):
    for message, words in zip(texts(call, cases), cases.values(), strict=True):
        assert words in message


@alone_and_on_ranks
@pytest.mark.parametrize("name", ["wrong_buffers", "wrong_batches", "wrong_arguments"])
def test_mistake_on_one_rank_fails_all_and_changes_nothing(name, ranks):
    scenario(name, ranks=ranks)
    assert_same(written("u"), np.ones((3 * (ranks or 1), 4)))
    assert list(zarr.open_group("out.zarr", mode="r")) == ["u"]


@pytest.mark.parametrize(
    ("kind", "ranks", "words"),
    [("collective", 0, "(13) where (4, 3)"), ("collective", 3, "rank 2: u: the buffer"), ("local", 3, "no array 'v'")],
)
def test_failure_without_a_status_ends_the_job(kind, ranks, words):
    result = scenario("unchecked", kind, ranks=ranks, status=None)
    assert re.search(f"^pantile: .*{re.escape(words)}", result.stderr, re.MULTILINE)
    assert "after" not in result.stdout
    assert kind == "local" or "before" in result.stdout
    assert_same(written("u"), np.ones((3 * (ranks or 1), 4)))


def test_integer_communicators():
    launch(BUILD / "tests" / "fortran_use_mpi", ranks=3, env=NO_LEAK_CHECK)
    assert_same(stored("even.npy"), [2, 0])
    assert_same(stored("odd.npy"), [1])


def climate_in_numpy(lat, lon):
    """The hourly fields of jobs/examples/climate.f90."""
    tas = np.outer(250 + 50 * np.cos(np.radians(lat)), np.ones(len(lon)))
    for hour in range(48):
        sun = 1361 * np.outer(np.cos(np.radians(lat)), np.maximum(0, -np.cos(np.radians(lon + 15 * hour))))
        yield tas, sun
        rows = np.pad(tas, [(1, 1), (0, 0)], "edge")
        mixed = 5 * tas + 2 * np.roll(tas, 1, 1) + np.roll(tas, -1, 1) + rows[:-2] + rows[2:]
        tas = mixed / 10 + (sun - 340) / 1000


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_example_opens_in_xarray_without_a_warning(ranks):
    launch(BUILD / "bin" / "climate", "out.zarr", ranks=ranks)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        data = xr.open_zarr("out.zarr").load()
    lat, lon = np.arange(-87.5, 90, 5), np.arange(2.5, 360, 5)
    assert_same(data.time, np.datetime64("2000-03-20") + np.arange(8) * np.timedelta64(6, "h"))
    assert_same(data.lat, lat)
    assert_same(data.lon, lon)
    assert set(data.coords) == set(data.tas.dims)
    assert data.tas.dims == data.rsdt.dims == ("time", "lat", "lon")
    assert data.tas.attrs == {"standard_name": "air_temperature", "units": "K"}
    assert (data.attrs["Conventions"], data.time.encoding["calendar"]) == ("CF-1.11", "proleptic_gregorian")
    expected = np.array(list(climate_in_numpy(lat, lon)))[::6]
    np.testing.assert_allclose(data.tas, expected[:, 0], rtol=1e-6)
    np.testing.assert_allclose(data.rsdt, expected[:, 1], rtol=1e-6, atol=1e-9)
