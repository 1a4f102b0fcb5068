/* hydractl usage and export. */
#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "cluster/program/units.h"
#include "hydra/v1/accounting.hydra.h"
#include "hydractl/flag_words.h"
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

static void add_hours(table *table, int64_t cpu_ms) {
    table_add(table, "%.3f", (double)cpu_ms / MS_PER_HOUR);
}

static void add_work(table *table, int64_t jobs, int64_t tasks, int64_t held_cpu_ms,
                     int64_t used_cpu_ms) {
    table_add(table, "%" PRId64, jobs);
    table_add(table, "%" PRId64, tasks);
    add_hours(table, held_cpu_ms);
    add_hours(table, used_cpu_ms);
}

static void print_by_user(const void *message) {
    const Hydra__V1__Usage *usage = message;
    table table = table_with_headings((const char *[]){"USER", "PROJECT", "JOBS", "TASKS",
                                                       "CPU-HOURS", "BUSY-HOURS", "CHARGED", NULL});
    for (size_t i = 0; i < usage->n_rows; i++) {
        const Hydra__V1__Usage__Row *row = usage->rows[i];
        table_add(&table, "%s", row->user);
        table_add(&table, "%s", row->project);
        add_work(&table, row->jobs, row->tasks, row->held_cpu_ms, row->used_cpu_ms);
        table_add(&table, "%s", units_exactly(row->charged_microunits).text);
    }
    table_print(&table);
}

static void print_by_pool(const void *message) {
    const Hydra__V1__Usage *usage = message;
    table table = table_with_headings((const char *[]){
        "POOL", "JOBS", "TASKS", "CPU-HOURS", "BUSY-HOURS", "EVER-BORROWED", "EVER-HELD", NULL});
    for (size_t i = 0; i < usage->n_pools; i++) {
        const Hydra__V1__Usage__PoolRow *row = usage->pools[i];
        table_add(&table, "%s", row->pool);
        add_work(&table, row->jobs, row->tasks, row->held_cpu_ms, row->used_cpu_ms);
        if (row->total_borrowed_cpu_ms > 0) {
            add_hours(&table, row->total_borrowed_cpu_ms);
            add_hours(&table, row->total_held_cpu_ms);
        } else {
            table_add(&table, "-");
            table_add(&table, "-");
        }
    }
    table_print(&table);
}

static void print_by_image(const void *message) {
    const Hydra__V1__Usage *usage = message;
    table table = table_with_headings((const char *[]){"IMAGE", "OWNER", "JOBS", "TASKS",
                                                       "CPU-HOURS", "BUSY-HOURS", "CHARGED", NULL});
    for (size_t i = 0; i < usage->n_images; i++) {
        const Hydra__V1__Usage__ImageRow *row = usage->images[i];
        table_add(&table, "%s", row->image);
        table_add(&table, "%s", row->owner);
        add_work(&table, row->jobs, row->tasks, row->held_cpu_ms, row->used_cpu_ms);
        table_add(&table, "%s", units_exactly(row->charged_microunits).text);
    }
    table_print(&table);
}

static void print_storage(const void *message) {
    const Hydra__V1__Usage *usage = message;
    table table = table_with_headings((const char *[]){"USER", "IMAGES", "SIZE", NULL});
    for (size_t i = 0; i < usage->n_storage; i++) {
        const Hydra__V1__Usage__StorageRow *row = usage->storage[i];
        table_add(&table, "%s", row->user);
        table_add(&table, "%" PRId64, row->images);
        table_add(&table, "%s", size_roughly(row->size_bytes).text);
    }
    table_print(&table);
}

static exit_status show_usage(const invocation *invocation, hydra_channel *channel) {
    static const char *const views[] = {"user", "pool", "image", "storage"};
    static void (*const printers[])(const void *) = {print_by_user, print_by_pool, print_by_image,
                                                     print_storage};
    const char *by = flag_value(invocation, "by");
    int view = by ? find_word(views, COUNT_OF(views), by) : 0;
    if (view < 0) {
        return report_usage(invocation, "--by needs user, pool, image or storage, not \"%s\"", by);
    }
    Hydra__V1__GetUsageRequest filter;
    if (!read_filter(invocation, &filter)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    void *reply = hydra_v1_accounting_get_usage(channel, &filter, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_accounting_proto, reply, &status, printers[view]);
}

const command usage_command = {
    .name = "usage",
    .summary = "Show the CPU-hours and units used, by user, pool or image",
    .usage = "[--by VIEW] [--user NAME] [--project NAME] [--from TIME] [--until TIME] [--json]",
    .description = "CPU-HOURS is how long CPUs were held, and BUSY-HOURS how long they worked.\n"
                   "A job counts at the time when it ended, even once it is forgotten.\n"
                   "For a pool, EVER-BORROWED is all the CPU-hours that it has had from its batch\n"
                   "system, and EVER-HELD the part that anyone's tasks held. Both are \"-\" once\n"
                   "the pool is removed.",
    .example = "hydractl usage --project genomes --from -30d\n"
               "hydractl usage --by pool",
    .flags = (const flag[]){{"by", 0, "VIEW",
                             "user (the default), pool, image, or storage for what images take"},
                            FILTER_FLAGS,
                            JSON_FLAG,
                            {0}},
    .run_with_manager = show_usage,
};

/* ---- export ---- */

/* In the order of ExportRequest.Table. */
static const char *const tables[] = {NULL, "jobs", "usage", "ledger", "pools", "images", "storage"};

static exit_status export_table(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__GetUsageRequest filter;
    Hydra__V1__ExportRequest request = HYDRA__V1__EXPORT_REQUEST__INIT;
    int chosen = find_word(tables, COUNT_OF(tables), invocation->arguments[0]);
    request.table = chosen;
    request.filter = &filter;
    if (chosen <= 0) {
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

const command export_command = {
    .name = "export",
    .summary = "Print the jobs, the usage or the ledger as CSV",
    .usage = "jobs|ledger|usage|pools|images|storage [FLAGS]",
    .description = "The last four are the views that \"usage --by\" has.\n"
                   "Text that a spreadsheet would take for a formula gets an apostrophe in front.",
    .example = "hydractl export jobs --project genomes --from 2027-01-01 > jobs.csv",
    .flags = (const flag[]){FILTER_FLAGS, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = export_table,
};
