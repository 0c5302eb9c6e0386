"""Tables across the Arrow PyCapsule interface."""

import gc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

import pantile


@pytest.fixture
def rows():
    count = 1000
    table = pa.table(
        {
            "id": np.arange(count),
            "a name": [None if row % 7 == 0 else f"é{row}" for row in range(count)],
            "track": [[[row] * (row % 3), None] for row in range(count)],
            "when": pa.array(np.arange(count), pa.timestamp("us", "UTC")),
        }
    )
    pq.write_table(table, "t.parquet", row_group_size=100)
    return table


def test_pyarrow_and_polars_take_tables_and_columns(rows):
    dataset = pantile.open("t.parquet")
    assert list(dataset) == dataset.table().columns == rows.column_names
    got = pa.table(dataset.table())
    got.validate(full=True)
    assert got.cast(rows.schema).equals(rows)
    assert pl.DataFrame(dataset.table()).equals(pl.read_parquet("t.parquet"))
    assert pa.chunked_array(dataset["track"]).to_pylist() == rows["track"].to_pylist()
    assert pl.Series(dataset["a name"].view[5:9]).to_list() == ["é5", "é6", None, "é8"]
    assert dataset["id"][-2:].tolist() == [998, 999]
    with pytest.raises(pantile.Error, match=r"track.*read it as a table"):
        dataset["track"][0]


def test_slices_and_conditions(rows):
    table = pantile.open("t.parquet").table(["a name", "track"])[100:900:2].where("id > 890 or id < 104")
    assert pa.table(table).to_pylist() == rows.select([1, 2]).take([100, 102, 892, 894, 896, 898]).to_pylist()


def test_a_stream_keeps_its_dataset_open_and_goes_to_any_thread(rows):
    reader = pa.RecordBatchReader.from_stream(pantile.open("t.parquet").table())
    gc.collect()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(reader.read_all).result().num_rows == len(rows)


@pytest.mark.usefixtures("rows")
def test_a_stream_of_a_closed_dataset_fails():
    with pantile.open("t.parquet") as dataset:
        reader, unused = pa.RecordBatchReader.from_stream(dataset.table()), dataset.table().__arrow_c_stream__()
        batch = reader.read_next_batch()
    with pytest.raises(OSError, match="closed before its last batch"):
        reader.read_all()
    del reader, unused
    assert batch["id"][99].as_py() == 99


def test_damage_fails_the_stream_and_nothing_after_it(rows):
    pq.write_table(rows, "bad.parquet", write_page_checksum=True)
    damaged = bytearray(Path("bad.parquet").read_bytes())
    damaged[200] ^= 1
    Path("bad.parquet").write_bytes(damaged)
    good = pantile.open("t.parquet")
    with pytest.raises(OSError, match=r"bad\.parquet"):
        pa.table(pantile.open("bad.parquet").table())
    assert good["id"].max() == 999


@pytest.mark.parametrize("kind", ["pyarrow", "polars", "pantile", "threads"])
def test_writing(rows, kind):
    own = pantile.open("t.parquet").table()
    with ThreadPoolExecutor(1) as pool, pantile.open("out.parquet", "w") as out:
        reader = pa.RecordBatchReader.from_stream(own)
        batches = (pool.submit(reader.read_next_batch).result(timeout=60) for _ in range(10))
        source = {
            "pyarrow": rows,
            "polars": pl.from_arrow(rows),
            "pantile": own,
            "threads": pa.RecordBatchReader.from_batches(reader.schema, batches),
        }[kind]
        out.write_table(source, codec="snappy")
        out.commit()
    assert pq.read_table("out.parquet").to_pylist() == rows.to_pylist()
    assert pq.read_metadata("out.parquet").num_row_groups == 1


def test_a_stream_that_fails_cannot_be_committed(rows):
    def batches():
        yield rows.to_batches()[0]
        raise RuntimeError("the source broke")

    out = pantile.open("out.parquet", "w")
    with pytest.raises(TypeError, match="no table"):
        out.write_table([1, 2])
    with pytest.raises(OSError, match="the source broke"):
        out.write_table(pa.RecordBatchReader.from_batches(rows.schema, batches()))
    with pytest.raises(RuntimeError, match="a write has failed"):
        out.close()
    assert not Path("out.parquet").exists()


def test_zarr_takes_strings_and_numbers(rows):
    for source in [rows.select([0, 1]), pl.from_arrow(rows)[:, :2], pantile.open("t.parquet").table(["id", "a name"])]:
        with pantile.open("t.zarr", "a", sync=False) as out:
            out.write_table(source)
    names = [name or "" for name in rows["a name"].to_pylist()] * 3
    assert zarr.open_array("t.zarr/a name")[:].tolist() == pantile.open("t.zarr")["a name"].read().tolist() == names
    assert pl.DataFrame(pantile.open("t.zarr").table())["id"].to_list() == rows["id"].to_pylist() * 3
