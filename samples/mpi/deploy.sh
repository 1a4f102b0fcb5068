#!/bin/sh
# Each node runs this once, before the first of its ranks starts.
set -e
for source in *.c; do
    mpicc -g -O0 -o "${source%.c}" "$source"
done
