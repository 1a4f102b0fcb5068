/*
 * malloc() and free() for messages. malloc gives large blocks back to the kernel, so each large
 * message would fault all its pages in again. These keep a few for the next: 32 MiB at most.
 * Small blocks come from the loop's spares.
 */
#ifndef HYDRA_BASE_BLOCK_H
#define HYDRA_BASE_BLOCK_H

#include <stddef.h>

void *hy_block_allocate(size_t size_bytes);

/* `size_bytes` is what was asked for. */
void hy_block_free(void *data, size_t size_bytes);

/* Frees the blocks that are kept, unless some thread has wanted one since the last such call. */
void hy_blocks_trim(void);

#endif
