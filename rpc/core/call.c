/* A call's memory and flags, and how threads wait for it and wake its loop. */
#include "rpc/core/call.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/clock.h"
#include "rpc/base/references.h"
#include "rpc/base/reuse.h"
#include "rpc/base/status.h"
#include "rpc/core/channel.h"

#define MOST_SPARE_CALLS 512

static void run_step(task *step) {
    hy_call_advance(CONTAINER_OF(step, hydra_call, step));
}

static void run_nudge(task *nudge) {
    hydra_call *call = CONTAINER_OF(nudge, hydra_call, nudge);
    atomic_fetch_and(&call->flags, ~(unsigned)CALL_POSTED);
    hy_call_advance(call);
    hy_call_release(call);
}

static hydra_call *allocate(hydra_loop *loop) {
    if (hy_loop_is_inside(loop) && loop->spare_call_count > 0) {
        loop->spare_call_count--;
        return CONTAINER_OF(hy_list_pop(&loop->spare_calls), hydra_call, spare_link);
    }
    hydra_call *call = malloc(sizeof *call);
    if (call) {
        pthread_mutex_init(&call->lock, NULL);
        pthread_cond_init(&call->changed, NULL);
    }
    return call;
}

static void recycle(hydra_call *call) {
    hydra_loop *loop = call->loop;
    if (REUSES_MEMORY && hy_loop_is_inside(loop) && loop->spare_call_count < MOST_SPARE_CALLS) {
        loop->spare_call_count++;
        hy_list_insert_before(loop->spare_calls.next, &call->spare_link);
        return;
    }
    pthread_cond_destroy(&call->changed);
    pthread_mutex_destroy(&call->lock);
    free(call);
}

hydra_call *hy_call_create(hydra_loop *loop, endpoint *endpoint) {
    hydra_call *call = allocate(loop);
    if (!call) {
        return NULL;
    }
    /* Compilers turn a memset() of this size into `rep stos`, which is several times slower. */
    explicit_bzero(call, offsetof(hydra_call, lock));
    call->self = call;
    atomic_init(&call->references, 1);
    call->loop = loop;
    call->endpoint = endpoint;
    hy_task_init(&call->step, run_step);
    hy_task_init(&call->nudge, run_nudge);
    hy_list_init(&call->queue_link);
    hy_arena_init(&call->arena, call->arena_storage, sizeof call->arena_storage);
    return call;
}

static void free_metadata(hydra_metadata *metadata) {
    if (metadata->entries.data) {
        hy_buffer_free(&metadata->entries);
    }
}

void hy_call_release(hydra_call *call) {
    if (!hy_reference_drop(&call->references)) {
        return;
    }
    hy_parcel_queue_clear(&call->outbox, call->budget);
    hy_parcel_queue_clear(&call->inbox, call->budget);
    hy_call_clear_arena(call);
    free_metadata(&call->metadata);
    free_metadata(&call->headers);
    free_metadata(&call->sent_headers);
    free_metadata(&call->trailers);
    connection *connection = call->connection;
    hydra_channel *channel = call->channel;
    recycle(call);
    hy_connection_release(connection);
    hy_channel_release(channel);
}

void hy_call_wake_watchers(hydra_call *call) {
    /* A waiter that has just found nothing holds the lock until it sleeps. */
    pthread_mutex_lock(&call->lock);
    pthread_mutex_unlock(&call->lock);
    pthread_cond_broadcast(&call->changed);
}

void hy_call_nudge(hydra_call *call) {
    if (hy_call_has(call, CALL_SETTLED)) {
        return;
    }
    if (hy_loop_is_inside(call->loop)) {
        hy_loop_defer(call->loop, &call->step);
    } else if (!(atomic_fetch_or(&call->flags, CALL_POSTED) & CALL_POSTED)) {
        hy_call_retain(call);
        hy_loop_post(call->loop, &call->nudge);
    }
}

bool hy_call_decide(hydra_call *call, const hydra_status *outcome) {
    if (atomic_fetch_or(&call->flags, CALL_ENDING) & CALL_ENDING) {
        return false;
    }
    hy_status_copy(&call->outcome, outcome);
    if (hy_call_set(call, CALL_ENDED) & CALL_HAS_CHILDREN) {
        hy_offspring_end(call);
    }
    return true;
}

void hy_call_end(hydra_call *call, const hydra_status *outcome) {
    hy_call_retain(call);
    if (hy_call_decide(call, outcome)) {
        hy_call_nudge(call);
    }
    hy_call_release(call);
}

void hy_call_await_outcome(const hydra_call *call) {
    while (!hy_call_has(call, CALL_ENDED)) {
        sched_yield();
    }
}

void hy_call_abort(hydra_call *call, hydra_code code, const char *format, ...) {
    hydra_status outcome;
    va_list arguments;
    va_start(arguments, format);
    hy_status_format(&outcome, code, format, arguments);
    va_end(arguments);
    hy_call_end(call, &outcome);
}

bool hy_call_wait(hydra_call *call, bool (*is_ready)(const hydra_call *call)) {
    bool may_wait = !hy_loop_is_driver(call->loop);
    pthread_mutex_lock(&call->lock);
    atomic_fetch_or(&call->flags, CALL_WATCHED);
    bool ready;
    while (!(ready = is_ready(call)) && may_wait) {
        pthread_cond_wait(&call->changed, &call->lock);
    }
    pthread_mutex_unlock(&call->lock);
    if (!ready) {
        hy_call_abort(call, HYDRA_FAILED_PRECONDITION,
                      "%s: cannot wait on the thread that runs the call's loop; use callbacks, or "
                      "mark the method blocking",
                      call->method_name);
    }
    return ready;
}

bool hy_call_set_listener(hydra_call *call, const hydra_listener *listener, hydra_status *status) {
    if (!listener->dispatch || listener->callbacks_size > sizeof call->callbacks) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a listener needs `dispatch`, and at most %zu bytes of callbacks",
                                sizeof call->callbacks);
    }
    call->listener = *listener;
    memset(call->callbacks, 0, sizeof call->callbacks);
    if (listener->callbacks) {
        memcpy(call->callbacks, listener->callbacks, listener->callbacks_size);
    }
    atomic_fetch_or(&call->flags, CALL_LISTENING);
    return true;
}

const char *hydra_call_method(const hydra_call *call) {
    return call->method_name;
}

int64_t hydra_call_time_left_ms(const hydra_call *call) {
    if (call->deadline_us == 0) {
        return HYDRA_UNLIMITED;
    }
    int64_t left_us = call->deadline_us - hy_now_us();
    return left_us > 0 ? (left_us + MICROSECONDS_PER_MS - 1) / MICROSECONDS_PER_MS : 1;
}
