/*
 * One stream of an attempt's output, kept until the manager has it. The newest bytes are in memory
 * and the older ones in a file that has no name, so nothing is left behind after a crash.
 */
#ifndef HYDRA_NODE_ATTEMPTS_SPOOL_H
#define HYDRA_NODE_ATTEMPTS_SPOOL_H

#include <hydra/message.h>

/* Zeroed, it is empty. It holds the bytes from `first_byte` to `size_bytes`. */
typedef struct spool {
    int64_t first_byte;
    int64_t first_in_memory;
    int64_t size_bytes;
    uint8_t *memory;
    bool has_file;
    int fd;
} spool;

void spool_append(spool *spool, const uint8_t *data, size_t size_bytes);

/*
 * Keeps the memory small by moving it to the file, which is made in `directory`. If the disk will
 * not take it, bytes before `sent_bytes` are dropped instead, and it fails only if there are
 * others.
 */
bool spool_settle(spool *spool, const char *directory, int64_t sent_bytes, hydra_status *status);

/* Frees the room of bytes that were sent so long ago that the manager must have them. */
void spool_trim(spool *spool, int64_t sent_bytes);

/* Reads some of the bytes from `offset` on. `into->len` is the most, and becomes how many. */
bool spool_read(const spool *spool, int64_t offset, ProtobufCBinaryData *into,
                hydra_status *status);

void spool_free(spool *spool);

#endif
