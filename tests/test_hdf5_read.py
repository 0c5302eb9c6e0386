"""Reading HDF5 and NetCDF-4, against h5py, netCDF4 and xarray."""

import json
import os
import re
import warnings
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from servers import faults
from servers.files import Files
from support import COMMAND, assert_same, launch, pantile, reduction, refusal, sample, scenario, through_npy, totals


@pytest.fixture(autouse=True)
def _no_plugins(monkeypatch):
    monkeypatch.setenv("HDF5_PLUGIN_PATH", "absent")


def info(path, **options):
    result = launch(COMMAND, "info", path, "--json", **options)
    assert "HDF5" not in result.stderr
    return json.loads(result.stdout)


def copied(path, *words, **options):
    """All of a file, as zarr-python reads Pantile's copy."""
    pantile("copy", path, "copy.zarr", "--overwrite", "--sync", "off", *words, **options)
    return zarr.open_group("copy.zarr", mode="r")


def assert_reads_as_h5py(path, **options):
    group, names = copied(path, **options), []
    with h5py.File(path) as file:
        file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)
        assert names
        for name in names:
            assert group[name].dtype == file[name].dtype.newbyteorder("="), name
            assert_same(group[name][...], file[name][...])


def create(file, name, stored_type, shape, chunks=None, prepare=None):
    """A dataset that h5py's plain calls cannot make."""
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if chunks:
        creation.set_chunk(chunks)
    if prepare:
        prepare(creation)
    space = h5py.h5s.create_simple(shape)
    return h5py.Dataset(h5py.h5d.create(file.id, name.encode(), stored_type, space, creation))


def compact(creation):
    creation.set_layout(h5py.h5d.COMPACT)


@pytest.mark.parametrize(("version", "user_block"), [("earliest", 0), ("v110", 512), ("earliest", 65536)])
def test_types_and_layouts(version, user_block):
    with h5py.File("a.data", "w", libver=(version, "v110"), userblock_size=user_block) as file:
        for code in ["?", "i1", "<u2", ">i2", ">i4", "<i8", ">u8", "<f2", ">f2", "<f4", ">f8", "<c8", ">c16"]:
            cells, group = sample(code, 13, 7), file.create_group(np.dtype(code).name + code[0].replace(">", "big")[:3])
            group["contiguous"], group["scalar"] = cells, cells[3:4, 3].reshape(())
            group.create_dataset("chunked", data=cells, chunks=(5, 4), compression="gzip", shuffle=True)
            create(group, "compact", group["chunked"].id.get_type(), (13, 7), prepare=compact)[...] = cells
            group.create_dataset("sparse", (13, 7), code, chunks=(5, 4), fillvalue=cells[0, 0])[6:8] = cells[6:8]
            group.create_dataset("unwritten", (3, 2), code, fillvalue=cells[0, 1])
        cells = sample("f4", 9, 8)
        file.create_dataset("one unlimited", data=cells, chunks=(2, 3), maxshape=(None, 8), compression="gzip")
        file.create_dataset("two unlimited", data=cells, chunks=(2, 3), maxshape=(None, None))
        file.create_dataset("no chunks", (9, 8), "i2", chunks=(2, 3), maxshape=(None, None), fillvalue=5)
        file.create_dataset("never filled", (9,), "i2", chunks=(3,), fillvalue=5, fill_time="never")[:3] = 1
        file.create_dataset("enum", data=[3, 700], dtype=h5py.enum_dtype({"a": 3, "b": 700}, ">i2"))
        file["empty"], file["large"] = np.zeros((0, 3)), sample(">f8", 3, 400, 300)
    assert_reads_as_h5py("a.data", ranks=3)


@pytest.mark.threaded
def test_filters():
    cells = np.arange(60 * 50, dtype="f8").reshape(60, 50) // 7
    ours = {
        "zlib:4": {"compression": "gzip"},
        "shuffle + zlib:4 + fletcher32": {"compression": "gzip", "shuffle": True, "fletcher32": True},
        "shuffle + zstd:3": {**hdf5plugin.Zstd(), "shuffle": True},
        "blosc(lz4:5, byte shuffle)": hdf5plugin.Blosc(),
        "blosc(zstd:2, bit shuffle)": hdf5plugin.Blosc("zstd", 2, hdf5plugin.Blosc.BITSHUFFLE),
    }
    theirs = {"szip": {"compression": "szip"}, "scaleoffset + deflate": {"scaleoffset": 2, "compression": "gzip"}}
    with h5py.File("a.h5", "w") as file:
        for name, options in (ours | theirs | {"lz4": hdf5plugin.LZ4(nbytes=1024)}).items():
            file.create_dataset(name, data=cells, chunks=(25, 20), **options)
        file.create_dataset("filled", (60, 50), ">i4", chunks=(9, 9), scaleoffset=0, fillvalue=-9)[5:20, 3:] = 70000
    assert_reads_as_h5py("a.h5", ranks=2, env={"PANTILE_COMPUTE_THREADS": "3"})
    arrays = info("a.h5")["arrays"]
    assert [arrays[name]["codec"] for name in ours | theirs] == list(ours | theirs)


def test_filters_that_a_chunk_skips():
    cells = sample(">i4", 8, 16)
    with h5py.File("a.h5", "w") as file:
        for name, compression in [("ours", "gzip"), ("theirs", "szip")]:
            dataset = file.create_dataset(name, data=cells, chunks=(2, 16), shuffle=True, compression=compression)
            dataset.id.write_direct_chunk((2, 0), cells[2:4].tobytes(), filter_mask=3)
            dataset.id.write_direct_chunk((6, 0), cells[6:].view("u1").reshape(-1, 4).T.tobytes(), filter_mask=2)
    group = copied("a.h5", "--tile", "8,4", "--shard", "8,4", "--exchange", "compressed", ranks=3)
    assert_same(group["ours"][...], cells)
    assert_same(group["theirs"][...], cells)


def test_odd_layouts_of_numbers():
    narrow, triple, real = h5py.h5t.STD_I32BE.copy(), h5py.h5t.STD_U32LE.copy(), h5py.h5t.IEEE_F32LE.copy()
    narrow.set_precision(11)
    narrow.set_offset(5)
    triple.set_size(3)
    real.set_fields(15, 7, 8, 0, 7)  # bfloat16
    real.set_size(2)
    ways = {
        "contiguous": {},
        "compact": {"prepare": compact},
        "chunked": {"chunks": (4, 4), "prepare": lambda creation: creation.set_deflate(1)},
        "nbit": {"chunks": (4, 4), "prepare": lambda creation: creation.set_filter(h5py.h5z.FILTER_NBIT)},
    }
    cells, everything = np.arange(54.0).reshape(9, 6), h5py.h5s.ALL
    cases = {"narrow": (narrow, -cells, "i4"), "triple": (triple, cells * 999, "u4"), "real": (real, cells / 4, "f4")}
    with h5py.File("a.h5", "w") as file:
        for name, (stored_type, expected, _) in cases.items():
            for way, options in ways.items():
                create(file, f"{name} {way}", stored_type, (9, 6), **options).id.write(everything, everything, expected)
    group = copied("a.h5", ranks=2)
    for name, (_, expected, code) in cases.items():
        for way in ways:
            assert group[f"{name} {way}"].dtype == code
            assert_same(group[f"{name} {way}"][...], expected)


def test_refusals_name_their_cause_and_hide_no_neighbour():
    with h5py.File("other.h5", "w") as file:
        file["x"] = [9]
    with h5py.File("a.h5", "w") as file:
        file["compound"], file["opaque"] = np.zeros(2, "i4,f8"), np.void(b"ab")
        file["wide"], file["deep"] = np.zeros(2, np.longdouble), np.zeros((1,) * 17)
        file["group/good"], file["null"] = [1, 2, 3], h5py.Empty("f4")
        file["reference"] = file["group"].ref
        file.create_dataset("lzf", data=np.zeros(99), compression="lzf")
        file.create_dataset("outside", (2,), "i4", external=[("cells", 0, 8)])
        layout = h5py.VirtualLayout((1,), "i8")
        layout[:] = h5py.VirtualSource("other.h5", "x", (1,))
        file.create_virtual_dataset("mapped", layout)
        file["far"], file["through"] = h5py.ExternalLink("other.h5", "/"), h5py.SoftLink("/far/x")
        file["dangling"], file["loop"] = h5py.SoftLink("/nothing"), h5py.SoftLink("/loop")
        file["soft"], file["hard"] = h5py.SoftLink("/group/good"), file["group"]
        file["group/root"], file["group/self"] = file, h5py.SoftLink("/group")
        file[b"caf\xe9"], file["n" * 700], file[".."] = [4], [5], [6]
    described = info("a.h5", ranks=2)
    arrays = described["arrays"]
    assert described["format"] == "hdf5"
    [long] = [name for name in arrays if name.startswith("nnn")]
    causes = {
        "compound": "'compound'",
        "opaque": "'opaque'",
        "reference": "'reference'",
        "wide": "'wide float'",
        "deep": "17 dimensions",
        "lzf": "'lzf' (32000)",
        "outside": "external storage",
        "mapped": "virtual storage",
        "far": "external link",
        long: "limit of 600 bytes",
    } | dict.fromkeys(["through", "dangling", "loop"], "soft link")
    readable = {"caf%E9": "4", "%2E%2E": "6"} | dict.fromkeys(["group/good", "hard/good", "soft"], "1 2 3")
    assert set(arrays) == {*causes, *readable, "null"}
    assert arrays["null"]["shape"] == [0]
    for name, cause in causes.items():
        assert cause in arrays[name]["unreadable"]
    assert "a.h5/compound: the type 'compound'" in refusal("reduce", "sum", "a.h5", "--var", "compound", ranks=2)
    for name, shown in readable.items():
        assert pantile("dump", "a.h5", "--var", name).strip() == shown


def test_attributes_and_scales():
    with h5py.File("a.h5", "w", track_order=True) as file:
        file["u"], file["x"] = np.zeros((2, 3, 4)), [1, 2]
        file["x"].make_scale("position")
        file["u"].dims[0].attach_scale(file["x"])
        file["u"].dims[1].label = "y"
        given = {
            "z": (np.array([1.5], ">f4"), 1.5),
            "matrix": (np.eye(2, dtype="u2"), [[1, 0], [0, 1]]),
            "largest": (np.uint64(2**64 - 1), 2**64 - 1),
            "text": ("grüß", "grüß"),
            "texts": (["a", ""], ["a", ""]),
            "latin": (np.bytes_(b"\xb0C"), "\ufffdC"),
            "flag": (True, True),
            "nothing": (h5py.Empty("f4"), []),
            "pair": (np.array((1, [2, 3]), [("a", ">i2"), ("b", "f4", 2)]), {"a": 1, "b": [2, 3]}),
            "CLASS": ("IMAGE", "IMAGE"),
        }
        for name, (value, _) in given.items():
            file.attrs[name] = value
        file.attrs["address"] = file["u"].ref
    described = info("a.h5")
    assert list(described["groups"][""]["attributes"].items()) == [(name, shown) for name, (_, shown) in given.items()]
    assert described["arrays"]["u"]["dimension_names"] == ["x", "y", None]
    assert described["arrays"]["u"]["attributes"] == described["arrays"]["x"]["attributes"] == {}


def assert_described_as_netcdf4(described, group):
    """Names, order, shapes and attributes."""
    prefix = f"{group.path}/".lstrip("/")
    names = [name.removeprefix(prefix) for name in described["arrays"] if name.startswith(prefix)]
    assert [name for name in names if "/" not in name] == list(group.variables)
    items = [(described["groups"][prefix.rstrip("/")], group)]
    for name, variable in group.variables.items():
        array = described["arrays"][prefix + name]
        assert tuple(array["shape"]) == variable.shape
        assert tuple(array.get("dimension_names", ())) == variable.dimensions
        items.append((array, variable))
    for node, item in items:
        assert list(node["attributes"]) == item.ncattrs()
        for name, value in node["attributes"].items():
            expected = np.asarray(item.getncattr(name))
            assert_same(np.asarray(value, None if expected.dtype.kind == "U" else expected.dtype), expected)
    for child in group.groups.values():
        assert_described_as_netcdf4(described, child)


@pytest.mark.parametrize("filled", [True, False])
def test_netcdf4_conventions(filled):
    with netCDF4.Dataset("a.nc", "w") as file:
        if not filled:
            file.set_fill_off()
        for name, length in [("time", None), ("y", 3), ("x", 4), ("member", None), ("unused", 2)]:
            file.createDimension(name, length)
        file.setncatts({"title": "run", "empty": "", "levels": np.arange(3, dtype="i2"), "one": np.float32(0.1)})
        u = file.createVariable("u", "f8", ("time", "y", "x"), zlib=True, fletcher32=True, fill_value=-1)
        u[:7] = sample("f8", 7, 3, 4)
        file.createVariable("time", "i4", "time")[:2] = [10, 20]
        file.createVariable("short", "i2", ("time", "x"), chunksizes=(4, 3), zlib=True)[:2] = sample("i2", 2, 4)
        file.createVariable("y", "f4", ("y", "x"))[:] = sample("f4", 3, 4)
        file.createVariable("x", "u1", "y")[:] = [1, 2, 3]
        file.createVariable("scalar", "i8")[...] = 5
        inner = file.createGroup("inner")
        inner.createDimension("x", 2)
        inner.createVariable("v", "f4", ("time", "member", "x"))[:9, :2] = sample("f4", 9, 2, 2)
    described = info("a.nc", ranks=2)
    assert described["format"] == "netcdf4"
    with netCDF4.Dataset("a.nc") as file, h5py.File("a.nc") as plain:
        assert_described_as_netcdf4(described, file)
        file.set_auto_maskandscale(False)
        for name in described["arrays"]:
            assert_same(through_npy("a.nc", "--var", name), file[name][...])
        assert plain["short"].shape == (2, 4)


def test_text():
    with netCDF4.Dataset("a.nc", "w") as file:
        for name, length in [("time", None), ("letter", 3)]:
            file.createDimension(name, length)
        file.createVariable("time", "i4", "time")[:3] = [1, 2, 3]
        file.createVariable("code", "S1", ("time", "letter"), zlib=True)[:2] = [[b"a", b" ", b"c"], [b"d", b"", b""]]
        file.createVariable("place", str, "time")[:2] = np.array(["Zürich", ""], object)
        file.createVariable("title", str)[...] = np.array("run", object)
    copied("a.nc", ranks=2)
    with xr.open_dataset("a.nc") as expected:
        for name, variable in xr.open_zarr("copy.zarr").variables.items():
            assert variable.values.tolist() == expected[name].values.tolist()
    with h5py.File("a.h5", "w") as file:
        file["fixed"] = np.array([b"four", b"a"])
        padded = h5py.h5t.FORTRAN_S1.copy()
        padded.set_size(3)
        create(file, "fortran", padded, (2,))[...] = np.array([b"a", b"bcd"])
    assert_reads_as_h5py("a.h5")


@pytest.mark.parametrize("name", ["own_handler", "shut_down", "growing_file", "raw_edges", "one_writer"])
def test_beside_the_programs_own_libhdf5(name):
    assert "HDF5-DIAG" not in scenario("test_hdf5_host", name, 1).stderr


def many_chunks(path, count, length=1):
    cells = np.arange(count * length, dtype="i4").reshape(count, length)
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("u", cells.shape, "i4", chunks=(1, length))
        for first in range(0, count, 1000):
            dataset[first : first + 1000] = cells[first : first + 1000]
    return cells


def test_cost_grows_with_the_chunks_and_not_with_their_square():
    costs = []
    for count in [10_000, 100_000]:
        cells = many_chunks("a.h5", count)
        assert int(pantile("reduce", "sum", "a.h5")) == cells.sum()
        costs.append([totals(*words, "a.h5")["requests"] for words in [["info"], ["reduce", "sum"]]])
        assert totals("dump", "a.h5", "--select", count // 2)["requests"] <= 8
    assert costs[1][0] == costs[0][0] <= 3
    assert costs[1][1] <= 11 * costs[0][1] < 10_000


def test_from_a_web_server_in_few_requests(serve):
    web, cells = serve(Files()), many_chunks("a.h5", 600, 4096)
    assert totals("info", f"{web.url}/a.h5")["requests"] == 1
    one = totals("dump", f"{web.url}/a.h5", "--select", "400,5")
    assert one["requests"] <= 4
    whole = totals("reduce", "sum", f"{web.url}/a.h5", ranks=2)
    assert whole["bytes_fetched"] < cells.nbytes + 2**20  # leaves come with their siblings, and not in blocks
    assert_same(through_npy(f"{web.url}/a.h5", ranks=3), cells)


def test_failures_of_the_store_are_not_damage(serve):
    web = serve(Files())
    many_chunks("a.h5", 300, 4096)
    web.on("a.h5", faults.denied, skip=1)
    assert "403" in refusal("verify", f"{web.url}/a.h5", ranks=2)
    web = serve(Files())
    web.on("a.h5", faults.after(lambda: os.utime("a.h5", (1, 1))), skip=1)
    assert "replaced" in refusal("verify", f"{web.url}/a.h5")


def test_from_a_bucket(bucket):
    cells = many_chunks("a.h5", 200, 1024)
    bucket.put("a.h5", Path("a.h5").read_bytes())
    assert_same(through_npy(bucket.uri("a.h5"), ranks=2), cells)


def only_line(*words, **options):
    [line] = launch(COMMAND, *words, status=1, **options).stderr.splitlines()
    return line


@pytest.mark.parametrize("version", ["earliest", "v110"])
def test_truncated_and_damaged_files(version):
    with h5py.File("good.h5", "w", libver=(version, "v110")) as file:
        file["neighbour"] = [1, 2]
        dataset = file.create_dataset("u", data=sample("f4", 400, 9), chunks=(2, 9), compression="gzip")
        header, chunk = h5py.h5o.get_info(dataset.id).addr, dataset.id.get_chunk_info(7).byte_offset
    good = Path("good.h5").read_bytes()
    for size in [8, 30, 200, len(good) // 2, len(good) - 1]:
        Path("a.h5").write_bytes(good[:size])
        assert re.search("a.h5: .*truncated", only_line("verify", "a.h5"))
    assert "truncated" in refusal("info", "a.h5", ranks=3)
    index = good.rindex(b"TREE" if version == "earliest" else b"FADB")
    for place, words in [(header, "a.h5/u: it is damaged"), (index, "a.h5/u: tile"), (chunk + 20, "tile (7, 0)")]:
        Path("a.h5").write_bytes(good[:place] + b"\xee" * 4 + good[place + 4 :])
        assert words in only_line("reduce", "sum", "a.h5", "--var", "u")
        assert pantile("dump", "a.h5", "--var", "neighbour") == "1 2\n"


def test_damaged_group_is_not_taken_for_an_empty_one():
    with h5py.File("a.h5", "w") as file:
        file["neighbour"], file["group/u"] = [1, 2], [3]
    good = Path("a.h5").read_bytes()
    place = good.rindex(b"SNOD")
    Path("a.h5").write_bytes(good[:place] + b"none" + good[place + 4 :])
    assert "damaged" in info("a.h5")["groups"]["group"]["unreadable"]
    assert "a.h5/group: it is damaged" in refusal("copy", "a.h5", "a.zarr")
    assert pantile("dump", "a.h5", "--var", "neighbour") == "1 2\n"


def test_damage_that_libhdf5_takes_badly():
    with netCDF4.Dataset("good.nc", "w") as file:
        file.createDimension("x", 3)
        file.createVariable("u", "f4", "x")[:] = 1
    good = Path("good.nc").read_bytes()
    heap, header = good.index(b"GCOL"), good.rindex(b"OHDR")
    leaky = {"ASAN_OPTIONS": "detect_leaks=0"}  # libhdf5 does not free a header that it rejects
    for place, words in [(heap + 9, "global heap"), (heap + 25, "global heap"), (header + 30, "checksum")]:
        Path("a.nc").write_bytes(good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :])
        assert words in only_line("dump", "a.nc", "--var", "u", timeout=30, env=leaky)


@pytest.mark.parametrize("user_block", [0, 512])
def test_damaged_ids_of_strings_and_dimensions(user_block):
    with h5py.File("good.h5", "w", userblock_size=user_block) as file:
        file["x"], file["u"] = [1, 2], [3, 4]
        file["x"].make_scale()
        file["u"].dims[0].attach_scale(file["x"])
        file["u"].attrs["units"] = "metre"
        file["names"] = np.array(["seventy", "b"], h5py.string_dtype())
    assert pantile("dump", "good.h5", "--var", "names") == '"seventy"\n"b"\n'
    good = Path("good.h5").read_bytes()
    heap = good.index(b"GCOL")
    address = (heap - user_block).to_bytes(8, "little")
    for name, count in ("u", 1), ("u", 5), ("names", 7):
        start = good.index(count.to_bytes(4, "little") + address)
        for place in start, start + 3, start + 4, start + 12, start + 13, start + 15, heap + 16:
            Path("a.h5").write_bytes(good[:place] + bytes([good[place] ^ 64]) + good[place + 1 :])
            assert "global heap" in only_line("dump", "a.h5", "--var", "u" if place == heap + 16 else name)


def test_text_that_is_shorter_than_its_dimension_is_filled_up():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createVariable("time", "f8", "time")[:] = [1, 2, 3]
        file.createVariable("name", str, "time", fill_value="none")[0] = "a"
        file.createVariable("letter", "S1", "time", fill_value=b"z")[0] = b"a"
    assert pantile("dump", "a.nc", "--var", "name").split() == ['"a"', '"none"', '"none"']
    assert pantile("dump", "a.nc", "--var", "letter") == '"azz"\n'


def test_strings_with_gaps_are_not_taken_for_damage():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createVariable("name", str, "time", chunksizes=(1,))[2] = "c"
    result = launch(COMMAND, "dump", "a.nc", status=1, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "chunks were never written" in result.stderr


def test_chunks_with_too_few_axes_are_damage():
    with h5py.File("a.h5", "w") as file:
        file["neighbour"] = [1, 2]
        file.create_dataset("u", (8, 9), "i4", chunks=(5, 7))
    good = Path("a.h5").read_bytes()
    place = good.index(np.array([5, 7, 4], "<u4").tobytes()) - 9  # before the index's address
    Path("a.h5").write_bytes(good[:place] + b"\2" + good[place + 1 :])
    assert "a.h5/u: it is damaged" in refusal("dump", "a.h5", "--var", "u", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert pantile("dump", "a.h5", "--var", "neighbour", env={"ASAN_OPTIONS": "detect_leaks=0"}) == "1 2\n"


def test_an_attribute_of_long_doubles_is_numbers():
    with h5py.File("a.h5", "w") as file:
        file["u"] = [1]
        file["u"].attrs["scale_factor"], file["u"].attrs["pair"] = np.longdouble(1.5), np.longdouble([2, 0.25])
    assert info("a.h5")["arrays"]["u"]["attributes"] == {"scale_factor": 1.5, "pair": [2, 0.25]}


def numeric_datasets(file):
    found = {}

    def note(name, item):
        is_dimension = b"but not a netCDF variable" in bytes(np.bytes_(item.attrs.get("NAME", "")))
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf" and not is_dimension:
            found[name.replace("_nc4_non_coord_", "")] = item

    file.visititems(note)
    return found


@pytest.mark.parametrize("folder", ["hdf5/hdf5-json", "hdf5/hdf5plugin", "hdf5/jhdf", "hdf5/netcdf-c", "real"])
def test_corpus(corpus, folder):
    paths = [path for path in sorted((corpus / folder).rglob("*")) if path.is_file() and h5py.is_hdf5(path)]
    compared = 0
    for path in paths:
        with h5py.File(path) as file:
            datasets = numeric_datasets(file)
            group = copied(path, "--skip-unsupported")
            for name, dataset in datasets.items():
                array = group.get(name)
                if array is None:
                    creation = dataset.id.get_create_plist()
                    filters = {creation.get_filter(i)[0] for i in range(creation.get_nfilters())}
                    named = re.search(r"the filter '[\w-]+' \((\d+)\)", refusal("dump", path, "--var", name))
                    assert int(named[1]) in filters - {1, 2, 3, 4, 5, 6, 32001, 32004, 32015}
                    continue
                assert array.dtype == dataset.dtype.newbyteorder("="), (path, name)
                if dataset.shape is not None:
                    assert_same(array[...][tuple(map(slice, dataset.shape))], dataset[...])
                compared += 1
    assert compared >= len(paths) // 2 > 0


def test_real_files_as_xarray_sees_them(corpus):
    for path in filter(h5py.is_hdf5, (corpus / "real").rglob("*.nc")):
        with netCDF4.Dataset(path) as file:
            assert_described_as_netcdf4(info(path), file)
    path = corpus / "real/ncep-reanalysis1/skt.sfc.mon.ltm.1991-2020.nc"
    with warnings.catch_warnings(action="ignore"), xr.open_dataset(path, decode_times=False) as dataset:
        expected = dataset.skt.astype("f8").mean("time")
    np.testing.assert_allclose(reduction("mean", path, "--var", "skt", "--axis", "time", ranks=3), expected, rtol=1e-12)
