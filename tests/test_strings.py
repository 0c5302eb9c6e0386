"""The string kernels against Python's own, through the library and the command."""

import ctypes
import random
import re
from functools import partial
from operator import methodcaller

import polars as pl
import pyarrow as pa
import pytest
from support import BUILD, MPICH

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
        needle, other, options = coded(needle), coded("\0é"), f"limit={limit}" * (limit >= 0)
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
        got = call("replace", pa.array(rows), pattern, template, options="regex=on " + f"limit={limit}" * (limit > 0))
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
        (pa.array(["a"]), "a", "regex=on", "only replace takes a regular expression"),
    ]:
        with pytest.raises(ValueError, match=words):
            call("split", strings, delimiter, options=options)
