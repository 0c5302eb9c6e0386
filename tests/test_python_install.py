"""The package as its users get it: in a fresh environment outside the checkout, from a wheel or from a git URL."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from support import CACHE, ROOT, launch, stored

WHEELS = Path(sys.prefix) / "wheels"  # tests/run downloads them


def pip(python, *words):
    launch(sys.executable, "-m", "pip", "--python", python, *words, "--no-index", "--find-links", WHEELS, timeout=1500)


@pytest.fixture(params=["wheel", "git"])
def programs(request, repository, monkeypatch):
    """The bin/ of an environment with the package."""
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    launch(sys.executable, "-m", "venv", "--without-pip", "fresh")
    python, define = Path("fresh/bin/python").absolute(), "--config-settings=cmake."
    same_mpi = f"{define}define.MPI_C_COMPILER={CACHE['MPI_C_COMPILER']}"
    if request.param == "wheel":
        pip(python, "wheel", "./origin", same_mpi, "--no-deps", "--wheel-dir", "built")
        [wheel] = Path("built").glob(f"pantile-{CACHE['CMAKE_PROJECT_VERSION']}-cp311-abi3-*.whl")
        pip(python, "install", "--no-compile", wheel)
    else:
        pip(python, "install", f"git+{repository}", same_mpi, f"{define}build-type=None")  # quick to compile
    pip(python, "install", "--no-compile", "pantile[mpi,dask,xarray]")
    return python.parent


def test_examples_command_and_engine(programs):
    python, examples = programs / "python", ROOT / "jobs/examples"
    for ranks, steps in [(3, 10), (2, 20)]:
        assert launch(python, examples / "waves.py", "waves.zarr", ranks=ranks).stdout.startswith(f"{steps} steps")
    height = np.sin(2 * np.pi * (np.arange(96) - np.arange(1, 21)[:, None]) / 96)
    np.testing.assert_allclose(stored("waves.zarr/height")[..., 7], height, atol=1e-14)

    assert launch(python, examples / "dask_cluster.py").stdout.endswith("field.zarr is right\n")
    assert float(launch(programs / "pantile", "reduce", "max", "waves.zarr", ranks=2).stdout) == 1
    script = "import xarray; print(xarray.open_dataset('waves.zarr', engine='pantile').height.shape)"
    assert launch(python, "-c", script).stdout == "(20, 96, 64)\n"
    module = launch(python, "-c", "import pantile; print(pantile.__file__, end='')").stdout
    assert Path(module).is_relative_to(programs.parent)
    assert Path(module).with_name("py.typed").exists()
