#!/bin/sh
# Builds every C and C++ file here and beneath into ./program, for gdb.
set -euf

compiler=mpicc
set --
while IFS= read -r file; do
    case $file in
    *.c) set -- "$@" -x c "$file" ;;
    *.cc | *.cpp | *.cxx | *.C) set -- "$@" -x c++ "$file" && compiler=mpicxx ;;
    esac
done <<END
$(find . -type f | sort)
END
if [ $# -eq 0 ]; then
    echo "there is nothing to build: no file's name ends in .c, .cc, .cpp, .cxx or .C" >&2
    exit 1
fi

# Nobody sees the warnings of a build that succeeds, and these in C are nearly always bugs.
if [ $compiler = mpicc ]; then
    set -- "$@" -Werror=implicit-function-declaration -Werror=int-conversion \
        -Werror=incompatible-pointer-types
fi

# Where Open MPI is installed too, the plain name may be its compiler.
if command -v "$compiler.mpich" >/dev/null; then
    compiler=$compiler.mpich
elif ! command -v "$compiler" >/dev/null; then
    echo "this node has no $compiler: install MPICH, as with: apt-get install libmpich-dev" >&2
    exit 1
fi
exec "$compiler" -g -O0 -I. -o program "$@" -x none -lm
