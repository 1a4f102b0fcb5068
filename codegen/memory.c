/* Allocations that are freed together. */
#include "codegen/memory.h"

#include <stdio.h>
#include <stdlib.h>

typedef union block {
    union block *next;
    max_align_t alignment;
} block;

static block *blocks;

_Noreturn void out_of_memory(void) {
    fputs("protoc-gen-hydra: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t element_size) {
    if (element_size != 0 && count > (SIZE_MAX - sizeof(block)) / element_size) {
        out_of_memory();
    }
    block *added = calloc(1, sizeof *added + count * element_size);
    if (!added) {
        out_of_memory();
    }
    added->next = blocks;
    blocks = added;
    return added + 1;
}

void release_memory(void) {
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

static void *allocate_for_message(void *context, size_t size_bytes) {
    (void)context;
    return allocate(size_bytes, 1);
}

static void keep_until_release(void *context, void *pointer) {
    (void)context;
    (void)pointer;
}

ProtobufCAllocator message_allocator = {.alloc = allocate_for_message, .free = keep_until_release};
