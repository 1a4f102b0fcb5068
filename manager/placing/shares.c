/* Fair share. */
#include "manager/placing/shares.h"

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/placing/dispatch.h"
#include "manager/store/people.h"

/* What was used this long ago counts about a third as much as what is used now. */
#define MEMORY_MS (60.0 * 60 * MS_PER_SECOND)

#define UPDATE_INTERVAL_MS 1000

static void advance(share *share, int64_t now_ms) {
    double elapsed_ms = (double)(now_ms - share->updated_ms);
    share->recent_cpus +=
        ((double)share->running_cpus - share->recent_cpus) * elapsed_ms / (elapsed_ms + MEMORY_MS);
    share->updated_ms = now_ms;
}

static void tell_scheduler(const share *share) {
    party_set_burden(share->party,
                     ((double)share->running_cpus + share->recent_cpus) / share->weight);
}

static void read_weight(manager *manager, share *share) {
    project_record project;
    if (share->project != 0 && store_get_project(manager->store, share->project, &project, NULL)) {
        share->weight = project.fair_share;
    }
}

share *share_of(job *job) {
    dispatch *dispatch = job->manager->dispatch;
    int64_t project = job->record.project;
    int64_t user = project != 0 ? 0 : job->record.owner;
    share *found = LIST_FIRST(&dispatch->shares);
    while (found && (found->project != project || found->user != user)) {
        found = LIST_NEXT(found, link);
    }
    if (!found) {
        found = allocate(1, sizeof *found);
        *found = (share){.project = project,
                         .user = user,
                         .weight = 1,
                         .party = party_create(dispatch->scheduler),
                         .updated_ms = monotonic_ms()};
        read_weight(job->manager, found);
        LIST_INSERT_HEAD(&dispatch->shares, found, link);
    }
    return found;
}

void share_count(share *share, int64_t change) {
    advance(share, monotonic_ms());
    share->running_cpus += change;
    tell_scheduler(share);
}

void shares_update(manager *manager, int64_t now_ms) {
    dispatch *dispatch = manager->dispatch;
    if (now_ms - dispatch->shares_updated_ms < UPDATE_INTERVAL_MS) {
        return;
    }
    dispatch->shares_updated_ms = now_ms;
    for (share *each = LIST_FIRST(&dispatch->shares); each; each = LIST_NEXT(each, link)) {
        advance(each, monotonic_ms());
        read_weight(manager, each);
        tell_scheduler(each);
    }
}

void shares_free(dispatch *dispatch) {
    for (share *each = LIST_FIRST(&dispatch->shares), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        party_destroy(each->party);
        free(each);
    }
}
