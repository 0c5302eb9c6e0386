"""Folders of Parquet files as pyarrow and Polars leave them."""

import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from support import pantile, refusal, sample, through_npy, totals
from test_parquet_read import info, lines, write
from test_tables import assert_equal, exported, request


def partitioned():
    n = np.arange(60)
    return pa.table(
        {
            "n": n,
            "year": pa.array(2022 + n // 20, mask=n >= 50),
            "site": pa.array(np.array(["São Paulo", "a/b=c%41", "7"])[n // 7 % 3], mask=n == 3),
            "dt": np.array([0.5, 1e-07, -2])[n // 25],
            "day": [datetime.date(1969, 12, 30) + datetime.timedelta(int(i) // 15) for i in n],
        }
    )


@pytest.mark.parametrize("writer", ["pyarrow", "polars"])
def test_the_keys_of_folders_are_columns(writer):
    table = partitioned()
    keys = table.column_names[1:]
    if writer == "pyarrow":
        pq.write_to_dataset(table, "t", partition_cols=keys, row_group_size=4)
    else:
        pl.from_arrow(table).write_parquet("t", partition_by=keys)
    pantile("copy", "t", "one.parquet", ranks=3)
    assert_equal(pq.read_table("one.parquet").sort_by("n"), table)
    assert pl.read_parquet("one.parquet").sort("n").equals(pl.from_arrow(table))
    (parts,) = exported([request("t", table.column_names, where="year != 2023 and n > 1")], ranks=3)
    assert_equal(pa.concat_tables(parts).sort_by("n"), table.take([*range(2, 20), *range(40, 60)]))
    assert lines("sum", "t", "--where", "dt < 0.1", ranks=3) == pytest.approx(
        {"n": sum(range(25, 60)), "year": 15 * 2023 + 10 * 2024, "dt": 25e-07 - 20}
    )
    pantile("copy", "t", "t.zarr", ranks=2)
    group = zarr.open_group("t.zarr")
    order = np.argsort(group["n"][:])
    assert group["year"][:][order].tolist() == table["year"].fill_null(group["year"].attrs["_FillValue"]).to_pylist()
    assert group["site"][:][order].tolist() == table["site"].fill_null("").to_pylist()
    pantile("verify", "t")


def test_keys_rule_files_out(s3):
    for run in range(6):
        write(f"t/run={run:02}/part.parquet", {"x": sample("f8", 3000), "y": sample("f8", 3000)})
    s3.upload("t")
    assert totals("reduce", "sum", s3.uri("t"), "--var", "x", "--where", "run == 4")["tiles_decoded"] == 1
    s3.server.forget()
    assert lines("sum", s3.uri("t"))["run"] == 3000 * 15
    assert len(s3.server.seen("GET .*part")) == 2 * 6


def test_odd_keys():
    for i, folder in enumerate(["id=12e3/big=1/d=2023-02-30/=/x=9", "id=5/big=99999999999999999999/d=2023-02-03", "."]):
        write(f"t/{folder}/k=v.parquet", {"x": [i]})
    assert pantile("dump", "t").splitlines() == [
        '{"x": 1, "id": "5", "big": "99999999999999999999", "d": "2023-02-03"}',
        '{"x": 0, "id": "12e3", "big": "1", "d": "2023-02-30"}',
        '{"x": 2, "id": null, "big": null, "d": null}',
    ]
    assert list(info("t/id=5")["arrays"]) == ["x", "big", "d"]
    write("many/" + "".join(f"k{i}=1/" for i in range(33)) + "a.parquet", {"x": [1]})
    assert "more keys than the limit of 32" in refusal("info", "many", ranks=2)


def test_two_stars_match_at_any_depth():
    for i, name in enumerate(["a", "k=1/b", "k=1/deep/c", ".hidden/d", "_temporary/e"]):
        write(f"t/{name}.parquet", {"x": [i]})
    for pattern in ["t/**/*.parquet", "t/**", "*/**/[a-e].parquet"]:
        assert through_npy(pattern, "--var", "x").tolist() == [0, 1, 2]
    assert through_npy("t/**/deep/*", "--var", "x").tolist() == [2]


def test_a_file_without_values_takes_the_others_types():
    full = pa.table(
        {
            "i": [1, 2],
            "f": [1.5, None],
            "b": [True, False],
            "s": ["a", "b"],
            "l": [[1], [2, 3]],
            "r": [{"u": "x", "v": [1.0]}, None],
            "m": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
        }
    )
    blank = pa.table({**dict.fromkeys(full.column_names, pa.nulls(3)), "l": [[], [None], None]})
    for i, part in enumerate([blank, full, blank]):
        write(f"t/{i}.parquet", part, write_statistics=i == 0)
    expected = pa.concat_tables([blank, full, blank], promote_options="default")
    (parts,) = exported([request("t", full.column_names)], ranks=2)
    assert_equal(pa.concat_tables(parts), expected)
    assert lines("count", "t") == {"i": 2, "f": 1, "b": 2}
    assert lines("sum", "t") == {"i": 3, "f": 1.5, "b": 1}
    pantile("copy", "t", "one.parquet")
    assert pl.read_parquet("one.parquet").equals(pl.from_arrow(expected))


def test_a_copy_is_as_nullable_as_any_file():
    write("t/a.parquet", pa.table({"x": [1]}, pa.schema([pa.field("x", pa.int64(), False)])))
    write("t/b.parquet", {"x": [None, 3]})
    pantile("copy", "t", "one.parquet")
    assert pl.read_parquet("one.parquet")["x"].to_list() == [1, None, 3]


@pytest.mark.parametrize("rows", [10, 10000])
def test_a_cut_file_is_not_passed_over(rows):
    for name in ["000000_0", "000001_0"]:
        write(f"t/k=1/{name}", {"x": sample("f8", rows)})
    Path("t/notes").write_bytes(b"x" * 100000)
    assert lines("count", "t")["x"] == 2 * rows
    cut = Path("t/k=1/000001_0")
    cut.write_bytes(cut.read_bytes()[:-9])
    assert "000001_0: it does not end in 'PAR1'" in refusal("info", "t", ranks=2)


@pytest.mark.parametrize("log", ["metadata/v2.metadata.json", "data/_delta_log/0.json"])
def test_tables_with_a_log_are_refused(log):
    write("t/data/a.parquet", {"x": [1]})
    Path("t", log).parent.mkdir()
    Path("t", log).write_text("{}")
    assert "whose log Pantile does not read" in refusal("info", "t")


def test_linked_folders_count_once():
    write("t/k=1/a.parquet", {"x": [1]})
    write("elsewhere/b.parquet", {"x": [2]})
    for link, target in {"t/k=2": "../elsewhere", "t/latest": "k=1", "t/up": "..", "elsewhere/again": "."}.items():
        Path(link).symlink_to(target)
    for name in ["t", "t/**/*.parquet"]:
        assert pantile("dump", name).splitlines() == ['{"x": 1, "k": 1}', '{"x": 2, "k": 2}']


def test_a_copy_works_in_the_budget_that_it_names():
    n = np.arange(3000)
    table = pa.table({"n": n, "s": ["x" * 3000 if 1000 <= i < 2000 else "y" for i in n], "k": n // 1700})
    pq.write_to_dataset(table, "t", partition_cols=["k"], row_group_size=500, preserve_order=True)
    least, flags = "1KiB", ["--where", "n > 9", "--compute-threads", "1", "--memory"]
    for _ in ["the reader's", "the writer's"]:
        least = refusal("copy", "t", "one.parquet", *flags, least).split("memory=")[1]
    pantile("copy", "t", "one.parquet", *flags, least)
    assert_equal(pq.read_table("one.parquet"), table[10:])
