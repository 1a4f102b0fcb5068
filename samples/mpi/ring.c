/* A token goes once around the ranks, and each adds its share. */
#include <mpi.h>
#include <stdio.h>

static int share_of(int rank) {
    int number = rank + 1;
    return number * number;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    int size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int left = (rank + size - 1) % size;
    int right = (rank + 1) % size;
    int share = share_of(rank);
    int token = 0;
    if (rank > 0) {
        MPI_Recv(&token, 1, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    token += share;
    if (rank > 0) {
        MPI_Send(&token, 1, MPI_INT, right, 0, MPI_COMM_WORLD);
    } else {
        MPI_Sendrecv_replace(&token, 1, MPI_INT, right, 0, left, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
        printf("the token came back as %d\n", token);
    }

    MPI_Finalize();
    return 0;
}
