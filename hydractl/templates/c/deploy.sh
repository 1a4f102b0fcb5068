#!/bin/sh
# Builds ./worker and ./client. Each node runs this once, before its first worker starts.
set -eu
cd "$(dirname "$0")"

fail() {
    echo "deploy.sh: $*" >&2
    exit 1
}

# A node sets HYDRA_PREFIX to where it is installed. Elsewhere, hydractl shows the way.
if [ -z "${HYDRA_PREFIX-}" ] && hydractl=$(command -v hydractl); then
    HYDRA_PREFIX=$(dirname "$(dirname "$(realpath "$hydractl")")")
fi
if [ -n "${HYDRA_PREFIX-}" ]; then
    export PATH="$HYDRA_PREFIX/bin:$PATH"
    export PKG_CONFIG_PATH="$HYDRA_PREFIX/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
fi

for tool in cc pkg-config protoc protoc-gen-c; do
    command -v "$tool" >/dev/null || fail "$tool is missing: on Debian, install build-essential," \
        "pkgconf, protobuf-compiler, protobuf-c-compiler and libprotobuf-c-dev"
done
pkg-config --exists libprotobuf-c || fail "protobuf-c is missing: on Debian, install libprotobuf-c-dev"
pkg-config --exists hydra-cluster || fail "Hydra's libraries are not installed on this machine:" \
    "run tools/install PREFIX here and use the programs in PREFIX/bin, or set HYDRA_PREFIX"

mkdir -p generated
protoc --hydra_out=generated items.proto

# pkg-config quotes its flags for a shell to read.
eval "set -- $(pkg-config --cflags --libs hydra-cluster)"
for program in worker client; do
    cc -O2 -Wall -Wextra -Igenerated -o "$program" "$program.c" generated/*.c "$@" -lm
done
