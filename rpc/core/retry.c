/* Keeping a call's requests, deciding whether to repeat it, and starting it again. */
#include "rpc/core/retry.h"

#include <inttypes.h>
#include <string.h>

#include "rpc/base/bytes.h"
#include "rpc/base/clock.h"
#include "rpc/base/status.h"
#include "rpc/core/backoff.h"
#include "rpc/core/call.h"
#include "rpc/core/channel.h"

#define DEFAULT_ATTEMPTS 5
#define DEFAULT_REPLAY_BYTES (INT64_C(1024) * 1024)
#define DEFAULT_BUDGET 1024 /* every call of one lost connection, at the default max_streams */
#define AS_GOOD_AS_UNLIMITED (INT64_MAX / 16)

/* A call that succeeds earns one token. */
#define TOKENS_PER_REPEAT 10

#define FIRST_PAUSE_US (INT64_C(10) * MICROSECONDS_PER_MS)
#define LONGEST_PAUSE_US (INT64_C(1000) * MICROSECONDS_PER_MS)

/* Copies are made only while less than this part of max_buffered_bytes is in use. */
#define BUFFER_SHARE_DIVISOR 8

static bool read_limit(const char *name, int64_t given, int64_t fallback, int64_t *limit,
                       hydra_status *status) {
    bool is_unlimited = given == HYDRA_UNLIMITED || given > AS_GOOD_AS_UNLIMITED;
    *limit = given == 0 ? fallback : given;
    *limit = is_unlimited ? AS_GOOD_AS_UNLIMITED : *limit;
    return *limit > 0 ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "%s is %" PRId64
                            "; give a positive number, 0 for the default, or HYDRA_UNLIMITED",
                            name, given);
}

bool hy_retry_configure(retry_policy *policy, const hydra_channel_options *options,
                        hydra_status *status) {
    int64_t budget;
    if (!read_limit("retry_budget", options->retry_budget, DEFAULT_BUDGET, &budget, status)) {
        return false;
    }
    policy->tokens = policy->most_tokens = budget * TOKENS_PER_REPEAT;
    return read_limit("max_attempts", options->max_attempts, DEFAULT_ATTEMPTS,
                      &policy->max_attempts, status) &&
           read_limit("max_replay_bytes", options->max_replay_bytes, DEFAULT_REPLAY_BYTES,
                      &policy->max_replay_bytes, status);
}

void hy_retry_begin(hydra_call *call) {
    call->retry.is_possible = call->channel->retrying.max_attempts > 1;
    call->retry.may_compress = call->stream.may_compress;
}

void hy_retry_forgo(hydra_call *call) {
    call->retry.is_possible = false;
    hy_timer_stop(call->loop, &call->retry.pause);
    hy_parcel_queue_clear(&call->retry.kept, call->budget);
}

static uint8_t *add_parcel(hydra_call *call, size_t size_bytes, bool is_compressed) {
    budget *budget = call->budget;
    bool has_room = budget->used_bytes + size_bytes <= budget->limit_bytes / BUFFER_SHARE_DIVISOR;
    parcel *added = has_room ? hy_parcel_create(budget, size_bytes, NULL) : NULL;
    if (!added) {
        return NULL;
    }
    added->is_compressed = is_compressed;
    hy_parcel_queue_push(&call->retry.kept, added);
    return added->data;
}

/* Returns where to copy a request, or NULL if the call can no longer be repeated. */
static uint8_t *make_room(hydra_call *call, size_t size_bytes, bool is_compressed) {
    retry_state *retry = &call->retry;
    if (!retry->is_possible) {
        return NULL;
    }
    uint8_t *room = NULL;
    bool is_allowed =
        (int64_t)(retry->kept_bytes + size_bytes) <= call->channel->retrying.max_replay_bytes;
    retry->kept_bytes += size_bytes + MESSAGE_OVERHEAD;
    if (is_allowed) {
        retry->has_small_request = !(call->method->flags & HYDRA_STREAMS_REQUESTS) &&
                                   size_bytes <= SMALL_REQUEST_BYTES && !is_compressed;
        room = retry->has_small_request ? call->small_request
                                        : add_parcel(call, size_bytes, is_compressed);
    }
    /* A repeat that is due already finds this out when its pause ends. */
    retry->is_possible = room != NULL;
    if (!room) {
        hy_parcel_queue_clear(&retry->kept, call->budget);
    }
    return room;
}

/* Copies a message as it is encoded into the session's output, which saves encoding it twice. */
typedef struct tee {
    hydra_call *call;
    const payload *message;
    bool *has_run;
} tee;

static void write_and_keep(const payload *wrapped, uint8_t *out) {
    const tee *tee = wrapped->source;
    tee->message->write(tee->message, out);
    *tee->has_run = true;
    uint8_t *room = make_room(tee->call, wrapped->size, wrapped->is_compressed);
    if (room) {
        hy_put_bytes(room, out, wrapped->size);
    }
}

bool hy_retry_write(hydra_call *call, const payload *message, bool is_last) {
    if (!call->retry.is_possible) {
        return hy_stream_write(&call->stream, message, is_last);
    }
    bool has_run = false;
    tee tee = {call, message, &has_run};
    payload wrapped = *message;
    wrapped.source = &tee;
    wrapped.write = write_and_keep;
    if (!hy_stream_write(&call->stream, &wrapped, is_last)) {
        return false;
    }
    uint8_t *room = has_run ? NULL : make_room(call, message->size, message->is_compressed);
    if (room) {
        message->write(message, room); /* the session failed as it took the message */
    }
    return true;
}

void hy_retry_keep(hydra_call *call, const parcel_queue *messages) {
    for (const parcel *each = messages->first; each; each = each->next) {
        call->retry.handed_bytes += each->size + MESSAGE_OVERHEAD;
        uint8_t *room = make_room(call, each->size, each->is_compressed);
        if (room) {
            hy_put_bytes(room, each->data, each->size);
        }
    }
}

static bool parcel_small_request(hydra_call *call) {
    retry_state *retry = &call->retry;
    parcel *copy = hy_parcel_create(call->budget, retry->kept_bytes - MESSAGE_OVERHEAD, NULL);
    if (copy) {
        hy_put_bytes(copy->data, call->small_request, copy->size);
        hy_parcel_queue_push(&retry->kept, copy);
        retry->has_small_request = false;
    }
    return copy != NULL;
}

/* The copies go before whatever was sent since, and are copied again as they leave. */
static void refill_outbox(hydra_call *call) {
    retry_state *retry = &call->retry;
    atomic_fetch_add(&call->queued_bytes, retry->kept_bytes - retry->handed_bytes);
    pthread_mutex_lock(&call->lock);
    while (call->outbox.first) {
        hy_parcel_queue_push(&retry->kept, hy_parcel_queue_pop(&call->outbox));
    }
    call->outbox = retry->kept;
    atomic_fetch_or(&call->flags, CALL_HAS_OUTBOX);
    pthread_mutex_unlock(&call->lock);
    retry->kept = (parcel_queue){0};
    retry->kept_bytes = retry->handed_bytes = 0;
}

static void repeat(timer *pause) {
    hydra_call *call = CONTAINER_OF(pause, hydra_call, retry.pause);
    if (!call->retry.is_possible ||
        (call->retry.has_small_request && !parcel_small_request(call))) {
        hy_call_end(call, &call->result);
        return;
    }
    refill_outbox(call);
    /* What the owner sets comes before `session`, and the rest belonged to the last attempt. */
    size_t owners_bytes = offsetof(stream, session);
    memset((char *)&call->stream + owners_bytes, 0, sizeof call->stream - owners_bytes);
    call->stream.may_compress = call->retry.may_compress;
    hy_channel_route_call(call);
    hy_call_nudge(call);
}

/* A lone reply is handed over with its status, so until then it can be taken back. */
static bool take_back_reply(hydra_call *call) {
    if (call->has_message && !call->only_reply) {
        parcel *held = hy_call_take_parcel(call);
        if (!held) {
            return false;
        }
        hy_parcel_destroy(call->budget, held);
    }
    call->only_reply = NULL;
    call->has_message = false;
    return true;
}

static bool is_repeatable(const hydra_call *call, const hydra_status *status) {
    return status->code == HYDRA_UNAVAILABLE && call->retry.is_possible &&
           (call->stream.was_refused || (call->method->flags & HYDRA_IDEMPOTENT)) &&
           call->retry.repeat_count + 1 < call->channel->retrying.max_attempts &&
           !hy_call_has(call, CALL_ENDING);
}

bool hy_retry_on_closed(hydra_call *call, const hydra_status *status) {
    retry_policy *policy = &call->channel->retrying;
    retry_state *retry = &call->retry;
    policy->tokens += status->code == HYDRA_OK && policy->tokens < policy->most_tokens;
    if (!is_repeatable(call, status)) {
        return false;
    }
    /* Every graceful restart refuses some calls, and they have cost no server anything. */
    bool is_free = call->stream.was_refused && retry->repeat_count == 0;
    int64_t cost = is_free ? 0 : TOKENS_PER_REPEAT;
    int64_t at_us = hy_now_us();
    at_us += is_free ? 0 : hy_backoff_us(FIRST_PAUSE_US, LONGEST_PAUSE_US, retry->repeat_count);
    if (policy->tokens < cost || (call->deadline_us != 0 && at_us >= call->deadline_us) ||
        !take_back_reply(call)) {
        return false;
    }
    policy->tokens -= cost;
    retry->repeat_count++;
    hy_status_copy(&call->result, status);
    retry->pause.expired = repeat;
    hy_timer_start(call->loop, &retry->pause, at_us);
    return true;
}
