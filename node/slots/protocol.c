/* An order is a head, which carries the descriptors, and then an encoded Order. */
#include "node/slots/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"

typedef struct order_head {
    size_t size_bytes; /* 0 for a stop */
    size_t present;    /* a bit for each stream that comes with it */
} order_head;

typedef union stream_control {
    char space[CMSG_SPACE(SLOT_STREAM_COUNT * sizeof(int))];
    struct cmsghdr header;
} stream_control;

Hydra__V1__Outcome slot_outcome_message(const slot_outcome *outcome) {
    Hydra__V1__Outcome message = outcome_with_reason(outcome->kind, outcome->reason);
    message.code = outcome->code;
    message.wall_ms = outcome->wall_ms;
    message.cpu_ms = outcome->cpu_ms;
    message.peak_memory_bytes = outcome->peak_memory_bytes;
    message.acceleration = outcome->acceleration;
    return message;
}

void slot_close_streams(const int streams[SLOT_STREAM_COUNT]) {
    for (int i = 0; i < SLOT_STREAM_COUNT; i++) {
        if (streams[i] >= 0) {
            close(streams[i]);
        }
    }
}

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

bool slot_send_order(int socket, const Hydra__Node__Order *order,
                     const int streams[SLOT_STREAM_COUNT]) {
    order_head head = {0};
    uint8_t *encoded = must(hydra_message_encode(&order->base, &head.size_bytes, NULL));
    stream_control control = {.header = {.cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    size_t streams_bytes = 0;
    for (int i = 0; i < SLOT_STREAM_COUNT; i++) {
        if (streams[i] >= 0) {
            head.present |= 1U << i;
            memcpy(CMSG_DATA(&control.header) + streams_bytes, &streams[i], sizeof(int));
            streams_bytes += sizeof(int);
        }
    }
    control.header.cmsg_len = CMSG_LEN(streams_bytes);
    struct iovec parts[] = {{&head, sizeof head}, {encoded, head.size_bytes}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = COUNT_OF(parts),
                             .msg_control = control.space,
                             .msg_controllen = CMSG_SPACE(streams_bytes)};
    ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL) - (ssize_t)sizeof head;
    bool ok = sent >= 0 && send_all(socket, encoded + sent, head.size_bytes - (size_t)sent);
    free(encoded);
    return ok;
}

bool slot_send_stop(int socket) {
    return send_all(socket, &(order_head){0}, sizeof(order_head));
}

static bool take_streams(const stream_control *control, size_t present,
                         int streams[SLOT_STREAM_COUNT]) {
    size_t streams_bytes = 0;
    for (int i = 0; i < SLOT_STREAM_COUNT; i++) {
        streams[i] = -1;
        if (present & 1U << i) {
            memcpy(&streams[i], CMSG_DATA(&control->header) + streams_bytes, sizeof(int));
            streams_bytes += sizeof(int);
        }
    }
    return control->header.cmsg_len == CMSG_LEN(streams_bytes);
}

bool slot_receive_order(int socket, Hydra__Node__Order **order, int streams[SLOT_STREAM_COUNT]) {
    *order = NULL;
    order_head head;
    stream_control control = {{0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&head, sizeof head},
                             .msg_iovlen = 1,
                             .msg_control = control.space,
                             .msg_controllen = sizeof control.space};
    if (recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof head) {
        return false;
    }
    if (head.size_bytes == 0) {
        return true;
    }
    uint8_t *encoded = allocate(head.size_bytes, 1);
    if (take_streams(&control, head.present, streams) &&
        receive_all(socket, encoded, head.size_bytes)) {
        *order =
            hydra_message_decode(&hydra__node__order__descriptor, encoded, head.size_bytes, NULL);
    }
    free(encoded);
    return *order != NULL;
}

bool slot_send_outcome(int socket, const slot_outcome *outcome) {
    return send_all(socket, outcome, sizeof *outcome);
}

bool slot_receive_outcome(int socket, slot_outcome *outcome) {
    return receive_all(socket, outcome, sizeof *outcome);
}
