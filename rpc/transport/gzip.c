/* gzip, through zlib. */
#include "rpc/transport/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "rpc/base/status.h"

/* zlib picks the format by what is added to its window size. */
#define WRITES_GZIP (MAX_WBITS + 16)
#define READS_GZIP_OR_ZLIB (MAX_WBITS + 32)
#define MEMORY_LEVEL 8

#define GROWTH_FACTOR 4
#define SMALLEST_GUESS_BYTES 1024

parcel *hy_gzip_compress(budget *budget, slice plain, hydra_status *status) {
    z_stream zlib = {.next_in = plain.data, .avail_in = (uInt)plain.size};
    if (deflateInit2(&zlib, Z_BEST_SPEED, Z_DEFLATED, WRITES_GZIP, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    parcel *compressed = hy_parcel_create(budget, deflateBound(&zlib, plain.size), status);
    if (compressed) {
        zlib.next_out = compressed->data;
        zlib.avail_out = (uInt)compressed->size;
        deflate(&zlib, Z_FINISH); /* it cannot fail, given that much room */
        compressed->size = zlib.total_out;
        compressed->is_compressed = true;
    }
    deflateEnd(&zlib);
    return compressed;
}

/* One byte over the limit is enough to know, and is all that is ever allocated. */
static bool expand(budget *budget, z_stream *zlib, size_t limit_bytes, parcel **plain,
                   hydra_status *status) {
    size_t capacity = SMALLEST_GUESS_BYTES + zlib->avail_in;
    int result = Z_OK;
    while (result == Z_OK && zlib->avail_out == 0 && zlib->total_out <= limit_bytes) {
        capacity = hy_min(capacity * GROWTH_FACTOR, limit_bytes + 1);
        if (!hy_parcel_grow(budget, plain, capacity, status)) {
            return false;
        }
        zlib->next_out = (*plain)->data + zlib->total_out;
        zlib->avail_out = (uInt)(capacity - zlib->total_out);
        result = inflate(zlib, Z_NO_FLUSH);
        (*plain)->size = zlib->total_out;
    }
    if (zlib->total_out > limit_bytes) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "it expands past the receiver's max_message_bytes, which is %zu",
                                limit_bytes);
    }
    if (result == Z_MEM_ERROR) {
        return hy_status_out_of_memory(status);
    }
    return (result == Z_STREAM_END && zlib->avail_in == 0) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it is not valid gzip: %s",
                            zlib->msg ? zlib->msg : "it ends too early or too late");
}

parcel *hy_gzip_expand(budget *budget, slice compressed, size_t limit_bytes, hydra_status *status) {
    z_stream zlib = {.next_in = compressed.data, .avail_in = (uInt)compressed.size};
    if (inflateInit2(&zlib, READS_GZIP_OR_ZLIB) != Z_OK) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    parcel *plain = NULL;
    if (!expand(budget, &zlib, limit_bytes, &plain, status)) {
        hy_parcel_destroy(budget, plain);
        plain = NULL;
    }
    inflateEnd(&zlib);
    return plain;
}

parcel *hy_gzip_expand_message(budget *budget, slice compressed, size_t limit_bytes,
                               hydra_status *status) {
    parcel *plain = hy_gzip_expand(budget, compressed, limit_bytes, status);
    if (!plain && status && status->code == HYDRA_INVALID_ARGUMENT) {
        status->code = HYDRA_INTERNAL;
    }
    return plain;
}
