/* A session's table of streams, and how one enters and leaves it. */
#include <stdlib.h>

#include "rpc/transport/session_private.h"

#define FEWEST_BUCKETS 8

/* Each end counts up in twos, so its open calls spread evenly without a hash. */
static stream **bucket_of(const session *session, uint64_t id) {
    return &session->buckets[(id / 2) & (session->bucket_count - 1)];
}

static void insert(session *session, stream *inserted) {
    stream **bucket = bucket_of(session, inserted->id);
    inserted->next_in_bucket = *bucket;
    *bucket = inserted;
}

static bool grow_table(session *session) {
    size_t count = session->bucket_count ? 2 * session->bucket_count : FEWEST_BUCKETS;
    stream **buckets = calloc(count, sizeof *buckets);
    if (!buckets) {
        return false;
    }
    free(session->buckets);
    session->buckets = buckets;
    session->bucket_count = count;
    for (list *link = session->streams.next; link != &session->streams; link = link->next) {
        stream *member = CONTAINER_OF(link, stream, link);
        if (member->id != 0) {
            insert(session, member);
        }
    }
    return true;
}

void hy_session_link(session *session, stream *stream, bool is_ours) {
    stream->session = session;
    stream->is_ours = is_ours;
    stream->send_window = session->theirs.window_bytes;
    stream->receive_window = session->ours->window_bytes;
    hy_list_init(&stream->turn);
    hy_list_init(&stream->waiting);
    hy_list_append(&session->streams, &stream->link);
}

bool hy_session_number(session *session, stream *stream, uint64_t id) {
    size_t count = (size_t)session->our_open_count + session->their_open_count;
    if (count >= session->bucket_count && !grow_table(session)) {
        hy_session_out_of_memory(session);
        return false;
    }
    stream->id = id;
    insert(session, stream);
    (*(stream->is_ours ? &session->our_open_count : &session->their_open_count))++;
    return true;
}

stream *hy_session_find(const session *session, uint64_t id) {
    stream *found = session->buckets ? *bucket_of(session, id) : NULL;
    while (found && found->id != id) {
        found = found->next_in_bucket;
    }
    return found;
}

static void unnumber(session *session, stream *removed) {
    stream **position = bucket_of(session, removed->id);
    while (*position != removed) {
        position = &(*position)->next_in_bucket;
    }
    *position = removed->next_in_bucket;
    (*(removed->is_ours ? &session->our_open_count : &session->their_open_count))--;
}

void hy_stream_close(stream *stream, const hydra_status *status, slice trailers) {
    session *session = stream->session;
    if (!session) {
        return;
    }
    stream->was_refused |= stream->id == 0;
    if (stream->id != 0) {
        unnumber(session, stream);
    }
    hy_stream_drop_partial(stream);
    hy_parcel_queue_clear(&stream->unsent, session->budget);
    hy_list_remove(&stream->turn);
    hy_list_remove(&stream->link);
    stream->session = NULL;
    if (!hy_list_is_empty(&session->unopened) || hy_session_is_over(session) ||
        session->drains_when_idle) {
        hy_session_announce_output(session);
    }
    session->events->closed(stream, status, trailers);
}

void hy_stream_reset(stream *stream, const hydra_status *status) {
    if (stream->id != 0) {
        hy_session_emit_status(stream->session, stream->is_ours ? FRAME_CANCEL : FRAME_STATUS,
                               stream->id, status);
    }
    hy_stream_close(stream, status, (slice){0});
}
