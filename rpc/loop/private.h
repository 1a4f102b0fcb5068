/* What the loop's source files share. */
#ifndef HYDRA_LOOP_PRIVATE_H
#define HYDRA_LOOP_PRIVATE_H

#include "rpc/loop/loop.h"

/* Marks this thread as inside the loop. Returns what hy_loop_leave() must restore. */
hydra_loop *hy_loop_enter(hydra_loop *loop);

static inline void hy_loop_leave(hydra_loop *outer) {
    hy_current_loop = outer;
    hy_current_spares = outer ? &outer->spare_blocks : NULL;
}

void hy_loop_on_wake(watcher *wake, bool writable);
void hy_loop_on_deferred(int fd, short what, void *loop);
void hy_loop_on_ready(int fd, short what, void *watcher_pointer);
void hy_loop_on_clock(watcher *clock, bool writable);

void hy_loop_free_spares(hydra_loop *loop);

/* Runs every task that is left, and from then on lets each poster run its own. */
void hy_loop_close_tasks(hydra_loop *loop);

#endif
