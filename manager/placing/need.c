/* What a job needs of a node. */
#include "manager/placing/need.h"

#include <search.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/batch/pools.h"
#include "manager/gangs/room.h"
#include "manager/nodes.h"
#include "manager/placing/dispatch.h"
#include "manager/placing/rules.h"
#include "manager/placing/shares.h"
#include "manager/reserving/reservations.h"
#include "manager/scheduler/requirements.h"

/* Above any that a job can have, so that nothing claims what is reserved. */
#define RESERVED_PRIORITY 10000

/* A mean time keeps only its first bits, so that a job seldom changes lanes. */
#define MEAN_TIME_BITS 4

/* ---- Time ---- */

/* A guest can be moved, so it needs none. */
static int64_t expected_run_ms(const job *job) {
    const job_record *record = &job->record;
    if (job->spec->image || job->spec->process->timeout_ms > 0) {
        return job->spec->image ? 0 : job->spec->process->timeout_ms;
    }
    if (pools_count(job->manager) == 0 || record->finished_count == 0 || job->run) {
        return 0;
    }
    int64_t seconds = record->total_wall_ms / record->finished_count / MS_PER_SECOND;
    int dropped_bits = 0;
    while (seconds >> dropped_bits >> MEAN_TIME_BITS > 0) {
        dropped_bits++;
    }
    return (seconds >> dropped_bits << dropped_bits) * MS_PER_SECOND;
}

static bool has_time(const need *need, const node *node, hydra_status *why) {
    if (node->ends_ms == 0) {
        return true;
    }
    int64_t now_ms = wall_clock_ms();
    if (now_ms >= node_closing_ms(node)) {
        return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "is near its allocation's end");
    }
    return now_ms + need->run_ms <= node->ends_ms ||
           hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "has %d s left, and a task %s %.0f s",
                            (int)((node->ends_ms - now_ms) / MS_PER_SECOND),
                            need->time_limit_ms > 0 ? "may take" : "takes about",
                            (double)need->run_ms / MS_PER_SECOND);
}

/* ---- Nodes ---- */

static bool is_chosen(const need *need, const node *node, hydra_status *why) {
    if (need->requirements->nodes[0] && !hydra_nodeset_contains(need->chosen_nodes, node->name)) {
        return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "is not among the job's nodes");
    }
    if (need->reservation && !reservation_slice(need->reservation, node)) {
        return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "is not in the job's reservation");
    }
    return !hydra_nodeset_contains(need->excluded_nodes, node->name) ||
           hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "is excluded by the job");
}

static bool can_contain(const need *need, const node *node, hydra_status *why) {
    const Hydra__V1__Report *report = node->report;
    if (node->guest.job != 0) {
        return node->guest.owner == need->owner ||
               hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "is another user's guest");
    }
    return !need->is_sandboxed || report->can_sandbox ||
           hydra_status_set(why, HYDRA_FAILED_PRECONDITION,
                            "has no sandbox, so it takes only administrators' tasks%s%s",
                            report->sandbox_problem[0] ? ": " : "", report->sandbox_problem);
}

/* The client's own machine is a last resort, so it need only be able to run the program. */
static bool has_traits(const need *need, const node *node, hydra_status *why) {
    const Hydra__V1__Requirements *given = need->requirements;
    if (!node->report) {
        return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "has never been up");
    }
    return (node->only_job != 0 ||
            (is_chosen(need, node, why) && can_contain(need, node, why) &&
             report_has_labels(node->report, given->labels, given->n_labels, why) &&
             rules_admit(need->manager->rules, need->job_class, node, why))) &&
           report_has_system(node->report, given, why);
}

static bool admits(size_t number, const void *context) {
    const need *need = context;
    const node *node = need->manager->dispatch->nodes[number];
    return has_traits(need, node, NULL) && (!need->sole_user || job_suits(need->sole_user, node));
}

static void narrow(size_t number, const void *context, capacity *capacity) {
    const need *need = context;
    const node *node = need->manager->dispatch->nodes[number];
    if (node->allocation_id == 0) {
        reservations_narrow(node, need->reservation, need->time_limit_ms, capacity);
    } else if (!has_time(need, node, NULL)) {
        capacity->total = capacity->free = (resources){0};
    }
}

static bool are_alike(size_t number, size_t other, const void *context) {
    node *const *nodes = ((const need *)context)->manager->dispatch->nodes;
    return nodes_may_share_gang(nodes[number], nodes[other]);
}

capacity need_view(job *job, const node *node) {
    if (!job->need) {
        need_refresh(job);
    }
    capacity view = standing_usable(node);
    if (view.is_reserved) {
        narrow(node->standing.number, job->need, &view);
    }
    return view;
}

static bool fits_reservation(const job *job, const node *node, hydra_status *why) {
    const slice *slice = reservation_slice(job->reservation, node);
    return !slice || slice->cpus >= job->demand.cpus ||
           hydra_status_set(why, HYDRA_FAILED_PRECONDITION,
                            "gives the reservation %d of its CPUs, and a task needs %d",
                            (int)slice->cpus, (int)job->demand.cpus);
}

bool need_is_met_by(job *job, const node *node, hydra_status *why) {
    if (!job->need) {
        need_refresh(job);
    }
    if (node->only_job != 0 && node->only_job != job->record.id) {
        return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "serves only its own job");
    }
    return has_traits(job->need, node, why) &&
           capacity_could_hold(&node->standing.capacity, &job->demand, why) &&
           fits_reservation(job, node, why) && has_time(job->need, node, why) &&
           (!job_failed_to_build_on(job, node) ||
            hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "could not build the job's unit"));
}

bool need_names(job *job, const node *node) {
    if (!job->need) {
        need_refresh(job);
    }
    return is_chosen(job->need, node, NULL);
}

bool need_can_be_met(job *job) {
    const manager *manager = job->manager;
    for (size_t i = 0; i < manager->node_count; i++) {
        const node *node = manager->nodes[i];
        if (node->channel && !node->is_drained && node->only_job == 0 &&
            node->cpus - standing_withdrawn_cpus(node) >= job->demand.cpus &&
            need_is_met_by(job, node, NULL)) {
            return true;
        }
    }
    return false;
}

/* ---- Sharing ---- */

static int compare_needs(const void *first, const void *second) {
    const need *a = first;
    const need *b = second;
    size_t size = a->encoded_requirements.len;
    const int64_t pairs[][2] = {
        {(intptr_t)a->sole_user, (intptr_t)b->sole_user},
        {(intptr_t)a->share, (intptr_t)b->share},
        {(intptr_t)a->reservation, (intptr_t)b->reservation},
        {a->time_limit_ms, b->time_limit_ms},
        {a->run_ms, b->run_ms},
        {a->is_sandboxed, b->is_sandboxed},
        {a->owner, b->owner},
        {a->gang.rank_count, b->gang.rank_count},
        {a->gang.most_per_node, b->gang.most_per_node},
        {a->gang.is_on_one_node, b->gang.is_on_one_node},
        {a->job_class, b->job_class},
        {(int64_t)size, (int64_t)b->encoded_requirements.len},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (pairs[i][0] != pairs[i][1]) {
            return pairs[i][0] < pairs[i][1] ? -1 : 1;
        }
    }
    int order = memcmp(&a->weights, &b->weights, sizeof a->weights);
    return order != 0 || size == 0
               ? order
               : memcmp(a->encoded_requirements.data, b->encoded_requirements.data, size);
}

static need *create(const need *key, const Hydra__V1__Requirements *requirements) {
    dispatch *dispatch = key->manager->dispatch;
    need *made = allocate(1, sizeof *made);
    *made = *key;
    made->requirements = copy_message(&requirements->base);
    made->chosen_nodes = must(node_set_parse(requirements->nodes, NULL));
    made->excluded_nodes = must(node_set_parse(requirements->exclude, NULL));
    lane_options options = {.demand = demand_of(requirements),
                            .weights = made->weights,
                            .admits = admits,
                            .context = made,
                            .is_fickle = made->sole_user != NULL,
                            .narrow = narrow,
                            .reservation = made->reservation,
                            .gang = {made->gang, are_alike}};
    made->lane = lane_create(made->share->party, &options);
    must(tsearch(made, &dispatch->needs, compare_needs));
    return made;
}

static need *find_or_create(job *job) {
    static const Hydra__V1__Requirements nothing = HYDRA__V1__REQUIREMENTS__INIT;
    const Hydra__V1__JobSpec *spec = job->spec;
    const Hydra__V1__Requirements *given = spec->requirements ? spec->requirements : &nothing;
    const Hydra__V1__Rules *rules = job->manager->rules->message;
    need key = {.manager = job->manager,
                .weights = weights_of(rules->policy, spec->policy),
                .job_class = classify(rules, spec),
                .share = job->share,
                .reservation = job->reservation,
                .time_limit_ms = spec->process->timeout_ms,
                .owner = job->record.owner,
                .gang = gang_shape_of(job),
                .run_ms = expected_run_ms(job),
                .is_sandboxed = !job->record.is_by_administrator,
                .sole_user = job_is_choosy(job) ? job : NULL};
    key.encoded_requirements.data =
        must(hydra_message_encode(&given->base, &key.encoded_requirements.len, NULL));
    need *const *found = tfind(&key, &job->manager->dispatch->needs, compare_needs);
    if (!found) {
        return create(&key, given);
    }
    free(key.encoded_requirements.data);
    return *found;
}

void need_release(job *job) {
    need *need = job->need;
    job->need = NULL;
    scheduler_queue(&job->queue_place, NULL);
    if (need && --need->job_count == 0) {
        tdelete(need, &need->manager->dispatch->needs, compare_needs);
        lane_destroy(need->lane);
        hydra_nodeset_destroy(need->chosen_nodes);
        hydra_nodeset_destroy(need->excluded_nodes);
        hydra_message_free(need->requirements);
        free(need->encoded_requirements.data);
        free(need);
    }
}

/* Only an administrator's priority goes past other parties' jobs. */
static void set_priority(job *job) {
    scheduler_job *place = &job->queue_place;
    place->preference = job->spec->priority;
    place->priority = job->record.is_by_administrator ? job->spec->priority : 0;
    place->priority = job->reservation ? RESERVED_PRIORITY : place->priority;
}

void need_refresh(job *job) {
    if (!job->need || job_is_choosy(job) != (job->need->sole_user != NULL) ||
        job->need->run_ms != expected_run_ms(job)) {
        need_release(job);
        job->need = find_or_create(job);
        job->need->job_count++;
        set_priority(job);
    }
    job->queue_place.running_cpus = job->running_count * job->demand.cpus;
    scheduler_queue(&job->queue_place, job_count_startable(job) > 0 ? job->need->lane : NULL);
}
