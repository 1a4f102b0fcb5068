/*
 * What the daemon and a slot's supervisor say to each other, over a stream socket. Both are the
 * same program file, so structs travel as they are.
 */
#ifndef HYDRA_NODE_SLOTS_PROTOCOL_H
#define HYDRA_NODE_SLOTS_PROTOCOL_H

#include <hydra/status.h>

#include "node/slot.pb-c.h"

/* The supervisor's argv[0], and its end of the socket. Its argv[1] holds private directories. */
#define SUPERVISOR_NAME "hydra-slot"
#define SUPERVISOR_SOCKET 3

/* The node's locks on its GPUs, which must last as long as any task does. It may be closed. */
#define SUPERVISOR_LOCKS 4

/* An order's descriptors. Those that may be absent are then -1. */
typedef enum slot_stream {
    SLOT_OUTPUT,
    SLOT_ERROR_OUTPUT,
    SLOT_FILES, /* gets the archive of the order's `outputs`; absent if it has none and no guest */
    SLOT_INPUT, /* absent for /dev/null. A terminal becomes the controlling one */
    SLOT_STREAM_COUNT,
} slot_stream;

#define OUTPUT_PIPE_COUNT 2

/* The supervisor answers each order with one of these, once the whole tree has ended. */
typedef struct slot_outcome {
    Hydra__V1__Outcome__Kind kind;
    int code;
    int64_t wall_ms;
    int64_t cpu_ms;
    int64_t peak_memory_bytes;
    Hydra__V1__Acceleration acceleration;
    bool has_had_sigterm; /* the supervisor has, since its last outcome */
    char reason[HYDRA_STATUS_MESSAGE_SIZE];
} slot_outcome;

/* It borrows the reason. */
Hydra__V1__Outcome slot_outcome_message(const slot_outcome *outcome);

void slot_close_streams(const int streams[SLOT_STREAM_COUNT]);

/* All of these block, and return false if the other end has gone. */

bool slot_send_order(int socket, const Hydra__Node__Order *order,
                     const int streams[SLOT_STREAM_COUNT]);

/* Asks for the running process to be ended. An idle supervisor ignores it. */
bool slot_send_stop(int socket);

/* `*order` is NULL for a stop; otherwise it and the streams are the caller's. */
bool slot_receive_order(int socket, Hydra__Node__Order **order, int streams[SLOT_STREAM_COUNT]);

bool slot_send_outcome(int socket, const slot_outcome *outcome);
bool slot_receive_outcome(int socket, slot_outcome *outcome);

#endif
