/*
 * The embedded client, in one file so that it is easy to add to a firmware build.
 *
 * Nothing is ever held whole. nanopb encodes straight into frames, whose sizes are known ahead, and
 * decodes from a ring in the receive buffer. The ring is the call's flow-control window, so the
 * server cannot overrun it, even while the client is only waiting for credit to send.
 */
#include <hydra/embedded.h>
#include <pb_decode.h>
#include <pb_encode.h>
#include <string.h>

/* docs/protocol.md defines these. */
#define LARGEST_WHOLE_MESSAGE (64 * 1024UL)
enum frame_type {
    SETTINGS = 1,
    OPEN,
    HEADERS,
    DATA,
    STATUS,
    CREDIT,
    CANCEL,
    PING,
    PONG,
    GOAWAY
};
enum frame_flag {
    MESSAGE = 1,
    END = 2,
    METADATA = 4,
    TIMEOUT = 8,
    FIRST = 16,
    CHUNK = 32
};
enum setting {
    WINDOW = 1,
    MAX_CHUNK,
    MAX_MESSAGE,
    MAX_METADATA,
    MAX_STREAMS
};
enum size {
    U8 = 1,
    U16 = 2,
    U32 = 4,
    U64 = 8
};

#define PREFACE "\x89HYDRA\0\1"
#define PREFACE_BYTES 8
#define HEADER_BYTES (U8 + U8 + U64)
#define SETTING_BYTES (U16 + U32)
#define METADATA_ENTRY_OVERHEAD (U8 + U32 + U8)
#define MESSAGE_OVERHEAD 32
#define SMALLEST_WINDOW 64
#define LARGEST_WINDOW 0x40000000

typedef hydra_embedded_client client;

static uint32_t smaller(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

/* ---- Failures. The first reason stands, and everything after it does nothing ---- */

static void set_status(client *client, hydra_code code, const char *text, const char *detail) {
    size_t size = 0;
    for (const char *part = text; part; part = part == text ? detail : NULL) {
        for (const char *next = part; *next && size < sizeof client->message - 1; next++) {
            client->message[size++] = *next;
        }
    }
    client->message[size] = '\0';
    client->code = code;
}

static void break_link(client *client, hydra_code code, const char *text) {
    if (!client->is_broken && (client->is_open || !client->is_in_use)) {
        set_status(client, code, text, NULL);
    }
    client->is_broken = true;
    client->is_open = false;
}

static void protocol_error(client *client) {
    break_link(client, HYDRA_INTERNAL, "the server does not follow Hydra's framed protocol");
}

/* ---- Sending ---- */

static void flush(client *client) {
    const hydra_embedded_options *options = &client->options;
    if (!client->is_broken && client->send_size > 0 &&
        !options->write(options->context, options->send_buffer, client->send_size)) {
        break_link(client, HYDRA_UNAVAILABLE, "cannot write to the server");
    }
    client->send_size = 0;
}

static void put(client *client, const void *data, size_t size_bytes) {
    for (const uint8_t *next = data; size_bytes > 0; size_bytes--) {
        if (client->send_size == client->options.send_buffer_size) {
            flush(client);
        }
        client->options.send_buffer[client->send_size++] = *next++;
    }
}

static void put_number(client *client, uint64_t number, enum size size) {
    uint8_t bytes[U64];
    for (size_t i = size; i > 0; i--, number >>= 8) {
        bytes[i - 1] = (uint8_t)number;
    }
    put(client, bytes, size);
}

static void put_header(client *client, enum frame_type type, unsigned flags, uint64_t id,
                       size_t body_bytes) {
    put_number(client, HEADER_BYTES + body_bytes, U32);
    put_number(client, type, U8);
    put_number(client, flags, U8);
    put_number(client, id, U64);
}

static void put_text(client *client, const char *text) {
    put_number(client, strlen(text), U16);
    put(client, text, strlen(text));
}

/* Ends the call from this side. Its unread replies no longer count. */
static void abort_call(client *client, hydra_code code, const char *text, const char *detail) {
    set_status(client, code, text, detail);
    client->receive_size = 0;
    if (client->is_open) {
        client->is_open = false;
        put_header(client, CANCEL, 0, client->call_id, U8 + U16 + strlen(client->message));
        put_number(client, code, U8);
        put_text(client, client->message);
        flush(client);
    }
}

/* ---- Receiving frames ---- */

/* Takes bytes of the current frame. After a failure it gives zeros. */
static void take(client *client, uint8_t *data, uint32_t size_bytes) {
    if (size_bytes > client->unread_frame_bytes) {
        protocol_error(client);
    } else if (!client->is_broken && size_bytes > 0 &&
               !client->options.read(client->options.context, data, size_bytes)) {
        break_link(client, HYDRA_UNAVAILABLE, "cannot read from the server");
    }
    client->unread_frame_bytes -= size_bytes;
    if (client->is_broken) {
        memset(data, 0, size_bytes);
        client->unread_frame_bytes = 0;
    }
}

static uint64_t take_number(client *client, enum size size) {
    uint8_t bytes[U64];
    uint64_t number = 0;
    take(client, bytes, size);
    for (size_t i = 0; i < size; i++) {
        number = number << 8 | bytes[i];
    }
    return number;
}

static void skip(client *client, uint32_t size_bytes) {
    uint8_t scrap[16];
    while (size_bytes > 0 && !client->is_broken) {
        uint32_t piece = smaller(size_bytes, sizeof scrap);
        take(client, scrap, piece);
        size_bytes -= piece;
    }
}

/* Takes a frame's text as the client's message, in ASCII so that cutting it is harmless. */
static void take_text(client *client) {
    uint32_t size = (uint32_t)take_number(client, U16);
    uint32_t kept = smaller(size, sizeof client->message - 1);
    uint8_t text[sizeof client->message] = {0};
    take(client, text, kept);
    skip(client, size - kept);
    for (size_t i = 0; i < kept; i++) {
        text[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
    }
    if (!client->is_broken) {
        memcpy(client->message, text, sizeof text);
    }
}

static hydra_code take_code(client *client) {
    uint64_t code = take_number(client, U8);
    return code <= HYDRA_UNAUTHENTICATED ? (hydra_code)code : HYDRA_UNKNOWN;
}

/* The ring's next free bytes, of which `*size_bytes` is cut down to those that are in one piece. */
static uint8_t *extend_ring(client *client, uint32_t *size_bytes) {
    size_t capacity = client->options.receive_buffer_size;
    size_t end = client->receive_start + client->receive_size;
    end -= end >= capacity ? capacity : 0;
    *size_bytes = smaller(*size_bytes, (uint32_t)(capacity - end));
    client->receive_size += *size_bytes;
    return client->options.receive_buffer + end;
}

/* In the ring a message is its size and then its bytes, which is less than it costs in credit. */
static void take_message_bytes(client *client, unsigned flags) {
    bool begins = flags & (MESSAGE | FIRST);
    uint32_t total =
        flags & FIRST ? (uint32_t)take_number(client, U32) : client->unread_frame_bytes;
    uint32_t size_bytes = client->unread_frame_bytes;
    size_t room = client->options.receive_buffer_size - client->receive_size;
    if (begins == (client->missing_message_bytes > 0) || size_bytes > room ||
        (begins && room - size_bytes < U32) ||
        size_bytes > (begins ? total : client->missing_message_bytes)) {
        protocol_error(client);
        return;
    }
    for (uint32_t i = 0, one = 1; begins && i < U32; i++) {
        *extend_ring(client, &one) = (uint8_t)(total >> (8 * i));
    }
    client->missing_message_bytes = (begins ? total : client->missing_message_bytes) - size_bytes;
    while (client->unread_frame_bytes > 0) {
        uint32_t piece = client->unread_frame_bytes;
        uint8_t *space = extend_ring(client, &piece);
        take(client, space, piece);
    }
    if (client->is_broken) {
        client->receive_size = 0; /* part of it never came */
    }
}

static void on_status(client *client, unsigned flags) {
    hydra_code code = take_code(client);
    take_text(client);
    if (flags & METADATA) {
        skip(client, (uint32_t)take_number(client, U32));
    }
    if (flags & MESSAGE) {
        take_message_bytes(client, MESSAGE);
    }
    if (code == HYDRA_OK && client->missing_message_bytes > 0) {
        protocol_error(client);
    }
    if (client->is_open) {
        client->is_open = false;
        client->code = code;
    }
}

static void on_settings(client *client) {
    uint32_t *settings[] = {&client->peer_window, &client->peer_chunk, &client->peer_message,
                            &client->peer_metadata};
    while (client->unread_frame_bytes > 0) {
        uint64_t id = take_number(client, U16);
        uint32_t value = (uint32_t)take_number(client, U32);
        if (id >= WINDOW && id <= MAX_METADATA) {
            *settings[id - WINDOW] = value;
        }
    }
    client->is_greeted = true;
    if (client->peer_chunk == 0 || client->peer_window < SMALLEST_WINDOW) {
        protocol_error(client);
    }
}

static void on_goaway(client *client, uint64_t last_id) {
    hydra_code code = take_code(client);
    client->is_going_away = true;
    bool spares_call = code == HYDRA_OK && client->is_greeted && client->call_id <= last_id;
    if (!spares_call && (client->is_open || !client->is_in_use)) {
        take_text(client);
        client->code = code == HYDRA_OK ? HYDRA_UNAVAILABLE : code;
        client->is_open = false;
        client->is_broken = true;
    }
}

void hydra_embedded_poll(client *client) {
    flush(client);
    client->unread_frame_bytes = U32;
    client->unread_frame_bytes = (uint32_t)take_number(client, U32);
    uint64_t type = take_number(client, U8);
    unsigned flags = (unsigned)take_number(client, U8);
    uint64_t id = take_number(client, U64);
    bool is_for_call = client->is_open && id == client->call_id;
    if (type == GOAWAY) {
        on_goaway(client, id);
    } else if ((type == SETTINGS) == client->is_greeted) {
        protocol_error(client);
    } else if (type == SETTINGS) {
        on_settings(client);
    } else if (type == PING) {
        put_header(client, PONG, 0, id, 0);
        flush(client);
    } else if (is_for_call && type == DATA && (flags & (MESSAGE | FIRST | CHUNK))) {
        take_message_bytes(client, flags);
    } else if (is_for_call && type == STATUS) {
        on_status(client, flags);
    } else if (is_for_call && type == CREDIT) {
        client->credit += smaller((uint32_t)take_number(client, U32), UINT32_MAX - client->credit);
    }
    skip(client, client->unread_frame_bytes);
}

/* ---- Messages ---- */

/* Pays what it owes first, or each end could be waiting for the other's credit. */
static void wait_for_frame(client *client) {
    if (client->owed_credit >= client->options.receive_buffer_size / 2) {
        put_header(client, CREDIT, 0, client->call_id, U32);
        put_number(client, client->owed_credit, U32);
        client->owed_credit = 0;
    }
    hydra_embedded_poll(client);
}

/* Waits for credit, and starts the frame for the message's next bytes. */
static bool begin_data(client *client, bool is_first) {
    uint32_t left = client->unsent_message_bytes;
    uint32_t overhead = is_first ? MESSAGE_OVERHEAD : 0;
    while (client->is_open && client->credit < overhead + (left > 0)) {
        wait_for_frame(client);
    }
    if (!client->is_open) {
        return false;
    }
    uint32_t size_bytes = smaller(left, smaller(client->peer_chunk, client->credit - overhead));
    size_bytes = smaller(size_bytes, LARGEST_WHOLE_MESSAGE);
    bool is_split = is_first && size_bytes < left;
    unsigned flags = is_first ? MESSAGE : CHUNK;
    put_header(client, DATA, is_split ? FIRST : flags, client->call_id,
               size_bytes + (is_split ? U32 : 0));
    if (is_split) {
        put_number(client, left, U32);
    }
    client->credit -= overhead + size_bytes;
    client->unsent_frame_bytes = size_bytes;
    client->unsent_message_bytes -= size_bytes;
    return true;
}

static bool write_for_nanopb(pb_ostream_t *stream, const pb_byte_t *data, size_t size_bytes) {
    client *client = stream->state;
    while (size_bytes > 0 && (client->unsent_frame_bytes > 0 || begin_data(client, false))) {
        uint32_t piece = smaller((uint32_t)size_bytes, client->unsent_frame_bytes);
        put(client, data, piece);
        client->unsent_frame_bytes -= piece;
        data += piece;
        size_bytes -= piece;
    }
    return size_bytes == 0;
}

static void send_message(client *client, const pb_msgdesc_t *type, const void *message) {
    pb_ostream_t sizing = PB_OSTREAM_SIZING;
    if (!pb_encode(&sizing, type, message)) {
        abort_call(client, HYDRA_INVALID_ARGUMENT, "bad request: ", PB_GET_ERROR(&sizing));
        return;
    }
    if (sizing.bytes_written > client->peer_message) {
        abort_call(client, HYDRA_RESOURCE_EXHAUSTED,
                   "the request is over the server's max_message_bytes", NULL);
        return;
    }
    client->unsent_message_bytes = (uint32_t)sizing.bytes_written;
    pb_ostream_t stream = {
        .callback = write_for_nanopb, .state = client, .max_size = sizing.bytes_written};
    bool is_whole = begin_data(client, true) && pb_encode(&stream, type, message) &&
                    stream.bytes_written == sizing.bytes_written;
    if (!is_whole && client->is_open) {
        /* Filling the frame up would hand the server a message that nobody wrote. */
        break_link(client, HYDRA_INVALID_ARGUMENT,
                   "bad request: a field's callback failed, or wrote another size the second time");
    }
}

/* Takes bytes from the ring, waiting for them if need be. */
static bool read_ring(client *client, uint8_t *data, size_t size_bytes) {
    size_t capacity = client->options.receive_buffer_size;
    for (size_t i = 0; i < size_bytes; i++) {
        while (client->receive_size == 0 && client->is_open) {
            wait_for_frame(client);
        }
        if (client->receive_size == 0) {
            return false;
        }
        data[i] = client->options.receive_buffer[client->receive_start];
        client->receive_start =
            client->receive_start + 1 < capacity ? client->receive_start + 1 : 0;
        client->receive_size--;
        client->owed_credit++;
    }
    return true;
}

static bool read_for_nanopb(pb_istream_t *stream, pb_byte_t *data, size_t size_bytes) {
    return read_ring(stream->state, data, size_bytes);
}

/* Waits for a message. Returns false after the last. */
static bool begin_reading(client *client, pb_istream_t *stream) {
    uint8_t size[U32];
    if (!read_ring(client, size, sizeof size)) {
        return false;
    }
    client->owed_credit += MESSAGE_OVERHEAD - U32;
    *stream = (pb_istream_t){.callback = read_for_nanopb, .state = client};
    for (size_t i = 0; i < U32; i++) {
        stream->bytes_left |= (size_t)size[i] << (8 * i);
    }
    return true;
}

/* ---- Calls ---- */

static void put_setting(client *client, enum setting id, uint32_t value) {
    put_number(client, id, U16);
    put_number(client, value, U32);
}

hydra_code hydra_embedded_connect(client *client, const hydra_embedded_options *options) {
    *client = (struct hydra_embedded_client){
        .options = *options,
        .peer_window = 256 * 1024UL,
        .peer_chunk = 64 * 1024UL,
        .peer_message = 16 * 1024UL * 1024,
        .peer_metadata = 16 * 1024UL,
    };
    options = &client->options;
    if (!options->read || !options->write || !options->send_buffer || !options->receive_buffer ||
        options->send_buffer_size == 0 || options->receive_buffer_size > LARGEST_WINDOW ||
        options->receive_buffer_size < HYDRA_EMBEDDED_SMALLEST_RECEIVE_BUFFER) {
        break_link(client, HYDRA_INVALID_ARGUMENT,
                   "give read, write, a send buffer, and a receive buffer of 128 bytes or more");
        return client->code;
    }
    put(client, PREFACE, PREFACE_BYTES);
    put_header(client, SETTINGS, 0, 0, 2 * SETTING_BYTES);
    put_setting(client, WINDOW, (uint32_t)options->receive_buffer_size);
    put_setting(client, MAX_STREAMS, 0);
    flush(client);

    uint8_t preface[PREFACE_BYTES];
    client->unread_frame_bytes = sizeof preface;
    take(client, preface, sizeof preface);
    if (memcmp(preface, PREFACE, sizeof preface) != 0) {
        protocol_error(client);
    }
    hydra_embedded_poll(client);
    return client->code;
}

bool hydra_embedded_is_connected(const client *client) {
    return client->is_greeted && !client->is_broken && !client->is_going_away;
}

static size_t metadata_size(const char *const *pairs) {
    size_t size_bytes = 0;
    for (; pairs && pairs[0] && pairs[1]; pairs += 2) {
        size_bytes += strlen(pairs[0]) + strlen(pairs[1]) + METADATA_ENTRY_OVERHEAD;
    }
    return size_bytes;
}

static void put_open(client *client, const char *method, size_t metadata_bytes) {
    uint32_t timeout_ms = client->options.timeout_ms;
    put_header(client, OPEN, METADATA | (timeout_ms ? TIMEOUT : 0), client->call_id,
               U16 + strlen(method) + (timeout_ms ? U64 : 0) + U32 + metadata_bytes);
    put_text(client, method);
    if (timeout_ms) {
        put_number(client, (uint64_t)timeout_ms * 1000, U64);
    }
    put_number(client, metadata_bytes, U32);
    for (const char *const *pair = client->options.metadata; pair && pair[0] && pair[1];
         pair += 2) {
        put(client, pair[0], strlen(pair[0]) + 1);
        put_number(client, strlen(pair[1]), U32);
        put(client, pair[1], strlen(pair[1]) + 1);
    }
}

client *hydra_embedded_open(client *client, const char *method, const pb_msgdesc_t *type,
                            const void *request) {
    if (client->is_in_use) {
        return NULL;
    }
    size_t metadata_bytes = metadata_size(client->options.metadata);
    client->is_in_use = true;
    client->has_ended = false;
    client->receive_size = 0;
    client->missing_message_bytes = 0;
    client->owed_credit = 0;
    client->credit = client->peer_window;
    if (!hydra_embedded_is_connected(client)) {
        set_status(client, HYDRA_UNAVAILABLE, "not connected: open a link and connect", NULL);
    } else if (metadata_bytes > client->peer_metadata) {
        set_status(client, HYDRA_RESOURCE_EXHAUSTED,
                   "the metadata is over the server's max_metadata_bytes", NULL);
    } else {
        set_status(client, HYDRA_OK, "", NULL);
        client->call_id = client->call_id ? client->call_id + 2 : 1;
        client->is_open = true;
        put_open(client, method, metadata_bytes);
    }
    if (type && client->is_open) {
        send_message(client, type, request);
        hydra_embedded_close_send(client);
    }
    flush(client);
    return client;
}

bool hydra_embedded_write(client *client, const pb_msgdesc_t *type, const void *request) {
    if (!client || !client->is_open || client->has_ended) {
        return false;
    }
    send_message(client, type, request);
    flush(client);
    return client->is_open;
}

void hydra_embedded_close_send(client *client) {
    if (client && client->is_open && !client->has_ended) {
        client->has_ended = true;
        put_header(client, DATA, END, client->call_id, 0);
        flush(client);
    }
}

bool hydra_embedded_read(client *client, const pb_msgdesc_t *type, void *reply) {
    pb_istream_t stream;
    if (!client || !begin_reading(client, &stream)) {
        return false;
    }
    if (pb_decode(&stream, type, reply) && stream.bytes_left == 0) {
        return true;
    }
    bool was_cut_short = client->code != HYDRA_OK && client->receive_size == 0;
    if (!was_cut_short) {
        abort_call(client, HYDRA_INTERNAL,
                   "bad reply, or too large for its struct: ", PB_GET_ERROR(&stream));
    }
    return false;
}

hydra_code hydra_embedded_close(client *client, const pb_msgdesc_t *type, void *reply) {
    if (!client) {
        return HYDRA_FAILED_PRECONDITION;
    }
    if (!client->is_in_use) {
        set_status(client, HYDRA_FAILED_PRECONDITION,
                   "the call was already closed, destroyed, or lost by connecting again", NULL);
        return client->code;
    }
    hydra_embedded_close_send(client);
    bool lacks_reply = type && !hydra_embedded_read(client, type, reply);
    for (pb_istream_t unread; begin_reading(client, &unread);) {
        if (type) {
            abort_call(client, HYDRA_INTERNAL, "the server sent more than one reply", NULL);
        } else {
            pb_read(&unread, NULL, unread.bytes_left);
        }
    }
    if (lacks_reply && client->code == HYDRA_OK) {
        set_status(client, HYDRA_INTERNAL, "the server sent no reply", NULL);
    }
    client->is_in_use = false;
    return client->code;
}

void hydra_embedded_cancel(client *client) {
    if (client && client->is_in_use) {
        abort_call(client, HYDRA_CANCELLED, "the call was cancelled", NULL);
        client->is_in_use = false;
    }
}
