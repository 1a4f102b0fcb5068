/* Tasks: posted to a loop from any thread, or deferred to the end of its turn. */
#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "rpc/base/clock.h"
#include "rpc/loop/private.h"

/* Tasks that keep deferring more tasks must not keep the loop from its sockets. */
#define DEFERRED_ROUNDS_PER_TURN 4

/* How often a thread that waits for a loop checks that the loop's thread still exists. */
#define DRIVER_CHECK_US (10 * MICROSECONDS_PER_MS)

_Thread_local hydra_loop *hy_current_loop;

static pid_t this_thread(void) {
    static _Thread_local pid_t id __attribute__((tls_model("initial-exec")));
    return id ? id : (id = gettid());
}

hydra_loop *hy_loop_enter(hydra_loop *loop) {
    hydra_loop *outer = hy_current_loop;
    hy_current_loop = loop;
    hy_current_spares = &loop->spare_blocks;
    atomic_store_explicit(&loop->driver, this_thread(), memory_order_relaxed);
    return outer;
}

bool hy_loop_is_driver(const hydra_loop *loop) {
    if (loop->has_thread) {
        return hy_loop_is_inside(loop);
    }
    return atomic_load_explicit(&loop->driver, memory_order_relaxed) == this_thread();
}

void hy_eventfd_signal(int fd) {
    int saved_errno = errno;
    eventfd_write(fd, 1);
    errno = saved_errno;
}

void hy_eventfd_clear(int fd) {
    eventfd_t count;
    eventfd_read(fd, &count);
}

static void run_batch(list *batch) {
    for (list *link; (link = hy_list_pop(batch));) {
        task *next = CONTAINER_OF(link, task, link);
        next->run(next);
    }
}

static void run_deferred_round(hydra_loop *loop) {
    list batch;
    hy_list_init(&batch);
    hy_list_move(&batch, &loop->deferred);
    run_batch(&batch);
}

static void run_posted(hydra_loop *loop) {
    list batch;
    hy_list_init(&batch);
    pthread_mutex_lock(&loop->lock);
    hy_list_move(&batch, &loop->posted);
    pthread_mutex_unlock(&loop->lock);
    run_batch(&batch);
}

static void request_deferred(hydra_loop *loop) {
    if (!loop->deferred_is_due) {
        loop->deferred_is_due = true;
        event_active(&loop->deferred_event, 0, 0);
    }
}

void hy_loop_defer(hydra_loop *loop, task *task) {
    if (!hy_list_is_linked(&task->link)) {
        hy_list_append(&loop->deferred, &task->link);
        request_deferred(loop);
    }
}

static void run_deferred(hydra_loop *loop) {
    for (int round = 0; round < DEFERRED_ROUNDS_PER_TURN && !hy_list_is_empty(&loop->deferred);
         round++) {
        run_deferred_round(loop);
    }
    loop->deferred_is_due = false;
    if (!hy_list_is_empty(&loop->deferred)) {
        hy_eventfd_signal(loop->wake.fd);
    }
}

void hy_loop_on_deferred(int fd, short what, void *loop) {
    (void)fd;
    (void)what;
    hydra_loop *outer = hy_loop_enter(loop);
    run_deferred(loop);
    hy_loop_leave(outer);
}

/* After the turn's only event the deferred tasks run at once, with no round through libevent. */
void hy_loop_on_ready(int fd, short what, void *watcher_pointer) {
    (void)fd;
    watcher *watcher = watcher_pointer;
    hydra_loop *loop = watcher->loop;
    hydra_loop *outer = hy_loop_enter(loop);
    bool ends_turn = !loop->deferred_is_due &&
                     event_base_get_num_events(loop->base, EVENT_BASE_COUNT_ACTIVE) == 0;
    loop->deferred_is_due |= ends_turn;
    watcher->ready(watcher, what & EV_WRITE);
    if (ends_turn) {
        run_deferred(loop);
    }
    hy_loop_leave(outer);
}

void hy_loop_on_wake(watcher *wake, bool writable) {
    (void)writable;
    hydra_loop *loop = wake->loop;
    hy_eventfd_clear(wake->fd);
    run_posted(loop);
    if (!hy_list_is_empty(&loop->deferred)) {
        request_deferred(loop);
    }
    if (atomic_exchange(&loop->stopping, false)) {
        event_base_loopbreak(loop->base);
        hy_eventfd_signal(wake->fd); /* for the work that the break puts off */
    }
}

/* Runs tasks until none is left. The caller has set `draining`, so no other thread does. */
static void drain(hydra_loop *loop) {
    hydra_loop *outer = hy_loop_enter(loop);
    for (bool more = true; more;) {
        run_posted(loop);
        while (!hy_list_is_empty(&loop->deferred)) {
            run_deferred_round(loop);
        }
        pthread_mutex_lock(&loop->lock);
        more = !hy_list_is_empty(&loop->posted);
        loop->draining = more;
        pthread_mutex_unlock(&loop->lock);
    }
    hy_loop_leave(outer);
}

void hy_loop_close_tasks(hydra_loop *loop) {
    loop->deferred_is_due = true; /* for good, so that libevent is not asked again */
    event_del(&loop->deferred_event);
    pthread_mutex_lock(&loop->lock);
    loop->closed = true;
    loop->draining = true;
    pthread_mutex_unlock(&loop->lock);
    drain(loop);
}

void hy_loop_post(hydra_loop *loop, task *task) {
    hy_loop_retain(loop); /* the task may drop the last other reference at any moment */
    pthread_mutex_lock(&loop->lock);
    bool must_wake = !loop->closed && hy_list_is_empty(&loop->posted);
    bool must_drain = loop->closed && !loop->draining;
    loop->draining |= must_drain;
    hy_list_append(&loop->posted, &task->link);
    pthread_mutex_unlock(&loop->lock);
    if (must_wake) {
        hy_eventfd_signal(loop->wake.fd);
    } else if (must_drain) {
        drain(loop);
    }
    hy_loop_release(loop);
}

/* Follows another task, and tells the waiting thread when that one's effects are over. */
typedef struct fence {
    task task;
    hydra_loop *loop;
    int rounds_left;
    pthread_cond_t passed;
    bool has_passed; /* under the loop's lock */
} fence;

static void pass_fence(task *task) {
    fence *fence = CONTAINER_OF(task, struct fence, task);
    hydra_loop *loop = fence->loop;
    if (fence->rounds_left-- > 0) {
        hy_loop_defer(loop, task);
        return;
    }
    pthread_mutex_lock(&loop->lock);
    fence->has_passed = true;
    pthread_cond_signal(&fence->passed);
    pthread_mutex_unlock(&loop->lock);
}

/* The loop is not running now, because its thread is here. */
static void run_tasks_in_place(hydra_loop *loop) {
    hydra_loop *outer = hy_loop_enter(loop);
    run_posted(loop);
    run_deferred_round(loop);
    hy_eventfd_signal(loop->wake.fd);
    hy_loop_leave(outer);
}

/* Whether this is the loop's thread, or becomes so because that thread has ended. */
static bool take_over(hydra_loop *loop) {
    pid_t driver = loop->driver;
    if (loop->has_thread || loop->closed) {
        return false;
    }
    return driver == this_thread() ||
           (tgkill(getpid(), driver, 0) < 0 && errno == ESRCH &&
            atomic_compare_exchange_strong(&loop->driver, &driver, this_thread()));
}

static void wait_a_moment(fence *fence) {
    struct timespec until = hy_timespec_of(hy_now_us() + DRIVER_CHECK_US);
    pthread_cond_clockwait(&fence->passed, &fence->loop->lock, CLOCK_MONOTONIC, &until);
}

void hy_loop_catch_up(hydra_loop *loop) {
    fence fence = {.loop = loop, .rounds_left = DEFERRED_ROUNDS_PER_TURN};
    pthread_cond_init(&fence.passed, NULL);
    hy_task_init(&fence.task, pass_fence);
    hy_loop_post(loop, &fence.task);
    pthread_mutex_lock(&loop->lock);
    while (!fence.has_passed) {
        if (take_over(loop)) {
            pthread_mutex_unlock(&loop->lock);
            run_tasks_in_place(loop);
            pthread_mutex_lock(&loop->lock);
        } else {
            wait_a_moment(&fence);
        }
    }
    pthread_mutex_unlock(&loop->lock);
    pthread_cond_destroy(&fence.passed);
}

typedef struct user_task {
    task task;
    void (*function)(void *context);
    void *context;
} user_task;

static void run_user_task(task *task) {
    user_task *user = CONTAINER_OF(task, user_task, task);
    user->function(user->context);
    free(user);
}

bool hydra_loop_post(hydra_loop *loop, void (*task)(void *context), void *context) {
    user_task *user = malloc(sizeof *user);
    if (!user) {
        return false;
    }
    hy_task_init(&user->task, run_user_task);
    user->function = task;
    user->context = context;
    hy_loop_post(loop, &user->task);
    return true;
}
