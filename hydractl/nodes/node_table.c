/* The table of nodes. */
#include "hydractl/nodes/node_table.h"

#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/report.h"
#include "hydractl/duration.h"
#include "hydractl/nodes/quantity.h"

#define BYTES_PER_GIB (1024.0 * 1024 * 1024)

const char *node_state_name(const Hydra__V1__Node *node) {
    if (node->state != HYDRA__V1__NODE__STATE__UP) {
        return node->drained ? "down,drained" : "down";
    }
    if (node->drained) {
        return node->busy_cpus > 0 ? "draining" : "drained";
    }
    return "up";
}

/* ---- Cells: each is for free(), or NULL if there is nothing to show ---- */

typedef struct row {
    const Hydra__V1__Node *node;
    const Hydra__V1__Report *last; /* never NULL */
    const Hydra__V1__Report *live; /* the same, but empty while the node is down */
} row;

static char *name_cell(const row *row) {
    return copy_text(row->node->name);
}

static char *id_cell(const row *row) {
    return format_text("%" PRId64, row->node->id);
}

static char *state_cell(const row *row) {
    return copy_text(node_state_name(row->node));
}

static char *busy_cell(const row *row) {
    return format_text("%d/%d", row->node->busy_cpus, row->node->cpus);
}

static char *gpus_cell(const row *row) {
    int count = report_count_gpus(row->last);
    return count > 0 ? format_text("%d", count) : NULL;
}

static char *load_cell(const row *row) {
    return row->live->load ? format_text("%.2f", row->live->load->one_minute) : NULL;
}

static char *gauge_cell(bool is_present, const char *unit, double value) {
    return is_present ? copy_text(quantity_of_gauge(unit, value).text) : NULL;
}

static char *use_cell(const row *row) {
    const Hydra__V1__Report__Cpu *cpu = row->live->cpu;
    return cpu ? gauge_cell(hydra__v1__report__cpu__has_busy_percent(cpu), "percent",
                            cpu->busy_percent)
               : NULL;
}

static char *space_cell(const Hydra__V1__Report__Space *space) {
    return space ? format_text("%.1f/%.1f GiB", (double)space->available_bytes / BYTES_PER_GIB,
                               (double)space->total_bytes / BYTES_PER_GIB)
                 : NULL;
}

static char *memory_cell(const row *row) {
    return space_cell(row->live->memory);
}

static char *disk_cell(const row *row) {
    return space_cell(row->live->disk);
}

static char *traffic_cell(const Hydra__V1__Report__Traffic *traffic) {
    return traffic ? gauge_cell(true, "bytes_per_second", traffic->read_rate + traffic->write_rate)
                   : NULL;
}

static char *disk_traffic_cell(const row *row) {
    return traffic_cell(row->live->disk_traffic);
}

static char *network_cell(const row *row) {
    return traffic_cell(row->live->network_traffic);
}

static char *temperature_cell(const row *row) {
    return gauge_cell(hydra__v1__report__has_temperature_celsius(row->live), "celsius",
                      row->live->temperature_celsius);
}

static char *power_cell(const row *row) {
    return gauge_cell(hydra__v1__report__has_power_watts(row->live), "watts",
                      row->live->power_watts);
}

static char *architecture_cell(const row *row) {
    return copy_text(row->last->architecture);
}

static char *os_cell(const row *row) {
    return copy_text(row->last->os);
}

static char *version_cell(const row *row) {
    return copy_text(row->node->version);
}

static char *pool_cell(const row *row) {
    return row->node->pool[0] ? copy_text(row->node->pool) : NULL;
}

static char *time_left_cell(const row *row) {
    int64_t left_seconds = (row->node->ends_ms - wall_clock_ms()) / MS_PER_SECOND;
    return left_seconds > 0 ? copy_text(duration_roughly(left_seconds * MS_PER_SECOND).text) : NULL;
}

static void add_note(char **notes, char *note) {
    if (note[0]) {
        char *joined = format_text("%s%s%s", *notes ? *notes : "", *notes ? "; " : "", note);
        free(*notes);
        *notes = joined;
    }
    free(note);
}

static char *note_cell(const row *row) {
    const Hydra__V1__Report *report = row->live;
    char *notes = NULL;
    add_note(&notes, copy_text(row->node->problem));
    add_note(&notes, copy_text(row->node->drain_reason));
    if (report->is_restarting) {
        add_note(&notes, copy_text("restarts when its work is done"));
    }
    if (report->sandbox_problem[0]) {
        add_note(&notes, copy_text("no sandbox: administrators' tasks only"));
    }
    if (report->withdrawn_cpus > 0) {
        add_note(&notes, format_text("%d withdrawn for its owner", report->withdrawn_cpus));
    }
    if (report->battery && report->battery->is_discharging) {
        add_note(&notes, format_text("on battery, %.0f%%", report->battery->charge_percent));
    }
    return notes;
}

/* ---- The table ---- */

#define BOTH (ONLY_USE | WITH_SYSTEM)

static const struct column {
    const char *heading;
    char *(*cell)(const row *row);
    unsigned views;
    bool is_optional; /* left out if no node has anything in it */
} columns[] = {
    {"NAME", name_cell, BOTH, false},
    {"ID", id_cell, WITH_SYSTEM, false},
    {"STATE", state_cell, BOTH, false},
    {"BUSY", busy_cell, BOTH, false},
    {"GPUS", gpus_cell, WITH_SYSTEM, true},
    {"LOAD", load_cell, BOTH, false},
    {"CPU", use_cell, ONLY_USE, false},
    {"TEMP", temperature_cell, BOTH, true},
    {"POWER", power_cell, BOTH, true},
    {"FREE MEMORY", memory_cell, BOTH, false},
    {"FREE DISK", disk_cell, WITH_SYSTEM, false},
    {"DISK", disk_traffic_cell, ONLY_USE, false},
    {"NETWORK", network_cell, ONLY_USE, false},
    {"VERSION", version_cell, WITH_SYSTEM, false},
    {"ARCH", architecture_cell, WITH_SYSTEM, false},
    {"OS", os_cell, WITH_SYSTEM, false},
    {"POOL", pool_cell, WITH_SYSTEM, true},
    {"TIME LEFT", time_left_cell, BOTH, true},
    {"NOTE", note_cell, BOTH, true},
};

static char *make_cell(const struct column *column, const Hydra__V1__Node *node) {
    static const Hydra__V1__Report empty = HYDRA__V1__REPORT__INIT;
    const Hydra__V1__Report *last = node->report ? node->report : &empty;
    bool is_up = node->state == HYDRA__V1__NODE__STATE__UP;
    return column->cell(&(row){node, last, is_up ? last : &empty});
}

static bool is_needed(const struct column *column, const Hydra__V1__ListNodesResponse *listing) {
    bool is_needed = !column->is_optional;
    for (size_t i = 0; !is_needed && i < listing->n_nodes; i++) {
        char *cell = make_cell(column, listing->nodes[i]);
        is_needed = cell != NULL;
        free(cell);
    }
    return is_needed;
}

table node_table(const Hydra__V1__ListNodesResponse *listing, node_columns view) {
    const struct column *shown[COUNT_OF(columns)];
    table table = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if ((columns[i].views & view) && is_needed(&columns[i], listing)) {
            shown[count++] = &columns[i];
            table_add(&table, "%s", columns[i].heading);
        }
    }
    table.column_count = count;
    for (size_t i = 0; i < listing->n_nodes; i++) {
        for (size_t j = 0; j < count; j++) {
            char *cell = make_cell(shown[j], listing->nodes[i]);
            table_add(&table, "%s", cell ? cell : "");
            free(cell);
        }
    }
    return table;
}
