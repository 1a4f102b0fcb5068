# The Debian 12 packages that Hydra needs, and how the scripts in tools/ install them. Source it.
# shellcheck shell=bash disable=SC2034

BUILD_PACKAGES=(
    bazel-bootstrap
    bazel-rules-java
    bubblewrap
    build-essential
    grpc-proto
    help2man
    libarchive-dev
    libavahi-client-dev
    libdw-dev
    libevent-dev
    libhwloc-dev
    libinih-dev
    libjansson-dev
    libmpich-dev
    libnghttp2-dev
    libprotobuf-c-dev
    libprotobuf-dev
    libprotoc-dev
    libseccomp-dev
    libsqlite3-dev
    libssl-dev
    libzstd-dev
    opencl-c-headers
    pkgconf
    protobuf-c-compiler
    protobuf-compiler
    zlib1g-dev
)

# For tools/package.
DEB_PACKAGES=(
    binutils
    dpkg-dev
)

# For tools/test-packages.
ROOT_PACKAGES=(
    debootstrap
    dpkg-dev
    git
    hostname
    iproute2
    lintian
    mount
    procps
    util-linux
)

# For the applications that samples/run runs.
SAMPLE_PACKAGES=(
    liblinear-dev
    libpng-dev
    libsvm-dev
    libvolpack1-dev
    libwebp-dev
    ocl-icd-opencl-dev
    pocl-opencl-icd
)

# gRPC C++, which the benchmarks compare with.
PEER_PACKAGES=(
    libgrpc++-dev
    protobuf-compiler-grpc
)

BENCH_PACKAGES=(
    "${PEER_PACKAGES[@]}"
    iproute2
    nghttp2-client
    openssl
    python3
    util-linux
)

# Only unpacked, and run inside namespaces.
SLURM_PACKAGES=(
    slurm-client
    slurm-wlm-basic-plugins
    slurmctld
    slurmd
)

# What those link with, and what makes their hosts.
SLURM_SUPPORT_PACKAGES=(
    hostname
    iproute2
    libhwloc15
    liblz4-1
    libnuma1
    libpam0g
    libreadline8
    mount
    util-linux
)

# For tools/test-batch-systems, in the same two kinds.
GRID_ENGINE_PACKAGES=(
    gridengine-client
    gridengine-common
    gridengine-exec
    gridengine-master
)

GRID_ENGINE_SUPPORT_PACKAGES=(
    libdb5.3
    libjemalloc2
    libmunge2
    libtirpc3
)

# libwrap0 is for sshd, which is only unpacked.
CLUSTER_BENCH_PACKAGES=(
    "${SAMPLE_PACKAGES[@]}"
    "${SLURM_SUPPORT_PACKAGES[@]}"
    gdb
    libwrap0
    openssh-client
    parallel
    python3
    util-linux
)

TEST_PACKAGES=(
    "${CLUSTER_BENCH_PACKAGES[@]}"
    "${BENCH_PACKAGES[@]}"
    chromium
    chromium-driver
    cmake
    cpio
    curl
    dbus-daemon
    e2fsprogs
    gcc-arm-none-eabi
    hostname
    iproute2
    libavahi-core7
    libcmocka-dev
    libdaemon0
    libnanopb-dev
    libnewlib-dev
    locales
    man-db
    mount
    nanopb
    nftables
    openssl
    procps
    python3-grpcio
    python3-h2
    python3-pil
    python3-protobuf
    python3-pyelftools
    python3-pytest
    python3-pytest-xdist
    python3-selenium
    python3-venv
    qemu-system-x86
    qemu-utils
    util-linux
    zsh
)

# What tools/portable links into its programs. For arm64 they are only unpacked.
STATIC_PACKAGES=(
    libacl1-dev
    libarchive-dev
    libavahi-client-dev
    libbz2-dev
    libc6-dev
    libdbus-1-dev
    libdw-dev
    libevent-dev
    libhwloc-dev
    libinih-dev
    libjansson-dev
    liblzma-dev
    libnghttp2-dev
    libprotobuf-c-dev
    libseccomp-dev
    libssl-dev
    libzstd-dev
    nettle-dev
    opencl-c-headers
    zlib1g-dev
)

ARM64_PACKAGES=(
    gcc-aarch64-linux-gnu
    libc6-dev-arm64-cross
)

FUZZ_PACKAGES=(
    clang-14
    libclang-rt-14-dev
    lld-14
    llvm-14 # names the functions in a stack trace
)

LINT_PACKAGES=(
    "${PEER_PACKAGES[@]}"
    "${SAMPLE_PACKAGES[@]}"
    clang-format
    clang-tidy
    flake8
    git
    libcmocka-dev
    libnanopb-dev
    mypy
    nanopb
    shellcheck
)

# Debian's Python packages belong to this interpreter, which may not be the first on PATH.
PYTHON=/usr/bin/python3

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/hydra-tools

note() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    note "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        note "this needs root, and there is no sudo: $*"
        return 1
    fi
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# A new system has no package lists, and an old one's may name files that are gone.
update_package_lists() {
    as_root apt-get -qq update >&2 || note "cannot update the package lists; trying the old ones"
}

install_packages() {
    if ! have apt-get; then
        note "there is no apt here, so make sure that you have the equivalents of Debian's $*"
        return
    fi
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    if ((${#missing[@]} > 0)); then
        note "installing ${missing[*]}"
        update_package_lists
        as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
            install --no-install-recommends "${missing[@]}" </dev/null >&2 ||
            die "cannot install them (as root, run: apt-get install ${missing[*]})"
    fi
}

# Usage, in the checkout: build_optimised TARGET...; prints the directory of the programs. bazel-bin
# is left pointing where it did.
build_optimised() {
    install_packages "${BUILD_PACKAGES[@]}" &&
        bazel build -c opt --show_result=0 --experimental_convenience_symlinks=ignore "$@" >&2 &&
        bazel info -c opt bazel-bin
}

# Usage: unpack_package PACKAGE. Puts its files in $CACHE/PACKAGE, without installing it.
unpack_package() {
    local package=$1
    local unpacked=$CACHE/$package
    note "unpacking $package into $unpacked"
    update_package_lists
    local download
    download=$(mktemp -d)
    mkdir -p "$CACHE"
    if ! (cd "$download" && apt-get -qq -o APT::Sandbox::User=root download "$package" &&
        dpkg-deb --extract ./*.deb "$unpacked"); then
        note "cannot fetch $package, so whatever needs it will fail"
    fi
    rm -r "$download"
}

# Usage: unpack_missing PACKAGE...; the tests find them under $HYDRA_UNPACKED.
unpack_missing() {
    export HYDRA_UNPACKED=$CACHE
    local package
    for package in "$@"; do
        [[ -d $CACHE/$package ]] || ! have apt-get || unpack_package "$package"
    done
}

# Usage: unpack_tree DIRECTORY SUITE ARCHITECTURE PACKAGE...; with all that they depend on. An empty
# SUITE means this machine's sources. The apt has state of its own, so the system's is untouched.
unpack_tree() (
    directory=$1 suite=$2 architecture=$3
    shift 3
    note "unpacking $* (${suite:+$suite, }$architecture) into $directory"
    mkdir -p "${directory%/*}"
    state=$(mktemp -d "$directory.XXXXXX") || exit
    trap 'rm -rf "$state"' EXIT
    mkdir -p "$state"/{lists,archives}/partial "$state/no-parts"
    : >"$state/status"
    apt=(apt-get -qq -o APT::Sandbox::User=root -o Dir::Cache="$state"
        -o Dir::State::lists="$state/lists" -o Dir::State::status="$state/status"
        -o APT::Architecture="$architecture" -o APT::Architectures="$architecture")
    if [[ -n $suite ]]; then
        update_package_lists
        # shellcheck disable=SC2016
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
        [[ -n $mirror ]] || die "cannot fetch from $suite: apt here knows no Debian mirror"
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
            >"$state/sources.list"
        apt+=(-o Dir::Etc::sourcelist="$state/sources.list"
            -o Dir::Etc::sourceparts="$state/no-parts")
    fi
    if ! "${apt[@]}" update >&2 ||
        ! "${apt[@]}" install --download-only --no-install-recommends "$@" >&2; then
        die "cannot fetch them: is the network up, and debian-archive-keyring up to date?"
    fi
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$state/tree" || exit
    done
    # An absolute link would lead to this machine's own file.
    find "$state/tree" -type l -lname '/*' -printf '%l\0%p\0' |
        while IFS= read -rd '' target && IFS= read -rd '' link; do
            ln --symbolic --force --no-target-directory \
                "$(realpath -ms --relative-to="${link%/*}" "$state/tree$target")" "$link"
        done
    mv --no-target-directory "$state/tree" "$directory"
)

# Usage: put_daemon_on_path PROGRAM PACKAGE. Installing the package would start the daemon on the
# real network, now and at every boot, so it is merely unpacked.
put_daemon_on_path() {
    local program=$1 package=$2
    PATH=$PATH:/usr/sbin:/sbin:$CACHE/$package/usr/sbin
    if have "$program"; then
        return
    fi
    if have apt-get; then
        unpack_package "$package"
    else
        note "this also needs $program"
    fi
}

# The volume that samples/render draws is among a package's documents, which slim systems leave out.
find_head_volume() {
    local package=libvolpack1-dev
    local file=/usr/share/doc/$package/examples/brainsmall.den
    if [[ -z ${RENDER_VOLUME:-} && ! -e $file ]] && have apt-get; then
        export RENDER_VOLUME=$CACHE/$package$file
        [[ -e $RENDER_VOLUME ]] || unpack_package "$package"
    fi
}
