/* The cluster's rules for placement. */
#include "manager/placing/rules.h"

#include <string.h>

#include "cluster/program/memory.h"
#include "manager/nodes.h"
#include "manager/placing/dispatch.h"
#include "manager/scheduler/requirements.h"

#define GIB (1LL << 30)

/* Each starts below a common size, since a machine reports a little less memory than it has. */
static Hydra__V1__Rules *make_default(void) {
    static const struct {
        char *name;
        int64_t least_bytes;
    } usual[] = {{"low", 0}, {"moderate", 6 * GIB}, {"high", 24 * GIB}, {"very-high", 96 * GIB}};
    Hydra__V1__Subgroup subgroups[COUNT_OF(usual)];
    Hydra__V1__Subgroup *list[COUNT_OF(usual)];
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        list[i] = &subgroups[i];
        hydra__v1__subgroup__init(list[i]);
        list[i]->name = usual[i].name;
        list[i]->least_memory_bytes = usual[i].least_bytes;
    }
    Hydra__V1__Policy policy = HYDRA__V1__POLICY__INIT;
    policy.profile = HYDRA__V1__POLICY__PROFILE__BALANCED;
    Hydra__V1__Rules made = HYDRA__V1__RULES__INIT;
    made.policy = &policy;
    made.subgroups = list;
    made.n_subgroups = COUNT_OF(list);
    return copy_message(&made.base);
}

void rules_destroy(rules *rules) {
    if (!rules) {
        return;
    }
    for (size_t i = 0; i < rules->message->n_classes; i++) {
        hydra_nodeset_destroy(rules->class_nodes[i]);
    }
    free(rules->class_nodes);
    hydra_message_free(rules->message);
    free(rules);
}

bool rules_load(manager *manager, hydra_status *status) {
    Hydra__V1__Rules *message = store_get_rules(manager->store, status);
    if (!message && status->code != HYDRA_NOT_FOUND) {
        return false;
    }
    rules *loaded = allocate(1, sizeof *loaded);
    loaded->message = message ? message : make_default();
    loaded->class_nodes = allocate(loaded->message->n_classes, sizeof(hydra_nodeset *));
    for (size_t i = 0; i < loaded->message->n_classes; i++) {
        loaded->class_nodes[i] = must(node_set_parse(loaded->message->classes[i]->nodes, NULL));
    }
    dispatch_start_afresh(manager);
    rules_destroy(manager->rules);
    manager->rules = loaded;
    return true;
}

static bool is_in_class(const rules *rules, size_t index, const node *node) {
    const Hydra__V1__JobClass *job_class = rules->message->classes[index];
    const Hydra__V1__Subgroup *subgroup = find_subgroup(rules->message, job_class->subgroup);
    return (!job_class->nodes[0] ||
            hydra_nodeset_contains(rules->class_nodes[index], node->name)) &&
           report_has_labels(node->report, job_class->labels, job_class->n_labels, NULL) &&
           (!subgroup ||
            node->standing.capacity.total.memory_bytes >= subgroup->least_memory_bytes);
}

static bool pool_serves(const Hydra__V1__PoolSettings *pool, const char *job_class) {
    for (size_t i = 0; i < pool->n_classes; i++) {
        if (!strcmp(pool->classes[i], job_class)) {
            return true;
        }
    }
    return false;
}

bool rules_admit(const rules *rules, int job_class, const node *node, hydra_status *why) {
    Hydra__V1__JobClass *const *classes = rules->message->classes;
    const Hydra__V1__PoolSettings *pool = node->pool_settings;
    if (pool && pool->n_classes > 0) {
        return (job_class != NO_CLASS && pool_serves(pool, classes[job_class]->name)) ||
               hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "is kept for its pool's classes");
    }
    if (job_class != NO_CLASS) {
        return is_in_class(rules, (size_t)job_class, node) ||
               hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "is not a node of class %s",
                                classes[job_class]->name);
    }
    for (size_t i = 0; i < rules->message->n_classes; i++) {
        if (classes[i]->exclusive && is_in_class(rules, i, node)) {
            return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "is kept for class %s",
                                    classes[i]->name);
        }
    }
    return true;
}

void rules_remember(manager *manager, int job_class, bool has_succeeded) {
    Hydra__V1__JobClass *remembered = manager->rules->message->classes[job_class];
    remembered->ended_jobs++;
    remembered->succeeded_jobs += has_succeeded;
    store_add_class_history(manager->store, remembered->name, has_succeeded);
}
