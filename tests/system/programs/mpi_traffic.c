/*
 * Ways for MPI ranks to exchange messages, and to hang. Usage: mpi_traffic SCENE [FILE]. A scene
 * that is correct but slow goes on once FILE exists. Tests find lines by the labels in comments.
 */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define LARGE (4 << 20)
#define MANY 2000
#define POLL_US 10000

static int rank;
static int value;
static char large[LARGE];
static const char *release_file;

static void dawdle(void) {
    while (access(release_file, F_OK) != 0) {
        usleep(POLL_US);
    }
}

static void send(int peer, int tag, MPI_Comm among) {
    MPI_Send(&rank, 1, MPI_INT, peer, tag, among);
}

static void receive(int peer, int tag, MPI_Comm among) {
    int received;
    MPI_Recv(&received, 1, MPI_INT, peer, tag, among, MPI_STATUS_IGNORE); /* receive */
}

static void expect(bool is_so) {
    if (!is_so) {
        MPI_Abort(WORLD, 2);
    }
}

/* ---- Correct ---- */

static void exchange_in_turn(int peer) {
    MPI_Status status;
    MPI_Message message;
    int flag = false;
    MPI_Sendrecv(&rank, 1, MPI_INT, peer, 1, &value, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &status);
    expect(value == peer && status.MPI_SOURCE == peer);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, peer, 2, peer, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Send_c(&rank, 1, MPI_INT, peer, 3, WORLD);
    MPI_Probe(peer, 3, WORLD, MPI_STATUS_IGNORE);
    MPI_Mprobe(peer, 3, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    send(peer, 4, WORLD);
    while (!flag) {
        MPI_Improbe(MPI_ANY_SOURCE, 4, WORLD, &flag, &message, MPI_STATUS_IGNORE);
    }
    MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    send(MPI_PROC_NULL, 0, WORLD);
    receive(MPI_PROC_NULL, 0, WORLD);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows only MPI_Wait and MPI_Waitall */
static void complete_two(int way, MPI_Request requests[2]) {
    MPI_Status statuses[2];
    int indexes[2];
    int flag;
    while (requests[0] != MPI_REQUEST_NULL || requests[1] != MPI_REQUEST_NULL) {
        MPI_Request *first = &requests[requests[0] == MPI_REQUEST_NULL];
        (void)(way == 0   ? MPI_Wait(first, MPI_STATUS_IGNORE)
               : way == 1 ? MPI_Test(first, &flag, statuses)
               : way == 2 ? MPI_Waitall(2, requests, statuses)
               : way == 3 ? MPI_Testall(2, requests, &flag, statuses)
               : way == 4 ? MPI_Waitany(2, requests, indexes, MPI_STATUS_IGNORE)
               : way == 5 ? MPI_Testany(2, requests, indexes, &flag, MPI_STATUS_IGNORE)
               : way == 6 ? MPI_Waitsome(2, requests, &flag, indexes, statuses)
                          : MPI_Testsome(2, requests, &flag, indexes, statuses));
    }
}

static void exchange_at_once(int peer, int way) {
    MPI_Request requests[2];
    MPI_Issend(&rank, 1, MPI_INT, peer, 10 + way, WORLD, &requests[0]);
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[1]);
    complete_two(way, requests);
}

static void exchange_persistently(int peer) {
    MPI_Request requests[2];
    MPI_Send_init(&rank, 1, MPI_INT, peer, 0, WORLD, &requests[0]);
    MPI_Recv_init(&value, 1, MPI_INT, peer, 0, WORLD, &requests[1]);
    for (int i = 0; i < 3; i++) {
        int index;
        MPI_Startall(2, requests);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void exchange_in_one_request(int peer) {
    MPI_Request request;
    int index;
    MPI_Isendrecv(&rank, 1, MPI_INT, peer, 5, &value, 1, MPI_INT, peer, 5, WORLD, &request);
    MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
}

static void exchange_buffered(int peer) {
    void *buffer;
    int size_bytes;
    MPI_Buffer_attach(large, LARGE);
    MPI_Bsend(&rank, 1, MPI_INT, peer, 6, WORLD);
    receive(peer, 6, WORLD);
    MPI_Buffer_detach(&buffer, &size_bytes);
}

static void cancel_receive(int peer) {
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, peer, 99, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void collect(void) {
    int all[2];
    int ones[] = {1, 1};
    int places[] = {0, 1};
    MPI_Datatype triple;
    MPI_Request request;
    MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
    MPI_Type_commit(&triple);
    MPI_Bcast(large, 5, triple, 1, WORLD);
    MPI_Type_free(&triple);
    MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD);
    MPI_Alltoallv(ones, ones, places, MPI_INT, all, ones, places, MPI_INT, WORLD);
    MPI_Iallreduce(&rank, &value, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(value == 1);
}

/* Each of two ranks sends 17 messages of 4 bytes. */
static void everything(void) {
    exchange_in_turn(1 - rank);
    for (int way = 0; way < 8; way++) {
        exchange_at_once(1 - rank, way);
    }
    exchange_persistently(1 - rank);
    exchange_in_one_request(1 - rank);
    exchange_buffered(1 - rank);
    cancel_receive(1 - rank);
    collect();
}

static void any_source(void) {
    if (rank == 0) {
        receive(MPI_ANY_SOURCE, 0, WORLD);
        send(1, 0, WORLD);
    } else if (rank == 1) {
        receive(0, 0, WORLD);
    } else {
        dawdle();
        send(0, 0, WORLD);
    }
}

static void wait_any(void) {
    if (rank > 0) {
        any_source();
        if (rank == 1) {
            send(0, 0, WORLD);
        }
        return;
    }
    MPI_Request requests[2];
    int values[2];
    int index;
    MPI_Irecv(&values[0], 1, MPI_INT, 1, 0, WORLD, &requests[0]);
    MPI_Irecv(&values[1], 1, MPI_INT, 2, 0, WORLD, &requests[1]);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    send(1, 0, WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void *send_late(void *unused) {
    dawdle();
    send(1 - rank, 0, WORLD);
    return unused;
}

static void *receive_only(void *unused) {
    receive(1 - rank, 0, WORLD);
    return unused;
}

static void receive_beside(void *(*work)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    receive(1 - rank, 0, WORLD);
    pthread_join(thread, NULL);
}

static void threads_late(void) {
    receive_beside(send_late);
}

static int on_finalizing(MPI_Comm among, int key, void *attribute, void *state) {
    (void)among, (void)key, (void)state;
    send_late(attribute);
    return MPI_SUCCESS;
}

static void sends_in_finalize(void) {
    int key;
    if (rank == 0) {
        receive(1, 0, WORLD);
    } else {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalizing, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
}

static int on_freeing(MPI_Comm among, int key, void *attribute, void *state) {
    (void)key, (void)attribute, (void)state;
    MPI_Barrier(among);
    return MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, among);
}

/* A copy has its attributes before the library's, and the original has them after. */
static void calls_in_free(void) {
    MPI_Comm original;
    MPI_Comm_dup(WORLD, &original);
    for (int i = 0; i < 2; i++) {
        int key;
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, on_freeing, &key, NULL);
        MPI_Comm_set_attr(original, key, NULL);
    }
    for (int i = 0; i < MANY; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(original, &copy);
        value = 1;
        (void)(i % 2 ? MPI_Comm_disconnect(&copy) : MPI_Comm_free(&copy));
        expect(value == 4);
    }
    MPI_Comm_free(&original);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Imrecv */
static void *receive_in_two_ways(void *tag) {
    for (int i = 0; i < 10 * MANY; i++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Message message;
        int received;
        MPI_Issend(&rank, 1, MPI_INT, rank, *(int *)tag, WORLD, &requests[0]);
        if (i % 2) {
            MPI_Irecv(&received, 1, MPI_INT, rank, *(int *)tag, WORLD, &requests[1]);
        } else {
            MPI_Mprobe(rank, *(int *)tag, WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Imrecv(&received, 1, MPI_INT, &message, &requests[1]);
        }
        MPI_Waitall(2, requests, statuses);
    }
    return NULL;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* MPI_Imrecv gets a handle whose last use has ended in another thread, which has yet to note it. */
static void threads_reuse(void) {
    int tags[] = {0, 1, 2, 3};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) {
        pthread_create(&threads[i], NULL, receive_in_two_ways, &tags[i]);
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void many_pending(void) {
    static MPI_Request requests[MANY];
    static MPI_Status statuses[MANY];
    if (rank == 1) {
        dawdle();
    }
    for (int i = 0; i < MANY; i++) {
        (void)(rank == 0 ? MPI_Irecv(large + i, 1, MPI_CHAR, 1, i, WORLD, &requests[i])
                         : MPI_Isend(large + i, 1, MPI_CHAR, 0, i, WORLD, &requests[i]));
    }
    MPI_Waitall(MANY, requests, statuses);
}

/* ---- Wrong ---- */

static void everything_then_receive(void) {
    everything();
    receive(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD);
}

static void send_send(void) {
    MPI_Send(large, LARGE, MPI_CHAR, 1 - rank, 0, WORLD); /* large */
}

static void tags(void) {
    if (rank == 0) {
        MPI_Ssend(&rank, 1, MPI_INT, 1, 7, WORLD); /* synchronous */
    } else {
        receive(0, 8, WORLD);
    }
}

static void communicators(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 0) {
        MPI_Ssend(&rank, 1, MPI_INT, 1, 0, copy); /* copy */
    } else {
        receive(0, 0, WORLD);
    }
}

static void collectives(void) {
    if (rank == 0) {
        MPI_Barrier(WORLD); /* barrier */
    } else {
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD); /* broadcast */
    }
}

static void finalized(void) {
    if (rank == 0) {
        receive(1, 0, WORLD);
    }
}

static void one_too_few(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int values[2];
    MPI_Irecv(&values[0], 1, MPI_INT, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Irecv(&values[1], 1, MPI_INT, 1 - rank, 0, WORLD, &requests[1]); /* second */
    send(1 - rank, 0, WORLD);
    MPI_Waitall(2, requests, statuses); /* waitall */
}

/* Ranks 1 and 2 hang, in a communicator that numbers them backwards, while rank 0 is only slow. */
static void split(void) {
    MPI_Comm part;
    MPI_Comm_split(WORLD, rank > 0, -rank, &part);
    MPI_Comm_set_name(part, "workers");
    if (rank == 0) {
        dawdle();
    } else if (rank == 1) {
        receive(MPI_ANY_SOURCE, 0, part);
    } else {
        MPI_Barrier(part); /* part */
    }
}

static void threads_receive(void) {
    receive_beside(receive_only);
}

static void bad_communicator(void) {
    send(0, 0, MPI_COMM_NULL);
}

/* clang-format off */
#define SCENE(name) {#name, name}
static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    SCENE(everything), SCENE(any_source), SCENE(wait_any), SCENE(threads_late),
    SCENE(sends_in_finalize), SCENE(many_pending), SCENE(everything_then_receive), SCENE(send_send),
    SCENE(tags), SCENE(collectives), SCENE(finalized), SCENE(one_too_few), SCENE(split),
    SCENE(communicators), SCENE(threads_receive), SCENE(bad_communicator), SCENE(calls_in_free),
    SCENE(threads_reuse),
};
/* clang-format on */

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    release_file = argc > 2 ? argv[2] : "";
    int level = strstr(name, "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(scenes[i].name, name) == 0) {
            scenes[i].play();
            return MPI_Finalize();
        }
    }
    fprintf(stderr, "there is no scene \"%s\"\n", name);
    return EXIT_FAILURE;
}
