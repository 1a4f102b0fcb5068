/* hydractl exec: the parallel shell. */
#include <hydra/nodeset.h>
#include <string.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/secret.h"
#include "hydra/v1/management.hydra.h"
#include "hydractl/exec_view.h"
#include "hydractl/manager.h"
#include "hydractl/process_flags.h"
#include "hydractl/report.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HOSTFILE_LINE_SIZE (64 * 1024)

/* ---- Choosing nodes ---- */

/* Ends a line at LF, CRLF or CR, so that a comment never hides the next line. */
static bool read_line(FILE *file, char line[HOSTFILE_LINE_SIZE], hydra_status *status) {
    size_t length = 0;
    int next;
    while ((next = getc(file)) != EOF && next != '\n' && next != '\r') {
        if (next == '\0') {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "it holds a NUL: if the file is UTF-16, save it as UTF-8");
        }
        if (length == HOSTFILE_LINE_SIZE - 1) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the line is over 64 KiB long");
        }
        line[length++] = (char)next;
    }
    line[length] = '\0';
    if (next == '\r' && (next = getc(file)) != '\n') {
        ungetc(next, file);
    }
    return true;
}

static bool add_hostfile_line(hydra_nodeset *set, char *line, hydra_status *status) {
    if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))) {
        line += strlen(BYTE_ORDER_MARK);
    }
    line[strcspn(line, "#")] = '\0';
    return hydra_nodeset_add(set, line, status);
}

static bool add_hostfile(hydra_nodeset *set, const char *name, hydra_status *status) {
    FILE *file = fopen(name, "re");
    if (!file) {
        return hy_file_error(status, "read", name);
    }
    char line[HOSTFILE_LINE_SIZE];
    bool ok = true;
    for (long number = 1; ok && !feof(file) && !ferror(file); number++) {
        ok = (read_line(file, line, status) && add_hostfile_line(set, line, status)) ||
             hydra_status_set(status, status->code, "%s:%ld: %s", name, number, status->message);
    }
    ok = ok && (!ferror(file) || hy_file_error(status, "read", name));
    fclose(file);
    return ok;
}

typedef bool set_adder(hydra_nodeset *set, const char *value, hydra_status *status);

static bool add_each(hydra_nodeset *set, const invocation *invocation, const char *flag,
                     set_adder *add, hydra_status *status) {
    int position = 0;
    for (const char *value; (value = flag_next(invocation, flag, &position));) {
        if (!add(set, value, status)) {
            return false;
        }
    }
    return true;
}

/* Free request->nodes and request->exclude, whatever the result. */
static bool choose_nodes(const invocation *invocation, Hydra__V1__ExecRequest *request,
                         hydra_status *status) {
    hydra_nodeset *chosen = must(hydra_nodeset_create());
    hydra_nodeset *excluded = must(hydra_nodeset_create());
    bool ok = add_each(chosen, invocation, "nodes", hydra_nodeset_add, status) &&
              add_each(chosen, invocation, "hostfile", add_hostfile, status) &&
              add_each(excluded, invocation, "exclude", hydra_nodeset_add, status);
    request->all = flag_given(invocation, "all");
    request->nodes = must(hydra_nodeset_fold(chosen));
    request->exclude = must(hydra_nodeset_fold(excluded));
    hydra_nodeset_destroy(chosen);
    hydra_nodeset_destroy(excluded);
    if (!ok || request->all || request->nodes[0]) {
        return ok;
    }
    const char *hostfile = flag_value(invocation, "hostfile");
    return hostfile ? hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s names no node", hostfile)
                    : hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                       "choose nodes with -a, -w or --hostfile");
}

/* ---- Running ---- */

static exit_status follow(hydra_channel *channel, const Hydra__V1__ExecRequest *request,
                          exec_view *view) {
    hydra_status status;
    hydra_v1_management_exec_stream *stream =
        hydra_v1_management_exec(channel, request, NULL, &status);
    for (const Hydra__V1__ExecEvent *event; (event = hydra_v1_management_exec_read(stream));) {
        if (!exec_view_show(view, event, &status)) {
            hydra_call_destroy(stream->base);
            exec_view_close(view);
            return report_status(&status);
        }
    }
    bool ok = hydra_v1_management_exec_close(stream, &status);
    exit_status result = exec_view_close(view);
    if (!ok && status.code == HYDRA_UNAVAILABLE) {
        report_note("the outcome is unknown: if the command started, it has been ended");
    }
    return ok ? result : report_manager_failure(&status);
}

static exit_status execute(const invocation *invocation, Hydra__V1__ExecRequest request) {
    hydra_status status;
    char request_id[RANDOM_ID_SIZE];
    request.request_id = request_id;
    hydra_channel *channel =
        hy_random_id(request_id, &status) ? manager_open(invocation, &status) : NULL;
    exec_view *view = channel ? exec_view_create(!flag_given(invocation, "no-labels"),
                                                 flag_given(invocation, "merge"), &status)
                              : NULL;
    exit_status result = view ? follow(channel, &request, view) : report_status(&status);
    hydra_channel_destroy(channel);
    return result;
}

static exit_status execute_process(const invocation *invocation, Hydra__V1__Process process) {
    if (!flag_seconds(invocation, "timeout", &process.timeout_ms)) {
        return EXIT_USAGE;
    }
    ProtobufCBinaryData shell[] = {text_as_bytes("sh"), text_as_bytes("-c"), process.arguments[0]};
    if (flag_given(invocation, "shell")) {
        process.arguments = shell;
        process.n_arguments = COUNT_OF(shell);
    }
    hydra_status status;
    Hydra__V1__ExecRequest request = HYDRA__V1__EXEC_REQUEST__INIT;
    request.process = &process;
    exit_status result = choose_nodes(invocation, &request, &status)
                             ? execute(invocation, request)
                             : report_usage(invocation, "%s", status.message);
    free(request.nodes);
    free(request.exclude);
    return result;
}

static exit_status run_exec(const invocation *invocation) {
    Hydra__V1__Process *process = process_from_flags(invocation);
    exit_status result = process ? execute_process(invocation, *process) : EXIT_USAGE;
    hydra_message_free(process);
    return result;
}

const command exec_command = {
    .name = "exec",
    .summary = "Run one command on many nodes at once",
    .usage = "(-a | -w SET | --hostfile FILE) [FLAGS] -- COMMAND...",
    .description =
        "The command runs at most once on each node, with no shell and no input. A SET is\n"
        "written as in node[01-09,12]. Nodes that are down or fail are named, and make\n"
        "the exit status 1.",
    .example = "hydractl exec -a -b -- uname -r\n"
               "hydractl exec -w 'node[1-3]' -x node2 --shell 'df -h / | tail -1'",
    .flags =
        (const flag[]){
            {"all", 'a', NULL, "every node"},
            {"nodes", 'w', "SET", "these nodes; it can repeat"},
            {"hostfile", 0, "FILE", "the sets in this file, where # starts a comment"},
            {"exclude", 'x', "SET", "but not these; it can repeat"},
            {"merge", 'b', NULL, "wait, and print identical output once"},
            {"no-labels", 'N', NULL, "leave out the nodes' names"},
            {"timeout", 'u', "SECONDS", "end the command after this long"},
            SHELL_FLAG,
            ENV_FLAG,
            {0},
        },
    .max_arguments = ANY_NUMBER,
    .runs_program = true,
    .run = run_exec,
};
