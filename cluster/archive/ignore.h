/* What a unit leaves out: .git, and the patterns of its .hydraignore, which are .gitignore's. */
#ifndef HYDRA_CLUSTER_ARCHIVE_IGNORE_H
#define HYDRA_CLUSTER_ARCHIVE_IGNORE_H

#include "cluster/archive/tree.h"

/* Free `rules` whatever the result. The directory need not have a .hydraignore. */
bool hy_ignore_read(file_names *rules, const char *directory, hydra_status *status);

/* `name` is relative to the unit. */
bool hy_ignore_matches(const file_names *rules, const char *name, bool is_directory);

#endif
