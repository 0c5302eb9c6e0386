"""History, consolidation and vacuuming of TileDB arrays, with TileDB-Py as the other reader, writer and keeper."""

import json
import os
import shutil
import signal
import time
from itertools import count
from os.path import abspath
from pathlib import Path

import numpy as np
import pytest
import tiledb
from servers import faults
from support import (
    BUILD,
    COMMAND,
    assert_same,
    pantile,
    refusal,
    running,
    sample,
    scenario,
    statistics,
    through_npy,
    totals,
    tree,
    values,
)

A = "a.tiledb"
SHAPE = (12, 10)
ALL = np.s_[0:12, 0:10]
MODES = ["fragments", "fragment_meta", "commits", "array_meta"]
QUICK = ["--sync", "off"]


def create(shape=SHAPE, tile=(4, 5), names=("u",), low=0):
    """An array without filters, whose fill value is NaN."""
    axes = [
        tiledb.Dim(name, (low, low + length - 1), extent, dtype="i8")
        for name, length, extent in zip("xyz", shape, tile, strict=False)
    ]
    attributes = [tiledb.Attr(name, dtype="f4", fill=np.nan, filters=[]) for name in names]
    tiledb.Array.create(abspath(A), tiledb.ArraySchema(tiledb.Domain(*axes), attrs=attributes))


def write(at, region=ALL, cells=None):
    """By default each cell gets the time as its value."""
    with tiledb.open(abspath(A), "w", timestamp=at) as array:
        array[region] = np.full([axis.stop - axis.start for axis in region], at, "f4") if cells is None else cells


def note(at, **attributes):
    with tiledb.open(abspath(A), "w", timestamp=at) as array:
        for key, value in attributes.items():
            if value is None:
                del array.meta[key]
            else:
                array.meta[key] = value


def update(region, cells, name="u", uri=A, **options):
    np.save("patch.npy", cells)
    selection = ",".join(f"{axis.start}:{axis.stop}" for axis in region)
    pantile("copy", "patch.npy", uri, "--update", "--var", name, "--select", selection, *QUICK, **options)


def theirs(at=None, path=A):
    with tiledb.open(abspath(path), timestamp=at) as array:
        return dict(array[:]), dict(array.meta)


def assert_reads(expected, at=None, path=A):
    """By both readers."""
    cells, attributes = expected
    np.testing.assert_equal(theirs(at, path), expected)
    when = ["--at", at] if at else []
    for name in cells:
        assert_same(through_npy(path, "--var", name, *when, *QUICK), cells[name])
    assert json.loads(pantile("info", path, "--json", *when))["groups"][""]["attributes"] == attributes


def commits(uri=A, **options):
    return json.loads(pantile("history", uri, "--json", **options))["commits"]


def spans(path=A):
    return [fragment.timestamp_range for fragment in tiledb.array_fragments(abspath(path))]


def listed(folder, path=A):
    return sorted(entry.name for entry in Path(path, folder).glob("*"))


def uncommit(at):
    """Takes a write's commit away, and gives the file that would make it."""
    [commit] = Path(A, "__commits").glob(f"__{at}_{at}_*.wrt")
    commit.unlink()
    return commit


def by_tiledb(verb, mode):
    settings = tiledb.Config({"sm.consolidation.mode": mode, "sm.vacuum.mode": mode})
    getattr(tiledb, verb)(abspath(A), ctx=tiledb.Ctx(settings), config=settings)


def tidy(*words, uri=A, **options):
    return pantile("consolidate", uri, *QUICK, *words, **options) + pantile("vacuum", uri, *QUICK, **options)


def assert_tidy(path=A):
    for folder in ["__fragments", "__commits", "__meta"]:
        assert len(listed(folder, path)) == 1, listed(folder, path)
    assert len(listed("__fragment_meta", path)) <= 1


@pytest.fixture
def past():
    """Three overlapping writes and three changes of attributes, and what TileDB reads at and between them."""
    create()
    write(10, np.s_[0:9, 0:10])
    note(10, title="first", gone=1)
    write(20, np.s_[3:7, 2:8])
    note(25, title="second", gone=None)
    write(30, np.s_[5:11, 0:7])
    note(30, steps=3)
    return {at: theirs(at) for at in [10, 20, 25, 30]}


def test_history_lists_the_times_to_open_at(past):
    assert pantile("history", A, ranks=2).splitlines()[:4] == [
        "10  1970-01-01T00:00:00.010Z  cells 0:9,0:10; attributes",
        "20  1970-01-01T00:00:00.020Z  cells 3:7,2:8",
        "25  1970-01-01T00:00:00.025Z  attributes",
        "30  1970-01-01T00:00:00.030Z  cells 5:11,0:7; attributes",
    ]
    assert [commit["time"] for commit in json.loads(pantile("history", A, "--json", "--at", 24))["commits"]] == [10, 20]
    for at, expected in past.items():
        assert_reads(expected, at)
    pantile("consolidate", A)
    assert [(commit["first"], commit["time"]) for commit in commits()[:5]] == [(t, t) for t in past] + [(10, 30)]
    pantile("vacuum", A)
    assert pantile("history", A).splitlines()[0] == (
        "30  1970-01-01T00:00:00.030Z  cells 0:11,0:10; attributes; consolidated from 10"
    )
    assert commits()[0]["regions"] == [{"start": [0, 0], "count": [11, 10]}]
    assert "vacuum" in refusal("dump", A, "--at", 20)
    assert_reads(past[30], 30)


def test_at_is_for_the_source_of_each_command(past):
    assert float(pantile("reduce", "max", A, "--at", 20)) == 20
    assert pantile("dump", A, "--at", 20, "--select", "5,5").split() == ["20"]
    pantile("verify", A, "--at", 20)
    pantile("bench", "read", A, "--at", 20, "--repeat", 1)
    pantile("copy", A, "b.tiledb", "--at", 20)
    pantile("copy", A, "b.zarr", "--at", 20, "--var", "u")
    assert_reads(past[20], path="b.tiledb")
    pantile("copy", A, A, "--at", 10, "--update", "--var", "u")
    assert_reads((past[10][0], past[30][1]))


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("history small.zarr", 1, "keeps no history"),
        ("vacuum small.zarr", 1, "keeps no history"),
        ("dump small.zarr --at 5", None, "history"),
        ("consolidate small.zarr --mode commits", 2, "--mode is for TileDB"),
        ("consolidate a.tiledb --shard 8,10", 2, "--shard is for Zarr"),
        ("consolidate a.tiledb --mode everything", 2, "fragment_meta"),
        ("consolidate a.tiledb --mode commits --codec zstd", 2, "only with mode=fragments"),
        ("consolidate a.tiledb --codec brotli", None, "brotli"),
        ("consolidate a.tiledb --at 20", 2, "no flag --at"),
        ("vacuum a.tiledb --older-than 7", 2, "a duration such as"),
        ("vacuum a.tiledb --older-than 7d --mode commits", 2, "only with mode=fragments"),
        ("dump a.tiledb --at yesterday", 2, "at=yesterday"),
    ],
)
def test_refusals_change_nothing(small, past, line, status, words):
    before = tree(".")
    assert words in refusal(*line.split(), status=status)
    assert tree(".") == before


@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_tiledb_reads_the_same_at_each_time(ranks):
    cells = sample("f4", *SHAPE)
    np.save("cells.npy", cells)
    pantile("copy", "cells.npy", A, "--tile", "4,5", ranks=ranks)
    states = [cells]
    for region in [np.s_[1:7, 3:9], np.s_[5:12, 0:4]]:
        states.append(states[-1].copy())
        states[-1][region] += 1
        update(region, states[-1][region], "value", ranks=ranks)
    times = [commit["time"] for commit in commits() if commit["regions"]]
    pantile("consolidate", A, "--mode", "fragment_meta", ranks=ranks)
    for step in ["", "consolidate"]:
        assert not step or "fragments: merged 3 into 1" in pantile(step, A, ranks=ranks)
        for at, state in zip(times, states, strict=True):
            assert_reads(({"value": state}, {}), at)
    assert "fragments: removed 3" in pantile("vacuum", A, ranks=ranks)
    assert spans() == [(times[0], times[2])]
    assert all(any(path.iterdir()) for path in Path(A).rglob("*") if path.is_dir())
    assert_reads(({"value": states[2]}, {}))
    with tiledb.open(abspath(A)) as array:
        assert array.query().agg(["min", "max"])[:] == {"min": states[2].min(), "max": states[2].max()}
    before = tree(A)
    assert tidy() == f"{A}: nothing to consolidate\n{A}: nothing to remove\n"
    assert tree(A) == before


@pytest.mark.parametrize("keepers", ["pt", "tp", "pp"])
@pytest.mark.parametrize("modes", [MODES, MODES[::-1]], ids=["forth", "back"])
def test_either_vacuums_what_the_other_consolidated(past, keepers, modes):
    def run(keeper, verb, mode):
        return by_tiledb(verb, mode) if keeper == "t" else pantile(verb, A, "--mode", mode, *QUICK)

    for turn in range(2):
        expected = theirs()
        for keeper, verb in zip(keepers, ["consolidate", "vacuum"], strict=True):
            for mode in modes:
                run(keeper, verb, mode)
                np.testing.assert_equal(theirs(), expected)
            assert_reads(expected)
        assert (len(listed("__fragments")), len(listed("__meta"))) == (1, 1)
        write(40 + turn, np.s_[2:6, 1:9])
        note(40 + turn, turn=turn)
        keepers = keepers[::-1]
    expected = theirs()
    tidy()
    assert_tidy()
    assert_reads(expected)


def test_write_that_commits_late_keeps_its_place(past):
    write(5)
    late = uncommit(20)
    assert "1 left as they are, since the write stamped 20 is not committed" in tidy()
    assert spans() == [(5, 10), (30, 30)]
    late.touch()
    cells = np.nan_to_num(past[30][0]["u"], nan=5)
    assert_reads(({"u": cells}, past[30][1]))
    tidy()
    assert_tidy()
    assert_reads(({"u": cells}, past[30][1]))


def test_gaps_neither_hide_older_cells_nor_grow_large():
    create((4000, 10))
    for at, rows in [(10, (0, 12)), (20, (3990, 4000)), (30, (0, 4)), (40, (8, 12)), (50, (2000, 2004))]:
        write(at, np.s_[slice(*rows), 0:10])
    write(60, np.s_[2008:2012, 0:10])
    expected = theirs()
    tidy()
    assert spans() == [(10, 10), (20, 20), (30, 30), (40, 40), (50, 60)]
    assert_reads(expected)


def test_codec_compresses_even_one_fragment():
    create((64, 100), (16, 100), ["u", "v"], low=-7)
    cells = np.arange(6400, dtype="f4").reshape(64, 100)
    with tiledb.open(abspath(A), "w", timestamp=10) as array:
        array[:] = {"u": cells, "v": -cells}
    expected = ({"u": cells, "v": -cells}, {})
    assert "nothing to consolidate" in pantile("consolidate", A, "--mode", "fragments", env={"PANTILE_CODEC": "lz4"})
    assert "rewrote 1" in tidy("--codec", "zstd:3", ranks=3)
    assert all(file.stat().st_size < cells.nbytes / 4 for file in Path(A).glob("__fragments/*/a?.tdb"))
    assert tiledb.ArraySchema.load(abspath(A)).attr("v").filters[1] == tiledb.ZstdFilter(3)
    assert len(spans()) == 1
    assert_reads(expected)
    assert_reads(expected, commits()[-1]["time"])
    assert "nothing to consolidate" in pantile("consolidate", A, "--codec", "zstd:3")


def test_codec_reaches_all_fragments_and_spares_the_past():
    create((4000, 10))
    for at, rows in [(10, (0, 12)), (20, (4, 6)), (30, (3990, 4000))]:
        write(at, np.s_[slice(*rows), 0:10])
    states = {at: theirs(at) for at in [10, 20, 30, None]}
    assert "merged 2 into 1\nfragments: rewrote 1" in pantile("consolidate", A, "--codec", "gzip")
    for at, expected in states.items():
        assert_reads(expected, at)
    pantile("vacuum", A)
    assert len(spans()) == 2
    assert_reads(states[None])


def test_attributes_that_came_and_went_keep_their_past():
    create(names="uv")
    cells, times = sample("f4", 6, 10), []
    for names, change in [("uv", "w"), ("uvw", "v"), ("uw", None)]:
        for top in [0, 4]:
            write(own_moment(), np.s_[top : top + 6, 0:10], dict.fromkeys(names, cells + len(times)))
            times.append(own_moment())
        if change:
            evolution = tiledb.ArraySchemaEvolution()
            if change in names:
                evolution.drop_attribute(change)
            else:
                evolution.add_attribute(tiledb.Attr(change, dtype="f4"))
            evolution.array_evolve(abspath(A))
            times.append(own_moment())
        states = {at: theirs(at) for at in times}
        assert "into 1" in pantile("consolidate", A, *QUICK)
        for at in times:
            np.testing.assert_equal(theirs(at), states[at])
    for at in times[3:6]:
        assert_reads(states[at], at)


def test_nullable_array_keeps_its_fragments():
    axis = tiledb.Dim("x", (0, 3), 2, dtype="i8")
    schema = tiledb.ArraySchema(tiledb.Domain(axis), attrs=[tiledb.Attr("u", dtype="f4", nullable=True)])
    tiledb.Array.create(abspath(A), schema)
    for at in [1, 3]:
        write(at, (slice(at - 1, at + 1),))
    assert "nullable" in refusal("consolidate", A, "--mode", "fragments")
    assert "fragments: left as they are" in tidy()
    assert (len(spans()), len(listed("__commits")), len(listed("__fragment_meta"))) == (2, 1, 1)
    assert_same(through_npy(A), [1, 1, 3, 3])


def age(path, seconds):
    for file in [path, *path.rglob("*")]:
        os.utime(file, (time.time() - seconds,) * 2)


def test_uncommitted_data_goes_only_once_it_is_old(past):
    folder = Path(A, "__fragments", uncommit(20).stem)
    age(folder, 7200)
    expected = theirs()
    for flags in [[], ["--older-than", "3h"]]:
        assert "kept 1 uncommitted" in pantile("vacuum", A, *flags)
    (folder / "a0.tdb").touch()
    assert "kept 1 uncommitted" in pantile("vacuum", A, "--older-than", "1h")
    age(folder, 7200)
    assert "removed 1 uncommitted" in pantile("vacuum", A, "--older-than", "1h", ranks=2)
    assert not folder.exists()
    assert_reads(expected)


def test_age_in_a_bucket_is_that_of_the_objects(s3, past):
    folder = Path(A, "__fragments", uncommit(20).stem)
    uri, mark = s3.upload(A), f"{A}/__fragments/__5_5_{'0' * 32}_22/__partial"
    s3.put(mark, b"")
    assert "kept 2 uncommitted" in pantile("vacuum", uri, "--older-than", "1h")
    assert "removed 2 uncommitted" in pantile("vacuum", uri, "--older-than", "0")
    assert s3.keys(str(folder)) == s3.keys(mark) == []


def test_vacuum_spares_what_is_not_its_own(past):
    first, second, _ = sorted(Path(A, "__fragments").iterdir())
    second.rename("elsewhere")
    second.symlink_to(Path("elsewhere").resolve())
    pantile("consolidate", A)
    for name in [first / "notes.txt", f"{A}/__fragments/mine/a0.tdb", f"{A}/__commits/notes.txt", f"{A}/README"]:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
    outside = tree("elsewhere")
    pantile("vacuum", A, "--older-than", "0")
    assert list(tree(A).values()).count(b"mine") == 4
    assert tree("elsewhere") == outside
    write(40)
    tidy()
    assert spans() == [(10, 40)]


def test_vacuum_believes_no_list_without_its_fragment(past):
    pantile("consolidate", A, "--mode", "fragments")
    [commit] = Path(A, "__commits").glob("__10_30_*.wrt")
    commit.unlink()
    pantile("vacuum", A)
    assert len(listed("__fragments")) == 4


@pytest.fixture(params=["files", "bucket"])
def kill_after(request):
    """Kills the upkeep of a copy of the array after so many changes. Gives that copy, and whether it was in time."""

    def on_files(changes, verb, codec):
        shutil.rmtree("killed.tiledb", ignore_errors=True)
        env = {"TEST_VERB": verb, "KILL_AFTER": str(changes), "TEST_OPTIONS": f"codec={codec}" if codec else ""}
        path = Path(shutil.copytree(A, "killed.tiledb"))
        with running(BUILD / "tests/test_upkeep", "killed", env=env) as process:
            assert process.wait(60) in (0, -signal.SIGKILL)
        return path, process.returncode != 0

    def in_bucket(changes, verb, codec):
        gs = request.getfixturevalue("gs")
        gs.server.objects.clear()
        rule = gs.server.on("^(PUT|DELETE|POST)", lambda *_: process.kill(), skip=changes)
        flags = ["--lock", "none", "--requests", 1, *(["--codec", codec] if codec else [])]
        with running(COMMAND, verb, gs.upload(A), *flags) as process:
            assert (process.wait(60) != 0) == (rule.hits > 0)
        gs.server.forget()
        return gs.download(A), rule.hits > 0

    return on_files if request.param == "files" else in_bucket


@pytest.mark.heavy
@pytest.mark.parametrize(("verb", "codec"), [("consolidate", ""), ("consolidate", "zstd"), ("vacuum", "")])
def test_kill_at_each_step_loses_nothing(past, kill_after, verb, codec):
    by_tiledb("consolidate", "commits")
    if verb == "vacuum":
        pantile("consolidate", A)
    for changes in count():
        path, killed = kill_after(changes, verb, codec)
        assert_same(through_npy(path, *QUICK), past[30][0]["u"])
        np.testing.assert_equal(theirs(30, path), past[30])
        if len(list(path.glob("__schema/__[0-9]*"))) > 1 and not list(path.glob("__commits/*.vac")):
            with pytest.raises(tiledb.TileDBError):  # two steps, in which its filters are not all the fragments'
                theirs(path=path)
        else:
            np.testing.assert_equal(theirs(path=path), past[30])
        if verb == "consolidate":
            np.testing.assert_equal(theirs(20, path), past[20])
            pantile(verb, path, *(["--codec", codec] if codec else []), *QUICK)
        pantile("vacuum", path, *QUICK, *(["--older-than", "0"] if verb == "consolidate" else []))
        assert_tidy(path)
        assert_reads(past[30], path=path)
        if not killed:
            break
    assert changes >= 8


@pytest.mark.threaded
def test_between_appends():
    scenario("test_upkeep", "between_appends", 3)
    with tiledb.open(abspath(A)) as array:
        assert_same(array[:12]["u"], values(12, 16, 32))


def test_misuse():
    scenario("test_upkeep", "misuse", 2)


def meanwhile(gs, action):
    """Has something happen while a consolidation stores its cells."""
    gs.server.on(r"^(PUT|POST) .*/a0\.tdb", faults.after(action), times=1)
    return gs.upload(A)


def test_write_during_a_consolidation_holds(gs, past):
    pantile("consolidate", meanwhile(gs, lambda: update(np.s_[0:2, 0:2], np.ones((2, 2), "f4"), uri=gs.uri(A))))
    pantile("vacuum", gs.uri(A))
    past[30][0]["u"][0:2, 0:2] = 1
    path = gs.download(A)
    assert len(spans(path)) == 2
    assert_reads(past[30], path=path)


@pytest.mark.parametrize("rival", ["backfill", "consolidate", "vacuum"])
def test_consolidation_gives_way(gs, past, rival):
    def act():
        if rival == "backfill":
            write(15, np.s_[0:6, 0:10])
            gs.upload(A)
        else:
            pantile(rival, gs.uri(A), *(["--older-than", "0"] if rival == "vacuum" else []))

    words = "a vacuum has removed" if rival == "vacuum" else "meanwhile"
    assert words in refusal("consolidate", meanwhile(gs, act), ranks=2)
    assert_reads(theirs(), path=gs.download(A))
    tidy(uri=gs.uri(A))
    path = gs.download(A)
    assert_tidy(path)
    assert_reads(theirs(), path=path)


@pytest.mark.heavy
def test_thousand_fragments_open_in_few_requests(gs):
    create()
    write(1)
    [model] = Path(A, "__fragments").iterdir()
    for at in range(2, 1001):
        name = model.name.replace("__1_1_", f"__{at}_{at}_")
        shutil.copytree(model, model.with_name(name))
        Path(A, "__commits", f"{name}.wrt").touch()
    for mode in ["commits", "fragment_meta"]:
        pantile("consolidate", A, "--mode", mode, *QUICK)
    assert totals("info", gs.upload(A))["requests"] <= 10
    assert len(spans()) == 1000
    assert "merged 1000 into 1" in tidy()
    assert_reads(({"u": np.ones(SHAPE, "f4")}, {}))


@pytest.mark.heavy
def test_tiles_of_half_the_budget_in_a_bucket(s3):
    create((512, 94, 192), (256, 94, 192))
    cells = (np.arange(512 * 94 * 192, dtype="i4") % 1009).astype("f4").reshape(512, 94, 192)
    for at, steps in [(10, slice(0, 256)), (20, slice(256, 400)), (30, slice(400, 512))]:
        write(at, np.s_[steps, 0:94, 0:192], cells[steps])
    uri, budget = s3.upload(A), ["--memory", "32MiB"]
    for compressed in [False, True]:
        if compressed:
            pantile("consolidate", uri, "--codec", "zstd:1", "--memory", "64MiB", ranks=2)
            pantile("vacuum", uri)
        report = statistics("reduce", "sum", uri, "--axis", 0, "--output", "sum.npy", "--overwrite", *budget, ranks=4)
        assert_same(np.load("sum.npy"), cells.sum(0, dtype="f8"))
        assert all(rank["tiles_decoded"] > 0 and rank["peak_memory"] <= 32 << 20 for rank in report["ranks"])
    assert report["summary"]["total"]["bytes_fetched"] < cells.nbytes / 4
    assert_same(theirs(path=s3.download(A))[0]["u"], cells)


def own_moment():
    """A time that no write shares."""
    time.sleep(0.003)
    moment = time.time_ns() // 10**6
    time.sleep(0.003)
    return moment


def vacuumed(at):
    names = [name.split("_") for name in listed("__fragments") + listed("__meta")]
    return any(int(name[2]) <= at < int(name[3]) for name in names)


@pytest.mark.parametrize("seed", range(2))
def test_random_writes_upkeep_and_reads(seed):
    rng = np.random.default_rng(seed)
    create((30, 20), (4, 5), "uv")
    cells, attributes, states, lost = {name: np.full((30, 20), np.nan, "f4") for name in "uv"}, {}, {}, set()
    for step in range(40):
        action = rng.choice(["ours", "theirs", "note", "consolidate", "vacuum"], p=[0.3, 0.25, 0.1, 0.22, 0.13])
        corner = rng.integers(0, [26, 16])
        region = tuple(map(slice, corner.tolist(), np.minimum(corner + rng.integers(1, 14, 2), [30, 20]).tolist()))
        names = {"ours": [rng.choice(["u", "v"])], "theirs": "uv"}.get(action, [])
        for name in names:
            cells[name][region] = rng.standard_normal(cells[name][region].shape)
        if action == "ours":
            update(region, cells[names[0]][region], names[0])
        elif action == "theirs":
            write(own_moment(), region, {name: cells[name][region] for name in names})
        elif action == "note":
            attributes[f"key{step % 3}"] = step
            note(own_moment(), **attributes)
        else:
            mode = rng.choice(["all", "all", *MODES])
            codec = ["--codec", rng.choice(["lz4", "none"])] if (action, mode) == ("consolidate", "fragments") else []
            pantile(action, A, "--mode", mode, *codec, *QUICK, ranks=rng.choice([0, 0, 0, 3]))
        states[own_moment()] = ({name: cells[name].copy() for name in cells}, dict(attributes))
        lost |= {at for at in states if action == "vacuum" and vacuumed(at)}
        for at in {max(states), int(rng.choice(list(states)))} - lost:
            assert_reads(states[at], at)
    for at in lost:  # a vacuum of other parts may have left it whole
        with running(COMMAND, "copy", A, "then.npy", "--overwrite", "--var", "u", "--at", at) as process:
            if "vacuum" not in process.communicate(timeout=60)[1]:
                assert process.returncode == 0
                assert_same(np.load("then.npy"), states[at][0]["u"])
