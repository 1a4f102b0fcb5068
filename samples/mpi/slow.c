/* Correct, but the others wait a long time for rank 0. Usage: slow [SECONDS] */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_SECONDS 30

static int think(unsigned seconds) {
    sleep(seconds);
    return 42;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    int size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int answer;
    if (rank == 0) {
        answer = think(argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : DEFAULT_SECONDS);
    } else {
        MPI_Recv(&answer, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank + 1 < size) {
        MPI_Send(&answer, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    printf("the answer is %d\n", answer);

    MPI_Finalize();
    return 0;
}
