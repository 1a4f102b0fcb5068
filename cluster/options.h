/* Options structs cross the ABI with their size, so that fields can be added. */
#ifndef HYDRA_CLUSTER_OPTIONS_H
#define HYDRA_CLUSTER_OPTIONS_H

#include <hydra/status.h>

/*
 * Copies the caller's struct, which may be NULL, into ours. Fields that an older caller lacks are
 * zero. It fails if a newer caller has set one that we lack.
 */
bool hy_cluster_options_read(void *ours, size_t our_size, const void *theirs, size_t their_size,
                             hydra_status *status);

#endif
