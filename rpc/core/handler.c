/* The answering end of a call: admitting it, running its handler, and what the handler may do. */
#include "rpc/base/status.h"
#include "rpc/core/call.h"
#include "rpc/core/services.h"

/*
 * Cancelling frees a stream at once, but not its handler. So that opening and cancelling cannot
 * pile up work without bound, a connection may have max_streams and this many such calls.
 */
#define SPARE_ABANDONED_CALLS 1024

/* An unknown name is the peer's text, and goes into statuses and to `admit`. */
static bool name_unknown_method(hydra_call *call, slice method) {
    char *name = hy_arena_allocate(&call->arena, method.size + 1);
    if (!name) {
        return false;
    }
    for (size_t i = 0; i < method.size; i++) {
        name[i] = (char)(method.data[i] >= ' ' && method.data[i] <= '~' ? method.data[i] : '?');
    }
    name[method.size] = '\0';
    call->method_name = name;
    return true;
}

static bool describe(hydra_call *call, const call_head *head) {
    call->started_at_us = call->connection->heard_at_us;
    call->deadline_us = head->timeout_us >= 0 ? call->started_at_us + head->timeout_us : 0;
    call->route = hy_registry_find(call->endpoint->registry, head->method);
    if (call->route) {
        call->method = call->route->binding.method;
        call->method_name = call->method->name;
    }
    return (call->route || name_unknown_method(call, head->method)) &&
           hy_metadata_extend(&call->metadata, head->metadata);
}

static bool admit(hydra_call *call, hydra_status *refusal) {
    const registry *registry = call->endpoint->registry;
    if (registry && !hy_interceptors_start(&registry->interceptors, call, refusal)) {
        return false;
    }
    hy_status_clear(refusal);
    if (registry && registry->admit && !registry->admit(call, refusal, registry->context)) {
        if (refusal->code == HYDRA_OK) {
            hydra_status_set(refusal, HYDRA_PERMISSION_DENIED, "the server refuses %s",
                             call->method_name);
        }
        return false;
    }
    if (call->connection->relay && !hy_relay_admit(call->connection->relay, refusal)) {
        return false;
    }
    if (!call->route) {
        hy_registry_explain_missing(registry, call->method_name, refusal);
        return false;
    }
    return call->route->binding.invoke ||
           hydra_status_set(refusal, HYDRA_UNIMPLEMENTED, "%s is not implemented",
                            call->method_name);
}

stream *hy_handler_accept(session *session, const call_head *head, hydra_status *refusal) {
    connection *connection = CONTAINER_OF(session, struct connection, session);
    if (connection->abandoned_count >= session->ours->max_streams + SPARE_ABANDONED_CALLS) {
        hydra_status_set(refusal, HYDRA_RESOURCE_EXHAUSTED,
                         "%u cancelled calls of this connection are still running (max_streams)",
                         connection->abandoned_count);
        return NULL;
    }
    hydra_call *call = hy_call_create(connection->loop, connection->endpoint);
    if (!call) {
        hy_status_out_of_memory(refusal);
        return NULL;
    }
    call->connection = hy_connection_retain(connection);
    call->budget = connection->budget;
    if (!(describe(call, head) || hy_status_out_of_memory(refusal)) || !admit(call, refusal)) {
        hy_call_report_end(call, refusal);
        hy_call_release(call);
        return NULL;
    }
    if (connection->relay) {
        hy_relay_invite(connection->relay);
    }
    hy_call_start_deadline(call);
    if (hy_call_receives_stream(call)) {
        hy_call_nudge(call);
    }
    return &call->stream;
}

/* Returns false if the call was finished before, which a cancel's callback can race with. */
static bool claim_finish(hydra_call *call) {
    return !hy_call_is_client(call) &&
           !(atomic_fetch_or(&call->flags, CALL_FINISHING) & CALL_FINISHING);
}

static void finish(hydra_call *call, const ProtobufCMessage *reply) {
    hy_call_send_last(call, reply);
    hy_call_release(call);
}

static void invoke(hydra_call *call, const ProtobufCMessage *request) {
    const route *route = call->route;
    route->binding.invoke(call, request, route->handlers, route->state);
}

static void run_blocking(task *job) {
    hydra_call *call = CONTAINER_OF(job, hydra_call, job);
    const ProtobufCMessage *request =
        hy_call_receives_stream(call) ? NULL : hydra_stub_receive(call);
    if (hy_call_has(call, CALL_ENDING)) {
        hydra_call_fail(call, HYDRA_CANCELLED, "the call ended before its handler could start");
    } else {
        invoke(call, request);
    }
}

void hy_handler_start(hydra_call *call, const ProtobufCMessage *request) {
    call->is_started = true;
    hy_call_retain(call);
    if (!call->route->binding.blocking) {
        invoke(call, request);
        return;
    }
    hydra_status status;
    hy_task_init(&call->job, run_blocking);
    if (!hy_pool_submit(&call->endpoint->registry->pool, &call->job, &status)) {
        hydra_call_fail(call, status.code, "%s", status.message);
    }
}

void hydra_stub_reply(hydra_call *call, const ProtobufCMessage *reply) {
    if (claim_finish(call)) {
        hy_status_clear(&call->result);
        finish(call, hy_call_check_message(call, reply, &call->result) ? reply : NULL);
    }
}

void hydra_call_finish(hydra_call *call) {
    if (!claim_finish(call)) {
        return;
    }
    hy_status_clear(&call->result);
    if (!(call->method->flags & HYDRA_STREAMS_REPLIES)) {
        hydra_status_set(&call->result, HYDRA_INTERNAL, "%s: the handler finished with no reply",
                         call->method_name);
    }
    finish(call, NULL);
}

void hydra_call_fail(hydra_call *call, hydra_code code, const char *format, ...) {
    if (!claim_finish(call)) {
        return;
    }
    bool is_error = code > HYDRA_OK && code <= HYDRA_UNAUTHENTICATED;
    va_list arguments;
    va_start(arguments, format);
    hy_status_format(&call->result, is_error ? code : HYDRA_UNKNOWN, format, arguments);
    va_end(arguments);
    finish(call, NULL);
}

void hydra_stub_listen(hydra_call *call, const hydra_listener *listener) {
    hydra_status status;
    hy_call_retain(call);
    if (hy_call_has(call, CALL_LISTENING)) {
        hy_call_abort(call, HYDRA_INTERNAL, "%s: the handler listened twice", call->method_name);
    } else if (!hy_call_set_listener(call, listener, &status)) {
        hy_call_abort(call, HYDRA_INTERNAL, "%s: %s", call->method_name, status.message);
    }
    hy_call_nudge(call);
    hy_call_release(call);
}

bool hydra_call_is_cancelled(const hydra_call *call, hydra_status *reason) {
    if (!hy_call_has(call, CALL_ENDING)) {
        return false;
    }
    hy_call_await_outcome(call);
    hy_status_copy(reason, &call->outcome);
    return call->outcome.code != HYDRA_OK;
}

const hydra_metadata *hydra_call_metadata(const hydra_call *call) {
    return &call->metadata;
}

hydra_metadata *hydra_call_headers(hydra_call *call) {
    return &call->headers;
}

void hydra_call_send_headers(hydra_call *call) {
    if (!hy_call_is_client(call)) {
        hy_call_retain(call);
        hy_call_set(call, CALL_SENDS_HEADERS);
        hy_call_nudge(call);
        hy_call_release(call);
    }
}

hydra_metadata *hydra_call_trailers(hydra_call *call) {
    return &call->trailers;
}

const hydra_peer *hydra_call_peer(const hydra_call *call) {
    const connection *connection = call->connection;
    if (!connection) {
        return NULL;
    }
    return connection->relay ? &connection->relay->peer : &connection->peer;
}

bool hydra_call_set_label(hydra_call *call, uint64_t label) {
    uint64_t current = 0;
    return call->connection &&
           (atomic_compare_exchange_strong(&call->connection->label, &current, label) ||
            current == label);
}

uint64_t hydra_call_label(const hydra_call *call) {
    return call->connection ? atomic_load(&call->connection->label) : 0;
}

const hydra_service *hy_call_service_at(const hydra_call *call, size_t index) {
    return hy_registry_service_at(call->endpoint->registry, index);
}
