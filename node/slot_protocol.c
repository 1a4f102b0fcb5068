/* An order is a size, which carries the pipes, and then an encoded Process. Size 0 is a stop. */
#include "node/slot_protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "cluster/program/memory.h"

#define PIPES_BYTES (OUTPUT_PIPE_COUNT * sizeof(int))

typedef union pipe_control {
    char space[CMSG_SPACE(PIPES_BYTES)];
    struct cmsghdr header;
} pipe_control;

static bool send_all(int socket, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            return false;
        }
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static bool receive_all(int socket, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t received = recv(socket, (char *)data + done, size - done, 0);
        if (received == 0 || (received < 0 && errno != EINTR)) {
            return false;
        }
        done += received > 0 ? (size_t)received : 0;
    }
    return true;
}

static struct msghdr make_header(struct iovec *data, pipe_control *control) {
    return (struct msghdr){
        .msg_iov = data,
        .msg_iovlen = 1,
        .msg_control = control->space,
        .msg_controllen = sizeof control->space,
    };
}

bool slot_send_process(int socket, const Hydra__V1__Process *process,
                       const int pipes[OUTPUT_PIPE_COUNT]) {
    size_t size;
    uint8_t *encoded = must(hydra_message_encode(&process->base, &size, NULL));
    pipe_control control = {{0}};
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    control.header.cmsg_len = CMSG_LEN(PIPES_BYTES);
    memcpy(CMSG_DATA(&control.header), pipes, PIPES_BYTES);
    struct iovec data = {&size, sizeof size};
    struct msghdr header = make_header(&data, &control);
    bool ok =
        sendmsg(socket, &header, MSG_NOSIGNAL) == sizeof size && send_all(socket, encoded, size);
    free(encoded);
    return ok;
}

bool slot_send_stop(int socket) {
    size_t size = 0;
    return send_all(socket, &size, sizeof size);
}

bool slot_receive_order(int socket, Hydra__V1__Process **process, int pipes[OUTPUT_PIPE_COUNT]) {
    *process = NULL;
    size_t size;
    pipe_control control = {{0}};
    struct iovec data = {&size, sizeof size};
    struct msghdr header = make_header(&data, &control);
    if (recvmsg(socket, &header, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof size) {
        return false;
    }
    if (size == 0) {
        return true;
    }
    if (control.header.cmsg_len != CMSG_LEN(PIPES_BYTES)) {
        return false;
    }
    memcpy(pipes, CMSG_DATA(&control.header), PIPES_BYTES);
    uint8_t *encoded = allocate(size, 1);
    if (receive_all(socket, encoded, size)) {
        *process = hydra_message_decode(&hydra__v1__process__descriptor, encoded, size, NULL);
    }
    free(encoded);
    return *process != NULL;
}

bool slot_send_outcome(int socket, const slot_outcome *outcome) {
    return send_all(socket, outcome, sizeof *outcome);
}

bool slot_receive_outcome(int socket, slot_outcome *outcome) {
    return receive_all(socket, outcome, sizeof *outcome);
}
