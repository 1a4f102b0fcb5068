/* Computation.WaitJob: looks at a job a few times a second, and sends it when it has changed. */
#include <string.h>

#include "cluster/program/memory.h"
#include "manager/services/jobs.h"

#define LOOK_INTERVAL_MS 200

typedef struct waiter {
    LIST_ENTRY(waiter) link;
    manager *manager;
    hydra_v1_computation_wait_job_call *call; /* NULL once finished */
    int64_t job;
    struct event *timer;
    uint8_t *last_sent; /* encoded */
    size_t last_size_bytes;
} waiter;

static void end_wait(waiter *waiter, const hydra_status *status) {
    finish_call(waiter->call->base, status);
    waiter->call = NULL;
}

/* Returns whether the caller has the job as it is. */
static bool send_if_changed(waiter *waiter, const Hydra__V1__Job *job) {
    size_t size_bytes;
    uint8_t *encoded = must(hydra_message_encode(&job->base, &size_bytes, NULL));
    bool is_same = waiter->last_sent && size_bytes == waiter->last_size_bytes &&
                   !memcmp(encoded, waiter->last_sent, size_bytes);
    if (!is_same && hydra_v1_computation_wait_job_send(waiter->call, job) != HYDRA_SENT) {
        free(encoded);
        return false;
    }
    free(waiter->last_sent);
    waiter->last_sent = encoded;
    waiter->last_size_bytes = size_bytes;
    return true;
}

static void look(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    waiter *waiter = context;
    if (!waiter->call) {
        return;
    }
    job_record record;
    hydra_status status;
    if (!find_visible_job(waiter->manager, waiter->call->base, waiter->job, &record, &status)) {
        end_wait(waiter, &status);
        return;
    }
    job_view view;
    view_job(waiter->manager, &record, &view);
    if (send_if_changed(waiter, &view.job) && record.ended_ms != 0) {
        end_wait(waiter, &(hydra_status){HYDRA_OK, ""});
    } else {
        timer_start(waiter->timer, LOOK_INTERVAL_MS);
    }
}

void waiters_wake(manager *manager, int64_t job) {
    for (waiter *each = LIST_FIRST(&manager->waiters); each; each = LIST_NEXT(each, link)) {
        if (each->job == job) {
            look(-1, 0, each);
        }
    }
}

void waiters_end_all(manager *manager, const hydra_status *reason) {
    for (waiter *each = LIST_FIRST(&manager->waiters); each; each = LIST_NEXT(each, link)) {
        if (each->call) {
            end_wait(each, reason);
        }
    }
}

static void on_cancelled(hydra_v1_computation_wait_job_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    end_wait(context, reason);
}

static void on_done(hydra_v1_computation_wait_job_call *call, void *context) {
    (void)call;
    waiter *waiter = context;
    LIST_REMOVE(waiter, link);
    event_free(waiter->timer);
    free(waiter->last_sent);
    free(waiter);
}

void handle_wait_job(hydra_v1_computation_wait_job_call *call,
                     const Hydra__V1__WaitJobRequest *request, void *state) {
    static const hydra_v1_computation_wait_job_events events = {.cancelled = on_cancelled,
                                                                .done = on_done};
    manager *manager = state;
    waiter *waiter = allocate(1, sizeof *waiter);
    *waiter = (struct waiter){.manager = manager, .call = call, .job = request->job_id};
    waiter->timer = must(evtimer_new(manager->loop.base, look, waiter));
    LIST_INSERT_HEAD(&manager->waiters, waiter, link);
    hydra_v1_computation_wait_job_listen(call, &events, waiter);
    look(-1, 0, waiter);
}
