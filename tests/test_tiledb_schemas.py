"""The schemas, statistics and metadata that Pantile writes, as TileDB-Py reads them."""

import json
from pathlib import Path

import numpy as np
import pytest
import tiledb
import zarr
from support import assert_same, pantile, refusal, sample, scenario, through_npy, values


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "a.tiledb")


def test_attributes_come_back_as_they_were(path):
    typed = {"text": "héllo", "empty": "", "whole": -3, "huge": 2**64 - 1, "real": 0.1, "pair": (1, 2.5)}
    others = {"one": [1], "none": [], "null": None, "words": ["a", "b"], "nested": {"a": [1]}, "odd": [2**53 + 1, 0.5]}
    others["flag"] = True
    group = zarr.open_group("a.zarr", attributes=typed | others)
    group.create_array("v", data=sample("f4", 4), dimension_names=["x"], attributes=typed | others)
    pantile("copy", "a.zarr", path)
    with tiledb.open(path) as array:
        for prefix in ("", "__tiledb_attr.v."):
            assert {key: array.meta[prefix + key] for key in typed} == typed
            assert {key: json.loads(array.meta[f"__pantile_json.{prefix}{key}"]) for key in others} == others
    pantile("copy", path, "b.zarr")
    back, expected = zarr.open_group("b.zarr"), json.loads(json.dumps(typed | others))
    for node in (back, back["v"]):
        assert {key: node.attrs[key] for key in expected} == expected


def test_tiles_of_nan_do_not_spoil_the_extremes(path):
    cells = sample("f4", 40)
    cells[:10] = cells[30:] = cells[10] = np.nan
    np.save("cells.npy", cells)
    pantile("copy", "cells.npy", path, "--tile", "10")
    with tiledb.open(path) as array:
        found = array.query().agg(["min", "max", "sum"])[:]
    assert_same([found["min"], found["max"], found["sum"]], [np.nanmin(cells), np.nanmax(cells), np.nan])


def test_later_attribute_keeps_all_that_the_schema_had(path):
    dimension = tiledb.Dim("x", (-5, 14), 8, dtype="i2", filters=[tiledb.Bzip2Filter()])
    first = tiledb.Attr("a", "i4", fill=7, filters=[tiledb.DoubleDeltaFilter(), tiledb.ZstdFilter(5)])
    settings = {"capacity": 77, "offsets_filters": [tiledb.LZ4Filter()], "tile_order": "col-major"}
    tiledb.Array.create(path, tiledb.ArraySchema(tiledb.Domain(dimension), [first], **settings))
    before, cells = tiledb.ArraySchema.load(path), values(20).astype("f8")
    with tiledb.open(path, "w") as array:
        array.meta.update({"kept": 1, "changed": 2, "gone": 3, "table": np.eye(2)})
    scenario("test_schemas", "later_attribute", 2)
    with tiledb.open(path, "w") as array:
        array[0:1] = {"a": np.array([1], "i4"), "b": cells[5:6]}
    with tiledb.open(path) as array:
        assert dict(array.meta) == {"kept": 1, "__pantile_json.changed": "{}", "table": 5}
        for name in ("domain", *settings):
            assert getattr(array.schema, name) == getattr(before, name)
        assert list(array.dim(0).filters) == [tiledb.Bzip2Filter()]
        assert array.attr(0) == before.attr(0)
        assert_same(array.multi_index[:]["b"], cells)
        assert_same(array.multi_index[:]["a"], np.where(np.arange(20) == 5, 1, 7))


@pytest.mark.parametrize(
    ("name", "cells", "dimensions", "words"),
    [
        ("w", np.zeros(5), ["x"], "its shape is (5) and that of 'v' is (4)"),
        ("w", np.zeros(4), ["y"], "its axis 0 is 'y' and that of 'v' is 'x'"),
        ("x", np.zeros(4), ["x"], "both a dimension and an attribute"),
        ("w", np.zeros(()), [], "no scalars"),
        ("w", np.zeros(4, "f2"), ["x"], "no type float16"),
        ("w/u", np.zeros(4), ["x"], "no groups"),
    ],
)
def test_what_one_domain_cannot_hold(path, name, cells, dimensions, words):
    group = zarr.open_group("a.zarr")
    group.create_array("v", data=np.ones(4), dimension_names=["x"])
    group.create_array(name, data=cells, dimension_names=dimensions)
    assert words in refusal("copy", "a.zarr", path)
    assert not Path(path).exists()


def test_tiledb_can_take_an_array_over(path):
    cells = np.asfortranarray(sample("c8", 7, 9))
    np.save("cells.npy", cells)
    pantile("copy", "cells.npy", path, "--tile", "4,40", "--order", "1,0")
    cells[2:4] = 5
    with tiledb.open(path, "w") as array:
        array[2:4] = cells[2:4]
        array.meta["key"] = 1
    for mode in ("fragment_meta", "commits", "fragments", "array_meta"):
        tiledb.consolidate(path, config=tiledb.Config({"sm.consolidation.mode": mode}))
    tiledb.vacuum(path)
    with tiledb.open(path) as array:
        assert (array.schema.cell_order, array.meta["key"]) == ("col-major", 1)
        assert_same(array[:]["value"], cells)
    assert_same(through_npy(path), cells)
