#!/bin/sh
# Builds every C and C++ file here into ./program, for gdb.
set -eu

compiler=mpicc
set --
for file in ./*.c; do
    if [ -f "$file" ]; then set -- "$@" -x c "$file"; fi
done
for file in ./*.cc ./*.cpp ./*.cxx; do
    if [ -f "$file" ]; then set -- "$@" -x c++ "$file" && compiler=mpicxx; fi
done
if [ $# -eq 0 ]; then
    echo "there is no C or C++ file to build" >&2
    exit 1
fi

# Where Open MPI is installed too, the plain name may be its compiler.
if command -v "$compiler.mpich" >/dev/null; then
    compiler=$compiler.mpich
elif ! command -v "$compiler" >/dev/null; then
    echo "this node has no $compiler: install MPICH, as with: apt-get install libmpich-dev" >&2
    exit 1
fi
exec "$compiler" -g -O0 -o program "$@" -x none -lm
