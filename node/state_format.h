/* Which release's layout a node's state directory has. */
#ifndef HYDRA_NODE_STATE_FORMAT_H
#define HYDRA_NODE_STATE_FORMAT_H

#include <hydra/status.h>

/* Marks a new directory. It refuses, and leaves alone, one that a newer Hydra has laid out. */
bool state_format_check(const char *directory, hydra_status *status);

#endif
