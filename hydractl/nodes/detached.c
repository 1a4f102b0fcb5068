/* hydractl detached list, output and end: what "exec --detach" started. */
#include <inttypes.h>

#include "hydra/v1/management.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/nodes/exec_view.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define ONLY_NODES_FLAG                                                                            \
    { "nodes", 'w', "SET", "only on these nodes" }

/* ---- detached list ---- */

static void print_runs(const void *message) {
    const Hydra__V1__ListDetachedResponse *listing = message;
    table table = table_with_headings((const char *[]){"ID", "STARTED", "RUNNING", "SUCCEEDED",
                                                       "FAILED", "UNKNOWN", "COMMAND", NULL});
    for (size_t i = 0; i < listing->n_runs; i++) {
        const Hydra__V1__DetachedRun *run = listing->runs[i];
        table_add(&table, "%" PRId64, run->id);
        table_add_date(&table, run->created_ms);
        table_add(&table, "%s", run->running);
        table_add(&table, "%s", run->succeeded);
        table_add(&table, "%s", run->failed);
        table_add(&table, "%s", run->unknown);
        table_add(&table, "%s", run->command);
    }
    table_print(&table);
}

static exit_status list_runs(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ListDetachedRequest request = HYDRA__V1__LIST_DETACHED_REQUEST__INIT;
    if (!flag_integer(invocation, "before", 1, INT64_MAX, &request.before_id)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    Hydra__V1__ListDetachedResponse *reply =
        hydra_v1_management_list_detached(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_management_proto, reply, &status, print_runs);
}

const command detached_list_command = {
    .name = "detached list",
    .summary = "List the newest 100 runs of \"exec --detach\", and their nodes",
    .usage = "[--before ID] [--json]",
    .description = "UNKNOWN is the nodes that are down, never started the run, or have dropped it.",
    .example = "hydractl detached list",
    .flags = (const flag[]){{"before", 0, "ID", "only those older than this one"}, JSON_FLAG, {0}},
    .run_with_manager = list_runs,
};

/* ---- detached output and end ---- */

static exit_status show_events(hydra_channel *channel,
                               const Hydra__V1__TendDetachedRequest *request, exec_view *view) {
    hydra_status status;
    hydra_v1_management_tend_detached_stream *stream =
        hydra_v1_management_tend_detached(channel, request, NULL, &status);
    const Hydra__V1__ExecEvent *event;
    while ((event = hydra_v1_management_tend_detached_read(stream))) {
        if (!exec_view_show(view, event, &status)) {
            hydra_call_destroy(stream->base);
            exec_view_close(view);
            return report_status(&status);
        }
    }
    bool ok = hydra_v1_management_tend_detached_close(stream, &status);
    exit_status result = exec_view_close(view);
    return ok ? result : report_manager_failure(&status);
}

static exit_status tend(const invocation *invocation, Hydra__V1__DetachedAction action, bool labels,
                        bool merges) {
    Hydra__V1__TendDetachedRequest request = HYDRA__V1__TEND_DETACHED_REQUEST__INIT;
    request.id = parse_id(invocation->arguments[0]);
    request.action = action;
    if (request.id == 0) {
        return report_usage(invocation, "ID is a number from \"hydractl detached list\"");
    }
    if (flag_given(invocation, "nodes")) {
        request.nodes = flag_or_empty(invocation, "nodes");
        if (!request.nodes[0]) {
            return report_usage(invocation, "-w names no node");
        }
    }
    hydra_status status;
    hydra_channel *channel = manager_open(invocation, &status);
    exec_view *view = channel ? exec_view_create(labels, merges, &status) : NULL;
    exit_status result = view ? show_events(channel, &request, view) : report_status(&status);
    hydra_channel_destroy(channel);
    return result;
}

static exit_status run_output(const invocation *invocation) {
    return tend(invocation,
                flag_given(invocation, "follow") ? HYDRA__V1__DETACHED_ACTION__FOLLOW
                                                 : HYDRA__V1__DETACHED_ACTION__READ,
                !flag_given(invocation, "no-labels"), flag_given(invocation, "merge"));
}

static exit_status run_end(const invocation *invocation) {
    return tend(invocation, HYDRA__V1__DETACHED_ACTION__END, true, false);
}

const command detached_output_command = {
    .name = "detached output",
    .summary = "Print a detached run's output, and how it ended",
    .usage = "[-f] [-w SET] [-b] [-N] ID",
    .description =
        "A node keeps the last MiB of each of a run's two streams. Nodes that are down,\n"
        "or on which it failed, are named and make the exit status 1.",
    .example = "hydractl detached output --follow 7",
    .flags = (const flag[]){{"follow", 'f', NULL, "go on until it ends; Ctrl-C leaves it running"},
                            ONLY_NODES_FLAG,
                            EXEC_VIEW_FLAGS,
                            {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_output,
};

const command detached_end_command = {
    .name = "detached end",
    .summary = "End a detached run's processes, and keep its output",
    .usage = "[-w SET] ID",
    .example = "hydractl detached end 7",
    .flags = (const flag[]){ONLY_NODES_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_end,
};
