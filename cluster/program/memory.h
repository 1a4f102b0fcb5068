/* Allocation for programs, which abort when memory runs out: their state is safe on disk. */
#ifndef HYDRA_PROGRAM_MEMORY_H
#define HYDRA_PROGRAM_MEMORY_H

#include <hydra/message.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

_Noreturn void out_of_memory(void);

/* Returns its argument, which is an allocation's result. */
static inline void *must(void *allocated) {
    if (!allocated) {
        out_of_memory();
    }
    return allocated;
}

/* Zeroed. */
void *allocate(size_t count, size_t size_bytes);

/* Makes room for one more item at the end of an array that only this function has grown. */
void *grow(void *array, size_t count, size_t item_bytes);

/* The copy is followed by a NUL. */
char *copy_bytes(const void *data, size_t size_bytes);
char *copy_text(const char *text);
char *format_text(const char *format, ...) HYDRA_PRINTF(1, 2);

/* A deep copy, for hydra_message_free(). */
void *copy_message(const ProtobufCMessage *message);

/* The string as a `bytes` field, which borrows it. */
ProtobufCBinaryData text_as_bytes(const char *text);

#endif
