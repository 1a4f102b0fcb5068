/* The table of nodes. */
#include "hydractl/node_table.h"

#include <inttypes.h>

#define BYTES_PER_GIB (1024.0 * 1024 * 1024)

static const char *name_state(const Hydra__V1__Node *node) {
    if (node->state != HYDRA__V1__NODE__STATE__UP) {
        return node->drained ? "down,drained" : "down";
    }
    if (node->drained) {
        return node->busy_cpus > 0 ? "draining" : "drained";
    }
    return "up";
}

static void add_space(table *table, const Hydra__V1__Report__Space *space) {
    if (space) {
        table_add(table, "%.1f/%.1f GiB", (double)space->available_bytes / BYTES_PER_GIB,
                  (double)space->total_bytes / BYTES_PER_GIB);
    } else {
        table_add(table, "-");
    }
}

static void add_node(table *table, const Hydra__V1__Node *node, node_columns columns) {
    static const Hydra__V1__Report no_report = HYDRA__V1__REPORT__INIT;
    const Hydra__V1__Report *report = node->report ? node->report : &no_report;
    bool is_up = node->state == HYDRA__V1__NODE__STATE__UP;
    table_add(table, "%s", node->name);
    if (columns == WITH_SYSTEM) {
        table_add(table, "%" PRId64, node->id);
    }
    table_add(table, "%s", name_state(node));
    table_add(table, "%d/%d", node->busy_cpus, node->cpus);
    if (is_up && report->load) {
        table_add(table, "%.2f", report->load->one_minute);
    } else {
        table_add(table, "-");
    }
    add_space(table, is_up ? report->memory : NULL);
    add_space(table, is_up ? report->disk : NULL);
    if (columns == WITH_SYSTEM) {
        table_add(table, "%s", report->architecture);
        table_add(table, "%s", report->os);
    }
}

table node_table(const Hydra__V1__ListNodesResponse *listing, node_columns columns) {
    bool has_notes = false;
    for (size_t i = 0; i < listing->n_nodes; i++) {
        has_notes |= listing->nodes[i]->problem[0] || listing->nodes[i]->drain_reason[0];
    }
    const char *note = has_notes ? "NOTE" : NULL;
    const char *brief[] = {"NAME", "STATE", "BUSY", "LOAD", "FREE MEMORY", "FREE DISK", note, NULL};
    const char *full[] = {"NAME",      "ID",   "STATE", "BUSY", "LOAD", "FREE MEMORY",
                          "FREE DISK", "ARCH", "OS",    note,   NULL};
    table table = table_with_headings(columns == WITH_SYSTEM ? full : brief);
    for (size_t i = 0; i < listing->n_nodes; i++) {
        const Hydra__V1__Node *node = listing->nodes[i];
        add_node(&table, node, columns);
        if (has_notes) {
            table_add(&table, "%s%s%s", node->problem,
                      node->problem[0] && node->drain_reason[0] ? "; " : "", node->drain_reason);
        }
    }
    return table;
}
