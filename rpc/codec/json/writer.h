/* What the parts of the JSON writer share. Functions with a result fail with the status set. */
#ifndef HYDRA_CODEC_JSON_WRITER_H
#define HYDRA_CODEC_JSON_WRITER_H

#include "rpc/codec/json/conversion.h"

typedef struct writer {
    conversion *conversion;
    text_builder text;
    size_t depth;
    bool empty; /* nothing is in the innermost object or array yet */
} writer;

void hy_write_open(writer *writer, const char *bracket);
void hy_write_close(writer *writer, const char *bracket);
void hy_write_key(writer *writer, slice key);
void hy_write_string(writer *writer, slice text);

/* A field's value: for a repeated field the whole array or object. */
bool hy_write_field(writer *writer, const ProtobufCMessage *message,
                    const ProtobufCFieldDescriptor *field, const field_path *path);

/* An ordinary message's keys and values, without the braces. */
bool hy_write_members(writer *writer, const ProtobufCMessage *message, const field_path *path);

/* Any message, in the form that its type has. */
bool hy_write_message(writer *writer, const ProtobufCMessage *message, const field_path *path);

#endif
