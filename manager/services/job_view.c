/* How a job is shown, and why it is not running. */
#include <inttypes.h>

#include "manager/batch/pools.h"
#include "manager/gangs/gang.h"
#include "manager/gangs/room.h"
#include "manager/guests/clusters.h"
#include "manager/jobs.h"
#include "manager/placing/need.h"
#include "manager/reserving/reservations.h"
#include "manager/scheduler/requirements.h"
#include "manager/services/jobs.h"

bool explain_stop(const job_record *job, hydra_status *status) {
    if (job->stop == STOPPED_BY_CANCEL) {
        return hydra_status_set(status, HYDRA_ABORTED, "job %" PRId64 " was cancelled", job->id);
    }
    return hydra_status_set(status, HYDRA_ABORTED, "job %" PRId64 " was stopped: %s", job->id,
                            job->stop_reason);
}

static bool is_reserved_against(const job *job, const node *node) {
    capacity capacity = node->standing.capacity;
    if (capacity.is_reserved && !job->reservation) {
        reservations_narrow(node, NULL, job->spec->process->timeout_ms, &capacity);
    }
    return find_shortage(&job->demand, &capacity, &capacity.total) != NO_SHORTAGE;
}

static bool is_qemu_missing(const job *job) {
    const manager *manager = job->manager;
    const Hydra__V1__Image *image = job->spec->image;
    bool is_missing = image != NULL;
    for (size_t i = 0; is_missing && i < manager->node_count; i++) {
        const node *node = manager->nodes[i];
        is_missing = !node->channel || !report_find_emulator(node->report, image->architecture);
    }
    return is_missing;
}

/* What keeps every node from a job that has tasks to start, if anything does. */
static void explain_nodes(job *job, hydra_status *notice) {
    const manager *manager = job->manager;
    const node *troubled = NULL;
    const node *unfit = NULL;
    const node *reserved = NULL;
    for (size_t i = 0; i < manager->node_count; i++) {
        const node *node = manager->nodes[i];
        if (!node->channel || node->is_drained || node->cpus == 0 || !node_is_member(node) ||
            !need_names(job, node)) {
            continue;
        }
        if (!need_is_met_by(job, node, NULL)) {
            unfit = unfit ? unfit : node;
        } else if (is_reserved_against(job, node)) {
            reserved = node;
        } else if (node->problem[0]) {
            troubled = node;
        } else {
            return;
        }
    }
    const Hydra__V1__Requirements *given = job->spec->requirements;
    hydra_status why;
    if (!troubled && (pools_explain(job, notice) || (notice->message[0] && !unfit && !reserved))) {
        return;
    }
    if (troubled) {
        hydra_status_set(notice, HYDRA_OK, "waiting for %s: %s", troubled->name, troubled->problem);
    } else if (reserved) {
        hydra_status_set(notice, HYDRA_OK,
                         "waiting for reservations to end, unless it has a --time-limit that ends "
                         "before they begin; see \"hydractl reservation list\"");
    } else if (unfit && is_qemu_missing(job)) {
        hydra_status_set(notice, HYDRA_OK,
                         "waiting for a node: none that is up has QEMU for %s guests; install it "
                         "on one, and restart hydra-node there",
                         job->spec->image->architecture);
    } else if (unfit && !need_is_met_by(job, unfit, &why)) {
        hydra_status_set(notice, HYDRA_OK,
                         "waiting for a node: none that is up can run it (%s %s); see \"hydractl "
                         "job why %" PRId64 "\"",
                         unfit->name, why.message, job->record.id);
    } else if (given && (given->nodes[0] || given->exclude[0])) {
        hydra_status_set(notice, HYDRA_OK,
                         "waiting for a node: none that is up and takes tasks is in its node set; "
                         "see \"hydractl nodes\"");
    } else {
        hydra_status_set(notice, HYDRA_OK, "waiting for a node: none is up and takes tasks");
    }
}

static void explain_wait(job *job, hydra_status *notice) {
    if (manager_has_problem(job->manager, notice)) {
        return;
    }
    if (job->awaited_job != 0) {
        hydra_status_set(notice, HYDRA_OK, "waiting for job %" PRId64, job->awaited_job);
    } else if (job->reservation && !job->reservation->has_begun) {
        hydra_status_set(notice, HYDRA_OK, "waiting for reservation %" PRId64 " to begin",
                         job->reservation->id);
    } else if (job->spec->waits_for_seal && !job->record.sealed) {
        hydra_status_set(notice, HYDRA_OK, "waiting for the rest of its tasks to be added");
    } else if (job_is_in_doubt(job)) {
        hydra_status_set(notice, HYDRA_OK,
                         "waiting to hear which of its tasks the nodes are running");
    } else if (job->gang && job->gang->trouble != NO_TROUBLE) {
        hydra_status_set(notice, HYDRA_OK, "%s; ending the other ranks", job->gang->cause);
    } else if (job_count_startable(job) > 0 ||
               (job->virtual_cluster && !job->virtual_cluster->token)) {
        if (!job->gang || !gang_explain_wait(job, notice)) {
            explain_nodes(job, notice);
        }
    }
}

void view_job(manager *manager, const job_record *record, job_view *view) {
    view->record = *record;
    hydra_status_set(&view->notice, HYDRA_OK, "%s", record->stop_reason);
    if (record->is_cut_short && record->stop == NOT_STOPPED) {
        hydra_status_set(&view->notice, HYDRA_OK,
                         "its input was cut short, and it has no entry after number %" PRId64,
                         record->task_count);
    }
    job *active = record->ended_ms == 0 ? jobs_find(manager, record->id) : NULL;
    if (active) {
        explain_wait(active, &view->notice);
    }
    view->job = job_record_describe(&view->record);
    view->job.running_count = active ? active->running_count : 0;
    view->job.notice = view->notice.message;
}
