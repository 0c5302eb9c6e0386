"""What the workloads share: their inputs, and the ways to time each tool."""

import json
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import fields
import numpy as np
import zarr
from bucket import Bucket, distant_bucket

HERE = Path(__file__).resolve().parent
COMMAND = HERE.parent / "build" / "bin" / "pantile"
PYTHON = HERE.parent / "build-venv" / "bin" / "python"  # with the libraries that Pantile links, unlike the peers'
ON_ONE_NODE = ["--oversubscribe", "--mca", "pml", "ob1", "--mca", "osc", "sm"]
REANALYSIS_TILES = ["--tile", "16,94,192", "--shard", "512,94,192"]
ENVIRONMENTS = {"tensorstore": "tensorstore", "mpi": "hpc"}

Word = str | Path
Timer = Callable[[], float]


@dataclass
class Workload:
    name: str
    pantile: Timer
    peers: dict[str, Timer]
    bars: dict[str, float]
    """How many times as fast as a peer Pantile must be."""
    check: Callable[[], str] = str
    """Raises where Pantile's result is wrong, and may give a note."""
    tidy: Callable[[], object] = str
    """Runs before each tool's turn."""
    seconds: dict[str, list[float]] = field(default_factory=dict)


def run(*words: Word) -> str:
    return subprocess.run([str(word) for word in words], check=True, stdout=subprocess.PIPE, text=True).stdout


def launcher(ranks: int) -> list[str]:
    return ["mpirun", "-np", str(ranks), *ON_ONE_NODE, "--mca", "btl", "self,vader"]


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


class Bench:
    """The inputs, made when they are first needed, and the ways to time each tool."""

    def __init__(self, peers: Path, folder: Path, servers: ExitStack) -> None:
        self.peers, self.folder, self.servers = peers, folder, servers

    @cached_property
    def bucket(self) -> Bucket:
        minio, relay = self.peers / "minio" / "bin" / "minio", COMMAND.parent.parent / "slowlink"
        return self.servers.enter_context(distant_bucket(minio, relay, self.folder / "minio"))

    def pantile(self, *words: Word, ranks: int = 2) -> Timer:
        """Like the peers' figure, it is the best of three, without the start of the process."""
        stats = self.folder / "stats.json"

        def once() -> float:
            run(*launcher(ranks), COMMAND, *words, "--stats", stats)
            return float(json.loads(stats.read_text())["seconds"])

        return once if words[0] == "bench" else lambda: min(once() for _ in range(3))

    def peer(self, name: str, *words: Word) -> Timer:
        programs = self.peers / ENVIRONMENTS.get(name.split("_")[0], "zarr") / "bin"
        mpirun: list[Word] = [programs / "mpirun", "-np", "2", *ON_ONE_NODE, "--mca", "btl", "self,sm"]
        line = [*(mpirun if name.startswith("mpi") else []), programs / "python", HERE / "peers.py", name, *words]
        return lambda: float(run(*line).split()[-1])

    def ceiling(self, name: str, *words: object) -> dict[str, Timer]:
        return {f"ceiling_{name}": lambda: float(run(PYTHON, HERE / "ceilings.py", name, *map(str, words)))}

    def coding_alone(self, *words: Word) -> dict[str, Timer]:
        """The ceiling where Pantile's own decoder is the fastest at hand: its part of a run, on both cores."""
        once = self.pantile(*words)

        def timed() -> float:
            once()
            total = json.loads((self.folder / "stats.json").read_text())["summary"]["total"]
            return float(total["decode_seconds"] + total["encode_seconds"]) / 2

        return {"ceiling_own_coding": timed}

    def saved(self, name: str, cells: np.ndarray) -> Path:
        np.save(self.folder / name, cells)
        return self.folder / name

    @cached_property
    def reanalysis(self) -> Path:
        return self.saved("reanalysis.npy", fields.reanalysis())

    @cached_property
    def turbulence(self) -> Path:
        return self.saved("turbulence.npy", fields.turbulence())

    @cached_property
    def arrays(self) -> dict[str, Path]:
        """The reanalysis in one layout, by its writer, since each codes its tiles in its own way."""
        theirs, ours = self.folder / "by_tensorstore.zarr", self.folder / "by_pantile.zarr"
        self.peer("tensorstore_write", self.reanalysis, theirs)()
        run(COMMAND, "copy", self.reanalysis, ours, *REANALYSIS_TILES)
        return {"TensorStore": theirs, "Pantile": ours}

    def check_mean(self, result: Path) -> str:
        expected = np.load(self.reanalysis, mmap_mode="r").mean(0, dtype="f8")
        np.testing.assert_allclose(np.asarray(zarr.open_array(result)[...]), expected, rtol=1e-12)
        return ""
