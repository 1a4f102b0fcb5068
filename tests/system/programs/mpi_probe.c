/* An MPI program that does what its argument says. Rank 1 is the one that misbehaves. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ABORT_CODE 7
#define DAWDLE_US 200000
#define BLOCK_COUNT (1 << 18)

static int rank;
static int rank_count;

static void describe_world(void) {
    MPI_Comm neighbours;
    int neighbour_count;
    int *universe_size;
    int has_universe;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
    MPI_Comm_size(neighbours, &neighbour_count);
    MPI_Comm_free(&neighbours);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe_size, &has_universe);
    printf("%d of %d, %d here, universe %d\n", rank, rank_count, neighbour_count,
           has_universe ? *universe_size : 0);
}

/* Each rank sends every other a megabyte of its own number. */
static void exchange_blocks(void) {
    size_t count = (size_t)rank_count * BLOCK_COUNT;
    int *sent = calloc(count, sizeof *sent);
    int *received = calloc(count, sizeof *received);
    if (!sent || !received) {
        abort();
    }
    for (size_t i = 0; i < count; i++) {
        sent[i] = rank;
    }
    MPI_Alltoall(sent, BLOCK_COUNT, MPI_INT, received, BLOCK_COUNT, MPI_INT, MPI_COMM_WORLD);
    size_t wrong_count = 0;
    for (size_t i = 0; i < count; i++) {
        wrong_count += received[i] != (int)(i / BLOCK_COUNT);
    }
    printf("%zu wrong\n", wrong_count);
    free(sent);
    free(received);
}

static void misbehave(const char *how) {
    if (!strcmp(how, "abort")) {
        MPI_Abort(MPI_COMM_WORLD, ABORT_CODE);
    } else if (!strcmp(how, "die")) {
        raise(SIGKILL);
    } else if (!strcmp(how, "leave")) {
        exit(EXIT_SUCCESS);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "world")) {
        describe_world();
    } else if (!strcmp(mode, "exchange")) {
        exchange_blocks();
    } else {
        printf("began\n");
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1) {
            misbehave(mode);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 1 && !strcmp(mode, "dawdle")) {
        usleep(DAWDLE_US);
    }
    MPI_Finalize();
    return 0;
}
