/* Stopping a debug run that nobody attends. */
#include "manager/debugging/attention.h"

#include <inttypes.h>
#include <stdio.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"

#define DEFAULT_ABANDON_MS 300000

static int64_t patience_ms(const job *job) {
    return job->spec->gang->abandon_ms > 0 ? job->spec->gang->abandon_ms : DEFAULT_ABANDON_MS;
}

static void on_abandoned(evutil_socket_t unused, short events, void *context) {
    (void)unused;
    (void)events;
    job *job = context;
    char reason[JOB_SUMMARY_SIZE];
    snprintf(reason, sizeof reason, "no debugger had looked at it for %" PRId64 " seconds",
             patience_ms(job) / 1000);
    job_stop_for(job, reason);
    attention_renew(job, 0); /* it may be retried before it has ended */
}

void attention_start(job *job) {
    if (job->spec->gang && job->spec->gang->is_debugged) {
        job->attention_timer = must(evtimer_new(job->manager->loop.base, on_abandoned, job));
        attention_renew(job, 0);
    }
}

void attention_stop(job *job) {
    if (job->attention_timer) {
        event_free(job->attention_timer);
        job->attention_timer = NULL;
    }
}

void attention_renew(job *job, int64_t wait_ms) {
    if (job && job->attention_timer) {
        timer_start(job->attention_timer, wait_ms + patience_ms(job));
    }
}
