"""Seeded NumPy indices of every kind."""

import numpy as np


def random_slice(rng, length):
    def bound():
        return None if rng.random() < 0.4 else int(rng.integers(-length - 2, length + 3))

    return slice(bound(), bound(), rng.choice([None, None, None, 1, 2, 3, -1, -2, 10**30]))


def random_key(rng, shape):
    """Most are valid."""
    key, axis, points = [], 0, int(rng.integers(1, 5))
    kinds = ["slice"] * 5 + ["int"] * 2 + ["new", "dots"]
    if rng.random() < 0.6:
        kinds += ["list", "list", "grid", "mask", "truth"]
    while axis < len(shape) and rng.random() < 0.9:
        kind, length = rng.choice(kinds), shape[axis]
        low, high, taken = -length, max(length + (rng.random() < 0.03), 1 - length), 1
        if kind == "slice":
            key.append(random_slice(rng, length))
        elif kind == "int":
            key.append(rng.choice([int, np.int16, np.array])(rng.integers(low, high)))
        elif kind == "list":
            key.append(rng.integers(low, high, rng.choice([points, points, 1, 0])).tolist())
        elif kind == "grid":
            key.append(rng.integers(low, high, (2, rng.choice([1, points])), "i1"))
        elif kind == "mask":
            taken = int(rng.integers(1, 3))
            key.append(rng.random(shape[axis : axis + taken]) < 0.5)
        elif kind == "dots":
            taken = int(rng.integers(0, len(shape) - axis + 1))
            key.append(Ellipsis)
        else:
            taken = 0
            key.append(None if kind == "new" else bool(rng.random() < 0.8))
        axis += taken
    return key[0] if len(key) == 1 and rng.random() < 0.5 else tuple(key)


def random_value(rng, shape):
    """One that broadcasts to the shape, in any order of memory."""
    lengths = [1 if rng.random() < 0.1 else length for length in shape[rng.choice([0, 0, 0, 1]) :]]
    margins = rng.integers(0, 3, len(lengths))
    larger = rng.integers(-1000, 1000, np.add(lengths, margins).astype(int)).astype(rng.choice(["i4", "i8", ">i2"]))
    if rng.random() < 0.2:
        larger = np.asarray(larger, order="F")
    return larger[tuple(slice(margin, None) for margin in margins)]
