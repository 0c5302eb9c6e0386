"""Scenarios that check themselves on several ranks. test_python_ranks.py launches them."""

import sys
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from mpi4py import MPI
from random_keys import random_key, random_value

import pantile

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
same = np.testing.assert_array_equal
CELLS = np.arange(6 * 7 * 8).reshape(6, 7, 8)


def valid_key(rng):
    while True:
        key = random_key(rng, CELLS.shape)
        try:
            CELLS[key]
        except IndexError:
            continue
        return key


def indexing():
    """Ranks read with the same key or each with its own, and write wherever theirs do not overlap."""
    pantile._transfer.MOST_BOXES = 8  # so that points go both ways
    model, shared = CELLS.copy(), np.random.default_rng(0)
    with pantile.open("a.zarr", "w", comm, sync=False) as dataset:
        array = dataset.create_array(None, data=model, tile=(2, 3, 4))
        for turn in range(60):
            keys = [valid_key(shared) for _ in range(size)]
            if turn % 3 == 0:
                keys = keys[:1] * size
            elif turn % 3 == 1:
                keys = [(slice(other, None, size), *np.index_exp[::-1, 1:][: turn % 2 * 2]) for other in range(size)]
            np.testing.assert_array_equal(array[keys[rank]], model[keys[rank]], repr(keys), strict=True)
            values = [random_value(shared, np.shape(model[key])) for key in keys]
            cells = np.concatenate([np.unique(CELLS[key]) for key in keys])
            if turn % 3 == 0 or len(set(cells)) == len(cells):
                array[keys[rank]] = values[rank]
                for key, value in reversed(list(zip(keys, values, strict=True))):
                    model[key] = value
        array[2 * rank : 2 * rank + 2 * (rank != 1), 0] = -rank
        model[0:2, 0], model[4:6, 0] = 0, -2
        same(array[...], model)
    if rank == 0:
        np.save("model.npy", model)


def layouts():
    with pantile.Context(comm, memory=(64 + rank) << 20) as io, io.open("run.zarr", "w", sync=False) as out:
        rows = slice(0, 0) if rank == 1 else slice(0, 3) if rank == 0 else slice(3, 7)
        block = io.box([rows.start, 0], [rows.stop - rows.start, 8], halo=[(1, 1), (0, 2)])
        columns = io.boxes(2, [(0, x) for x in range(rank, 8, size)], [(7, 1)] * len(range(rank, 8, size)))
        held = np.arange(56)[rank::size][::-1]
        mesh = io.indices((7, 8), held, axes=2)
        arrays = [out.create_array(name, (0, 7, 8), "i4") for name in ["block", "columns", "mesh"]]
        time, particles = out.create_array("time", (0,)), out.create_array("particles", (0, 2), "i4")
        for step, cells in enumerate(CELLS):
            with io.batch():
                arrays[0].append(np.pad(cells[rows], [(1, 1), (0, 2)], constant_values=-1), block)
                arrays[1].append([cells[:, x : x + 1] for x in range(rank, 8, size)], columns)
                arrays[2].append(cells.ravel()[held], mesh)
                time.append(step / 2)
                particles.append_rows([[step, rank]] * rank)
            out.commit()
        same(arrays[0].view[-1].read(mesh), CELLS[-1].ravel()[held])
        same(arrays[2].view[0].read(block)[1:-1, :-2], CELLS[0, rows])
        same(np.hstack(arrays[1].reduce("max", 0).read(columns)), CELLS[-1, :, rank::size])
        assert [own["memory"] >> 20 for own in io.statistics()["ranks"]] == [64, 65, 66]
        with arrays[0].tiles() as tiles:
            assert comm.allreduce(sum(tile.sum() for _, tile in tiles)) == CELLS.sum()


def one_rank_fails():
    with pantile.open("a.zarr", "w", comm, sync=False) as dataset:
        array = dataset.create_array("u", (size, 2), "i4")
        with pytest.raises(IndexError if rank == 2 else ValueError, match="index 9 is out of bounds"):
            array[9 if rank == 2 else rank] = 1
        with pytest.raises(ValueError, match=r"got \(3,\)"):
            array.write(np.zeros(3 if rank == 1 else (1, 2)), dataset.context.box([rank, 0], [1, 2]))
        with pytest.raises(ValueError, match="same on all ranks"):
            dataset.attrs["rank"] = rank
        array[rank] = rank

    def step(mode, where):
        with pantile.open("a.zarr", mode, comm) as dataset, pantile.open("b.zarr", "w", comm) as other:
            other.create_array("v", 1)
            if where == "batch":
                with dataset.context.batch():
                    dataset["u"].append([7, 7])
                    1 / (rank != 1)
            1 / (rank != 1 or where != "early")
            dataset["u"][0]
            1 / (rank != 1)

    for mode, where in [("r", "early"), ("r", "late"), ("r+", "early"), ("r+", "late"), ("r+", "batch")]:
        with pytest.raises(ZeroDivisionError if rank == 1 else ValueError):
            step(mode, where)
    with pytest.raises(FileNotFoundError):
        pantile.open("b.zarr", comm=comm)
    with pytest.raises(TypeError, match="intracommunicator"):
        pantile.open("a.zarr", comm=MPI.COMM_NULL)


def ranks_part_ways():
    """However one rank leaves a dataset, the others follow."""

    def before_a_batchs_first_call(dataset):
        with dataset.context.batch():
            1 / (rank != 1)
            dataset["u"].append([7, 7])

    def with_an_error_that_the_others_catch(dataset):
        try:
            dataset.create_array("u", 1)
        except FileExistsError:
            if rank == 1:
                raise
        dataset["u"][0]

    def with_an_error_of_its_own(dataset):
        try:
            dataset.create_array("u", 1)
        except FileExistsError:
            1 / (rank != 1)
            raise

    def while_the_others_ignore_it(dataset):
        1 / (rank != 1)
        for _ in range(3):
            with suppress(pantile.Error):
                dataset["u"][0]

    def without_an_error(dataset):
        if rank != 1:
            dataset["u"][0]

    def without_a_commit(dataset):
        dataset.close(commit=rank != 1)

    def by_closing_another(dataset):
        [dataset, pantile.open("a.zarr", comm=comm)][rank == 1].close()

    def step(leave):
        with pantile.open("a.zarr", "r+", comm, sync=False) as dataset:
            dataset["u"].append([5, 5])
            leave(dataset)

    ways = [way for way in locals().values() if way is not step]
    assert ways
    with pantile.open("a.zarr", "w", comm, sync=False) as dataset:
        dataset.create_array("u", data=[[1, 2]])
    for way in ways:
        with pytest.raises((pantile.Error, ZeroDivisionError)):
            step(way)
        comm.Barrier()


def tables():
    with pantile.open("t.parquet", "w", comm) as out:
        out.write_table(pa.table({"rank": np.full(rank * 5, rank), "name": pa.array(["a"] * rank * 5, pa.string())}))
    with pantile.open("t.zarr", "w", comm, sync=False) as out:
        out.write_table(pa.table({"name": pa.array([str(rank)] * rank, pa.string())}))
    part = comm.Split(rank > 0)
    with pantile.open("t.parquet", comm=part) as dataset:
        assert part.allreduce(pa.table(dataset.table(rows="even"))["rank"].to_pylist()) == [1] * 5 + [2] * 10


for scenario in sys.argv[1:]:
    globals()[scenario]()
