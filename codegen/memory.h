/*
 * The generator's memory. It runs once and ends, so everything lives until release_memory(), and
 * running out of memory ends the program with a message.
 */
#ifndef HYDRA_CODEGEN_MEMORY_H
#define HYDRA_CODEGEN_MEMORY_H

#include <protobuf-c/protobuf-c.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Returns `count` zeroed elements. */
void *allocate(size_t count, size_t element_size) __attribute__((returns_nonnull));
void release_memory(void);
_Noreturn void out_of_memory(void);

/* For unpacking messages into the same memory. */
extern ProtobufCAllocator message_allocator;

#endif
