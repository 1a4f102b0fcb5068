/* Keeping many nodes' output in one temporary file, to print each distinct output once. */
#ifndef HYDRACTL_NODES_GATHER_H
#define HYDRACTL_NODES_GATHER_H

#include <hydra/status.h>
#include <stdio.h>

typedef struct gather gather;

gather *gather_create(hydra_status *status);
void gather_destroy(gather *gather);

/* Sources are numbered from 0. `name` is a node's, and must outlive the gather. */
bool gather_add(gather *gather, size_t source, const char *name, const uint8_t *data,
                size_t size_bytes, hydra_status *status);

/* Prints once, at the end. With `labels` each output has a heading that names its nodes. */
bool gather_print(gather *gather, FILE *stream, bool labels, hydra_status *status);

#endif
