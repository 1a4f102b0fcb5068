/* The daemon's ends of an exec's pipes and terminals. */
#include "node/exec/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/daemon.h"
#include "cluster/program/memory.h"

static struct event *watch(int fd, short what, const stream_callbacks *callbacks) {
    fcntl(fd, F_SETFL, O_NONBLOCK);
    event_callback_fn callback = what == EV_READ ? callbacks->readable : callbacks->writable;
    return must(
        event_new(callbacks->base, fd, (short)(what | EV_PERSIST), callback, callbacks->context));
}

bool streams_open_pipes(streams *streams, const stream_callbacks *callbacks, hydra_status *status) {
    int ends[2];
    for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
        if (pipe2(ends, O_CLOEXEC) != 0) {
            return hy_file_error(status, "create", "a pipe");
        }
        streams->outputs[i] = watch(ends[0], EV_READ, callbacks);
        streams->for_process[i] = ends[1];
    }
    if (!callbacks->writable) {
        return true;
    }
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return hy_file_error(status, "create", "a pipe");
    }
    streams->for_process[SLOT_INPUT] = ends[0];
    streams->input = watch(ends[1], EV_WRITE, callbacks);
    return true;
}

/* So that erasing a character erases all its bytes. */
static bool expect_utf8(int terminal) {
    struct termios modes;
    if (tcgetattr(terminal, &modes) != 0) {
        return false;
    }
    modes.c_iflag |= IUTF8;
    return tcsetattr(terminal, TCSANOW, &modes) == 0;
}

bool streams_open_terminal(streams *streams, const Hydra__V1__WindowSize *size,
                           const stream_callbacks *callbacks, hydra_status *status) {
    static const slot_stream uses[] = {SLOT_OUTPUT, SLOT_ERROR_OUTPUT, SLOT_INPUT};
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    int master = posix_openpt(flags);
    if (master < 0) {
        return hy_file_error(status, "open", "a terminal");
    }
    streams->outputs[0] = watch(master, EV_READ, callbacks);
    bool ok = unlockpt(master) == 0;
    for (size_t i = 0; ok && i < COUNT_OF(uses); i++) {
        streams->for_process[uses[i]] = ioctl(master, TIOCGPTPEER, flags);
        ok = streams->for_process[uses[i]] >= 0;
    }
    int copy = ok && expect_utf8(master) ? fcntl(master, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        return hy_file_error(status, "open", "a terminal");
    }
    streams->input = watch(copy, EV_WRITE, callbacks);
    streams_resize(streams, size);
    return true;
}

void streams_hand_over(streams *streams) {
    for (int i = 0; i < SLOT_STREAM_COUNT; i++) {
        if (streams->for_process[i] >= 0) {
            close(streams->for_process[i]);
            streams->for_process[i] = -1;
        }
    }
}

void streams_watch_outputs(const streams *streams, bool wanted) {
    for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
        if (streams->outputs[i] && wanted) {
            event_add(streams->outputs[i], NULL);
        } else if (streams->outputs[i]) {
            event_del(streams->outputs[i]);
        }
    }
}

int streams_output_index(const streams *streams, int fd) {
    return streams->outputs[0] && event_get_fd(streams->outputs[0]) == fd ? 0 : 1;
}

size_t streams_read(streams *streams, int index, ProtobufCBinaryData into, bool has_ended) {
    ssize_t size = read(event_get_fd(streams->outputs[index]), into.data, into.len);
    if (size == 0 || (size < 0 && (errno != EAGAIN || has_ended))) {
        event_close(&streams->outputs[index]);
    }
    return size > 0 ? (size_t)size : 0;
}

void streams_resize(const streams *streams, const Hydra__V1__WindowSize *size) {
    if (streams->input) {
        struct winsize window = {.ws_row = (unsigned short)size->rows,
                                 .ws_col = (unsigned short)size->columns};
        ioctl(event_get_fd(streams->input), TIOCSWINSZ, &window);
    }
}

void streams_close_input(streams *streams) {
    event_close(&streams->input);
}

void streams_close(streams *streams) {
    streams_hand_over(streams);
    streams_close_input(streams);
    for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
        event_close(&streams->outputs[i]);
    }
}
