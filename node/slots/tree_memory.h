/* Measuring the memory of all this process's descendants, through /proc. */
#ifndef HYDRA_NODE_SLOTS_TREE_MEMORY_H
#define HYDRA_NODE_SLOTS_TREE_MEMORY_H

#include <stdint.h>

/*
 * Both count private and shared memory, in RAM or swap, and not mapped files, which the kernel can
 * drop. The first is quick, but counts a page once for each process that shares it. The second
 * counts it once, and takes time in proportion to the memory.
 */
int64_t tree_memory_at_most_bytes(void);
int64_t tree_memory_bytes(void);

#endif
