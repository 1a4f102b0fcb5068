/* An MPI program that keeps every rank busy for ever. Each first appends its id to a file. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    FILE *notes = argc == 2 ? fopen(argv[1], "ae") : NULL;
    if (!notes) {
        fputs("Usage: spinning_ranks FILE\n", stderr);
        return 2;
    }
    fprintf(notes, "%d\n", (int)getpid());
    fclose(notes);
    for (int sum = 0;;) {
        int one = 1;
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
}
