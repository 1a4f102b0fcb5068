/*
 * Receiving messages: joining chunks, and giving the sender credit.
 *
 * A stream's peer may run one window ahead of the reader. A message larger than the peer's credit
 * gets the rest only once the reader has caught up and the budget has room for all of it. So an
 * unread stream holds at most one message and one window.
 */
#include "rpc/base/bytes.h"
#include "rpc/base/clock.h"
#include "rpc/transport/session_private.h"

/* Credit is returned in pieces of at least this fraction of the window, to save frames. */
#define CREDIT_PIECES_PER_WINDOW 4

/* Other threads free the budget without telling us, so waiting messages ask again this often. */
#define ROOM_RETRY_US (5 * MICROSECONDS_PER_MS)

/* While room is short, a peer that holds some must send this much of its messages in this time. */
#define LEAST_PROGRESS_BYTES (256 * 1024)
#define STALL_LIMIT_SECONDS 30
#define STALL_LIMIT_US (STALL_LIMIT_SECONDS * (int64_t)MICROSECONDS_PER_SECOND)

static size_t missing_bytes(const stream *stream) {
    return stream->partial_total_bytes - stream->partial->size;
}

static void grant(stream *stream, int64_t credit) {
    stream->receive_window += credit;
    stream->session->protocol->grant(stream, credit);
}

/* Finds room for the whole of a half-received message, and lets the peer send it and a window. */
static void reserve(stream *stream) {
    session *session = stream->session;
    hy_list_remove(&stream->waiting);
    if ((!stream->is_ours && hy_session_is_backlogged(session)) ||
        !hy_budget_reserve(session->budget, stream->partial_total_bytes)) {
        hy_list_append(&session->waiting, &stream->waiting);
        return;
    }
    stream->is_reserved = true;
    if (session->reservation_count++ == 0) {
        session->progress_due_us = 0;
    }
    hydra_status status;
    if (!hy_parcel_grow(session->budget, &stream->partial, stream->partial_total_bytes, &status)) {
        hy_stream_reset(stream, &status);
        return;
    }
    grant(stream,
          (int64_t)missing_bytes(stream) + session->ours->window_bytes - stream->receive_window);
}

static void update_credit(stream *stream) {
    if (!stream->session || stream->peer_has_ended || stream->is_reserved ||
        hy_list_is_linked(&stream->waiting)) {
        return;
    }
    const parcel *partial = stream->partial;
    if (partial && stream->held_bytes == 0 &&
        (int64_t)missing_bytes(stream) > stream->receive_window) {
        reserve(stream);
        return;
    }
    int64_t window = stream->session->ours->window_bytes;
    int64_t unread = (int64_t)(stream->held_bytes + (partial ? partial->size : 0));
    int64_t owed = window - unread - stream->receive_window;
    if (owed >= window / CREDIT_PIECES_PER_WINDOW) {
        grant(stream, owed);
    }
}

/* A flush makes the owner tend the session, and so start asking for room. */
void hy_stream_update_credit(stream *stream) {
    update_credit(stream);
    if (stream->session && hy_list_is_linked(&stream->waiting)) {
        hy_session_announce_output(stream->session);
    }
}

void hy_stream_release(stream *stream, size_t cost_bytes) {
    stream->held_bytes -= cost_bytes;
    hy_stream_update_credit(stream);
}

static parcel *take_partial(stream *stream) {
    parcel *partial = stream->partial;
    stream->partial = NULL;
    hy_list_remove(&stream->waiting);
    if (stream->is_reserved) {
        stream->is_reserved = false;
        stream->session->reservation_count--;
        hy_budget_unreserve(stream->session->budget, stream->partial_total_bytes);
    }
    return partial;
}

void hy_stream_drop_partial(stream *stream) {
    if (stream->partial) {
        hy_parcel_destroy(stream->session->budget, take_partial(stream));
    }
}

void hy_stream_deliver(stream *stream, slice bytes, parcel *owner) {
    stream->session->received_count++;
    if (stream->session->events->message(stream, bytes, owner)) {
        stream->held_bytes += bytes.size + MESSAGE_OVERHEAD;
    }
}

bool hy_stream_begin_message(stream *stream, size_t total_bytes, bool is_compressed) {
    stream->partial_total_bytes = total_bytes;
    stream->message_is_compressed = is_compressed;
    stream->session->latest_message_bytes = total_bytes;
    uint32_t limit_bytes = stream->session->ours->max_message_bytes;
    if (total_bytes <= limit_bytes) {
        return true;
    }
    hydra_status status;
    hydra_status_set(&status, HYDRA_RESOURCE_EXHAUSTED,
                     "a message of %zu bytes is over the receiver's max_message_bytes, which is %u",
                     total_bytes, limit_bytes);
    hy_stream_reset(stream, &status);
    return false;
}

/* Until it has a reservation a parcel grows with what arrives, so a mere claim takes no memory. */
void hy_stream_add_chunk(stream *stream, slice chunk) {
    session *session = stream->session;
    size_t had_bytes = stream->partial ? stream->partial->size : 0;
    size_t size_bytes = had_bytes + chunk.size;
    size_t credit_bytes = stream->receive_window > 0 ? (size_t)stream->receive_window : 0;
    size_t capacity =
        hy_min(size_bytes + hy_min(size_bytes, credit_bytes), stream->partial_total_bytes);
    hydra_status status;
    if ((!stream->partial || stream->partial->capacity < size_bytes) &&
        !hy_parcel_grow(session->budget, &stream->partial, capacity, &status)) {
        hy_stream_reset(stream, &status);
        return;
    }
    if (chunk.data != stream->partial->data + had_bytes) { /* unless it has landed there */
        hy_put_bytes(stream->partial->data + had_bytes, chunk.data, chunk.size);
    }
    stream->partial->size = size_bytes;
    session->progress_bytes += stream->is_reserved ? chunk.size : 0;
    if (size_bytes == stream->partial_total_bytes) {
        parcel *whole = take_partial(stream);
        hy_stream_deliver(stream, hy_parcel_bytes(whole), whole);
    }
}

static stream *find_reserved(const session *session) {
    for (list *link = session->streams.next; link != &session->streams; link = link->next) {
        stream *member = CONTAINER_OF(link, stream, link);
        if (member->is_reserved) {
            return member;
        }
    }
    return NULL;
}

static void end_stalled_messages(session *session) {
    hydra_status status;
    hydra_status_set(&status, HYDRA_RESOURCE_EXHAUSTED,
                     "the sender of a large message sent under %d bytes in %d s, while others "
                     "needed its room under max_buffered_bytes",
                     LEAST_PROGRESS_BYTES, STALL_LIMIT_SECONDS);
    for (stream *stalled; (stalled = find_reserved(session));) {
        hy_stream_reset(stalled, &status);
    }
}

static void retry_waiting(session *session) {
    list waiting;
    hy_list_init(&waiting);
    hy_list_move(&waiting, &session->waiting);
    for (list *link; (link = hy_list_pop(&waiting));) {
        update_credit(CONTAINER_OF(link, stream, waiting));
    }
}

int64_t hy_session_tend(session *session, int64_t now_us) {
    bool is_due = session->progress_due_us != 0 && now_us >= session->progress_due_us;
    if (is_due && session->progress_bytes < LEAST_PROGRESS_BYTES &&
        hy_budget_is_tight(session->budget)) {
        end_stalled_messages(session);
    }
    retry_waiting(session);
    if (is_due || session->progress_due_us == 0) {
        session->progress_due_us = now_us + STALL_LIMIT_US;
        session->progress_bytes = 0;
    }
    if (!hy_list_is_empty(&session->waiting)) {
        return now_us + ROOM_RETRY_US;
    }
    return session->reservation_count > 0 ? session->progress_due_us : 0;
}
