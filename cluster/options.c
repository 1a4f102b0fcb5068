/* Reading an options struct of another version's size. */
#include "cluster/options.h"

#include <string.h>

bool hy_cluster_options_read(void *ours, size_t our_size, const void *theirs, size_t their_size,
                             hydra_status *status) {
    memset(ours, 0, our_size);
    if (!theirs) {
        return true;
    }
    for (size_t i = our_size; i < their_size; i++) {
        if (((const uint8_t *)theirs)[i]) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "an option needs a libhydra-cluster newer than " HYDRA_VERSION);
        }
    }
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    return true;
}
