/* The line between the daemon and a launcher. */
#include "node/ranks/line.h"

#include <errno.h>
#include <event2/buffer.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/program/memory.h"

/* Linux passes up to 253 descriptors at once. */
#define PIPES_PER_BATCH 128

#define READ_BYTES (64 * 1024)

/* More than a socket holds, so only a process that could not be killed sends more. */
#define MOST_READS_LEFT 256

struct line {
    line_options options;
    int socket;
    struct event *readable;
    struct event *writable;
    struct evbuffer *incoming;
    struct evbuffer *outgoing;
    bool is_closed;
};

/* ---- Pipes ---- */

typedef union pipe_batch {
    char space[CMSG_SPACE(PIPES_PER_BATCH * sizeof(int))];
    struct cmsghdr header;
} pipe_batch;

/* A batch's one byte says whether it is the last. */
bool line_send_pipes(int socket, const int *pipes, size_t count) {
    for (size_t done = 0; done < count; done += PIPES_PER_BATCH) {
        bool is_last = count - done <= PIPES_PER_BATCH;
        size_t size_bytes = (is_last ? count - done : PIPES_PER_BATCH) * sizeof *pipes;
        pipe_batch batch = {{0}};
        batch.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&batch.header), pipes + done, size_bytes);
        struct msghdr message = {.msg_iov = &(struct iovec){&is_last, sizeof is_last},
                                 .msg_iovlen = 1,
                                 .msg_control = &batch,
                                 .msg_controllen = CMSG_SPACE(size_bytes)};
        if (sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) <= 0) {
            return false;
        }
    }
    return true;
}

bool line_receive_pipes(int socket, int pipes[LINE_MAX_PIPES], size_t *count) {
    *count = 0;
    for (char is_last = false; !is_last;) {
        pipe_batch batch = {{0}};
        struct msghdr message = {.msg_iov = &(struct iovec){&is_last, sizeof is_last},
                                 .msg_iovlen = 1,
                                 .msg_control = &batch,
                                 .msg_controllen = sizeof batch};
        errno = EPROTO;
        if (*count + PIPES_PER_BATCH > LINE_MAX_PIPES ||
            recvmsg(socket, &message, MSG_CMSG_CLOEXEC) <= 0) {
            return false;
        }
        if (message.msg_flags & MSG_CTRUNC || batch.header.cmsg_len <= CMSG_LEN(0)) {
            errno = message.msg_flags & MSG_CTRUNC ? EMFILE : EPROTO;
            return false;
        }
        size_t size_bytes = batch.header.cmsg_len - CMSG_LEN(0);
        memcpy(pipes + *count, CMSG_DATA(&batch.header), size_bytes);
        *count += size_bytes / sizeof *pipes;
    }
    return true;
}

/* ---- Hearing ---- */

static void stop_hearing(line *line, bool is_garbled) {
    line->is_closed = true;
    event_del(line->readable);
    line->options.closed(is_garbled, line->options.context);
}

/* Returns whether there was a whole message. */
static bool hear_one(line *line) {
    uint32_t size_bytes;
    if (evbuffer_copyout(line->incoming, &size_bytes, sizeof size_bytes) != sizeof size_bytes) {
        return false;
    }
    if (size_bytes > LINE_MAX_MESSAGE_BYTES) {
        stop_hearing(line, true);
        return false;
    }
    size_t whole_bytes = sizeof size_bytes + size_bytes;
    if (evbuffer_get_length(line->incoming) < whole_bytes) {
        return false;
    }
    const uint8_t *whole = must(evbuffer_pullup(line->incoming, (ev_ssize_t)whole_bytes));
    void *message =
        hydra_message_decode(line->options.incoming, whole + sizeof size_bytes, size_bytes, NULL);
    evbuffer_drain(line->incoming, whole_bytes);
    if (!message) {
        stop_hearing(line, true);
        return false;
    }
    line->options.heard(message, line->options.context);
    hydra_message_free(message);
    return true;
}

/* Returns whether there may be more to read now. */
static bool read_some(line *line) {
    uint8_t piece[READ_BYTES];
    ssize_t size = recv(line->socket, piece, sizeof piece, MSG_DONTWAIT);
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN) {
            stop_hearing(line, false);
        }
        return false;
    }
    if (evbuffer_add(line->incoming, piece, (size_t)size) != 0) {
        out_of_memory();
    }
    while (hear_one(line)) {
    }
    return true;
}

static void on_readable(evutil_socket_t socket, short events, void *line) {
    (void)socket, (void)events;
    read_some(line);
}

void line_drain(line *line) {
    for (int i = 0; i < MOST_READS_LEFT && !line->is_closed && read_some(line); i++) {
    }
}

/* ---- Sending ---- */

/* If the other end has gone, reading says so. */
static void write_some(line *line) {
    if (evbuffer_write(line->outgoing, line->socket) < 0 && errno != EAGAIN) {
        evbuffer_drain(line->outgoing, line_unsent_bytes(line));
    }
    if (line_unsent_bytes(line) > 0) {
        event_add(line->writable, NULL);
    }
}

static void on_writable(evutil_socket_t socket, short events, void *line) {
    (void)socket, (void)events;
    write_some(line);
}

void line_send(line *line, const ProtobufCMessage *message) {
    size_t size_bytes = 0;
    uint8_t *encoded = must(hydra_message_encode(message, &size_bytes, NULL));
    uint32_t head = (uint32_t)size_bytes;
    if (evbuffer_add(line->outgoing, &head, sizeof head) != 0 ||
        evbuffer_add(line->outgoing, encoded, size_bytes) != 0) {
        out_of_memory();
    }
    free(encoded);
    write_some(line);
}

size_t line_unsent_bytes(const line *line) {
    return evbuffer_get_length(line->outgoing);
}

void line_flush(line *line) {
    while (line_unsent_bytes(line) > 0) {
        poll(&(struct pollfd){.fd = line->socket, .events = POLLOUT}, 1, -1);
        write_some(line);
    }
}

/* ---- Life ---- */

line *line_create(struct event_base *base, int socket, const line_options *options) {
    evutil_make_socket_nonblocking(socket);
    line *line = allocate(1, sizeof *line);
    *line = (struct line){
        .options = *options,
        .socket = socket,
        .readable = must(event_new(base, socket, EV_READ | EV_PERSIST, on_readable, line)),
        .writable = must(event_new(base, socket, EV_WRITE, on_writable, line)),
        .incoming = must(evbuffer_new()),
        .outgoing = must(evbuffer_new()),
    };
    event_add(line->readable, NULL);
    return line;
}

void line_destroy(line *line) {
    if (line) {
        event_free(line->readable);
        event_free(line->writable);
        evbuffer_free(line->incoming);
        evbuffer_free(line->outgoing);
        close(line->socket);
        free(line);
    }
}
