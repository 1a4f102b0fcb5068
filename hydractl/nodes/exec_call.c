/* A call of ExecWithInput. A thread sends the input, so that neither direction blocks the other. */
#include "hydractl/nodes/exec_call.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/secret.h"
#include "hydractl/signals.h"
#include "hydractl/terminal.h"

typedef struct feeder {
    hydra_v1_management_exec_with_input_stream *stream;
    pthread_t thread;
    int stop_fd;
    int resize_fd;        /* -1 without a terminal */
    hydra_status failure; /* why standard input could not be read, or HYDRA_OK */
} feeder;

static Hydra__V1__WindowSize measure_window(void) {
    terminal_size size = terminal_measure();
    Hydra__V1__WindowSize window = HYDRA__V1__WINDOW_SIZE__INIT;
    window.rows = (uint32_t)size.rows;
    window.columns = (uint32_t)size.columns;
    return window;
}

/* These three return whether to go on. */

static bool send_input(const feeder *feeder, Hydra__V1__Input *input) {
    Hydra__V1__ExecRequest request = HYDRA__V1__EXEC_REQUEST__INIT;
    request.input = input;
    return hydra_v1_management_exec_with_input_write_wait(feeder->stream, &request);
}

static bool send_window(const feeder *feeder) {
    signals_next(feeder->resize_fd);
    Hydra__V1__WindowSize window = measure_window();
    Hydra__V1__Input input = HYDRA__V1__INPUT__INIT;
    input.window = &window;
    return send_input(feeder, &input);
}

/* A failure cancels the call, so that the process does not take half its input for the whole. */
static bool send_chunk(feeder *feeder) {
    uint8_t chunk[OUTPUT_CHUNK_BYTES];
    ssize_t size = read(STDIN_FILENO, chunk, sizeof chunk);
    if (size > 0) {
        Hydra__V1__Input input = HYDRA__V1__INPUT__INIT;
        input.data = (ProtobufCBinaryData){(size_t)size, chunk};
        return send_input(feeder, &input);
    }
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) {
        return true;
    }
    if (size < 0) {
        hy_file_error(&feeder->failure, "read", "standard input");
        hydra_call_cancel(feeder->stream->base);
    } else if (feeder->resize_fd >= 0) {
        hydra_status_set(&feeder->failure, HYDRA_CANCELLED, "the terminal has closed");
        hydra_call_cancel(feeder->stream->base);
    } else {
        hydra_call_close_send(feeder->stream->base);
    }
    return false;
}

static void *feed(void *context) {
    feeder *feeder = context;
    for (bool goes_on = true; goes_on;) {
        struct pollfd sources[] = {
            {.fd = feeder->stop_fd, .events = POLLIN},
            {.fd = feeder->resize_fd, .events = POLLIN},
            {.fd = STDIN_FILENO, .events = POLLIN},
        };
        poll(sources, COUNT_OF(sources), -1);
        goes_on = !sources[0].revents && (!sources[1].revents || send_window(feeder)) &&
                  (!sources[2].revents || send_chunk(feeder));
    }
    return NULL;
}

static bool start_feeding(feeder *feeder, hydra_status *status) {
    feeder->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (feeder->stop_fd >= 0 &&
        (errno = pthread_create(&feeder->thread, NULL, feed, feeder)) != 0) {
        close(feeder->stop_fd);
        feeder->stop_fd = -1;
    }
    return feeder->stop_fd >= 0 || hy_file_error(status, "start reading", "standard input");
}

/* The call must have ended, or the thread may be waiting to write to it. */
static void stop_feeding(feeder *feeder) {
    if (feeder->stop_fd >= 0) {
        eventfd_write(feeder->stop_fd, 1);
        pthread_join(feeder->thread, NULL);
        close(feeder->stop_fd);
    }
}

static bool converse(feeder *feeder, const Hydra__V1__ExecRequest *request, event_handler *handle,
                     void *context, hydra_status *status) {
    hydra_v1_management_exec_with_input_stream *stream = feeder->stream;
    bool ok = true;
    if (hydra_v1_management_exec_with_input_write_wait(stream, request) && request->takes_input) {
        ok = start_feeding(feeder, status);
    }
    for (const Hydra__V1__ExecEvent *event;
         ok && (event = hydra_v1_management_exec_with_input_read(stream));) {
        ok = handle(event, context, status);
    }
    if (!ok) {
        hydra_call_cancel(stream->base);
    }
    stop_feeding(feeder);
    if (ok && feeder->failure.code != HYDRA_OK) {
        *status = feeder->failure;
        ok = false;
    }
    return hydra_v1_management_exec_with_input_close(stream, ok ? status : NULL) && ok;
}

bool exec_call(hydra_channel *channel, Hydra__V1__ExecRequest request, event_handler *handle,
               void *context, hydra_status *status) {
    char request_id[RANDOM_ID_SIZE];
    request.request_id = request_id;
    feeder feeder = {.stop_fd = -1, .resize_fd = -1};
    feeder.stream = hy_random_id(request_id, status)
                        ? hydra_v1_management_exec_with_input(channel, NULL, status)
                        : NULL;
    if (!feeder.stream) {
        return false;
    }
    Hydra__V1__WindowSize window;
    if (request.terminal) {
        feeder.resize_fd = signals_open((const int[]){SIGWINCH, 0});
        window = measure_window();
        request.terminal = &window;
    }
    bool ok = converse(&feeder, &request, handle, context, status);
    if (feeder.resize_fd >= 0) {
        close(feeder.resize_fd);
    }
    return ok;
}
