"""Parquet files and folders as tables of numbers, against pyarrow."""

import datetime
import decimal
import json
import os
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr
from servers import faults
from servers.files import Files
from support import COMMAND, assert_same, launch, pantile, refusal, sample, through_npy, totals


def write(path, columns, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)


def info(*words, **options):
    return json.loads(pantile("info", *words, "--json", **options))


def lines(*words, **options):
    pairs = (line.rsplit(" ", 1) for line in pantile("reduce", *words, **options).splitlines())
    return {name: json.loads(value.replace("nan", "NaN").replace("inf", "Infinity")) for name, value in pairs}


def is_number(kind):
    if pa.types.is_decimal(kind):
        return kind.precision <= 18
    return pa.types.is_primitive(kind) and not pa.types.is_null(kind)


def stored_values(column):
    """With None for a null."""
    if pa.types.is_decimal(column.type):
        return [None if value is None else int(value.scaleb(column.type.scale)) for value in column.to_pylist()]
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return column.to_pylist()


def assert_copied(source, table, **options):
    pantile("copy", source, "out.zarr", "--overwrite", "--skip-unsupported", **options)
    group = zarr.open_group("out.zarr", mode="r")
    numbers = [field.name for field in table.schema if is_number(field.type)]
    for name in numbers:
        array, values = group[name], stored_values(table[name])
        null = np.nan if array.dtype.kind == "f" else array.attrs.get("_FillValue")
        assert null is None or null not in values or array.dtype.kind == "f"
        assert_same(array[:], np.array([null if value is None else value for value in values], array.dtype))


def test_the_numbers_of_public_files(corpus):
    paths = sorted((corpus / "parquet").rglob("*.parquet"))
    assert len(paths) > 40
    for path in paths:
        table = pq.ParquetFile(path).read()
        arrays = info(path)["arrays"]
        assert list(arrays) == table.column_names
        for field in table.schema:
            assert arrays[field.name]["shape"] == [len(table)]
            assert arrays[field.name].get("ragged", False) != is_number(field.type)
        if any(is_number(field.type) for field in table.schema):
            assert_copied(path, table)


def test_old_spellings_of_lists_and_maps(corpus):
    expected = {
        "old_list_structure": {"a": "list<list<int32>>"},
        "map_no_value": {"my_map": "map<int32, int32>", "my_map_no_v": "list<int32>"},
        "repeated_no_annotation": {"phoneNumbers": "struct<phone: list<struct<number: int64, kind: string>>>"},
        "repeated_primitive_no_list": {"String_list": "list<string>"},
        "nonnullable.impala": {"int_map_array": "list<map<string, int32>>"},
        "null_list": {"emptylist": "list<null>"},
        "fixed_length_decimal": {"value": "decimal(25,2)"},
    }
    for name, types in expected.items():
        arrays = info(corpus / "parquet" / "parquet-testing" / f"{name}.parquet")["arrays"]
        assert {column: arrays[column]["type"] for column in types} == types


@pytest.mark.parametrize("statistics", [True, False])
def test_a_null_is_no_value_of_its_column(statistics):
    columns = {"bool": [True, None, False, True], "half": pa.array(np.float16([1, 2, 3, 4]), mask=np.arange(4) == 1)}
    for kind in ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]:
        low, high, own = np.iinfo(kind).min, np.iinfo(kind).max, pa.from_numpy_dtype(kind)
        for name, ends in {"low": [low, 2], "high": [1, high], "both": [low, high]}.items():
            columns[f"{kind}_{name}"] = pa.array([*ends, None, 3], own)
    write("t.parquet", columns, row_group_size=2, write_statistics=statistics)
    table = pa.table(columns)
    assert_copied("t.parquet", table)
    assert lines("count", "t.parquet") == dict.fromkeys(columns, 3)
    for statistic, function in {"min": min, "max": max}.items():
        expected = {name: +function(table[name].drop_null().to_pylist()) for name in columns}
        assert lines(statistic, "t.parquet") == pytest.approx(expected, rel=1e-15)


def test_times_and_decimals_keep_their_meaning():
    moments = [datetime.datetime(1969, 7, 20, 20, 17, 40, 5000), None, datetime.datetime(2024, 2, 29)]
    columns = {
        "day": [moment and moment.date() for moment in moments],
        "local": pa.array(moments, pa.timestamp("ms")),
        "zoned": pa.array(moments, pa.timestamp("us", "Europe/Paris")),
        "clock": pa.array([1, 2, None], pa.time32("ms")),
        "wait": pa.array([5, None, -7], pa.duration("s")),
        "price": pa.array([decimal.Decimal("-12.34"), None, decimal.Decimal("0.07")], pa.decimal128(12, 2)),
        "nested": pa.array([[1], [], None], pa.list_(pa.timestamp("ns", "+02:00"))),
    }
    write("t.parquet", columns)
    assert_copied("t.parquet", pa.table(columns))
    decoded, arrays = xr.load_dataset("out.zarr", decode_timedelta=False), info("t.parquet")["arrays"]
    for name, unit in {"day": "D", "local": "ms", "zoned": "us"}.items():
        assert_same(decoded[name].values, np.array(moments, f"M8[{unit}]"))
    np.testing.assert_allclose(decoded.price, [-12.34, np.nan, 0.07])
    assert arrays["zoned"]["attributes"]["time_zone"] == "Europe/Paris"
    assert "time_zone" not in arrays["local"]["attributes"]
    assert [arrays[name]["attributes"]["units"] for name in ["clock", "wait"]] == ["milliseconds", "seconds"]
    assert arrays["nested"]["type"] == "list<timestamp[ns, +02:00]>"
    assert lines("sum", "t.parquet") == pytest.approx({"clock": 3, "wait": -2, "price": -12.27})
    assert pantile("reduce", "count", "t.parquet", "--var", "price", "--where", "price < 0") == "1\n"


def test_decimals_compare_as_they_are_written():
    write("t.parquet", {"p": pa.array([decimal.Decimal(i).scaleb(-2) for i in range(36)], pa.decimal128(9, 2))})
    pantile("copy", "t.parquet", "t.zarr")
    for name in ["t.parquet", "t.zarr"]:
        for condition, count in {"p == 0.35": 1, "p <= 0.35": 36, "p > 0.35": 0}.items():
            assert pantile("reduce", "count", name, "--var", "p", "--where", condition) == f"{count}\n"
        assert pantile("reduce", "max", name, "--var", "p") == "0.35\n"


def test_value_may_be_a_column():
    write("t.parquet", {"id": [9, 8, 1], "value": [1, 5, 7]})
    assert lines("sum", "t.parquet", "--where", "value > 4") == {"id": 9, "value": 12}
    assert pantile("dump", "t.parquet", "--where", "value > 6") == '{"id": 1, "value": 7}\n'
    write("t.parquet", {"a": [9, 8, 1], "b": [1, 5, 7]})
    assert pantile("dump", "t.parquet", "--where", "value > 4") == '{"a": 8, "b": 5}\n'


def test_a_copy_says_that_it_keeps_the_rows_that_fail():
    write("t.parquet", {"n": [1, 2, 3]})
    assert "rows that fail --where stay" in launch(COMMAND, "copy", "t.parquet", "t.zarr", "--where", "n > 1").stderr


def test_one_column_is_dumped_as_rows():
    write("t.parquet", {"n": [1, None, 3], "day": pa.array([0, 1, 2], pa.date32())})
    assert pantile("dump", "t.parquet", "--var", "n") == "1\nnull\n3\n"
    assert pantile("dump", "t.parquet", "--var", "n", "--select", "2") == "3\n"
    assert pantile("dump", "t.parquet", "--var", "day", "--where", "n > 1", ranks=2) == '"1970-01-03"\n'
    assert pantile("dump", "t.parquet", "--var", "day", "--raw") == "0 1 2\n"


def test_a_made_up_name_is_no_other_column_s():
    pq.write_table(pa.table([[i] for i in range(5)], ["a/b", "a_b", "x", "x", "x_4"]), "t.parquet")
    assert lines("sum", "t.parquet") == {"a_b_1": 0, "a_b": 1, "x": 2, "x_100004": 3, "x_4": 4}


def test_any_text_names_a_column():
    names = ["m/s", "", "x", "x", "é" * 400]
    pq.write_table(pa.table([[i] for i in range(5)], names, metadata={"who": "me", "raw": b"\xff"}), "t.parquet")
    described = info("t.parquet")
    assert described["groups"][""]["attributes"] == {"who": "me"}
    assert described["arrays"]["m_s"]["attributes"] == {"long_name": "m/s"}
    assert lines("sum", "t.parquet") == {"m_s": 0, "_": 1, "x": 2, "x_4": 3, "é" * 290: 4}


@pytest.fixture
def parts():
    """Twelve files of uneven row groups, whose column `n` counts the rows."""
    cuts = np.cumsum([0, *range(300, 1500, 100)])
    n = np.arange(cuts[-1])
    x = np.random.default_rng(2).normal(size=len(n))
    x[::97] = np.nan
    table = pa.table({"n": n, "x": x, "s": n.astype(str), "k": sample("i2", len(n))})
    for i in range(12):
        write(f"t/part-{i}.parquet", table[cuts[i] : cuts[i + 1]], row_group_size=500, compression="zstd")
    return table


@pytest.mark.parametrize("ranks", [0, 3])
def test_the_commands(parts, ranks):
    n, x, k = (parts[name].to_numpy() for name in "nxk")
    assert_copied("t", parts, ranks=ranks)
    assert_same(through_npy("t", "--var", "x", "--select", "50:9000:7", ranks=ranks), x[50:9000:7])
    assert pantile("dump", "t", "--var", "n", "--select", "298:302", ranks=ranks).split() == [
        "298",
        "299",
        "300",
        "301",
    ]
    got = through_npy("t", "--var", "x", "--where", "n >= 777 and k > 0", ranks=ranks)
    assert_same(got, np.where((n >= 777) & (k > 0), x, np.nan))
    sums = lines("sum", "t", "--select", "5:-5", ranks=ranks)
    assert sums == pytest.approx({"n": n[5:-5].sum(), "x": np.nansum(x[5:-5]), "k": k[5:-5].sum()}, rel=1e-12)
    assert sums["x"] == float(pantile("reduce", "sum", "t", "--var", "x", "--select", "5:-5"))
    got = lines("max", "t", "--var", "k", "--var", "n", "--where", "x > 2", ranks=ranks)
    assert list(got.items()) == [("k", k[x > 2].max()), ("n", n[x > 2].max())]


def test_several_vars(parts):
    assert list(info("t", "--var", "k", "--var", "s")["arrays"]) == ["k", "s"]
    assert "s  string (row: 10200)\n  tiles (500), codec zstd\n" in pantile("info", "t")
    pantile("copy", "t", "two.zarr", "--var", "k", "--var", "n", "--select", ":9")
    assert {name: array.shape for name, array in zarr.open_group("two.zarr").arrays()} == {"k": (9,), "n": (9,)}
    assert lines("sum", "two.zarr", "--var", "n", "--var", "k") == {"n": 36, "k": sum(parts["k"][:9].to_pylist())}
    pantile("reduce", "mean", "t", "--output", "means.zarr")
    assert {name: array[()] for name, array in zarr.open_group("means.zarr").arrays()} == lines("mean", "t")
    assert "takes one --var" in refusal("copy", "t", "a.npy", "--var", "k", "--var", "n", status=2)
    assert "no array 'y'" in refusal("reduce", "sum", "t", "--var", "k", "--var", "y", ranks=2)
    assert "holds string, and no plain numbers" in refusal("reduce", "sum", "t", "--var", "k", "--var", "s")
    assert "holds string" in refusal("copy", "t", "s.npy", "--var", "s")
    assert "cannot be changed" in refusal("copy", "two.zarr", "t/part-0.parquet", "--update", "--var", "n")
    assert "which is open" in refusal(
        "copy", "t/*.parquet", "t/part-0.parquet", "--overwrite", "--format", "zarr", status=2
    )


def test_more_columns_take_no_more_collectives():
    """More than 500 columns have to share their tags in turns."""
    cells = np.arange(520 * 60).reshape(520, 60)
    for name, count in [("few", 2), ("many", 100), ("most", 520)]:
        write(f"{name}.parquet", {f"c{i}": cells[i] for i in range(count)}, row_group_size=10)
    few, many = (totals("reduce", "sum", f"{name}.parquet", ranks=3)["collectives"] for name in ["few", "many"])
    assert many == few
    assert list(lines("sum", "most.parquet", ranks=3).values()) == list(cells.sum(1))


def test_the_least_budget_gives_the_same_bits():
    write("t.parquet", {f"c{i}": sample("f8", 9000) + i for i in range(40)}, row_group_size=4000)
    least = refusal("reduce", "var", "t.parquet", "--memory", "1KiB", ranks=2).split("memory=")[1]
    assert lines("var", "t.parquet", "--memory", least, ranks=2) == lines("var", "t.parquet")


def test_statistics_skip_row_groups(parts):
    def decoded(*words):
        return totals("reduce", *words, ranks=2)["tiles_decoded"]

    assert decoded("max", "t", "--var", "n", "--var", "k") == decoded("count", "t", "--var", "k") == 0
    assert decoded("min", "t", "--var", "n", "--select", "1:") == 1
    assert decoded("sum", "t", "--var", "x", "--where", "n >= 300 and n < 700") == 1
    assert lines("count", "t") == {"n": 10200, "x": 10200 - 106, "k": 10200}


def test_statistics_hide_neither_nan_nor_the_sign_of_zero(corpus):
    write("t.parquet", {"x": [1.0, np.nan, 1.0, 1.0, None, None], "z": [0.0, 3.0, 0.0, 4, 5, 6]}, row_group_size=2)
    assert_same(through_npy("t.parquet", "--var", "z", "--where", "x == 1"), [0, np.nan, 0, 4, np.nan, np.nan])
    assert pantile("reduce", "min", "t.parquet") == "x 1\nz 0\n"
    path = corpus / "parquet" / "parquet-testing" / "floating_orders_nan_count.parquet"
    for words in ["min"], ["max"], ["count"], ["count", "--where", "value > 0"]:
        assert pantile("reduce", *words, path) == pantile("reduce", *words, path, "--summaries", "off")


def test_a_folder_as_writers_leave_it():
    required = pa.schema([pa.field("a", pa.int64(), False), pa.field("b", pa.float64())])
    write("t.parquet/year=9/part-9.parquet", pa.table({"a": [1], "b": [1.0]}, required))
    write("t.parquet/year=9/part-10.parquet", {"b": [2.0, 3.0], "a": [None, 3]})
    write("t.parquet/year=10/000000_0", {"a": [4], "b": [4.0]}, compression="gzip")
    write("t.parquet/year=10/none.parquet", required.empty_table())
    for name in ["_metadata", "_temporary/part-0.parquet", ".part-1.parquet"]:
        write(f"t.parquet/{name}", {"other": [1]})
    for name, text in {
        "_SUCCESS": "",
        "year=9/part-11.parquet": "",
        "a.parquet.crc": "x",
        "README": "Hello" * 9,
    }.items():
        Path("t.parquet", name).write_text(text)
    assert_copied("t.parquet", pa.table({"a": [1, None, 3, 4], "b": [1.0, 2, 3, 4], "year": [9, 9, 9, 10]}), ranks=2)
    assert info("t.parquet")["format"] == "parquet, 4 files"
    assert lines("sum", "t.parquet/year=10", "--var", "a", "--var", "b") == lines("sum", "t.parquet/year=10/0*")
    assert_same(through_npy("t.parquet/*/part*", "--var", "b"), [1, 2, 3])
    Path("list.txt").write_text("t.parquet/year=9/part-10.parquet\nt.parquet/year=9/part-9.parquet\n")
    assert_same(through_npy("list.txt", "--var", "b"), [2, 3, 1])
    assert lines("count", "t.parquet/year=10/none.parquet") == {"a": 0, "b": 0}
    assert "gone.parquet: there is no such file" in refusal("info", "t.parquet/year=9/part-9.parquet", "gone.parquet")
    Path("t.parquet/_delta_log").mkdir()
    assert "Delta Lake" in refusal("info", "t.parquet")


def test_other_schemas_are_refused():
    write("t/a.parquet", {"x": [1], "y": [[1]]})
    for columns, message in [
        ({"x": [1]}, "t/b.parquet: it lacks the column 'y', which a.parquet has"),
        ({"x": [1], "y": [[1]], "z": [1]}, "it has a column 'z', which a.parquet lacks"),
        ({"x": [1], "y": [[1.0]]}, "its column 'y' is list<float64>, and that of a.parquet is list<int64>"),
    ]:
        write("t/b.parquet", columns)
        assert message in refusal("info", "t", ranks=2)


def test_damaged_and_foreign_files():
    write("t.parquet", {"x": sample("f8", 100)}, store_schema=False)
    good = Path("t.parquet").read_bytes()
    size = struct.unpack("<I", good[-8:-4])[0]
    data, footer = good[: -8 - size], good[-8 - size : -8]

    def ending(footer, data=data):
        return data + footer + struct.pack("<I", len(footer)) + b"PAR1"

    for content, message in [
        (good[:-1], "cut short"),
        (good[:-4] + b"PARE", "encrypted"),
        (ending(footer[:-1] + b"\x0c\x10\x00\x00"), "encrypted"),
        (good[:-8] + b"\xff\xff\xff\xffPAR1", "too few for a footer"),
        (ending(footer[:-20]), "not valid Thrift"),
        (ending(b"\x1c" * 100000), "not valid Thrift"),
        (ending(b"\x29\xfc\xff\xff\xff\xff\x07"), "not valid Thrift"),
        (ending(footer, data[:50]), "not inside the file"),
        (ending(footer.replace(b"\x16\xc8\x01", b"\x16\xca\x01", 1)), "have 100 of its 101 rows"),
    ]:
        Path("t.parquet").write_bytes(content)
        assert message in refusal("info", "t.parquet")
    collected, deep = [], pa.int8()
    write("a.parquet", {"x": [1]}, metadata_collector=collected)
    collected[0].set_file_path("a.parquet")
    collected[0].write_metadata_file("_metadata")
    assert "stored in another file" in refusal("info", "_metadata")
    for _ in range(32):
        deep = pa.list_(deep)
    write("a.parquet", {"x": pa.nulls(1, deep)})
    assert "deeper than the limit of 32" in refusal("info", "a.parquet")
    write("a.parquet", {"x": [1], "y": [2]}, compression={"x": "brotli", "y": "none"})
    assert "brotli" in refusal("dump", "a.parquet", "--var", "x").lower()
    assert lines("sum", "a.parquet") == {"y": 2}


def upload(bucket, files, rows=5000, **options):
    rng = np.random.default_rng(4)
    for i in range(files):
        write(f"t/part-{i:02}.parquet", {f"c{c}": rng.random(rows) for c in range(10)}, **options)
    bucket.upload("t")
    bucket.server.forget()


def test_a_small_file_takes_two_requests(bucket):
    upload(bucket, 12, row_group_size=3000)
    expected = lines("sum", "t")
    for name, ranks, overhead in [("t", 0, 2), ("t", 3, 2), ("t/*.parquet", 2, 4)]:
        bucket.server.forget()
        assert lines("sum", bucket.uri(name), ranks=ranks) == expected
        assert len(bucket.server.log) == 2 * 12 + overhead


def test_only_what_is_asked_for_is_fetched(s3):
    upload(s3, 1, rows=40000, row_group_size=10000)
    uri, size = s3.uri("t/part-00.parquet"), os.path.getsize("t/part-00.parquet")
    assert totals("reduce", "sum", uri, "--var", "c2", "--var", "c7")["bytes_fetched"] < size / 5 + 70000
    s3.server.forget()
    pantile("reduce", "sum", uri, *(f"--var=c{c}" for c in [9, 0, 1, 2, 4, 5, 7]))
    assert len(s3.server.log) == 2


def test_columns_share_a_condition(s3):
    upload(s3, 3, row_group_size=2000)
    table = pq.read_table("t")
    passes = table["c0"].to_numpy() > 0.5
    got = lines("sum", s3.uri("t"), "--where", "c0 > 0.5", ranks=2)
    assert got == pytest.approx({name: table[name].to_numpy()[passes].sum() for name in table.column_names})
    assert len(s3.server.log) <= 2 + 3 + 9 + 9 + 4


def test_a_bucket_that_may_not_be_listed(s3):
    zarr.create_array("field", data=np.arange(5))
    s3.upload("field")
    s3.server.on("list-type", faults.error(403, "AccessDenied"))
    assert pantile("dump", s3.uri("field"), ranks=2) == "0 1 2 3 4\n"
    assert s3.server.seen("list-type")


def test_a_replaced_file_is_noticed(s3):
    upload(s3, 2)
    other = Path("t/part-00.parquet").read_bytes()
    s3.server.on("GET .*part-01", faults.after(lambda: s3.put("t/part-01.parquet", other)), skip=1)
    assert "part-01.parquet" in refusal("reduce", "sum", s3.uri("t"))


def test_long_footers_over_http(serve):
    for name in "ab":
        write(f"{name}.parquet", {f"c{i}": [i] for i in range(600)})
    server = serve(Files())
    got = lines("sum", f"{server.url}/a.parquet", f"{server.url}/b.parquet")
    assert got == {f"c{i}": 2 * i for i in range(600)}
    assert len(server.log) == 6
