/* hydractl status and nodes. */
#include <inttypes.h>

#include "cluster/program/memory.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define BYTES_PER_GIB (1024.0 * 1024 * 1024)

static void print_status(const Hydra__V1__ClusterStatus *cluster) {
    table table = {.column_count = 2};
    table_add(&table, "Cluster");
    table_add(&table, "%s", cluster->cluster_id);
    table_add(&table, "Manager");
    table_add(&table, "%s, version %s", cluster->address, cluster->version);
    if (cluster->http_address[0]) {
        table_add(&table, "HTTPS");
        table_add(&table, "%s", cluster->http_address);
    }
    table_add(&table, "Nodes");
    table_add(&table, "%d up, %d down", cluster->nodes_up, cluster->nodes_down);
    table_add(&table, "CPUs");
    table_add(&table, "%d busy of %d", cluster->busy_cpus, cluster->cpus);
    table_add(&table, "Jobs");
    table_add(&table, "%d active, with %" PRId64 " tasks waiting", cluster->active_jobs,
              cluster->waiting_tasks);
    table_print(&table);
}

static exit_status show_status(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__GetStatusRequest request = HYDRA__V1__GET_STATUS_REQUEST__INIT;
    Hydra__V1__ClusterStatus *reply =
        hydra_v1_monitoring_get_status(channel, &request, &prompt_call, &status);
    exit_status result = EXIT_OK;
    if (!reply) {
        result = report_manager_failure(&status);
    } else if (flag_given(invocation, "json")) {
        result = print_as_json(&hydra_v1_monitoring_proto, &reply->base);
    } else {
        print_status(reply);
    }
    hydra_message_free(reply);
    return result;
}

static exit_status run_status(const invocation *invocation) {
    return with_manager(invocation, show_status);
}

const command status_command = {
    .name = "status",
    .summary = "Show the cluster's manager, nodes and work in brief",
    .usage = "[--json]",
    .example = "hydractl status",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run = run_status,
};

static void add_space(table *table, const Hydra__V1__Report__Space *space) {
    if (space) {
        table_add(table, "%.1f/%.1f GiB", (double)space->available_bytes / BYTES_PER_GIB,
                  (double)space->total_bytes / BYTES_PER_GIB);
    } else {
        table_add(table, "-");
    }
}

static void add_node(table *table, const Hydra__V1__Node *node) {
    static const Hydra__V1__Report no_report = HYDRA__V1__REPORT__INIT;
    const Hydra__V1__Report *report = node->report ? node->report : &no_report;
    bool is_up = node->state == HYDRA__V1__NODE__STATE__UP;
    table_add(table, "%s", node->name);
    table_add(table, "%" PRId64, node->id);
    table_add(table, "%s", is_up ? "up" : "down");
    table_add(table, "%d/%d", node->busy_cpus, node->cpus);
    if (is_up && report->load) {
        table_add(table, "%.2f", report->load->one_minute);
    } else {
        table_add(table, "-");
    }
    add_space(table, is_up ? report->memory : NULL);
    add_space(table, is_up ? report->disk : NULL);
    table_add(table, "%s", report->architecture);
    table_add(table, "%s", report->os);
}

static void print_nodes(const Hydra__V1__ListNodesResponse *reply) {
    if (reply->n_nodes == 0) {
        report_note("no node has joined: see \"hydractl token --help\"");
        return;
    }
    table table = table_with_headings((const char *[]){
        "NAME", "ID", "STATE", "BUSY", "LOAD", "FREE MEMORY", "FREE DISK", "ARCH", "OS", NULL});
    for (size_t i = 0; i < reply->n_nodes; i++) {
        add_node(&table, reply->nodes[i]);
    }
    table_print(&table);
}

static exit_status show_nodes(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListNodesRequest request = HYDRA__V1__LIST_NODES_REQUEST__INIT;
    request.refresh = flag_given(invocation, "refresh");
    Hydra__V1__ListNodesResponse *reply =
        hydra_v1_monitoring_list_nodes(channel, &request, &prompt_call, &status);
    exit_status result = EXIT_OK;
    if (!reply) {
        result = report_manager_failure(&status);
    } else if (flag_given(invocation, "json")) {
        result = print_as_json(&hydra_v1_monitoring_proto, &reply->base);
    } else {
        print_nodes(reply);
    }
    hydra_message_free(reply);
    return result;
}

static exit_status run_nodes(const invocation *invocation) {
    return with_manager(invocation, show_nodes);
}

const command nodes_command = {
    .name = "nodes",
    .summary = "List the nodes and their latest reports",
    .usage = "[--refresh] [--json]",
    .description = "Nodes report every 10 seconds. BUSY is the CPUs in use, of those offered.",
    .example = "hydractl nodes --refresh",
    .flags = (const flag[]){{"refresh", 0, NULL, "ask each node for a new report first"},
                            JSON_FLAG,
                            {0}},
    .run = run_nodes,
};
