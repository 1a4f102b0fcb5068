/* Passing over values, and finding fields, in protobuf's wire format. */
#include "rpc/codec/wire.h"

#include "rpc/base/bytes.h"

static inline bool skip_plain_value(wire_reader *reader, wire_type type) {
    uint64_t number;
    slice bytes;
    switch (type) {
    case WIRE_VARINT:
        return hy_wire_read_varint(reader, &number);
    case WIRE_FIXED64:
        return hy_wire_read_bytes(reader, sizeof(uint64_t), &bytes);
    case WIRE_FIXED32:
        return hy_wire_read_bytes(reader, sizeof(uint32_t), &bytes);
    case WIRE_LENGTH:
        return hy_wire_read_delimited(reader, &bytes);
    default:
        return false;
    }
}

static wire_skip_result skip_group(wire_reader *reader, uint32_t number, size_t depth_left) {
    uint32_t tag;
    while (hy_wire_read_tag(reader, &tag)) {
        if (tag == hy_wire_tag(number, WIRE_GROUP_END)) {
            return WIRE_SKIPPED;
        }
        wire_skip_result result = hy_wire_skip(reader, tag, depth_left);
        if (result != WIRE_SKIPPED) {
            return result;
        }
    }
    return WIRE_MALFORMED;
}

wire_skip_result hy_wire_skip(wire_reader *reader, uint32_t tag, size_t depth_left) {
    if (hy_wire_tag_type(tag) != WIRE_GROUP_START) {
        return skip_plain_value(reader, hy_wire_tag_type(tag)) ? WIRE_SKIPPED : WIRE_MALFORMED;
    }
    return depth_left ? skip_group(reader, hy_wire_tag_number(tag), depth_left - 1) : WIRE_TOO_DEEP;
}

size_t hy_wire_count_run(wire_reader reader, uint32_t tag) {
    size_t count = 1;
    uint32_t next_tag;
    while (skip_plain_value(&reader, hy_wire_tag_type(tag)) &&
           hy_wire_read_tag(&reader, &next_tag) && next_tag == tag) {
        count++;
    }
    return count;
}

bool hy_wire_seek(wire_reader *reader, uint32_t number, wire_type type) {
    for (uint32_t tag; hy_wire_read_tag(reader, &tag);) {
        if (tag == hy_wire_tag(number, type)) {
            return true;
        }
        if (hy_wire_skip(reader, tag, 0) != WIRE_SKIPPED) {
            break;
        }
    }
    return false;
}

bool hy_wire_next_delimited(wire_reader *reader, uint32_t number, slice *value) {
    return hy_wire_seek(reader, number, WIRE_LENGTH) && hy_wire_read_delimited(reader, value);
}

slice hy_wire_find_delimited(slice message, uint32_t number) {
    wire_reader reader = hy_wire_reader(message);
    slice value;
    return hy_wire_next_delimited(&reader, number, &value) ? value : hy_slice_of_text("");
}
