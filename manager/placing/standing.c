/* A node as the scheduler sees it. */
#include "manager/placing/standing.h"

#include <math.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "manager/attempt.h"
#include "manager/placing/dispatch.h"
#include "manager/placing/fallback.h"
#include "manager/scheduler/requirements.h"
#include "manager/workers.h"

/* ---- Reports ---- */

static bool has_emulators_of(const Hydra__V1__Report *report, const Hydra__V1__Report *other) {
    bool has_all = true;
    for (size_t i = 0; has_all && i < other->n_emulators; i++) {
        has_all = report_find_emulator(report, other->emulators[i]->architecture) != NULL;
    }
    return has_all;
}

static bool has_same_traits(const Hydra__V1__Report *a, const Hydra__V1__Report *b) {
    return !strcmp(a->architecture, b->architecture) && !strcmp(a->os, b->os) &&
           !strcmp(a->kernel, b->kernel) && a->can_sandbox == b->can_sandbox &&
           capacity_of(a).total.memory_bytes == capacity_of(b).total.memory_bytes &&
           report_has_labels(a, b->labels, b->n_labels, NULL) &&
           report_has_labels(b, a->labels, a->n_labels, NULL) && has_emulators_of(a, b) &&
           has_emulators_of(b, a);
}

void standing_on_report(node *node, const Hydra__V1__Report *report) {
    dispatch *dispatch = node->manager->dispatch;
    if (!node->report || !has_same_traits(node->report, report)) {
        scheduler_reconsider(dispatch->scheduler);
    }
    node->standing.readings = readings_of(report);
    dispatch->has_stale_grades = true;
    dispatch_note_node(node);
}

/* ---- Capacity ---- */

static device_set devices_of(const attempt *attempt, const Hydra__V1__Report *report) {
    device_set held = 0;
    for (size_t i = 0; i < attempt->key.n_devices; i++) {
        for (size_t j = 0; j < report->n_devices && j < REPORT_MAX_DEVICES; j++) {
            held |= (device_set)!strcmp(attempt->key.devices[i], report->devices[j]->id) << j;
        }
    }
    return held;
}

static capacity measure(const node *node) {
    capacity made = node->report ? capacity_of(node->report) : (capacity){0};
    made.is_reserved = !LIST_EMPTY(&node->slices) || node->allocation_id != 0;
    made.total.cpus = node->cpus;
    made.free = made.total;
    made.free.cpus -= node->busy_cpus;
    for (const attempt *each = LIST_FIRST(&node->lease.attempts); each && node->report;
         each = LIST_NEXT(each, node_link)) {
        if (!each->outcome) {
            made.free.memory_bytes -= each->task->job->demand.memory_bytes;
            made.free.disk_bytes -= each->task->job->demand.disk_bytes;
            made.free.devices &= ~devices_of(each, node->report);
        }
    }
    return made;
}

int standing_withdrawn_cpus(const node *node) {
    int withdrawn =
        node->report && node->report->withdrawn_cpus > 0 ? node->report->withdrawn_cpus : 0;
    return withdrawn < node->cpus ? withdrawn : node->cpus;
}

capacity standing_usable(const node *node) {
    if (!lease_takes_tasks(node)) {
        return (capacity){0};
    }
    capacity usable = node->standing.capacity;
    usable.total.cpus -= standing_withdrawn_cpus(node);
    usable.free.cpus -= standing_withdrawn_cpus(node);
    return usable;
}

void standing_start(node *node) {
    dispatch *dispatch = node->manager->dispatch;
    if (node->only_job == 0) {
        node->standing.number = scheduler_add_node(dispatch->scheduler);
        dispatch->nodes = grow(dispatch->nodes, node->standing.number, sizeof node);
        dispatch->nodes[node->standing.number] = node;
    }
    dispatch_note_node(node);
}

void standing_refresh(node *node) {
    standing *standing = &node->standing;
    standing->capacity = measure(node);
    if (node->only_job != 0) {
        fallback_refresh(node);
        return;
    }
    node->manager->dispatch->has_stale_grades |= standing->is_graded && !node->channel;
    standing->is_graded = node->channel != NULL;
    int offered_cpus = node->channel && !node->guest.job ? node->cpus : 0;
    node->manager->offered_cpus += offered_cpus - standing->offered_cpus;
    standing->offered_cpus = offered_cpus;
    capacity usable = standing_usable(node);
    scheduler_set_capacity(node->manager->dispatch->scheduler, standing->number, &usable);
}

/* ---- Grades ---- */

static double find_horsepower(const node *node, const scale *scale) {
    if (hydra__v1__report__has_horsepower(node->report)) {
        return node->report->horsepower;
    }
    double factor = node->standing.readings.values[HYDRA__V1__WEIGHT__PARAMETER__FLOPS] /
                    scale->lowest.values[HYDRA__V1__WEIGHT__PARAMETER__FLOPS];
    return isfinite(factor) ? factor : 0;
}

void standings_regrade(manager *manager) {
    scale scale = scale_empty();
    for (size_t i = 0; i < manager->node_count; i++) {
        if (manager->nodes[i]->standing.is_graded && !manager->nodes[i]->guest.job) {
            scale_include(&scale, &manager->nodes[i]->standing.readings);
        }
    }
    for (size_t i = 0; i < manager->node_count; i++) {
        node *node = manager->nodes[i];
        standing *standing = &node->standing;
        standing->grades = (grades){0};
        if (standing->is_graded) {
            node->horsepower = find_horsepower(node, &scale);
            workers_review(node);
            standing->grades = grade(&scale, &standing->readings);
            scheduler_set_grades(manager->dispatch->scheduler, standing->number, &standing->grades);
        }
    }
}
