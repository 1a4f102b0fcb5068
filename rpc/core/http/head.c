/*
 * Counting and limiting a request's headers, which cost evhttp far more than their bytes. It shows
 * no request until that is whole, so this watches it read: it takes a line's text from the input
 * in one step, and the line's end in another.
 */
#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "rpc/core/http/private.h"
#include "rpc/transport/frame.h"

/* evhttp makes three allocations for a header. */
#define HEADER_OVERHEAD_BYTES 128

/* A head may have one line for each this many bytes of its limit. */
#define HEAD_BYTES_PER_LINE 64

/* evhttp keeps a chunked body's trailers as headers. Connect has no use for them. */
#define MOST_TRAILER_BYTES 128

static void limit_text(const http_client *client, size_t most_bytes) {
    evhttp_connection_set_max_headers_size(client->connection, (ev_ssize_t)most_bytes);
}

static bool starts_with_line_end(struct evbuffer *input) {
    char start[2] = {0};
    evbuffer_copyout(input, start, sizeof start);
    return start[0] == '\n' || (start[0] == '\r' && start[1] == '\n');
}

/* Such a client has the wrong port, and may never send the line end that evhttp waits for. */
static bool starts_with_framed_preface(struct evbuffer *input) {
    char start[PREFACE_MAGIC_BYTES] = {0};
    evbuffer_copyout(input, start, sizeof start);
    return !memcmp(start, PREFACE_MAGIC, sizeof start);
}

static void note_taken(http_client *client, size_t taken_bytes) {
    head_tally *head = &client->head;
    if (head->is_whole) {
        /* A trailer looks like a chunk from here, so each step counts while trailers could fit. */
        head->trailer_count = hy_min(head->trailer_count + 1, MOST_TRAILER_BYTES);
    } else if (!head->is_at_line_end) {
        head->is_in_line = true;
        head->text_bytes += taken_bytes;
        if (++head->line_count > client->gateway->most_head_bytes / HEAD_BYTES_PER_LINE) {
            limit_text(client, 0); /* evhttp then refuses the request */
        }
    } else if (head->is_in_line) {
        head->is_in_line = false;
    } else {
        head->is_whole = true;
        limit_text(client,
                   hy_min(head->text_bytes + MOST_TRAILER_BYTES, client->gateway->most_head_bytes));
    }
}

void hy_http_head_watch(http_client *client, size_t taken_bytes) {
    if (taken_bytes > 0 && client->connection) {
        note_taken(client, taken_bytes);
    }
    struct evbuffer *input = bufferevent_get_input(client->socket);
    client->head.is_at_line_end = !client->head.is_whole && starts_with_line_end(input);
    if (client->head.line_count == 0 && client->connection && starts_with_framed_preface(input)) {
        limit_text(client, 0);
    }
}

size_t hy_http_head_cost(const http_client *client) {
    const head_tally *head = &client->head;
    return head->text_bytes + (head->line_count + head->trailer_count) * HEADER_OVERHEAD_BYTES;
}

void hy_http_head_restart(http_client *client) {
    client->head = (head_tally){0};
    limit_text(client, client->gateway->most_head_bytes);
    hy_http_head_watch(client, 0);
}
