/*
 * The Copying service. A helper reads or writes the files, and the daemon only passes pieces
 * between the call and the helper's pipes, holding at most one each way.
 */
#include "node/exec/copying.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "cluster/program/copy.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/copy.hydra.h"

/* More than the default, so that the daemon and the helper wake each other less often. */
#define PIPE_BYTES (1024 * 1024)

struct copying {
    LIST_HEAD(, transfer) unfinished;
};

typedef struct transfer {
    LIST_ENTRY(transfer) link;
    node *node;
    hydra_v1_copying_copy_call *call; /* NULL once finished */
    helper *helper;
    bool receives;
    struct event *input; /* the pipe to the helper; NULL once closed */

    Hydra__V1__CopyRequest *held_request;
    size_t written_bytes; /* of that */
    bool requests_ended;
    Hydra__V1__CopyResponse *held_response;
} transfer;

static void finish(transfer *transfer, const hydra_status *status) {
    if (!transfer->call) {
        return;
    }
    LIST_REMOVE(transfer, link);
    event_close(&transfer->input);
    helper_abandon(transfer->helper);
    transfer->helper = NULL;
    if (status->code == HYDRA_OK) {
        hydra_call_finish(transfer->call->base);
    } else {
        /* The manager takes HYDRA_UNAVAILABLE for the loss of the node. */
        hydra_code code = status->code == HYDRA_UNAVAILABLE ? HYDRA_ABORTED : status->code;
        hydra_call_fail(transfer->call->base, code, "%s", status->message);
    }
    transfer->call = NULL;
}

/* ---- From the helper ---- */

static void on_helper_output(ProtobufCBinaryData chunk, void *context) {
    transfer *transfer = context;
    Hydra__V1__CopyResponse response = HYDRA__V1__COPY_RESPONSE__INIT;
    response.data = chunk;
    if (hydra_v1_copying_copy_send(transfer->call, &response) == HYDRA_FULL) {
        transfer->held_response = copy_message(&response.base);
        helper_pause(transfer->helper);
    }
}

static void on_call_writable(hydra_v1_copying_copy_call *call, void *context) {
    transfer *transfer = context;
    if (transfer->call && transfer->held_response &&
        hydra_v1_copying_copy_send(call, transfer->held_response) != HYDRA_FULL) {
        hydra_message_free(transfer->held_response);
        transfer->held_response = NULL;
        helper_resume(transfer->helper);
    }
}

static void on_helper_done(const hydra_status *verdict, void *context) {
    transfer *transfer = context;
    transfer->helper = NULL;
    finish(transfer, verdict);
}

/* ---- To the helper ---- */

/* Returns false if the pipe is full. What a helper that has ended will not read is dropped. */
static bool feed(transfer *transfer, ProtobufCBinaryData data) {
    while (transfer->input && transfer->written_bytes < data.len) {
        ssize_t size = write(event_get_fd(transfer->input), data.data + transfer->written_bytes,
                             data.len - transfer->written_bytes);
        if (size >= 0) {
            transfer->written_bytes += (size_t)size;
        } else if (errno == EAGAIN) {
            event_add(transfer->input, NULL);
            return false;
        } else {
            event_close(&transfer->input);
        }
    }
    transfer->written_bytes = 0;
    return true;
}

static void on_pipe_writable(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    transfer *transfer = context;
    if (feed(transfer, transfer->held_request->data)) {
        hydra_message_free(transfer->held_request);
        transfer->held_request = NULL;
        if (transfer->requests_ended) {
            event_close(&transfer->input);
        }
        hydra_call_resume(transfer->call->base);
    }
}

static const char *choose_helper(const Hydra__V1__CopyOrder *order) {
    if (!order || order->path.len >= PATH_MAX || bytes_hold_nul(order->path) ||
        order->name.len > NAME_MAX || bytes_hold_nul(order->name)) {
        return NULL;
    }
    switch (order->kind) {
    case HYDRA__V1__COPY_ORDER__KIND__TO_NODE:
        return RECEIVE_HELPER;
    case HYDRA__V1__COPY_ORDER__KIND__FROM_NODE:
        return SEND_HELPER;
    case HYDRA__V1__COPY_ORDER__KIND__TEST_DIRECTORY:
        return TEST_DIRECTORY_HELPER;
    default:
        return NULL;
    }
}

static bool start(transfer *transfer, const Hydra__V1__CopyOrder *order, hydra_status *status) {
    const char *kind = choose_helper(order);
    if (!kind) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a copy needs a kind, a path of up to 4,095 bytes and a name of up "
                                "to 255, with no NUL");
    }
    transfer->receives = order->kind == HYDRA__V1__COPY_ORDER__KIND__TO_NODE;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return hy_file_error(status, "create", "a pipe");
    }
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    fcntl(ends[1], F_SETPIPE_SZ, PIPE_BYTES);
    transfer->input =
        must(event_new(transfer->node->loop.base, ends[1], EV_WRITE, on_pipe_writable, transfer));

    char *path = copy_bytes(order->path.data, order->path.len);
    char *name = copy_bytes(order->name.data, order->name.len);
    helper_order wanted = {
        .arguments = (const char *[]){kind, path, name, NULL},
        .input = ends[0],
        .output = on_helper_output,
        .done = on_helper_done,
        .context = transfer,
    };
    transfer->helper = helper_start(transfer->node, &wanted, status);
    free(path);
    free(name);
    close(ends[0]);
    return transfer->helper != NULL;
}

static void on_request(hydra_v1_copying_copy_call *call, const Hydra__V1__CopyRequest *request,
                       void *context) {
    transfer *transfer = context;
    hydra_status status;
    if (transfer->call && !transfer->helper && !start(transfer, request->order, &status)) {
        finish(transfer, &status);
    }
    if (!feed(transfer, request->data)) {
        transfer->held_request = copy_message(&request->base);
        hydra_call_pause(call->base);
    }
}

static void on_requests_end(hydra_v1_copying_copy_call *call, void *context) {
    (void)call;
    transfer *transfer = context;
    transfer->requests_ended = true;
    if (!transfer->helper) {
        finish(transfer, &(hydra_status){HYDRA_INVALID_ARGUMENT, "the call has no order"});
    } else if (!transfer->held_request) {
        event_close(&transfer->input);
    }
}

/* ---- The call ---- */

static void on_cancelled(hydra_v1_copying_copy_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    transfer *transfer = context;
    if (transfer->helper && transfer->receives) {
        event_close(
            &transfer->input); /* it then removes what it has staged, however long that takes */
    } else {
        finish(transfer, reason);
    }
}

static void on_done(hydra_v1_copying_copy_call *call, void *context) {
    (void)call;
    transfer *transfer = context;
    transfer->node->relayed_call_count--;
    hydra_message_free(transfer->held_request);
    hydra_message_free(transfer->held_response);
    free(transfer);
}

static void handle_copy(hydra_v1_copying_copy_call *call, void *state) {
    static const hydra_v1_copying_copy_events events = {.message = on_request,
                                                        .end = on_requests_end,
                                                        .writable = on_call_writable,
                                                        .cancelled = on_cancelled,
                                                        .done = on_done};
    transfer *transfer = allocate(1, sizeof *transfer);
    transfer->node = state;
    transfer->call = call;
    transfer->node->relayed_call_count++;
    LIST_INSERT_HEAD(&transfer->node->copying->unfinished, transfer, link);
    hydra_v1_copying_copy_listen(call, &events, transfer);
}

void copying_serve(node *node) {
    node->copying = allocate(1, sizeof *node->copying);
    hydra_v1_copying_serve(node->server, &(hydra_v1_copying_handlers){.copy = handle_copy}, node);
}

void copying_stop(node *node) {
    while (node->copying && !LIST_EMPTY(&node->copying->unfinished)) {
        finish(LIST_FIRST(&node->copying->unfinished),
               &(hydra_status){HYDRA_ABORTED, "the node is stopping"});
    }
    free(node->copying);
    node->copying = NULL;
}

/* ---- In the helper ---- */

static bool go_home(const char *path, hydra_status *status) {
    if (path[0] == '/') {
        return true;
    }
    const char *home = getenv("HOME");
    if (!home || home[0] != '/') {
        const struct passwd *account = getpwuid(getuid());
        home = account ? account->pw_dir : NULL;
    }
    return home ? chdir(home) == 0 || hy_file_error(status, "enter the home directory", home)
                : hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                   "the node's account has no home: give an absolute path");
}

bool receive_copy(char **arguments, hydra_status *verdict) {
    static descriptor_source input = {.fd = STDIN_FILENO};
    return go_home(arguments[0], verdict) &&
           copy_receive(hy_descriptor_source(&input), arguments[1], arguments[0], verdict);
}

bool send_copy(char **arguments, hydra_status *verdict) {
    int output = STDOUT_FILENO;
    fcntl(output, F_SETPIPE_SZ, PIPE_BYTES);
    return go_home(arguments[0], verdict) &&
           copy_send(arguments[0], arguments[1], hy_descriptor_sink(&output), verdict);
}

bool test_directory(char **arguments, hydra_status *verdict) {
    return go_home(arguments[0], verdict) &&
           (is_directory(arguments[0]) ||
            hydra_status_set(verdict, HYDRA_OUT_OF_RANGE, "%s is not a directory", arguments[0]));
}
