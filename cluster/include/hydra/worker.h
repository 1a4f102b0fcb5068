/*
 * The workers' side of the skeletons; <hydra/run.h> is the client's. A worker is a program that
 * gives hydra_work() its stages:
 *
 *   map         one stage
 *   pipe        several, each taking the results of the one before
 *   map-reduce  either, with a `subtotal` in the last stage
 *
 * Every worker runs whichever stage needs it, and any item may come to any worker.
 */
#ifndef HYDRA_WORKER_H
#define HYDRA_WORKER_H

#include <hydra/message.h>

HYDRA_BEGIN_DECLARATIONS

#define HYDRA_MAX_STAGES 16

/* What a handler answers. It is valid until the handler returns, for one thread at a time. */
typedef struct hydra_item hydra_item;

typedef struct hydra_stage {
    /*
     * Borrows a message of `input_type`, or if that is NULL a hydra_raw_message. It replies to the
     * item or fails it, exactly once, before it returns.
     */
    void (*handle)(hydra_item *item, const void *input, void *context);
    const ProtobufCMessageDescriptor *input_type;

    /*
     * With this, `handle` does not reply. It adds the item to a total of its own, or fails it and
     * adds nothing. After every few items `subtotal` replies with that total and clears it. The
     * client gets subtotals that cover each item exactly once, whichever workers die.
     */
    void (*subtotal)(hydra_item *item, void *context);

    /* How many workers may be at this stage at once. [any number] */
    int64_t max_workers;
} hydra_stage;

HYDRA_API bool hydra_work_sized(const hydra_stage *stages, size_t stage_count, size_t stage_size,
                                void *context, hydra_status *status) HYDRA_MUST_USE;

/*
 * Runs the handlers on this thread, one at a time, and returns true when the run needs the worker
 * no more. It fails if a stage is wrong, or if no run started this process.
 */
static inline HYDRA_MUST_USE bool hydra_work(const hydra_stage *stages, size_t stage_count,
                                             void *context, hydra_status *status) {
    return hydra_work_sized(stages, stage_count, sizeof *stages, context, status);
}

/* Both copy the result. One of over 15 MiB, or of a type that is not expected, fails the item. */
HYDRA_API void hydra_item_reply(hydra_item *item, const ProtobufCMessage *result);
HYDRA_API void hydra_item_reply_bytes(hydra_item *item, const void *data, size_t size_bytes);

/* The item goes through no more stages and is not tried again. The client gets this status. */
HYDRA_API void hydra_item_fail(hydra_item *item, hydra_code code, const char *format, ...)
    HYDRA_PRINTF(3, 4);

/* The item's place in the run, from 0. In `subtotal`, that of the first item that it covers. */
HYDRA_API int64_t hydra_item_index(const hydra_item *item);

/*
 * The number of the run's workers, and this one's rank among them, when the item was handed out.
 * The ranks are always 0 to size - 1: a worker that joins gets the next, and when one leaves or
 * dies those above it move down.
 */
HYDRA_API int64_t hydra_item_group_size(const hydra_item *item);
HYDRA_API int64_t hydra_item_rank(const hydra_item *item);

HYDRA_END_DECLARATIONS

#endif
