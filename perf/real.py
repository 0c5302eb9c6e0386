"""Real fields, scaled up: a check that what was tuned on the synthetic ones also holds for other values and shapes."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np
import zarr
from bench import Bench, Word, Workload, size_of

SIZE, TILES_A_SHARD = 300_000_000, 32


def fields(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each file's largest variable of three or more axes. The first also comes packed in 16 bits."""
    packed = False
    for path in sorted(folder.rglob("*.nc")):
        with netCDF4.Dataset(path) as file:
            file.set_auto_maskandscale(False)
            grids = [one for one in file.variables.values() if one.ndim >= 3 and min(one.shape[-2:]) > 16]
            if not grids:
                continue
            largest = max(grids, key=lambda variable: variable.size)
            name, cells = largest.name, largest[...].reshape(-1, *largest.shape[-2:])
        yield name, cells
        if not packed:
            packed = True
            yield f"{name} as int16", ((cells - cells.min()) / np.ptp(cells) * 65534 - 32767).astype("i2")


def workloads_of(bench: Bench, name: str, field: np.ndarray) -> list[Workload]:
    """The field is one tile, so no codec sees that it repeats."""
    folder = bench.folder / name
    folder.mkdir()
    cells, ours, theirs, versioned, result = (
        folder / file for file in ["cells.npy", "ours.zarr", "theirs.zarr", "theirs.tiledb", "mean.npy"]
    )
    np.save(cells, np.tile(field, (SIZE // field.nbytes, 1, 1)))
    tile, shard = (",".join(map(str, (times * len(field), *field.shape[1:]))) for times in [1, TILES_A_SHARD])
    bench.peer("tiledb_write", cells, versioned, tile)()

    def check_write() -> str:
        np.testing.assert_array_equal(zarr.open_array(ours)[...], np.load(cells, mmap_mode="r"))
        return f"{size_of(ours) / size_of(theirs) - 1:+.2%} beside TensorStore's size"

    def check_mean() -> str:
        np.testing.assert_allclose(np.load(result), field.mean(0, dtype="f8"), rtol=1e-9, atol=1e-9)
        return ""

    def against(peer: str, words: list[Word], *line: Word) -> partial[Workload]:
        title = f"{name} {field.shape}: {peer.replace('_', ' ')}"
        return partial(Workload, title, bench.pantile(*line), {peer: bench.peer(peer, *words)}, {})

    write: list[Word] = ["bench", "checkpoint", cells, ours, "--tile", tile, "--shard", shard]
    mean: list[Word] = ["--axis", "0", "--output", result, "--overwrite"]
    return [
        against("tensorstore_write", [cells, theirs, tile, shard], *write)(check_write),
        against("tensorstore_read", [ours], "bench", "read", ours)(),
        against("tensorstore_mean", [ours], "reduce", "mean", ours, *mean)(check_mean),
        against("tiledb_mean", [versioned], "reduce", "mean", versioned, *mean)(check_mean),
    ]


def real(bench: Bench) -> list[Workload]:
    if not os.environ.get("PANTILE_FIELDS"):
        print("The workload `real` is left out, since PANTILE_FIELDS names no folder of NetCDF files.")
        return []
    found = fields(Path(os.environ["PANTILE_FIELDS"]))
    return [one for place, (name, field) in enumerate(found) for one in workloads_of(bench, f"{place} {name}", field)]
