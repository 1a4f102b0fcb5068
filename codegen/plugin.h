/* protoc's plugin protocol: one message in and one out. Hydra is on both ends of it. */
#ifndef HYDRA_CODEGEN_PLUGIN_H
#define HYDRA_CODEGEN_PLUGIN_H

#include "codegen/model.h"

/* Reads to the end of the input. `data` is NULL if that fails. */
ProtobufCBinaryData read_all(int descriptor);

/* Returns false and sets errno on failure. */
bool write_message(int descriptor, const ProtobufCMessage *message);

/* Runs protoc-gen-c. Returns NULL and sets `*response`, or returns an error. */
const char *run_protoc_gen_c(const generator_request *request, generator_response **response);

#endif
