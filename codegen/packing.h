/* Messages as bytes, and the insides of those that protobuf-c does not know or cannot read. */
#ifndef HYDRA_CODEGEN_PACKING_H
#define HYDRA_CODEGEN_PACKING_H

#include "codegen/model.h"

ProtobufCBinaryData pack(const ProtobufCMessage *message);

/* Returns NULL if there are no bytes, or they are no such message. */
void *unpack(ProtobufCBinaryData bytes, const ProtobufCMessageDescriptor *kind);

/* Unpacks a message of any type, leaving all its fields unknown. */
const ProtobufCMessage *unpack_unknown(ProtobufCBinaryData bytes);

/* The first unknown field with that number, or NULL. `message` may be NULL. */
const ProtobufCMessageUnknownField *find_unknown(const ProtobufCMessage *message, uint32_t number);

/* The contents of a string or message field. `data` is NULL for any other field, and for NULL. */
ProtobufCBinaryData contents_of(const ProtobufCMessageUnknownField *field);

/* protobuf-c.proto's extension of a file's or field's options, which may be NULL. */
void *read_protobuf_c_options(const void *options, const ProtobufCMessageDescriptor *kind);
void set_protobuf_c_options(ProtobufCMessage *options, const ProtobufCMessage *extension);

/* For a request that does not unpack: "FILE: SYMBOL" of the part at fault, or NULL. */
const char *find_unreadable(ProtobufCBinaryData request);

#endif
