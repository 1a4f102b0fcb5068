/* Compressing whole messages. Each returns a new parcel, or NULL. */
#ifndef HYDRA_TRANSPORT_GZIP_H
#define HYDRA_TRANSPORT_GZIP_H

#include "rpc/transport/parcel.h"

parcel *hy_gzip_compress(budget *budget, slice plain, hydra_status *status);

/*
 * Takes gzip's format or zlib's. It stops at `limit_bytes`, with HYDRA_RESOURCE_EXHAUSTED, and
 * answers damaged input with HYDRA_INVALID_ARGUMENT.
 */
parcel *hy_gzip_expand(budget *budget, slice compressed, size_t limit_bytes, hydra_status *status);

/* The same for a call's message, where damage is HYDRA_INTERNAL, as gRPC has it. */
parcel *hy_gzip_expand_message(budget *budget, slice compressed, size_t limit_bytes,
                               hydra_status *status);

#endif
