/* What the parts of the JSON reader share. Each function fails with the status set. */
#ifndef HYDRA_CODEC_JSON_READER_H
#define HYDRA_CODEC_JSON_READER_H

#include "rpc/codec/json/scanner.h"

/* One value of any type but a message, into the struct member or element `value`. */
bool hy_read_scalar(scanner *scanner, const ProtobufCFieldDescriptor *field, void *value,
                    const field_path *path);

bool hy_read_map_key(conversion *conversion, const ProtobufCFieldDescriptor *field, slice key,
                     void *value, const field_path *path);

/* Passes over the next value if it is an enum name that is unknown and may be ignored. */
bool hy_read_ignored_enum(scanner *scanner, const ProtobufCFieldDescriptor *field);

/* A field's value: for a repeated field the whole array or object. */
bool hy_read_field(scanner *scanner, ProtobufCMessage *message,
                   const ProtobufCFieldDescriptor *field, const field_path *path);

/* An ordinary message's object. One that an Any holds has the "@type" key among its own. */
bool hy_read_object(scanner *scanner, ProtobufCMessage *message, bool in_any,
                    const field_path *path);

/* Any message, in the form that its type has. Returns it, or NULL. */
ProtobufCMessage *hy_read_message(scanner *scanner, const message_type *type,
                                  const field_path *path);

/* Adds a zeroed element to a repeated field. Returns it, or NULL. */
void *hy_read_append(conversion *conversion, ProtobufCMessage *message,
                     const ProtobufCFieldDescriptor *field, const field_path *path);

#endif
