"""keep_bits, against numcodecs' BitRound."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from numcodecs import BitRound
from support import COMMAND, assert_same, launch, pantile, refusal, sample, stored, tree

ATTRIBUTE = "_QuantizeBitRoundNumberOfSignificantBits"


def rounded(cells, bits):
    parts = cells.view(cells.real.dtype)
    codec = BitRound(bits)
    return codec.decode(codec.encode(parts.copy())).view(cells.dtype).reshape(cells.shape)


@pytest.mark.parametrize(("dtype", "bits"), [("f2", 4), ("f4", 0), ("f4", 9), ("f4", 22), ("f8", 30), ("c8", 7)])
def test_cells_are_rounded_under_plain_codecs(dtype, bits):
    cells = sample(dtype, 90, 3000)
    np.save("in.npy", cells)
    pantile("copy", "in.npy", "exact.zarr")
    pantile("copy", "in.npy", "lossy.zarr", "--keep-bits", bits, ranks=3)
    assert_same(stored("lossy.zarr"), rounded(cells, bits))
    exact, lossy = (json.loads(Path(name, "zarr.json").read_text()) for name in ["exact.zarr", "lossy.zarr"])
    assert lossy["attributes"] == {ATTRIBUTE: bits}
    assert lossy["codecs"][0]["configuration"]["codecs"] == exact["codecs"][0]["configuration"]["codecs"]
    sizes = [sum(map(len, tree(name).values())) for name in ["lossy.zarr", "exact.zarr"]]
    assert bits == 22 or sizes[0] < 0.8 * sizes[1]


def test_special_values_keep_their_bits():
    largest, payload = np.finfo("f4").max, np.uint32(0x7F800001).view("f4")
    cells = np.array([payload, np.inf, -np.inf, largest, -0.0, -999.9, 1e20, 63.9, 1.1], "f4")
    attributes = {"missing_value": [-999.9, 64]}
    zarr.create_array("in.zarr", data=cells, fill_value=1e20, attributes=attributes)
    pantile("copy", "in.zarr", "out.zarr", "--keep-bits", 3)
    cells[-1] = 1.125
    assert_same(stored("out.zarr").view("u4"), cells.view("u4"))


def test_later_writes_round_by_the_attribute_but_copies_are_exact():
    cells = sample("f4", 10, 10)
    np.save("in.npy", cells.astype("f8"))
    zarr.create_array("stale.zarr", data=cells, attributes={ATTRIBUTE: 5}, dimension_names=["y", "x"])
    pantile("copy", "stale.zarr", "copy.zarr")
    assert_same(stored("copy.zarr"), cells)
    pantile("copy", "in.npy", "copy.zarr", "--update", "--select", ":")
    assert_same(stored("copy.zarr"), rounded(cells, 5))
    pantile("reduce", "mean", "copy.zarr", "--axis", "y", "--output", "mean.zarr")
    assert ATTRIBUTE not in zarr.open("mean.zarr").attrs


def test_what_cannot_be_rounded_is_refused():
    np.save("whole.npy", sample("i4", 4))
    np.save("real.npy", sample("f4", 4))
    assert "floating-point" in refusal("copy", "whole.npy", "a.zarr", "--keep-bits", 5, status=2)
    assert "cannot record" in refusal("copy", "real.npy", "a.npy", "--keep-bits", 5)
    pantile("copy", "real.npy", "all.zarr", "--keep-bits", 40)
    assert dict(zarr.open_array("all.zarr").attrs) == {}


def test_inherited_attribute_never_rounds_in_silence():
    cells = sample("f4", 4, 300)
    xr.Dataset({"u": (["time", "x"], cells, {ATTRIBUTE: 3})}).to_netcdf("in.nc", unlimited_dims=["time"])
    for _ in range(2):
        assert not launch(COMMAND, "copy", "in.nc", "appended.zarr", "--append").stderr
    assert_same(stored("appended.zarr/u"), np.concatenate([cells, cells]))

    pantile("copy", "in.nc", "copied.zarr")
    for flags in [["--append"], ["--update", "--select", ":4"]]:
        assert "'u' keeps only 3 mantissa bits" in launch(COMMAND, "copy", "in.nc", "copied.zarr", *flags).stderr
    assert_same(stored("copied.zarr/u"), rounded(np.concatenate([cells, cells]), 3))
