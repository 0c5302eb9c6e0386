# shellcheck shell=bash
# What the scripts share: installing what is missing, and building. The CMake build itself installs nothing.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

BUILD_PACKAGES=(gcc gfortran libc6-dev make cmake openmpi-bin libopenmpi-dev libzstd-dev libblosc-dev libisal-dev
    libjson-c-dev libdeflate-dev liblz4-dev libsnappy-dev libcurl4-openssl-dev libssl-dev libexpat1-dev libhdf5-dev
    libpcre2-dev)

# install_packages [PACKAGE...]: these and the build's own, with apt, where they are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed. docs/building.md lists what is needed." >&2
        return
    fi
    local package missing=() as_root=()
    for package in "${BUILD_PACKAGES[@]}" "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends install "${missing[@]}" >/dev/null
}

# build FOLDER [CMAKE_FLAG...]. Debian's mpicc may stand for any MPI that is installed, so a new folder names $mpi.
mpi=openmpi
build() {
    local folder=$root/$1
    if [[ ! -e $folder/CMakeCache.txt ]] && command -v "mpicc.$mpi" >/dev/null; then
        set -- "$@" -DMPI_EXECUTABLE_SUFFIX=".$mpi"
    fi
    echo "Building in $folder"
    cmake -S "$root" -B "$folder" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF "${@:2}" >/dev/null
    cmake --build "$folder" --parallel "$(nproc)"
}

# Makes the builds that follow share the objects that they have in common.
use_ccache() {
    export CMAKE_C_COMPILER_LAUNCHER=ccache CCACHE_DIR=${CCACHE_DIR:-$root/build-ccache}
}

# python_packages REQUIREMENTS_FILE: installs them in the environment of $python, which is made where it is missing.
python=$root/build-venv/bin/python
python_packages() {
    [[ -x $root/build-venv/bin/pip ]] || python3 -m venv --clear "$root/build-venv"
    "$python" -m pip install --quiet --disable-pip-version-check --requirement "$1"
}

# Makes mpirun the launcher of the MPI in build/, and lets it start more ranks than there are cores, also as root, on this
# machine alone.
use_local_mpi() {
    # shellcheck disable=SC2317 # the caller calls it
    mpirun() { command "$(sed -n 's/^MPIEXEC_EXECUTABLE:[A-Z]*=//p' "$root/build/CMakeCache.txt")" "$@"; }
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl=^tcp,ofi,openib
    export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
}
