/* gRPC: nghttp2 allocates many times for each call, so it is given the loop's spares. */
#include <stdalign.h>

#include "rpc/base/bytes.h"
#include "rpc/base/spares.h"
#include "rpc/transport/grpc.h"

typedef struct allocation {
    size_t size_bytes;
    alignas(max_align_t) uint8_t data[];
} allocation;

static void *allocate(size_t size_bytes, void *unused) {
    (void)unused;
    allocation *made =
        size_bytes < SIZE_MAX / 2 ? hy_spare_allocate(sizeof *made + size_bytes) : NULL;
    if (!made) {
        return NULL;
    }
    made->size_bytes = size_bytes;
    return made->data;
}

static void release(void *data, void *unused) {
    (void)unused;
    if (data) {
        allocation *made = CONTAINER_OF(data, allocation, data);
        hy_spare_free(made, sizeof *made + made->size_bytes);
    }
}

static void *allocate_zeroed(size_t count, size_t item_bytes, void *unused) {
    size_t size_bytes;
    if (__builtin_mul_overflow(count, item_bytes, &size_bytes)) {
        return NULL;
    }
    void *data = allocate(size_bytes, unused);
    return data ? memset(data, 0, size_bytes) : NULL;
}

static void *resize(void *data, size_t size_bytes, void *unused) {
    void *resized = allocate(size_bytes, unused);
    if (resized && data) {
        size_t old_bytes = CONTAINER_OF(data, allocation, data)->size_bytes;
        hy_put_bytes(resized, data, hy_min(old_bytes, size_bytes));
        release(data, unused);
    }
    return resized;
}

const nghttp2_mem hy_grpc_memory = {
    .malloc = allocate, .free = release, .calloc = allocate_zeroed, .realloc = resize};
