/* The server's side of PMI-1, for the ranks of one node. It takes bytes and gives bytes. */
#ifndef HYDRA_NODE_RANKS_LAUNCHER_PMI_H
#define HYDRA_NODE_RANKS_LAUNCHER_PMI_H

#include "hydra/v1/gangs.pb-c.h"

typedef struct pmi pmi;

/* None may call back into the server. */
typedef struct pmi_callbacks {
    /* A whole line, with its newline. */
    void (*reply)(int rank, const char *line, void *context);
    /* All the node's ranks wait for pmi_pass_fence(). A gang on one node never does. */
    void (*fence)(const Hydra__V1__FenceRequest *request, void *context);
    /* The rank must be ended as ABORTED. It is heard no further. */
    void (*abort)(int rank, int code, const char *reason, void *context);
    void *context;
} pmi_callbacks;

/* It serves the ranks that share a node with the gang's `rank`. */
pmi *pmi_create(const Hydra__V1__Gang *gang, const pmi_callbacks *callbacks);

/* Accepts NULL. */
void pmi_destroy(pmi *pmi);

/* What the rank has sent, in pieces of any size. */
void pmi_feed(pmi *pmi, int rank, const char *data, size_t size_bytes);

void pmi_pass_fence(pmi *pmi, const Hydra__V1__FenceResponse *response);

/* The rank has exited with 0. If that leaves others waiting, now or later, it is aborted. */
void pmi_note_exit(pmi *pmi, int rank);

#endif
