/* The Monitoring service. */
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydra/v1/node.hydra.h"
#include "manager/access.h"
#include "manager/addresses.h"
#include "manager/jobs.h"
#include "manager/nodes.h"
#include "manager/services/services.h"

#define REFRESH_TIMEOUT_MS 3000

/* `bound` may be NULL. */
static void first_address(const char *bound, char address[TOKEN_ADDRESSES_SIZE]) {
    address[0] = '\0';
    if (bound) {
        addresses_for_others(bound, address);
        address[strcspn(address, ",")] = '\0';
    }
}

static int compare_reasons(const void *a, const void *b) {
    return strcmp((*(node *const *)a)->drain_reason, (*(node *const *)b)->drain_reason);
}

static void list_drains(const manager *manager, message_list *drains) {
    node **drained = allocate(manager->node_count, sizeof(node *));
    size_t count = 0;
    for (size_t i = 0; i < manager->node_count; i++) {
        if (manager->nodes[i]->is_drained && !manager->nodes[i]->removed) {
            drained[count++] = manager->nodes[i];
        }
    }
    qsort(drained, count, sizeof(node *), compare_reasons);
    name_list names = {0};
    for (size_t i = 0; i < count; i++) {
        name_list_add(&names, drained[i]->name);
        if (i + 1 == count || compare_reasons(&drained[i], &drained[i + 1]) != 0) {
            Hydra__V1__Drain drain = HYDRA__V1__DRAIN__INIT;
            drain.nodes = name_list_fold(&names);
            drain.reason = drained[i]->drain_reason;
            message_list_add_copy(drains, &drain.base);
            free(drain.nodes);
        }
    }
    free(drained);
}

/* A node set, for free(). */
static char *list_restarting(const manager *manager) {
    name_list names = {0};
    for (size_t i = 0; i < manager->node_count; i++) {
        const node *node = manager->nodes[i];
        if (node->channel && node_is_member(node) && node->report && node->report->is_restarting) {
            name_list_add(&names, node->name);
        }
    }
    return name_list_fold(&names);
}

static void get_status(hydra_v1_monitoring_get_status_call *call,
                       const Hydra__V1__GetStatusRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    char address[TOKEN_ADDRESSES_SIZE];
    char http_address[TOKEN_ADDRESSES_SIZE];
    first_address(hydra_server_address(manager->server), address);
    first_address(hydra_server_http_address(manager->server), http_address);

    Hydra__V1__ClusterStatus reply = HYDRA__V1__CLUSTER_STATUS__INIT;
    reply.cluster_id = manager->authority.cluster_id;
    reply.version = HYDRA_VERSION;
    reply.address = address;
    reply.http_address = http_address;
    reply.advertises = manager->advertises;
    for (size_t i = 0; i < manager->node_count; i++) {
        const node *node = manager->nodes[i];
        if (node->channel && node_is_member(node)) {
            reply.nodes_up++;
            reply.cpus += node->cpus;
            reply.busy_cpus += node->busy_cpus;
        } else if (node_is_member(node)) {
            reply.nodes_down++;
        }
    }
    for (size_t i = 0; i < manager->job_count; i++) {
        const job *job = manager->jobs[i];
        int64_t waiting = job->record.task_count - job->record.finished_count - job->started_count;
        reply.waiting_tasks += waiting > 0 ? waiting : 0;
    }
    hydra_status problem;
    reply.problem = manager_has_problem(manager, &problem) ? problem.message : "";
    reply.active_jobs = (int32_t)manager->job_count;
    message_list drains = {0};
    list_drains(manager, &drains);
    reply.drains = (Hydra__V1__Drain **)drains.items;
    reply.n_drains = drains.count;
    reply.restarting_nodes = list_restarting(manager);
    hydra_v1_monitoring_get_status_reply(call, &reply);
    free(reply.restarting_nodes);
    message_list_free(&drains);
}

/* A ListNodes call, which may wait for new reports. */
typedef struct listing {
    manager *manager;
    hydra_v1_monitoring_list_nodes_call *call;
    hydra_nodeset *names; /* empty for all */
    size_t awaited_count;
} listing;

static bool is_listed(const listing *listing, const node *node) {
    return hydra_nodeset_count(listing->names) == 0 ||
           hydra_nodeset_contains(listing->names, node->name);
}

static void reply_with_nodes(const listing *listing) {
    size_t count;
    node **nodes = nodes_by_name(listing->manager, &count);
    Hydra__V1__Node *descriptions = allocate(count, sizeof *descriptions);
    Hydra__V1__ListNodesResponse reply = HYDRA__V1__LIST_NODES_RESPONSE__INIT;
    reply.nodes = allocate(count, sizeof *reply.nodes);
    for (size_t i = 0; i < count; i++) {
        if (is_listed(listing, nodes[i])) {
            descriptions[i] = node_describe(nodes[i]);
            reply.nodes[reply.n_nodes++] = &descriptions[i];
        }
    }
    hydra_v1_monitoring_list_nodes_reply(listing->call, &reply);
    free(reply.nodes);
    free(descriptions);
    free(nodes);
}

typedef struct report_request {
    listing *listing;
    node *node;
} report_request;

static void stop_awaiting_one(listing *listing) {
    if (--listing->awaited_count == 0) {
        reply_with_nodes(listing);
        hydra_nodeset_destroy(listing->names);
        free(listing);
    }
}

static void on_report(const Hydra__V1__Report *report, const hydra_status *status, void *context) {
    (void)status; /* a node that does not answer keeps its last report */
    report_request *request = context;
    if (report) {
        node_set_report(request->node, report, NULL);
    }
    stop_awaiting_one(request->listing);
    free(request);
}

static void ask_for_report(listing *listing, node *node) {
    report_request *request = allocate(1, sizeof *request);
    *request = (report_request){listing, node};
    Hydra__V1__GetReportRequest message = HYDRA__V1__GET_REPORT_REQUEST__INIT;
    hydra_call_options options = {.timeout_ms = REFRESH_TIMEOUT_MS};
    if (hydra_v1_node_monitoring_get_report_async(node->channel, &message, &options, on_report,
                                                  request, NULL)) {
        listing->awaited_count++;
    } else {
        free(request);
    }
}

static void list_nodes(hydra_v1_monitoring_list_nodes_call *call,
                       const Hydra__V1__ListNodesRequest *request, void *state) {
    manager *manager = state;
    hydra_nodeset *names = must(hydra_nodeset_create());
    hydra_status status;
    if (!hydra_nodeset_add(names, request->nodes, &status)) {
        hydra_nodeset_destroy(names);
        fail_call(call->base, &status);
        return;
    }
    listing *listing = allocate(1, sizeof *listing);
    *listing = (struct listing){manager, call, names, .awaited_count = 1};
    for (size_t i = 0; request->refresh && i < manager->node_count; i++) {
        if (manager->nodes[i]->channel && is_listed(listing, manager->nodes[i])) {
            ask_for_report(listing, manager->nodes[i]);
        }
    }
    stop_awaiting_one(listing);
}

static void get_history(hydra_v1_monitoring_get_history_call *call,
                        const Hydra__V1__GetHistoryRequest *request, void *state) {
    const node *node = nodes_find_member(state, request->node);
    if (!node) {
        hydra_call_fail(call->base, HYDRA_NOT_FOUND,
                        "%s: no such node; \"hydractl nodes\" lists them", request->node);
        return;
    }
    Hydra__V1__History *reply =
        history_describe(&node->history, request->whole_day, wall_clock_ms());
    hydra_v1_monitoring_get_history_reply(call, reply);
    hydra_message_free(reply);
}

static void send_report(hydra_v1_monitoring_send_report_call *call, const Hydra__V1__Report *report,
                        void *state) {
    node *node = nodes_find(state, access_caller(call->base));
    hydra_status status;
    if (node && !node_set_report(node, report, &status)) {
        fail_call(call->base, &status);
        return;
    }
    Hydra__V1__SendReportResponse reply = HYDRA__V1__SEND_REPORT_RESPONSE__INIT;
    hydra_v1_monitoring_send_report_reply(call, &reply);
}

void monitoring_serve(manager *manager) {
    static const hydra_v1_monitoring_handlers handlers = {
        .get_status = get_status,
        .list_nodes = list_nodes,
        .get_history = get_history,
        .send_report = send_report,
    };
    hydra_v1_monitoring_serve(manager->server, &handlers, manager);
}
