/* What all of a run's threads do to it: failing it, waking each other and logging. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "cluster/skeleton/private.h"

#define TEXT_SIZE (2 * HYDRA_STATUS_MESSAGE_SIZE)

void hy_run_fail(hydra_run *run, hydra_code code, const char *format, ...) {
    if (hy_run_has_failed(run)) {
        return;
    }
    char message[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    hydra_status_set(&run->failure, code, "%s", message);
    pthread_cond_signal(&run->caller_wakeup);
    hy_run_wake_keeper(run);
}

void hy_run_fail_item(hydra_run *run, item *item, const hydra_status *failure) {
    if (!hy_flow_fail(&run->flow, item, failure)) {
        hy_run_fail(run, failure->code, "%s", failure->message);
    }
    pthread_cond_signal(&run->caller_wakeup);
}

void hy_run_wake_keeper(hydra_run *run) {
    run->keeper_has_news = true;
    pthread_cond_signal(&run->keeper_wakeup);
}

bool hy_run_sleep(hydra_run *run, pthread_cond_t *wakeup, int64_t until_us) {
    if (until_us == INT64_MAX) {
        pthread_cond_wait(wakeup, &run->lock);
        return true;
    }
    struct timespec until = {until_us / US_PER_SECOND, until_us % US_PER_SECOND * NS_PER_US};
    return pthread_cond_clockwait(wakeup, &run->lock, CLOCK_MONOTONIC, &until) != ETIMEDOUT;
}

void hy_run_log(const hydra_run *run, hydra_log_level level, const char *format, ...) {
    if (!run->options.log) {
        return;
    }
    char message[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    run->options.log(level, message, run->options.context);
}
