# shellcheck shell=bash
# What the scripts share: installing what is missing on Debian or Ubuntu, and building.
#
#     CUKILN_BUILD    the build folder; build/ by default
#     CUKILN_TARGET   the target to build; all by default
#     CUKILN_WHEELS   a folder that already holds NVRTCs as 11.8/, 12.9/, 13.0/ or 13.4/;
#                     those are linked into the build folder instead of downloaded
#     CUKILN_TEST_REDIS   the redis-server or valkey-server for the tests; else the one on PATH
#     CUKILN_TEST_PYTHONS   folders with more Pythons to test the wheel on, between colons

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$(realpath -m "${CUKILN_BUILD:-$root/build}")
# shellcheck disable=SC2034 # for the scripts that source this one
build_tools=(gcc libc6-dev binutils cmake ninja-build libsqlite3-dev libxxhash-dev libsodium-dev
    libhiredis-dev libssl-dev)

# Removed at exit. It is beside what it stages, so that a move is atomic.
mkdir -p "$build"
scratch=$(mktemp -d "$build/scratch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

say() {
    printf '==> %s\n' "$*"
}

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

# Whether the machine has what a package is wanted for, from that package or any other source.
have() {
    case $1 in
    gcc) command -v "${CC:-cc}" ;;
    g++) command -v "${CXX:-c++}" ;;
    binutils) command -v objcopy ;;
    abigail-tools) command -v abidiff ;;
    ninja-build) command -v ninja ;;
    tcl) command -v tclsh ;;
    libc6-dev) have_header stdio.h ;;
    libcmocka-dev) have_header stdarg.h stddef.h stdint.h setjmp.h cmocka.h ;;
    libsqlite3-dev) have_header sqlite3.h ;;
    libxxhash-dev) have_header xxhash.h ;;
    libsodium-dev) have_header sodium.h ;;
    libhiredis-dev) have_header hiredis/hiredis.h ;;
    libssl-dev) have_header openssl/ssl.h ;;
    redis-server) command -v "${CUKILN_TEST_REDIS:-redis-server}" || command -v valkey-server ;;
    libclang-rt-dev) clang -fsanitize=address -x c -o "$scratch/a.out" - <<<'int main() {}' ;;
    python3-pip) python3 -m pip --version ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    python3-dev) test -f "$(python_include)/Python.h" ;;
    *) command -v "$1" ;;
    esac
} >/dev/null 2>&1

have_header() {
    printf '#include <%s>\n' "$@" | "${CC:-cc}" -E -x c -
}

python_include() {
    python3 -c 'import sysconfig; print(sysconfig.get_path("include"))'
}

# need PACKAGE...
need() {
    local package missing=() sudo=()
    for package; do
        have "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    have apt-get || die "please install these (named as on Debian): ${missing[*]}"
    if ((EUID != 0)); then
        have sudo || die "please run as root: apt-get install ${missing[*]}"
        sudo=(sudo)
    fi
    say "Installing with apt: ${missing[*]}"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# need_wheels FOLDER PIP_ARGUMENT...: the folder appears whole or not at all.
need_wheels() {
    local folder=$1
    shift
    [[ ! -d $folder ]] || return 0
    need python3-pip
    say "Installing with pip into $folder: $*"
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --no-compile --only-binary=:all: \
        --target "$scratch/wheels" "$@"
    mkdir -p "$(dirname "$folder")"
    rm -f "$folder" # a link whose target is gone
    mv -T "$scratch/wheels" "$folder"
}

# need_nvrtc VERSION [FOLDER PIP_ARGUMENT...]: NVRTC, its headers and nvJitLink. By default they go
# where the built library looks for them.
need_nvrtc() {
    local folder=${2:-$build/nvrtc}/$1 wheels
    case $1 in
    11.8) wheels=(nvidia-cuda-{nvrtc,runtime,nvcc}-cu11==11.8.89
        nvidia-cuda-cccl-cu11==11.8.89.post1) ;;
    12.9) wheels=(nvidia-{cuda-nvrtc,cuda-nvcc,nvjitlink}-cu12==12.9.86
        nvidia-cuda-{runtime,cccl}-cu12'==12.9.*') ;;
    13.0) wheels=(nvidia-{cuda-nvrtc,nvjitlink}==13.0.88 nvidia-cuda-{runtime,cccl,crt}'==13.0.*') ;;
    13.4) wheels=(nvidia-{cuda-nvrtc,nvjitlink,cuda-nvdisasm}==13.4.92) ;; # NVRTC bundles its headers
    esac
    if [[ $# == 1 && ! -d $folder && -n ${CUKILN_WHEELS:-} && -d $CUKILN_WHEELS/$1 ]]; then
        say "Using NVRTC $1 from $CUKILN_WHEELS"
        mkdir -p "$build/nvrtc"
        ln -sfn "$(realpath "$CUKILN_WHEELS/$1")" "$folder"
    fi
    need_wheels "$folder" --no-deps "${@:3}" "${wheels[@]}"
}

# need_conda PREFIX PACKAGE...
need_conda() {
    [[ ! -f $1/complete ]] || return 0
    have micromamba || die "please install micromamba, to get these from conda-forge: ${*:2}"
    say "Installing with micromamba into $1: ${*:2}"
    micromamba create --quiet --yes --prefix "$1" --channel conda-forge "${@:2}"
    touch "$1/complete"
}

# need_conda_nvcc: nvcc 12.9 as conda lays it out. Without micromamba, its tests report a skip.
need_conda_nvcc() {
    local folder=$build/conda-nvcc
    if [[ -z ${CUKILN_WHEELS:-} && ! -x $folder/bin/nvcc ]] && have micromamba; then
        say "Installing with micromamba into $folder: nvcc 12.9"
        micromamba create --quiet --yes --prefix "$folder" --channel conda-forge \
            cuda-{nvcc-tools,nvcc-impl,cudart-dev}=12.9
    fi
}

# configure FOLDER CMAKE_OPTION...: a folder that is already configured keeps its generator.
configure() {
    CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake -S "$root" -B "$@" >/dev/null
}

build_project() {
    say "Building in $build"
    cmake --build "$build" --target "${CUKILN_TARGET:-all}" \
        --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
}
