/* Allocations that a reply points into, and that are freed together once it is sent. */
#ifndef HYDRA_MANAGER_DEBUGGING_SCRAPS_H
#define HYDRA_MANAGER_DEBUGGING_SCRAPS_H

#include <hydra/message.h>

/* Zeroed, it holds none. */
typedef struct scraps {
    struct scrap *items;
    size_t count;
} scraps;

/* Each takes an allocation, for free() or hydra_message_free(), and returns it. */
void *scraps_keep(scraps *scraps, void *allocated);
void *scraps_keep_message(scraps *scraps, void *message);

/* Zeroed. */
void *scraps_allocate(scraps *scraps, size_t count, size_t size_bytes);

/* With every field at its default. */
void *scraps_make_message(scraps *scraps, const ProtobufCMessageDescriptor *type);

void scraps_free(scraps *scraps);

#endif
