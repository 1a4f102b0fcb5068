/* hydractl pool list, info and allocations. */
#include "hydractl/placement/pool_view.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "hydractl/duration.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define ALLOCATIONS_IN_INFO 10
#define PERCENT 100
#define REASON_HEAD_BYTES 80
#define REASON_TAIL_BYTES 140

static duration_text in_seconds(int64_t duration_ms) {
    return duration_roughly(duration_ms > 0 ? duration_ms / MS_PER_SECOND * MS_PER_SECOND : 0);
}

static void add_state(table *table, const Hydra__V1__Pool *pool) {
    switch (pool->state) {
    case HYDRA__V1__POOL__STATE__BACKING_OFF:
        table_add(table, "backing off for %s",
                  in_seconds(pool->retry_ms - wall_clock_ms() + MS_PER_SECOND).text);
        break;
    case HYDRA__V1__POOL__STATE__PAUSED:
        table_add(table, "paused");
        break;
    case HYDRA__V1__POOL__STATE__REMOVING:
        table_add(table, "being removed");
        break;
    default:
        table_add(table, "active");
    }
}

static void add_idle_cpus(table *table, const Hydra__V1__Pool *pool) {
    if (hydra__v1__pool__has_idle_cpus(pool)) {
        table_add(table, "%" PRId64, pool->idle_cpus);
    } else {
        table_add(table, "%s", "");
    }
}

static void add_cpu_time(table *table, int64_t borrowed_ms, int64_t used_ms) {
    if (borrowed_ms > 0) {
        table_add(table, "%s, %.0f%% used", in_seconds(borrowed_ms).text,
                  (double)used_ms * PERCENT / (double)borrowed_ms);
    } else {
        table_add(table, "%s", "");
    }
}

/* ---- pool list ---- */

void print_pools(Hydra__V1__Pool *const *pools, size_t count) {
    table table = table_with_headings((const char *[]){
        "NAME", "SYSTEM", "STATE", "QUEUED", "RUNNING", "MAX", "IDLE CPUS", "CPU TIME", NULL});
    for (size_t i = 0; i < count; i++) {
        const Hydra__V1__Pool *each = pools[i];
        table_add(&table, "%s", each->settings->name);
        table_add(&table, "%s", each->settings->system);
        add_state(&table, each);
        table_add(&table, "%d", each->queued_allocations);
        table_add(&table, "%d", each->running_allocations);
        table_add(&table, "%d", each->settings->most_allocations);
        add_idle_cpus(&table, each);
        add_cpu_time(&table, each->borrowed_cpu_ms, each->used_cpu_ms);
    }
    table_print(&table);
    fflush(stdout);
    for (size_t i = 0; i < count; i++) {
        if (pools[i]->cannot_list_queue) {
            report_note("pool %s cannot list its queue%s%s", pools[i]->settings->name,
                        pools[i]->message[0] ? ": " : "", pools[i]->message);
        } else if (pools[i]->failures > 0 && pools[i]->message[0]) {
            report_note("pool %s: %s", pools[i]->settings->name, pools[i]->message);
        }
    }
}

static Hydra__V1__ListPoolsResponse *fetch_all(hydra_channel *channel, hydra_status *status) {
    Hydra__V1__ListPoolsRequest request = HYDRA__V1__LIST_POOLS_REQUEST__INIT;
    return hydra_v1_pools_list_pools(channel, &request, &prompt_call, status);
}

static void print_listing(const void *message) {
    const Hydra__V1__ListPoolsResponse *listing = message;
    if (listing->n_pools == 0) {
        report_note("there are no pools: see \"hydractl pool add --help\"");
    } else {
        print_pools(listing->pools, listing->n_pools);
    }
}

static exit_status list_pools(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListPoolsResponse *listing = fetch_all(channel, &status);
    return show_reply(invocation, &hydra_v1_pools_proto, listing, &status, print_listing);
}

const command pool_list_command = {
    .name = "pool list",
    .summary = "List the pools, with what they have borrowed",
    .usage = "[--json]",
    .example = "hydractl pool list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_pools,
};

/* ---- pool allocations ---- */

/* A long one loses its middle, since it may end with a log whose last words tell the most. */
static void add_reason(table *table, const char *reason) {
    size_t length = strlen(reason);
    const char *head_end = length > REASON_HEAD_BYTES + REASON_TAIL_BYTES
                               ? memrchr(reason, ' ', REASON_HEAD_BYTES)
                               : NULL;
    const char *tail = head_end ? strchr(reason + length - REASON_TAIL_BYTES, ' ') : NULL;
    if (tail) {
        table_add(table, "%.*s ...%s", (int)(head_end - reason), reason, tail);
    } else {
        table_add(table, "%s", reason);
    }
}

static void print_allocations(const void *message) {
    static const char *const states[] = {"",        "submitting", "queued", "starting",
                                         "running", "ending",     "ended",  "failed"};
    const Hydra__V1__ListAllocationsResponse *listing = message;
    table table = table_with_headings((const char *[]){"NODE", "JOB", "STATE", "HOST", "CPUS",
                                                       "SUBMITTED", "CPU TIME", "NOTE", NULL});
    for (size_t i = 0; i < listing->n_allocations; i++) {
        const Hydra__V1__Allocation *each = listing->allocations[i];
        table_add(&table, "%s", each->node);
        table_add(&table, "%s", each->batch_job);
        table_add(&table, "%s", (size_t)each->state < COUNT_OF(states) ? states[each->state] : "");
        table_add(&table, "%s", each->host);
        table_add(&table, "%.0d", each->cpus);
        table_add_date(&table, each->submitted_ms);
        add_cpu_time(&table, each->borrowed_cpu_ms, each->used_cpu_ms);
        if (each->state == HYDRA__V1__ALLOCATION__STATE__RUNNING) {
            table_add(&table, "%s left", in_seconds(each->ends_ms - wall_clock_ms()).text);
        } else {
            add_reason(&table, each->reason);
        }
    }
    table_print(&table);
}

static exit_status show_allocations(const invocation *invocation, hydra_channel *channel,
                                    int64_t limit) {
    Hydra__V1__ListAllocationsRequest request = HYDRA__V1__LIST_ALLOCATIONS_REQUEST__INIT;
    request.pool = invocation->argument_count > 0 ? invocation->arguments[0] : "";
    request.limit = (int32_t)limit;
    hydra_status status;
    Hydra__V1__ListAllocationsResponse *listing =
        hydra_v1_pools_list_allocations(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_pools_proto, listing, &status, print_allocations);
}

static exit_status list_allocations(const invocation *invocation, hydra_channel *channel) {
    int64_t limit = 0;
    return flag_integer(invocation, "limit", 1, INT32_MAX, &limit)
               ? show_allocations(invocation, channel, limit)
               : EXIT_USAGE;
}

const command pool_allocations_command = {
    .name = "pool allocations",
    .summary = "List the batch jobs of one pool or of all, newest first",
    .usage = "[NAME] [--limit N] [--json]",
    .example = "hydractl pool allocations slurm",
    .flags = (const flag[]){{"limit", 0, "N", "how many (100)"}, JSON_FLAG, {0}},
    .max_arguments = 1,
    .run_with_manager = list_allocations,
};

/* ---- pool info ---- */

Hydra__V1__Pool *fetch_pool(hydra_channel *channel, const char *name, hydra_status *status) {
    Hydra__V1__ListPoolsResponse *listing = fetch_all(channel, status);
    Hydra__V1__Pool *found = NULL;
    for (size_t i = 0; listing && !found && i < listing->n_pools; i++) {
        if (!strcmp(listing->pools[i]->settings->name, name)) {
            found = copy_message(&listing->pools[i]->base);
        }
    }
    if (listing && !found) {
        hydra_status_set(status, HYDRA_NOT_FOUND,
                         "there is no pool %.80s: see \"hydractl pool list\"", name);
    }
    hydra_message_free(listing);
    return found;
}

static void add_words(table *table, const char *heading, char *const *words, size_t count) {
    char *text = copy_text("");
    for (size_t i = 0; i < count; i++) {
        const char *quote = strchr(words[i], ' ') ? "'" : "";
        char *longer = format_text("%s%s%s%s%s", text, i > 0 ? " " : "", quote, words[i], quote);
        free(text);
        text = longer;
    }
    if (text[0]) {
        table_add_field(table, heading, "%s", text);
    }
    free(text);
}

static void add_settings(table *table, const Hydra__V1__PoolSettings *settings) {
    add_words(table, "Prefix", settings->prefix, settings->n_prefix);
    add_words(table, "Arguments", settings->arguments, settings->n_arguments);
    add_words(table, "Node program", &settings->node_program, 1);
    add_words(table, "Manager", &settings->manager_address, 1);
    add_words(table, "Scratch", &settings->scratch_directory, 1);
    add_words(table, "Labels", settings->labels, settings->n_labels);
    add_words(table, "Classes", settings->classes, settings->n_classes);
    if (settings->cpus > 0) {
        table_add_field(table, "CPUs", "%d", settings->cpus);
    }
    if (settings->memory_bytes > 0) {
        table_add_field(table, "Memory", "%s", size_roughly(settings->memory_bytes).text);
    }
    if (settings->gpus > 0) {
        table_add_field(table, "GPUs", "%d", settings->gpus);
    }
    table_add_field(table, "Time limit", "%s", duration_exactly(settings->time_limit_ms).text);
    table_add_field(table, "Idle time", "%s", duration_exactly(settings->idle_ms).text);
    table_add_field(table, "Poll", "every %s", duration_exactly(settings->poll_interval_ms).text);
}

static void print_pool(const void *message) {
    const Hydra__V1__Pool *pool = message;
    const Hydra__V1__PoolSettings *settings = pool->settings;
    table table = {.column_count = 2};
    table_add_field(&table, "Pool", "%s (%s)", settings->name, settings->system);
    table_add(&table, "State");
    add_state(&table, pool);
    if (pool->failures > 0) {
        table_add_field(&table, "Failures", "%d in a row", pool->failures);
    }
    add_settings(&table, settings);
    table_add_field(&table, "Limits", "%d allocations, %d of them queued",
                    settings->most_allocations, settings->most_queued);
    table_add_field(&table, "Allocations", "%d queued, %d running, %" PRId64 " in all",
                    pool->queued_allocations, pool->running_allocations, pool->total_allocations);
    table_add(&table, "Idle CPUs");
    add_idle_cpus(&table, pool);
    table_add(&table, "CPU time");
    add_cpu_time(&table, pool->borrowed_cpu_ms, pool->used_cpu_ms);
    table_print(&table);
    if (pool->message[0]) {
        printf("\nLast problem, %s ago: ", in_seconds(wall_clock_ms() - pool->message_ms).text);
        print_text(stdout, pool->message);
        putchar('\n');
    }
}

static exit_status show_pool(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__Pool *pool = fetch_pool(channel, invocation->arguments[0], &status);
    bool shows_allocations = pool && pool->total_allocations > 0 && !flag_given(invocation, "json");
    exit_status result = show_reply(invocation, &hydra_v1_pools_proto, pool, &status, print_pool);
    if (shows_allocations) {
        putchar('\n');
        result = show_allocations(invocation, channel, ALLOCATIONS_IN_INFO);
    }
    return result;
}

const command pool_info_command = {
    .name = "pool info",
    .summary = "Show a pool's settings, its last problem and its newest allocations",
    .usage = "NAME [--json]",
    .example = "hydractl pool info slurm",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = show_pool,
};
