/*
 * The event loop, for the library's own use: tasks, timers and descriptors on an event_base.
 *
 * Whatever belongs to a loop is touched only "inside" it, that is in one of its callbacks. Other
 * code, on any thread, posts a task. So nothing that belongs to a loop needs a lock.
 */
#ifndef HYDRA_LOOP_LOOP_H
#define HYDRA_LOOP_LOOP_H

#include <event2/event_struct.h>
#include <hydra/loop.h>
#include <pthread.h>
#include <stdatomic.h>

#include "rpc/base/buffer.h"
#include "rpc/base/clock.h"
#include "rpc/base/list.h"
#include "rpc/base/spares.h"
#include "rpc/base/timer_heap.h"

#define LOOP_SCRATCH_BYTES (260 * 1024)
#define LOOP_SPARE_BUFFERS 16

typedef struct task {
    list link;
    void (*run)(struct task *task);
} task;

typedef struct watcher {
    hydra_loop *loop;
    void (*ready)(struct watcher *watcher, bool writable); /* otherwise readable */
    int fd;
    bool reading;
    bool writing;
    list link;
    struct event read_event;
    struct event write_event;
} watcher;

struct hydra_loop {
    atomic_int references;
    struct event_base *base;
    bool owns_base;
    _Atomic pid_t driver; /* the thread that last drove it */
    atomic_bool stopping;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* for the next three */
    list posted;
    bool closed;   /* nothing drives it any more, so whoever posts a task runs it */
    bool draining; /* and some thread is doing that now */
    watcher wake;

    list deferred;
    struct event deferred_event;
    bool deferred_is_due;

    timer_heap timers;
    watcher clock;
    int64_t clock_set_for_us;

    list watchers;
    int mirror_fd; /* an epoll descriptor with the same interests, for hydra_loop_fd() */

    /* Memory that connections and calls borrow, so that idle ones hold none. */
    uint8_t *scratch_memory;
    uint8_t *scratch[2];
    buffer spare_buffers[LOOP_SPARE_BUFFERS];
    size_t spare_buffer_count;
    list spare_calls; /* each is a block for free() that starts with its link */
    size_t spare_call_count;
    spares spare_blocks;
    size_t read_count; /* since `looked_at_us` */
    int64_t looked_at_us;
};

/* ---- Any thread ---- */

/* A loop that its own thread runs until hy_loop_end_thread(). */
hydra_loop *hy_loop_create_with_thread(const char *name, hydra_status *status);

/* Lets the thread run what was posted and end, and gives up the creator's reference. */
void hy_loop_end_thread(hydra_loop *loop, bool waits);

hydra_loop *hy_loop_retain(hydra_loop *loop);
void hy_loop_release(hydra_loop *loop);

extern _Thread_local hydra_loop *hy_current_loop __attribute__((tls_model("initial-exec")));

static inline bool hy_loop_is_inside(const hydra_loop *loop) {
    return hy_current_loop == loop;
}

/* Whether this is the thread that drives the loop, so that waiting for the loop would hang. */
bool hy_loop_is_driver(const hydra_loop *loop);

static inline void hy_task_init(task *task, void (*run)(struct task *)) {
    hy_list_init(&task->link);
    task->run = run;
}

/* The task runs exactly once, even on a closed loop. It must not be waiting to run already. */
void hy_loop_post(hydra_loop *loop, task *task);

/*
 * Returns once the tasks posted so far, and those that they defer, have run. On the loop's own
 * thread it runs them. It is not for inside any loop, where waiting could deadlock.
 */
void hy_loop_catch_up(hydra_loop *loop);

/* Makes an eventfd readable. Safe in a signal handler. */
void hy_eventfd_signal(int fd);
void hy_eventfd_clear(int fd);

/* ---- Inside the loop ---- */

/* Runs the task at the end of this turn. Harmless if it is waiting for that already. */
void hy_loop_defer(hydra_loop *loop, task *task);

/* Starts or restarts the timer, for a time of hy_now_us(). */
void hy_timer_start(hydra_loop *loop, timer *timer, int64_t at_us);

static inline void hy_timer_stop(hydra_loop *loop, timer *timer) {
    if (hy_timer_is_running(timer)) {
        hy_timer_heap_remove(&loop->timers, timer);
    }
}

/* The watcher wants nothing yet. */
void hy_watcher_init(watcher *watcher, hydra_loop *loop, int fd,
                     void (*ready)(struct watcher *, bool));

/* Returns false, with errno, if the kernel or libevent has no room. */
bool hy_watcher_want(watcher *watcher, bool reading, bool writing);

/* Ends the watcher, and leaves its descriptor open or closes it. Harmless a second time. */
void hy_watcher_stop(watcher *watcher);
void hy_watcher_close(watcher *watcher);

/* Gives an unallocated buffer some spare memory, if there is any; and takes an empty one's back. */
void hy_loop_lend_buffer(hydra_loop *loop, buffer *buffer);
void hy_loop_reclaim_buffer(hydra_loop *loop, buffer *buffer);

/* Frees the spare memory if the loop has had little to do for a while. Call it now and then. */
void hy_loop_trim_if_quiet(hydra_loop *loop, int64_t now_us);

#endif
