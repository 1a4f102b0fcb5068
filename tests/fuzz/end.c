/* One end of a connection, whose owner does what the fuzzer's input says and checks each event. */
#include "tests/fuzz/end.h"

#include "rpc/base/metadata.h"

#define LARGEST_SIZE_SHIFT 11
#define LARGEST_MESSAGE_BYTES (UINT8_MAX << LARGEST_SIZE_SHIFT)
#define PATTERN_PERIOD 251

enum habits {
    HOLDS_MESSAGES = 0x01,
    HAS_METADATA = 0x02,
    HAS_DEADLINE = 0x04,
    FAILS = 0x08,
    REACTION_UNIT = 0x10,
};

static const hydra_status success;
static const hydra_status failure = {HYDRA_ABORTED, "the input said so"};

/* ---- What the owner does ---- */

static slice message_bytes(uint8_t place, size_t size_bytes) {
    static uint8_t pattern[LARGEST_MESSAGE_BYTES + UINT8_MAX];
    if (pattern[1] == 0) {
        for (size_t i = 0; i < sizeof pattern; i++) {
            pattern[i] = i % PATTERN_PERIOD;
        }
    }
    require(size_bytes <= LARGEST_MESSAGE_BYTES);
    return (slice){pattern + place, size_bytes};
}

static void write_payload(const payload *message, uint8_t *out) {
    hy_put_bytes(out, message->source, message->size);
}

static void send_message(call *call, bool is_last) {
    size_t size_bytes = fuzz_choose(call->end->input);
    size_bytes <<= fuzz_choose(call->end->input) % (LARGEST_SIZE_SHIFT + 1);
    slice bytes = message_bytes(call->sent_count++, size_bytes);
    payload message = {.size = bytes.size, .source = bytes.data, .write = write_payload};
    if (hy_stream_write(&call->stream, &message, is_last)) {
        return;
    }
    hydra_status status;
    parcel *queued = hy_parcel_create(&call->end->share, bytes.size, &status);
    if (!queued) {
        hy_stream_reset(&call->stream, &status);
        return;
    }
    write_payload(&message, queued->data);
    hy_stream_queue(&call->stream, queued);
    if (is_last && !call->is_closed) {
        hy_stream_end(&call->stream);
    }
}

static void act(call *call, call_action action) {
    stream *stream = &call->stream;
    if (call->is_closed) {
        return;
    }
    if (action == CALL_RESET) {
        hy_stream_reset(stream, &failure);
    } else if (action == CALL_RELEASE) {
        hy_stream_release(stream, stream->held_bytes);
    } else if (action == CALL_END && !stream->is_ending) {
        hy_stream_end(stream);
    } else if (action != CALL_NOTHING && !stream->is_ending) {
        send_message(call, action == CALL_SEND_LAST);
    }
}

static call *add_call(end *end) {
    uint8_t habits = fuzz_choose(end->input);
    slice metadata = habits & HAS_METADATA ? BYTES("key\0\0\0\0\5value\0") : (slice){0};
    call *added = &end->calls[end->call_count++];
    *added = (call){
        .stream = {.method = BYTES("a/B"),
                   .deadline_us = habits & HAS_DEADLINE ? 1 : 0,
                   .metadata = metadata,
                   .status = habits & FAILS ? &failure : &success,
                   .trailers = metadata},
        .end = end,
        .reaction = habits / REACTION_UNIT % CALL_ACTION_COUNT,
        .holds_messages = habits & HOLDS_MESSAGES,
    };
    return added;
}

void end_open_call(end *end) {
    if (end->session.state == SESSION_OPEN && end->call_count < MOST_CALLS) {
        hy_session_add(&end->session, &add_call(end)->stream);
    }
}

void end_act(end *end) {
    size_t number = fuzz_choose(end->input);
    call_action action = fuzz_choose(end->input) % CALL_ACTION_COUNT;
    if (end->call_count > 0) {
        act(&end->calls[number % end->call_count], action);
    }
}

void end_read_everything(end *end) {
    for (size_t i = 0; i < end->call_count; i++) {
        end->calls[i].holds_messages = false;
        act(&end->calls[i], CALL_RELEASE);
    }
}

/* ---- Events ---- */

static call *open_call_of(stream *stream) {
    call *found = CONTAINER_OF(stream, call, stream);
    require(!found->is_closed);
    return found;
}

static void react(call *call) {
    call_action reaction = call->reaction;
    call->reaction = CALL_NOTHING;
    act(call, reaction);
}

static void check_metadata(const end *end, slice metadata) {
    require(metadata.size <= end->settings.max_metadata_bytes);
    require(metadata.size == 0 || hy_metadata_is_valid(metadata));
}

static void ignore(session *session) {
    (void)session;
}

static stream *on_accept(session *session, const call_head *head, hydra_status *refusal) {
    end *owner = CONTAINER_OF(session, end, session);
    require(session->state == SESSION_OPEN);
    check_metadata(owner, head->metadata);
    if (owner->call_count == MOST_CALLS) {
        hydra_status_set(refusal, HYDRA_UNAVAILABLE, "there are enough calls");
        return NULL;
    }
    return &add_call(owner)->stream;
}

static void on_headers(stream *stream, slice metadata) {
    call *call = open_call_of(stream);
    require(stream->is_ours);
    check_metadata(call->end, metadata);
    react(call);
}

static bool on_message(stream *stream, slice bytes, parcel *owner) {
    call *call = open_call_of(stream);
    require(!call->has_ended);
    require(bytes.size <= call->end->settings.max_message_bytes);
    if (!call->end->is_deceived) {
        require_same(bytes, message_bytes(call->received_count++, bytes.size));
    }
    hy_parcel_destroy(&call->end->share, owner);
    react(call);
    return call->holds_messages;
}

static void on_ended(stream *stream) {
    call *call = open_call_of(stream);
    require(!stream->is_ours && !call->has_ended);
    call->has_ended = true;
    react(call);
}

static void on_sent(stream *stream, size_t size_bytes) {
    require(size_bytes <= open_call_of(stream)->end->session.theirs.max_message_bytes);
}

static void on_closed(stream *stream, const hydra_status *status, slice trailers) {
    call *call = open_call_of(stream);
    require(!stream->session);
    require(status || !stream->is_ours);
    check_metadata(call->end, trailers);
    call->is_closed = true;
    /* As a handler might, when it gives up one call because of another. */
    if (call + 1 < call->end->calls + call->end->call_count) {
        react(call + 1);
    }
}

/* ---- The whole ---- */

void end_start(end *end, slice *input, bool is_dialer) {
    static const session_events events = {ignore,     ignore,   on_accept, on_headers,
                                          on_message, on_ended, on_sent,   on_closed};
    static const uint32_t windows[] = {256 * 1024, 64, 100, 4096};
    static const uint32_t chunks[] = {64 * 1024, 16, 100, 1000, 256 * 1024};
    static const uint32_t sizes[] = {1024 * 1024, 8, 300, 20000};
    static const uint32_t stream_counts[] = {1024, 0, 1, 3};
    *end = (struct end){.input = input, .now_us = 1, .share.whole = &end->whole};
    end->settings.window_bytes = CHOOSE_FROM(input, windows);
    end->settings.max_chunk_bytes = CHOOSE_FROM(input, chunks);
    end->settings.max_message_bytes = CHOOSE_FROM(input, sizes);
    end->settings.max_metadata_bytes = hy_min(end->settings.max_message_bytes, 16 * 1024);
    end->settings.max_streams = CHOOSE_FROM(input, stream_counts);
    end->whole.limit_bytes = 2 * (size_t)CHOOSE_FROM(input, sizes);
    hy_session_init(&end->session, &events, &end->settings, &end->share, is_dialer);
}

void end_check(const end *end) {
    const session *session = &end->session;
    size_t open_count = 0;
    size_t reserved_bytes = 0;
    for (const call *call = end->calls; call < end->calls + end->call_count; call++) {
        const stream *stream = &call->stream;
        require(call->is_closed == !stream->session);
        if (call->is_closed) {
            continue;
        }
        require(stream->send_window >= 0 && stream->receive_window >= 0);
        require(stream->held_bytes <= (size_t)end->settings.max_message_bytes + MESSAGE_OVERHEAD +
                                          end->settings.window_bytes);
        open_count += stream->id != 0;
        reserved_bytes += stream->is_reserved ? stream->partial_total_bytes : 0;
    }
    require(open_count == (size_t)session->our_open_count + session->their_open_count);
    require(session->our_open_count <= session->theirs.max_streams);
    require(session->their_open_count <= end->settings.max_streams);
    require(end->whole.reserved_bytes == reserved_bytes);
    require(end->whole.used_bytes <= end->whole.limit_bytes);
    if (!end->is_deceived && session->failure && session->failure->code == HYDRA_INTERNAL) {
        fuzz_fail("between two honest ends: %s", session->failure->message);
    }
}

void end_finish(end *end) {
    hy_session_fail(&end->session, &failure);
    for (size_t i = 0; i < end->call_count; i++) {
        require(end->calls[i].is_closed);
    }
    require(end->whole.used_bytes == 0 && end->share.used_bytes == 0);
    require(end->whole.reserved_bytes == 0 && end->share.reserved_bytes == 0);
    require(!hy_session_needs_tending(&end->session));
    hy_session_destroy(&end->session);
    hy_buffer_free(&end->in_flight);
}
