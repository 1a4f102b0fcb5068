/*
 * The NodeExecution service. Output goes from a process's pipes to the call. While the call is full
 * the pipes are not read, so the process waits and the daemon holds one chunk. Input goes the other
 * way, and the call is paused while a piece of it waits for the process.
 */
#include "node/exec/execution.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/node.hydra.h"
#include "node/exec/streams.h"

typedef struct run {
    node *node;
    hydra_v1_node_execution_run_call *call; /* NULL once finished */
    bool has_begun;
    slot *slot; /* NULL once the process has ended */
    slot_outcome outcome;
    streams streams;
    Hydra__V1__Progress *held; /* output that did not fit */

    ProtobufCBinaryData held_input; /* a copy of what the process has not taken yet */
    bool input_has_ended;
} run;

static void finish(run *run) {
    if (run->slot) {
        slot_abandon(run->slot);
        run->slot = NULL;
    }
    streams_close(&run->streams);
    if (run->call) {
        hydra_call_finish(run->call->base);
        run->call = NULL;
    }
}

/* ---- Output ---- */

/* Returns whether more may be sent. */
static bool send_progress(run *run, const Hydra__V1__Progress *progress) {
    hydra_send_result result = hydra_v1_node_execution_run_send(run->call, progress);
    if (result == HYDRA_FULL) {
        run->held = copy_message(&progress->base);
        streams_watch_outputs(&run->streams, false);
    } else if (result == HYDRA_CLOSED || progress->outcome) {
        finish(run);
    }
    return run->call && !run->held;
}

/* Passes on one chunk, and returns whether more may be sent. */
static bool relay(run *run, int index) {
    uint8_t buffer[OUTPUT_CHUNK_BYTES];
    ProtobufCBinaryData chunk = {sizeof buffer, buffer};
    chunk.len = streams_read(&run->streams, index, chunk, !run->slot);
    Hydra__V1__Progress progress = HYDRA__V1__PROGRESS__INIT;
    *(index == 0 ? &progress.output : &progress.error_output) = chunk;
    return chunk.len == 0 || send_progress(run, &progress);
}

/* After the process has ended: what is left in its pipes, and then its outcome. */
static void send_remainder(run *run) {
    for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
        while (run->streams.outputs[i]) {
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
    relay(run, streams_output_index(&run->streams, fd));
}

static void on_writable(hydra_v1_node_execution_run_call *call, void *context) {
    (void)call;
    run *run = context;
    Hydra__V1__Progress *held = run->held;
    run->held = NULL;
    if (held && run->call && send_progress(run, held)) {
        if (run->slot) {
            streams_watch_outputs(&run->streams, true);
        } else {
            send_remainder(run);
        }
    }
    hydra_message_free(held);
}

/* ---- Input ---- */

/* Returns how many bytes are dealt with. Once nothing can read them, that is all. */
static size_t write_some(run *run, ProtobufCBinaryData data) {
    if (!run->streams.input || data.len == 0) {
        return data.len;
    }
    ssize_t size = write(event_get_fd(run->streams.input), data.data, data.len);
    if (size < 0 && errno != EAGAIN) {
        streams_close_input(&run->streams);
        return data.len;
    }
    return size > 0 ? (size_t)size : 0;
}

static void release_input(run *run) {
    free(run->held_input.data);
    run->held_input = (ProtobufCBinaryData){0};
    if (run->input_has_ended) {
        streams_close_input(&run->streams);
    } else if (run->streams.input) {
        event_del(run->streams.input);
    }
    if (run->call) {
        hydra_call_resume(run->call->base);
    }
}

static void on_input_writable(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    run *run = context;
    ProtobufCBinaryData *held = &run->held_input;
    size_t size = write_some(run, *held);
    held->len -= size;
    memmove(held->data, held->data + size, held->len);
    if (held->len == 0) {
        release_input(run);
    }
}

static void take_input(run *run, const Hydra__V1__Input *input) {
    if (input->window) {
        streams_resize(&run->streams, input->window);
    }
    size_t size = write_some(run, input->data);
    size_t left = input->data.len - size;
    if (left > 0) {
        run->held_input =
            (ProtobufCBinaryData){left, (uint8_t *)copy_bytes(input->data.data + size, left)};
        event_add(run->streams.input, NULL);
        hydra_call_pause(run->call->base);
    }
}

/* ---- The process ---- */

static void on_ended(const slot_outcome *outcome, void *context) {
    run *run = context;
    run->slot = NULL;
    run->outcome = *outcome;
    streams_close_input(&run->streams);
    release_input(run);
    if (!run->held) {
        send_remainder(run);
    }
}

static bool start(run *run, const Hydra__V1__RunRequest *request, hydra_status *status) {
    stream_callbacks callbacks = {
        .base = run->node->loop.base,
        .readable = on_readable,
        .writable = request->takes_input || request->terminal ? on_input_writable : NULL,
        .context = run,
    };
    bool is_open = request->terminal
                       ? streams_open_terminal(&run->streams, request->terminal, &callbacks, status)
                       : streams_open_pipes(&run->streams, &callbacks, status);
    if (is_open) {
        Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
        order.process = request->process;
        run->slot =
            slots_run(run->node->slots, &order, run->streams.for_process, on_ended, run, status);
    }
    streams_hand_over(&run->streams);
    return run->slot != NULL;
}

static void begin(run *run, const Hydra__V1__RunRequest *request) {
    run->has_begun = true;
    hydra_status status;
    if (process_check(request->process, &status) && start(run, request, &status)) {
        streams_watch_outputs(&run->streams, true);
        return;
    }
    streams_close(&run->streams);
    run->outcome.kind = HYDRA__V1__OUTCOME__KIND__NOT_STARTED;
    snprintf(run->outcome.reason, sizeof run->outcome.reason, "%s", status.message);
    send_remainder(run);
}

/* ---- The call ---- */

static void on_request(hydra_v1_node_execution_run_call *call, const Hydra__V1__RunRequest *request,
                       void *context) {
    (void)call;
    run *run = context;
    if (!run->has_begun) {
        begin(run, request);
    }
    if (request->input && run->call) {
        take_input(run, request->input);
    }
}

static void on_requests_ended(hydra_v1_node_execution_run_call *call, void *context) {
    (void)call;
    run *run = context;
    run->input_has_ended = true;
    if (!run->has_begun) {
        finish(run);
    } else if (run->held_input.len == 0) {
        streams_close_input(&run->streams);
    }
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
    run->node->relayed_call_count--;
    hydra_message_free(run->held);
    free(run->held_input.data);
    free(run);
}

static void handle_run(hydra_v1_node_execution_run_call *call, void *state) {
    static const hydra_v1_node_execution_run_events events = {
        .message = on_request,
        .end = on_requests_ended,
        .writable = on_writable,
        .cancelled = on_cancelled,
        .done = on_done,
    };
    run *run = allocate(1, sizeof *run);
    *run = (struct run){.node = state, .call = call, .streams = STREAMS_INIT};
    run->node->relayed_call_count++;
    hydra_v1_node_execution_run_listen(call, &events, run);
}

void execution_serve(node *node) {
    hydra_v1_node_execution_serve(node->server,
                                  &(hydra_v1_node_execution_handlers){.run = handle_run}, node);
}
