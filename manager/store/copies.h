/* Copies of the database, for backups. These functions block, and may be used on any thread. */
#ifndef HYDRA_MANAGER_STORE_COPIES_H
#define HYDRA_MANAGER_STORE_COPIES_H

#include "cluster/archive/tree.h"

/* A random number that each restore changes. A store that was never restored has none. */
#define INCARNATION_SETTING "incarnation"

/*
 * Copies the database in `directory`, as it is at one moment, to the directory `destination`, and
 * checks the copy. Adds the files that its rows need to `needed`, relative to `directory`.
 */
bool store_copy(const char *directory, const char *destination, file_names *needed,
                hydra_status *status);

/* Checks the copy in `directory`, makes it a store that can be opened, and says when it was made.
 */
bool store_revive_copy(const char *directory, int64_t *copied_ms, hydra_status *status);

typedef struct time_text {
    char text[sizeof "2000-01-01T00:00:00+0000"];
} time_text;

/* In ISO 8601, by this machine's time zone. */
time_text copy_time_text(int64_t copied_ms);

#endif
