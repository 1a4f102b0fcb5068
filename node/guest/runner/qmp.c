/* QMP: a JSON object on each line. Events may come before any answer. */
#include "node/guest/runner/qmp.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "cluster/program/memory.h"

#define ANSWER_LIMIT_MS (10 * 60 * 1000)
#define MAX_LINE_BYTES (1024 * 1024)

static void note_event(qmp *qmp, const json_t *message) {
    const char *event = json_string_value(json_object_get(message, "event"));
    if (event && !strcmp(event, "BLOCK_IO_ERROR")) {
        qmp->disk_is_full |=
            json_is_true(json_object_get(json_object_get(message, "data"), "nospace"));
    } else if (event && !strcmp(event, "STOP")) {
        qmp->has_halted |= !qmp->expects_halt;
    }
}

/* Takes whole lines, and returns the last answer among them, or NULL. */
static json_t *take_lines(qmp *qmp) {
    json_t *answer = NULL;
    for (const uint8_t *front, *end; (front = queue_front(&qmp->incoming)) &&
                                     (end = memchr(front, '\n', qmp->incoming.size_bytes));) {
        size_t size = (size_t)(end + 1 - front);
        json_t *message = json_loadb((const char *)front, size, 0, NULL);
        queue_drop(&qmp->incoming, size);
        note_event(qmp, message);
        if (json_object_get(message, "return") || json_object_get(message, "error")) {
            json_decref(answer);
            answer = json_incref(message);
        }
        json_decref(message);
    }
    return answer;
}

static json_t *read_some(qmp *qmp) {
    qmp->has_ended |=
        queue_read(&qmp->incoming, qmp->socket) <= 0 || qmp->incoming.size_bytes > MAX_LINE_BYTES;
    return take_lines(qmp);
}

void qmp_hear(qmp *qmp) {
    json_decref(read_some(qmp));
}

static void send_command(const qmp *qmp, const char *command, json_t *arguments, int passed) {
    json_t *request = must(json_pack("{s:s, s:o*}", "execute", command, "arguments", arguments));
    char *text = must(json_dumps(request, JSON_COMPACT));
    union {
        char space[CMSG_SPACE(sizeof passed)];
        struct cmsghdr header;
    } control = {{0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof passed), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &passed, sizeof passed);
    struct msghdr message = {.msg_iov = &(struct iovec){text, strlen(text)},
                             .msg_iovlen = 1,
                             .msg_control = passed >= 0 ? &control : NULL,
                             .msg_controllen = passed >= 0 ? sizeof control : 0};
    sendmsg(qmp->socket, &message, MSG_NOSIGNAL); /* if it fails, so does the next read */
    free(text);
    json_decref(request);
}

static json_t *await_result(qmp *qmp, const char *command, hydra_status *status) {
    json_t *answer = NULL;
    while (!answer && !qmp->has_ended) {
        if (poll(&(struct pollfd){.fd = qmp->socket, .events = POLLIN}, 1, ANSWER_LIMIT_MS) == 0) {
            qmp->has_ended = true;
        } else {
            answer = read_some(qmp);
        }
    }
    json_t *result = json_incref(json_object_get(answer, "return"));
    if (!result) {
        const char *cause =
            json_string_value(json_object_get(json_object_get(answer, "error"), "desc"));
        hydra_status_set(status, HYDRA_FAILED_PRECONDITION, "QEMU's \"%s\" failed: %s", command,
                         cause ? cause : "there was no answer");
    }
    json_decref(answer);
    return result;
}

json_t *qmp_ask(qmp *qmp, const char *command, json_t *arguments, hydra_status *status) {
    send_command(qmp, command, arguments, -1);
    return await_result(qmp, command, status);
}

static bool discard(json_t *result) {
    bool exists = result != NULL;
    json_decref(result);
    return exists;
}

bool qmp_order(qmp *qmp, const char *command, json_t *arguments, hydra_status *status) {
    return discard(qmp_ask(qmp, command, arguments, status));
}

bool qmp_pass(qmp *qmp, const char *name, int fd, hydra_status *status) {
    send_command(qmp, "getfd", must(json_pack("{s:s}", "fdname", name)), fd);
    return discard(await_result(qmp, "getfd", status));
}
