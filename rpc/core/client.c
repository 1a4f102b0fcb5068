/* The calling end of a call: opening it, waiting for it and giving it up. */
#include <inttypes.h>

#include "rpc/base/bytes.h"
#include "rpc/base/clock.h"
#include "rpc/base/options.h"
#include "rpc/base/status.h"
#include "rpc/core/call.h"
#include "rpc/core/channel.h"
#include "rpc/transport/frame.h"

/* A longer timeout is as good as none, and this one cannot overflow a deadline. */
#define LONGEST_TIMEOUT_MS (INT64_MAX / 4 / MICROSECONDS_PER_MS)

static bool set_deadline(hydra_call *call, int64_t timeout_ms, hydra_status *status) {
    if (timeout_ms < HYDRA_UNLIMITED) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "timeout_ms is %" PRId64 "; give a positive number, or 0 for none",
                                timeout_ms);
    }
    if (timeout_ms > 0 && timeout_ms <= LONGEST_TIMEOUT_MS) {
        call->deadline_us = hy_now_us() + timeout_ms * MICROSECONDS_PER_MS;
        call->stream.deadline_us = call->deadline_us;
    }
    return true;
}

static bool inherit_deadline(hydra_call *call, const hydra_call *parent, hydra_status *status) {
    if (hy_call_is_client(parent)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "%s: `parent` must be a handler's call, not a client's",
                                call->method_name);
    }
    if (parent->deadline_us != 0 &&
        (call->deadline_us == 0 || parent->deadline_us < call->deadline_us)) {
        call->stream.deadline_us = call->deadline_us = parent->deadline_us;
    }
    return true;
}

/* The channel's list never changes, so a call that adds nothing to it needs no copy. */
static bool set_metadata(hydra_call *call, const hydra_metadata *own, hydra_status *status) {
    call->stream.metadata = hy_metadata_bytes(&call->channel->metadata);
    if (hy_metadata_bytes(own).size == 0) {
        return true;
    }
    bool copied = hy_metadata_extend(&call->metadata, call->stream.metadata) &&
                  hy_metadata_extend(&call->metadata, hy_metadata_bytes(own));
    call->stream.metadata = hy_metadata_bytes(&call->metadata);
    return copied || hy_status_out_of_memory(status);
}

static bool prepare(hydra_call *call, const ProtobufCMessage *request,
                    const hydra_listener *listener, const hydra_call_options *options,
                    hydra_status *status) {
    call->stream.method = hy_slice_of_text(call->method_name);
    atomic_init(&call->compresses, options->compress);
    call->stream.may_compress = options->compress;
    call->waits_for_ready =
        (options->wait_for_ready || call->channel->waits_for_ready) && !options->fail_fast;
    call->received_headers = options->headers;
    call->received_trailers = options->trailers;
    if (call->stream.method.size > LONGEST_METHOD_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a method's name may have at most %d bytes", LONGEST_METHOD_BYTES);
    }
    if (!listener && hy_loop_is_driver(call->loop)) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "%s: a blocking call cannot be made on the thread that runs its "
                                "channel's loop; use the _async form",
                                call->method_name);
    }
    bool has_one_request = !(call->method->flags & HYDRA_STREAMS_REQUESTS);
    return hy_channel_check_usable(call->channel, status) &&
           (!has_one_request || hy_call_check_message(call, request, status)) &&
           set_deadline(call, options->timeout_ms, status) &&
           (!options->parent || inherit_deadline(call, options->parent, status)) &&
           set_metadata(call, options->metadata, status) &&
           (!listener || hy_call_set_listener(call, listener, status)) &&
           hy_interceptors_start_client(&call->endpoint->client_interceptors, call, status);
}

/* Either may end the call at once, and it must be known to both before it settles. */
static void join_cancellers(hydra_call *call, const hydra_call_options *options) {
    atomic_fetch_or(&call->flags, CALL_LAUNCHING);
    if (options->canceller) {
        hy_canceller_add(options->canceller, call);
    }
    if (options->parent) {
        hy_offspring_add(options->parent, call);
    }
    atomic_fetch_and(&call->flags, ~(unsigned)CALL_LAUNCHING);
}

static void launch(hydra_call *call, const ProtobufCMessage *request,
                   const hydra_call_options *options) {
    if (options->canceller || options->parent) {
        join_cancellers(call, options);
    }
    if (hy_loop_is_inside(call->loop)) {
        hy_channel_start_call(call);
    }
    if (call->method->flags & HYDRA_STREAMS_REQUESTS) {
        hy_call_nudge(call);
    } else {
        hy_call_send_last(call, request);
    }
}

/* Returns a reference for the caller. With `has_handle` there is another, for the user. */
static hydra_call *open_call(hydra_channel *channel, const hydra_method *method,
                             const ProtobufCMessage *request, const hydra_listener *listener,
                             const hydra_call_options *given, size_t options_size, bool has_handle,
                             hydra_status *status) {
    hydra_call_options options = {0};
    if (given && !hy_options_read(&options, sizeof options, given, options_size, status)) {
        return NULL;
    }
    if (!channel) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s: the channel is NULL", method->name);
        return NULL;
    }
    hydra_call *call = hy_call_create(channel->loop, channel->endpoint);
    if (!call) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    call->channel = hy_channel_retain(channel);
    call->budget = channel->reversed ? channel->reversed->budget : &channel->endpoint->budget;
    call->method = method;
    call->method_name = method->name;
    if (!prepare(call, request, listener, &options, status)) {
        hy_call_release(call);
        return NULL;
    }
    atomic_init(&call->references, 2 + has_handle);
    launch(call, request, &options);
    return call;
}

hydra_call *hydra_stub_open(hydra_channel *channel, const hydra_method *method,
                            const ProtobufCMessage *request, const hydra_listener *listener,
                            const hydra_call_options *options, size_t options_size,
                            hydra_status *status) {
    hydra_call *call =
        open_call(channel, method, request, listener, options, options_size, true, status);
    if (call) {
        hy_call_release(call);
    }
    return call;
}

bool hydra_stub_call_async(hydra_channel *channel, const hydra_method *method,
                           const ProtobufCMessage *request, const hydra_listener *listener,
                           const hydra_call_options *options, size_t options_size,
                           hydra_status *status) {
    hydra_call *call =
        open_call(channel, method, request, listener, options, options_size, false, status);
    if (call) {
        hy_call_release(call);
    }
    return call != NULL;
}

static bool is_settled(const hydra_call *call) {
    return hy_call_has(call, CALL_SETTLED);
}

static bool has_reply_or_is_settled(const hydra_call *call) {
    return call->inbox.first || is_settled(call);
}

/* The server cannot finish while its replies are waiting for credit. */
static void drop_replies(hydra_call *call) {
    for (parcel *unread;
         hy_call_wait(call, has_reply_or_is_settled) && (unread = hy_call_take_parcel(call));) {
        hy_call_consume(call, unread);
        hy_call_nudge(call);
    }
}

static ProtobufCMessage *take_only_reply(hydra_call *call) {
    parcel *held = hy_call_take_parcel(call);
    ProtobufCMessage *reply = hy_call_decode_owned(call, held);
    hy_call_consume(call, held);
    return reply;
}

/* Waits until the call has its outcome. Returns its only reply, if that has come. */
static ProtobufCMessage *wait_for_outcome(hydra_call *call) {
    bool has_one_reply = !hy_call_receives_stream(call);
    ProtobufCMessage *reply = NULL;
    if (!has_one_reply) {
        drop_replies(call);
    }
    if (hy_call_wait(call, is_settled) && !hy_call_has(call, CALL_ENDING)) {
        if (has_one_reply && call->result.code == HYDRA_OK && call->inbox.first) {
            reply = take_only_reply(call);
        }
        hy_call_end(call, &call->result);
    }
    hy_call_await_outcome(call);
    return reply;
}

bool hydra_stub_close(hydra_call *call, ProtobufCMessage **reply, hydra_status *status) {
    if (reply) {
        *reply = NULL;
    }
    if (!call) {
        return false;
    }
    if (hy_call_has(call, CALL_LISTENING)) {
        hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                         "%s: a stream with callbacks is ended with hydra_call_destroy()",
                         call->method_name);
        hydra_call_destroy(call);
        return false;
    }
    hydra_call_close_send(call);
    ProtobufCMessage *received = wait_for_outcome(call);
    bool succeeded = call->outcome.code == HYDRA_OK;
    hy_status_copy(status, &call->outcome);
    if (succeeded && reply) {
        *reply = received;
    } else {
        hydra_message_free(received);
    }
    hy_call_release(call);
    return succeeded;
}

ProtobufCMessage *hydra_stub_call(hydra_channel *channel, const hydra_method *method,
                                  const ProtobufCMessage *request,
                                  const hydra_call_options *options, size_t options_size,
                                  hydra_status *status) {
    hydra_call *call =
        hydra_stub_open(channel, method, request, NULL, options, options_size, status);
    ProtobufCMessage *reply;
    return hydra_stub_close(call, &reply, status) ? reply : NULL;
}

void hydra_call_close_send(hydra_call *call) {
    if (call && hy_call_is_client(call) && !hy_call_has(call, CALL_SEND_CLOSED)) {
        hy_call_retain(call);
        hy_call_send_last(call, NULL);
        hy_call_release(call);
    }
}

void hydra_call_cancel(hydra_call *call) {
    if (call && !hy_call_has(call, CALL_ENDING)) {
        hy_call_abort(call, HYDRA_CANCELLED, "%s was cancelled", call->method_name);
    }
}

void hydra_call_destroy(hydra_call *call) {
    if (!call || !hy_call_is_client(call)) {
        return;
    }
    hydra_call_cancel(call);
    if (call->received_headers || call->received_trailers) {
        /* The loop may be adding to them right now, but will not once the call is over. */
        pthread_mutex_lock(&call->lock);
        pthread_mutex_unlock(&call->lock);
    }
    hy_call_release(call);
}
