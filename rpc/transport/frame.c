/* Reading and writing frames. Every type lays out the parts that it has in the same order. */
#include "rpc/transport/frame.h"

#include "rpc/base/bytes.h"

typedef struct frame_layout {
    bool has_number;
    bool has_code;
    bool has_text;
    uint8_t flags;
} frame_layout;

static const frame_layout layouts[] = {
    [FRAME_OPEN] = {.has_text = true,
                    .flags =
                        FLAG_MESSAGE | FLAG_COMPRESSED | FLAG_END | FLAG_METADATA | FLAG_TIMEOUT},
    [FRAME_HEADERS] = {.flags = FLAG_METADATA},
    [FRAME_DATA] = {.flags = FLAG_MESSAGE | FLAG_COMPRESSED | FLAG_END | FLAG_FIRST | FLAG_CHUNK},
    [FRAME_STATUS] = {.has_code = true,
                      .has_text = true,
                      .flags = FLAG_MESSAGE | FLAG_COMPRESSED | FLAG_METADATA},
    [FRAME_CREDIT] = {.has_number = true},
    [FRAME_CANCEL] = {.has_code = true, .has_text = true},
    [FRAME_GOAWAY] = {.has_code = true, .has_text = true},
};

static frame_layout layout_of(const frame *frame) {
    frame_layout layout = frame->type <= FRAME_GOAWAY ? layouts[frame->type] : (frame_layout){0};
    layout.has_number |= (frame->flags & layout.flags & FLAG_FIRST) != 0;
    return layout;
}

/* Takes a run of bytes that follows its own size. */
static bool take_sized(slice *from, size_t size_width, slice *taken) {
    const uint8_t *size = hy_slice_take(from, size_width);
    if (!size) {
        return false;
    }
    taken->size = size_width == sizeof(uint16_t) ? hy_get_u16(size) : hy_get_u32(size);
    taken->data = hy_slice_take(from, taken->size);
    return taken->data != NULL;
}

static bool take_parts(slice *bytes, frame *frame, frame_layout layout) {
    const uint8_t *part;
    if (layout.has_number) {
        if (!(part = hy_slice_take(bytes, sizeof(uint32_t)))) {
            return false;
        }
        frame->number = hy_get_u32(part);
    }
    if (layout.has_code) {
        if (!(part = hy_slice_take(bytes, 1))) {
            return false;
        }
        frame->code = *part <= HYDRA_UNAUTHENTICATED ? *part : HYDRA_UNKNOWN;
    }
    if (layout.has_text && !take_sized(bytes, sizeof(uint16_t), &frame->text)) {
        return false;
    }
    if (frame->flags & FLAG_TIMEOUT) {
        if (!(part = hy_slice_take(bytes, sizeof(uint64_t)))) {
            return false;
        }
        frame->timeout_us = hy_get_u64(part);
    }
    return !(frame->flags & FLAG_METADATA) || take_sized(bytes, sizeof(uint32_t), &frame->metadata);
}

const char *hy_frame_parse(slice bytes, frame *frame) {
    const uint8_t *header = hy_slice_take(&bytes, FRAME_HEADER_BYTES - FRAME_LENGTH_BYTES);
    if (!header) {
        return "it is shorter than a frame's header";
    }
    *frame = (struct frame){.type = header[0], .flags = header[1], .id = hy_get_u64(header + 2)};
    frame_layout layout = layout_of(frame);
    frame->flags &= layout.flags;
    if (!take_parts(&bytes, frame, layout)) {
        return "it ends in the middle of a field";
    }
    if (frame->text.size > LONGEST_TEXT_BYTES) {
        return "its method or text is longer than 1024 bytes";
    }
    unsigned contents = frame->flags & (FLAG_MESSAGE | FLAG_FIRST | FLAG_CHUNK);
    if (contents & (contents - 1)) {
        return "it has more than one of the flags MESSAGE, FIRST and CHUNK";
    }
    frame->rest = bytes;
    return NULL;
}

size_t hy_frame_size(const frame *frame) {
    frame_layout layout = layout_of(frame);
    return FRAME_HEADER_BYTES + (layout.has_number ? sizeof(uint32_t) : 0) + layout.has_code +
           (layout.has_text ? sizeof(uint16_t) + frame->text.size : 0) +
           (frame->flags & FLAG_TIMEOUT ? sizeof(uint64_t) : 0) +
           (frame->flags & FLAG_METADATA ? sizeof(uint32_t) + frame->metadata.size : 0) +
           frame->rest.size;
}

uint8_t *hy_frame_write_head(const frame *frame, size_t size_bytes, uint8_t *out) {
    frame_layout layout = layout_of(frame);
    out = hy_put_u32(out, (uint32_t)(size_bytes - FRAME_LENGTH_BYTES));
    *out++ = frame->type;
    *out++ = frame->flags;
    out = hy_put_u64(out, frame->id);
    if (layout.has_number) {
        out = hy_put_u32(out, frame->number);
    }
    if (layout.has_code) {
        *out++ = (uint8_t)frame->code;
    }
    if (layout.has_text) {
        out = hy_put_u16(out, (uint16_t)frame->text.size);
        out = hy_put_bytes(out, frame->text.data, frame->text.size);
    }
    if (frame->flags & FLAG_TIMEOUT) {
        out = hy_put_u64(out, frame->timeout_us);
    }
    if (frame->flags & FLAG_METADATA) {
        out = hy_put_u32(out, (uint32_t)frame->metadata.size);
        out = hy_put_bytes(out, frame->metadata.data, frame->metadata.size);
    }
    return out;
}
