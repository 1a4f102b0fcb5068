/* The cluster's nodes. */
#include "manager/nodes.h"

#include <stdio.h>
#include <string.h>

#include "cluster/name.h"
#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/report.h"
#include "cluster/program/text.h"
#include "manager/batch/pools.h"
#include "manager/guests/clusters.h"
#include "manager/jobs.h"
#include "manager/workers.h"

/* ---- The list ---- */

static int compare_id(const void *id, const void *item) {
    int64_t wanted = *(const int64_t *)id;
    const node *node = *(struct node *const *)item;
    return (wanted > node->id) - (wanted < node->id);
}

static node *find_even_if_removed(const manager *manager, int64_t id) {
    node **found = manager->node_count == 0 ? NULL
                                            : bsearch(&id, manager->nodes, manager->node_count,
                                                      sizeof(node *), compare_id);
    return found ? *found : NULL;
}

node *nodes_find(const manager *manager, int64_t id) {
    node *node = find_even_if_removed(manager, id);
    return node && !node->removed ? node : NULL;
}

node *nodes_find_member(const manager *manager, const char *name) {
    for (size_t i = 0; i < manager->node_count; i++) {
        if (node_is_member(manager->nodes[i]) && !strcmp(manager->nodes[i]->name, name)) {
            return manager->nodes[i];
        }
    }
    return NULL;
}

static void free_parts(node *node) {
    history_free(&node->history);
    lease_free(&node->lease);
    hydra_message_free(node->report);
}

static bool is_transient(const node *node) {
    return node->allocation_id != 0 || node->guest.job != 0 || node->only_job != 0;
}

static bool is_spent(const node *node, int64_t now_ms) {
    return node->removed && is_transient(node) && now_ms - node->removed_ms >= NODE_REST_MS &&
           LIST_EMPTY(&node->lease.attempts) && LIST_EMPTY(&node->workers) &&
           !node->standing.is_noted;
}

/* Takes one out of the list, or returns NULL. A client's machine has no place in the scheduler. */
static node *take_spent(manager *manager, bool is_clients) {
    int64_t now_ms = monotonic_ms();
    for (size_t i = 0; i < manager->node_count; i++) {
        node *spent = manager->nodes[i];
        if (is_spent(spent, now_ms) && (spent->only_job != 0) == is_clients) {
            memmove(manager->nodes + i, manager->nodes + i + 1,
                    (--manager->node_count - i) * sizeof spent);
            manager->removed_node_count--;
            free_parts(spent);
            return spent;
        }
    }
    return NULL;
}

node *nodes_add(manager *manager, const credential *credential) {
    node *node = find_even_if_removed(manager, credential->id);
    if (node) {
        return node;
    }
    struct node added = {
        .manager = manager, .id = credential->id, .allocation_id = credential->allocation};
    memcpy(added.name, credential->name, sizeof added.name);
    if (credential->job != 0) {
        virtual_clusters_recognise(&added, credential->job);
    }
    struct node *spent = is_transient(&added) ? take_spent(manager, added.only_job != 0) : NULL;
    added.standing.number = spent ? spent->standing.number : 0;
    node = spent ? spent : allocate(1, sizeof *node);
    *node = added;

    manager->nodes = grow(manager->nodes, manager->node_count, sizeof node);
    size_t place = manager->node_count++;
    for (; place > 0 && manager->nodes[place - 1]->id > node->id; place--) {
        manager->nodes[place] = manager->nodes[place - 1];
    }
    manager->nodes[place] = node;
    if (!spent) {
        standing_start(node);
    }
    return node;
}

static void take_drain(node *node, const Hydra__V1__Node *saved) {
    node->is_drained = saved && saved->drained;
    snprintf(node->drain_reason, sizeof node->drain_reason, "%s", saved ? saved->drain_reason : "");
    dispatch_note_node(node);
}

void node_recall_drain(node *node) {
    Hydra__V1__Node *saved = store_get_node(node->manager->store, node->id, NULL);
    take_drain(node, saved);
    hydra_message_free(saved);
}

static void recall(node *node) {
    Hydra__V1__Node *saved = store_get_node(node->manager->store, node->id, NULL);
    if (!saved) {
        return;
    }
    escape_text(saved->address, node->address, sizeof node->address);
    escape_text(saved->version, node->version, sizeof node->version);
    node->cpus = saved->cpus;
    node->report = saved->report ? copy_message(&saved->report->base) : NULL;
    node->reported_ms = saved->reported_ms;
    take_drain(node, saved);
    hydra_message_free(saved);
}

bool nodes_load(manager *manager, hydra_status *status) {
    credential credential = {0};
    while (store_next_credential(manager->store, credential.id, &credential, status)) {
        if (credential.kind == HYDRA__V1__CREDENTIAL__KIND__CERTIFICATE) {
            recall(nodes_add(manager, &credential));
        }
    }
    return status->code == HYDRA_NOT_FOUND;
}

void nodes_free(manager *manager) {
    for (size_t i = 0; i < manager->node_count; i++) {
        free_parts(manager->nodes[i]);
        free(manager->nodes[i]);
    }
    free(manager->nodes);
}

static int compare_names(const void *a, const void *b) {
    return hy_name_compare((*(node *const *)a)->name, (*(node *const *)b)->name);
}

node **nodes_by_name(const manager *manager, size_t *count) {
    node **sorted = allocate(manager->node_count, sizeof(node *));
    *count = 0;
    for (size_t i = 0; i < manager->node_count; i++) {
        if (node_is_member(manager->nodes[i])) {
            sorted[(*count)++] = manager->nodes[i];
        }
    }
    qsort(sorted, *count, sizeof(node *), compare_names);
    return sorted;
}

void nodes_detach_all(manager *manager, const char *reason) {
    for (size_t i = 0; i < manager->node_count; i++) {
        node_detach(manager->nodes[i], reason);
    }
}

/* ---- One node ---- */

bool node_is_member(const node *node) {
    return !node->removed && node->only_job == 0;
}

int64_t node_closing_ms(const node *node) {
    return node->ends_ms == 0 ? 0 : node->ends_ms - node->closing_stretch_ms;
}

Hydra__V1__Node node_describe(node *node) {
    Hydra__V1__Node description = HYDRA__V1__NODE__INIT;
    description.id = node->id;
    description.name = node->name;
    description.state = node->channel ? HYDRA__V1__NODE__STATE__UP : HYDRA__V1__NODE__STATE__DOWN;
    description.address = node->address;
    description.cpus = node->cpus;
    description.busy_cpus = node->channel ? node->busy_cpus : 0;
    description.version = node->version;
    description.pool = node->pool;
    description.report = node->report;
    description.reported_ms = node->reported_ms;
    description.drained = node->is_drained;
    description.drain_reason = node->drain_reason;
    description.problem = node->problem;
    description.ends_ms = node->ends_ms;
    description.guest_of_job = node->guest.job;
    description.horsepower = node->channel ? node->horsepower : 0;
    return description;
}

static void save(node *node) {
    Hydra__V1__Node description = node_describe(node);
    store_save_nodes(node->manager->store, &description, 1, NULL, NULL);
}

static void add_to_history(node *node) {
    if (node->channel) {
        gauges gauges = gauges_read(node);
        history_add(&node->history, node->reported_ms, &gauges);
    }
}

bool node_is_emptying(const node *node) {
    return node->is_drained || (node->report && node->report->is_restarting);
}

bool node_set_report(node *node, const Hydra__V1__Report *report, hydra_status *status) {
    if (!report_check(report, status)) {
        return false;
    }
    bool was_emptying = node_is_emptying(node);
    standing_on_report(node, report);
    hydra_message_free(node->report);
    node->report = copy_message(&report->base);
    node->reported_ms = wall_clock_ms();
    if (was_emptying != node_is_emptying(node)) {
        dispatch_note_node(node);
    }
    add_to_history(node);
    workers_review(node);
    if (node->allocation) {
        borrowed_on_report(node);
    }
    return true;
}

void node_detach(node *node, const char *reason) {
    if (!node->attachment) {
        return;
    }
    log_info("%s is down: %s", node->name, reason);
    hydra_call *call = node->attachment->base;
    hydra_channel *channel = node->channel;
    node->attachment = NULL;
    node->channel = NULL;
    hydra_call_fail(call, HYDRA_UNAVAILABLE, "%s", reason);
    hydra_channel_destroy(channel);
    lease_on_detach(node);
    save(node);
}

void node_remove(node *node) {
    if (node->allocation) {
        borrowed_on_remove(node);
    }
    node->removed = true;
    node->removed_ms = monotonic_ms();
    node->manager->removed_node_count++;
    node_detach(node, "its certificate was revoked");
    lease_on_remove(node);
    history_free(&node->history);
}

static void on_attachment_cancelled(hydra_v1_management_attach_call *call,
                                    const hydra_status *reason, void *context) {
    node *node = context;
    if (node->attachment != call) {
        return;
    }
    if (reason->code != HYDRA_CANCELLED) {
        node_detach(node, reason->message);
    } else {
        node_detach(node, node->report->is_restarting ? "it is restarting" : "it has stopped");
    }
}

static bool check_attach(const node *node, const Hydra__V1__AttachRequest *request,
                         const char *instance, hydra_status *status) {
    if (node->manager->stopping) {
        return hydra_status_set(status, HYDRA_UNAVAILABLE, "the manager is stopping");
    }
    if (request->cpus < 0 || request->cpus > NODE_MAX_CPUS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "cpus must be from 0 to %d",
                                NODE_MAX_CPUS);
    }
    if (request->n_attempts > MOST_HELD_ATTEMPTS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a node may hold at most %d attempts", MOST_HELD_ATTEMPTS);
    }
    if (node->attachment && strcmp(node->instance, instance)) {
        return hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                                "%s is already attached from %s; if this machine's state was "
                                "copied from there, start it with another --name and a token",
                                node->name, node->address);
    }
    return true;
}

bool node_attach(node *node, hydra_v1_management_attach_call *call,
                 const Hydra__V1__AttachRequest *request, hydra_status *status) {
    char instance[NODE_TEXT_SIZE];
    escape_text(request->instance, instance, sizeof instance);
    if (!check_attach(node, request, instance, status) ||
        !node_set_report(node, request->report, status)) {
        return false;
    }
    hydra_channel *channel = hydra_channel_open_reverse(call->base, status);
    if (!channel) {
        return false;
    }
    node_detach(node, "it has connected again");
    node->attachment = call;
    node->channel = channel;
    node->session++;
    node->cpus =
        node->guest.job && node->guest.cpus < request->cpus ? node->guest.cpus : request->cpus;
    if (node->allocation) {
        borrowed_on_attach(node, request->time_left_ms);
    }
    lease_on_attach(node, request, strcmp(node->instance, instance) == 0);
    memcpy(node->instance, instance, sizeof instance);
    escape_text(request->version, node->version, sizeof node->version);
    escape_text(hydra_call_peer(call->base)->address, node->address, sizeof node->address);
    log_info("%s is up, from %s, with %d CPU%s", node->name, node->address, node->cpus,
             node->cpus == 1 ? "" : "s");
    add_to_history(node);
    save(node);

    hydra_v1_management_attach_listen(
        call, &(hydra_v1_management_attach_events){.cancelled = on_attachment_cancelled}, node);
    Hydra__V1__AttachEvent welcome = HYDRA__V1__ATTACH_EVENT__INIT;
    welcome.node_id = node->id;
    welcome.report_interval_ms = node->manager->report_interval_ms;
    if (hydra_v1_management_attach_send(call, &welcome) != HYDRA_SENT) {
        node_detach(node, "it cannot be reached");
    }
    return true;
}
