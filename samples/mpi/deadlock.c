/* Pairs of ranks swap a number, but both receive first, so neither ever sends. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    int size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int mine = 100 + rank;
    int theirs = mine;
    if (rank % 2 == 1) {
        MPI_Recv(&theirs, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&mine, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD);
    } else if (rank + 1 < size) {
        MPI_Recv(&theirs, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&mine, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
    }
    printf("rank %d got %d\n", rank, theirs);

    MPI_Finalize();
    return 0;
}
