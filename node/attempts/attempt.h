/*
 * The node's attempts. One runs, and its output is kept, whether or not the manager is there, until
 * the manager releases it. A delivery is the call that carries its output at the moment.
 */
#ifndef HYDRA_NODE_ATTEMPTS_ATTEMPT_H
#define HYDRA_NODE_ATTEMPTS_ATTEMPT_H

#include "hydra/v1/attempt.hydra.h"
#include "node/attempts/spool.h"
#include "node/cache/cache.h"
#include "node/devices/devices.h"
#include "node/guest/control.h"

/* The first of the slot's streams, in AttemptProgress's order. */
#define ATTEMPT_STREAM_COUNT 3

typedef struct attempt {
    TAILQ_ENTRY(attempt) link;
    node *node;
    Hydra__V1__AttemptKey *key;

    Hydra__V1__Assignment *assignment; /* while it waits for its supplies or devices */
    provision *provision;
    device_claim *claim;                 /* NULL if it needs no device */
    slot *slot;                          /* a rank's is its crew's */
    struct crew *crew;                   /* NULL unless it is a rank */
    guest_control *guest;                /* NULL unless it has a guest that has not ended */
    struct worker_socket *worker_socket; /* a sandboxed worker's own, or NULL */
    Hydra__V1__Outcome *outcome;         /* once all its output is in the spools */
    Hydra__V1__RankTraffic *traffic;     /* the last of a rank whose calls were recorded */

    struct event *pipes[ATTEMPT_STREAM_COUNT]; /* each is NULL unless it is open */
    bool is_reading;
    bool is_jammed; /* the disk will not take its output */
    spool spools[ATTEMPT_STREAM_COUNT];
    int64_t sent_bytes[ATTEMPT_STREAM_COUNT];
    struct delivery *delivery;
    bool has_had_sigterm;     /* its supervisor has, so its task may have too */
    int64_t doubted_until_ms; /* see borrowing_may_tell() */
} attempt;

/* ---- attempt.c ---- */

attempt *attempt_create(node *node, const Hydra__V1__AttemptKey *key);
void attempt_start(attempt *attempt, const Hydra__V1__Assignment *assignment);

/* Ends its processes, and frees it. It must have no delivery. */
void attempt_destroy(attempt *attempt);

/* For its crew: the first for one that never ran, and the second once its processes have ended. */
void attempt_conclude(attempt *attempt, const Hydra__V1__Outcome *outcome);
void attempt_note_end(attempt *attempt, const slot_outcome *ended);

/* Lends the order the attempt's supplies and outputs, and gives it the memory limit. */
void attempt_describe(const attempt *attempt, const Hydra__V1__Assignment *assignment,
                      int64_t memory_bytes, Hydra__Node__Order *order);

/* The assignment's process, which it borrows, with the node's own variables. */
typedef struct attempt_process {
    Hydra__V1__Process process;
    char *own[DEVICE_VARIABLE_COUNT + 1];
} attempt_process;

/* `order` has its supplies and any confinement. */
void attempt_process_make(attempt_process *made, const attempt *attempt,
                          const Hydra__V1__Assignment *assignment, const Hydra__Node__Order *order);
void attempt_process_free(attempt_process *made);

attempt *attempts_find(const node *node, uint64_t id);

/* The attempt whose process tree holds the process, or NULL. */
const Hydra__V1__AttemptKey *attempts_find_by_process(node *node, pid_t process);

/* Every attempt's key, borrowed. Free the array. */
Hydra__V1__AttemptKey **attempts_list(const node *node, size_t *count);

/* ---- capture.c: from an attempt's pipes into its spools ---- */

/* Gives the ends to write to, which are the caller's to close even on failure. */
bool capture_open(attempt *attempt, size_t stream_count, int write_ends[SLOT_STREAM_COUNT],
                  hydra_status *status);

/* Reads, or makes the process wait, by how much is unsent. */
void capture_regulate(attempt *attempt);

/* Closes the pipes. With `keeps_rest` it first takes all that is in them. */
void capture_close(attempt *attempt, bool keeps_rest);

/* Keeps text of the node's own as the attempt's output. */
void capture_add(attempt *attempt, slot_stream stream, ProtobufCBinaryData data);
void capture_set_sent(attempt *attempt, int stream, int64_t sent_bytes);

/* ---- delivery.c: the NodeTasks service ---- */

void deliveries_serve(node *node);

/* Sends what there is to send, if the attempt has a delivery with room. */
void delivery_pump(attempt *attempt);

/* For a node that is stopping: ends every attempt, and tells the manager no task is at fault. */
void deliveries_stop(node *node);

#endif
