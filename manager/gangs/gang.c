/* Starting a gang, ending it, and deciding what its ranks' outcomes come to. */
#include "manager/gangs/gang.h"

#include <inttypes.h>
#include <stdio.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "manager/accounting/meter.h"
#include "manager/gangs/fences.h"
#include "manager/gangs/room.h"
#include "manager/jobs.h"
#include "manager/services/services.h"

gang *gang_create(job *job, bool is_new) {
    if (!job->spec->gang) {
        return NULL;
    }
    gang *gang = allocate(1, sizeof *gang);
    gang->job = job;
    gang->rank_count = job->spec->gang->rank_count;
    gang->state = is_new ? GANG_WAITING : GANG_IN_DOUBT;
    job->next_new = gang->rank_count + 1; /* so that job_recall_task() finds every rank */
    return gang;
}

static void forget_start(gang *gang) {
    fences_destroy(gang->fences);
    gang->fences = NULL;
    gang->id = 0;
    gang->ended_count = 0;
    gang->trouble = NO_TROUBLE;
    gang->cause[0] = '\0';
}

void gang_end(gang *gang) {
    if (gang) {
        forget_start(gang);
    }
}

void gang_destroy(gang *gang) {
    if (gang) {
        free(gang->ranks);
        free(gang);
    }
}

void gang_update(gang *gang) {
    if (gang && gang->state == GANG_RECORDED) {
        gang->state = GANG_WAITING;
    }
}

bool gang_is_in_doubt(const gang *gang) {
    return gang->state == GANG_IN_DOUBT && gang->job->manager->awaited_node_count > 0;
}

bool gang_is_waiting(const gang *gang) {
    return gang->state == GANG_WAITING || (gang->state == GANG_IN_DOUBT && !gang_is_in_doubt(gang));
}

attempt *gang_attempt(const gang *gang, int rank) {
    return gang->ranks ? LIST_FIRST(&gang->ranks[rank]->attempts) : NULL;
}

static bool load(gang *gang, hydra_status *status) {
    job *job = gang->job;
    if (gang->ranks) {
        return true;
    }
    if (!store_get_setbacks(job->manager->store, job->record.id, WHOLE_GANG, &gang->setbacks,
                            status)) {
        return false;
    }
    task **ranks = allocate((size_t)gang->rank_count, sizeof(task *));
    for (int rank = 0; rank < gang->rank_count; rank++) {
        if (!(ranks[rank] = job_recall_task(job, rank + 1))) {
            free(ranks);
            return hydra_status_set(status, HYDRA_UNAVAILABLE, "rank %d cannot be read", rank);
        }
    }
    gang->ranks = ranks;
    return true;
}

static void save_setbacks(const gang *gang) {
    const job *job = gang->job;
    store_save_setbacks(job->manager->store, job->record.id, WHOLE_GANG, &gang->setbacks);
}

/* ---- Another start ---- */

static void queue_again(gang *gang) {
    for (int rank = 0; rank < gang->rank_count; rank++) {
        attempt *attempt = gang_attempt(gang, rank);
        if (attempt) {
            attempt_drop(attempt);
            job_requeue(gang->job, gang->ranks[rank]);
        }
    }
    gang->setbacks.last_failure = gang->setbacks.attempts;
    save_setbacks(gang);
    forget_start(gang);
    gang->state = GANG_WAITING;
    dispatch_note_job(gang->job);
}

static void blame_for_losses(gang *gang) {
    int32_t count = gang->setbacks.losses;
    snprintf(gang->cause, sizeof gang->cause,
             "a node was lost %d time%s while it ran, so it may be what kills them (if not, use "
             "\"hydractl job retry\")",
             count, count == 1 ? "" : "s");
}

/* It counts the trouble against the gang. */
static bool deserves_another_start(gang *gang) {
    job *job = gang->job;
    if (job->spec->gang->is_debugged || job->is_stopping) {
        return false;
    }
    switch (gang->trouble) {
    case NO_TROUBLE:
        return false;
    case FAILED_UNSEEN:
    case FAILED_RANK:
        return gang->setbacks.failures++ < job->spec->retries;
    case FAILED_BUILD:
        return gang_may_yet_fit(job);
    case DISTURBED:
        return true;
    default:
        if (++gang->setbacks.losses < job_max_node_losses(job)) {
            return true;
        }
        blame_for_losses(gang);
        return false;
    }
}

/* ---- Results ---- */

static void on_recorded(const hydra_status *status, int64_t id, void *context) {
    (void)status, (void)id;
    gang *gang = context;
    job *job = gang->job;
    for (int rank = 0; rank < gang->rank_count; rank++) {
        gang->ranks[rank]->is_recording = false;
        task_abandon(gang->ranks[rank]);
    }
    free(gang->ranks);
    gang->ranks = NULL;
    gang->state = GANG_RECORDED;
    jobs_note_change(job);
    job_release(job);
}

static void record(gang *gang) {
    task_result *results = allocate((size_t)gang->rank_count, sizeof *results);
    for (int rank = 0; rank < gang->rank_count; rank++) {
        gang->ranks[rank]->is_recording = true;
        results[rank] = task_result_of(gang_attempt(gang, rank));
    }
    gang->state = GANG_RECORDING;
    store_add_gang_results(job_retain(gang->job)->manager->store, results, (size_t)gang->rank_count,
                           gang->cause, on_recorded, gang);
    free(results);
    forget_start(gang);
}

/* One rank on each such node has the log. */
static void save_build_failures(const gang *gang) {
    for (int rank = 0; rank < gang->rank_count; rank++) {
        const attempt *attempt = gang_attempt(gang, rank);
        if (attempt->outcome->kind == HYDRA__V1__OUTCOME__KIND__BUILD_FAILED &&
            !job_failed_to_build_on(gang->job, attempt->node)) {
            task_save_build_failure(attempt);
        }
    }
}

static void conclude(gang *gang) {
    save_build_failures(gang);
    if (deserves_another_start(gang)) {
        log_info("job %" PRId64 " starts again: %s", gang->job->record.id, gang->cause);
        queue_again(gang);
    } else {
        record(gang);
    }
}

/* ---- Ending the other ranks ---- */

/* A node that has lost its connection is told again when it attaches. */
static void on_told(const Hydra__V1__EndGangResponse *reply, const hydra_status *status,
                    void *node) {
    if (!reply && status->code != HYDRA_UNAVAILABLE && status->code != HYDRA_CANCELLED) {
        node_detach(node, status->message);
    }
}

static void tell_to_end(gang *gang, node *node) {
    Hydra__V1__EndGangRequest request = HYDRA__V1__END_GANG_REQUEST__INIT;
    request.gang_id = gang->id;
    request.reason = gang->cause;
    hydra_status status;
    if (node->channel && !hydra_v1_node_tasks_end_gang_async(node->channel, &request, NULL, on_told,
                                                             node, &status)) {
        on_told(NULL, &status, node);
    }
}

/* A node's ranks are consecutive. */
static void end_everywhere(gang *gang) {
    const node *last = NULL;
    for (int rank = 0; rank < gang->rank_count; rank++) {
        const attempt *attempt = gang_attempt(gang, rank);
        if (attempt && attempt->node != last) {
            tell_to_end(gang, attempt->node);
            last = attempt->node;
        }
    }
}

static char *describe_trouble(const attempt *attempt, gang_trouble trouble) {
    const char *node = attempt->node->name;
    if (trouble == FAILED_BUILD) {
        return format_text("its unit did not build on %s", node);
    }
    char *outcome = outcome_describe(attempt->outcome);
    char *text = trouble == FAILED_UNSEEN ? copy_text(outcome)
                                          : format_text("rank %" PRId64 " on %s: %s",
                                                        attempt->key.task - 1, node, outcome);
    free(outcome);
    return text;
}

/* It may drop the attempt. */
static void count_ending(const attempt *attempt, gang_trouble trouble) {
    gang *gang = attempt->task->job->gang;
    bool is_first = gang->trouble == NO_TROUBLE && trouble != NO_TROUBLE;
    if (trouble > gang->trouble) {
        char *text = describe_trouble(attempt, trouble);
        escape_text(text, gang->cause, sizeof gang->cause);
        free(text);
        gang->trouble = trouble;
    }
    if (is_first) {
        end_everywhere(gang);
    }
    watchers_show_live_output(gang->job->manager, gang->job->record.id);
    if (++gang->ended_count == gang->rank_count) {
        conclude(gang);
    } else {
        fences_review(gang->fences);
    }
}

static gang_trouble trouble_of(const Hydra__V1__Outcome *outcome) {
    switch (outcome->kind) {
    case HYDRA__V1__OUTCOME__KIND__NODE_FAULT:
        return DISTURBED;
    case HYDRA__V1__OUTCOME__KIND__BUILD_FAILED:
        return FAILED_BUILD;
    case HYDRA__V1__OUTCOME__KIND__ENDED_WITH_GANG:
        return FAILED_UNSEEN;
    default:
        return outcome_succeeded(outcome) ? NO_TROUBLE : FAILED_RANK;
    }
}

/* A rank is counted at once, since the job may be cancelled before it has a result. */
void gang_on_outcome(attempt *attempt) {
    gang_trouble trouble = trouble_of(attempt->outcome);
    if (trouble == DISTURBED) {
        lease_pause(attempt->node, attempt->outcome->reason);
    } else if (trouble != FAILED_UNSEEN) {
        attempt->node->problem[0] = '\0';
    }
    if (trouble < DISTURBED && attempt->task->job->gang->trouble < DISTURBED) {
        meter_count_attempt(attempt);
    }
    count_ending(attempt, trouble);
}

static void cut_off(attempt *attempt, gang_trouble trouble, const char *reason) {
    Hydra__V1__Outcome outcome = outcome_with_reason(HYDRA__V1__OUTCOME__KIND__NODES_LOST, reason);
    attempt_conclude(attempt, &outcome);
    count_ending(attempt, trouble);
}

void gang_on_loss(attempt *attempt, attempt_loss loss) {
    if (loss == LOST_WITH_NODE) {
        cut_off(attempt, LOST_A_NODE, "its node was lost");
    } else {
        cut_off(attempt, DISTURBED,
                loss == NEVER_RAN ? "its node did not start it" : "its node stopped running it");
    }
}

void gang_on_displaced(attempt *attempt) {
    cut_off(attempt, DISTURBED, "it made way for a reservation");
}

/* ---- Starting ---- */

static void stop_debug_run(gang *gang) {
    job_stop_for(gang->job, "its ranks were lost while the manager was away");
}

static bool start_ranks(gang *gang, const rank_seat *seats, hydra_status *status) {
    int count = gang->rank_count;
    gang->node_of_rank = allocate((size_t)count, sizeof *gang->node_of_rank);
    for (int rank = 1; rank < count; rank++) {
        gang->node_of_rank[rank] =
            gang->node_of_rank[rank - 1] + (seats[rank].node != seats[rank - 1].node);
    }
    node **nodes = gang->job->manager->dispatch->nodes;
    bool ok = true;
    for (int rank = 0; ok && rank < count; rank++) {
        ok = task_start(gang->ranks[rank], nodes[seats[rank].node], seats[rank].devices, status);
    }
    free(gang->node_of_rank);
    gang->node_of_rank = NULL;
    return ok;
}

bool gang_start(gang *gang, const rank_seat *seats, hydra_status *status) {
    uint64_t id;
    if (!load(gang, status) || !hy_random(&id, sizeof id, status)) {
        return false;
    }
    if (gang->job->spec->gang->is_debugged &&
        gang->setbacks.attempts > gang->setbacks.last_failure) {
        stop_debug_run(gang);
        return true;
    }
    gang->setbacks.last_failure = gang->setbacks.attempts++;
    save_setbacks(gang);
    gang->id = id | 1;
    gang->state = GANG_RUNNING;
    if (!start_ranks(gang, seats, status)) {
        queue_again(gang);
        return false;
    }
    return true;
}

/* ---- After the manager has restarted ---- */

bool gang_adopts(gang *gang, const Hydra__V1__AttemptKey *key) {
    hydra_status status;
    if (!gang_is_in_doubt(gang) || !load(gang, &status) || gang_attempt(gang, (int)key->task - 1)) {
        return false;
    }
    if (gang->id == 0 && key->number > gang->setbacks.last_failure) {
        gang->id = key->gang_id;
        gang->setbacks.attempts = key->number;
    }
    if (gang->id != key->gang_id) {
        return false;
    }
    if (gang->job->started_count + 1 == gang->rank_count) {
        gang->state = GANG_RUNNING;
    }
    return true;
}

void gangs_on_attach(node *node) {
    const gang *last = NULL;
    for (const attempt *each = LIST_FIRST(&node->lease.attempts); each;
         each = LIST_NEXT(each, node_link)) {
        gang *gang = each->task->job->gang;
        if (gang && gang != last && gang->trouble != NO_TROUBLE) {
            tell_to_end(gang, node);
            last = gang;
        }
    }
}

static void give_up_incomplete(gang *gang) {
    log_info("job %" PRId64 " lost ranks while the manager was away", gang->job->record.id);
    gang->trouble = LOST_A_NODE;
    if (gang->job->spec->gang->is_debugged) {
        stop_debug_run(gang);
    } else if (!deserves_another_start(gang)) {
        job_stop_for(gang->job, gang->cause);
    }
    queue_again(gang);
}

void gangs_resolve_doubts(manager *manager) {
    for (size_t i = 0; i < manager->job_count; i++) {
        gang *gang = manager->jobs[i]->gang;
        if (gang && gang->state == GANG_IN_DOUBT && gang->id != 0) {
            give_up_incomplete(gang);
        }
    }
}
