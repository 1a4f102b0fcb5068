/* Helpers. One's exit status is its verdict's code, and its error output is the message. */
#include "node/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "node/cache/build.h"
#include "node/cache/sweep.h"
#include "node/devices/sources.h"
#include "node/exec/copying.h"
#include "node/guest/runner/runner.h"
#include "node/monitor/ipmi.h"
#include "node/ranks/launcher/launcher.h"
#include "node/sandbox/host.h"
#include "node/settings/settings.h"

#define MAX_ARGUMENTS 8

struct helper {
    helper_order order;
    slot *slot; /* NULL once it has ended */
    struct event *output;
    int errors;
    bool is_paused;
    bool output_ended;
    hydra_status verdict;
};

/* ---- In the daemon ---- */

void helper_abandon(helper *helper) {
    if (!helper) {
        return;
    }
    if (helper->slot) {
        slot_abandon(helper->slot);
    }
    event_close(&helper->output);
    if (helper->errors >= 0) {
        close(helper->errors);
    }
    free(helper);
}

void helper_pause(helper *helper) {
    helper->is_paused = true;
    event_del(helper->output);
}

void helper_resume(helper *helper) {
    helper->is_paused = false;
    if (!helper->slot) {
        event_active(helper->output, EV_READ, 0);
    } else if (!helper->output_ended) {
        event_add(helper->output, NULL);
    }
}

static void on_readable(evutil_socket_t fd, short events, void *context) {
    (void)events;
    helper *helper = context;
    helper_order order = helper->order;
    uint8_t chunk[HELPER_CHUNK_BYTES];
    ssize_t size = read(fd, chunk, sizeof chunk);
    if (size > 0) {
        if (!helper->slot) {
            event_active(helper->output, EV_READ, 0);
        }
        order.output((ProtobufCBinaryData){(size_t)size, chunk}, order.context);
    } else if (!helper->slot) {
        hydra_status verdict = helper->verdict;
        helper_abandon(helper);
        order.done(&verdict, order.context);
    } else if (size == 0) {
        helper->output_ended = true;
        event_del(helper->output);
    }
}

static void read_verdict(helper *helper, const slot_outcome *outcome) {
    hydra_status *verdict = &helper->verdict;
    if (outcome->kind == HYDRA__V1__OUTCOME__KIND__EXITED &&
        outcome->code <= HYDRA_UNAUTHENTICATED) {
        char text[HYDRA_STATUS_MESSAGE_SIZE];
        ssize_t size = read(helper->errors, text, sizeof text);
        verdict->code = (hydra_code)outcome->code;
        escape_bytes(text, size > 0 ? (size_t)size : 0, verdict->message, sizeof verdict->message);
        return;
    }
    Hydra__V1__Outcome ending = slot_outcome_message(outcome);
    char *description = outcome_describe(&ending);
    bool was_killed = outcome->kind == HYDRA__V1__OUTCOME__KIND__SIGNALLED;
    hydra_status_set(verdict, was_killed ? HYDRA_ABORTED : HYDRA_UNAVAILABLE,
                     "the node's helper process: %s", description);
    free(description);
}

static void on_ended(const slot_outcome *outcome, void *context) {
    helper *helper = context;
    helper->slot = NULL;
    read_verdict(helper, outcome);
    if (!helper->is_paused) {
        helper_resume(helper);
    }
}

static int open_pipe(int *write_end, hydra_status *status) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        hy_file_error(status, "create", "a pipe");
        return -1;
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *write_end = ends[1];
    return ends[0];
}

static slot *run(node *node, helper *helper, const int *streams, hydra_status *status) {
    ProtobufCBinaryData words[2 + MAX_ARGUMENTS] = {text_as_bytes("/proc/self/exe"),
                                                    text_as_bytes(HELPER_FLAG)};
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    process.arguments = words;
    process.n_arguments = 2;
    for (const char *const *word = helper->order.arguments; *word; word++) {
        words[process.n_arguments++] = text_as_bytes(*word);
    }
    process.directory = text_as_bytes("/");
    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.process = &process;
    return slots_run(node->slots, &order, streams, on_ended, helper, status);
}

helper *helper_start(node *node, const helper_order *order, hydra_status *status) {
    helper *helper = allocate(1, sizeof *helper);
    helper->order = *order;
    int streams[SLOT_STREAM_COUNT];
    for (int i = 0; i < SLOT_STREAM_COUNT; i++) {
        streams[i] = i == SLOT_INPUT ? order->input : -1;
    }
    helper->errors = open_pipe(&streams[SLOT_ERROR_OUTPUT], status);
    int output = helper->errors < 0 ? -1 : open_pipe(&streams[SLOT_OUTPUT], status);
    if (output >= 0) {
        helper->output =
            must(event_new(node->loop.base, output, EV_READ | EV_PERSIST, on_readable, helper));
        helper->slot = run(node, helper, streams, status);
        close(streams[SLOT_OUTPUT]);
    }
    if (helper->errors >= 0) {
        close(streams[SLOT_ERROR_OUTPUT]);
    }
    if (!helper->slot) {
        helper_abandon(helper);
        status->code = HYDRA_UNAVAILABLE;
        return NULL;
    }
    helper_resume(helper);
    return helper;
}

/* ---- In the helper ---- */

/* For "hydractl doctor". */
static bool check_settings(char **arguments, hydra_status *status) {
    node_options options = settings_defaults();
    bool ok =
        settings_read_file(&options, arguments[0], status) && settings_complete(&options, status);
    settings_free(&options);
    return ok;
}

static const struct {
    const char *name;
    helper_task *run;
    int argument_count;
} kinds[] = {
    {BUILD_HELPER, build_unit, 3},
    {SANDBOXED_BUILD_HELPER, build_unit_in_sandbox, 3},
    {IMAGE_HELPER, build_image, 2},
    {GUEST_HELPER, run_guest, 1},
    {LAUNCHER_HELPER, run_launcher, 0},
    {SWEEP_HELPER, sweep_cache, 3},
    {IPMI_HELPER, run_ipmitool, 0},
    {RECEIVE_HELPER, receive_copy, 2},
    {SEND_HELPER, send_copy, 2},
    {TEST_DIRECTORY_HELPER, test_directory, 2},
    {OPENCL_HELPER, write_opencl_devices, 0},
    {SANDBOX_TRIAL_HELPER, sandbox_host_try, 1},
    {"check-settings", check_settings, 1},
    {AMD_HELPER, write_amd_gpus, 1},
};

int helper_main(int count, char **arguments) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    hydra_status verdict = {HYDRA_INVALID_ARGUMENT, HELPER_FLAG " is for hydra-node's own use\n"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (count == 1 + kinds[i].argument_count && !strcmp(arguments[0], kinds[i].name)) {
            verdict = (hydra_status){0};
            if (kinds[i].run(arguments + 1, &verdict)) {
                verdict.code = HYDRA_OK;
            }
        }
    }
    fputs(verdict.message, stderr);
    return (int)verdict.code;
}
