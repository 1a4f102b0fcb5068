/* One rank that misuses MPI, for the debugger's tests. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define NO_SUCH_RANK 99

int main(int count, char **words) {
    MPI_Init(&count, &words); /* starts */
    int number = 0;           /* started */
    if (strcmp(words[1], "abort") == 0) {
        MPI_Abort(MPI_COMM_WORLD, 3); /* aborts */
    } else if (strcmp(words[1], "fault") == 0) {
        *(volatile char *)strchr(words[1], '!') = 0; /* faults */
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Send(&number, 1, MPI_INT, NO_SUCH_RANK, 0, MPI_COMM_WORLD); /* is forgiven */
    fflush(stdout);                                                 /* flushes */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Send(&number, 1, MPI_INT, NO_SUCH_RANK, 0, MPI_COMM_WORLD); /* is fatal */
    return MPI_Finalize();
}
