/* Reaching the current cluster's manager. */
#include "hydractl/manager.h"

hydra_channel *manager_open(const invocation *invocation, hydra_status *status) {
    (void)invocation;
    hydra_status_set(status, HYDRA_UNIMPLEMENTED, "this build has no cluster commands");
    return NULL;
}
