/* Guests that were stopped on one node to carry on on another. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_SAVES_H
#define HYDRA_MANAGER_STORE_SAVES_H

#include <hydra/archive.h>

#include "manager/store/results.h"

/* A task has at most one. */
typedef struct saved_guest {
    task_output output; /* what it has printed, and the archive of its memory and disk */
    hydra_digest digest;
    bool is_emulated; /* and so it will be on any node */

    /* Over all the nodes that it has run on. */
    int32_t move_count;
    int64_t wall_ms;
    int64_t cpu_ms;
} saved_guest;

/* As store_add_result(). `replaced` is the task's earlier one, or NULL. */
void store_add_save(store *store, const saved_guest *save, const saved_guest *replaced,
                    store_callback *done, void *context);
void store_drop_save(store *store, const saved_guest *save);

/* Drops those whose task has a result, or whose job has ended. */
void store_drop_spent_saves(store *store);

/* That of the first task after `after_task` to have one. Free its output. */
bool store_next_save(store *store, int64_t job, int64_t after_task, saved_guest *save,
                     hydra_status *status);

#endif
