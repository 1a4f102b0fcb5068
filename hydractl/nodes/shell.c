/* hydractl shell: a login shell, or another program, on one node. */
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydractl/manager.h"
#include "hydractl/nodes/exec_call.h"
#include "hydractl/report.h"
#include "hydractl/terminal.h"

/* A shell's exit status for a process that a signal ended is this and the signal's number. */
#define SIGNAL_STATUS_BASE 128

/* Only the node knows its account's home and shell. The user's words are only ever "$@". */
#define LOGIN_SCRIPT "cd 2>/dev/null; exec \"${SHELL:-/bin/sh}\" -l"
#define PROGRAM_SCRIPT "cd 2>/dev/null; exec \"$@\""

static bool show(const Hydra__V1__ExecEvent *event, void *context, hydra_status *status) {
    Hydra__V1__Outcome **outcome = context;
    const Hydra__V1__Progress *progress = event->progress;
    if (!progress) {
        return true;
    }
    if (progress->outcome && !*outcome) {
        *outcome = copy_message(&progress->outcome->base);
    }
    hy_write_all(STDERR_FILENO, progress->error_output.data, progress->error_output.len);
    return hy_write_all(STDOUT_FILENO, progress->output.data, progress->output.len) ||
           hy_file_error(status, "write to", "standard output");
}

static exit_status report_outcome(const char *node, const Hydra__V1__Outcome *outcome) {
    if (outcome->kind == HYDRA__V1__OUTCOME__KIND__EXITED) {
        return (exit_status)outcome->code;
    }
    char *description = outcome_describe(outcome);
    report_note("%s: %s", node, description);
    free(description);
    return outcome->kind == HYDRA__V1__OUTCOME__KIND__SIGNALLED
               ? (exit_status)(SIGNAL_STATUS_BASE + outcome->code)
               : EXIT_FAILED;
}

static exit_status run_on(hydra_channel *channel, char *node, Hydra__V1__Process *process,
                          bool has_terminal) {
    Hydra__V1__NodeChoice choice = HYDRA__V1__NODE_CHOICE__INIT;
    choice.nodes = node;
    Hydra__V1__WindowSize window = HYDRA__V1__WINDOW_SIZE__INIT;
    Hydra__V1__ExecRequest request = HYDRA__V1__EXEC_REQUEST__INIT;
    request.choice = &choice;
    request.process = process;
    request.takes_input = true;
    if (has_terminal) {
        request.terminal = &window;
        terminal_take(TERMINAL_RAW);
    }
    hydra_status status;
    Hydra__V1__Outcome *outcome = NULL;
    bool ok = exec_call(channel, request, show, &outcome, &status);
    terminal_give_back();
    exit_status result = outcome ? report_outcome(node, outcome)
                         : ok    ? report_failure("%s: the manager gave no outcome", node)
                                 : report_manager_failure(&status);
    hydra_message_free(outcome);
    return result;
}

static exit_status open_shell(const invocation *invocation, hydra_channel *channel) {
    char *const *words = invocation->arguments + 1;
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    ProtobufCBinaryData start[] = {text_as_bytes("sh"), text_as_bytes("-c"),
                                   text_as_bytes(*words ? PROGRAM_SCRIPT : LOGIN_SCRIPT),
                                   text_as_bytes("sh")};
    process.arguments =
        allocate(COUNT_OF(start) + (size_t)invocation->argument_count, sizeof *start);
    memcpy(process.arguments, start, sizeof start);
    for (process.n_arguments = COUNT_OF(start); *words; words++) {
        process.arguments[process.n_arguments++] = text_as_bytes(*words);
    }
    process.directory = text_as_bytes("/");

    /* A terminal would change the bytes that go through a pipe. */
    bool has_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    const char *type = getenv("TERM");
    char *pair = format_text("TERM=%s", has_terminal && type ? type : "dumb");
    ProtobufCBinaryData variable = text_as_bytes(pair);
    process.environment = &variable;
    process.n_environment = 1;

    exit_status result = run_on(channel, invocation->arguments[0], &process, has_terminal);
    free(pair);
    free(process.arguments);
    return result;
}

static exit_status run_shell(const invocation *invocation) {
    hydra_status status;
    if (!hy_name_check(invocation->arguments[0], &status)) {
        return report_usage(invocation, "a shell is on one node: %s", status.message);
    }
    return with_manager(invocation, open_shell);
}

const command shell_command = {
    .name = "shell",
    .summary = "Open a shell, or run one program, on a node's terminal",
    .usage = "NODE [-- COMMAND...]",
    .description =
        "It starts in the home directory of the node's account, and exits with the\n"
        "program's status. If standard input or output is not a terminal, the program gets\n"
        "pipes instead. Whatever it leaves running is ended; see \"exec --detach\".",
    .example = "hydractl shell node1\n"
               "tar c data | hydractl shell node1 -- tar x",
    .min_arguments = 1,
    .max_arguments = ANY_NUMBER,
    .run = run_shell,
};
