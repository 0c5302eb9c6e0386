"""The string kernels against Python's own, through the library and the command."""

import ctypes
import random
import re
from functools import partial
from operator import methodcaller
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support import BUILD, MPICH, pantile, refusal, statistics

PATTERNS = [
    ("", "-"),
    ("a*", "<\\g<0>>"),
    ("a*?", "-"),
    ("|a", "é"),
    ("\\b", "|"),
    ("(?m)^|$", "#"),
    ("\\s+$", ""),
    ("(a)|(?P<other>[b€])", "\\2\\g<other>\\1\\g<1>0"),
    ("(?<=a)(?=b)", "\\n\\\\\\101\\0\\351\\-$1"),
    ("(?i)É\\w", ""),
    ("(\\w)\\1", "\\1"),
    ("b[^b]*b", "𝄞"),
]


def draw(rng, most, letters="aaab é€\n𝄞"):
    return "".join(rng.choices(letters, k=rng.randint(0, most)))


def draw_rows(seed, count=200, longest=150_000):
    """Short, empty and null rows, and two that are longer than a thread's part."""
    rng = random.Random(seed)
    rows = [None if rng.random() < 0.1 else draw(rng, rng.choice([0, 5, 40, 2000])) for _ in range(count)]
    rows[count // 3] = "".join(rng.choices("aaab é€\n𝄞", k=longest))
    rows[count // 2] = "a" * (2 * longest + 1)
    return rows


def each(function, rows):
    return [None if row is None else function(row) for row in rows]


@pytest.fixture
def call():
    """Runs a kernel of the library in this process, on three threads, from and to pyarrow's arrays."""
    library, context = ctypes.CDLL(str(BUILD / "lib" / "libpantile.so")), ctypes.c_void_p()
    library.pantile_message.restype = ctypes.c_char_p
    no_ranks = ctypes.c_int(0x04000000) if MPICH else ctypes.byref(ctypes.c_char.in_dll(library, "ompi_mpi_comm_null"))
    assert library.pantile_init(no_ranks, b"compute_threads=3", ctypes.byref(context)) == 0

    def run(verb, strings, *texts, options=""):
        places = [(ctypes.c_int64 * 10)() for _ in range(4)]
        schema, array, result_schema, result = map(ctypes.addressof, places)
        strings._export_to_c(array, schema)
        texts = [text.encode() if isinstance(text, str) else text for text in texts]
        sized = [word for text in texts for word in (text, ctypes.c_int64(len(text)))]
        status = getattr(library, f"pantile_strings_{verb}")(
            context, *places[:2], *sized, options.encode(), *places[2:]
        )
        if verb == "split" and status == 0:
            pa.DataType._import_from_c(schema)
        else:
            assert pa.Array._import_from_c(array, schema) == strings
        if status:
            raise ValueError(library.pantile_message().decode())
        got = pa.Array._import_from_c(result, result_schema)
        got.validate(full=True)
        return got

    yield run
    assert library.pantile_finalize(ctypes.byref(context)) == 0


@pytest.mark.heavy
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view()])
def test_library_takes_any_column_of_strings(call, kind):
    coded = str.encode if "binary" in str(kind) else str
    rows = each(coded, draw_rows(1, longest=70_000))
    strings, rows = pa.array(rows, kind)[3:-2], rows[3:-2]
    for needle, limit in [("\n", -1), ("aa", -1), ("aba", 2), ("é€", 0), ("a" * 20, 5000), ("", -1), ("", 3)]:
        needle, other, options = coded(needle), coded("\0é"), f"max_matches={limit}" * (limit >= 0)
        replaced = call("replace", strings, needle, other, options=options)
        assert replaced.to_pylist() == each(methodcaller("replace", needle, other, limit), rows)
        assert call("count", strings, needle).to_pylist() == each(methodcaller("count", needle), rows)
        if needle:
            pieces = call("split", strings, needle, options=options)
            assert pieces.to_pylist() == each(methodcaller("split", needle, limit), rows)
    assert pl.Series(pieces).to_list() == pieces.to_pylist()
    assert call("split", strings[:0], "a").to_pylist() == []


@pytest.mark.heavy
@pytest.mark.parametrize(("pattern", "template"), PATTERNS)
def test_library_substitutes_as_python_does(call, pattern, template):
    rows = draw_rows(2, longest=70_000)
    for limit in [0, 30_000]:
        got = call(
            "replace", pa.array(rows), pattern, template, options="regex=on " + f"max_matches={limit}" * (limit > 0)
        )
        assert got.to_pylist() == each(partial(re.sub, pattern, template, count=limit), rows)


@pytest.mark.heavy
def test_library_substitutes_bytes_in_binary(call):
    rows, pattern, template = [b"\xff\0a\xc3\xa9", b""], b"\\w|\xff.", b"\\351\\g<0>"
    got = call("replace", pa.array(rows), pattern, template, options="regex=on")
    assert got.to_pylist() == [re.sub(pattern, template, row) for row in rows]


@pytest.mark.heavy
@pytest.mark.parametrize("template", ["\\", "a\\q", "\\2", "\\g", "\\g<", "\\g<>", "\\g<x>", "\\g<2>", "\\400", "\\18"])
def test_library_refuses_the_replacements_that_python_does(call, template):
    with pytest.raises((re.error, IndexError)):
        re.sub("(a)", template, "a")
    with pytest.raises(ValueError, match=r"the replacement is malformed at byte \d+: .* <-- HERE"):
        call("replace", pa.array(["a"]), "(a)", template, options="regex=on")


@pytest.mark.heavy
def test_library_refuses_other_columns_and_texts(call):
    for strings, delimiter, options, words in [
        (pa.array([1]), "a", "", "neither strings nor binary"),
        (pa.array(["a"]).dictionary_encode(), "a", "", "with a dictionary"),
        (pa.array(["a"]), "", "", "the delimiter is empty"),
        (pa.array(["é"]), b"\xa9", "", "the delimiter is not UTF-8"),
        (pa.array(["a"]), "a", "regex=on", "belongs to pantile_strings_replace"),
    ]:
        with pytest.raises(ValueError, match=words):
            call("split", strings, delimiter, options=options)
    offsets = np.array([0, 2, 3], "i4")
    falling = pa.Array.from_buffers(pa.string(), 2, [None, pa.py_buffer(offsets), pa.py_buffer(b"abc")])
    offsets[1] = 4
    with pytest.raises(ValueError, match="its offsets fall"):
        call("count", falling, "a")


@pytest.mark.heavy
def test_library_splits_a_row_beyond_the_reach_of_one_view(call):
    text = np.zeros((2 << 30) + 200, "u1")  # untouched pages take no memory

    def row():
        return pa.Array.from_buffers(
            pa.large_binary(), 1, [None, pa.py_buffer(np.array([0, text.size])), pa.py_buffer(text)]
        )

    with pytest.raises(ValueError, match="row 0: a piece has 2 GiB or more"):
        call("split", row(), ",")
    for at in [(1 << 30) - 10, 2 << 30]:
        text[at : at + 22] = np.frombuffer(b",twenty bytes of text,", "u1")
    pieces = call("split", row(), ",").values
    assert [pieces[i].as_py() for i in (1, 3, 4)] == [b"twenty bytes of text"] * 2 + [bytes(178)]


def write_table(rows, **others):
    pq.write_table(pa.table({"text": pa.array(rows, pa.string()), **others}), "in.parquet", row_group_size=70)


def rewritten(verb, *words, **options):
    pantile("strings", verb, "in.parquet", "out.parquet", "--overwrite", "--sync", "off", *words, **options)
    return pq.read_table("out.parquet")


@pytest.mark.threaded
@pytest.mark.parametrize(("ranks", "threads"), [(0, 1), (0, 3), (3, 1), (3, 3)])
def test_command_gives_what_python_does(ranks, threads):
    rng, rows = random.Random(ranks + threads), draw_rows(ranks + threads)
    write_table(rows)
    needle, limit = rng.choice("aé\n") + draw(rng, 2, "ab"), rng.randint(1, 9000)
    pattern, template = rng.choice(PATTERNS)
    for words, function in [
        (["split", "--delimiter", "aaa"], methodcaller("split", "aaa")),
        (["split", "--delimiter", needle, "--max-matches", limit], methodcaller("split", needle, limit)),
        (["count", "--pattern", needle], methodcaller("count", needle)),
        (["replace", "--pattern", needle, "--replacement", "€"], methodcaller("replace", needle, "€")),
        (["replace", "--regex", "--pattern", pattern, "--replacement", template], partial(re.sub, pattern, template)),
    ]:
        table = rewritten(*words, "--compute-threads", threads, ranks=ranks)
        assert table["text"].to_pylist() == each(function, rows), words


def test_command_takes_empty_texts_and_those_like_flags():
    write_table(["a--é", "", None])
    assert rewritten("split", "--delimiter", "--")["text"].to_pylist() == [["a", "é"], [""], None]
    assert pl.read_parquet("out.parquet")["text"].to_list() == [["a", "é"], [""], None]
    assert rewritten("count", "--delimiter", "")["text"].to_pylist() == [5, 1, None]
    assert rewritten("replace", "--pattern", "-", "--replacement", "")["text"].to_pylist() == ["aé", "", None]
    assert rewritten("replace", "--pattern=", "--replacement=.")["text"].to_pylist() == [".a.-.-.é.", ".", None]
    write_table([])
    table = rewritten("split", "--delimiter", ",", ranks=2)
    assert table.num_rows == 0
    assert table["text"].type.value_type in [pa.string(), pa.large_string(), pa.string_view()]


def test_command_keeps_or_chooses_columns_and_rows():
    rows = draw_rows(5, longest=3000)
    numbers, lists = list(range(len(rows))), each(lambda row: [len(row), None], rows)
    write_table(rows, n=numbers, lists=lists, raw=each(str.encode, rows), again=rows[::-1])
    counts = each(methodcaller("count", "ab"), rows)
    assert rewritten("count", "--pattern", "ab", ranks=3).to_pydict() == {
        "text": counts,
        "n": numbers,
        "lists": lists,
        "raw": each(str.encode, rows),
        "again": counts[::-1],
    }
    chosen = ["--var", "n", "--var", "raw", "--select", "10:150", "--where", "n >= 60"]
    assert rewritten("count", "--pattern", "ab", *chosen, ranks=3).to_pydict() == {
        "n": numbers[60:150],
        "raw": counts[60:150],
    }


def test_command_keeps_the_metadata_that_still_holds():
    frame = pd.DataFrame({"text": pd.array(["a,b", None], "string"), "n": pd.array([1, None], "Int64")}, index=[5, 9])
    table = pa.Table.from_pandas(frame)
    metadata = {**table.schema.metadata, b"origin": "é".encode(), b"parquet.avro.schema": b"{}"}
    pq.write_table(table.replace_schema_metadata(metadata), "in.parquet")
    assert rewritten("replace", "--pattern", ",", "--replacement", "", ranks=2).schema.metadata == metadata
    assert rewritten("count", "--pattern", ",").to_pandas().equals(frame.assign(text=[1, np.nan]))
    pieces = rewritten("split", "--delimiter", ",")
    assert sorted(pieces.schema.metadata) == [b"origin", b"pandas"]
    assert pieces.to_pandas()["text"][5].tolist() == ["a", "b"]


def test_command_streams_in_a_small_budget():
    rows = [f"{row}" + ",a piece of some length" * 2000 for row in range(1400)]
    write_table(rows)
    words = ["strings", "split", "in.parquet", "out.parquet", "--delimiter", ",", "--memory", "48MiB"]
    assert statistics(*words, "--compute-threads", 2)["ranks"][0]["peak_memory"] <= 48 << 20
    pieces = pq.read_table("out.parquet")["text"]
    assert pc.binary_join(pieces.cast(pa.list_(pa.string())), ",").to_pylist() == rows


def test_ranks_get_even_bytes_of_one_skewed_row_group():
    rng = random.Random(6)
    rows = [rng.randbytes(40_000 if row < 30 else 3).hex() for row in range(3000)]
    pq.write_table(pa.table({"text": rows}), "in.parquet")
    words = ["strings", "replace", "in.parquet", "out.parquet", "--pattern", "ab", "--replacement", "ba"]
    words += ["--codec", "none", "--memory", "32MiB"]  # in which these rows are too many for rank 0 to join
    stored = [rank["bytes_stored"] for rank in statistics(*words, ranks=3)["ranks"]]
    assert max(stored) < 1.3 * min(stored)
    assert pq.read_table("out.parquet")["text"].to_pylist() == [row.replace("ab", "ba") for row in rows]


@pytest.mark.parametrize("ranks", [0, 3])
def test_a_passed_match_limit_names_its_row(ranks):
    write_table(["b" * 100] * 187 + ["a" * 60 + "!"] + ["a"] * 20)
    words = ["--regex", "--pattern", "(a+)+$", "--replacement", "", "--regex-steps", "5000"]
    message = refusal("strings", "replace", "in.parquet", "out.parquet", *words, ranks=ranks)
    assert "'text': row 187: the pattern passed its match limit of 5000 steps" in message
    assert [path.name for path in Path().iterdir()] == ["in.parquet"]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("split", 2, "needs --delimiter"),
        ("split --delimiter=", 2, "the delimiter is empty"),
        ("split --delimiter , --max-matches -1", 2, "max_matches"),
        ("split --delimiter , --var n", 1, "no column of strings"),
        ("replace --pattern a", 2, "needs --replacement"),
        (
            "replace --regex --pattern ab[c-a]d --replacement x",
            2,
            "range out of order in character class: ab[c- <-- HERE a]d",
        ),
        ("replace --regex --pattern a --replacement x\\1y", 2, "the pattern has no such group: x\\1 <-- HERE y"),
    ],
)
def test_command_refuses(line, status, words):
    write_table(["a"], n=[1])
    verb, *flags = line.split()
    assert words in refusal("strings", verb, "in.parquet", "out.parquet", *flags, status=status)
    assert not Path("out.parquet").exists()


@pytest.mark.parametrize("ranks", [0, 3])
def test_bench_split_covers_all_bytes(ranks):
    write_table(["ab,c" * 2500] * 200)
    lines = pantile("bench", "split", "in.parquet", "--delimiter", ",", "--repeat", 2, ranks=ranks).splitlines()
    assert [line.endswith("of 2.0 MB)") for line in lines] == [True, True, False]
    assert lines[-1].startswith("seconds ")
