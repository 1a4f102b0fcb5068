/* The memory that one rank writes and its launcher reads. Times are CLOCK_MONOTONIC's. */
#ifndef HYDRA_NODE_RANKS_RECORDING_RECORD_H
#define HYDRA_NODE_RANKS_RECORDING_RECORD_H

#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#include "cluster/program/traffic.h"
#include "node/ranks/recording/calls.h"

/* The file that holds it. */
#define RECORD_VARIABLE "HYDRA_MPI_RECORD"

#define RECORD_MOST_RANKS 1024
#define RECORD_MOST_OPERATIONS 16384
#define RECORD_MOST_MODULES 32
#define RECORD_SIGNATURE_COUNT 8
#define RECORD_PATH_SIZE 1024
#define RECORD_NAME_SIZE 64
#define RECORD_ANY (-1)
#define RECORD_WORLD_ID 1

/* Why sends and receives can no longer be set against each other. */
enum record_gap {
    NO_GAP,
    GAP_TOO_MANY,
    GAP_FAILED_CALL,
    GAP_UNSEEN_RECEIVE,
    GAP_UNSEEN_COMMUNICATOR,
    GAP_COUNT
};

enum record_need {
    NEEDS_NOTHING,
    NEEDS_ALL,
    NEEDS_ONE,
    NEEDS_UNKNOWN
};

/* A call that has not returned. The slot is free if it needs nothing. */
typedef struct record_wait {
    uint64_t site; /* a return address */
    int64_t since_ns;
    uint16_t call;
    uint8_t need;
} record_wait;

/* They are numbered as Operation.Kind is. */
enum record_kind {
    NO_OPERATION,
    SENDING,
    RECEIVING,
    PROBING,
    COLLECTING
};

typedef struct record_operation {
    uint64_t site;
    int64_t since_ns;
    int64_t size_bytes;
    uint64_t communicator_id;
    uint64_t ordinal;
    int32_t peer;
    int32_t tag;
    uint16_t call;
    uint16_t communicator; /* its slot plus one, or 0 */
    uint8_t kind;
    uint8_t wait; /* likewise */
    uint8_t may_end_alone;
} record_operation;

typedef struct record_communicator {
    uint64_t id;
    uint64_t collective_count;
    uint32_t signatures[RECORD_SIGNATURE_COUNT]; /* by ordinal, going round */
    uint8_t members[RECORD_MOST_RANKS / 8];
    char name[RECORD_NAME_SIZE];
    uint8_t is_used;
} record_communicator;

/* A program or a library from which MPI has been called. */
typedef struct record_module {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    char path[RECORD_PATH_SIZE];
} record_module;

typedef struct record_total {
    int64_t count;
    int64_t size_bytes;
    int64_t waited_ns;
} record_total;

typedef struct record_flow {
    int64_t count;
    int64_t size_bytes;
} record_flow;

typedef struct record_head {
    int32_t process;
    int32_t library_thread_count; /* those that MPI_Init started */
    uint8_t is_threaded;
    uint8_t has_finalized;
    uint8_t gap;
    int64_t started_ns; /* 0 until MPI_Init has returned */
    int64_t ended_ns;

    /* No slot beyond these has been used. */
    uint32_t operation_count;
    uint32_t communicator_count;
    uint32_t module_count;

    uint32_t unlisted_wait_count;
    record_wait waits[TRAFFIC_MOST_WAITS];
} record_head;

typedef struct record {
    _Atomic uint64_t version; /* odd while the rest is being changed */
    int32_t rank_count;       /* the launcher sets it */
    _Atomic int32_t is_claimed;
    record_head head;
    record_total totals[CALL_COUNT];
    record_flow flows[RECORD_MOST_RANKS];
    uint64_t sent[TRAFFIC_MOST_CHANNELS];
    uint64_t received[TRAFFIC_MOST_CHANNELS];
    record_module modules[RECORD_MOST_MODULES];
    record_communicator communicators[TRAFFIC_MOST_COMMUNICATORS];
    record_operation operations[RECORD_MOST_OPERATIONS];
} record;

static inline int64_t record_clock_ns(clockid_t clock) {
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? now.tv_sec * 1000000000LL + now.tv_nsec : -1;
}

#endif
