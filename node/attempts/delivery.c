/* The NodeTasks service: the calls by which the manager starts, follows and releases attempts. */
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "node/attempts/attempt.h"
#include "node/borrowed.h"
#include "node/ranks/crew.h"

typedef struct delivery {
    attempt *attempt; /* NULL once the call is finished */
    hydra_v1_node_tasks_run_attempt_call *call;
    bool is_full;
} delivery;

static void end_delivery(attempt *attempt, hydra_code code, const char *reason) {
    delivery *delivery = attempt->delivery;
    if (!delivery) {
        return;
    }
    attempt->delivery = NULL;
    delivery->attempt = NULL;
    if (code == HYDRA_OK) {
        hydra_call_finish(delivery->call->base);
    } else {
        hydra_call_fail(delivery->call->base, code, "%s", reason);
    }
}

/* Returns whether there may be more to send now. */
static bool send_progress(attempt *attempt) {
    uint8_t buffer[OUTPUT_CHUNK_BYTES];
    Hydra__V1__AttemptProgress progress = HYDRA__V1__ATTEMPT_PROGRESS__INIT;
    ProtobufCBinaryData *pieces[] = {&progress.output, &progress.error_output, &progress.files};
    size_t used_bytes = 0;
    bool is_all = true;
    for (int i = 0; i < ATTEMPT_STREAM_COUNT; i++) {
        hydra_status status;
        *pieces[i] = (ProtobufCBinaryData){sizeof buffer - used_bytes, buffer + used_bytes};
        if (!spool_read(&attempt->spools[i], attempt->sent_bytes[i], pieces[i], &status)) {
            end_delivery(attempt, HYDRA_DATA_LOSS, status.message);
            return false;
        }
        used_bytes += pieces[i]->len;
        is_all &= attempt->sent_bytes[i] + (int64_t)pieces[i]->len == attempt->spools[i].size_bytes;
    }
    if (is_all && attempt->outcome && borrowing_may_tell(attempt->node->borrowing, attempt)) {
        progress.outcome = attempt->outcome;
        progress.traffic = attempt->traffic;
    }
    if (used_bytes == 0 && !progress.outcome) {
        return false;
    }
    if (hydra_v1_node_tasks_run_attempt_send(attempt->delivery->call, &progress) != HYDRA_SENT) {
        attempt->delivery->is_full = true;
        return false;
    }
    for (int i = 0; i < ATTEMPT_STREAM_COUNT; i++) {
        capture_set_sent(attempt, i, attempt->sent_bytes[i] + (int64_t)pieces[i]->len);
        spool_trim(&attempt->spools[i], attempt->sent_bytes[i]);
    }
    if (progress.outcome) {
        end_delivery(attempt, HYDRA_OK, "");
    }
    return !is_all;
}

void delivery_pump(attempt *attempt) {
    while (attempt->delivery && !attempt->delivery->is_full && send_progress(attempt)) {
    }
    capture_regulate(attempt);
}

static void on_writable(hydra_v1_node_tasks_run_attempt_call *call, void *context) {
    (void)call;
    delivery *delivery = context;
    delivery->is_full = false;
    if (delivery->attempt) {
        delivery_pump(delivery->attempt);
    }
}

static void on_cancelled(hydra_v1_node_tasks_run_attempt_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    attempt *attempt = ((delivery *)context)->attempt;
    if (attempt) {
        end_delivery(attempt, reason->code, reason->message);
        capture_regulate(attempt);
    }
}

static void on_done(hydra_v1_node_tasks_run_attempt_call *call, void *context) {
    (void)call;
    free(context);
}

static int64_t offset_of(const Hydra__V1__RunAttemptRequest *request, size_t stream) {
    return stream < request->n_offsets_bytes ? request->offsets_bytes[stream] : 0;
}

static bool has_output_from(const attempt *attempt, const Hydra__V1__RunAttemptRequest *request) {
    for (size_t i = 0; i < ATTEMPT_STREAM_COUNT; i++) {
        const spool *spool = &attempt->spools[i];
        if (offset_of(request, i) < spool->first_byte ||
            offset_of(request, i) > spool->size_bytes) {
            return false;
        }
    }
    return true;
}

static void begin_delivery(attempt *attempt, hydra_v1_node_tasks_run_attempt_call *call,
                           const Hydra__V1__RunAttemptRequest *request) {
    static const hydra_v1_node_tasks_run_attempt_events events = {
        .writable = on_writable, .cancelled = on_cancelled, .done = on_done};
    end_delivery(attempt, HYDRA_CANCELLED, "another call has taken the attempt up");
    attempt->delivery = allocate(1, sizeof *attempt->delivery);
    *attempt->delivery = (delivery){.attempt = attempt, .call = call};
    hydra_v1_node_tasks_run_attempt_listen(call, &events, attempt->delivery);
    for (int i = 0; i < ATTEMPT_STREAM_COUNT; i++) {
        capture_set_sent(attempt, i, offset_of(request, (size_t)i));
    }
}

static void run_attempt(hydra_v1_node_tasks_run_attempt_call *call,
                        const Hydra__V1__RunAttemptRequest *request, void *state) {
    node *node = state;
    if (node->is_stopping) {
        hydra_call_fail(call->base, HYDRA_ABORTED, "the node is stopping");
        return;
    }
    attempt *attempt = request->key ? attempts_find(node, request->key->id) : NULL;
    bool is_new = !attempt && request->key && request->assignment;
    attempt = is_new ? attempt_create(node, request->key) : attempt;
    if (!attempt) {
        hydra_call_fail(call->base, HYDRA_NOT_FOUND, "the node holds no such attempt");
    } else if (!has_output_from(attempt, request)) {
        hydra_call_fail(call->base, HYDRA_OUT_OF_RANGE, "the node no longer has that output");
    } else {
        begin_delivery(attempt, call, request);
        if (is_new) {
            attempt_start(attempt, request->assignment);
        } else {
            delivery_pump(attempt);
        }
        if (attempt->guest) {
            guest_control_note_manager(attempt->guest, call->base);
        }
    }
}

static void save_guest(hydra_v1_node_tasks_save_guest_call *call,
                       const Hydra__V1__SaveGuestRequest *request, void *state) {
    const attempt *attempt = attempts_find(state, request->attempt_id);
    if (!attempt) {
        hydra_call_fail(call->base, HYDRA_NOT_FOUND, "the node holds no such attempt");
    } else if (attempt->guest) {
        guest_control_save(attempt->guest, call);
    } else if (attempt->outcome) {
        Hydra__V1__SaveGuestResponse reply = HYDRA__V1__SAVE_GUEST_RESPONSE__INIT;
        hydra_v1_node_tasks_save_guest_reply(call, &reply);
    } else {
        hydra_call_fail(call->base, HYDRA_FAILED_PRECONDITION, "the attempt has no guest");
    }
}

static void end_gang(hydra_v1_node_tasks_end_gang_call *call,
                     const Hydra__V1__EndGangRequest *request, void *state) {
    if (!((node *)state)->is_stopping) {
        crews_end(state, request->gang_id, request->reason);
    }
    Hydra__V1__EndGangResponse reply = HYDRA__V1__END_GANG_RESPONSE__INIT;
    hydra_v1_node_tasks_end_gang_reply(call, &reply);
}

static void release_attempts(hydra_v1_node_tasks_release_attempts_call *call,
                             const Hydra__V1__ReleaseAttemptsRequest *request, void *state) {
    for (size_t i = 0; i < request->n_ids; i++) {
        attempt *released = attempts_find(state, request->ids[i]);
        if (released) {
            end_delivery(released, HYDRA_CANCELLED, "the attempt was released");
            attempt_destroy(released);
        }
    }
    Hydra__V1__ReleaseAttemptsResponse reply = HYDRA__V1__RELEASE_ATTEMPTS_RESPONSE__INIT;
    hydra_v1_node_tasks_release_attempts_reply(call, &reply);
}

void deliveries_serve(node *node) {
    static const hydra_v1_node_tasks_handlers handlers = {
        .run_attempt = run_attempt,
        .save_guest = save_guest,
        .end_gang = end_gang,
        .release_attempts = release_attempts,
    };
    hydra_v1_node_tasks_serve(node->server, &handlers, node);
}

void deliveries_stop(node *node) {
    node->is_stopping = true;
    crews_stop(node);
    for (attempt *each = TAILQ_FIRST(&node->attempts), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        end_delivery(each, HYDRA_ABORTED, "the node is stopping");
        attempt_destroy(each);
    }
    event_destroy(node->capture_timer);
    node->capture_timer = NULL;
    if (node->loop.rpc) {
        /* So that the news leaves before the connection ends. */
        hydra_loop_dispatch(node->loop.rpc);
    }
}
