/* The decoder's failures, and the memory that it takes for messages and arrays. */
#include "rpc/codec/decoder.h"

#include "rpc/base/status.h"

bool hy_decoder_fail(decoder *decoder, const field_path *path, hydra_code code, const char *format,
                     ...) {
    va_list arguments;
    va_start(arguments, format);
    hy_path_fail(path, decoder->status, code, format, arguments);
    va_end(arguments);
    return false;
}

bool hy_decoder_too_large(decoder *decoder, const field_path *path) {
    return hy_decoder_fail(decoder, path, HYDRA_RESOURCE_EXHAUSTED,
                           "the decoded message would take more than %zu bytes (max_decoded_bytes)",
                           decoder->limits->max_decoded_bytes);
}

bool hy_decoder_too_deep(decoder *decoder, const field_path *path) {
    return hy_decoder_fail(decoder, path, HYDRA_RESOURCE_EXHAUSTED,
                           "messages are nested more than %zu deep (max_nesting)",
                           decoder->limits->max_nesting);
}

bool hy_decoder_out_of_memory(decoder *decoder) {
    return hy_status_out_of_memory(decoder->status);
}

static bool has_required_fields(const ProtobufCMessageDescriptor *type) {
    /* Only proto3 has fields with no label, and it has no required ones. */
    for (unsigned i = 0; i < type->n_fields && type->fields[i].label != PROTOBUF_C_LABEL_NONE;
         i++) {
        if (type->fields[i].label == PROTOBUF_C_LABEL_REQUIRED) {
            return true;
        }
    }
    return false;
}

ProtobufCMessage *hy_decoder_create_message(decoder *decoder,
                                            const ProtobufCMessageDescriptor *type,
                                            const field_path *path) {
    size_t flag_bytes = has_required_fields(type) ? type->n_fields * sizeof(bool) : 0;
    ProtobufCMessage *message =
        hy_decoder_allocate(decoder, type->sizeof_message + flag_bytes, path);
    if (!message) {
        return NULL;
    }
    if (type->message_init) {
        type->message_init(message);
    } else {
        memset(message, 0, type->sizeof_message);
        message->descriptor = type;
    }
    if (flag_bytes) {
        memset(hy_arrival_flags(message), 0, flag_bytes);
        decoder->needs_completion = true;
    }
    return message;
}

void *hy_decoder_grow_array(decoder *decoder, void *items, size_t count, size_t extra,
                            size_t item_bytes, const field_path *path) {
    /* The first run gets exactly its size. Doubling keeps scattered elements linear. */
    size_t capacity = count + (extra > count ? extra : count);
    size_t size_bytes;
    if (__builtin_mul_overflow(capacity, item_bytes, &size_bytes) || size_bytes > SIZE_MAX / 2) {
        hy_decoder_too_large(decoder, path);
        return NULL;
    }
    uint64_t *header = hy_decoder_allocate(decoder, sizeof *header + size_bytes, path);
    if (!header) {
        return NULL;
    }
    *header = capacity;
    if (count > 0) {
        memcpy(header + 1, items, count * item_bytes);
    }
    return header + 1;
}
