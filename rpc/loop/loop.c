/* A loop's life: making it, driving it and ending it. */
#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "rpc/base/references.h"
#include "rpc/base/status.h"
#include "rpc/base/thread.h"
#include "rpc/loop/private.h"

#define DESCRIPTORS_PER_BASE 3

/* libevent exits the process if it cannot make its signal pipe, so see first that it can. */
static bool has_descriptors_for_base(void) {
    int probes[DESCRIPTORS_PER_BASE];
    int count = 0;
    while (count < DESCRIPTORS_PER_BASE && (probes[count] = eventfd(0, EFD_CLOEXEC)) >= 0) {
        count++;
    }
    for (int i = 0; i < count; i++) {
        close(probes[i]);
    }
    return count == DESCRIPTORS_PER_BASE;
}

static struct event_base *create_base(void) {
    struct event_config *config = has_descriptors_for_base() ? event_config_new() : NULL;
    if (!config) {
        return NULL;
    }
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
                                      EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static bool watch(hydra_loop *loop, watcher *watcher, int fd,
                  void (*ready)(struct watcher *, bool)) {
    if (fd < 0) {
        return false;
    }
    hy_watcher_init(watcher, loop, fd, ready);
    return hy_watcher_want(watcher, true, false);
}

/* The kernel copies from the starts of pages, so the middle of one is a fast place: see bytes.c. */
static bool allocate_scratch(hydra_loop *loop) {
    uint8_t *memory = loop->scratch_memory =
        aligned_alloc(PAGE_BYTES, 2 * LOOP_SCRATCH_BYTES + PAGE_BYTES);
    if (memory) {
        loop->scratch[0] = memory + PAGE_BYTES / 2;
        loop->scratch[1] = loop->scratch[0] + LOOP_SCRATCH_BYTES;
    }
    return memory != NULL;
}

static bool equip(hydra_loop *loop) {
    return allocate_scratch(loop) &&
           watch(loop, &loop->wake, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), hy_loop_on_wake) &&
           watch(loop, &loop->clock, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                 hy_loop_on_clock);
}

static hydra_loop *fail_to_create(hydra_status *status) {
    hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot make an event loop: %s",
                     hy_error_text(errno));
    return NULL;
}

hydra_loop *hydra_loop_attach(struct event_base *base, hydra_status *status) {
    if (!base) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "hydra_loop_attach needs an event_base");
        return NULL;
    }
    hydra_loop *loop = calloc(1, sizeof *loop);
    if (!loop) {
        return fail_to_create(status);
    }
    loop->references = 1;
    loop->base = base;
    hy_loop_leave(hy_loop_enter(loop));
    loop->mirror_fd = -1;
    loop->wake.fd = -1;
    pthread_mutex_init(&loop->lock, NULL);
    hy_list_init(&loop->posted);
    hy_list_init(&loop->deferred);
    hy_list_init(&loop->watchers);
    hy_list_init(&loop->spare_calls);
    event_assign(&loop->deferred_event, base, -1, 0, hy_loop_on_deferred, loop);
    if (!equip(loop)) {
        fail_to_create(status);
        hydra_loop_destroy(loop);
        return NULL;
    }
    return loop;
}

hydra_loop *hydra_loop_create(hydra_status *status) {
    struct event_base *base = create_base();
    if (!base) {
        return fail_to_create(status);
    }
    hydra_loop *loop = hydra_loop_attach(base, status);
    if (!loop) {
        event_base_free(base);
        return NULL;
    }
    loop->owns_base = true;
    return loop;
}

hydra_loop *hy_loop_retain(hydra_loop *loop) {
    hy_reference_add(&loop->references);
    return loop;
}

void hy_loop_release(hydra_loop *loop) {
    if (!loop || !hy_reference_drop(&loop->references)) {
        return;
    }
    hy_loop_free_spares(loop);
    if (loop->wake.fd >= 0) {
        close(loop->wake.fd);
    }
    free(loop->scratch_memory);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

/* The last tasks close the connections, so after them only the loop's own watchers are left. */
static void close_loop(hydra_loop *loop) {
    hy_watcher_close(&loop->clock);
    hy_watcher_stop(&loop->wake); /* it stays open for threads that are about to write to it */
    if (loop->mirror_fd >= 0) {
        close(loop->mirror_fd);
    }
    if (loop->owns_base) {
        event_base_free(loop->base);
    }
}

void hydra_loop_destroy(hydra_loop *loop) {
    if (loop) {
        hy_loop_close_tasks(loop);
        close_loop(loop);
        hy_loop_release(loop);
    }
}

void hydra_loop_dispatch(hydra_loop *loop) {
    if (!hy_loop_is_inside(loop)) {
        hy_loop_leave(hy_loop_enter(loop));
        event_base_loop(loop->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    }
}

void hydra_loop_run(hydra_loop *loop) {
    if (!hy_loop_is_inside(loop)) {
        hy_loop_leave(hy_loop_enter(loop));
        event_base_dispatch(loop->base);
    }
}

void hydra_loop_stop(hydra_loop *loop) {
    atomic_store(&loop->stopping, true);
    hy_eventfd_signal(loop->wake.fd);
}

static void *run_thread(void *loop) {
    hydra_loop_run(loop);
    hydra_loop_destroy(loop);
    return NULL;
}

hydra_loop *hy_loop_create_with_thread(const char *name, hydra_status *status) {
    hydra_loop *loop = hydra_loop_create(status);
    if (!loop) {
        return NULL;
    }
    loop->has_thread = true;
    if (!hy_thread_start(&loop->thread, name, run_thread, loop, status)) {
        hydra_loop_destroy(loop);
        return NULL;
    }
    return hy_loop_retain(loop);
}

void hy_loop_end_thread(hydra_loop *loop, bool waits) {
    if (!loop) {
        return;
    }
    hydra_loop_stop(loop);
    if (waits) {
        pthread_join(loop->thread, NULL);
    } else {
        pthread_detach(loop->thread);
    }
    hy_loop_release(loop);
}
