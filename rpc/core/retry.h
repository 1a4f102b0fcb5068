/*
 * Repeating a client's call. It keeps copies of the requests that it has given to its stream, until
 * a repeat is out of the question. All of it is the loop's.
 */
#ifndef HYDRA_CORE_RETRY_H
#define HYDRA_CORE_RETRY_H

#include <hydra/channel.h>

#include "rpc/base/timer_heap.h"
#include "rpc/transport/session.h"

/* A lone request up to this size is kept inside its call. */
#define SMALL_REQUEST_BYTES 1280

/* A channel's. Zeroed, it repeats nothing. */
typedef struct retry_policy {
    int64_t max_attempts;
    int64_t max_replay_bytes;
    int64_t most_tokens;
    int64_t tokens;
} retry_policy;

/* A call's. Zeroed, it is never repeated. */
typedef struct retry_state {
    bool is_possible;
    bool has_small_request; /* in the call's `small_request` */
    bool may_compress;      /* as the stream had it before any session */
    unsigned repeat_count;
    parcel_queue kept;
    size_t kept_bytes;   /* with each message's overhead */
    size_t handed_bytes; /* the part of the call's `queued_bytes` that is its stream's */
    timer pause;
} retry_state;

/* Any thread. */
bool hy_retry_configure(retry_policy *policy, const hydra_channel_options *options,
                        hydra_status *status);

/* Before the first attempt. */
void hy_retry_begin(hydra_call *call);

/* As hy_stream_write(), keeping a copy. */
bool hy_retry_write(hydra_call *call, const payload *message, bool is_last);

/* For messages that are about to be queued on the stream. */
void hy_retry_keep(hydra_call *call, const parcel_queue *messages);

/* Drops the copies: the call will not be repeated. */
void hy_retry_forgo(hydra_call *call);

/* The call's stream has closed. Returns whether the call goes on, with another attempt soon. */
bool hy_retry_on_closed(hydra_call *call, const hydra_status *status);

#endif
