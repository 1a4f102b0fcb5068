#include "tests/rpc/core/probe_service.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static uint8_t pattern_bytes[32 << 20];

ProtobufCBinaryData pattern(size_t size_bytes) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static size_t filled;
    pthread_mutex_lock(&lock);
    for (; filled < size_bytes; filled++) {
        pattern_bytes[filled] = (uint8_t)(filled * 7 + filled / 255);
    }
    pthread_mutex_unlock(&lock);
    return (ProtobufCBinaryData){size_bytes, pattern_bytes};
}

bool is_pattern(ProtobufCBinaryData data, size_t size_bytes) {
    return data.len == size_bytes &&
           (size_bytes == 0 || !memcmp(data.data, pattern(size_bytes).data, size_bytes));
}

/*
 * Reflects the metadata as headers and trailers. A text of "fail" makes `number` the status, and
 * one of "grow" makes it the size of the reply.
 */
static void echo(probe_probe_echo_call *call, const Probe__Blob *request, void *state) {
    (void)state;
    for (hydra_metadata_entry entry = {0};
         hydra_metadata_next(hydra_call_metadata(call->base), &entry);) {
        hydra_metadata_add_bytes(hydra_call_headers(call->base), entry.key, entry.value,
                                 entry.size_bytes);
        hydra_metadata_add_bytes(hydra_call_trailers(call->base), entry.key, entry.value,
                                 entry.size_bytes);
    }
    if (!strcmp(request->text, "fail")) {
        hydra_call_fail(call->base, (hydra_code)request->number, "as asked ✓");
    } else if (!strcmp(request->text, "grow")) {
        Probe__Blob reply = PROBE__BLOB__INIT;
        reply.data = pattern(request->number);
        probe_probe_echo_reply(call, &reply);
    } else {
        probe_probe_echo_reply(call, request);
    }
}

static void keep(probe_state *state, hydra_call *call) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    state->parked[state->parked_count] = call;
    state->parked_count++;
    pthread_mutex_unlock(&lock);
}

static void count_cancel(probe_state *state, const hydra_status *reason) {
    state->cancelled_code = (int)reason->code;
    state->cancelled_count++;
}

static void on_park_cancelled(probe_probe_park_call *call, const hydra_status *reason,
                              void *state) {
    (void)call;
    count_cancel(state, reason);
}

static void on_park_done(probe_probe_park_call *call, void *state) {
    (void)call;
    ((probe_state *)state)->done_count++;
}

static void park(probe_probe_park_call *call, const Probe__Blob *request, void *state) {
    probe_probe_park_listen(call, &(probe_probe_park_events){on_park_cancelled, on_park_done},
                            state);
    ((probe_state *)state)->last_parked_request = request;
    keep(state, call->base);
}

static void ignore(probe_probe_ignore_call *call, void *state) {
    keep(state, call->base);
}

/* What Spray and Chat keep for a call. */
typedef struct progress {
    probe_state *state;
    const Probe__Order *order;
    uint64_t sent_count;
    Probe__Blob *unsent;
} progress;

static progress *start_progress(probe_state *state) {
    progress *started = calloc(1, sizeof *started);
    if (!started) {
        abort();
    }
    started->state = state;
    return started;
}

static void end_progress(progress *ended) {
    ended->state->done_count++;
    hydra_message_free(ended->unsent);
    free(ended);
}

static void spray_more(probe_probe_spray_call *call, void *context) {
    progress *spray = context;
    Probe__Blob blob = PROBE__BLOB__INIT;
    blob.data = pattern(spray->order->size);
    for (; spray->sent_count < spray->order->count; spray->sent_count++) {
        blob.number = spray->sent_count;
        hydra_send_result result = probe_probe_spray_send(call, &blob);
        if (result != HYDRA_SENT) {
            spray->state->full_count += result == HYDRA_FULL;
            return;
        }
        spray->state->sprayed_count++;
    }
    if (spray->order->code == HYDRA_OK) {
        hydra_call_finish(call->base);
    } else {
        hydra_call_fail(call->base, (hydra_code)spray->order->code, "as ordered");
    }
}

static void on_spray_cancelled(probe_probe_spray_call *call, const hydra_status *reason,
                               void *context) {
    count_cancel(((progress *)context)->state, reason);
    hydra_call_finish(call->base);
}

static void on_spray_done(probe_probe_spray_call *call, void *context) {
    (void)call;
    end_progress(context);
}

static void spray(probe_probe_spray_call *call, const Probe__Order *order, void *state) {
    progress *spray = start_progress(state);
    spray->order = order;
    probe_probe_spray_listen(
        call, &(probe_probe_spray_events){spray_more, on_spray_cancelled, on_spray_done}, spray);
    spray_more(call, spray);
}

/* Echoes, and stops reading while it cannot write. */
static void on_chat_message(probe_probe_chat_call *call, const Probe__Blob *blob, void *context) {
    progress *chat = context;
    if (probe_probe_chat_send(call, blob) == HYDRA_FULL) {
        chat->state->full_count++;
        chat->unsent = hydra_message_copy(&blob->base, NULL);
        hydra_call_pause(call->base);
    }
}

static void on_chat_writable(probe_probe_chat_call *call, void *context) {
    progress *chat = context;
    if (probe_probe_chat_send(call, chat->unsent) == HYDRA_SENT) {
        hydra_message_free(chat->unsent);
        chat->unsent = NULL;
        hydra_call_resume(call->base);
    }
}

static void on_chat_end(probe_probe_chat_call *call, void *context) {
    (void)context;
    hydra_call_finish(call->base);
}

static void on_chat_cancelled(probe_probe_chat_call *call, const hydra_status *reason,
                              void *context) {
    count_cancel(((progress *)context)->state, reason);
    hydra_call_finish(call->base);
}

static void on_chat_done(probe_probe_chat_call *call, void *context) {
    (void)call;
    end_progress(context);
}

static void chat(probe_probe_chat_call *call, void *state) {
    probe_probe_chat_events events = {
        .message = on_chat_message,
        .end = on_chat_end,
        .writable = on_chat_writable,
        .cancelled = on_chat_cancelled,
        .done = on_chat_done,
    };
    probe_probe_chat_listen(call, &events, start_progress(state));
}

/* Replies with the sum of the numbers. */
static void gather(probe_probe_gather_call *call, void *state) {
    (void)state;
    Probe__Blob sum = PROBE__BLOB__INIT;
    for (const Probe__Blob *blob; (blob = probe_probe_gather_receive(call));) {
        sum.number += blob->number;
    }
    probe_probe_gather_reply(call, &sum);
}

static void blocking_echo(probe_probe_blocking_echo_call *call, const Probe__Blob *request,
                          void *state) {
    (void)state;
    probe_probe_blocking_echo_reply(call, request);
}

static void blocking_chat(probe_probe_blocking_chat_call *call, void *state_pointer) {
    probe_state *state = state_pointer;
    state->blocking_count++;
    for (const Probe__Blob *blob; (blob = probe_probe_blocking_chat_receive(call));) {
        probe_probe_blocking_chat_send_wait(call, blob);
    }
    hydra_status reason;
    if (hydra_call_is_cancelled(call->base, &reason)) {
        count_cancel(state, &reason);
    }
    state->blocking_count--;
    hydra_call_finish(call->base);
}

void serve_probe(hydra_server *server, probe_state *state) {
    probe_probe_handlers handlers = {
        .echo = echo,
        .park = park,
        .spray = spray,
        .chat = chat,
        .gather = gather,
        .ignore = ignore,
        .blocking_echo = blocking_echo,
        .blocking_chat = blocking_chat,
        .blocking = {.gather = true, .blocking_echo = true, .blocking_chat = true},
    };
    probe_probe_serve(server, &handlers, state);
}
