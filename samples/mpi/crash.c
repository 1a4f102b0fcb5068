/* Each rank looks up its weight. Rank 1 has none, and follows a null pointer. */
#include <mpi.h>
#include <stdio.h>

static const int usual_weight = 10;

static const int *find_weight(int rank) {
    return rank == 1 ? NULL : &usual_weight;
}

static int weigh(int rank) {
    const int *weight = find_weight(rank);
    return *weight * rank; /* NOLINT(clang-analyzer-core.NullDereference): the bug to find */
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    int mine = weigh(rank);
    int total = 0;
    MPI_Allreduce(&mine, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("the total is %d\n", total);

    MPI_Finalize();
    return 0;
}
