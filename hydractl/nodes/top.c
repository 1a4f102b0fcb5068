/* hydractl top: asks for the cluster's state again and again, and reads the user's keys. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "hydra/v1/computation.hydra.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/nodes/top_view.h"
#include "hydractl/report.h"
#include "hydractl/signals.h"
#include "hydractl/table.h"

#define DEFAULT_INTERVAL_MS 2000
#define KEYS_SIZE 64

/* Keys wait while a call is under way. */
static const hydra_call_options quick_call = {.timeout_ms = 5000};

/* A larger cluster is shown by the reports that its nodes send anyway. */
#define MAX_REFRESHED_NODES 100

static void snapshot_free(snapshot *snapshot) {
    hydra_message_free(snapshot->cluster);
    hydra_message_free(snapshot->nodes);
    hydra_message_free(snapshot->jobs);
}

/* A failure leaves the snapshot as it was. */
static bool take_snapshot(hydra_channel *channel, const hydra_call_options *options,
                          snapshot *current, hydra_status *status) {
    Hydra__V1__GetStatusRequest cluster = HYDRA__V1__GET_STATUS_REQUEST__INIT;
    Hydra__V1__ListNodesRequest nodes = HYDRA__V1__LIST_NODES_REQUEST__INIT;
    Hydra__V1__ListJobsRequest jobs = HYDRA__V1__LIST_JOBS_REQUEST__INIT;
    jobs.only_active = true;
    snapshot next = {.cluster = hydra_v1_monitoring_get_status(channel, &cluster, options, status)};
    if (next.cluster) {
        nodes.refresh = next.cluster->nodes_up <= MAX_REFRESHED_NODES;
        next.nodes = hydra_v1_monitoring_list_nodes(channel, &nodes, options, status);
    }
    next.jobs = next.nodes ? hydra_v1_computation_list_jobs(channel, &jobs, options, status) : NULL;
    if (!next.jobs) {
        snapshot_free(&next);
        return false;
    }
    snapshot_free(current);
    *current = next;
    return true;
}

/* ---- The live view ---- */

typedef struct live_view {
    snapshot *snapshot;
    hydra_status failure; /* of the last snapshot, or HYDRA_OK */
    int signal_fd;
    int key_fd; /* -1 if there is no keyboard */
    int first_node;
    bool has_quit;
} live_view;

static void draw(live_view *view) {
    char *footer = view->failure.code == HYDRA_OK
                       ? copy_text("q quits.")
                       : format_text("OUT OF DATE: %s", view->failure.message);
    top_draw(view->snapshot, terminal_measure(), &view->first_node, footer);
    free(footer);
}

static void read_keys(live_view *view) {
    int page = terminal_measure().rows / 2;
    const struct {
        const char *key;
        int rows;
    } moves[] = {{"j", 1},    {"\033[B", 1},     {"k", -1},    {"\033[A", -1},
                 {" ", page}, {"\033[6~", page}, {"b", -page}, {"\033[5~", -page}};
    char keys[KEYS_SIZE] = "";
    ssize_t size = read(view->key_fd, keys, sizeof keys - 1);
    view->has_quit = size <= 0 || strpbrk(keys, "qQ");
    for (const char *next = keys; *next; next++) {
        for (size_t i = 0; i < COUNT_OF(moves); i++) {
            if (!strncmp(next, moves[i].key, strlen(moves[i].key))) {
                view->first_node += moves[i].rows;
            }
        }
    }
}

static void suspend(void) {
    terminal_give_back();
    raise(SIGSTOP);
    terminal_take(TERMINAL_SCREEN);
}

static void interact_until(live_view *view, int64_t deadline_ms) {
    for (int64_t left_ms = deadline_ms - monotonic_ms(); !view->has_quit;) {
        draw(view);
        struct pollfd sources[] = {{.fd = view->key_fd, .events = POLLIN},
                                   {.fd = view->signal_fd, .events = POLLIN}};
        poll(sources, COUNT_OF(sources), left_ms < INT32_MAX ? (int)left_ms : INT32_MAX);
        if (sources[0].revents) {
            read_keys(view);
        }
        if (sources[1].revents && signals_next(view->signal_fd) == SIGTSTP) {
            suspend();
        }
        if ((left_ms = deadline_ms - monotonic_ms()) <= 0) {
            return;
        }
    }
}

static bool is_passing(const hydra_status *failure) {
    return failure->code == HYDRA_OK || failure->code == HYDRA_UNAVAILABLE ||
           failure->code == HYDRA_DEADLINE_EXCEEDED;
}

static exit_status show_live(hydra_channel *channel, snapshot *snapshot, int64_t interval_ms) {
    live_view view = {
        .snapshot = snapshot,
        .signal_fd = signals_open((const int[]){SIGWINCH, SIGTSTP, 0}),
        .key_fd = isatty(STDIN_FILENO) ? STDIN_FILENO : -1,
    };
    terminal_take(TERMINAL_SCREEN);
    while (!view.has_quit && is_passing(&view.failure) && !ferror(stdout)) {
        interact_until(&view, monotonic_ms() + interval_ms + 1);
        if (!view.has_quit && take_snapshot(channel, &quick_call, snapshot, &view.failure)) {
            view.failure.code = HYDRA_OK;
        }
    }
    terminal_give_back();
    if (view.signal_fd >= 0) {
        close(view.signal_fd);
    }
    return is_passing(&view.failure) ? EXIT_OK : report_status(&view.failure);
}

/* ---- The command ---- */

static exit_status print_json(const snapshot *snapshot) {
    fputs("{\"status\": ", stdout);
    bool ok = print_as_json(&hydra_v1_monitoring_proto, &snapshot->cluster->base) == EXIT_OK;
    fputs(", \"nodes\": ", stdout);
    ok = ok && print_as_json(&hydra_v1_monitoring_proto, &snapshot->nodes->base) == EXIT_OK;
    fputs(", \"jobs\": ", stdout);
    ok = ok && print_as_json(&hydra_v1_computation_proto, &snapshot->jobs->base) == EXIT_OK;
    puts("}");
    return ok ? EXIT_OK : EXIT_FAILED;
}

static bool has_screen(void) {
    const char *type = getenv("TERM");
    return isatty(STDOUT_FILENO) && type && type[0] && strcmp(type, "dumb") != 0;
}

static exit_status show_top(const invocation *invocation, hydra_channel *channel) {
    int64_t interval_ms = DEFAULT_INTERVAL_MS;
    if (!flag_seconds(invocation, "interval", &interval_ms)) {
        return EXIT_USAGE;
    }
    snapshot snapshot = {0};
    hydra_status status;
    if (!take_snapshot(channel, &prompt_call, &snapshot, &status)) {
        return report_manager_failure(&status);
    }
    exit_status result = EXIT_OK;
    if (flag_given(invocation, "json")) {
        result = print_json(&snapshot);
    } else if (has_screen() && !flag_given(invocation, "once")) {
        result = show_live(channel, &snapshot, interval_ms);
    } else {
        top_print(&snapshot);
    }
    snapshot_free(&snapshot);
    return result;
}

const command top_command = {
    .name = "top",
    .summary = "Watch the nodes and the active jobs",
    .usage = "[-d SECONDS] [--once] [--json]",
    .description =
        "The arrow keys scroll the nodes, and q quits. If the output is not a terminal,\n"
        "it prints everything once.",
    .example = "hydractl top -d 0.5",
    .flags = (const flag[]){{"interval", 'd', "SECONDS", "between updates (2)"},
                            {"once", 0, NULL, "print once, even on a terminal"},
                            JSON_FLAG,
                            {0}},
    .run_with_manager = show_top,
};
