/* gRPC's header fields, to and from a call's method, timeout, metadata and status. */
#ifndef HYDRA_TRANSPORT_GRPC_HEADERS_H
#define HYDRA_TRANSPORT_GRPC_HEADERS_H

#include <hydra/status.h>
#include <nghttp2/nghttp2.h>

#include "rpc/base/metadata.h"

#define LONGEST_GRPC_PATH_BYTES 1025

typedef enum grpc_encoding {
    ENCODING_IDENTITY,
    ENCODING_GZIP, /* or deflate, which is read the same way */
    ENCODING_UNKNOWN,
} grpc_encoding;

/* What one block of header fields has said. */
typedef struct grpc_head {
    bool is_post;
    bool is_grpc; /* by its content type */
    bool takes_gzip;
    bool has_status;
    grpc_encoding encoding;
    int http_status;
    int64_t timeout_us; /* negative for none */
    size_t path_size;
    size_t metadata_bytes; /* all of it, though no more than the limit is kept */
    hydra_metadata metadata;
    hydra_status fault; /* the first field that was wrong */
    hydra_status status;
    uint8_t path[LONGEST_GRPC_PATH_BYTES];
} grpc_head;

/* Starts a block. The head must have been zeroed once, and keeps its memory. */
void hy_grpc_head_reset(grpc_head *head);
void hy_grpc_head_add(grpc_head *head, slice name, slice value, size_t max_metadata_bytes);

/* The status that a reply's block stands for, made up from HTTP's if it has none of gRPC's. */
void hy_grpc_head_status(const grpc_head *head, hydra_status *status);

/* A block that is being written. Zeroed, it is empty. */
typedef struct grpc_fields {
    buffer list; /* of nghttp2_nv, whose pointers are set by hy_grpc_fields_finish() */
    buffer text;
    bool is_out_of_memory;
} grpc_fields;

void hy_grpc_fields_add(grpc_fields *fields, const char *name, const char *value);
void hy_grpc_fields_add_path(grpc_fields *fields, slice method);
void hy_grpc_fields_add_timeout(grpc_fields *fields, int64_t timeout_us);
void hy_grpc_fields_add_status(grpc_fields *fields, const hydra_status *status);

/* Leaves out the keys that HTTP/2 forbids or that gRPC sets itself. */
void hy_grpc_fields_add_metadata(grpc_fields *fields, slice metadata);

/* Returns the block, valid until the next field is added, and starts another. NULL on failure. */
const nghttp2_nv *hy_grpc_fields_finish(grpc_fields *fields, size_t *count);
void hy_grpc_fields_free(grpc_fields *fields);

#endif
