/* The meter. It runs only while jobs that are charged do. */
#include "manager/accounting/meter.h"

#include <inttypes.h>
#include <stdio.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/jobs.h"
#include "manager/store/accounts.h"

#define METER_INTERVAL_MS 1000

/* An attempt that is taken up from its node may have ended long ago. It has this long to say so. */
#define BENEFIT_OF_DOUBT_MS 5000

/* ---- One attempt ---- */

static int64_t time_so_far_ms(const attempt *attempt) {
    if (!attempt->node->channel) {
        return 0;
    }
    int64_t seen_ms = monotonic_ms() - attempt->monotonic_start_ms;
    bool counts_unseen = seen_ms > BENEFIT_OF_DOUBT_MS && attempt->unseen_ms > 0;
    return seen_ms + (counts_unseen ? attempt->unseen_ms : 0);
}

static bool is_nodes_fault(const Hydra__V1__Outcome *outcome) {
    return outcome && (outcome->kind == HYDRA__V1__OUTCOME__KIND__UNKNOWN ||
                       outcome->kind == HYDRA__V1__OUTCOME__KIND__NODES_LOST);
}

spending meter_read(const attempt *attempt) {
    const Hydra__V1__Outcome *outcome = attempt->outcome;
    /* A virtual cluster is charged for its guests, whatever runs in them. */
    bool is_on_owners_machine = attempt->node->only_job != 0 || attempt->node->guest.job != 0;
    if (is_on_owners_machine || is_nodes_fault(outcome)) {
        return (spending){0};
    }
    spending spent = outcome ? (spending){.wall_ms = outcome->wall_ms, .cpu_ms = outcome->cpu_ms}
                             : (spending){.wall_ms = time_so_far_ms(attempt)};
    int64_t limit_ms = task_time_limit_ms(attempt->task);
    bool was_timed_out = outcome && outcome->kind == HYDRA__V1__OUTCOME__KIND__TIMED_OUT;
    if (limit_ms > 0 && (was_timed_out || spent.wall_ms > limit_ms)) {
        spent.wall_ms = limit_ms;
    }
    spent.pool = attempt->node->pool[0] ? attempt->node->pool : NULL;
    return spent;
}

void meter_count_attempt(const attempt *attempt) {
    store_note_spending(attempt->node->manager->store, attempt->key.job, attempt->key.id,
                        meter_read(attempt));
}

void meter_excuse_attempt(const attempt *attempt) {
    store_excuse_attempt(attempt->node->manager->store, attempt->key.job, attempt->key.id);
}

/* ---- One job ---- */

/* No character of a pool's name needs escaping in JSON. */
static void write_spending(FILE *stream, uint64_t attempt_id, spending spent) {
    fprintf(stream, "[%" PRId64 ",%" PRId64, (int64_t)attempt_id, spent.wall_ms);
    if (spent.pool) {
        fprintf(stream, ",\"%s\"", spent.pool);
    }
    fputc(']', stream);
}

/* It also lists the attempts on `stream`, unless that is NULL. */
static meter_reading read_running(const job *job, FILE *stream) {
    meter_reading reading = {0};
    for (const task *task = TAILQ_FIRST(&job->started); task; task = TAILQ_NEXT(task, link)) {
        for (const attempt *each = LIST_FIRST(&task->attempts); each && !each->outcome;
             each = LIST_NEXT(each, task_link)) {
            spending spent = meter_read(each);
            if (stream) {
                fputs(reading.count > 0 ? "," : "", stream);
                write_spending(stream, each->key.id, spent);
            }
            reading.wall_ms += spent.wall_ms;
            reading.count++;
        }
    }
    return reading;
}

char *meter_list_running(const job *job) {
    char *text;
    size_t size_bytes;
    FILE *stream = must(open_memstream(&text, &size_bytes));
    if (job) {
        fputc('[', stream);
        read_running(job, stream);
        fputc(']', stream);
    }
    if (fclose(stream) != 0) {
        out_of_memory();
    }
    return text;
}

static void on_extended(const hydra_status *status, int64_t id, void *context) {
    (void)status, (void)id;
    job *job = context;
    job->is_extending_hold = false;
    jobs_note_change(job);
    job_release(job);
}

static void review(job *job) {
    store *store = job->manager->store;
    meter_reading reading = read_running(job, NULL);
    if (!job->is_extending_hold && store_hold_is_short(store, &job->record, &reading)) {
        char *running = meter_list_running(job);
        reading.running = running;
        job->is_extending_hold = true;
        store_extend_hold(store, job->record.id, &reading, on_extended, job_retain(job));
        free(running);
    }
}

/* ---- All of them ---- */

static void review_all(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    manager *manager = context;
    bool has_more = false;
    for (size_t i = 0; i < manager->job_count && !manager->stopping; i++) {
        job *job = manager->jobs[i];
        if (job->is_metered) {
            review(job);
            job->is_metered = job->started_count > 0;
            has_more |= job->is_metered;
        }
    }
    if (has_more) {
        timer_start(manager->meter_timer, METER_INTERVAL_MS);
    }
}

void meter_note_start(job *job) {
    manager *manager = job->manager;
    if (!job->record.is_charged || job->is_metered) {
        return;
    }
    job->is_metered = true;
    if (!manager->meter_timer) {
        manager->meter_timer = must(evtimer_new(manager->loop.base, review_all, manager));
    }
    if (!evtimer_pending(manager->meter_timer, NULL)) {
        timer_start(manager->meter_timer, METER_INTERVAL_MS);
    }
}
