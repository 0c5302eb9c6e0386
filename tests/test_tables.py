"""Columns as Arrow's batches, judged by pyarrow, and Zarr's strings, judged by zarr-python."""

import ctypes as c
import datetime
import json
import re
from decimal import Decimal
from pathlib import Path

import numcodecs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import zarr
from support import COMMAND, launch, pantile, refusal, scenario, totals

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")

ROWS = 1000
NAMES = [f'é"{i}\n' * (i % 7) for i in range(ROWS)]
RELEASE = c.CFUNCTYPE(None, c.c_void_p)
KEPT = []  # what pyarrow has pointers into


class Schema(c.Structure):
    _fields_ = [(name, c.c_char_p) for name in ["format", "name", "metadata"]] + [
        *((name, c.c_int64) for name in ["flags", "n_children"]),
        *((name, c.c_void_p) for name in ["children", "dictionary", "release", "private_data"]),
    ]


class Array(c.Structure):
    _fields_ = [(name, c.c_int64) for name in ["length", "null_count", "offset", "n_buffers", "n_children"]] + [
        (name, c.c_void_p) for name in ["buffers", "children", "dictionary", "release", "private_data"]
    ]


def address(value):
    KEPT.append(value)
    return c.addressof(value)


def pointers(values):
    return address((c.c_void_p * len(values))(*values))


def releaser(kind):
    KEPT.append(RELEASE(lambda at: setattr(kind.from_address(at), "release", None)))
    return c.cast(KEPT[-1], c.c_void_p)


RELEASERS = {kind: releaser(kind) for kind in [Schema, Array]}


def schema_at(form, name, flags, *children):
    below = pointers([schema_at(*child) for child in children])
    return address(Schema(form.encode(), name.encode(), None, flags, len(children), below, None, RELEASERS[Schema]))


def array_at(length, nulls, offset, buffers, *children):
    own = [None if text is None else address(c.create_string_buffer(bytes.fromhex(text))) for text in buffers]
    below = pointers([array_at(*child) for child in children])
    return address(Array(length, nulls, offset, len(own), len(children), pointers(own), below, None, RELEASERS[Array]))


def imported(schema, array):
    """A copy, so that pyarrow calls no Python when the interpreter ends."""
    batch = pa.RecordBatch._import_from_c(array_at(*array), schema_at(*schema))
    batch.validate(full=True)
    return batch.copy_to(pa.default_cpu_memory_manager())


def request(uri, columns, select="", where="", options=""):
    return "\t".join([str(uri), select, where, options, *columns]) + "\n"


def exported(requests, ranks=1, **options):
    """For each request, the rows of each rank. Its stream has to give the same as its one array."""
    Path("requests.txt").write_text("".join(requests))
    scenario("test_tables", "export", ranks, **options)
    answers = [Path(f"rank{rank}.json").read_text().splitlines() for rank in range(ranks)]
    assert all(len(lines) == len(requests) for lines in answers)

    def rows(line):
        schema, *arrays = json.loads(line)
        whole, *batches = (imported(schema, array) for array in arrays)
        assert all(len(batch) for batch in batches)
        table = pa.Table.from_batches([whole])
        assert_equal(pa.Table.from_batches(batches, whole.schema), table)
        return table

    return [[rows(line) for line in lines] for lines in zip(*answers, strict=True)]


def plain(kind):
    """A type without what Pantile and pyarrow may choose differently: the width of offsets, and names of items."""
    kind = getattr(kind, "storage_type", kind)
    if pa.types.is_map(kind):
        return pa.map_(plain(kind.key_type), plain(kind.item_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, plain(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(plain(kind.value_type))
    if pa.types.is_decimal(kind):
        return pa.decimal256(kind.precision, kind.scale)
    return {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(kind, kind)


def assert_equal(got, expected, label=""):
    assert got.column_names == expected.column_names, label
    for name, ours, theirs in zip(got.column_names, got.columns, expected.columns, strict=True):
        kind = plain(theirs.type)
        assert plain(ours.type) == kind, (label, name)
        # NaN is not equal to itself.
        assert ours.cast(kind).equals(theirs.cast(kind)) or repr(ours.to_pylist()) == repr(theirs.to_pylist()), (
            label,
            name,
        )


def mixed_table():
    rng = np.random.default_rng(7)

    def holes(values):
        return [None if rng.random() < 0.2 else value for value in values]

    return pa.table(
        {
            "id": np.arange(ROWS),
            "x": pa.array(holes(rng.random(ROWS).tolist())),
            "flag": pa.array(holes((rng.random(ROWS) < 0.5).tolist())),
            "name": pa.array(holes(NAMES)),
            "lists": pa.array(holes([[holes(range(j)) for j in range(i % 5)] for i in range(ROWS)])),
            "record": pa.array(holes([{"a": i, "b": holes(NAMES[i : i + 2])} for i in range(ROWS)])),
            "map": pa.array(holes([[(str(j), j) for j in range(i % 3)] for i in range(ROWS)]), pa.map_("str", "i2")),
            "nothing": pa.nulls(ROWS),
        }
    )


@pytest.fixture
def mixed():
    table = mixed_table()
    pq.write_table(table, "mixed.parquet", row_group_size=93)
    return table


@pytest.fixture
def group():
    """The columns of table.zarr, each on a grid of its own."""
    cells = {"id": np.arange(ROWS), "x": np.arange(ROWS, dtype="f4") % 17, "flag": np.arange(ROWS) % 3 == 0}
    root = zarr.create_group("table.zarr")
    for (name, values), chunk in zip(cells.items(), [250, 300, 1000], strict=True):
        root.create_array(name, data=values, chunks=(chunk,))
    root.create_array("name", shape=ROWS, dtype=str, chunks=(130,))[:] = NAMES
    root.create_array("grid", data=np.arange(3 * ROWS).reshape(ROWS, 3), chunks=(400, 2))
    root.create_array("wave", data=np.ones(ROWS, "c8"))
    root.create_array("limit", data=np.array(12.0))
    return pa.table(cells | {"name": NAMES})


@pytest.mark.parametrize(("ranks", "memory"), [(1, "1GiB"), (3, "8MiB")])
def test_public_files_are_read_as_pyarrow_reads_them(corpus, ranks, memory):
    files = sorted((corpus / "parquet").rglob("*.parquet"))
    assert len(files) > 40
    expected = [pq.read_table(file, arrow_extensions_enabled=False) for file in files]
    requests = [request(file, table.column_names) for file, table in zip(files, expected, strict=True)]
    answers = exported(requests, ranks, env={"PANTILE_MEMORY": memory})
    for file, table, parts in zip(files, expected, answers, strict=True):
        assert_equal(pa.concat_tables(parts), table, file.name)


@pytest.mark.parametrize("ranks", [1, 3])
def test_selections_and_conditions_cut_the_rows(mixed, group, ranks):
    ids, x = pc.field("id"), pc.field("x")
    cuts = [
        ("", "", slice(None), None),
        ("5:990:7", "", slice(5, 990, 7), None),
        ("3::400", "", slice(3, None, 400), None),
        ("91:131", "", slice(91, 131), None),
        ("500", "", slice(500, 501), None),
        ("7:7", "", slice(0), None),
        ("", "id >= 300 and id < 700", slice(None), (ids >= 300) & (ids < 700)),
        ("1::2", "id > 100;x > 0.5", slice(1, None, 2), (ids > 100) & (x > 0.5)),
        ("", "x > 0.5;;x > 0.5;x > 0.5", slice(None), x > 0.5),
        ("", "id < 0", slice(None), ids < 0),
    ]
    requests, expected = [], []
    for uri, table in {"mixed.parquet": mixed, "table.zarr": group}.items():
        for select, where, part, condition in cuts:
            rows = table.take(pa.array(range(ROWS)[part], "i8"))
            for columns in [table.column_names[::-1], ["name", "flag"]]:
                requests.append(request(uri, columns, select, where))
                expected.append((rows if condition is None else rows.filter(condition)).select(columns))
    requests += [request("table.zarr", ["grid"], ":,2"), request("table.zarr", ["x", "x"], "", "value > limit")]
    above = group.filter(x > 12)["x"]
    expected += [pa.table({"grid": np.arange(2, 3 * ROWS, 3)}), pa.table([above, above], ["x", "x"])]
    for line, table, parts in zip(requests, expected, exported(requests, ranks), strict=True):
        assert_equal(pa.concat_tables(parts), table, line)


def test_ranks_get_as_many_bytes_each_or_as_the_option_says():
    table = pa.table({"text": [f"{i:4}" * (100 if i < 200 else 1) for i in range(3000)]})
    pq.write_table(table, "skewed.parquet", row_group_size=20, use_dictionary=False)
    split, everywhere, root = exported(
        [request("skewed.parquet", ["text"], options=f"rows={rows}") for rows in ["split", "all", "root"]], 3
    )
    assert_equal(pa.concat_tables(split), table)
    assert max(part.nbytes for part in split) < 1.6 * min(part.nbytes for part in split)
    assert [len(part) for part in everywhere + root] == [3000, 3000, 3000, 3000, 0, 0]


def test_tiles_that_outgrow_their_metadata_stay_in_the_budget():
    """Each chunk has 6 MB of text, which is stored in under a kilobyte."""
    root = zarr.create_group("folded.zarr")
    for name in "ab":
        root.create_array(name, shape=12000, dtype=str, chunks=(2000,))[:] = np.full(12000, name * 3000, object)
    used = totals("dump", "folded.zarr", "--var", "a", "--var", "b", "--select", "::900", "--memory", "32MiB")
    assert used["tiles_decoded"] == 12
    assert 12e6 < used["peak_memory"] <= 32 << 20
    assert "memory=4MiB is too little" in refusal("dump", "folded.zarr", "--var", "a", "--memory", "4MiB")


def test_the_least_budget_that_is_stated_works(mixed):
    line = ["dump", "mixed.parquet", "--where", "x > 0.5"]
    [least] = re.findall(r"memory=(\w+)", refusal(*line, "--memory", "4KiB"))
    assert pantile(*line, "--memory", least) == pantile(*line)


def test_statistics_skip_row_groups_and_neighbours_share_a_request(mixed):
    whole = totals("dump", "mixed.parquet")
    assert whole["tiles_decoded"] == 11 * mixed.num_columns
    assert whole["requests"] < 20
    part = totals("dump", "mixed.parquet", "--var", "name", "--where", "93 <= id < 200")
    assert (part["tiles_decoded"], part["tiles_skipped"]) == (3, 19)


def test_streams_end_early_and_outlive_their_datasets(group):
    scenario("test_tables", "lifetimes", 2)


def test_one_ranks_failure_reaches_all(group):
    chunk = Path("table.zarr/name/c/7")
    chunk.write_bytes(chunk.read_bytes()[:-9])
    scenario("test_tables", "failures", 2)
    assert "table.zarr/name/c/7" in refusal("verify", "table.zarr", ranks=2)


def dumped(*words, **options):
    return [json.loads(line) for line in pantile("dump", *words, **options).splitlines()]


def test_the_command_prints_checks_and_loads_tables(mixed):
    rows = mixed.to_pylist()
    for row in rows:
        row["map"] = row["map"] and [{"key": key, "value": value} for key, value in row["map"]]
    assert dumped("mixed.parquet", ranks=2) == rows
    assert dumped("mixed.parquet", "--var", "record", "--select", "3::5") == [row["record"] for row in rows[3::5]]
    assert dumped("mixed.parquet", "--var", "lists", "--var", "id", "--where", "x < 0.1") == [
        {"lists": row["lists"], "id": row["id"]} for row in rows if row["x"] is not None and row["x"] < 0.1
    ]
    assert "lists: ok, 1000 rows" in pantile("verify", "mixed.parquet")
    assert "1000 rows" in pantile("bench", "read", "mixed.parquet", "--var", "name", "--repeat", 1)


def test_dates_times_and_decimals_are_printed_with_their_meaning():
    days = [datetime.date(1, 1, 1), datetime.date(1969, 12, 31), datetime.date(2000, 2, 29)]
    moments = [datetime.datetime.combine(day, datetime.time(23, 59, 58, 7000)) for day in days]
    small, large = ["-0.005", "0.000", "123.450"], ["-" + "9" * 40 + ".25", "0.01", "1" + "0" * 30 + ".00"]
    columns = {
        "day": (pa.array(days), [day.isoformat() for day in days]),
        "local": (pa.array(moments, pa.timestamp("us")), [at.isoformat() for at in moments]),
        "utc": (pa.array(moments, pa.timestamp("ms", "UTC")), [at.isoformat()[:-3] + "Z" for at in moments]),
        "time": (pa.array([at.time() for at in moments], pa.time32("ms")), ["23:59:58.007"] * 3),
        "small": (pa.array(map(Decimal, small), pa.decimal128(6, 3)), small),
        "large": (pa.array(map(Decimal, large), pa.decimal256(50, 2)), large),
        "bytes": (pa.array([b"\0\xff", b"", None]), ["00ff", "", None]),
        "real": (pa.array([0.1, np.nan, -np.inf], "f4"), ["0.1", "NaN", "-Infinity"]),
        "whole": (pa.array([2**64 - 1, 0, 1], "u8"), [2**64 - 1, 0, 1]),
    }
    pq.write_table(pa.table({name: array for name, (array, _) in columns.items()}), "types.parquet")
    lines = pantile("dump", "types.parquet").splitlines()
    rows = [json.loads(line, parse_float=str, parse_constant=str) for line in lines]
    for name, (_, expected) in columns.items():
        assert [row[name] for row in rows] == expected


def test_zarr_strings_are_read_in_any_layout():
    layouts = {
        "plain": {"compressors": None},
        "sharded": {"shards": (260,)},
        "gzip": {"compressors": [zarr.codecs.GzipCodec(), zarr.codecs.Crc32cCodec()]},
        "blosc": {"compressors": zarr.codecs.BloscCodec()},
        "second": {"zarr_format": 2, "compressors": numcodecs.LZ4()},
        "wide": {"dtype": "U40"},
    }
    for name, layout in layouts.items():
        array = zarr.create_array(name, **{"shape": ROWS, "dtype": str, "chunks": (130,), "fill_value": "ø"} | layout)
        array[:390], array[780:] = NAMES[:390], NAMES[780:]
    expected = pa.table({"value": NAMES[:390] + ["ø"] * 390 + NAMES[780:]})
    for name, parts in zip(layouts, exported([request(name, [""]) for name in layouts], 3), strict=True):
        assert_equal(pa.concat_tables(parts), expected, name)
        assert all(len(part) for part in parts)


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        (3, ["--tile", 64, "--shard", 128]),
        (3, ["--tile", 300, "--shard", "none", "--codec", "gzip", "--writers-per-node", 2]),
        (0, ["--codec", "lz4", "--checksum", "off"]),
    ],
)
def test_a_table_is_copied_to_zarr_with_its_strings(mixed, ranks, flags):
    line = ["copy", "mixed.parquet", "out.zarr", "--sync", "off", *flags]
    assert re.search(r"'lists' holds list<list<int64>>", refusal(*line))
    assert not Path("out.zarr").exists()
    warnings = launch(COMMAND, *line, "--skip-unsupported", ranks=ranks).stderr
    assert f"{mixed['name'].null_count} nulls of 'name'" in warnings
    copy = zarr.open_group("out.zarr", mode="r")
    assert sorted(copy) == ["flag", "id", "name", "x"]
    assert copy["name"][:].tolist() == mixed["name"].fill_null("").to_pylist()
    np.testing.assert_array_equal(copy["x"][:], mixed["x"].to_numpy())
    assert copy["name"].chunks == (flags[1] if ranks else ROWS,)

    pantile("copy", "out.zarr", "part.zarr", "--var", "name", "--select", "10::3", "--tile", 50, ranks=ranks)
    assert zarr.open_array("part.zarr")[:].tolist() == copy["name"][10::3].tolist()


def test_strings_larger_than_the_budget_go_to_a_bucket_and_back(s3):
    rng = np.random.default_rng(3)
    text = [rng.bytes(2000).hex() + "\0" for _ in range(6000)]
    pq.write_table(pa.table({"text": text}), "long.parquet", row_group_size=250, compression="none")
    pantile("copy", "long.parquet", "long.zarr", "--memory", "16MiB", "--sync", "off", ranks=2)
    pantile("copy", "long.zarr", s3.uri("long.zarr"), "--shard", 6000)
    assert zarr.open_array(s3.download("long.zarr") / "text")[:].tolist() == text
    assert "text: ok, 6000 strings" in pantile("verify", s3.uri("long.zarr"), "--memory", "16MiB")
    line = ["copy", "long.parquet", "one.zarr", "--memory", "16MiB", "--tile", 6000]
    assert "choose a smaller tile" in refusal(*line)
