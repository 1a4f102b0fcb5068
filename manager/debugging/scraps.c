/* Allocations that a reply points into, and that are freed together once it is sent. */
#include "manager/debugging/scraps.h"

#include "cluster/program/memory.h"

typedef struct scrap {
    void *data;
    void (*release)(void *data);
} scrap;

static void *add(scraps *scraps, scrap item) {
    scraps->items = grow(scraps->items, scraps->count, sizeof *scraps->items);
    scraps->items[scraps->count++] = item;
    return item.data;
}

void *scraps_keep(scraps *scraps, void *allocated) {
    return add(scraps, (scrap){allocated, free});
}

void *scraps_keep_message(scraps *scraps, void *message) {
    return add(scraps, (scrap){message, hydra_message_free});
}

void *scraps_allocate(scraps *scraps, size_t count, size_t size_bytes) {
    return scraps_keep(scraps, allocate(count, size_bytes));
}

void *scraps_make_message(scraps *scraps, const ProtobufCMessageDescriptor *type) {
    void *message = scraps_allocate(scraps, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

void scraps_free(scraps *scraps) {
    for (size_t i = 0; i < scraps->count; i++) {
        scraps->items[i].release(scraps->items[i].data);
    }
    free(scraps->items);
    *scraps = (struct scraps){0};
}
