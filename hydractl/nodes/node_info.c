/* hydractl node info. */
#include <inttypes.h>

#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/nodes/node_table.h"
#include "hydractl/report.h"

#define FLOPS_PER_GFLOPS 1e9

static void add_state(table *table, const Hydra__V1__Node *node) {
    table_add_field(table, "Node", "%s, id %" PRId64, node->name, node->id);
    table_add_field(table, "State", "%s%s%s", node_state_name(node),
                    node->drain_reason[0] ? ": " : "", node->drain_reason);
    if (node->problem[0]) {
        table_add_field(table, "Problem", "%s", node->problem);
    }
    if (node->state == HYDRA__V1__NODE__STATE__UP && node->report && node->report->is_restarting) {
        table_add_field(table, "Restart", "when its work is done; until then it takes no more");
    }
    if (node->guest_of_job != 0) {
        table_add_field(table, "Guest of", "job %" PRId64 ", a virtual cluster",
                        node->guest_of_job);
    }
    table_add_field(table, "CPUs", "%d busy of %d", node->busy_cpus, node->cpus);
    if (node->horsepower > 0) {
        table_add_field(table, "Horsepower", "%.2f", node->horsepower);
    }
    if (node->pool[0]) {
        table_add_field(table, "Pool", "%s", node->pool);
    }
    if (node->ends_ms != 0) {
        table_add(table, "Leaves by");
        table_add_date(table, node->ends_ms);
    }
    table_add_field(table, "Address", "%s", node->address);
    table_add_field(table, "Version", "%s", node->version);
}

static void add_cpu(table *table, const Hydra__V1__Report__Cpu *cpu) {
    if (cpu->count > 0) {
        table_add_field(table, "Processor", "%s%s%d logical CPU%s", cpu->model,
                        cpu->model[0] ? ", " : "", cpu->count, cpu->count == 1 ? "" : "s");
    } else if (cpu->model[0]) {
        table_add_field(table, "Processor", "%s", cpu->model);
    }
    if (hydra__v1__report__cpu__has_speed_mhz(cpu)) {
        table_add_field(table, "Speed", "%.0f MHz", cpu->speed_mhz);
    }
    if (hydra__v1__report__cpu__has_cache_bytes(cpu)) {
        table_add_field(table, "Cache", "%s", size_roughly(cpu->cache_bytes).text);
    }
    if (hydra__v1__report__cpu__has_flops(cpu)) {
        table_add_field(table, "Benchmark", "%.2f GFLOPS on one CPU",
                        cpu->flops / FLOPS_PER_GFLOPS);
    }
    if (hydra__v1__report__cpu__has_busy_percent(cpu)) {
        table_add_field(table, "CPU time", "%.0f%% in use", cpu->busy_percent);
    }
}

static void add_space(table *table, const char *heading, const Hydra__V1__Report__Space *space) {
    if (space) {
        table_add_field(table, heading, "%s free of %s", size_roughly(space->available_bytes).text,
                        size_roughly(space->total_bytes).text);
    }
}

static void add_traffic(table *table, const char *heading, const char *in, const char *out,
                        const Hydra__V1__Report__Traffic *traffic) {
    if (traffic) {
        table_add_field(table, heading, "%s/s %s, %s/s %s",
                        size_roughly((int64_t)traffic->read_rate).text, in,
                        size_roughly((int64_t)traffic->write_rate).text, out);
    }
}

static void add_use(table *table, const Hydra__V1__Report *report) {
    static const char *const limit_methods[] = {
        [HYDRA__V1__REPORT__MEMORY_LIMITS__CGROUP_V2] = "cgroup v2",
        [HYDRA__V1__REPORT__MEMORY_LIMITS__CGROUP_V1] = "cgroup v1",
        [HYDRA__V1__REPORT__MEMORY_LIMITS__POLLING] = "polling",
    };
    const Hydra__V1__Report__Load *load = report->load;
    if (load) {
        table_add_field(table, "Load", "%.2f, %.2f, %.2f", load->one_minute, load->five_minutes,
                        load->fifteen_minutes);
    }
    if (hydra__v1__report__has_owner_load(report)) {
        table_add_field(table, "Owner's load", "%.2f, with %d CPU%s withdrawn", report->owner_load,
                        report->withdrawn_cpus, report->withdrawn_cpus == 1 ? "" : "s");
    }
    add_space(table, "Memory", report->memory);
    if ((size_t)report->memory_limits < COUNT_OF(limit_methods) && report->memory_limits) {
        table_add_field(table, "Memory limits", "by %s", limit_methods[report->memory_limits]);
    }
    if (report->can_sandbox) {
        table_add_field(table, "Sandbox", "%s", "bubblewrap");
    } else if (report->sandbox_problem[0]) {
        table_add_field(table, "Sandbox", "none: %s", report->sandbox_problem);
    }
    add_space(table, "Disk", report->disk);
    add_traffic(table, "Disk traffic", "read", "written", report->disk_traffic);
    add_traffic(table, "Network", "received", "sent", report->network_traffic);
}

static void add_sensors(table *table, const Hydra__V1__Report *report) {
    if (hydra__v1__report__has_power_watts(report)) {
        table_add_field(table, "Power", "%.1f W", report->power_watts);
    }
    if (hydra__v1__report__has_temperature_celsius(report)) {
        table_add_field(table, "Temperature", "%.1f C", report->temperature_celsius);
    }
    if (hydra__v1__report__has_fan_rpm(report)) {
        table_add_field(table, "Fans", "%.0f rpm", report->fan_rpm);
    }
    if (report->battery) {
        table_add_field(table, "Battery", "%.0f%%%s", report->battery->charge_percent,
                        report->battery->is_discharging ? ", discharging" : "");
    }
}

static void add_device(table *table, const Hydra__V1__Device *device) {
    const char *kind = device->kind == HYDRA__V1__DEVICE__KIND__GPU   ? "GPU"
                       : device->kind == HYDRA__V1__DEVICE__KIND__CPU ? "CPU"
                                                                      : "Accelerator";
    bool has_size = hydra__v1__device__has_memory_bytes(device);
    table_add_field(table, "Device", "%s %s: %s%s%s%s", kind, device->id, device->name,
                    has_size ? ", " : "", has_size ? size_roughly(device->memory_bytes).text : "",
                    device->has_opencl ? ", OpenCL" : "");
}

static void add_report(table *table, const Hydra__V1__Report *report) {
    table_add_field(table, "Host", "%s", report->hostname);
    table_add_field(table, "System", "%s, kernel %s, %s", report->os, report->kernel,
                    report->architecture);
    if (report->cpu) {
        add_cpu(table, report->cpu);
    }
    add_use(table, report);
    add_sensors(table, report);
    for (size_t i = 0; i < report->n_devices; i++) {
        add_device(table, report->devices[i]);
    }
    for (size_t i = 0; i < report->n_emulators; i++) {
        table_add_field(table, "Guests", "%s, %s", report->emulators[i]->architecture,
                        report->emulators[i]->has_kvm ? "with KVM" : "in software emulation");
    }
    for (size_t i = 0; i < report->n_labels; i++) {
        table_add_field(table, "Label", "%s", report->labels[i]);
    }
}

static void print_node(const Hydra__V1__Node *node) {
    table table = {.column_count = 2};
    add_state(&table, node);
    if (node->report) {
        table_add(&table, "Reported");
        table_add_date(&table, node->reported_ms);
        add_report(&table, node->report);
    }
    table_print(&table);
}

static exit_status show_node(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListNodesRequest request = HYDRA__V1__LIST_NODES_REQUEST__INIT;
    request.refresh = true;
    request.nodes = invocation->arguments[0];
    Hydra__V1__ListNodesResponse *reply =
        hydra_v1_monitoring_list_nodes(channel, &request, &prompt_call, &status);
    if (!reply) {
        return report_manager_failure(&status);
    }
    exit_status result = EXIT_OK;
    if (reply->n_nodes == 0) {
        result = report_failure("%s: no such node; \"hydractl nodes\" lists them", request.nodes);
    } else if (flag_given(invocation, "json")) {
        result = print_as_json(&hydra_v1_monitoring_proto, &reply->nodes[0]->base);
    } else {
        print_node(reply->nodes[0]);
    }
    hydra_message_free(reply);
    return result;
}

static exit_status run_node_info(const invocation *invocation) {
    hydra_status status;
    return hy_name_check(invocation->arguments[0], &status)
               ? with_manager(invocation, show_node)
               : report_usage(invocation, "%s", status.message);
}

const command node_info_command = {
    .name = "node info",
    .summary = "Show all that is known of one node",
    .usage = "NAME [--json]",
    .description = "It asks the node for a new report. One that is down is shown by its last.",
    .example = "hydractl node info node1",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_node_info,
};
