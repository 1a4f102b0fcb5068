/* The commands that a pool runs, one at a time: which is next, and what its answer means. */
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "manager/batch/private.h"
#include "manager/tokens.h"

/* While a node that holds tasks is silent, since they can start elsewhere once it is known gone. */
#define URGENT_POLL_INTERVAL_MS (2 * MS_PER_SECOND)

/* For a cancelled job to leave the queue, before its log is removed all the same. */
#define CANCEL_PATIENCE_MS (10 * MS_PER_SECOND)

static void finish_errand(pool *pool) {
    pool->is_busy = false;
    pool->program = NULL;
    pools_review_soon(pool->manager);
    pool_step(pool);
}

/* `answered` runs once, perhaps at once. */
static void run(pool *pool, batch_command command, site_answer_callback *answered) {
    hydra_status status;
    pool->is_busy = true;
    pool->program = start_command(pool->manager, pool->settings, command, answered, pool, &status);
    if (!pool->program) {
        answered(&(site_answer){.exit_status = -1, .output = "", .errors = status.message}, pool);
    }
}

void pool_abandon_errand(pool *pool) {
    if (pool->program) {
        site_program_abandon(pool->program);
        pool->program = NULL;
        pool->is_busy = false;
    }
}

static allocation *find_subject(const pool *pool) {
    return allocations_find(pool->manager, pool->errand_allocation);
}

/* ---- Submitting: the record, then the token, and only then the command ---- */

static void refuse(allocation *allocation, const hydra_status *status) {
    if (allocation->record.state == ALLOCATION_STATE(SUBMITTING)) {
        allocation_fail(allocation, status->message);
    }
    allocation->is_gone = allocation->record.state == ALLOCATION_STATE(ENDING);
}

static void on_submitted(const site_answer *answer, void *context) {
    pool *pool = context;
    allocation *allocation = find_subject(pool);
    batch_reply reply = reply_of(answer);
    char id[BATCH_ID_SIZE];
    hydra_status status;
    if (allocation && !batch_read_id(pool->driver, &reply, id, &status)) {
        refuse(allocation, &status);
    } else if (allocation) {
        escape_text(id, allocation->batch_job, sizeof allocation->batch_job);
        log_info("allocation %s is %s job %s", allocation->node_name, pool->settings->system, id);
        if (allocation->record.state == ALLOCATION_STATE(SUBMITTING)) {
            allocation->record.state = ALLOCATION_STATE(QUEUED);
        }
        allocation_save(allocation);
    }
    finish_errand(pool);
}

/* The allocation, if the step before went well and it is still wanted. Or else the errand ends. */
static allocation *go_on_submitting(pool *pool, const hydra_status *status) {
    allocation *allocation = pool->manager->stopping ? NULL : find_subject(pool);
    if (allocation && status->code == HYDRA_OK &&
        allocation->record.state == ALLOCATION_STATE(SUBMITTING)) {
        return allocation;
    }
    if (allocation) {
        refuse(allocation, status);
    }
    finish_errand(pool);
    return NULL;
}

static void on_token(const token *issued, const credential *credential, const hydra_status *written,
                     void *context) {
    (void)credential;
    pool *pool = context;
    hydra_status status = *written;
    char text[TOKEN_TEXT_SIZE] = "";
    if (issued) {
        token token = *issued;
        token.advertised = false;
        if (pool->settings->manager_address[0]) {
            snprintf(token.addresses, sizeof token.addresses, "%s",
                     pool->settings->manager_address);
        }
        hy_token_format(&token, text, &status);
        OPENSSL_cleanse(&token, sizeof token);
    }
    if (go_on_submitting(pool, &status)) {
        run(pool,
            make_submission(pool->manager, pool->settings, pool->errand_allocation, text,
                            batch_submit),
            on_submitted);
    }
    OPENSSL_cleanse(text, sizeof text);
}

static void on_recorded(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    pool *pool = context;
    const allocation *allocation = go_on_submitting(pool, status);
    if (allocation) {
        token_purpose purpose = {.role = HYDRA__V1__ROLE__ROLE_NODE,
                                 .name = allocation->node_name,
                                 .allocation = allocation->record.id};
        tokens_issue(pool->manager, purpose, (request_key){.id = ""}, on_token, pool);
    }
}

static void submit(pool *pool) {
    char node_name[HYDRA_NODE_NAME_SIZE];
    Hydra__V1__Allocation record = HYDRA__V1__ALLOCATION__INIT;
    record.id = pool->errand_allocation = ++pool->manager->pools->last_allocation;
    node_name_of(pool->settings, record.id, node_name);
    record.node = node_name;
    record.state = ALLOCATION_STATE(SUBMITTING);
    record.submitted_ms = wall_clock_ms();
    if (TAILQ_EMPTY(&pool->allocations)) {
        pool->listed_at_ms = monotonic_ms();
    }
    if (pool->idle_cpus > 0) {
        int64_t left_cpus = pool->idle_cpus - pool_shape(pool).total.cpus;
        pool->idle_cpus = left_cpus > 0 ? left_cpus : 0;
    }
    pool->shortfall--;
    pool->total_allocations++;
    pool->is_busy = true;
    store_add_allocation(pool->manager->store, &allocation_create(pool, &record)->record,
                         on_recorded, pool);
}

/* ---- Cancelling ---- */

/* A job that was just starting may still make its log, until the queue no longer lists it. */
static void note_cancelled(allocation *allocation) {
    int64_t now_ms = monotonic_ms();
    if (allocation->has_log_to_read && allocation->cancelled_at_ms == 0) {
        allocation->cancelled_at_ms = now_ms;
        allocation->pool->listed_at_ms = 0;
    } else if (!allocation->has_log_to_read ||
               now_ms - allocation->cancelled_at_ms >= CANCEL_PATIENCE_MS) {
        allocation->is_gone = true;
    }
}

/* If it failed, the next list tells whether there is anything left to cancel. */
static void on_cancelled(const site_answer *answer, void *context) {
    pool *pool = context;
    allocation *allocation = find_subject(pool);
    batch_reply reply = reply_of(answer);
    hydra_status status;
    if (!batch_read_success(&reply, &status)) {
        pool_note_message(pool, status.message);
    } else if (allocation) {
        note_cancelled(allocation);
    }
    finish_errand(pool);
}

static void cancel(pool *pool, int64_t allocation, const char *batch_job) {
    batch_request request = request_of(pool->settings);
    pool->errand_allocation = allocation;
    batch_command command = batch_cancel(pool->driver, &request, batch_job);
    pool->stray_job[0] = '\0';
    run(pool, command, on_cancelled);
}

/* ---- The log of a node that never joined ---- */

static void on_log(const site_answer *answer, void *context) {
    pool *pool = context;
    allocation *allocation = find_subject(pool);
    if (allocation && allocation->has_failed && answer->output[0]) {
        char *reason = format_text("%s; its log ends: %s", allocation->reason, answer->output);
        for (char *end = reason; (end = strchr(end, '\n'));) {
            *end = end[1] ? ' ' : '\0';
        }
        escape_text(reason, allocation->reason, sizeof allocation->reason);
        pool_note_message(pool, reason);
        free(reason);
    }
    finish_errand(pool);
}

/* Takes the next step for an allocation that has ended. Returns whether that is a command. */
static bool wind_up(allocation *allocation) {
    pool *pool = allocation->pool;
    int64_t id = allocation->record.id;
    if (allocation->is_gone && allocation->has_log_to_read) {
        allocation->has_log_to_read = false;
        pool->errand_allocation = id;
        run(pool, make_log_command(pool->manager, id), on_log);
        return true;
    }
    if (allocation->is_gone) {
        allocation_close(allocation);
    } else if (allocation->batch_job[0] && !allocation->has_tried_cancel) {
        allocation->has_tried_cancel = true;
        allocation->has_log_to_read = allocation->record.started_ms == 0;
        cancel(pool, id, allocation->batch_job);
        return true;
    }
    return false;
}

/* ---- Watching the queue ---- */

static void on_list(const site_answer *answer, void *context) {
    pool *pool = context;
    batch_reply reply = reply_of(answer);
    batch_jobs jobs = {0};
    hydra_status status;
    pool->has_failed_to_list = !batch_read_jobs(pool->driver, &reply, &jobs, &status);
    if (!pool->has_failed_to_list) {
        pool_match_queue(pool, &jobs);
        free(jobs.items);
    } else {
        pool->owes_list = false;
        if (!TAILQ_EMPTY(&pool->allocations)) {
            pool_note_message(pool, status.message);
        }
    }
    pool->listed_at_ms = monotonic_ms();
    finish_errand(pool);
}

static bool is_list_due(const pool *pool) {
    int64_t interval_ms = pool->settings->poll_interval_ms;
    for (const allocation *each = TAILQ_FIRST(&pool->allocations); each;
         each = TAILQ_NEXT(each, link)) {
        bool is_silent = each->node && !each->node->channel && lease_is_held(each->node);
        if ((is_silent || pool->is_removing) && interval_ms > URGENT_POLL_INTERVAL_MS) {
            interval_ms = URGENT_POLL_INTERVAL_MS;
        }
    }
    return (pool->owes_list || !TAILQ_EMPTY(&pool->allocations)) &&
           (pool->listed_at_ms == 0 || monotonic_ms() - pool->listed_at_ms >= interval_ms);
}

static void list(pool *pool) {
    for (allocation *each = TAILQ_FIRST(&pool->allocations); each; each = TAILQ_NEXT(each, link)) {
        each->was_running_when_asked = each->record.state == ALLOCATION_STATE(RUNNING);
    }
    batch_request request = request_of(pool->settings);
    run(pool, batch_list(pool->driver, &request), on_list);
}

static void on_idle(const site_answer *answer, void *context) {
    pool *pool = context;
    batch_reply reply = reply_of(answer);
    batch_request request = request_of(pool->settings);
    uint64_t cpus;
    bool is_known = batch_read_idle(pool->driver, &request, &reply, &cpus, NULL);
    pool->idle_cpus = is_known && cpus <= INT32_MAX ? (int64_t)cpus : -1;
    pool->idle_known_at_ms = monotonic_ms();
    finish_errand(pool);
}

bool pool_idle_is_stale(const pool *pool) {
    return pool->idle_known_at_ms == 0 ||
           monotonic_ms() - pool->idle_known_at_ms >= pool->settings->poll_interval_ms;
}

static bool is_idle_due(const pool *pool) {
    return pool_may_request(pool) && pool_idle_is_stale(pool) &&
           (pool->has_demand || pool->idle_known_at_ms == 0);
}

/* ---- Which is next ---- */

void pool_step(pool *pool) {
    if (pool->is_busy || pool->manager->stopping) {
        return;
    }
    for (allocation *each = TAILQ_FIRST(&pool->allocations), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->record.state == ALLOCATION_STATE(ENDING) && wind_up(each)) {
            return;
        }
    }
    batch_request request = request_of(pool->settings);
    if (pool->is_removing && TAILQ_EMPTY(&pool->allocations)) {
        return;
    }
    if (pool->shortfall > 0 && pool_may_request(pool)) {
        submit(pool);
    } else if (pool->stray_job[0]) {
        cancel(pool, 0, pool->stray_job);
    } else if (is_idle_due(pool) &&
               (!is_list_due(pool) || pool->idle_known_at_ms < pool->listed_at_ms)) {
        run(pool, batch_idle(pool->driver, &request), on_idle);
    } else if (is_list_due(pool)) {
        list(pool);
    }
}
