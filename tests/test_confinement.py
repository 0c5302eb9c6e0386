"""No name inside a file or a listing leads a write or a removal out of the target."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiledb
import xarray as xr
from support import COMMAND, launch, pantile, refusal, running, tree

ESCAPES = ["..", "../victim", "../../victim", "a/../../victim", "{}/victim"]


@pytest.fixture
def steps():
    """The same small steps in in.nc, and in victim, which lies beside the targets."""
    xr.Dataset({"u": (["time", "x"], np.ones((4, 3)))}).to_netcdf("in.nc", unlimited_dims=["time"])
    pantile("copy", "in.nc", "victim", "--var", "u", "--format", "zarr", "--tile", "1,3", "--shard", "1,3")


def outside(target):
    return {path: content for path, content in tree(".").items() if target not in str(path.parts[0])}


def assert_confined(target, *line):
    """The command may do its work or refuse it, and not crash."""
    before = outside(target)
    with running(COMMAND, *line) as process:
        _, errors = process.communicate(timeout=60)
    assert process.returncode in (0, 1, 2)
    assert "Sanitizer" not in errors
    assert outside(target) == before


@pytest.mark.usefixtures("steps")
@pytest.mark.parametrize("escape", ESCAPES)
def test_members_of_consolidated_metadata(escape):
    pantile("copy", "in.nc", "a.zarr", "--tile", "1,3", "--shard", "1,3")
    root = json.loads(Path("a.zarr/zarr.json").read_text())
    members = root["consolidated_metadata"]["metadata"]
    members[escape.format(Path.cwd())] = members["u"]
    Path("a.zarr/zarr.json").write_text(json.dumps(root))
    assert_confined("b.zarr", "copy", "a.zarr", "b.zarr")
    for line in [["consolidate", "a.zarr"], ["rewind", "a.zarr", "1"], ["copy", "in.nc", "a.zarr", "--overwrite"]]:
        assert_confined("a.zarr", *line)


@pytest.mark.usefixtures("steps")
@pytest.mark.parametrize("escape", ESCAPES)
def test_names_of_arrays(escape):
    name = escape.format(Path.cwd())
    with h5py.File("a.h5", "w") as file:
        file[name] = file["plain"] = [1, 2]
    pq.write_table(pa.table({name: [1, 2], "plain": [3, 4]}), "a.parquet")
    schema = tiledb.ArraySchema(tiledb.Domain(tiledb.Dim("x", (0, 1), 2)), [tiledb.Attr(name), tiledb.Attr("plain")])
    tiledb.Array.create(str(Path("a.tiledb").resolve()), schema)
    filler = "v" * len(name)
    xr.Dataset({filler: ("x", [1.0]), "plain": ("x", [2.0])}).to_netcdf("a.nc", format="NETCDF3_CLASSIC")
    classic = Path("a.nc").read_bytes()
    Path("a.nc").write_bytes(classic.replace(filler.encode(), name.encode()))
    for source in ["a.h5", "a.parquet", "a.tiledb", "a.nc"]:
        for target in ["target.zarr", "target.tiledb"]:
            assert_confined(target, "copy", source, target, "--overwrite")


@pytest.mark.usefixtures("steps")
def test_lists_of_what_to_vacuum():
    pantile("copy", "in.nc", "a.tiledb", "--var", "u")
    pantile("copy", "in.nc", "a.tiledb", "--var", "u", "--update")
    pantile("consolidate", "a.tiledb", "--mode", "fragments")
    shutil.copytree("a.tiledb", "other.tiledb")
    [listing] = Path("a.tiledb/__commits").glob("*.vac")
    fragments = [Path(line).name for line in listing.read_text().split()]
    others = [
        f"{start}other.tiledb/__fragments/{name}" for name in fragments for start in ["../", f"file://{Path.cwd()}/"]
    ]
    for name in [*others, *(f"/__fragments/../{escape.format(Path.cwd())}" for escape in ESCAPES)]:
        listing.write_text(f"{name}\n")
        assert_confined("a.tiledb", "vacuum", "a.tiledb", "--older-than", "0")


@pytest.mark.usefixtures("steps")
def test_links_are_removed_and_not_followed():
    for suffix in ["zarr", "tiledb"]:
        pantile("copy", "in.nc", f"a.{suffix}", "--var", "u")
        Path(f"a.{suffix}/link").symlink_to("../victim")
        assert_confined(f"a.{suffix}", "copy", "in.nc", f"a.{suffix}", "--var", "u", "--overwrite")
        assert not Path(f"a.{suffix}/link").exists()


@pytest.mark.usefixtures("steps")
@pytest.mark.parametrize(
    "name", ["../victim", "u/../../victim", "%2E%2E/victim", "/victim", "x?#/victim", "..\\victim"]
)
def test_keys_of_a_listing(gs, name):
    pantile("copy", "in.nc", gs.uri("a.zarr"))
    kept = ["a.zarr2/zarr.json", "victim"]
    for key in [*kept, f"a.zarr/{name}"]:
        gs.put(key, b"old")
    line = ["copy", "in.nc", gs.uri("a.zarr"), "--overwrite"]
    if "../" in name:  # a proxy or a server might resolve that
        assert "a key cannot have '..'" in refusal(*line, status=2)
        kept.append(f"a.zarr/{name}")
    else:
        pantile(*line)
    assert {key for key, content in gs.contents().items() if content == b"old"} == set(kept)


@pytest.mark.usefixtures("steps")
def test_tiles_behind_a_link_are_neither_repacked_nor_shown_again():
    pantile("copy", "in.nc", "run.zarr", "--tile", "1,3", "--shard", "1,3")
    Path("view.zarr").mkdir()
    shutil.copy("run.zarr/zarr.json", "view.zarr")
    Path("view.zarr/u").symlink_to("../run.zarr/u")
    before = tree("run.zarr")
    assert "through a link" in launch(COMMAND, "consolidate", "view.zarr", status=1).stderr
    assert tree("run.zarr") == before

    Path("run.zarr/u/c").rename("moved")
    Path("run.zarr/u/c").symlink_to("../../moved")
    assert "linked folder" in refusal("rewind", "run.zarr", 2)
    assert "linked folder" in refusal("copy", "in.nc", "run.zarr", "--append")
