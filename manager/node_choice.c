/* Turning a request's choice of nodes into the nodes. */
#include "manager/node_choice.h"

#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "manager/jobs.h"

static bool is_users_guest(const node *node) {
    const job *job = node->guest.job != 0 ? jobs_find(node->manager, node->guest.job) : NULL;
    return node->guest.job != 0 && !(job && job->record.is_by_administrator);
}

static bool add_every_node(const manager *manager, hydra_nodeset *names, hydra_status *status) {
    name_list list = {0};
    for (size_t i = 0; i < manager->node_count; i++) {
        /* What is sent to a guest is in the hands of its owner. */
        if (node_is_member(manager->nodes[i]) && !is_users_guest(manager->nodes[i])) {
            name_list_add(&list, manager->nodes[i]->name);
        }
    }
    char *all = name_list_fold(&list);
    bool ok = hydra_nodeset_add(names, all, status);
    free(all);
    return ok;
}

hydra_nodeset *choose_names(const manager *manager, const Hydra__V1__NodeChoice *choice,
                            hydra_status *status) {
    hydra_nodeset *names = must(hydra_nodeset_create());
    bool ok = !choice || ((!choice->all || add_every_node(manager, names, status)) &&
                          hydra_nodeset_add(names, choice->nodes, status) &&
                          hydra_nodeset_remove(names, choice->exclude, status));
    if (ok && hydra_nodeset_count(names) > 0) {
        return names;
    }
    if (ok) {
        hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                         "that chooses no node; see \"hydractl nodes\"");
    }
    hydra_nodeset_destroy(names);
    return NULL;
}

static int compare_name(const void *name, const void *item) {
    return hy_name_compare(name, (*(node *const *)item)->name);
}

node **nodes_named(const manager *manager, const hydra_nodeset *names) {
    size_t count;
    node **sorted = nodes_by_name(manager, &count);
    node **named = allocate(hydra_nodeset_count(names), sizeof(node *));
    for (size_t i = 0; i < hydra_nodeset_count(names); i++) {
        node **found =
            bsearch(hydra_nodeset_name(names, i), sorted, count, sizeof(node *), compare_name);
        named[i] = found ? *found : NULL;
    }
    free(sorted);
    return named;
}

node **choose_nodes(const manager *manager, const Hydra__V1__NodeChoice *choice, size_t *count,
                    hydra_status *status) {
    hydra_nodeset *names = choose_names(manager, choice, status);
    if (!names) {
        return NULL;
    }
    node **nodes = nodes_named(manager, names);
    *count = hydra_nodeset_count(names);
    name_list unknown = {0};
    for (size_t i = 0; i < *count; i++) {
        if (!nodes[i]) {
            name_list_add(&unknown, hydra_nodeset_name(names, i));
        }
    }
    if (unknown.count > 0) {
        char *folded = name_list_fold(&unknown);
        hydra_status_set(status, HYDRA_NOT_FOUND,
                         "%.200s: no such node, so nothing was changed; see \"hydractl nodes\"",
                         folded);
        free(folded);
        free(nodes);
        nodes = NULL;
    }
    hydra_nodeset_destroy(names);
    return nodes;
}
