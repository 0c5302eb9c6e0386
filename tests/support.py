"""Launches the built programs, and reads what they write with other people's readers."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorstore as ts
import zarr

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PANTILE_BUILD", ROOT / "build-test")).resolve()
COMMAND = BUILD / "bin" / "pantile"
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
PACKAGE = BUILD / "python"  # holds the Python package
MPICH = "mpich" in CACHE["MPI_C_LIB_NAMES"]

# Any number of ranks on one machine, as any user, over shared memory and loopback alone.
MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "MPI4PY_LIBMPI": CACHE[f"MPI_{CACHE['MPI_C_LIB_NAMES'].split(';')[0]}_LIBRARY"],
}

ONE_SHARD = ["--tile", "1,512,512", "--shard", "24,512,512"]  # for the cells of the fixture `large`


@contextmanager
def running(program, *words, ranks=0, mpirun=(), env=None):
    """A program's process, alone or on some ranks. It does not outlive the block."""
    launcher = [CACHE["MPIEXEC_EXECUTABLE"], "-np", str(ranks), *mpirun] if ranks else []
    environment = os.environ | MPI_SETTINGS | (env or {})
    # The leak checker guesses where a module's thread-local block starts, and can crash on a wrong guess.
    environment["ASAN_OPTIONS"] = environment.get("ASAN_OPTIONS", "") + ":intercept_tls_get_addr=0"
    if ranks and Path(program).parent.name == "bin":  # MPI's own leaks cannot be told apart once it has ended
        environment["ASAN_OPTIONS"] += ":detect_leaks=0"
    line, pipe = [*launcher, str(program), *map(str, words)], subprocess.PIPE
    with subprocess.Popen(line, env=environment, stdout=pipe, stderr=pipe, text=True, errors="replace") as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status=0, timeout=300):
    """Waits for a process, and checks its exit status. A status of None is any failure."""
    stdout, stderr = process.communicate(timeout=timeout)
    as_expected = process.returncode != 0 if status is None else process.returncode == status
    assert as_expected, f"{process.args} gave {process.returncode}\n{stdout[-3000:]}\n{stderr[-6000:]}"
    assert "Sanitizer" not in stderr, stderr
    assert "runtime error" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def launch(program, *words, status=0, timeout=300, **options):
    with running(program, *words, **options) as process:
        return finish(process, status, timeout)


def pantile(*words, **options):
    return launch(COMMAND, *words, **options).stdout


def refusal(*words, status=1, **options):
    """The one line with which the command fails."""
    lines = launch(COMMAND, *words, status=status, **options).stderr.splitlines()
    [message] = [line for line in lines if line.startswith("pantile: ")]
    return message


def statistics(*words, **options):
    pantile(*words, "--stats", "stats.json", **options)
    return json.loads(Path("stats.json").read_text())


def least_memory(*words, **options):
    return re.search(r"memory=(\w+)", refusal(*words, "--memory", "1KiB", **options))[1]


def totals(*words, **options):
    return statistics(*words, **options)["summary"]["total"]


def through_npy(*words, **options):
    """What Pantile reads, as NumPy reads it back."""
    pantile("copy", words[0], "back.npy", "--overwrite", *words[1:], **options)
    return np.load("back.npy")


def reduction(*words, **options):
    pantile("reduce", *words, "--output", "result.npy", "--overwrite", **options)
    return np.load("result.npy")


def scenario(program, name, ranks, **options):
    return launch(BUILD / "tests" / program, name, ranks=ranks, **options)


def values(*shape):
    """The values of value_at in tests/mpi/support.c."""
    return (np.arange(np.prod(shape), dtype="i8") * 48271 % 1000003).reshape(shape)


def sample(dtype, *shape):
    """Seeded values that use all bytes of their type."""
    rng, dtype = np.random.default_rng(1), np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype.newbyteorder("="), endpoint=True).astype(dtype)
    real = rng.standard_normal(shape)
    return np.asarray(real > 0 if dtype.kind == "b" else real + 1j * real**2 if dtype.kind == "c" else real, dtype)


def tensorstore_array(path, **spec):
    return ts.open(
        {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(Path(path).resolve())}} | spec
    ).result()


def stored(path):
    """An array as its independent readers see it; for Zarr, two that must agree."""
    if str(path).endswith(".npy"):
        return np.load(path)
    cells = np.asarray(zarr.open_array(path, mode="r")[...])
    assert_same(tensorstore_array(path).read().result(), cells)
    return cells


def assert_same(got, expected):
    assert np.shape(got) == np.shape(expected)
    np.testing.assert_array_equal(got, expected)


def tree(path):
    """All files under a folder, with their bytes."""
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


def size_without_summaries(path):
    """The bytes that reading all of a sharded array without markers fetches."""
    array, files = zarr.open_array(path, mode="r"), tree(path).values()
    tiles = int(np.prod(array.shards) // np.prod(array.chunks))
    block = tiles * (2 * array.dtype.itemsize + 8) + 8 * array.ndim + 16
    return sum(len(file) - block * file[: -16 * tiles - 4].endswith(b"PTS1") for file in files)


def remote_scenario(name, uri, ranks, **options):
    return scenario("test_remote", name, ranks, env={"TEST_URI": uri}, **options)


def assert_steps(bucket, count):
    """What the jobs of tests/mpi/test_remote.c have stored in run.zarr, by the group's metadata and by the array's."""
    path = bucket.download("run.zarr")
    assert_same(zarr.open_group(path, mode="r")["u"][...], values(count, 32, 48))
    assert_same(stored(path / "u"), values(count, 32, 48))
