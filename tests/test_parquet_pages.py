"""Seeded columns that pyarrow writes in each way that it can, read back buffer by buffer."""

import itertools
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_same, refusal, scenario

INTEGERS = [pa.int8(), pa.uint8(), pa.int16(), pa.uint16(), pa.int32(), pa.uint32(), pa.int64(), pa.uint64()]
TIMES = [pa.date32(), pa.timestamp("ns")]
REALS = [pa.float32(), pa.float64()]
DECIMALS = [pa.decimal128(4, 1), pa.decimal128(17, 3), pa.decimal128(38, 0), pa.decimal256(70, 9)]
FIXED = [pa.float16(), pa.binary(1), pa.binary(7), pa.binary(40), *DECIMALS]
RAGGED = [pa.large_string(), pa.large_binary()]
ALL = [*INTEGERS, *TIMES, *REALS, *FIXED, *RAGGED, pa.bool_(), pa.null()]
ENCODINGS = {
    "PLAIN": ALL,
    "dictionary": ALL,
    "RLE": [pa.bool_()],
    "DELTA_BINARY_PACKED": INTEGERS + TIMES,
    "DELTA_LENGTH_BYTE_ARRAY": RAGGED,
    "DELTA_BYTE_ARRAY": RAGGED + FIXED,
    "BYTE_STREAM_SPLIT": INTEGERS + REALS + FIXED,
}
CODECS = ["none", "snappy", "gzip", "zstd", "lz4"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def in_runs(rng, count, draw):
    """Values alone, in short runs or in long ones."""
    ends = np.cumsum(rng.integers(1, pick(rng, [2, 2, 12, 200]), count))
    return draw(count)[np.searchsorted(ends, np.arange(count), "right")]


def distinct_values(rng, kind, count):
    if kind == pa.null():
        return pa.nulls(count)
    if kind == pa.bool_():
        return pa.array(rng.random(count) < 0.5)
    if kind in RAGGED:
        text = "".join(rng.choice(list("abc é€😀"), 300))
        cuts = zip(rng.integers(0, 4, count) * 50, rng.integers(0, pick(rng, [5, 30, 100]), count), strict=True)
        return pa.array([text[start : start + size] for start, size in cuts], kind)
    if kind in DECIMALS:
        limit, size = 10**kind.precision, kind.byte_width
        wholes = (int.from_bytes(rng.bytes(size), "little") % (2 * limit - 1) - limit + 1 for _ in range(count))
        cells = b"".join(whole.to_bytes(size, "little", signed=True) for whole in wholes)
    elif pa.types.is_floating(kind):
        cells = rng.normal(size=count).astype(f"f{kind.byte_width}").tobytes()
    elif pa.types.is_fixed_size_binary(kind):
        cells = rng.bytes(count * kind.byte_width)
    else:
        cells = np.frombuffer(rng.bytes(count * kind.byte_width), f"i{kind.byte_width}")
        cells = (cells >> int(pick(rng, [0, rng.integers(kind.bit_width)]))).tobytes()
    return pa.Array.from_buffers(kind, count, [None, pa.py_buffer(cells)])


def random_column(rng, leaves, count, nesting, nullable):
    """`nesting` has L for a list, M for a map and S for a struct."""
    share = pick(rng, [0, 0.001, 0.2, 0.9, 0.2, 0.02]) * nullable
    nulls = in_runs(rng, count, lambda n: rng.random(n) < share)
    if not nesting:
        values = distinct_values(rng, pick(rng, leaves), pick(rng, [1, 3, 40, 300]))
        return values.take(pa.array(in_runs(rng, count, lambda n: rng.integers(0, len(values), n)), mask=nulls))

    def child(name, length, rest):
        optional = rng.random() < 0.7
        column = random_column(rng, leaves, length, rest, optional)
        return pa.field(name, column.type, optional or column.type == pa.null()), column

    mask = pa.array(nulls)
    if nesting[0] == "S":
        fields, columns = zip(child("a", count, ""), child("b", count, nesting[1:]), strict=True)
        return pa.StructArray.from_arrays(columns, fields=fields, mask=mask)
    lengths = rng.integers(0, pick(rng, [3, 4, 17]) if count < 1500 else 3, count) * ~nulls
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    field, items = child("element", offsets[-1], nesting[1:])
    if nesting[0] == "L":
        return pa.LargeListArray.from_arrays(offsets, items, pa.large_list(field), mask=mask)
    keys = random_column(rng, [kind for kind in leaves if kind != pa.null()], offsets[-1], "", False)
    return pa.MapArray.from_arrays(offsets.astype("i4"), keys, items, mask=mask)


def take_bytes(stream):
    (size,) = struct.unpack("q", stream.read(8))
    return None if size < 0 else pa.py_buffer(stream.read(size))


def take_column(stream, kind):
    length, nulls, offset, count = struct.unpack("4q", take_bytes(stream))
    buffers = [take_bytes(stream) for _ in range(count)] or [None]
    children = [take_column(stream, kind.field(i).type) for i in range(kind.num_fields)]
    return pa.Array.from_buffers(kind, length, buffers, nulls, offset, children)


def assert_read_back(tables, options=""):
    """`tables` has the table that each file holds."""
    Path("columns.txt").write_text(
        "".join(f"{path} {' '.join(table.column_names)}\n" for path, table in tables.items())
    )
    scenario("test_pages", "read_columns", 0, env={"TEST_OPTIONS": options})
    with Path("columns.bin").open("rb") as stream:
        for path, table in tables.items():
            for name, expected in zip(table.column_names, table.columns, strict=True):
                got, cells = take_column(stream, expected.type), take_bytes(stream)
                got.validate(full=True)
                assert got.equals(expected.combine_chunks()), (path, name, expected.type)
                if expected.type in [*INTEGERS, *REALS, pa.float16(), pa.bool_()]:
                    valid = expected.is_valid().to_numpy()
                    assert_same(np.frombuffer(cells)[valid], expected.drop_null().to_numpy().astype("f8"))
                    assert expected.type not in REALS or np.isnan(np.frombuffer(cells)[~valid]).all()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_way_of_writing(encoding):
    rng, leaves, tables = np.random.default_rng(list(encoding.encode())), ENCODINGS[encoding], {}
    for codec, version in itertools.product(CODECS, ["1.0", "2.0"]):
        rows = pick(rng, [1, 300, 1200, 5000])
        columns = [random_column(rng, [kind], rows, "", True) for kind in leaves]
        columns += [random_column(rng, leaves, rows, "".join(rng.choice(list("LLSM"), n)), True) for n in [1, 1, 2, 3]]
        fields = [
            pa.field(f"c{i}", column.type, column.null_count > 0 or rng.random() < 0.6)
            for i, column in enumerate(columns)
        ]
        path = f"{codec}{version}.parquet"
        tables[path] = pa.table(columns, pa.schema(fields))
        pq.write_table(
            tables[path],
            path,
            compression=codec,
            compression_level=1 if codec == "gzip" else None,
            data_page_version=version,
            data_page_size=pick(rng, [100, 5000, 1 << 20]),
            write_batch_size=pick(rng, [37, 1024]),
            row_group_size=pick(rng, [2500, 1 << 20]),
            write_page_checksum=rng.random() < 0.5,
            store_decimal_as_integer=encoding in {"PLAIN", "dictionary"} and rng.random() < 0.5,
            use_dictionary=encoding == "dictionary",
            dictionary_pagesize_limit=pick(rng, [500, 1 << 20]),
            column_encoding=None if encoding == "dictionary" else encoding,
        )
    assert_read_back(tables)
    assert_read_back(tables, "simd=off")


def test_the_deepest_nesting():
    rng, tables = np.random.default_rng(32), {}
    for nesting in ["L" * 31, "S" * 31, "LS" * 15 + "L"]:
        table = pa.table({"deep": random_column(rng, [pa.int32()], 300, nesting, True)})
        pq.write_table(table, f"{nesting}.parquet", data_page_size=2000)
        tables[f"{nesting}.parquet"] = table
    assert_read_back(tables)


def test_sizes_that_the_first_rows_do_not_promise():
    """Buffers have to grow, and pages and dictionaries are larger than the scratch for them."""
    texts = pa.array([""] * 9000 + ["é" * 1_500_000, None, "x" * 3_000_000], pa.large_string())
    lists = pa.LargeListArray.from_arrays([0] * 9001 + [1, 1, 700_000], np.arange(700_000))
    table = pa.table({"texts": texts, "lists": lists})
    for dictionary in [False, True]:
        pq.write_table(table, f"{dictionary}.parquet", use_dictionary=dictionary, dictionary_pagesize_limit=1 << 24)
    assert_read_back({"False.parquet": table, "True.parquet": table})


def test_nulls_that_look_like_a_full_page():
    """The levels of a few nulls can take as many bytes as the values that they spare."""
    rng = np.random.default_rng(1)
    cells = rng.integers(1, 1000, 20_000)
    table = pa.table({str(kind): pa.array(cells, kind, rng.random(len(cells)) < 0.01) for kind in INTEGERS[4:]})
    pq.write_table(table, "a.parquet", use_dictionary=False, data_page_size=1, write_batch_size=64)
    assert_read_back({"a.parquet": table})


def test_int96():
    table = pa.table({"at": pa.array([0, -1, None, 2**62, -(2**62), 86400 * 10**9], pa.timestamp("ns"))})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True)
    assert_read_back({"a.parquet": table})


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("dictionary", [False, True])
def test_a_flipped_bit_fails_the_checksum(version, dictionary):
    table = pa.table({"v": np.frombuffer(b"a needlesome hay" * 50, "i8")})
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    pq.write_table(table, "a.parquet", data_page_version=version, use_dictionary=dictionary, **options)
    Path("a.parquet").write_bytes(Path("a.parquet").read_bytes().replace(b"needle", b"neddle", 1))
    assert "page 0: its checksum does not match" in refusal("dump", "a.parquet", "--var", "v")


def test_public_checksums_are_checked(corpus):
    paths = sorted((corpus / "parquet").rglob("*-checksum.parquet"))
    assert len(paths) >= 3
    for path in paths:
        chunk, content = pq.read_metadata(path).row_group(0).column(0), bytearray(path.read_bytes())
        # The last byte of the dictionary, or of the last page.
        content[chunk.data_page_offset + (0 if chunk.has_dictionary_page else chunk.total_compressed_size) - 1] ^= 1
        Path("a.parquet").write_bytes(content)
        assert "its checksum does not match" in refusal("dump", "a.parquet", "--var", chunk.path_in_schema)
