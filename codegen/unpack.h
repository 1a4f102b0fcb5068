/* Unpacking messages, and looking inside those that protobuf-c does not know or cannot read. */
#ifndef HYDRA_CODEGEN_UNPACK_H
#define HYDRA_CODEGEN_UNPACK_H

#include "codegen/model.h"

/* Returns NULL if there are no bytes, or they are no such message. */
void *unpack(ProtobufCBinaryData bytes, const ProtobufCMessageDescriptor *kind);

/* Unpacks a message of any type, leaving all its fields unknown. */
const ProtobufCMessage *unpack_unknown(ProtobufCBinaryData bytes);

/* The first unknown field with that number, or NULL. `message` may be NULL. */
const ProtobufCMessageUnknownField *find_unknown(const ProtobufCMessage *message, uint32_t number);

/* The contents of a string or message field. `data` is NULL for any other field, and for NULL. */
ProtobufCBinaryData contents_of(const ProtobufCMessageUnknownField *field);

/* For a request that does not unpack: "FILE: SYMBOL" of the part at fault, or NULL. */
const char *find_unreadable(ProtobufCBinaryData request);

#endif
