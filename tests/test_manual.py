"""Every fenced block of README.md and docs/ is run from its page, or is listed here with the reason why not."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from manual.inputs import make
from manual.pages import BLOCKS, PAGES, anchors
from servers.files import Files
from studies import STUDY, program
from support import BUILD, CACHE, COMMAND, ROOT, launch, pantile

pytestmark = pytest.mark.heavy

# The blocks that are run, with their inputs from manual/inputs.py. Those after s3: are in the bucket alone.
# C and Fortran also need a frame in manual/. Python's blocks are not named: test_python_docs.py runs them all.
AIR = "air.1948.nc air.1949.nc air.1950.nc"
RUN = {
    "README/in-a-program/c": "",
    "README/from-the-shell/sh": "build/heat.zarr era5",
    "archives/archives/sh": f"reanalysis=era5 strips {AIR} s3:air.1951.nc=air.1948.nc s3:air.1952.nc=air.1949.nc",
    "archives/archives/c": AIR,
    "building/with-cmake/cmake": "model.c",
    "building/as-a-subproject/cmake": "model.c",
    "building/with-pkg-config/sh": "model.c model.f90",
    "building/tests/sh": "",
    "c-interface/layouts/c": "",
    "c-interface/writing-from-other-processes/c": "",
    "c-interface/many-arrays-at-once/c": "",
    "c-interface/views-and-reductions/c": "run.zarr",
    "c-interface/reductions-of-your-own/c": "run.zarr",
    "command/between-netcdf-and-zarr/sh": "in.nc=run.nc",
    "command/copy---append/sh": "today.zarr history.zarr=run.zarr run.zarr step.npy field.zarr",
    "command/consolidate/console": "run.zarr=steps.zarr",
    "command/trace/sh": "in.nc=run.nc simulation",
    "conditions/conditions/sh": "run.zarr run.nc",
    "conditions/conditions/c": "run.zarr",
    "fortran/fortran/fortran": "",
    "fortran/batches/fortran": "",
    "hdf5/hdf5-and-netcdf-4/sh": "s3:skt.nc skt.nc",
    "hdf5/writing/sh": "run.zarr today.nc history.nc=run.nc",
    "history/history/console": "run.tiledb",
    "meshes/lists-of-indices/c": "",
    "meshes/rows-of-particles/c": "",
    "parquet-writing/writing-parquet/c": "tracks.parquet",
    "parquet-writing/the-command/sh": "particles stations.nc",
    "parquet/reading-parquet/sh": "s3:particles particles part-0.parquet=tracks.parquet",
    "scaling/scaling-studies/sh": "era5.zarr",
    "scaling/other-tools/sh": "weak peers.csv",
    "simulations/writing-steps/c": "",
    "simulations/restarting/c": "run.zarr",
    "strings/string-kernels/sh": "logs.parquet logs records.parquet=logs.parquet",
    "strings/from-c/c": "logs.parquet",
    "tables-in-zarr/appending-rows/c": "tracks.parquet",
    "tables-in-zarr/copying/sh": "table.parquet=tracks.parquet",
    "tables/tables/c": "tracks.parquet",
    "tables/the-command/sh": "tracks.parquet run.zarr=labelled.zarr",
    "tiledb/tiledb/sh": "s3:run.tiledb run.nc",
}
NOT_RUN = {
    "README/pantile/sh": "installs packages; both lines are stages of .ci/run",
    "building/building/sh": "a whole build; test_install.py makes and installs one",
    "python/python/sh": "installs packages; test_python_install.py does so from wheels at hand",
    "reliability/searching-further/sh": "takes hours; test_faults.py and test_fuzz.py run a share",
    "scaling/on-a-cluster/sh": "submits jobs; test_scaling_schedulers.py does so to a Slurm of its own",
    "scaling/other-tools/csv": "data, which scaling/other-tools/sh reads",
    "architecture/architecture/text": "a diagram",
    "c-interface/errors/text": "a sample message",
    "fortran/buffers/text": "a sample message",
    "performance/performance/sh": "a benchmark",
    "performance/real-fields/sh": "a benchmark",
    "performance/one-rank-and-two/sh": "a benchmark",
    "scale/planning-for-100000-ranks/sh": "a benchmark",
    "scale/64-ranks/sh": "a benchmark; test_scale.py runs its program",
    "scale/exchange-between-hosts/sh": "a benchmark",
    "scale/the-whole-reanalysis/sh": "a benchmark",
    "scale/tiles-of-100-mb-in-a-bucket/sh": "a benchmark",
}
# What makes the shell's lines small, and points them at this build.
CHANGES = {
    r"-np \d+": "-np 2",
    r"--size 1GiB": "--size 64KiB --repeat 1",
    r"END_SEED=2000": "END_SEED=1001",
    r"build/bin/pantile": "pantile",
    r"path/to/build-test": f"'{BUILD}'",
    r"jobs/scaling/study": f"'{sys.executable}' '{STUDY}'",
    r"(study' run \w+)": rf"\1 --pantile '{COMMAND}'",
    r"\.local/lib/": f".local/{CACHE['CMAKE_INSTALL_LIBDIR']}/",
}
TOOLS = {"mpirun": "MPIEXEC_EXECUTABLE", "mpicc": "MPI_C_COMPILER", "mpifort": "MPI_Fortran_COMPILER"}
HEADER = (ROOT / "mpi/include/pantile.h").read_text()
FORTRAN = (BUILD / "lib/libpantile_fortran.so").exists()


def examples(*languages):
    return [name for name in RUN if name.rpartition("/")[2].rstrip("+") in languages]


def test_every_block_is_run_or_listed():
    assert sorted(name for name, block in BLOCKS.items() if block.language != "python") == sorted([*RUN, *NOT_RUN])
    assert examples("sh", "console", "c", "fortran", "cmake") == list(RUN)


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_the_calls_and_statuses_that_are_named_exist():
    known = set(re.findall(r"\w+", HEADER + "".join(path.read_text() for path in ROOT.glob("mpi/**/*.[fF]90"))))
    known |= {"pantile_command"}  # a target of CMake
    named = {word for page in PAGES for word in re.findall(r"\b(?:pantile|PANTILE_E)_\w+", page.read_text())}
    assert named - known == set()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    launch("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture
def script(name, request, serve):
    """The block's text, with its inputs in place and its URIs on the test's own servers."""
    text = BLOCKS[name].text
    bucket = request.getfixturevalue("s3") if "s3://" in text else None
    for word in RUN[name].split():
        path = make(word.removeprefix("s3:"))
        if path.endswith(".tiledb"):
            first = json.loads(pantile("history", path, "--json"))["commits"][0]["time"]
            text = re.sub(r"--at \d+", f"--at {first}", text)
        if word.startswith("s3:"):
            bucket.upload(path)
            shutil.rmtree(path) if Path(path).is_dir() else Path(path).unlink()
    assert set(re.findall(r"s3://|\w+://[^/]*", text)) <= {"s3://", "https://example.org"}
    if bucket:
        text = re.sub(r"s3://\w+/", bucket.uri(""), text)
    if "https://" in text:
        text = text.replace("https://example.org", serve(Files()).url)
    for pattern, replacement in CHANGES.items():
        text = re.sub(pattern, replacement, text)
    return text


@pytest.fixture
def shell(prefix, monkeypatch):
    """Runs lines as a user who has installed Pantile in ~/.local, and gives their output."""
    (Path.home() / ".local").symlink_to(prefix)
    tools = Path.home() / "bin"
    for tool, key in TOOLS.items():
        program(tools / tool, f'#!/bin/sh\nexec "{CACHE.get(key)}" "$@"\n')
    monkeypatch.setenv("PATH", f"{prefix}/bin:{tools}", prepend=os.pathsep)
    return lambda lines: launch("bash", "-euxo", "pipefail", "-c", lines).stdout


@pytest.mark.parametrize("name", examples("sh"))
def test_shell(script, shell):
    if "mpifort" in script and not FORTRAN:
        pytest.skip("the build has no Fortran")
    shell(script)


@pytest.mark.parametrize("name", examples("console"))
def test_transcript(script, shell):
    """Output is compared where the page shows any, but for its times."""

    def timeless(text):
        return re.sub(r"\d{13}  \S+Z", "TIME", text)

    for line, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", script, re.MULTILINE):
        output = shell(line)
        assert not shown or timeless(output) == timeless(shown)


@pytest.mark.parametrize("name", examples("cmake"))
def test_cmake(script, shell, request):
    """A subproject is only configured, which resolves its target. test_install.py builds one."""
    start = "cmake_minimum_required(VERSION 3.18)\nproject(model C)\nadd_executable(my_model model.c)\n"
    Path("CMakeLists.txt").write_text(start + script)
    configure = "cmake -S . -B build -DMPI_C_COMPILER=$HOME/bin/mpicc"
    if "FetchContent" in script:
        shell(f"{configure} -Durl={request.getfixturevalue('repository')} -Dcommit=main")
    else:
        shell(f"{configure} -DCMAKE_PREFIX_PATH=$HOME/.local\ncmake --build build\nmpirun -np 3 build/my_model")


def framed(folder, source, language, compiler, *flags):
    """Builds the program of all a language's examples. The compiler's messages name the pages' lines."""
    frames = (ROOT / "tests/manual" / f"{source}.in").read_text()
    assert sorted(re.findall(r"@(\S+)@", frames)) == sorted(examples(language))

    def example(place):
        block, after = BLOCKS[place[1]], frames.count("\n", 0, place.end()) + 2
        return f'# {block.line} "{block.page}"\n{block.text}# {after} "{source}.in"'

    (folder / source).write_text(re.sub(r" *@(\S+)@", example, frames))
    launch(CACHE[compiler], "-Wall", "-Werror", folder / source, *flags, "-o", folder / "frames")
    return folder / "frames"


@pytest.fixture(scope="module")
def linking(prefix):
    folder = prefix / CACHE["CMAKE_INSTALL_LIBDIR"]
    return [f"-I{prefix}/include", f"-I{prefix}/include/pantile", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lpantile"]


@pytest.fixture(scope="module")
def c_frames(tmp_path_factory, linking):
    folder = tmp_path_factory.mktemp("c")
    calls = re.findall(r"^pantile_status (\w+)\(", HEADER, re.MULTILINE)
    macros = [f"#define {call}(...) checked({call}(__VA_ARGS__), __FILE__, __LINE__)\n" for call in calls]
    (folder / "checked_calls.h").write_text("".join(macros))
    return framed(folder, "frames.c", "c", "MPI_C_COMPILER", "-std=c11", *linking)


@pytest.fixture(scope="module")
def fortran_frames(tmp_path_factory, linking):
    folder = tmp_path_factory.mktemp("fortran")
    return framed(folder, "frames.f90", "fortran", "MPI_Fortran_COMPILER", "-lpantile_fortran", *linking)


@pytest.mark.usefixtures("script")
@pytest.mark.parametrize("name", examples("c"))
def test_c(name, c_frames):
    launch(c_frames, name, ranks=1 if "MPI_Init" in BLOCKS[name].text else 2)


@pytest.mark.skipif(not FORTRAN, reason="the build has no Fortran")
@pytest.mark.parametrize("name", examples("fortran"))
def test_fortran(name, fortran_frames):
    launch(fortran_frames, name, ranks=2)
