/* A session in memory, with a written record of its events. */
#ifndef HYDRA_TESTS_RPC_TRANSPORT_SIDE_H
#define HYDRA_TESTS_RPC_TRANSPORT_SIDE_H

#include "rpc/base/bytes.h"
#include "rpc/transport/frame.h"
#include "rpc/transport/session.h"
#include "tests/rpc/check.h"

#define MOST_STREAMS 64

/* For string literals with NULs in them. */
#define BYTES(literal) ((slice){(const uint8_t *)(literal), sizeof(literal) - 1})

typedef struct side side;

typedef struct test_stream {
    stream stream;
    side *side;
    bool holds_messages;
    size_t message_count;
    size_t closed_count;
    struct test_stream *dependent; /* is reset inside this one's `closed` event */
    hydra_status status;
} test_stream;

struct side {
    session session;
    session_settings settings;
    budget budget;
    test_stream streams[MOST_STREAMS]; /* in the order opened or accepted */
    size_t stream_count;
    bool holds_messages;
    buffer record;
};

/* The settings and budget may be changed until bytes are exchanged, but for a dialer's settings. */
side *side_create(bool is_dialer, const session_settings *settings);
void side_destroy(side *side);

test_stream *side_open(side *side, const char *method);
void side_queue(test_stream *stream, size_t size_bytes);
void side_answer(test_stream *stream, const hydra_status *status);

/* Gives `to` one batch of `from`'s output, and adds it to `copy` if there is one. */
bool transfer(side *from, side *to, buffer *copy);

/* Transfers both ways until neither has more to say. */
void converse(side *a, side *b);

#endif
