/* What the files of the library that is preloaded into ranks share. */
#ifndef HYDRA_NODE_RANKS_RECORDING_LIBRARY_LIBRARY_H
#define HYDRA_NODE_RANKS_RECORDING_LIBRARY_LIBRARY_H

#include <mpi.h>
#include <stdbool.h>

#include "node/ranks/recording/record.h"

/* ---- interception.c ---- */

/*
 * Every argument of these functions is an integer or a pointer, and so is passed in one word.
 * Passing whole words on is what lets a program use another MPI, whose handles are wider.
 */
typedef void *word;
#define MOST_ARGUMENTS 12

typedef struct call call;

/* It records the call, forwards it once, and returns its result. */
typedef int manner(call *call);

/* How many items a collective's `count` stands for. */
typedef enum spread {
    ONCE,
    TO_EACH, /* so many for each rank */
    LISTED,  /* it is an array */
    TYPED,   /* and so is its type */
} spread;

/* The positions of a function's arguments, counted from 1. One that it lacks is 0. */
typedef struct shape {
    manner *manner;
    uint8_t buffer, count, type;
    uint8_t receive_count;       /* a type follows it */
    uint8_t destination, source; /* a tag follows each */
    uint8_t root, communicator, created;
    uint8_t request, requests; /* which it begins or changes, and which it completes */
    uint8_t flag;              /* false, or 0, if it found nothing; such a call never waits */
    uint8_t done_count, indexes, status;
    spread spread;
    bool is_buffered, takes_message;
} shape;

struct call {
    word arguments[MOST_ARGUMENTS];
    call_number number;
    const shape *shape;
    bool has_wide_counts;
    word function; /* the one that the program would have called */
    uint64_t site;
    int64_t since_ns;
    int wait; /* its slot plus one, or 0 */
    bool is_nested;
    MPI_Status own_status; /* in place of MPI_STATUS_IGNORE */
};

int call_forward(const call *call);

static inline void *pointer_at(const call *call, int position) {
    return call->arguments[position - 1];
}

/* For a handle too. */
static inline int integer_at(const call *call, int position) {
    return (int)(intptr_t)pointer_at(call, position);
}

static inline int64_t count_at(const call *call, int position) {
    return call->has_wide_counts ? (intptr_t)pointer_at(call, position)
                                 : integer_at(call, position);
}

/* ---- mpich.c ---- */

typedef struct mpich_functions {
    __typeof__(PMPI_Comm_create_keyval) *Comm_create_keyval;
    __typeof__(PMPI_Comm_group) *Comm_group;
    __typeof__(PMPI_Comm_remote_group) *Comm_remote_group;
    __typeof__(PMPI_Comm_set_attr) *Comm_set_attr;
    __typeof__(PMPI_Comm_size) *Comm_size;
    __typeof__(PMPI_Comm_test_inter) *Comm_test_inter;
    __typeof__(PMPI_Get_count_c) *Get_count_c;
    __typeof__(PMPI_Group_free) *Group_free;
    __typeof__(PMPI_Group_size) *Group_size;
    __typeof__(PMPI_Group_translate_ranks) *Group_translate_ranks;
    __typeof__(PMPI_Query_thread) *Query_thread;
    __typeof__(PMPI_Test_cancelled) *Test_cancelled;
    __typeof__(PMPI_Type_size_x) *Type_size_x;
} mpich_functions;

extern mpich_functions mpich;

/* The function of that name that this library hides, or NULL. */
word find_function(const char *name);

/* Fills `mpich`. False if the program uses another MPI. */
bool mpich_load(void);

/* MPI must complain of a bad handle in the program's own call, so it is never asked about one. */
bool mpich_is_communicator(MPI_Comm handle);
int64_t mpich_size_bytes(int64_t count, MPI_Datatype type);

/* All requests that are complete from the start share a few handles. */
bool mpich_is_shared_request(MPI_Request request);

/* ---- journal.c ---- */

/* NULL unless calls are being recorded. */
extern record *journal;

manner record_initializing, record_finalizing, record_timed;

/* The record, and all of this library's tables, are changed only between these. */
void journal_lock(void);
void journal_unlock(void);

/* Each takes the lock and keeps it. A call that never waits needs nothing. */
void journal_enter(call *call, enum record_need need);
void journal_leave(call *call);

/* For one that has entered. */
void journal_doubt_wait(const call *call);
void journal_note_gap(enum record_gap gap);

/* Whether this thread is inside a recorded call, from which MPI has called the program back. */
bool journal_is_in_callback(void);

/* ---- sites.c ---- */

/* Where in the program a call that returns there was made. Needs the lock. */
uint64_t site_note(uint64_t return_address);

/* ---- communicators.c ---- */

typedef struct communicator {
    MPI_Comm handle;
    struct communicator *next; /* among those whose handles hash alike */
    int user_count;
    record_communicator *entry; /* in the record, or else `unlisted` */
    record_communicator unlisted;
    uint16_t slot; /* plus one, or 0 */
    bool is_inter;
    int peer_count;
    int world_ranks[];
} communicator;

manner record_naming;

bool communicators_start(void);

/* These must not have the lock. One that is new gets the id. NULL if it cannot be followed. */
communicator *communicator_find(MPI_Comm handle, uint64_t id);

/* These must. */
void communicator_retain(communicator *communicator);
void communicator_release(communicator *communicator);

/* ---- operations.c: all need the lock ---- */

typedef struct operation {
    record_operation plan; /* what the record has while it is active */
    communicator *communicator;
    MPI_Request request;       /* or 0 */
    struct operation *next;    /* among the free, or those whose requests hash alike */
    struct operation *partner; /* the receive that shares a send's request */
    bool is_persistent, is_active, is_cancelled, only_looks;
    bool is_held; /* by a wait or a test, in which MPI may already have given its handle away */
} operation;

/* It is not yet active. NULL if there are too many. All below accept NULL. */
operation *operation_create(const record_operation *plan, communicator *communicator);
void operation_begin(operation *operation, const call *call);

/* With its partner, from here on. */
void operation_await(operation *operation, int wait);

/* `status` is NULL if it is not known. It is then destroyed, unless it is persistent. */
void operation_complete(operation *operation, const MPI_Status *status);
void operation_destroy(operation *operation);
void operation_cancel(operation *operation);

/* Leaves it to be found by the request that its call has returned. */
void operation_bind(operation *operation, MPI_Request request);
operation *operation_find(MPI_Request request);

/* ---- transfers.c and requests.c ---- */

manner record_point_to_point, record_preparing, record_collective;
manner record_starting, record_cancelling, record_freeing, record_completing;

#endif
