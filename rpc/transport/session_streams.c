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

static void link_stream(session *session, stream *stream, bool is_ours) {
    stream->session = session;
    stream->is_ours = is_ours;
    stream->may_compress = session->http2 ? stream->may_compress : session->peer_takes_gzip;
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
        stream->session->protocol->reset(stream, status);
    }
    hy_stream_close(stream, status, (slice){0});
}

static bool has_room_for_call(const session *session, hydra_status *refusal) {
    if (session->state == SESSION_DRAINING) {
        return hydra_status_set(refusal, HYDRA_UNAVAILABLE,
                                "the call was not started: the connection is closing");
    }
    return session->their_open_count < session->ours->max_streams ||
           hydra_status_set(refusal, HYDRA_RESOURCE_EXHAUSTED,
                            "this connection already has %u calls open, which is max_streams",
                            session->their_open_count);
}

stream *hy_session_accept(session *session, uint64_t id, const call_head *head,
                          hydra_status *refusal) {
    stream *accepted = has_room_for_call(session, refusal)
                           ? session->events->accept(session, head, refusal)
                           : NULL;
    if (accepted) {
        link_stream(session, accepted, false);
        hy_session_number(session, accepted, id);
    }
    return accepted;
}

bool hy_session_check_metadata_size(const session *session, size_t size_bytes,
                                    hydra_status *status) {
    uint32_t limit_bytes = session->ours->max_metadata_bytes;
    return size_bytes <= limit_bytes ||
           hydra_status_set(
               status, HYDRA_RESOURCE_EXHAUSTED,
               "metadata of %zu bytes is over the receiver's max_metadata_bytes, which is %u",
               size_bytes, limit_bytes);
}

static void schedule(stream *stream) {
    if (stream->session) {
        stream->session->protocol->schedule(stream);
    }
}

void hy_session_add(session *session, stream *stream) {
    link_stream(session, stream, true);
    if (session->theirs.max_streams == 0) {
        hydra_status status;
        hydra_status_set(&status, HYDRA_UNIMPLEMENTED, "the peer takes no calls%s",
                         session->http2 ? ": gRPC has no way to call a client back" : "");
        hy_stream_close(stream, &status, (slice){0});
    }
    schedule(stream);
}

bool hy_stream_waits_to_open(const stream *stream) {
    return stream->id == 0 && !hy_session_may_open(stream->session);
}

bool hy_stream_write(stream *stream, const payload *message, bool is_last) {
    const protocol *protocol = stream->session->protocol;
    return protocol->write && protocol->write(stream, message, is_last);
}

bool hy_stream_check_size(stream *stream, const char *what, size_t size_bytes,
                          const char *limit_name, uint32_t limit_bytes) {
    if (size_bytes <= limit_bytes) {
        return true;
    }
    hydra_status status;
    hydra_status_set(&status, HYDRA_RESOURCE_EXHAUSTED,
                     "%s of %zu bytes is over the %s's %s, which is %u", what, size_bytes,
                     stream->is_ours ? "server" : "client", limit_name, limit_bytes);
    hy_stream_reset(stream, &status);
    return false;
}

void hy_stream_queue(stream *stream, parcel *message) {
    hy_parcel_queue_push(&stream->unsent, message);
    if (hy_stream_check_size(stream, stream->is_ours ? "a request" : "a reply", message->size,
                             "max_message_bytes", stream->session->theirs.max_message_bytes)) {
        schedule(stream);
    }
}

void hy_stream_send_headers(stream *stream) {
    stream->hurries_headers = true;
    schedule(stream);
}

void hy_stream_end(stream *stream) {
    stream->is_ending = true;
    schedule(stream);
}
