"""The whole reanalysis, with 256 MiB a rank. As a program, this is a peer: `scale_large.py PEER URI RESULT.npy`."""

import json
import os
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.array as da
import fields
import numpy as np
import tiledb
import zarr
from bench import REANALYSIS_TILES, Word, launcher, run
from bucket import distant_bucket
from peers import slab_mean, tiledb_context

TILE_STEPS = 1415  # 102 MB, and a 64th of the whole
PEER_THREADS = 4


@dataclass
class Usage:
    """CPU time is that of all ranks, and memory in MiB that of the largest."""

    seconds: float
    cpu: float
    resident: float
    counted: float = 0
    evenness: float = 1
    """The fewest bytes that a rank fetches, over the most."""

    def __str__(self) -> str:
        own = f", {self.counted:4.0f} MiB counted, evenness {self.evenness:.2f}" if self.counted else ""
        return f"{self.seconds:6.2f} s, {self.cpu:6.2f} s of CPU, {self.resident:5.0f} MiB resident{own}"


def watch(folder: Path, launch: list[str], *line: Word) -> tuple[str, float, float]:
    """A program's output, CPU seconds and resident MiB."""
    log = folder / "usage.txt"
    log.unlink(missing_ok=True)
    output = run(*launch, "time", "--format", "%U %S %M", "--append", "--output", log, *line)
    ranks = np.loadtxt(log, ndmin=2)
    return output, ranks[:, :2].sum(), ranks[:, 2].max() / 1024


def pantile(build: Path, folder: Path, ranks: int, *words: Word) -> Usage:
    stats = folder / "stats.json"
    line: list[Word] = [build / "bin" / "pantile", *words, "--memory", "256MiB", "--stats", stats]
    _, cpu, resident = watch(folder, launcher(ranks), *line)
    report = json.loads(stats.read_text())
    least, most = report["summary"]["min"], report["summary"]["max"]
    evenness = least["bytes_fetched"] / most["bytes_fetched"]
    return Usage(report["seconds"], cpu, resident, most["peak_memory"] / 2**20, evenness)


def reanalysis(folder: Path, steps: int) -> Path:
    path, draft = folder / f"reanalysis-{steps}.npy", folder / "draft.npy"
    if not path.exists():
        fields.reanalysis(steps, np.lib.format.open_memmap(draft, "w+", np.dtype("f4"), (steps, 94, 192)))
        draft.rename(path)
    return path


def expected_mean(source: Path, steps: int) -> np.ndarray:
    path = source.with_suffix(f".mean-{steps}.npy")
    if not path.exists():
        np.save(path, np.load(source, mmap_mode="r")[:steps].mean(0, dtype="f8"))
    return np.asarray(np.load(path))


def check_mean(result: Path, expected: np.ndarray) -> None:
    np.testing.assert_allclose(np.load(result), expected, rtol=1e-12)


def evict(path: Path) -> None:
    """Drops files from the page cache, so that the disk is read."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as handle:
            os.fsync(handle.fileno())
            os.posix_fadvise(handle.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def large(build: Path, folder: Path, steps: int, rounds: int) -> None:
    """time and memory against the size of an array on disk"""
    source, copy, result = reanalysis(folder, steps), folder / "copy.zarr", folder / "mean.npy"
    for part in [steps // 8, steps // 4, steps // 2, steps]:
        expected, copies, means = expected_mean(source, part), [], []
        for _ in range(rounds):
            shutil.rmtree(copy, ignore_errors=True)
            evict(source)
            copies.append(pantile(build, folder, 2, "copy", source, copy, "--select", f":{part}", *REANALYSIS_TILES))
            evict(copy)
            means.append(
                pantile(build, folder, 2, "reduce", "mean", copy, "--axis", "0", "--output", result, "--overwrite")
            )
            check_mean(result, expected)
        np.testing.assert_array_equal(zarr.open_array(copy)[-1], np.load(source, mmap_mode="r")[part - 1])
        for name, usages in {"copy": copies, "mean": means}.items():
            print(f"{name} of {part * 94 * 192 * 4 / 1e9:.2f} GB: {min(usages, key=lambda u: u.seconds)}", flush=True)
    shutil.rmtree(copy)


def write_fragments(source: Path) -> Path:
    """As TileDB-Py writes it, with a fragment for each tile and no filter."""
    path, draft, air = source.with_suffix(".tiledb"), source.with_name("draft.tiledb"), np.load(source, mmap_mode="r")
    if path.exists():
        return path
    tile = [min(TILE_STEPS, len(air)), 94, 192]
    dims = [tiledb.Dim(f"d{i}", (0, n - 1), tile[i], dtype="i8") for i, n in enumerate(air.shape)]
    shutil.rmtree(draft, ignore_errors=True)
    tiledb.Array.create(str(draft), tiledb.ArraySchema(tiledb.Domain(dims), attrs=[tiledb.Attr("v", "f4", filters=[])]))
    for start in range(0, len(air), TILE_STEPS):
        with tiledb.open(str(draft), "w") as array:
            array[start : min(start + TILE_STEPS, len(air))] = air[start : start + TILE_STEPS]
    return draft.rename(path)


def time_means(build: Path, folder: Path, uri: str, ranks: list[int], expected: np.ndarray) -> None:
    result = folder / "mean.npy"
    for count in ranks:
        usage = pantile(build, folder, count, "reduce", "mean", uri, "--axis", "0", "--output", result, "--overwrite")
        check_mean(result, expected)
        print(f"  Pantile on {count} ranks {usage}", flush=True)
    for name in PEERS:
        result.unlink()
        seconds, cpu, resident = watch(folder, [], sys.executable, __file__, name, uri, result)
        check_mean(result, expected)
        print(f"  {name:18} {Usage(float(seconds), cpu, resident)}", flush=True)


def fragments(build: Path, folder: Path, peers: Path, steps: int, ranks: list[int]) -> None:
    """the mean of a TileDB array with tiles of 100 MB in a bucket, beside TileDB-Py and Dask"""
    source = reanalysis(folder, steps)
    array, expected = write_fragments(source), expected_mean(source, steps)
    with (
        TemporaryDirectory(dir=folder) as objects,
        distant_bucket(peers / "minio" / "bin" / "minio", build / "slowlink", Path(objects)) as bucket,
    ):
        uri = bucket.upload(array)
        print("As written", flush=True)
        time_means(build, folder, uri, ranks, expected)
        print(f"Consolidation: {pantile(build, folder, 2, 'consolidate', uri, '--codec', 'zstd:1')}", flush=True)
        time_means(build, folder, uri, ranks, expected)


def tiledb_mean(uri: str) -> np.ndarray:
    with tiledb.open(uri, ctx=tiledb_context()) as array:
        steps, tile = array.shape[0], int(array.domain.dim(0).tile)
        return slab_mean(lambda t: array[t : min(t + tile, steps)]["v"], steps, tile, PEER_THREADS)


def dask_mean(uri: str) -> np.ndarray:
    with tiledb.open(uri, attr="v", ctx=tiledb_context()) as array:
        tiles = da.from_tiledb(array)  # type: ignore[no-untyped-call]
        return np.asarray(tiles.mean(0, dtype="f8").compute(num_workers=PEER_THREADS))


PEERS = {"TileDB-Py": tiledb_mean, "Dask": dask_mean}


def main(name: str, uri: str, result: str) -> None:
    start = time.perf_counter()
    mean = PEERS[name](uri)
    print(time.perf_counter() - start)
    np.save(result, mean)


if __name__ == "__main__":
    main(*sys.argv[1:])
