"""Tables that programs append to Zarr, as zarr-python and xarray read them."""

import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr
from support import COMMAND, launch, pantile, refusal
from table_script import UPDATE, Script

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")
MIB = 1 << 20
TEXTS = [pa.string(), pa.large_string(), pa.string_view()]


def draw(rng, rows, kind=TEXTS[0], longest=30):
    def some(value):
        return [None if rng.random() < 0.1 else value() for _ in range(rows + 3)]

    names = some(lambda: "".join(rng.choices("aé€𝄞\0", k=rng.randint(0, longest))) + ".")
    return pa.record_batch(
        {
            "name": pa.array(names, kind),
            "kind": pa.array(some(lambda: rng.choice(["ion", "photon"])), pa.string()).dictionary_encode(),
            "id": pa.array([rng.getrandbits(60) for _ in names], pa.uint64()),
            "x": pa.array(some(lambda: rng.randrange(99)), pa.float32()),
            "flag": [rng.random() < 0.5 for _ in names],
        }
    )[3:]


def assert_holds(path, batches):
    group, rows = zarr.open_group(path, mode="r"), [row for batch in batches for row in batch.to_pylist()]
    assert sorted(group) == sorted(batches[0].schema.names)
    for name, array in group.arrays():
        null = np.nan if array.dtype.kind == "f" else ""
        np.testing.assert_equal(array[:].tolist(), [null if row[name] is None else row[name] for row in rows], name)


def assert_nothing_beyond(rows):
    grown = zarr.open_array("t.zarr/name", mode="r+")
    grown.resize(60)
    assert set(grown[rows:]) == {""}
    grown.resize(rows)


@pytest.mark.threaded
@pytest.mark.parametrize(
    ("ranks", "options"), [(1, "tile=4 shard=12"), (4, "tile=4 shard=12"), (3, "tile=7 shard=none codec=gzip"), (3, "")]
)
def test_ranks_append_any_number_of_rows(ranks, options):
    rng, script, batches = random.Random(ranks), Script(ranks, "compute_threads=2"), []
    script.open("t.zarr")
    for step in range(9):
        own = [draw(rng, rng.choice([0, 0, 1, 5, 12, 31]) * (step > 0), rng.choice(TEXTS)) for _ in range(ranks)]
        batches += own
        if step % 3 == 2:
            own[:] = [draw(rng, 17, TEXTS[2]) for _ in own]
            batches[-ranks:] = own
            script.write(own[0].schema, [[rows[low:high] for low, high in pairwise([0, 2, 2, 17])] for rows in own])
            script.call("commit")
        else:
            script.append([rows.schema for rows in own], [rows or None for rows in own], options)
        if step == 5:
            script.call("close")
            script.open("t.zarr", UPDATE, options="background=on")
    script.call("close")
    script.run()
    assert_holds("t.zarr", batches)
    assert dict(xr.open_zarr("t.zarr").sizes) == {"row": sum(map(len, batches))}
    pantile("verify", "t.zarr")


@pytest.mark.parametrize("ending", ["rollback", "die"])
def test_rows_that_were_not_committed_never_show(ending):
    rng, first, second = random.Random(0), Script(), Script(2)
    kept, lost, later = draw(rng, 14), draw(rng, 40), draw(rng, 3)
    first.store("t.zarr", kept, "tile=4 shard=12")
    first.open("t.zarr", UPDATE)
    first.append(lost.schema, [lost])
    first.call(ending)
    first.run(**({"status": None} if ending == "die" else {}))
    assert_holds("t.zarr", [kept])
    if ending == "rollback":
        assert_nothing_beyond(14)
    second.open("t.zarr", UPDATE)
    second.append(later.schema, [None, later])
    second.finish()
    second.run()
    assert_holds("t.zarr", [kept, later])


@pytest.mark.parametrize("options", ["tile=4 shard=12", "tile=4 shard=none"])
def test_a_rewind_takes_strings_too(options):
    batch, script = draw(random.Random(0), 40), Script()
    script.store("t.zarr", batch, options)
    script.run()
    pantile("rewind", "t.zarr", 14, "--axis", "row", ranks=2)
    assert_holds("t.zarr", [batch[:14]])
    assert_nothing_beyond(14)


def test_streams_of_several_rounds_keep_their_order_and_the_budget(bucket):
    rng, script = np.random.default_rng(0), Script(3, "memory=48MiB")
    texts = [[rng.bytes(1000).hex() for _ in range(1500)] for _ in range(9)]
    batches = [pa.record_batch({"text": text, "n": np.arange(1500) + 1500 * i}) for i, text in enumerate(texts)]
    script.open(bucket.uri("t.zarr"))
    script.write(batches[0].schema, [batches[:1], batches[1:6], batches[6:]])
    script.finish()
    script.run()
    assert_holds(bucket.download("t.zarr"), batches)
    assert script.peak <= 48 * MIB


def test_meaning_reaches_xarray():
    when = np.array(["2024-02-29T01:02:03.000000004", "NaT"], "M8[ns]")
    columns = {"station": ["a", "b"], "when": when, "day": pa.array([None, 3], pa.date32()), "n": [None, 7]}
    batch = pa.record_batch(columns, metadata={"pantile:dimension": "station", "title": "é", "raw": b"\xff"})
    script = Script(2)
    script.store("t.zarr", batch, "fill=-9")
    script.store("bare.zarr", pa.record_batch({"": ["x", "yz"]}))
    script.run()
    got = xr.open_zarr("t.zarr")
    assert got.attrs == {"title": "é"}
    assert got["n"].sel(station="b") == 7
    np.testing.assert_equal(got["n"].values, [np.nan, 7])
    np.testing.assert_equal(got["when"].values, when)
    np.testing.assert_equal(got["day"].values, np.array(["NaT", "1970-01-04"], "M8[ns]"))
    assert zarr.open_array("bare.zarr")[:].tolist() == ["x", "yz"]


def test_refusals_keep_what_was_committed():
    group = zarr.open_group("t.zarr", mode="w")
    for name, kind in [("name", str), ("wide", "U3")]:
        group.create_array(name, shape=3, dtype=kind, chunks=(2,), fill_value="ø")[:2] = ["a", "b"]
    group.create_array("n", data=np.arange(3), attributes={"units": "days"})
    group.create_array("grid", data=np.ones((3, 2)))
    script, invalid = Script(2), pa.array([b"\xff"]).view(pa.string())
    script.open("t.zarr", UPDATE)
    for columns, words in [
        ({"x": [[1]]}, "column 'x': an array cannot hold the type list"),
        ({"x": [b"a"]}, "cannot hold the type binary"),
        ({"name": ["a"], "new": [1]}, "'new' has 0 rows so far, and 'name' has 3"),
        ({"name": [1]}, "it has the type int64, and its array string"),
        ({"grid": [1.0]}, "an array that is no column"),
        ({"n": pa.array([1], pa.duration("s"))}, "units are not 'seconds'"),
        ({"name": ["a"], "n": pa.array([None], pa.int64())}, "only as its _FillValue"),
        ({"flag": [True, None]}, "booleans cannot hold"),
        ({"n": [1], "name": invalid}, "not UTF-8"),
        ({"wide": ["a"]}, "fixed width"),
        ({"../x": [1]}, ".."),
    ]:
        batch = pa.record_batch(columns)
        script.append(batch.schema, [None, batch], fails=words)
        script.call("commit", fails="before a rollback")
        script.call("rollback")
    good = pa.record_batch({"name": ["c"], "n": [3]})
    script.write(good.schema, [[good], [good, None]], fails="the source ran dry")
    script.call("rollback")
    script.append(good.schema, [good, good])
    script.finish()
    script.run()
    got = {name: array[:].tolist() for name, array in zarr.open_group("t.zarr").arrays() if name != "grid"}
    assert got == {"name": ["a", "b", "ø", "c", "c"], "wide": ["a", "b", "ø"], "n": [0, 1, 2, 3, 3]}


def test_strings_command_writes_zarr():
    pq.write_table(
        pa.table({"text": ["a,b", None, "c,,"] * 50, "n": [1, 2, None] * 50}), "in.parquet", row_group_size=40
    )
    words = ["replace", "in.parquet", "out.zarr", "--pattern", ",", "--replacement", "é", "--fill", "-1"]
    assert "50 nulls became empty strings" in launch(COMMAND, "strings", *words, ranks=3).stderr
    assert_holds("out.zarr", [pa.record_batch({"text": ["aéb", "", "céé"] * 50, "n": [1, 2, -1] * 50})])
    assert "--append takes no strings" in refusal("copy", "in.parquet", "out.zarr", "--append")
