/*
 * Adds up the squares of 1 to 1,000. Each rank takes a share, and rank 0 prints the total.
 *
 *   hydractl submit --mpi 4 --unit samples/mpi --wait -- ./reduce
 */
#include <mpi.h>
#include <stdio.h>

#define LAST_NUMBER 1000

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    int rank_count;
    char host[MPI_MAX_PROCESSOR_NAME];
    int host_length;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    MPI_Get_processor_name(host, &host_length);

    long share = 0;
    for (long number = rank + 1; number <= LAST_NUMBER; number += rank_count) {
        share += number * number;
    }
    printf("%ld on %s\n", share, host);

    long total = 0;
    MPI_Reduce(&share, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("the total is %ld\n", total);
    }
    MPI_Finalize();
    return 0;
}
