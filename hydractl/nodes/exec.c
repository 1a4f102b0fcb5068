/* hydractl exec: the parallel shell. */
#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/manager.h"
#include "hydractl/nodes/exec_call.h"
#include "hydractl/nodes/exec_view.h"
#include "hydractl/nodes/node_flags.h"
#include "hydractl/process_flags.h"
#include "hydractl/report.h"

typedef struct watching {
    exec_view *view;
    bool has_printed_id;
} watching;

static bool show(const Hydra__V1__ExecEvent *event, void *context, hydra_status *status) {
    watching *watching = context;
    if (event->detached_id && !watching->has_printed_id) {
        printf("%" PRId64 "\n", event->detached_id);
        watching->has_printed_id = true;
    }
    return exec_view_show(watching->view, event, status);
}

static exit_status follow(hydra_channel *channel, Hydra__V1__ExecRequest request, exec_view *view) {
    hydra_status status;
    bool ok = exec_call(channel, request, show, &(watching){.view = view}, &status);
    exit_status result = exec_view_close(view);
    if (!ok && status.code == HYDRA_UNAVAILABLE) {
        report_note("the outcome is unknown: if the command started, %s",
                    request.detach ? "\"hydractl detached list\" will show it"
                                   : "it has been ended");
    }
    return ok ? result : report_manager_failure(&status);
}

static exit_status execute(const invocation *invocation, Hydra__V1__ExecRequest request) {
    request.takes_input = flag_given(invocation, "stdin");
    request.detach = flag_given(invocation, "detach");
    if (request.takes_input && request.detach) {
        return report_usage(invocation, "a detached command has no input: give -i or -d, not both");
    }
    hydra_status status;
    hydra_channel *channel = manager_open(invocation, &status);
    exec_view *view = channel ? exec_view_create(!flag_given(invocation, "no-labels"),
                                                 flag_given(invocation, "merge"), &status)
                              : NULL;
    exit_status result = view ? follow(channel, request, view) : report_status(&status);
    hydra_channel_destroy(channel);
    if (view && result != EXIT_OK && invocation->argument_count == 1 &&
        strpbrk(invocation->arguments[0], " |;&<>")) {
        report_note("that word was taken for a program's name; for a shell's text, use --shell");
    }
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
    Hydra__V1__ExecRequest request = HYDRA__V1__EXEC_REQUEST__INIT;
    request.process = &process;
    request.choice = nodes_from_flags(invocation, NULL);
    exit_status result = request.choice ? execute(invocation, request) : EXIT_USAGE;
    hydra_message_free(request.choice);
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
    .description = "The command runs at most once on each node, with no shell, and without -i no\n"
                   "input. A SET is written as in node[01-09,12]. Nodes that are down or fail are\n"
                   "named, and make the exit status 1.",
    .example = "hydractl exec -a -b -- uname -r\n"
               "hydractl exec -w 'node[1-3]' -x node2 --shell 'df -h / | tail -1'",
    .flags =
        (const flag[]){
            NODE_FLAGS,
            EXEC_VIEW_FLAGS,
            {"stdin", 'i', NULL, "send standard input to every node"},
            {"detach", 'd', NULL, "start it, and print an id for \"hydractl detached\""},
            {"timeout", 'u', "SECONDS", "end the command after this long"},
            SHELL_FLAG,
            ENV_FLAG,
            {0},
        },
    .max_arguments = ANY_NUMBER,
    .runs_program = true,
    .run = run_exec,
};
