/* The framed protocol's frames, as bytes and as structs. docs/protocol.md is the specification. */
#ifndef HYDRA_TRANSPORT_FRAME_H
#define HYDRA_TRANSPORT_FRAME_H

#include <hydra/status.h>

#include "rpc/base/buffer.h"

#define PREFACE_MAGIC "\x89HYDRA"
#define PREFACE_MAGIC_BYTES 6
#define PREFACE_BYTES 8
#define PROTOCOL_VERSION 1

/* The first bytes of what may come instead of a preface. */
#define HTTP1_ANSWER_START "HTTP/1."
#define HTTP2_PREFACE_START "PRI * HT"
#define TLS_ALERT_RECORD 0x15
#define TLS_HANDSHAKE_RECORD 0x16

#define FRAME_LENGTH_BYTES 4
#define FRAME_HEADER_BYTES 14 /* length, type, flags and id */
#define LONGEST_METHOD_BYTES 1024
#define LONGEST_TEXT_BYTES 1024

#define LARGEST_WHOLE_MESSAGE_BYTES (64 * 1024)

/* A frame may be this much longer than the limits on its message bytes and metadata together. */
#define FRAME_SLACK_BYTES 2048

typedef enum frame_type {
    FRAME_SETTINGS = 1,
    FRAME_OPEN = 2,
    FRAME_HEADERS = 3,
    FRAME_DATA = 4,
    FRAME_STATUS = 5,
    FRAME_CREDIT = 6,
    FRAME_CANCEL = 7,
    FRAME_PING = 8,
    FRAME_PONG = 9,
    FRAME_GOAWAY = 10,
} frame_type;

enum frame_flags {
    FLAG_MESSAGE = 0x01,    /* the rest of the frame is a whole message */
    FLAG_END = 0x02,        /* the caller sends no more messages */
    FLAG_METADATA = 0x04,   /* a metadata list is present */
    FLAG_TIMEOUT = 0x08,    /* a timeout is present */
    FLAG_FIRST = 0x10,      /* a message's size is present, and the rest is its first chunk */
    FLAG_CHUNK = 0x20,      /* the rest of the frame is a later chunk */
    FLAG_COMPRESSED = 0x40, /* the message that begins here is in gzip's format */
};

typedef enum setting_id {
    SETTING_WINDOW = 1,
    SETTING_MAX_CHUNK = 2,
    SETTING_MAX_MESSAGE = 3,
    SETTING_MAX_METADATA = 4,
    SETTING_MAX_STREAMS = 5,
    SETTING_FEATURES = 6,
} setting_id;

#define FEATURE_GZIP 1

#define SETTING_BYTES 6
#define SMALLEST_WINDOW_BYTES 64

/* Which fields count depends on the type and flags. Slices point into the frame's bytes. */
typedef struct frame {
    uint8_t type;
    uint8_t flags;
    uint64_t id;
    uint32_t number; /* CREDIT: the credit. FLAG_FIRST: the message's size */
    hydra_code code; /* STATUS, CANCEL and GOAWAY */
    slice text;      /* their message, or OPEN's method */
    uint64_t timeout_us;
    slice metadata;
    slice rest; /* message bytes, or SETTINGS' pairs */
} frame;

/*
 * Reads a frame from what follows its length. Flags that mean nothing for its type are cleared,
 * and a frame of unknown type is all `rest`. Returns NULL, or what is wrong with it.
 */
const char *hy_frame_parse(slice bytes, frame *frame);

/* The frame's size in full, length included. */
size_t hy_frame_size(const frame *frame);

/* Writes all but the bytes of `rest`, and returns where those belong. */
uint8_t *hy_frame_write_head(const frame *frame, size_t size_bytes, uint8_t *out);

#endif
