/* hydractl status and nodes. */
#include <inttypes.h>

#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/nodes/node_table.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static void print_status(const void *message) {
    const Hydra__V1__ClusterStatus *cluster = message;
    table table = {.column_count = 2};
    table_add_field(&table, "Cluster", "%s", cluster->cluster_id);
    table_add_field(&table, "Manager", "%s, version %s", cluster->address, cluster->version);
    if (cluster->http_address[0]) {
        table_add_field(&table, "Portal", "%s", cluster->http_address);
    }
    table_add_field(&table, "Nodes", "%d up, %d down", cluster->nodes_up, cluster->nodes_down);
    for (size_t i = 0; i < cluster->n_drains; i++) {
        const Hydra__V1__Drain *drain = cluster->drains[i];
        table_add_field(&table, "Drained", "%s%s%s", drain->nodes, drain->reason[0] ? ": " : "",
                        drain->reason);
    }
    if (cluster->restarting_nodes[0]) {
        table_add_field(&table, "Restart", "%s: when the work there is done",
                        cluster->restarting_nodes);
    }
    table_add_field(&table, "CPUs", "%d busy of %d", cluster->busy_cpus, cluster->cpus);
    table_add_field(&table, "Jobs", "%d active, with %" PRId64 " tasks waiting",
                    cluster->active_jobs, cluster->waiting_tasks);
    if (cluster->problem[0]) {
        table_add_field(&table, "Problem", "%s", cluster->problem);
    }
    table_print(&table);
}

static exit_status show_status(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__GetStatusRequest request = HYDRA__V1__GET_STATUS_REQUEST__INIT;
    Hydra__V1__ClusterStatus *reply =
        hydra_v1_monitoring_get_status(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_monitoring_proto, reply, &status, print_status);
}

const command status_command = {
    .name = "status",
    .summary = "Show the cluster's manager, nodes and work in brief",
    .usage = "[--json]",
    .example = "hydractl status",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = show_status,
};

static void print_nodes(const void *message) {
    const Hydra__V1__ListNodesResponse *reply = message;
    if (reply->n_nodes == 0) {
        report_note("the cluster has no nodes now: see \"hydractl token --help\" or \"hydractl "
                    "pool add --help\"");
        return;
    }
    table table = node_table(reply, WITH_SYSTEM);
    table_print(&table);
}

static exit_status show_nodes(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListNodesRequest request = HYDRA__V1__LIST_NODES_REQUEST__INIT;
    request.refresh = flag_given(invocation, "refresh");
    Hydra__V1__ListNodesResponse *reply =
        hydra_v1_monitoring_list_nodes(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_monitoring_proto, reply, &status, print_nodes);
}

const command nodes_command = {
    .name = "nodes",
    .summary = "List the nodes and their latest reports",
    .usage = "[--refresh] [--json]",
    .description =
        "BUSY is the CPUs in use, of those offered. A draining node is finishing its last\n"
        "tasks. By default, nodes report every 10 seconds. \"node info\" shows more.",
    .example = "hydractl nodes --refresh",
    .flags = (const flag[]){{"refresh", 0, NULL, "ask each node for a new report first"},
                            JSON_FLAG,
                            {0}},
    .run_with_manager = show_nodes,
};
