/* Receiving a call's messages: at once if the reader is ready, and otherwise through its inbox. */
#include "rpc/base/bytes.h"
#include "rpc/base/status.h"
#include "rpc/core/call.h"
#include "rpc/transport/gzip.h"

static void refuse(hydra_call *call, const hydra_status *fault) {
    bool is_client = hy_call_is_client(call);
    /* A bad reply is not the caller's argument. */
    bool is_servers_fault = is_client && fault->code == HYDRA_INVALID_ARGUMENT;
    hy_call_abort(call, is_servers_fault ? HYDRA_INTERNAL : fault->code, "bad %s: %s",
                  is_client ? "reply" : "request", fault->message);
}

/*
 * Decodes into `arena`, or for NULL into memory of its own. A message stays compressed until now,
 * so that what an unread stream holds is no larger than what was sent.
 */
static ProtobufCMessage *decode_into(hydra_call *call, arena *arena, slice bytes,
                                     bool is_compressed) {
    const ProtobufCMessageDescriptor *type =
        hy_call_is_client(call) ? call->method->reply : call->method->request;
    const endpoint *endpoint = call->endpoint;
    hydra_status fault;
    parcel *expanded = is_compressed
                           ? hy_gzip_expand_message(call->budget, bytes,
                                                    endpoint->settings.max_message_bytes, &fault)
                           : NULL;
    bytes = expanded ? hy_parcel_bytes(expanded) : bytes;
    ProtobufCMessage *message = NULL;
    if (expanded || !is_compressed) {
        message = arena
                      ? hy_decode(type, bytes.data, bytes.size, &endpoint->decoding, arena, &fault)
                      : hy_decode_owned(type, bytes.data, bytes.size, &endpoint->decoding, &fault);
    }
    hy_parcel_destroy(call->budget, expanded);
    call->was_compressed = is_compressed;
    if (!message) {
        refuse(call, &fault);
    }
    return message;
}

void hy_call_clear_arena(hydra_call *call) {
    hy_arena_reset(&call->arena);
    if (call->arena_charge_bytes > 0) {
        hy_budget_refund(call->budget, call->arena_charge_bytes);
        call->arena_charge_bytes = 0;
    }
}

/* A call may keep its message for long, and a compressed one cost its sender almost nothing. */
static bool charge_arena(hydra_call *call) {
    size_t size_bytes = hy_arena_heap_bytes(&call->arena);
    hydra_status status;
    if (!hy_budget_charge(call->budget, size_bytes, &status)) {
        hy_arena_reset(&call->arena);
        hy_call_end(call, &status);
        return false;
    }
    call->arena_charge_bytes = size_bytes;
    return true;
}

/* Replaces the message in the arena. Returns NULL, having ended the call, if it is bad. */
static const ProtobufCMessage *decode(hydra_call *call, slice bytes, bool is_compressed) {
    hy_call_clear_arena(call);
    const ProtobufCMessage *message = decode_into(call, &call->arena, bytes, is_compressed);
    if (!message || (is_compressed && !charge_arena(call))) {
        return NULL;
    }
    const registry *registry = hy_call_is_client(call) ? NULL : call->endpoint->registry;
    if (registry && registry->inspect) {
        registry->inspect(call, message, registry->context);
    }
    return message;
}

ProtobufCMessage *hy_call_decode_owned(hydra_call *call, const parcel *held) {
    return decode_into(call, NULL, hy_parcel_bytes(held), held->is_compressed);
}

bool hydra_call_was_compressed(const hydra_call *call) {
    return call->was_compressed;
}

static bool is_listener_ready(const hydra_call *call) {
    unsigned relevant = CALL_LISTENING | CALL_PAUSED | CALL_ENDING | CALL_FINISHING;
    return (atomic_load(&call->flags) & relevant) == CALL_LISTENING;
}

static bool takes_message_now(const hydra_call *call) {
    return is_listener_ready(call) && call->listener.takes_messages;
}

static void deliver(hydra_call *call, slice bytes, bool is_compressed) {
    const ProtobufCMessage *message = decode(call, bytes, is_compressed);
    if (message) {
        hy_call_emit(call, HYDRA_EVENT_MESSAGE, message, NULL);
    }
    hy_call_clear_arena(call);
}

/* Takes `*owner` if there is one, and otherwise copies the bytes. */
static bool hold(hydra_call *call, slice bytes, parcel **owner) {
    parcel *held = *owner;
    *owner = NULL;
    if (!held) {
        hydra_status status;
        if (!(held = hy_parcel_create(call->budget, bytes.size, &status))) {
            hy_call_end(call, &status);
            return false;
        }
        hy_put_bytes(held->data, bytes.data, bytes.size);
    }
    held->is_compressed = call->stream.message_is_compressed;
    pthread_mutex_lock(&call->lock);
    hy_parcel_queue_push(&call->inbox, held);
    pthread_mutex_unlock(&call->lock);
    return true;
}

static bool receive_from_stream(hydra_call *call, slice bytes, parcel **owner) {
    if (call->stream.held_bytes == 0 && takes_message_now(call)) {
        deliver(call, bytes, call->stream.message_is_compressed);
        return false;
    }
    bool is_held = hold(call, bytes, owner);
    hy_call_wake(call);
    return is_held;
}

static bool receive_only_reply(hydra_call *call, slice bytes, parcel **owner) {
    if (!hy_call_has(call, CALL_LISTENING)) {
        return hold(call, bytes, owner);
    }
    call->only_reply = decode(call, bytes, call->stream.message_is_compressed);
    return false;
}

static void start_with_request(hydra_call *call, slice bytes, bool is_compressed) {
    const ProtobufCMessage *request = decode(call, bytes, is_compressed);
    if (request) {
        hy_handler_start(call, request);
    }
}

void hy_call_start_with_held_request(hydra_call *call) {
    if (call->route->binding.blocking) {
        hy_handler_start(call, NULL);
        return;
    }
    parcel *held = hy_call_take_parcel(call);
    start_with_request(call, hy_parcel_bytes(held), held->is_compressed);
    hy_call_consume(call, held);
}

static bool receive_only_request(hydra_call *call, slice bytes, parcel **owner) {
    bool is_postponed = hy_backlog_postpones(call);
    if (!is_postponed && !call->route->binding.blocking) {
        start_with_request(call, bytes, call->stream.message_is_compressed);
        return false;
    }
    bool is_held = hold(call, bytes, owner);
    if (is_held && !is_postponed) {
        hy_call_start_with_held_request(call);
    }
    return is_held;
}

static bool receive(hydra_call *call, slice bytes, parcel **owner) {
    bool is_client = hy_call_is_client(call);
    bool is_first = !call->has_message;
    call->has_message = true;
    if (hy_call_has(call, CALL_ENDING | CALL_FINISHING)) {
        return false;
    }
    if (is_first && hy_call_receives_stream(call)) {
        hy_retry_forgo(call);
    }
    if (hy_call_receives_stream(call)) {
        return receive_from_stream(call, bytes, owner);
    }
    if (!is_first) {
        hy_call_abort(call, HYDRA_INTERNAL, "%s has one %s, but a second came", call->method_name,
                      is_client ? "reply" : "request");
        return false;
    }
    return is_client ? receive_only_reply(call, bytes, owner)
                     : receive_only_request(call, bytes, owner);
}

bool hy_call_on_message(stream *stream, slice bytes, parcel *owner) {
    hydra_call *call = hy_call_of(stream);
    bool is_held = receive(call, bytes, &owner);
    hy_parcel_destroy(call->budget, owner);
    return is_held;
}

void hy_call_keep_metadata(hydra_call *call, hydra_metadata *list, slice metadata) {
    if (!list) {
        return;
    }
    pthread_mutex_lock(&call->lock);
    bool is_lost = !hy_call_has(call, CALL_ENDING) && !hy_metadata_extend(list, metadata);
    pthread_mutex_unlock(&call->lock);
    if (is_lost) {
        hy_call_abort(call, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
}

void hy_call_on_headers(stream *stream, slice metadata) {
    hydra_call *call = hy_call_of(stream);
    if (call->received_headers && metadata.size > 0) {
        hy_retry_forgo(call);
    }
    hy_call_keep_metadata(call, call->received_headers, metadata);
    if (call->carrier->events->headers) {
        call->carrier->events->headers(call->carrier);
    }
}

void hy_call_on_ended(stream *stream) {
    hydra_call *call = hy_call_of(stream);
    hy_call_set(call, CALL_INPUT_ENDED);
    if (hy_call_receives_stream(call)) {
        hy_call_nudge(call);
    } else if (!call->has_message) {
        hy_call_abort(call, HYDRA_INTERNAL, "%s has one request, but none came", call->method_name);
    }
}

parcel *hy_call_take_parcel(hydra_call *call) {
    pthread_mutex_lock(&call->lock);
    parcel *taken = hy_parcel_queue_pop(&call->inbox);
    pthread_mutex_unlock(&call->lock);
    return taken;
}

void hy_call_consume(hydra_call *call, parcel *message) {
    atomic_fetch_add(&call->consumed_bytes, message->size + MESSAGE_OVERHEAD);
    hy_parcel_destroy(call->budget, message);
}

static void return_credit(hydra_call *call) {
    size_t consumed_bytes = atomic_exchange(&call->consumed_bytes, 0);
    if (consumed_bytes > 0) {
        hy_stream_release(&call->stream, consumed_bytes);
    }
}

void hy_call_pull_input(hydra_call *call) {
    if (!hy_call_receives_stream(call)) {
        return;
    }
    if (call->stream.held_bytes > 0) {
        for (parcel *held; takes_message_now(call) && (held = hy_call_take_parcel(call));) {
            deliver(call, hy_parcel_bytes(held), held->is_compressed);
            hy_call_consume(call, held);
        }
        return_credit(call);
    }
    if (!hy_call_is_client(call) && hy_call_has(call, CALL_INPUT_ENDED) && !call->has_told_end &&
        is_listener_ready(call) &&
        (call->stream.held_bytes == 0 || !call->listener.takes_messages)) {
        call->has_told_end = true;
        hy_call_emit(call, HYDRA_EVENT_END, NULL, NULL);
    }
}

static bool has_input_or_end(const hydra_call *call) {
    return call->inbox.first || hy_call_has(call, CALL_INPUT_ENDED | CALL_ENDED);
}

const ProtobufCMessage *hydra_stub_receive(hydra_call *call) {
    if (!call || !hy_call_wait(call, has_input_or_end) || hy_call_has(call, CALL_ENDING)) {
        return NULL;
    }
    parcel *held = hy_call_take_parcel(call);
    if (!held) {
        return NULL;
    }
    const ProtobufCMessage *message = decode(call, hy_parcel_bytes(held), held->is_compressed);
    hy_call_consume(call, held);
    if (!hy_call_has(call, CALL_INPUT_ENDED)) {
        hy_call_nudge(call);
    }
    return message;
}

void hydra_call_pause(hydra_call *call) {
    atomic_fetch_or(&call->flags, CALL_PAUSED);
}

void hydra_call_resume(hydra_call *call) {
    hy_call_retain(call);
    if (atomic_fetch_and(&call->flags, ~(unsigned)CALL_PAUSED) & CALL_PAUSED) {
        hy_call_nudge(call);
    }
    hy_call_release(call);
}
