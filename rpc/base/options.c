/* Reading an options struct of another version's size. */
#include "rpc/base/options.h"

#include <string.h>

#include "rpc/base/buffer.h"

bool hy_options_read(void *ours, size_t our_size, const void *theirs, size_t their_size,
                     hydra_status *status) {
    memset(ours, 0, our_size);
    if (!theirs) {
        return true;
    }
    memcpy(ours, theirs, hy_min(our_size, their_size));
    for (size_t i = our_size; i < their_size; i++) {
        if (((const uint8_t *)theirs)[i] != 0) {
            return hydra_status_set(status, HYDRA_UNIMPLEMENTED,
                                    "the program sets an option that libhydra-rpc " HYDRA_VERSION
                                    " does not have; install a newer library");
        }
    }
    return true;
}
