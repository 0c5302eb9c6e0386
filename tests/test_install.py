"""Pantile as its users get it: installed, as a subproject, and with the required libraries alone."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr
from support import BUILD, CACHE, MPICH, ROOT, assert_same, launch, sample, stored

pytestmark = pytest.mark.heavy

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
COMPILERS = {"C": ("cc", "model.c"), "CXX": ("c++", "model.cpp")}
if (BUILD / "lib/libpantile_fortran.so").exists():
    COMPILERS["Fortran"] = (CACHE["CMAKE_Fortran_COMPILER"], "model.f90")
SAME_MPI = [f"-D{name}={CACHE[name]}" for name in ["MPI_C_COMPILER", "MPI_Fortran_COMPILER"] if name in CACHE]
VERSION = CACHE["CMAKE_PROJECT_VERSION"]
INTERFACE = VERSION.rpartition(".")[0]
LIB = CACHE["CMAKE_INSTALL_LIBDIR"]


def output(*words, **options):
    return launch(*words, **options).stdout


def build(folder, *words):
    launch("cmake", "--build", folder, "--parallel", len(os.sched_getaffinity(0)), *words)


def configure_consumer(*words, **options):
    return launch("cmake", "-S", shutil.copytree(ROOT / "tests/consumer", "consumer"), "-B", "build", *words, **options)


def needed(path):
    return set(re.findall(r"NEEDED +lib(\S+)\.so", output("objdump", "-p", path)))


def assert_runs(model):
    shutil.rmtree("model.zarr", ignore_errors=True)
    launch(model, ranks=3)
    assert_same(stored("model.zarr/u"), np.arange(9).reshape(3, 3))


@pytest.fixture(params=["C", "CXX", "Fortran"])
def language(request):
    if request.param not in COMPILERS:
        pytest.skip("the build has no Fortran")
    return request.param


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    launch("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_library_is_versioned_and_exports_the_headers_calls_alone(prefix):
    library = prefix / LIB / "libpantile.so"
    assert library.resolve().name == f"libpantile.so.{VERSION}"
    assert re.findall(r"SONAME +(\S+)", output("objdump", "-p", library)) == ["libpantile.so.0"]
    declared = set(re.findall(r"^\w.*?\b(pantile_\w+)\(", (prefix / "include/pantile.h").read_text(), re.MULTILINE))
    assert "pantile_init" in declared
    assert {line.split()[-1] for line in output("nm", "-D", "--defined-only", library).splitlines()} == declared


def test_installation_stands_alone(prefix):
    assert os.listdir(prefix / "bin") == ["pantile"]
    for path in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert not [place for place in [ROOT, BUILD, prefix.parent] if f"{place}/" in path.read_text()], path
    [loaded] = re.findall(r"libpantile\S+ => (\S+)", output("ldd", prefix / "bin/pantile"))
    assert Path(loaded).resolve().parent == prefix / LIB
    np.save("in.npy", sample("f4", 40, 30))
    launch(prefix / "bin/pantile", "copy", "in.npy", "out.zarr", ranks=2)
    assert_same(stored("out.zarr"), np.load("in.npy"))


def test_cmake_package_in_a_project_of_one_language(prefix, language):
    flags = [f"-DLANGUAGES={language}", f"-DCMAKE_{language}_FLAGS={' '.join(STRICT)}", f"-DVERSION={INTERFACE}"]
    assert configure_consumer(f"-DCMAKE_PREFIX_PATH={prefix}", *flags).stderr == ""
    build("build")
    assert_runs(f"build/model_{language}")


@pytest.mark.parametrize(
    ("wish", "words"), [("-DVERSION=99", f"version: {VERSION}"), ("-DCOMPONENTS=fortran", "no component 'fortran'")]
)
def test_cmake_package_refuses_what_it_is_not(prefix, wish, words):
    result = configure_consumer(f"-DCMAKE_PREFIX_PATH={prefix}", "-DLANGUAGES=C", wish, status=1)
    assert words in " ".join(result.stderr.split())


def test_cmake_package_warns_of_another_mpi(prefix):
    other = ".openmpi" if MPICH else ".mpich"
    if not shutil.which(f"mpicc{other}"):
        pytest.skip(f"there is no mpicc{other}")
    result = configure_consumer(f"-DCMAKE_PREFIX_PATH={prefix}", "-DLANGUAGES=C", f"-DMPI_EXECUTABLE_SUFFIX={other}")
    assert "Pantile was built with another MPI" in result.stderr


def test_pkg_config(prefix, language):
    package = "pantile-fortran" if language == "Fortran" else "pantile"

    def ask(*words):
        return shlex.split(output("pkg-config", *words, package, env={"PKG_CONFIG_PATH": f"{prefix}/{LIB}/pkgconfig"}))

    assert ask("--modversion") == [VERSION]
    [folder] = ask("--variable=libdir")
    compiler, source = COMPILERS[language]
    shutil.copy(ROOT / "tests/consumer" / source, source)
    launch(compiler, *STRICT, source, *ask("--cflags", "--libs"), f"-Wl,-rpath,{folder}", "-o", "model")
    assert_runs("./model")


def test_fetch_content(repository):
    flags = [f"-DLANGUAGES={';'.join(COMPILERS)}", "-DCMAKE_C_FLAGS=-ffast-math", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    configure_consumer(f"-DREPOSITORY={repository}", *flags, *SAME_MPI)
    build("build")
    for language in COMPILERS:
        assert_runs(f"build/model_{language}")

    programs = [path for path in Path("build/_deps/pantile-build").rglob("*") if os.access(path, os.X_OK)]
    assert not [path for path in programs if path.is_file() and ".so" not in path.name]
    cache = Path("build/CMakeCache.txt").read_text()
    assert "CMAKE_BUILD_TYPE:STRING=\n" in cache
    assert not re.findall(r"^(?:PANTILE_\w+:(?:BOOL|STRING)|BUILD_SHARED_LIBS)", cache, re.MULTILINE)
    entries = json.loads(Path("build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).name: entry["command"] for entry in entries}
    assert re.findall(r" (-[DWOf]\S+|-std\S+)", commands["model.c"]) == ["-ffast-math"]
    assert "-O3" in commands["tile.c"]

    build("build", "--target", "pantile_command")
    np.save("holes.npy", [1, np.nan, 3])  # which the parent's -ffast-math must not hide from Pantile
    assert float(output("build/_deps/pantile-build/jobs/pantile", "reduce", "mean", "holes.npy")) == 2


def test_only_optional_libraries_can_be_left_out():
    for name in ["zstd", "libcurl"]:
        result = launch("cmake", "-S", ROOT, "-B", "build", f"-DPANTILE_WITHOUT=lz4;{name}", *SAME_MPI, status=1)
        assert f"names '{name}', which is no optional library" in result.stderr


def test_required_libraries_alone():
    flags = ["-DPANTILE_WITHOUT=all", "-DPANTILE_FORTRAN=OFF", f"-DPANTILE_WERROR={CACHE['PANTILE_WERROR']}"]
    launch("cmake", "-S", ROOT, "-B", "build", *flags, *SAME_MPI)
    build("build")
    assert "CMAKE_BUILD_TYPE:STRING=Release" in Path("build/CMakeCache.txt").read_text()
    required = {"c", "m", "pthread", "zstd", "blosc", "isal", "json-c", *CACHE["MPI_C_LIB_NAMES"].split(";")}
    assert {"zstd"} < needed("build/lib/libpantile.so") <= required
    assert not list(Path("build").rglob("*fortran*.so"))

    command, cells = "build/bin/pantile", sample("f4", 40, 30)
    np.save("in.npy", cells)
    launch(command, "copy", "in.npy", "out.zarr", ranks=2)
    launch(command, "copy", "out.zarr", "back.npy", ranks=3)
    assert_same(stored("out.zarr"), cells)
    assert_same(stored("back.npy"), cells)

    for codec, library in [("gzip", "libdeflate"), ("zlib", "libdeflate"), ("lz4", "liblz4")]:
        zarr.create_array(f"{codec}.zarr", data=cells, zarr_format=2, compressors={"id": codec})
        assert f"'{codec}' needs {library}" in launch(command, "dump", f"{codec}.zarr", status=1).stderr
    assert "'gzip' needs libdeflate" in launch(command, "copy", "in.npy", "no.zarr", "--codec", "gzip", status=1).stderr
    Path("hidden").write_bytes(bytes(512) + b"\x89HDF\r\n\x1a\n")
    for words in [("info", "hidden"), ("copy", "in.npy", "no.nc"), ("copy", "in.npy", "no", "--format", "hdf5")]:
        assert "needs libhdf5" in launch(command, *words, status=1).stderr
    for scheme in ["s3", "gs", "http", "https"]:
        message = launch(command, "info", f"{scheme}://127.0.0.1/a.zarr", status=1).stderr
        assert f"no store for '{scheme}://'" in message
        assert "libcurl" in message
