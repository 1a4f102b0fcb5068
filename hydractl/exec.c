/* hydractl exec: the parallel shell. */
#include <hydra/nodeset.h>
#include <string.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/secret.h"
#include "hydra/v1/management.hydra.h"
#include "hydractl/exec_view.h"
#include "hydractl/manager.h"
#include "hydractl/node_flags.h"
#include "hydractl/process_flags.h"
#include "hydractl/report.h"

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
    .description =
        "The command runs at most once on each node, with no shell and no input. A SET is\n"
        "written as in node[01-09,12]. Nodes that are down or fail are named, and make\n"
        "the exit status 1.",
    .example = "hydractl exec -a -b -- uname -r\n"
               "hydractl exec -w 'node[1-3]' -x node2 --shell 'df -h / | tail -1'",
    .flags =
        (const flag[]){
            NODE_FLAGS,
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
