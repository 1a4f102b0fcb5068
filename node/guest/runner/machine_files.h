/* The files that a new guest starts with, at the names in layout.h. */
#ifndef HYDRA_NODE_GUEST_RUNNER_MACHINE_FILES_H
#define HYDRA_NODE_GUEST_RUNNER_MACHINE_FILES_H

#include <hydra/status.h>

/* The image's own, which may be NULL, and then the agent. */
bool initrd_create(const char *name, const char *images_own, hydra_status *status);

/* An empty qcow2 disk. It names no backing file: QEMU is told of that each time. */
bool overlay_create(const char *name, int64_t disk_bytes, hydra_status *status);

/* For one that came from another node. */
bool overlay_check(const char *name, hydra_status *status);

/* Copies what is left to read. On failure it sets `errno`. */
bool copy_rest(int from, int to);

#endif
