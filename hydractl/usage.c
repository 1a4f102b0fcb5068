/* hydractl usage and export. */
#include <inttypes.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "hydra/v1/accounting.hydra.h"
#include "hydractl/amounts.h"
#include "hydractl/manager.h"
#include "hydractl/moment.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define MS_PER_HOUR 3.6e6

// clang-format off
#define FILTER_FLAGS \
    {"user", 0, "NAME", "only this user's"}, \
    {"project", 0, "NAME", "only this project's"}, \
    {"from", 0, "TIME", "from this time, as in -7d or 2027-01-31"}, \
    {"until", 0, "TIME", "up to this time; a date means its start"}
// clang-format on

static bool read_filter(const invocation *invocation, Hydra__V1__GetUsageRequest *filter) {
    hydra__v1__get_usage_request__init(filter);
    filter->user = flag_or_empty(invocation, "user");
    filter->project = flag_or_empty(invocation, "project");
    int64_t now_ms = wall_clock_ms();
    return flag_past_moment(invocation, "from", now_ms, &filter->from_ms) &&
           flag_past_moment(invocation, "until", now_ms, &filter->until_ms);
}

/* ---- usage ---- */

static void print_usage(const void *message) {
    const Hydra__V1__Usage *usage = message;
    table table = table_with_headings(
        (const char *[]){"USER", "PROJECT", "JOBS", "TASKS", "CPU-HOURS", "BUSY", "CHARGED", NULL});
    for (size_t i = 0; i < usage->n_rows; i++) {
        const Hydra__V1__Usage__Row *row = usage->rows[i];
        table_add(&table, "%s", row->user);
        table_add(&table, "%s", row->project);
        table_add(&table, "%" PRId64, row->jobs);
        table_add(&table, "%" PRId64, row->tasks);
        table_add(&table, "%.3f", (double)row->held_cpu_ms / MS_PER_HOUR);
        table_add(&table, "%.3f", (double)row->used_cpu_ms / MS_PER_HOUR);
        table_add(&table, "%s", units_exactly(row->charged_microunits).text);
    }
    table_print(&table);
}

static exit_status show_usage(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__GetUsageRequest filter;
    if (!read_filter(invocation, &filter)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    void *reply = hydra_v1_accounting_get_usage(channel, &filter, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_accounting_proto, reply, &status, print_usage);
}

static exit_status run_usage(const invocation *invocation) {
    return with_manager(invocation, show_usage);
}

const command usage_command = {
    .name = "usage",
    .summary = "Show the CPU-hours and units used, by user and project",
    .usage = "[--user NAME] [--project NAME] [--from TIME] [--until TIME] [--json]",
    .description = "CPU-HOURS is how long CPUs were held, and BUSY how much of that they worked.\n"
                   "A job counts at the time when it ended, even once it is forgotten.",
    .example = "hydractl usage --project genomes --from -30d",
    .flags = (const flag[]){FILTER_FLAGS, JSON_FLAG, {0}},
    .run = run_usage,
};

/* ---- export ---- */

static Hydra__V1__ExportRequest__Table table_named(const char *name) {
    if (!strcmp(name, "jobs")) {
        return HYDRA__V1__EXPORT_REQUEST__TABLE__JOBS;
    }
    if (!strcmp(name, "usage")) {
        return HYDRA__V1__EXPORT_REQUEST__TABLE__USAGE;
    }
    return strcmp(name, "ledger") ? HYDRA__V1__EXPORT_REQUEST__TABLE__TABLE_UNSPECIFIED
                                  : HYDRA__V1__EXPORT_REQUEST__TABLE__LEDGER;
}

static exit_status export_table(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__GetUsageRequest filter;
    Hydra__V1__ExportRequest request = HYDRA__V1__EXPORT_REQUEST__INIT;
    request.table = table_named(invocation->arguments[0]);
    request.filter = &filter;
    if (request.table == HYDRA__V1__EXPORT_REQUEST__TABLE__TABLE_UNSPECIFIED) {
        return report_usage(invocation, "there is no table \"%s\"", invocation->arguments[0]);
    }
    if (!read_filter(invocation, &filter)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    hydra_v1_accounting_export_stream *stream =
        hydra_v1_accounting_export(channel, &request, NULL, &status);
    if (!stream) {
        return report_manager_failure(&status);
    }
    for (const Hydra__V1__ExportPiece *piece; (piece = hydra_v1_accounting_export_read(stream));) {
        if (piece->data.len > 0 && fwrite(piece->data.data, piece->data.len, 1, stdout) != 1) {
            hydra_v1_accounting_export_destroy(stream);
            return report_failure("cannot write to standard output");
        }
    }
    return hydra_v1_accounting_export_close(stream, &status) ? EXIT_OK
                                                             : report_manager_failure(&status);
}

static exit_status run_export(const invocation *invocation) {
    return with_manager(invocation, export_table);
}

const command export_command = {
    .name = "export",
    .summary = "Print the jobs, the usage or the ledger as CSV",
    .usage = "jobs|usage|ledger [--user NAME] [--project NAME] [--from TIME] [--until TIME]",
    .description = "Text that a spreadsheet would take for a formula gets an apostrophe in front.",
    .example = "hydractl export jobs --project genomes --from 2027-01-01 > jobs.csv",
    .flags = (const flag[]){FILTER_FLAGS, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_export,
};
