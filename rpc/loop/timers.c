/*
 * Timers. One timerfd serves them all: libevent's own clock is coarse, and its timers would not
 * make hydra_loop_fd() readable.
 */
#include <sys/timerfd.h>
#include <unistd.h>

#include "rpc/base/clock.h"
#include "rpc/loop/private.h"

/* The clock is only ever set earlier, so calls with one timeout cost no system call each. */
static void wake_by(hydra_loop *loop, int64_t at_us) {
    if (loop->clock_set_for_us != 0 && loop->clock_set_for_us <= at_us) {
        return;
    }
    loop->clock_set_for_us = at_us;
    struct itimerspec setting = {.it_value = hy_timespec_of(at_us)};
    timerfd_settime(loop->clock.fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

void hy_timer_start(hydra_loop *loop, timer *timer, int64_t at_us) {
    hy_timer_stop(loop, timer);
    hy_timer_heap_insert(&loop->timers, timer, at_us);
    wake_by(loop, at_us);
}

void hy_loop_on_clock(watcher *clock, bool writable) {
    (void)writable;
    hydra_loop *loop = clock->loop;
    uint64_t expirations;
    if (read(clock->fd, &expirations, sizeof expirations) < 0) {
        return; /* it was set again earlier in this turn */
    }
    int64_t now_us = hy_now_us();
    for (timer *due; (due = loop->timers.earliest) && due->at_us <= now_us;) {
        hy_timer_heap_remove(&loop->timers, due);
        due->expired(due);
    }
    loop->clock_set_for_us = 0;
    if (loop->timers.earliest) {
        wake_by(loop, loop->timers.earliest->at_us);
    }
}
