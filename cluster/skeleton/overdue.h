/* When a batch is late enough to be given to another worker as well. */
#ifndef HYDRA_CLUSTER_SKELETON_OVERDUE_H
#define HYDRA_CLUSTER_SKELETON_OVERDUE_H

#include "cluster/skeleton/flow.h"

/* Whether the batch is overdue, and may have one more copy. It is true of one copy at most. */
bool hy_overdue_wants_copy(const flow *flow, const batch *batch, int64_t now_us);

/* Whether a worker on that node has the batch, or a copy. */
bool hy_overdue_is_on_node(const batch *batch, const char *node);

/* Whether the batch that the worker is at has become overdue in its hands. */
bool hy_overdue_is_behind(const flow *flow, workload *workload, int64_t now_us);

/* Whether the worker is still at a batch that another answered long ago. */
bool hy_overdue_is_hopeless(workload *workload, int64_t now_us);

#endif
