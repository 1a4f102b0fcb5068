/* Messages outside calls: encoding, checked decoding, copying and freeing. Any thread. */
#ifndef HYDRA_MESSAGE_H
#define HYDRA_MESSAGE_H

#include <hydra/status.h>
#include <protobuf-c/protobuf-c.h>

HYDRA_BEGIN_DECLARATIONS

/* Frees a message that Hydra handed over, such as a blocking call's reply, with all its parts. */
HYDRA_API void hydra_message_free(void *message);

/* A deep copy for hydra_message_free(): the way to keep a borrowed message. NULL on failure. */
HYDRA_API void *hydra_message_copy(const ProtobufCMessage *message,
                                   hydra_status *status) HYDRA_MUST_USE;

/* The message's wire form, for free(). NULL when out of memory. */
HYDRA_API uint8_t *hydra_message_encode(const ProtobufCMessage *message, size_t *size_bytes,
                                        hydra_status *status) HYDRA_MUST_USE;

/*
 * Decodes untrusted bytes within the default limits, for hydra_message_free(). Returns NULL with a
 * status that names the field at fault.
 */
HYDRA_API void *hydra_message_decode(const ProtobufCMessageDescriptor *type, const void *data,
                                     size_t size_bytes, hydra_status *status) HYDRA_MUST_USE;

/* A message of any type, left encoded, for programs that learn types at run time. */
typedef struct hydra_raw_message {
    ProtobufCMessage base;
    const uint8_t *data;
    size_t size_bytes;
} hydra_raw_message;

HYDRA_API extern const ProtobufCMessageDescriptor hydra_raw_message_descriptor;

#define HYDRA_RAW_MESSAGE_INIT                                                                     \
    { PROTOBUF_C_MESSAGE_INIT(&hydra_raw_message_descriptor), NULL, 0 }

/* What generated code adds to the `flags` of a ProtobufCFieldDescriptor. */
#define HYDRA_FIELD_FLAG_UTF8 (1u << 16) /* a proto3 string */
#define HYDRA_FIELD_FLAG_MAP (1u << 17)

/* A .proto file's embedded description. Generated code defines one for each file. */
typedef struct hydra_proto_file {
    const char *name;          /* as imported, such as "google/protobuf/empty.proto" */
    const uint8_t *descriptor; /* its FileDescriptorProto: original names, with comments */
    size_t descriptor_size;
    const struct hydra_proto_file *const *imports;
    size_t import_count;
} hydra_proto_file;

HYDRA_END_DECLARATIONS

#endif
