"""Indexing, against NumPy."""

import tracemalloc

import numpy as np
import pytest
from random_keys import random_key, random_value
from support import assert_same, sample, stored

import pantile

SHAPES = [(), (17,), (6, 9), (0, 4), (5, 1, 7), (4, 5, 6), (3, 4, 2, 5), (2, 3, 2, 3, 2)]


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except (IndexError, ValueError, TypeError) as error:
        return type(error)


@pytest.mark.parametrize("seed", range(2 * len(SHAPES)))
def test_reads_and_writes_follow_numpy(seed, monkeypatch):
    monkeypatch.setattr(pantile._transfer, "MOST_BOXES", 3)  # so that points go both ways
    rng, shape = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
    model, name, valid = sample("i4", *shape), ["a.zarr", "a.npy"][seed // len(SHAPES)], 0
    tile = [2] * len(shape) if shape and name == "a.zarr" else None
    with pantile.open(name, "w", sync=False) as dataset:
        array = dataset.create_array(None, data=model, tile=tile)
        for _ in range(150):
            key = random_key(rng, shape)
            expected, got = outcome(model.__getitem__, key), outcome(array.__getitem__, key)
            assert type(got) is type(expected), key
            if isinstance(expected, type):
                assert got is expected, key
                continue
            np.testing.assert_array_equal(got, expected, repr(key), strict=True)
            valid += 1
            value = random_value(rng, np.shape(expected))
            if outcome(model.__setitem__, key, value) is None:
                array[key] = value
                np.testing.assert_array_equal(array[...], model, repr(key))
    assert valid > 50
    assert_same(stored(name), model)


@pytest.fixture
def array():
    with pantile.open("a.zarr", "w", sync=False) as dataset:
        yield dataset.create_array(None, data=np.arange(24, dtype="i2").reshape(4, 6), tile=(2, 3))


def test_views_compose_and_are_written_through(array):
    view = array.view[1:, ::2].view[..., 1:]
    assert (view.shape, view.tile) == ((3, 2), None)
    view[::-1, 0] = [1, 2, 3]
    assert array[:, 2].tolist() == [2, 3, 2, 1]
    with pytest.raises(IndexError, match="positive steps"):
        array.view[::-1]


def test_wrong_values_change_nothing(array):
    with pytest.raises(ValueError, match=r"\(5,\) into \(4, 6\)"):
        array[:] = np.zeros(5)
    with pytest.raises(OverflowError):
        array[0] = 1 << 20
    with pytest.raises(TypeError, match="only numbers"):
        array[0] = np.array(["a"])
    assert array.sum() == 276


def test_masked_cells_become_the_fill_value(array):
    array.attrs["_FillValue"] = np.int16(-9)
    array[0, :3] = np.ma.array([1, 2, 3], mask=[0, 1, 0])
    assert array[0, :3].tolist() == [1, -9, 3]


def test_a_few_cells_of_a_huge_array_are_cheap():
    with pantile.open("huge.zarr", "w", sync=False) as dataset:
        array = dataset.create_array(None, (1 << 30, 1 << 30), "u1", tile=(64, 64), shard="none")
        array[[5, -1], [-1, 7]] = [1, 2]
        assert array[-1, 6:9].tolist() == [0, 2, 0]
        assert array[[5, 6, -1], [-1, -1, 7]].tolist() == [1, 0, 2]


def test_buffers_are_not_copied():
    field = sample("f8", 130, 130, 130)
    inner, back = field[1:-1, 1:-1, 1:-1], np.zeros_like(field)
    with pantile.open("a.zarr", "w", sync=False) as dataset:
        array = dataset.create_array(None, inner.shape, "f4")
        tracemalloc.start()
        array[...] = inner
        array.read(out=back[1:-1, 1:-1, 1:-1])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < inner.nbytes / 50
    assert_same(back, np.pad(inner.astype("f4"), 1))


@pytest.mark.parametrize(
    ("out", "error"),
    [
        (np.zeros((4, 5)), ValueError),
        (np.zeros((4, 6), order="F"), ValueError),
        (np.zeros((4, 6), ">f8"), TypeError),
        (np.broadcast_to(0, (4, 6)), TypeError),
        ([0] * 24, TypeError),
    ],
)
def test_an_unfit_buffer_is_refused(array, out, error):
    with pytest.raises(error):
        array.read(out=out)


def test_it_is_a_sequence_of_rows(array):
    assert_same(np.asarray(array), np.arange(24).reshape(4, 6))
    assert [row[0] for row in array] == [0, 6, 12, 18]
    assert (len(array), array.size, array.nbytes, np.mean(array)) == (4, 24, 48, 11.5)
