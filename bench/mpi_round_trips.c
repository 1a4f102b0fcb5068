/* Two MPI ranks bounce 8 bytes for MILLISECONDS, and rank 0 prints the ns that a round trip took.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define BATCH 100

enum tag {
    GO_ON,
    STOP
};

static void serve(void) {
    double ball = 0;
    for (MPI_Status status = {.MPI_TAG = GO_ON}; status.MPI_TAG == GO_ON;) {
        MPI_Recv(&ball, 1, MPI_DOUBLE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        MPI_Send(&ball, 1, MPI_DOUBLE, 0, GO_ON, MPI_COMM_WORLD);
    }
}

static void bounce(int count, enum tag tag) {
    double ball = 0;
    for (int i = 0; i < count; i++) {
        MPI_Send(&ball, 1, MPI_DOUBLE, 1, tag, MPI_COMM_WORLD);
        MPI_Recv(&ball, 1, MPI_DOUBLE, 1, GO_ON, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void measure(double seconds) {
    bounce(1, GO_ON);
    double start = MPI_Wtime();
    double count = 0;
    do {
        bounce(BATCH, GO_ON);
        count += BATCH;
    } while (MPI_Wtime() - start < seconds);
    printf("%f\n", (MPI_Wtime() - start) / count * 1e9);
    bounce(1, STOP);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    int size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size != 2) {
        fputs("Usage: hydractl submit --mpi 2 -- mpi_round_trips MILLISECONDS\n", stderr);
        return EXIT_FAILURE;
    }
    if (rank == 0) {
        measure(strtod(argv[1], NULL) / 1e3);
    } else {
        serve();
    }
    return MPI_Finalize();
}
