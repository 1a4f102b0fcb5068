/* A worker's answer to one batch: running the handlers, and gathering what they reply. */
#ifndef HYDRA_CLUSTER_SKELETON_ANSWER_H
#define HYDRA_CLUSTER_SKELETON_ANSWER_H

#include <hydra/worker.h>

#include "cluster/skeleton/common.h"
#include "hydra/v1/skeleton.pb-c.h"

typedef struct stage_list {
    hydra_stage stages[HYDRA_MAX_STAGES];
    size_t count;
    void *context;
} stage_list;

typedef struct answer {
    Hydra__V1__BatchAnswer message; /* it points to the rest */
    ProtobufCBinaryData results[BATCH_MAX_ITEMS];
    size_t results_bytes;
    hydra_status failure;
} answer;

/* Fills in the answer, which must then be cleared. It fails only for a malformed batch. */
bool hy_answer_batch(answer *answer, const stage_list *list, const Hydra__V1__Batch *batch,
                     hydra_status *status);
void hy_answer_clear(answer *answer);

#endif
