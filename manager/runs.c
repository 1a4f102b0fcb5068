/* The manager's side of skeleton runs. It holds no items, so a restart loses none. */
#include "manager/runs.h"

#include <inttypes.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/relay.h"
#include "cluster/skeleton/common.h"
#include "hydra/v1/skeleton.hydra.h"
#include "manager/access.h"
#include "manager/accounting/meter.h"
#include "manager/attempt.h"
#include "manager/jobs.h"
#include "manager/people/lookup.h"
#include "manager/services/services.h"
#include "manager/workers.h"

/* A new job's client is about to call, however short a timeout it has asked for. */
#define LEAST_FIRST_WAIT_MS 30000

/* How often a sealed run is checked for tasks that nobody needs any more. */
#define LEFTOVER_CHECK_MS 1000

typedef hydra_v1_skeletons_lead_run_call lead_call;

/* It outlives its run if need be, until the call's last event. */
typedef struct leader {
    run *run; /* NULL once the call is finished */
    lead_call *call;
    hydra_channel *channel;
} leader;

struct run {
    job *job;
    leader *leader;       /* or NULL */
    bool client_has_left; /* rather than not having called since the manager started */
    struct event *timer;  /* it runs while there is no leader */
};

/* ---- The client ---- */

static void drop_leader(run *run, hydra_code code, const char *reason) {
    leader *leader = run->leader;
    if (leader) {
        run->leader = NULL;
        leader->run = NULL;
        hydra_channel_destroy(leader->channel);
        hydra_call_fail(leader->call->base, code, "%s", reason);
    }
}

static void on_leader_gone(lead_call *call, const hydra_status *reason, void *context) {
    (void)call;
    run *run = ((leader *)context)->run;
    if (run) {
        drop_leader(run, reason->code, reason->message);
        run->client_has_left = true;
        timer_start(run->timer, run->job->record.sealed ? LEFTOVER_CHECK_MS
                                                        : run->job->spec->client_timeout_ms);
    }
}

static void on_leader_done(lead_call *call, void *context) {
    (void)call;
    free(context);
}

static void take_leader(run *run, lead_call *call, hydra_channel *channel) {
    drop_leader(run, HYDRA_ABORTED, "another client has taken over");
    run->leader = allocate(1, sizeof *run->leader);
    *run->leader = (leader){.run = run, .call = call, .channel = channel};
    run->client_has_left = false;
    event_del(run->timer);
    hydra_v1_skeletons_lead_run_listen(
        call,
        &(hydra_v1_skeletons_lead_run_events){.cancelled = on_leader_gone, .done = on_leader_done},
        run->leader);
    Hydra__V1__LeadRunEvent event = HYDRA__V1__LEAD_RUN_EVENT__INIT;
    hydra_v1_skeletons_lead_run_send(call, &event);
}

static void lead_run(lead_call *call, const Hydra__V1__LeadRunRequest *request, void *state) {
    manager *manager = state;
    job *job = jobs_find(manager, request->job_id);
    if (!job || !job->run || !access_may_act_for(manager, call->base, job->record.owner)) {
        hydra_call_fail(call->base, HYDRA_FAILED_PRECONDITION,
                        "you have no active skeleton run whose job is %" PRId64, request->job_id);
        return;
    }
    hydra_status status;
    hydra_channel *channel = check_may_add_work(manager, call->base, &job->record, &status)
                                 ? hydra_channel_open_reverse(call->base, &status)
                                 : NULL;
    if (channel) {
        take_leader(job->run, call, channel);
    } else {
        fail_call(call->base, &status);
    }
}

/* ---- The workers ---- */

static void exchange_items(hydra_call *call, void *state) {
    manager *manager = state;
    int64_t id = hy_metadata_number(hydra_call_metadata(call), WORKER_JOB_KEY);
    node *node = nodes_find(manager, access_caller(call));
    const job *job = jobs_find(manager, id);
    if (!node || !job || !attempts_run_job(node, id)) {
        hydra_call_fail(call, HYDRA_PERMISSION_DENIED, "this node runs no task of job %" PRId64,
                        id);
    } else if (!job->run) {
        hydra_call_fail(call, HYDRA_FAILED_PRECONDITION,
                        "job %" PRId64 " is no skeleton run: start the worker's client instead",
                        id);
    } else if (job->record.sealed || job->run->client_has_left) {
        hydra_call_finish(call);
    } else if (!job->run->leader) {
        hydra_call_fail(call, HYDRA_ABORTED, "the run's client has not called yet");
    } else {
        workers_relay(node, call, job->run->leader->channel);
    }
}

void runs_serve(manager *manager) {
    hydra_v1_skeletons_serve(manager->server, &(hydra_v1_skeletons_handlers){.lead_run = lead_run},
                             manager);
    relay_serve(manager->server, exchange_items, manager);
}

/* ---- Runs ---- */

static void on_ended(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    job *job = context;
    if (status->code != HYDRA_OK && job->run && !job->run->leader) {
        timer_start(job->run->timer, LEAST_FIRST_WAIT_MS);
    }
    jobs_note_change(job);
    job_release(job);
}

static void on_timeout(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    job *job = context;
    if (job->manager->stopping) {
        return;
    }
    if (!job->record.sealed) {
        log_info("cancelling job %" PRId64 ", whose client has gone", job->record.id);
        char *running = meter_list_running(job);
        store_cancel_job(job->manager->store, job->record.id, running, on_ended, job_retain(job));
        free(running);
    } else if (job->started_count > 0) {
        timer_start(job->run->timer, LEFTOVER_CHECK_MS);
    } else {
        store_end_job(job->manager->store, job->record.id, on_ended, job_retain(job));
    }
}

run *run_create(job *job, bool is_new) {
    int64_t wait_ms = job->spec->client_timeout_ms;
    if (wait_ms == 0) {
        return NULL;
    }
    run *run = allocate(1, sizeof *run);
    run->job = job;
    run->timer = must(evtimer_new(job->manager->loop.base, on_timeout, job));
    timer_start(run->timer,
                is_new && wait_ms < LEAST_FIRST_WAIT_MS ? LEAST_FIRST_WAIT_MS : wait_ms);
    return run;
}

void run_destroy(run *run) {
    if (run) {
        drop_leader(run, HYDRA_FAILED_PRECONDITION, "the run's job has ended");
        event_free(run->timer);
        free(run);
    }
}

void runs_suspend_all(manager *manager) {
    for (size_t i = 0; i < manager->job_count; i++) {
        if (manager->jobs[i]->run) {
            drop_leader(manager->jobs[i]->run, HYDRA_UNAVAILABLE, "the manager is stopping");
        }
    }
}
