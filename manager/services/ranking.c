/* Placement.RankNodes and ExplainJob: the scheduler's view of each node, for people. */
#include <inttypes.h>

#include "cluster/program/memory.h"
#include "manager/batch/pools.h"
#include "manager/jobs.h"
#include "manager/nodes.h"
#include "manager/placing/need.h"
#include "manager/placing/rules.h"
#include "manager/reserving/reservations.h"
#include "manager/scheduler/requirements.h"
#include "manager/services/services.h"

/* ---- Why not this node ---- */

static bool is_in_service(const node *node, hydra_status *why) {
    if (!node->channel || node->is_drained) {
        return hydra_status_set(why, HYDRA_UNAVAILABLE, node->channel ? "is drained" : "is down");
    }
    if (node_is_emptying(node)) {
        return hydra_status_set(why, HYDRA_UNAVAILABLE, "is finishing its work, to restart");
    }
    return lease_takes_tasks(node) ||
           hydra_status_set(why, HYDRA_UNAVAILABLE, "takes no task just now%s%s",
                            node->problem[0] ? ": " : "", node->problem);
}

static bool is_clear_of_reservations(const job *job, const node *node, capacity usable,
                                     hydra_status *why) {
    if (usable.is_reserved) {
        reservations_narrow(node, job->reservation, job->spec->process->timeout_ms, &usable);
    }
    return capacity_has_room(&usable, &job->demand, NULL) ||
           hydra_status_set(why, HYDRA_UNAVAILABLE, "%s",
                            job->reservation
                                ? "has no more room in the reservation"
                                : "is reserved: a task needs a --time-limit that ends before that");
}

static bool has_room(const job *job, const node *node, hydra_status *why) {
    capacity usable = standing_usable(node);
    int withdrawn = standing_withdrawn_cpus(node);
    if (!capacity_has_room(&usable, &job->demand, why)) {
        return withdrawn > 0 && hydra_status_set(why, why->code, "%s; its owner has taken %d back",
                                                 why->message, withdrawn);
    }
    if (!is_clear_of_reservations(job, node, usable, why)) {
        return false;
    }
    if (!job_suits(job, node)) {
        return hydra_status_set(why, HYDRA_UNAVAILABLE,
                                "runs a task that, like this job's next, has lost nodes");
    }
    const scheduler_job *claimant = scheduler_claimant(job->manager->dispatch->scheduler,
                                                       node->standing.number, job->need->lane);
    return !claimant || hydra_status_set(why, HYDRA_UNAVAILABLE, "is making room for job %" PRId64,
                                         claimant->id);
}

static bool could_hold_gang(const job *job, const node *node, hydra_status *why) {
    const gang_shape *shape = &job->need->gang;
    const capacity *capacity = &node->standing.capacity;
    return !shape->is_on_one_node ||
           count_seats(&job->demand, shape, capacity, &capacity->total) > 0 ||
           hydra_status_set(why, HYDRA_FAILED_PRECONDITION,
                            "cannot take all %d ranks, and a sandbox has no network",
                            shape->rank_count);
}

/* ---- One node ---- */

/* For hydra_message_free(). `job` may be NULL. */
static Hydra__V1__Standing *describe(node *node, const weights *weights, job *job) {
    const standing *standing = &node->standing;
    Hydra__V1__Standing made = HYDRA__V1__STANDING__INIT;
    made.node = node->name;

    Hydra__V1__Grade grades[PARAMETER_END];
    made.grades = (Hydra__V1__Grade *[PARAMETER_END]){0};
    for (int i = FIRST_PARAMETER; i < PARAMETER_END; i++) {
        hydra__v1__grade__init(&grades[i]);
        grades[i].parameter = i;
        grades[i].value = standing->readings.values[i];
        grades[i].points = standing->grades.points[i];
        grades[i].letter = (char *)grade_letter(grades[i].points);
        made.grades[made.n_grades] = &grades[i];
        made.n_grades += grades[i].points > 0;
    }
    if (qos_of(&standing->grades, weights) > 0) {
        hydra__v1__standing__set_qos(&made, qos_of(&standing->grades, weights));
    }
    if (standing->is_graded && node->horsepower > 0) {
        hydra__v1__standing__set_horsepower(&made, node->horsepower);
    }

    const Hydra__V1__Rules *rules = node->manager->rules->message;
    made.n_subgroups = count_subgroups_reached(rules, standing->capacity.total.memory_bytes);
    made.subgroups = allocate(made.n_subgroups, sizeof *made.subgroups);
    for (size_t i = 0; i < made.n_subgroups; i++) {
        made.subgroups[i] = rules->subgroups[i]->name;
    }

    hydra_status why;
    if (job && !(need_is_met_by(job, node, &why) && could_hold_gang(job, node, &why))) {
        made.exclusion = why.message;
    } else if (!is_in_service(node, &why) || (job && !has_room(job, node, &why))) {
        made.delay = why.message;
    }
    Hydra__V1__Standing *copy = copy_message(&made.base);
    free(made.subgroups);
    return copy;
}

/* ---- All of them ---- */

typedef struct candidate {
    Hydra__V1__Standing *standing;
    int64_t free_cpus; /* 0 where they break no tie */
    size_t number;
} candidate;

/* As the scheduler orders them. */
static int compare_candidates(const void *first, const void *second) {
    const candidate *a = first;
    const candidate *b = second;
    if (!a->standing->exclusion[0] != !b->standing->exclusion[0]) {
        return a->standing->exclusion[0] ? 1 : -1;
    }
    if (a->standing->qos != b->standing->qos) {
        return a->standing->qos < b->standing->qos ? 1 : -1;
    }
    if (a->free_cpus != b->free_cpus) {
        return a->free_cpus < b->free_cpus ? 1 : -1;
    }
    return (a->number > b->number) - (a->number < b->number);
}

/* `message` points into the rest. */
typedef struct ranking_view {
    Hydra__V1__Ranking message;
    Hydra__V1__Policy policy;
    Hydra__V1__Weight weights[PARAMETER_END];
    Hydra__V1__Weight *weight_list[PARAMETER_END];
} ranking_view;

static void view_policy(ranking_view *view, Hydra__V1__Policy__Profile profile,
                        const weights *weights) {
    hydra__v1__policy__init(&view->policy);
    view->policy.profile = profile;
    view->policy.weights = view->weight_list;
    for (int i = FIRST_PARAMETER; i < PARAMETER_END && weights->values[i] > 0; i++) {
        hydra__v1__weight__init(&view->weights[i]);
        view->weights[i].parameter = i;
        view->weights[i].weight = weights->values[i];
        view->weight_list[view->policy.n_weights++] = &view->weights[i];
    }
    view->message.policy = &view->policy;
}

static void view_ranking(ranking_view *view, manager *manager, const Hydra__V1__Policy *policy,
                         job *job) {
    dispatch_catch_up(manager);
    const Hydra__V1__Policy *usual = manager->rules->message->policy;
    weights weights = weights_of(usual, policy);
    Hydra__V1__Ranking *ranking = &view->message;
    hydra__v1__ranking__init(ranking);
    view_policy(view, profile_of(usual, policy), &weights);
    node **nodes = nodes_by_name(manager, &ranking->n_nodes);
    bool is_first_free = view->policy.n_weights == 0;
    candidate *candidates = allocate(ranking->n_nodes, sizeof *candidates);
    for (size_t i = 0; i < ranking->n_nodes; i++) {
        candidates[i] = (candidate){describe(nodes[i], &weights, job),
                                    is_first_free ? 0 : standing_usable(nodes[i]).free.cpus,
                                    nodes[i]->standing.number};
    }
    qsort(candidates, ranking->n_nodes, sizeof *candidates, compare_candidates);
    ranking->nodes = allocate(ranking->n_nodes, sizeof(Hydra__V1__Standing *));
    for (size_t i = 0; i < ranking->n_nodes; i++) {
        ranking->nodes[i] = candidates[i].standing;
    }
    free(candidates);
    free(nodes);
}

static void free_ranking(ranking_view *view) {
    for (size_t i = 0; i < view->message.n_nodes; i++) {
        hydra_message_free(view->message.nodes[i]);
    }
    free(view->message.nodes);
}

void handle_rank_nodes(hydra_v1_placement_rank_nodes_call *call,
                       const Hydra__V1__RankNodesRequest *request, void *state) {
    hydra_status status;
    if (!policy_check(request->policy, &status)) {
        fail_call(call->base, &status);
        return;
    }
    ranking_view view;
    view_ranking(&view, state, request->policy, NULL);
    hydra_v1_placement_rank_nodes_reply(call, &view.message);
    free_ranking(&view);
}

/* For hydra_message_free(). */
static Hydra__V1__PoolProspect *describe_pool(job *job, size_t index) {
    hydra_status outlook;
    Hydra__V1__PoolProspect made = HYDRA__V1__POOL_PROSPECT__INIT;
    made.pool = pools_describe(job->manager, index).settings->name;
    made.could_run = pools_foresee(job, index, &outlook);
    made.outlook = outlook.message;
    return copy_message(&made.base);
}

static void explain(hydra_v1_placement_explain_job_call *call, job *job) {
    const Hydra__V1__Rules *rules = job->manager->rules->message;
    need_refresh(job);
    ranking_view view;
    view_ranking(&view, job->manager, job->spec->policy, job);
    Hydra__V1__Explanation reply = HYDRA__V1__EXPLANATION__INIT;
    reply.ranking = &view.message;
    if (job->need->job_class != NO_CLASS) {
        reply.job_class = rules->classes[job->need->job_class]->name;
    }
    size_t reached = count_subgroups_reached(rules, job->demand.memory_bytes);
    if (reached > 0) {
        reply.subgroup = rules->subgroups[reached - 1]->name;
    }
    reply.n_pools = pools_count(job->manager);
    reply.pools = allocate(reply.n_pools, sizeof(Hydra__V1__PoolProspect *));
    for (size_t i = 0; i < reply.n_pools; i++) {
        reply.pools[i] = describe_pool(job, i);
    }
    hydra_v1_placement_explain_job_reply(call, &reply);
    for (size_t i = 0; i < reply.n_pools; i++) {
        hydra_message_free(reply.pools[i]);
    }
    free(reply.pools);
    free_ranking(&view);
}

/* A job that has ended is explained as if it were submitted now, by one that has no tasks. */
static void explain_ended(hydra_v1_placement_explain_job_call *call, manager *manager,
                          const job_record *record) {
    hydra_status status;
    Hydra__V1__JobSpec *spec = store_get_job_spec(manager->store, record->id, &status);
    if (!spec) {
        fail_call(call->base, &status);
        return;
    }
    job *stand_in = job_create(manager,
                               &(job_record){.id = record->id,
                                             .owner = record->owner,
                                             .project = record->project,
                                             .is_by_administrator = record->is_by_administrator},
                               spec, true);
    explain(call, stand_in);
    job_end(stand_in);
}

void handle_explain_job(hydra_v1_placement_explain_job_call *call,
                        const Hydra__V1__ExplainJobRequest *request, void *state) {
    manager *manager = state;
    job_record record;
    if (!accept_visible_job(manager, call->base, request->job_id, &record)) {
        return;
    }
    job *active = jobs_find(manager, record.id);
    if (active) {
        explain(call, active);
    } else {
        explain_ended(call, manager, &record);
    }
}
