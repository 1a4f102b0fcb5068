/* The session as a whole, whichever its protocol: starting, going away and failing. */
#include <stdlib.h>

#include "rpc/base/bytes.h"
#include "rpc/base/status.h"
#include "rpc/transport/session_private.h"

/*
 * The answers to one read leave together. Were it to take all that has come, the two ends would
 * work on one great batch in turn, each idle while the other has it.
 */
#define MESSAGES_PER_READ 64
#define SMALLEST_READ_BYTES ((size_t)24 * 1024)

/* What holds for a setting that the peer leaves out. */
static const session_settings default_settings = {
    .window_bytes = 256 * 1024,
    .max_chunk_bytes = 64 * 1024,
    .max_message_bytes = 16 * 1024 * 1024,
    .max_metadata_bytes = 16 * 1024,
    .max_streams = 1024,
};

void hy_session_announce_output(session *session) {
    if (!session->has_announced_output) {
        session->has_announced_output = true;
        session->events->has_output(session);
    }
}

static void init(session *session, const session_events *events, const session_settings *settings,
                 budget *budget, bool is_dialer) {
    *session = (struct session){
        .events = events,
        .ours = settings,
        .theirs = default_settings,
        .budget = budget,
        .is_dialer = is_dialer,
    };
    hy_list_init(&session->streams);
    hy_list_init(&session->unopened);
    hy_list_init(&session->small);
    hy_list_init(&session->bulk);
    hy_list_init(&session->waiting);
}

void hy_session_init(session *session, const session_events *events,
                     const session_settings *settings, budget *budget, bool is_dialer) {
    init(session, events, settings, budget, is_dialer);
    hy_framed_start(session);
}

void hy_session_init_grpc(session *session, const session_events *events,
                          const session_settings *settings, budget *budget, const char *authority,
                          bool is_encrypted) {
    init(session, events, settings, budget, true);
    hy_grpc_start(session, authority, is_encrypted);
}

void hy_session_destroy(session *session) {
    if (session->protocol->destroy) {
        session->protocol->destroy(session);
    }
    hy_buffer_free(&session->output);
    hy_buffer_free(&session->input);
    free(session->buckets);
    free(session->failure);
}

void hy_session_receive(session *session, slice bytes) {
    if (session->state != SESSION_FAILED) {
        session->protocol->receive(session, bytes);
    }
}

size_t hy_session_read_size(const session *session) {
    size_t message_bytes = session->latest_message_bytes;
    /* The less of a large message comes with its start, the more can land where it belongs. */
    bool expects_large_start = message_bytes > session->ours->window_bytes && !session->http2 &&
                               session->reservation_count == 0 && session->chunk.left_bytes == 0;
    if (expects_large_start || message_bytes < SMALLEST_READ_BYTES / MESSAGES_PER_READ) {
        return SMALLEST_READ_BYTES;
    }
    return hy_min(message_bytes, SIZE_MAX / MESSAGES_PER_READ) * MESSAGES_PER_READ;
}

void hy_session_fill(session *session) {
    session->has_announced_output = true; /* the caller is about to send it */
    session->protocol->fill(session);
    if (session->drains_when_idle && hy_list_is_empty(&session->streams)) {
        hy_session_drain(session, "the connection is no longer needed");
        session->protocol->fill(session);
    }
    session->has_announced_output = false;
}

loan hy_session_fill_lending(session *session) {
    loan made = {0};
    session->loan = &made;
    hy_session_fill(session);
    session->loan = NULL;
    return made;
}

/* The output has had room for the loan since that was made. */
void hy_session_end_loan(session *session, const loan *loan, size_t sent_bytes) {
    size_t own_bytes = hy_min(sent_bytes, session->output.size);
    hy_buffer_drop(&session->output, own_bytes);
    if (loan->bytes.size > 0) {
        slice unsent = loan->bytes;
        hy_slice_take(&unsent, sent_bytes - own_bytes);
        hy_buffer_append(&session->output, unsent.data, unsent.size);
        hy_parcel_destroy(session->budget, loan->spent);
    }
}

bool hy_session_awaits_rest(const session *session) {
    for (list *link = session->streams.next; link != &session->streams; link = link->next) {
        const stream *each = CONTAINER_OF(link, stream, link);
        if ((each->partial || each->prefix_size > 0) && each->receive_window > 0) {
            return true;
        }
    }
    return session->protocol->is_inside_frame(session);
}

void hy_session_ping(session *session) {
    session->protocol->ping(session);
}

/* Whether the peer will never answer the call: it is unopened, or comes after `last_id`. */
static bool is_unstarted(list *link, uint64_t last_id) {
    const stream *stream = CONTAINER_OF(link, struct stream, link);
    return stream->is_ours && (stream->id == 0 || stream->id > last_id);
}

static void move_unstarted_to_front(list *streams, uint64_t last_id) {
    list others;
    hy_list_init(&others);
    for (list *link = streams->next, *next; link != streams; link = next) {
        next = link->next;
        if (!is_unstarted(link, last_id)) {
            hy_list_remove(link);
            hy_list_append(&others, link);
        }
    }
    for (list *link; (link = hy_list_pop(&others));) {
        hy_list_append(streams, link);
    }
}

static void begin_draining(session *session, uint64_t last_id, slice reason) {
    session->state = SESSION_DRAINING;
    hydra_status status;
    hy_status_set_untrusted(&status, HYDRA_UNAVAILABLE, reason);
    hydra_status_set(&status, status.code, "the call was not started: %s", status.message);
    /* One stream's event may close any other, so no place in the list is kept across it. */
    list *streams = &session->streams;
    move_unstarted_to_front(streams, last_id);
    while (!hy_list_is_empty(streams) && is_unstarted(streams->next, last_id)) {
        stream *unstarted = CONTAINER_OF(streams->next, stream, link);
        unstarted->was_refused = !unstarted->has_received;
        hy_stream_close(unstarted, &status, (slice){0});
    }
    hy_session_announce_output(session);
}

void hy_session_drain(session *session, const char *reason) {
    if (session->has_sent_goaway || session->state == SESSION_FAILED) {
        return;
    }
    hydra_status status;
    if (session->state < SESSION_OPEN) {
        hydra_status_set(&status, HYDRA_UNAVAILABLE, "%s", reason);
        hy_session_fail(session, &status);
        return;
    }
    session->has_sent_goaway = true;
    hydra_status_set(&status, HYDRA_OK, "%s", reason);
    session->protocol->go_away(session, &status);
    if (session->state != SESSION_FAILED) {
        begin_draining(session, UINT64_MAX, hy_slice_of_text(reason));
    }
}

void hy_session_drain_when_idle(session *session) {
    session->drains_when_idle = true;
    hy_session_announce_output(session);
}

void hy_session_abandon(session *session, const hydra_status *status) {
    session->state = SESSION_FAILED;
    session->failure = malloc(sizeof *session->failure);
    if (session->failure) {
        hy_status_copy(session->failure, status);
    }
    while (!hy_list_is_empty(&session->streams)) {
        hy_stream_close(CONTAINER_OF(session->streams.next, stream, link), status, (slice){0});
    }
    hy_session_announce_output(session);
}

void hy_session_on_goaway(session *session, hydra_code code, uint64_t last_id, slice reason) {
    if (code == HYDRA_OK && session->state >= SESSION_OPEN) {
        begin_draining(session, last_id, reason);
        return;
    }
    hydra_status status;
    hy_status_set_untrusted(&status, code == HYDRA_OK ? HYDRA_UNAVAILABLE : code, reason);
    hy_session_abandon(session, &status);
}

void hy_session_fail(session *session, const hydra_status *status) {
    if (session->state != SESSION_FAILED) {
        session->protocol->go_away(session, status);
        hy_session_abandon(session, status);
    }
}

void hy_session_protocol_error(session *session, const char *format, ...) {
    hydra_status status;
    va_list arguments;
    va_start(arguments, format);
    hy_status_format(&status, HYDRA_INTERNAL, format, arguments);
    va_end(arguments);
    hydra_status_set(&status, HYDRA_INTERNAL, "protocol error: %s", status.message);
    hy_session_fail(session, &status);
}

void hy_session_out_of_memory(session *session) {
    hydra_status status;
    hy_status_out_of_memory(&status);
    hy_session_fail(session, &status);
}
