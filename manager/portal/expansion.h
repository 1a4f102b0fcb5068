/* Reads a result's output files as a plain tar, a piece at a time. */
#ifndef HYDRA_MANAGER_PORTAL_EXPANSION_H
#define HYDRA_MANAGER_PORTAL_EXPANSION_H

#include "manager/store/results.h"

typedef struct expansion expansion;

/* It borrows `output`. */
expansion *expansion_create(store *store, const task_output *output);
void expansion_destroy(expansion *expansion);

/* Lends the next piece, which is empty at the end. It is the same one until the next advance. */
bool expansion_peek(expansion *expansion, ProtobufCBinaryData *piece, hydra_status *status);
void expansion_advance(expansion *expansion);

#endif
