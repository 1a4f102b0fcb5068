/* A run's workers as the tasks of its job: how many to ask for, and what their ends mean. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/printable.h"
#include "cluster/skeleton/private.h"

/* Tasks are kept queued even on a full cluster, so that the job gets CPUs as they come free. */
#define SPARE_TASKS 2
#define MAX_TASKS_PER_ROUND 1000

/* After a round of tasks that did not start, the next one waits twice as long as the last. */
#define FIRST_PAUSE_US (100 * US_PER_MS)
#define MAX_PAUSE_DOUBLINGS 8
#define MAX_FAILED_ROUNDS 3

/* A worker that has fallen silent may never end, and so never leave last words. */
#define LAST_WORDS_TIMEOUT_US (30LL * US_PER_SECOND)

#define LEAD_SIZE 256

/* Room to put an item's or a run's failure before a worker's. */
#define CONTEXT_BYTES 64

static int64_t least(int64_t one, int64_t other) {
    return one < other ? one : other;
}

static crew_member *find_member(const crew *crew, int64_t task) {
    return task >= 1 && task <= crew->count ? &crew->members[task - 1] : NULL;
}

void hy_crew_free(hydra_run *run) {
    while (!SLIST_EMPTY(&run->culprits)) {
        culprit *first = SLIST_FIRST(&run->culprits);
        SLIST_REMOVE_HEAD(&run->culprits, link);
        hy_item_free(first->item);
        free(first);
    }
    for (int64_t i = 0; i < run->crew.count; i++) {
        free(run->crew.members[i].last_words);
    }
    free(run->crew.members);
}

/* ---- Beginnings and ends ---- */

void hy_crew_note_call(hydra_run *run, int64_t task) {
    crew *crew = &run->crew;
    crew_member *member = find_member(crew, task);
    if (member && !member->has_called) {
        member->has_called = true;
        crew->failed_rounds = 0;
        crew->round_has_failed = false;
        crew->next_round_us = 0;
    }
}

void hy_status_with_output(hydra_status *status, hydra_code code, const char *lead,
                           ProtobufCBinaryData output) {
    char text[HYDRA_STATUS_MESSAGE_SIZE - CONTEXT_BYTES];
    size_t lead_length = strnlen(lead, LEAD_SIZE);
    hy_printable_tail(output, text, sizeof text - lead_length);
    hydra_status_set(status, code, "%.*s%s%s", (int)lead_length, lead, text[0] ? ":\n" : "", text);
}

static void describe_result(const Hydra__V1__Result *result, hydra_status *description) {
    const Hydra__V1__Outcome *outcome = result->outcome;
    char lead[LEAD_SIZE];
    if (outcome->kind == HYDRA__V1__OUTCOME__KIND__EXITED) {
        snprintf(lead, sizeof lead, "a worker on %s exited with status %d", result->node,
                 outcome->code);
    } else if (outcome->kind == HYDRA__V1__OUTCOME__KIND__SIGNALLED) {
        const char *name = sigdescr_np(outcome->code);
        snprintf(lead, sizeof lead, "a worker on %s was ended by signal %d (%s)", result->node,
                 outcome->code, name ? name : "unknown");
    } else if (outcome->kind == HYDRA__V1__OUTCOME__KIND__BUILD_FAILED) {
        snprintf(lead, sizeof lead, "the unit did not build on %s", result->node);
    } else {
        snprintf(lead, sizeof lead, "%s: %s", result->node, outcome->reason);
    }
    hy_status_with_output(description, HYDRA_FAILED_PRECONDITION, lead, result->last_error_output);
}

static bool has_succeeded(const Hydra__V1__Outcome *outcome) {
    return outcome->kind == HYDRA__V1__OUTCOME__KIND__EXITED && outcome->code == 0;
}

bool hy_crew_note_result(hydra_run *run, const Hydra__V1__Result *result,
                         hydra_status *description) {
    crew *crew = &run->crew;
    crew_member *member = find_member(crew, result->task);
    if (!member || member->has_ended || !result->outcome) {
        return false;
    }
    member->has_ended = true;
    crew->ended_count++;
    while (crew->all_ended_until < crew->count && crew->members[crew->all_ended_until].has_ended) {
        crew->all_ended_until++;
    }
    describe_result(result, description);
    if (member->has_called) {
        member->last_words = strdup(description->message);
        return !has_succeeded(result->outcome);
    }
    crew->start_failure = *description;
    if (!crew->round_has_failed) {
        crew->round_has_failed = true;
        crew->next_round_us =
            hy_monotonic_us() + (FIRST_PAUSE_US << least(crew->failed_rounds, MAX_PAUSE_DOUBLINGS));
        crew->failed_rounds++;
    }
    return true;
}

/* ---- Items that kill workers ---- */

static void convict(hydra_run *run, item *item, const char *last_words) {
    hydra_status failure = {0};
    hydra_status_set(&failure, HYDRA_ABORTED, "item %" PRId64 " killed %d workers. Last, %s",
                     item->index, ITEM_MAX_DEATHS,
                     last_words ? last_words : "a worker stopped answering its node");
    hy_run_fail_item(run, item, &failure);
}

void hy_crew_accuse(hydra_run *run, item *item, int64_t task) {
    culprit *accused = malloc(sizeof *accused);
    if (!accused) {
        convict(run, item, NULL);
        return;
    }
    *accused = (culprit){
        .item = item, .task = task, .deadline_us = hy_monotonic_us() + LAST_WORDS_TIMEOUT_US};
    SLIST_INSERT_HEAD(&run->culprits, accused, link);
}

void hy_crew_settle_culprits(hydra_run *run) {
    for (culprit **place = &SLIST_FIRST(&run->culprits); *place;) {
        culprit *accused = *place;
        const crew_member *member = find_member(&run->crew, accused->task);
        if (member && !member->has_ended && hy_monotonic_us() < accused->deadline_us) {
            place = &SLIST_NEXT(accused, link);
            continue;
        }
        *place = SLIST_NEXT(accused, link);
        convict(run, accused->item, member ? member->last_words : NULL);
        free(accused);
    }
}

/* ---- How many ---- */

static int64_t count_starting(const crew *crew) {
    int64_t count = 0;
    for (int64_t i = crew->all_ended_until; i < crew->count; i++) {
        count += !crew->members[i].has_called && !crew->members[i].has_ended;
    }
    return count;
}

/*
 * How many tasks should be queued. Free CPUs do not tell how many workers with requirements will
 * fit, so their number only doubles, for as long as the last ones found room.
 */
static int64_t count_places(const Hydra__V1__Job *job, int64_t free_cpus) {
    const Hydra__V1__Requirements *needs = job->spec ? job->spec->requirements : NULL;
    int64_t places = free_cpus;
    if (needs && protobuf_c_message_get_packed_size(&needs->base) > 0) {
        places = least(free_cpus / (needs->cpus > 1 ? needs->cpus : 1), job->running_count);
    }
    return places > SPARE_TASKS ? places : SPARE_TASKS;
}

/* While no worker will start it tries every free CPU, lest its tasks all go to one bad node. */
static int64_t count_wanted(const hydra_run *run, const Hydra__V1__Job *job, int64_t free_cpus) {
    const crew *crew = &run->crew;
    int64_t waiting = (int64_t)(hy_flow_waiting_count(&run->flow) + run->overdue_count);
    if (waiting == 0) {
        return 0;
    }
    int64_t unfinished = crew->count - job->finished_count;
    int64_t queued = unfinished - job->running_count;
    bool tries_all = crew->failed_rounds > 0 && run->flow.worker_count == 0;
    int64_t for_items = (tries_all ? INT64_MAX : waiting) - count_starting(crew);
    int64_t for_places = count_places(job, free_cpus) - queued;
    return least(least(for_items, for_places),
                 least(run->options.max_workers - unfinished, MAX_TASKS_PER_ROUND));
}

static void enlist(hydra_run *run, int64_t count) {
    crew *crew = &run->crew;
    crew_member *members =
        reallocarray(crew->members, (size_t)(crew->count + count), sizeof *members);
    if (!members) {
        hy_run_fail(run, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return;
    }
    memset(members + crew->count, 0, (size_t)count * sizeof *members);
    crew->members = members;
    crew->count += count;
    crew->round_has_failed = false;
}

int64_t hy_crew_plan(hydra_run *run, const Hydra__V1__Job *job, int64_t free_cpus) {
    crew *crew = &run->crew;
    if (crew->failed_rounds >= MAX_FAILED_ROUNDS && crew->ended_count == crew->count &&
        run->flow.worker_count == 0) {
        hy_run_fail(run, HYDRA_FAILED_PRECONDITION, "no worker got as far as hydra_work(): %s",
                    crew->start_failure.message);
        return 0;
    }
    int64_t wanted = count_wanted(run, job, free_cpus);
    if (wanted > 0 && hy_monotonic_us() >= crew->next_round_us) {
        enlist(run, wanted);
    }
    return crew->count;
}
