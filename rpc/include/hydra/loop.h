/*
 * Loops let servers and channels run without threads of their own. Give one as `.loop` in their
 * options, and all their callbacks run on the thread that drives it.
 */
#ifndef HYDRA_LOOP_H
#define HYDRA_LOOP_H

#include <hydra/status.h>

HYDRA_BEGIN_DECLARATIONS

struct event_base;

/*
 * A loop's thread is the one that last drove it, and until then the one that made it. A blocking
 * call on that thread fails instead of hanging. Destroying a server or channel on another thread
 * waits for the loop to run, unless the loop's thread has ended.
 */
typedef struct hydra_loop hydra_loop;

/* A loop to drive with hydra_loop_run(), or with hydra_loop_fd() and hydra_loop_dispatch(). */
HYDRA_API hydra_loop *hydra_loop_create(hydra_status *status) HYDRA_MUST_USE;

/* A loop that runs whenever the application runs `base`, which must outlive it. */
HYDRA_API hydra_loop *hydra_loop_attach(struct event_base *base,
                                        hydra_status *status) HYDRA_MUST_USE;

/*
 * Destroy the loop's servers and channels first. Call it on the loop's thread, or when no thread
 * drives the loop, and never from a Hydra callback. Posted tasks that have not run yet run now.
 */
HYDRA_API void hydra_loop_destroy(hydra_loop *loop);

/*
 * A descriptor for poll(), select() or epoll that is readable whenever hydra_loop_dispatch() has
 * work to do, timers included. The loop owns it. Returns -1 and sets errno if it cannot be made.
 */
HYDRA_API int hydra_loop_fd(hydra_loop *loop);

/* Does the work that is ready, and returns without waiting. */
HYDRA_API void hydra_loop_dispatch(hydra_loop *loop);

/* Runs until hydra_loop_stop(), which is safe from any thread and from a signal handler. */
HYDRA_API void hydra_loop_run(hydra_loop *loop);
HYDRA_API void hydra_loop_stop(hydra_loop *loop);

/* Runs `task` on the loop, in the order posted. Any thread. Returns false when out of memory. */
HYDRA_API bool hydra_loop_post(hydra_loop *loop, void (*task)(void *context),
                               void *context) HYDRA_MUST_USE;

HYDRA_END_DECLARATIONS

#endif
