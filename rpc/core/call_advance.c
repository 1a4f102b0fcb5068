/* A call's progress on its loop, from the user's flags and the stream's events to its end. */
#include "rpc/base/status.h"
#include "rpc/core/call.h"
#include "rpc/core/channel.h"

void hy_call_emit(hydra_call *call, hydra_event_type type, const ProtobufCMessage *message,
                  const hydra_status *status) {
    call->listener.dispatch(call, &(hydra_event){type, message, status}, call->callbacks,
                            call->listener.context);
}

static const char *explain_delay(const hydra_call *call) {
    if (hy_timer_is_running(&call->retry.pause)) {
        return " before it could be repeated";
    }
    if (!call->stream.session) {
        return " before a server was reached";
    }
    return hy_stream_waits_to_open(&call->stream)
               ? " while it waited under the server's max_streams"
               : "";
}

static void on_deadline(timer *deadline) {
    hydra_call *call = CONTAINER_OF(deadline, hydra_call, deadline);
    bool is_unconnected = hy_call_is_client(call) && !call->stream.session;
    const char *cause = is_unconnected ? call->channel->dial_failure.message : "";
    hy_call_abort(call, HYDRA_DEADLINE_EXCEEDED, "%s: the deadline passed%s%s%s", call->method_name,
                  explain_delay(call), cause[0] ? ": " : "", cause);
}

void hy_call_start_deadline(hydra_call *call) {
    if (call->deadline_us != 0) {
        call->deadline.expired = on_deadline;
        hy_timer_start(call->loop, &call->deadline, call->deadline_us);
    }
}

/* The server's status waits in `result` until the replies before it have been read. */
static void take_result(hydra_call *call, const hydra_status *status, slice trailers) {
    hy_status_copy(&call->result, status);
    if (status->code == HYDRA_OK && !hy_call_receives_stream(call) && !call->has_message) {
        hydra_status_set(&call->result, HYDRA_INTERNAL, "%s: the server sent no reply",
                         call->method_name);
    }
    hy_call_keep_metadata(call, call->received_trailers, trailers);
    /* Whoever waits for the result waits for the call to settle too, and is woken then. */
    atomic_fetch_or(&call->flags, CALL_INPUT_ENDED);
}

void hy_call_on_closed(stream *stream, const hydra_status *status, slice trailers) {
    hydra_call *call = hy_call_of(stream);
    if (hy_call_is_client(call)) {
        call->carrier->carried_count--;
        if (hy_retry_on_closed(call, status)) {
            return;
        }
    }
    call->is_detached = true;
    hy_timer_stop(call->loop, &call->deadline);
    if (hy_call_is_client(call)) {
        take_result(call, status, trailers);
    } else if (status) {
        hy_call_end(call, status);
        call->is_abandoned = call->is_started;
        call->connection->abandoned_count += call->is_abandoned;
    } else {
        call->connection->answered_at_us = 0;
    }
    hy_loop_defer(call->loop, &call->step);
}

static void detach(hydra_call *call) {
    if (call->stream.session) {
        hy_stream_reset(&call->stream, &call->outcome);
    }
    call->is_detached = true;
}

static void settle(hydra_call *call, const hydra_status *status) {
    hy_timer_stop(call->loop, &call->deadline);
    hy_list_remove(&call->step.link);
    hy_list_remove(&call->queue_link);
    hy_retry_forgo(call);
    if (call->parent) {
        hy_offspring_remove(call);
    }
    if (call->canceller) {
        hy_canceller_remove(call);
    }
    if (call->is_abandoned) {
        call->connection->abandoned_count--;
    }
    if (call->backlog_bytes > 0) {
        hy_backlog_remove(call);
    }
    hy_call_report_end(call, hy_call_has(call, CALL_ENDED) ? &call->outcome : status);
    if (hy_call_set(call, CALL_SETTLED) & CALL_LISTENING) {
        hy_call_emit(call, HYDRA_EVENT_DONE, status->code == HYDRA_OK ? call->only_reply : NULL,
                     status);
    }
    hy_call_release(call);
}

static void conclude_client(hydra_call *call) {
    if (!call->is_detached) {
        return;
    }
    if (!hy_call_has(call, CALL_LISTENING)) {
        /* The user's thread reads what is left, and picks the outcome. */
        settle(call, &call->result);
        return;
    }
    if (hy_call_has(call, CALL_INPUT_ENDED) &&
        (call->stream.held_bytes == 0 || !call->listener.takes_messages)) {
        hy_call_decide(call, &call->result);
    }
    if (hy_call_has(call, CALL_ENDED)) {
        settle(call, &call->outcome);
    }
}

static void conclude_handler(hydra_call *call) {
    unsigned flags = atomic_load(&call->flags);
    if ((flags & (CALL_ENDED | CALL_LISTENING | CALL_FINISHING)) == (CALL_ENDED | CALL_LISTENING) &&
        !call->has_told_cancel) {
        call->has_told_cancel = true;
        hy_call_emit(call, HYDRA_EVENT_CANCELLED, NULL, &call->outcome);
    }
    if (call->is_detached && (!call->is_started || hy_call_has(call, CALL_SEND_CLOSED))) {
        bool has_outcome = hy_call_has(call, CALL_ENDED) || !call->is_started;
        settle(call, has_outcome ? &call->outcome : &call->result);
    }
}

static void start(hydra_call *call) {
    if (hy_call_is_client(call)) {
        hy_channel_start_call(call);
    } else if (hy_call_receives_stream(call) && !hy_call_has(call, CALL_ENDING)) {
        hy_handler_start(call, NULL);
    }
}

void hy_call_advance(hydra_call *call) {
    if (hy_call_has(call, CALL_SETTLED | CALL_LAUNCHING)) {
        return;
    }
    if (!call->is_started) {
        start(call);
    }
    if (!hy_call_has(call, CALL_ENDING)) {
        hy_call_push_output(call);
        hy_call_pull_input(call);
    }
    if (hy_call_has(call, CALL_ENDED)) {
        detach(call);
    }
    if (hy_call_is_client(call)) {
        conclude_client(call);
    } else {
        conclude_handler(call);
    }
}
