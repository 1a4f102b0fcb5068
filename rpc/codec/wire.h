/* Protobuf's wire format: varints, tags and the extent of a value. */
#ifndef HYDRA_CODEC_WIRE_H
#define HYDRA_CODEC_WIRE_H

#include "rpc/base/buffer.h"

typedef enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_LENGTH = 2,
    WIRE_GROUP_START = 3,
    WIRE_GROUP_END = 4,
    WIRE_FIXED32 = 5,
} wire_type;

#define WIRE_TYPE_BITS 3
#define WIRE_LARGEST_FIELD_NUMBER ((1u << 29) - 1)
#define VARINT_PAYLOAD_BITS 7
#define VARINT_CONTINUES 0x80

typedef struct wire_reader {
    const uint8_t *next;
    const uint8_t *end;
} wire_reader;

static inline wire_reader hy_wire_reader(slice bytes) {
    return (wire_reader){bytes.data, bytes.size ? bytes.data + bytes.size : bytes.data};
}

static inline uint32_t hy_wire_tag(uint32_t number, wire_type type) {
    return number << WIRE_TYPE_BITS | type;
}

static inline uint32_t hy_wire_tag_number(uint32_t tag) {
    return tag >> WIRE_TYPE_BITS;
}

static inline wire_type hy_wire_tag_type(uint32_t tag) {
    return (wire_type)(tag & ((1 << WIRE_TYPE_BITS) - 1));
}

/* The reading functions return false for data that is cut short or malformed. */

static inline bool hy_wire_read_varint(wire_reader *reader, uint64_t *value) {
    const uint8_t *next = reader->next;
    if (__builtin_expect(next != reader->end && *next < VARINT_CONTINUES, true)) {
        *value = *next;
        reader->next = next + 1;
        return true;
    }
    uint64_t result = 0;
    for (unsigned shift = 0; shift < 64 && next != reader->end; shift += VARINT_PAYLOAD_BITS) {
        uint8_t byte = *next++;
        result |= (uint64_t)(byte & ~VARINT_CONTINUES) << shift;
        if (byte < VARINT_CONTINUES) {
            *value = result;
            reader->next = next;
            return true;
        }
    }
    return false;
}

static inline bool hy_wire_read_tag(wire_reader *reader, uint32_t *tag) {
    uint64_t value;
    if (!hy_wire_read_varint(reader, &value) || value > UINT32_MAX) {
        return false;
    }
    *tag = (uint32_t)value;
    return hy_wire_tag_number(*tag) != 0;
}

static inline bool hy_wire_read_bytes(wire_reader *reader, uint64_t size_bytes, slice *bytes) {
    if (size_bytes > (size_t)(reader->end - reader->next)) {
        return false;
    }
    *bytes = (slice){reader->next, size_bytes};
    reader->next += size_bytes;
    return true;
}

/* Reads a length, and that many bytes. */
static inline bool hy_wire_read_delimited(wire_reader *reader, slice *bytes) {
    uint64_t size_bytes;
    return hy_wire_read_varint(reader, &size_bytes) &&
           hy_wire_read_bytes(reader, size_bytes, bytes);
}

typedef enum wire_skip_result {
    WIRE_SKIPPED,
    WIRE_MALFORMED,
    WIRE_TOO_DEEP,
} wire_skip_result;

/* Passes over the value that follows `tag`. Groups may nest `depth_left` deep. */
wire_skip_result hy_wire_skip(wire_reader *reader, uint32_t tag, size_t depth_left);

/* How many fields with this tag stand in a row. The reader is just after the first one's tag. */
size_t hy_wire_count_run(wire_reader reader, uint32_t tag);

/* Moves to just after the next tag of this field. A group ends the search. */
bool hy_wire_seek(wire_reader *reader, uint32_t number, wire_type type);

/* Reads the next value of a string, bytes or message field. */
bool hy_wire_next_delimited(wire_reader *reader, uint32_t number, slice *value);

/* The first such value in `message`, or an empty one. */
slice hy_wire_find_delimited(slice message, uint32_t number);

#endif
