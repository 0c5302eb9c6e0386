"""What Pantile writes as Parquet, as pyarrow and Polars read it."""

import json
import math
import random
import string
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import zarr
from support import pantile, refusal, totals
from table_script import OVERWRITE, UPDATE, Script

CODECS = ["zstd", "none", "snappy", "gzip", "lz4"]
MIB = 1 << 20
LEAVES = [
    *map(pa.type_for_alias, ["bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "null"]),
    *[pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(3)],
    *[pa.date32(), pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"), pa.duration("us")],
    *[pa.timestamp("s"), pa.timestamp("ms", "UTC"), pa.timestamp("us", "Europe/Paris"), pa.timestamp("ns")],
    *[pa.decimal32(7, 2), pa.decimal64(5, 0), pa.decimal128(18, 4), pa.decimal128(19, 0), pa.decimal128(38, 10)],
]


def random_type(rng, depth):
    kind = rng.randrange(6) if depth else 5
    if kind < 2:
        return [pa.list_, pa.large_list][kind](random_field(rng, "item", depth - 1))
    if kind == 2:
        return pa.struct([random_field(rng, name, depth - 1) for name in "abc"[: rng.randint(1, 3)]])
    if kind == 3:
        return pa.map_(rng.choice([pa.string(), pa.int32()]), random_type(rng, depth - 1))
    return rng.choice(LEAVES)


def random_field(rng, name, depth):
    kind = random_type(rng, depth)
    return pa.field(name, kind, pa.types.is_null(kind) or rng.random() < 0.7)


def random_leaf(rng, kind):
    name = str(kind)
    if pa.types.is_integer(kind):
        return rng.getrandbits(kind.bit_width) - (0 if name[0] == "u" else 1 << kind.bit_width - 1)
    if pa.types.is_floating(kind):
        return np.dtype(f"f{kind.byte_width}").type(rng.gauss(0, 100))
    if pa.types.is_decimal(kind):
        return Decimal(f"{rng.randint(1 - 10**kind.precision, 10**kind.precision - 1)}e-{kind.scale}")
    if pa.types.is_temporal(kind):
        return rng.randrange(86400) * {"date64[ms]": 86400000, "time64[ns]": 1000}.get(name, 1)
    if "string" in name:
        return "".join(rng.choices("aé€𝄞z", k=rng.choice([0, 3, 40])))
    if "binary" in name:
        return rng.randbytes(3 if "fixed" in name else rng.choice([0, 5, 90]))
    return rng.random() < 0.5 if name == "bool" else None


def random_value(rng, field, few):
    """With `few`, leaves repeat enough for a dictionary."""
    kind = field.type
    if field.nullable and rng.random() < 0.15:
        return None
    if pa.types.is_struct(kind):
        return {child.name: random_value(rng, child, few) for child in kind}
    if pa.types.is_map(kind):
        keys = range(rng.randrange(3))
        return [
            (str(key) if kind.key_type == pa.string() else key, random_value(rng, kind.item_field, few)) for key in keys
        ]
    if pa.types.is_nested(kind):
        return [random_value(rng, kind.value_field, few) for _ in range(rng.choice([0, 1, 2, 5]))]
    return random_leaf(random.Random(rng.randrange(5)) if few else rng, kind)


def random_batch(rng, fields, rows):
    columns = []
    for field in fields:
        few, skipped = rng.random() < 0.5, rng.randrange(10)
        columns.append(pa.array([random_value(rng, field, few) for _ in range(skipped + rows)], field.type)[skipped:])
    return pa.record_batch(columns, pa.schema(fields))


def as_stored(field):
    """The type that readers give back."""
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(as_stored, kind)))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(kind.key_type, as_stored(kind.item_field)))
    if pa.types.is_nested(kind):
        return field.with_type(pa.list_(as_stored(kind.value_field)))
    if pa.types.is_decimal(kind) and kind.precision <= 38:
        return field.with_type(pa.decimal128(kind.precision, kind.scale))
    name = str(kind).replace("large_", "").replace("_view", "")
    others = {"date64[ms]": "date32", "time32[s]": "time32[ms]", "timestamp[s]": "timestamp[ms]"}
    return field.with_type(pa.type_for_alias(others.get(name, name))) if name != str(kind) or name in others else field


def assert_holds(path, batches):
    got = pq.read_table(path, page_checksum_verification=True)
    got.validate(full=True)
    schema = pa.schema(map(as_stored, batches[0].schema))
    assert got.schema == schema
    expected = pa.Table.from_pylist([row for batch in batches for row in batch.to_pylist()], schema)
    assert [name for name in schema.names if not got[name].equals(expected[name])] == []
    pq.write_table(expected, "reference.parquet")
    assert pl.read_parquet(path).equals(pl.read_parquet("reference.parquet"))


def assert_flat(path, batch):
    assert pq.read_table(path, page_checksum_verification=True).equals(pa.table(batch))
    assert pl.read_parquet(path).equals(pl.from_arrow(batch))


def chunks(path):
    footer = pq.read_metadata(path)
    groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
    return [group.column(i) for group in groups for i in range(group.num_columns)]


def deal(rng, batch, ranks):
    """Uneven shares, as struct arrays with offsets of their own."""
    edges = [0, *sorted(rng.choice([0, rng.randint(0, len(batch))]) for _ in range(ranks - 1)), len(batch)]
    rows = batch.to_struct_array()
    return [rows[low:high] if high > low or rng.random() < 0.5 else None for low, high in pairwise(edges)]


@pytest.mark.threaded
@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_random_tables(ranks):
    """The first calls' rows are held back and joined, and the wide last column makes the others' go out as they are."""
    rng, script, tables = random.Random(ranks), Script(ranks, "compute_threads=2 memory=24MiB"), []
    for i, codec in enumerate(CODECS):
        fields = [random_field(rng, f"c{k}", 3) for k in range(8)]
        if i == 0:
            fields = [pa.field(str(kind), kind) for kind in LEAVES]
        tables.append([])
        script.open(f"{i}.parquet")
        for rows, width in [(9, 0), (0, 0), (30, 0), (150, 9000), (1, 0)]:
            batch = random_batch(rng, fields, rows).append_column("wide", pa.array(["w" * width] * rows, pa.string()))
            tables[-1].append(batch)
            script.append(batch.schema, deal(rng, batch, ranks), f"codec={codec}")
        script.finish()
    script.run()
    for i, batches in enumerate(tables):
        assert_holds(f"{i}.parquet", batches)
        assert chunks(f"{i}.parquet")[0].compression[:3] == CODECS[i].replace("none", "unc").upper()[:3]


def test_types_that_polars_lacks():
    batch = pa.record_batch(
        {
            "decimal": pa.array([Decimal(10**75), None, Decimal(-(10**60))], pa.decimal256(76, 0)),
            "fixed": pa.array([[1, 2], None, [None, 4]], pa.list_(pa.int8(), 2)),
            "json": pa.array(["1", "[]", None], pa.json_()),
            "uuid": pa.array([b"x" * 16] * 3, pa.uuid()),
        }
    )
    script = Script()
    script.store("t.parquet", batch)
    script.run()
    got = pq.read_table("t.parquet")
    assert got.schema == batch.schema.set(1, pa.field("fixed", pa.list_(pa.int8())))
    assert got.to_pylist() == batch.to_pylist()


def test_dictionaries_are_stored_as_their_values():
    """Each rank has a dictionary and a type of indices of its own, and the long words do not fit the budget at once."""
    words, script, batches = ["a" * 40_000, None, "é", ""], Script(2, "memory=24MiB"), []
    for rank, (index, text) in enumerate([(pa.int8(), pa.string()), (pa.uint32(), pa.string_view())]):
        indices = pa.array([0, 0, None, 1, 2, 3, 0] * 300, index)
        values = [pa.array(["skipped", *words], text)[1:], [True, False, None, True], [1.5, 2.5, 3.5, rank]]
        columns = [pa.DictionaryArray.from_arrays(indices, each) for each in values]
        batches.append(pa.record_batch([*columns, pa.array(range(2100))], ["word", "flag", "real", "n"])[3:])
    script.open("t.parquet")
    script.append([batch.schema for batch in batches], batches)
    script.append(batches[0].schema, [batches[0][:0], batches[0].to_struct_array()[2:9]])
    script.finish()
    script.open("no.parquet")
    beyond = pa.DictionaryArray.from_arrays(pa.array([0, -1], pa.int8()), ["a"], safe=False)
    script.append(pa.schema({"x": beyond.type}), [None, pa.record_batch({"x": beyond})], fails="outside its dictionary")
    script.call("close", fails="was not created")
    script.run()
    got = pq.read_table("t.parquet")
    assert got.schema.types == [pa.string(), pa.bool_(), pa.float64(), pa.int64()]
    assert got.to_pylist() == [row for batch in [*batches, batches[0][2:9]] for row in batch.to_pylist()]
    assert script.peak <= 24 * MIB


def particles(rows):
    rng = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(rng.integers(0, 4, rows))]).astype("i4")
    return pa.record_batch(
        {
            "id": np.arange(rows),
            "noise": rng.integers(0, 2**64, rows, "u8"),
            "kind": pa.array(["ion", "electron", "photon"]).take(rng.integers(0, 3, rows)),
            "level": pa.array(rng.integers(0, 3000, rows) * 1.5, mask=rng.random(rows) < 0.1),
            "path": pa.ListArray.from_arrays(offsets, rng.random(offsets[-1], "f4")),
        }
    )


def slices(batch, count):
    """Copies, so that a script does not repeat the whole."""
    return [batch.take(rows) for rows in np.array_split(np.arange(len(batch)), count)]


@pytest.mark.threaded
def test_rounds_keep_the_order_of_calls_and_ranks():
    batch, script = particles(600_000), Script(3, "memory=20MiB compute_threads=2")
    parts = slices(batch, 60)
    script.open("t.parquet")
    script.append(batch.schema, [pa.concat_batches(parts[:20]), parts[20], pa.concat_batches(parts[21:35])])
    script.append(batch.schema, [None, parts[35], None])
    script.write(batch.schema, [[*parts[36:45], pa.concat_batches(parts[45:55]), parts[55]], [], parts[56:]])
    script.finish()
    script.run()
    assert_flat("t.parquet", batch)
    assert script.peak <= 20 * MIB
    assert batch["noise"].nbytes <= script.raw < 2 * batch["noise"].nbytes
    assert {chunk.path_in_schema for chunk in chunks("t.parquet") if chunk.has_dictionary_page} == {"kind", "level"}


def test_sizes_follow_bytes():
    batch, script = particles(600), Script(3)
    script.open("small.parquet")
    parts = slices(batch, 300)
    for first in range(0, 300, 6):
        script.append(batch.schema, parts[first : first + 3])
        script.write(batch.schema, [parts[first + 3 : first + 4], [], parts[first + 4 : first + 6]])
    script.finish()
    lengths = [1] * 100_000 + [400_000] * 120
    script.store("skewed.parquet", pa.record_batch({"s": [b"x" * n + str(i).encode() for i, n in enumerate(lengths)]}))
    script.store("tiled.parquet", batch, "tile=250 checksum=off")
    script.store("empty.parquet", batch[:0])
    script.run()
    assert_flat("small.parquet", batch)
    assert pq.read_metadata("small.parquet").num_row_groups == 1
    first, second = chunks("skewed.parquet")
    assert 31 * MIB < first.total_uncompressed_size < 33 * MIB
    assert second.num_values < 100
    assert [chunk.num_values for chunk in chunks("tiled.parquet")[::5]] == [250, 250, 100]
    assert_flat("empty.parquet", batch[:0])


def test_many_columns_in_the_least_budget():
    noise = np.random.default_rng(0).integers(0, 2**63, (3000, 200))
    batch, tight = pa.record_batch({str(i): row for i, row in enumerate(noise)}), Script(1, "memory=1MiB")
    tight.open("t.parquet")
    tight.append(batch.schema, [None], fails="the least that works is memory=")
    tight.call("close", fails="was not created")
    tight.run()
    least = Path("log.0").read_text().split("\n")[1].split()[-1]
    script = Script(1, least)
    script.store("t.parquet", batch)
    script.run()
    assert pq.read_table("t.parquet").equals(pa.table(batch))
    assert script.peak <= int(least.removeprefix("memory=").removesuffix("KiB")) * 1024


def test_statistics():
    nan, long = math.nan, "a" * 62 + "€€"
    cases = [
        (pa.float64(), [nan, 2, None, -1], -1, 2),
        (pa.float32(), [0.0, nan], -0.0, 0.0),
        (pa.float32(), [-0.0], -0.0, 0.0),
        (pa.float64(), [-math.inf, -3], -math.inf, -3),
        (pa.float64(), [nan, -nan], None, None),
        (pa.uint32(), [2**32 - 1, 1], 1, 2**32 - 1),
        (pa.uint64(), [2**63, 5, None], 5, 2**63),
        (pa.uint8(), [200, 3], 3, 200),
        (pa.int16(), [-300, 3], -300, 3),
        (pa.bool_(), [True, None], True, True),
        (pa.bool_(), [True, False], False, True),
        (pa.int32(), [None, None], None, None),
        (pa.decimal128(30, 0), [-1, 10**25, -(10**20)], -(10**20), 10**25),
        (pa.string(), ["é", "", "z"], "", "é"),
        (pa.string(), ["b", "c"] * 100, "b", "c"),
        (pa.string(), [long, long + "x"], "a" * 62, "a" * 61 + "b"),
        (pa.string(), ["a" + "\U0010ffff" * 20], "a" + "\U0010ffff" * 15, "b"),
        (pa.binary(), [b"a" * 64, b"a" * 65], b"a" * 64, b"a" * 63 + b"b"),
        (pa.binary(), [b"\xff" * 70], None, None),
    ]
    script = Script()
    for i, (kind, values, *_) in enumerate(cases):
        script.store(f"{i}.parquet", pa.record_batch({"x": pa.array(values, kind)}))
    script.run()
    for i, (kind, values, low, high) in enumerate(cases):
        [chunk] = chunks(f"{i}.parquet")
        stated = chunk.statistics
        assert (stated.min, stated.max, stated.null_count) == (low, high, values.count(None)), values
        if low == 0 and pa.types.is_floating(kind):
            assert (math.copysign(1, stated.min), math.copysign(1, stated.max)) == (-1, 1)
        column = pa.array(values, kind)
        for value in column.drop_null()[:4]:
            for test in [pc.field("x") == value, pc.field("x") >= value, pc.field("x") <= value]:
                assert len(pq.read_table(f"{i}.parquet", filters=test)) == len(pa.table({"x": column}).filter(test))


def test_long_strings_are_as_small_as_pyarrows():
    rng, script = random.Random(0), Script()
    texts = ["".join(rng.choices(string.ascii_letters, k=64)) + "abcdefgh" * 248 for _ in range(10_000)]
    batches = [pa.record_batch({"text": texts[:rows]}) for rows in [31, 32, 10_000]]
    for batch in batches:
        script.store(f"{len(batch)}.parquet", batch)
    script.run()
    for batch in batches:
        pq.write_table(pa.table(batch), "theirs.parquet", compression="zstd")
        assert_flat(f"{len(batch)}.parquet", batch)
        assert Path(f"{len(batch)}.parquet").stat().st_size <= 1.1 * Path("theirs.parquet").stat().st_size
    assert script.raw == 0


def test_pages_of_many_stages():
    noise, script = np.random.default_rng(0).bytes(2 * MIB + 77), Script()
    values = [b"", noise + b"pattern " * 300_000 + noise[:1000], b"z" * (2 * MIB - 4), noise]
    batch = pa.record_batch({"bytes": values, "list": [[], None, [None, 1, 2] * 200_000, [3]]})
    for codec in CODECS:
        script.store(f"{codec}.parquet", batch, f"codec={codec}")
    script.run()
    for codec in CODECS:
        assert_flat(f"{codec}.parquet", batch)
        assert codec == "none" or Path(f"{codec}.parquet").stat().st_size < 4.6 * MIB
    assert script.raw // len(noise) == 4


@pytest.mark.heavy
def test_value_of_100_mb_is_compressed_within_the_budget():
    batch, script = pa.record_batch({"n": [1, 2], "text": ["short", "0123456789" * 10**7]}), Script(1, "memory=32MiB")
    script.store("t.parquet", batch)
    noise = pa.record_batch({"noise": [np.random.default_rng(0).bytes(30 * MIB)]})
    script.open("noise.parquet")
    script.append(noise.schema, [noise], fails="column 'noise': a row does not fit the memory budget")
    script.call("close", fails="was not created")
    script.run()
    assert_flat("t.parquet", batch)
    assert Path("t.parquet").stat().st_size < 100_000
    assert script.peak <= 32 * MIB


def test_metadata():
    field = pa.field("t", pa.duration("ms"), metadata={"PARQUET:field_id": "7"})
    for name, schema in [("arrow", pa.schema([field])), ("plain", pa.schema([field.with_type(pa.int64())]))]:
        script = Script()
        script.open(f"{name}.parquet")
        script.append(schema.with_metadata({"from": b"\xff\0schema"}), [None])
        script.call("attributes", '{"title": "run", "steps": [1, 2]}')
        script.finish()
        script.run()
        got = pq.read_schema(f"{name}.parquet")
        assert got.field(0).equals(schema.field(0), check_metadata=True)
        assert got.metadata == {b"from": b"\xff\0schema", b"title": b"run", b"steps": b"[1,2]"}


def test_fields_keep_their_metadata_and_extensions():
    speed = pa.field("speed", pa.float32(), metadata={"units": "m/s"})
    columns = {
        "stress": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12.0).reshape(2, 2, 3)),
        "flag": pa.array([1, None], pa.bool8()),
        "probe": pa.array([{"speed": 1}, None], pa.struct([speed])),
        "none": pa.nulls(2).dictionary_encode(),
    }
    batch, script = pa.record_batch(columns), Script()
    script.store("t.parquet", batch)
    script.run()
    got = pq.read_table("t.parquet")
    assert got.equals(pa.table(columns | {"none": pa.nulls(2)}))
    assert got["probe"].type.field(0).metadata == speed.metadata
    assert len(pl.read_parquet("t.parquet")) == 2


def test_refusals_leave_the_old_file():
    good, script = pa.record_batch({"x": [1, None]}), Script(3)
    pq.write_table(pa.table(good), "t.parquet")
    before = Path("t.parquet").read_bytes()
    script.open("t.parquet", fails="already exists")
    script.open("t.parquet", UPDATE, fails="Parquet")
    script.open("t.parquet", OVERWRITE)
    script.call("commit", fails="has no columns yet")
    deep = pa.int8()
    for _ in range(32):
        deep = pa.list_(deep)
    for schema, options, words in [
        (pa.schema({"x": pa.list_(pa.dictionary(pa.int8(), pa.string()))}), None, "dictionary"),
        (pa.schema({"x": pa.dictionary(pa.int8(), pa.list_(pa.int8()))}), None, "dictionary"),
        (pa.schema({"x": pa.list_(pa.month_day_nano_interval())}), None, "column 'x': Parquet cannot hold"),
        (pa.schema({"x": pa.struct([])}), None, "Parquet cannot hold"),
        (pa.schema({"x": pa.decimal128(5, -2)}), None, "Parquet cannot hold"),
        (pa.schema({"x": deep}), None, "deeper than the limit of 32"),
        (pa.schema([("x", pa.int8())] * 2), None, "two columns are named 'x'"),
        (pa.schema([]), None, "one at least"),
        ([good.schema, good.schema, pa.schema({"x": pa.int8()})], None, "schema"),
        (good.schema, "codec=blosc", "a Parquet file takes zstd"),
        (good.schema, "keep_bits=3", "'keep_bits' does not apply"),
    ]:
        script.append(schema, [None] * 3, options, fails=words)
        script.call("rollback")
    script.append(good.schema, [good] * 3)
    script.append(pa.schema({"y": pa.int64()}), [None] * 3, fails="not those of the first call")
    script.call("commit", fails="before a rollback")
    script.call("rollback")
    script.append(pa.schema({"x": pa.string()}), [None, good, None], fails="does not have the buffers of its type")
    script.call("rollback")
    script.write(good.schema, [[good], [good, None], []], fails="the source ran dry")
    for schema, rows, words in [
        (pa.schema([pa.field("x", pa.int64(), False)]), good, "without ARROW_FLAG_NULLABLE"),
        (pa.schema({"x": pa.date64()}), good, "not a whole number of days"),
        (pa.schema({"x": pa.timestamp("s")}), pa.record_batch({"x": [2**62]}), "does not fit"),
        (pa.schema({"x": pa.decimal64(3, 0)}), pa.record_batch({"x": [2**40]}), "more digits"),
    ]:
        script.call("rollback")
        script.append(schema, [None, None, rows])
        script.call("commit", fails=words)
    script.call("close", fails="was not replaced")
    script.run()
    assert Path("t.parquet").read_bytes() == before
    assert [path.name for path in Path().glob("*parquet*")] == ["t.parquet"]


def test_kill_rollback_and_second_commit():
    batch, short = particles(200_000), pa.record_batch({"x": [1]})
    pq.write_table(pa.table(batch[:3]), "t.parquet")
    killed, script = Script(), Script()
    for each in [killed, script]:
        each.open("t.parquet", OVERWRITE)
        each.append(batch.schema, [batch])
    killed.call("die")
    killed.run(status=None)
    assert_flat("t.parquet", batch[:3])
    script.call("rollback")
    script.append(short.schema, [short])
    script.call("commit")
    script.append(short.schema, [short], fails="cannot be changed after its commit")
    script.finish()
    script.run()
    assert_flat("t.parquet", short)
    assert [path.name for path in Path().glob("*parquet*")] == ["t.parquet"]


def test_bucket(bucket):
    batch, script = pa.record_batch({"x": np.random.default_rng(0).integers(0, 2**63, 2_400_000)}), Script(3)
    parts = slices(batch, 6)
    script.store(bucket.uri("small.parquet"), parts[0].take([1, 2]))
    script.open(bucket.uri("small.parquet"), OVERWRITE)
    script.append(batch.schema, [None, batch, None])
    script.call("close", fails="was not replaced")
    script.open(bucket.uri("t.parquet"))
    script.append(batch.schema, [parts[0], pa.concat_batches(parts[1:4]), None])
    script.append(batch.schema, [None, parts[4], parts[5]])
    script.finish()
    script.run()
    assert bucket.keys() == ["small.parquet", "t.parquet"]
    assert not bucket.open_uploads()
    assert_flat(bucket.download("small.parquet"), batch[1:3])
    assert_flat(bucket.download("t.parquet"), batch)


def assert_copied(path, source):
    got = pq.read_table(path, page_checksum_verification=True)
    assert got.schema.equals(source.schema, check_metadata=True), (got.schema, source.schema)
    assert got.equals(source) or repr(got.to_pylist()) == repr(source.to_pylist())  # NaN is not itself


@pytest.fixture
def records():
    rng = random.Random(7)
    fields = [random_field(rng, f"c{k}", 2) for k in range(4)]
    fields += [pa.field("when", pa.timestamp("us", "Asia/Tokyo")), pa.field("price", pa.decimal128(7, 2))]
    table = pa.table(random_batch(rng, fields, 500)).append_column("id", [range(500)])
    table = table.append_column(
        pa.field("kind", pa.dictionary(pa.int8(), pa.string()), metadata={"a": "b"}),
        [pa.array(["x", "y"] * 250, pa.dictionary(pa.int8(), pa.string()))],
    )
    pq.write_table(table.replace_schema_metadata({"origin": "é"}), "in.parquet", row_group_size=70)
    return pq.read_table("in.parquet")


@pytest.mark.parametrize("ranks", [0, 3])
def test_copy_keeps_the_schema(records, ranks):
    pantile("copy", "in.parquet", "all.parquet", "--codec", "snappy", ranks=ranks)
    assert_copied("all.parquet", records)
    assert pq.read_metadata("all.parquet").schema.equals(pq.read_metadata("in.parquet").schema)
    assert pl.read_parquet("all.parquet").equals(pl.read_parquet("in.parquet"))
    names = ["kind", "when", "c1"]
    choice = [*[word for name in names for word in ["--var", name]], "--select", "10:400:3", "--where", "id > 99"]
    pantile("copy", "in.parquet", "some.parquet", *choice, ranks=ranks)
    got, expected = pq.read_table("some.parquet"), records.select(names)
    assert got.schema.equals(expected.schema, check_metadata=True)
    assert got.to_pylist() == expected.to_pylist()[100:400:3]
    assert pl.read_parquet("some.parquet").equals(pl.read_parquet("in.parquet").select(names)[100:400:3])


@pytest.mark.usefixtures("records")
def test_copy_spares_its_source():
    before = Path("in.parquet").read_bytes()
    assert "cannot overwrite" in refusal("copy", "in.parquet", "in.parquet", "--overwrite", status=2)
    assert Path("in.parquet").read_bytes() == before


def test_copy_streams_within_the_budget(s3):
    batch = particles(1_500_000)
    pq.write_table(pa.table(batch), "in.parquet", row_group_size=50_000)
    assert totals("copy", "in.parquet", "out.parquet", "--memory", "32MiB")["peak_memory"] <= 32 * MIB
    assert_flat("out.parquet", batch)
    pantile("copy", "out.parquet", s3.uri("t.parquet"), ranks=4)
    assert_flat(s3.download("t.parquet"), batch)


def test_copy_of_public_files(corpus):
    copied = compared = 0
    for path in sorted((corpus / "parquet").rglob("*.parquet")):
        source = pq.read_table(path)
        pantile(
            "copy", path, "out.parquet", "--overwrite", "--sync", "off", ranks=[3, 4][copied % 2] * (copied % 9 == 0)
        )
        assert_copied("out.parquet", source)
        copied += 1
        try:
            theirs = pl.read_parquet(path)
        except pl.exceptions.PolarsError:
            continue
        # Polars differs from pyarrow on times that overflow, and on a footer that counts no rows.
        if path.stem not in ["int96_from_spark", "repeated_no_annotation"]:
            assert pl.read_parquet("out.parquet").equals(theirs), path
        compared += 1
    assert min(copied, compared) >= 40


def test_copy_of_arrays():
    group = zarr.open_group("g.zarr", mode="w", attributes={"title": "run"})
    group.create_array("x", data=np.arange(1000.0), chunks=(64,), attributes={"units": "m"})
    group.create_array("n", data=np.arange(1000, dtype="u2"), chunks=(300,))
    pantile("copy", "g.zarr", "g.parquet", "--select", "5:", ranks=3)
    got = pq.read_table("g.parquet")
    assert got.to_pydict() == {"x": list(range(5, 1000)), "n": list(range(5, 1000))}
    assert got.schema.metadata[b"title"] == b"run"
    assert json.loads(got.schema.metadata[b"attributes:x"]) == {"units": "m"}
    np.save("bare.npy", np.arange(6).reshape(2, 3))
    pantile("copy", "bare.npy", "bare.parquet", "--select", "1")
    assert pq.read_table("bare.parquet").to_pydict() == {"value": [3, 4, 5]}
    assert "has 2 dimensions" in refusal("copy", "bare.npy", "no.parquet")
    group.create_array("short", data=np.arange(3))
    assert "it has 3 rows" in refusal("copy", "g.zarr", "no.parquet", status=2)
    assert "Parquet" in refusal("copy", "g.zarr", "g.parquet", "--append")
    assert "Parquet" in refusal("copy", "g.zarr", "no.parquet", "--append", "--var", "x")
    assert not Path("no.parquet").exists()
