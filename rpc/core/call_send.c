/* Sending a call's messages, and telling the sender when to pause and resume. */
#include "rpc/base/status.h"
#include "rpc/core/call.h"
#include "rpc/transport/gzip.h"

bool hy_call_check_message(const hydra_call *call, const ProtobufCMessage *message,
                           hydra_status *status) {
    bool is_client = hy_call_is_client(call);
    const ProtobufCMessageDescriptor *type =
        is_client ? call->method->request : call->method->reply;
    return (message && message->descriptor == type) ||
           hydra_status_set(status, is_client ? HYDRA_INVALID_ARGUMENT : HYDRA_INTERNAL,
                            "%s: the %s is not a %s that was set up with its __INIT macro",
                            call->method_name, is_client ? "request" : "reply", type->name);
}

static bool is_closed(const hydra_call *call) {
    unsigned over = hy_call_is_client(call) ? CALL_INPUT_ENDED : CALL_FINISHING;
    return hy_call_has(call, CALL_SEND_CLOSED | CALL_ENDING | over);
}

/* Moved aside, so that a header added too late cannot move the bytes that the session holds. */
static void prepare_stream(hydra_call *call, bool is_last) {
    if (hy_call_is_client(call)) {
        return;
    }
    if (!call->has_taken_headers) {
        call->has_taken_headers = true;
        call->sent_headers = call->headers;
        call->headers = (hydra_metadata){0};
        call->stream.metadata = hy_metadata_bytes(&call->sent_headers);
    }
    if (is_last) {
        call->stream.status = &call->result;
        call->stream.trailers = hy_metadata_bytes(&call->trailers);
    }
}

static void encode_payload(const payload *message, uint8_t *out) {
    hy_encode(message->source, out, message->size);
}

static bool write_directly(hydra_call *call, const payload *message, bool is_last) {
    if (!hy_loop_is_inside(call->loop) || !call->stream.session || call->compresses ||
        hy_call_has(call, CALL_HAS_OUTBOX)) {
        return false;
    }
    prepare_stream(call, is_last);
    return hy_retry_write(call, message, is_last);
}

static parcel *encode_parcel(hydra_call *call, const payload *message, hydra_status *status) {
    parcel *plain = hy_parcel_create(call->budget, message->size, status);
    if (plain) {
        encode_payload(message, plain->data);
    }
    if (!plain || !call->compresses || message->size > INT32_MAX) {
        return plain;
    }
    parcel *compressed = hy_gzip_compress(call->budget, hy_parcel_bytes(plain), status);
    hy_parcel_destroy(call->budget, plain);
    return compressed;
}

void hydra_call_set_compression(hydra_call *call, bool compresses) {
    call->compresses = compresses;
}

static void add_to_outbox(hydra_call *call, const payload *message) {
    hydra_status status;
    parcel *encoded = encode_parcel(call, message, &status);
    if (!encoded) {
        hy_call_end(call, &status);
        return;
    }
    if (!hy_call_is_client(call) && !(call->method->flags & HYDRA_STREAMS_REPLIES)) {
        hy_backlog_add(call, encoded->size + MESSAGE_OVERHEAD);
    }
    atomic_fetch_add(&call->queued_bytes, encoded->size + MESSAGE_OVERHEAD);
    pthread_mutex_lock(&call->lock);
    hy_parcel_queue_push(&call->outbox, encoded);
    atomic_fetch_or(&call->flags, CALL_HAS_OUTBOX);
    pthread_mutex_unlock(&call->lock);
}

/* Returns whether the message has gone already, so that the loop need not be nudged. */
static bool send_message(hydra_call *call, const ProtobufCMessage *message, bool is_last) {
    hydra_status status;
    if (!hy_call_check_message(call, message, &status)) {
        hy_call_end(call, &status);
        return false;
    }
    payload encoding = {
        .size = hy_encoded_size(message), .source = message, .write = encode_payload};
    if (write_directly(call, &encoding, is_last)) {
        return true;
    }
    add_to_outbox(call, &encoding);
    return false;
}

void hy_call_send_last(hydra_call *call, const ProtobufCMessage *message) {
    bool has_gone = message && !hy_call_has(call, CALL_ENDING) && send_message(call, message, true);
    hy_call_set(call, CALL_SEND_CLOSED);
    if (!has_gone) {
        hy_call_nudge(call);
    }
}

static hydra_send_result send_if_room(hydra_call *call, const ProtobufCMessage *message) {
    if (atomic_load(&call->queued_bytes) >= call->endpoint->send_queue_bytes) {
        /* The queue may have emptied just now, and then nothing else would make the loop look. */
        if (!(atomic_fetch_or(&call->flags, CALL_WANTS_ROOM) & CALL_WANTS_ROOM)) {
            hy_call_nudge(call);
        }
        return HYDRA_FULL;
    }
    if (!send_message(call, message, false)) {
        hy_call_nudge(call);
    }
    return hydra_call_is_cancelled(call, NULL) ? HYDRA_CLOSED : HYDRA_SENT;
}

hydra_send_result hydra_stub_send(hydra_call *call, const ProtobufCMessage *message) {
    if (!call || is_closed(call)) {
        return HYDRA_CLOSED;
    }
    hy_call_retain(call);
    hydra_send_result result = send_if_room(call, message);
    hy_call_release(call);
    return result;
}

static bool may_try_again(const hydra_call *call) {
    return !hy_call_has(call, CALL_WANTS_ROOM) || is_closed(call);
}

bool hydra_stub_send_wait(hydra_call *call, const ProtobufCMessage *message) {
    hydra_send_result result;
    while ((result = hydra_stub_send(call, message)) == HYDRA_FULL) {
        hy_call_wait(call, may_try_again);
    }
    return result == HYDRA_SENT;
}

static bool has_room(const hydra_call *call) {
    return atomic_load(&call->queued_bytes) <= call->endpoint->send_queue_bytes / 2;
}

void hy_call_on_sent(stream *stream, size_t size_bytes) {
    hydra_call *call = hy_call_of(stream);
    atomic_fetch_sub(&call->queued_bytes, size_bytes + MESSAGE_OVERHEAD);
    call->retry.handed_bytes -= size_bytes + MESSAGE_OVERHEAD;
    if (hy_call_has(call, CALL_WANTS_ROOM) && has_room(call)) {
        hy_call_nudge(call);
    }
}

/* A sender may compress before anyone knows whether the peer takes that. */
static void queue_for_peer(hydra_call *call, parcel *message) {
    if (!message->is_compressed || call->stream.may_compress) {
        hy_stream_queue(&call->stream, message);
        return;
    }
    hydra_status status;
    parcel *plain = hy_gzip_expand(call->budget, hy_parcel_bytes(message), INT32_MAX, &status);
    if (plain) {
        atomic_fetch_add(&call->queued_bytes, plain->size - message->size);
        call->retry.handed_bytes += plain->size - message->size;
        hy_stream_queue(&call->stream, plain);
    } else {
        hy_stream_reset(&call->stream, &status);
    }
    hy_parcel_destroy(call->budget, message);
}

static void empty_outbox(hydra_call *call) {
    pthread_mutex_lock(&call->lock);
    parcel_queue taken = call->outbox;
    call->outbox = (parcel_queue){0};
    atomic_fetch_and(&call->flags, ~(unsigned)CALL_HAS_OUTBOX);
    pthread_mutex_unlock(&call->lock);
    prepare_stream(call, false);
    hy_retry_keep(call, &taken);
    while (taken.first && call->stream.session) {
        queue_for_peer(call, hy_parcel_queue_pop(&taken));
    }
    hy_parcel_queue_clear(&taken, call->budget);
}

static void announce_room(hydra_call *call) {
    if (hy_call_has(call, CALL_WANTS_ROOM) && has_room(call)) {
        atomic_fetch_and(&call->flags, ~(unsigned)CALL_WANTS_ROOM);
        hy_call_wake(call);
        call->owes_writable = true;
    }
    if (call->owes_writable && hy_call_has(call, CALL_LISTENING) && !is_closed(call)) {
        call->owes_writable = false;
        hy_call_emit(call, HYDRA_EVENT_WRITABLE, NULL, NULL);
    }
}

void hy_call_push_output(hydra_call *call) {
    stream *stream = &call->stream;
    /* Read once: if the side is closed here, then its last message is in the outbox, or failed. */
    unsigned flags = atomic_load(&call->flags);
    if (!stream->session || stream->is_ending || (flags & CALL_ENDING)) {
        return;
    }
    if ((flags & CALL_SENDS_HEADERS) && !call->has_taken_headers) {
        prepare_stream(call, false);
        hy_stream_send_headers(stream);
    }
    if (flags & CALL_HAS_OUTBOX) {
        empty_outbox(call);
    }
    if (stream->session && (flags & CALL_SEND_CLOSED)) {
        prepare_stream(call, true);
        hy_stream_end(stream);
    }
    announce_room(call);
}
