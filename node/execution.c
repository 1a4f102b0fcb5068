/*
 * The NodeExecution service. Output goes from a process's pipes to the call. While the call is full
 * the pipes are not read, so the process waits and the daemon holds one chunk.
 */
#include "node/execution.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/node.hydra.h"

typedef struct run {
    hydra_v1_node_execution_run_call *call; /* NULL once finished */
    slot *slot;                             /* NULL once the process has ended */
    slot_outcome outcome;
    struct event *pipes[OUTPUT_PIPE_COUNT]; /* each is NULL once it is closed */
    Hydra__V1__Progress *held;              /* what did not fit */
} run;

static void close_pipe(run *run, int index) {
    if (run->pipes[index]) {
        int fd = event_get_fd(run->pipes[index]);
        event_free(run->pipes[index]);
        close(fd);
        run->pipes[index] = NULL;
    }
}

static void watch_pipes(run *run, bool wanted) {
    for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
        if (run->pipes[i] && wanted) {
            event_add(run->pipes[i], NULL);
        } else if (run->pipes[i]) {
            event_del(run->pipes[i]);
        }
    }
}

static void finish(run *run) {
    if (run->slot) {
        slot_abandon(run->slot);
        run->slot = NULL;
    }
    for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
        close_pipe(run, i);
    }
    if (run->call) {
        hydra_call_finish(run->call->base);
        run->call = NULL;
    }
}

/* Returns whether more may be sent. */
static bool send_progress(run *run, const Hydra__V1__Progress *progress) {
    hydra_send_result result = hydra_v1_node_execution_run_send(run->call, progress);
    if (result == HYDRA_FULL) {
        run->held = copy_message(&progress->base);
        watch_pipes(run, false);
    } else if (result == HYDRA_CLOSED || progress->outcome) {
        finish(run);
    }
    return run->call && !run->held;
}

/* Passes on one chunk, and returns whether more may be sent. */
static bool relay(run *run, int index) {
    uint8_t chunk[OUTPUT_CHUNK_BYTES];
    ssize_t size = read(event_get_fd(run->pipes[index]), chunk, sizeof chunk);
    if (size <= 0) {
        /* Once the process has ended, an empty pipe has no more to come. */
        if (size == 0 || errno != EAGAIN || !run->slot) {
            close_pipe(run, index);
        }
        return true;
    }
    Hydra__V1__Progress progress = HYDRA__V1__PROGRESS__INIT;
    *(index == 0 ? &progress.output : &progress.error_output) =
        (ProtobufCBinaryData){(size_t)size, chunk};
    return send_progress(run, &progress);
}

/* After the process has ended: what is left in its pipes, and then its outcome. */
static void send_remainder(run *run) {
    for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
        while (run->pipes[i]) {
            if (!relay(run, i)) {
                return;
            }
        }
    }
    Hydra__V1__Outcome outcome = slot_outcome_message(&run->outcome);
    Hydra__V1__Progress progress = HYDRA__V1__PROGRESS__INIT;
    progress.outcome = &outcome;
    send_progress(run, &progress);
}

static void on_readable(evutil_socket_t fd, short events, void *context) {
    (void)events;
    run *run = context;
    relay(run, run->pipes[0] && event_get_fd(run->pipes[0]) == fd ? 0 : 1);
}

static void on_ended(const slot_outcome *outcome, void *context) {
    run *run = context;
    run->slot = NULL;
    run->outcome = *outcome;
    if (!run->held) {
        send_remainder(run);
    }
}

static void on_writable(hydra_v1_node_execution_run_call *call, void *context) {
    (void)call;
    run *run = context;
    Hydra__V1__Progress *held = run->held;
    run->held = NULL;
    if (held && run->call && send_progress(run, held)) {
        if (run->slot) {
            watch_pipes(run, true);
        } else {
            send_remainder(run);
        }
    }
    hydra_message_free(held);
}

static void on_cancelled(hydra_v1_node_execution_run_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    (void)reason;
    finish(context);
}

static void on_done(hydra_v1_node_execution_run_call *call, void *context) {
    (void)call;
    run *run = context;
    hydra_message_free(run->held);
    free(run);
}

static bool open_pipe(run *run, int index, struct event_base *base, int *write_end,
                      hydra_status *status) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return hy_file_error(status, "create", "a pipe");
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    run->pipes[index] = must(event_new(base, ends[0], EV_READ | EV_PERSIST, on_readable, run));
    *write_end = ends[1];
    return true;
}

static bool start(run *run, node *node, const Hydra__V1__Process *process, hydra_status *status) {
    int write_ends[SLOT_STREAM_COUNT] = {-1, -1, -1, -1};
    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.process = (Hydra__V1__Process *)process;
    if (open_pipe(run, 0, node->loop.base, &write_ends[0], status) &&
        open_pipe(run, 1, node->loop.base, &write_ends[1], status)) {
        run->slot = slots_run(node->slots, &order, write_ends, on_ended, run, status);
    }
    for (int i = 0; i < OUTPUT_PIPE_COUNT && write_ends[i] >= 0; i++) {
        close(write_ends[i]);
    }
    return run->slot != NULL;
}

static void handle_run(hydra_v1_node_execution_run_call *call, const Hydra__V1__RunRequest *request,
                       void *state) {
    static const hydra_v1_node_execution_run_events events = {
        .writable = on_writable, .cancelled = on_cancelled, .done = on_done};
    run *run = allocate(1, sizeof *run);
    run->call = call;
    hydra_v1_node_execution_run_listen(call, &events, run);
    hydra_status status;
    if (process_check(request->process, &status) && start(run, state, request->process, &status)) {
        watch_pipes(run, true);
        return;
    }
    run->outcome.kind = HYDRA__V1__OUTCOME__KIND__NOT_STARTED;
    snprintf(run->outcome.reason, sizeof run->outcome.reason, "%s", status.message);
    send_remainder(run);
}

void execution_serve(node *node) {
    hydra_v1_node_execution_serve(node->server,
                                  &(hydra_v1_node_execution_handlers){.run = handle_run}, node);
}
