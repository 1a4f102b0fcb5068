/* Each message is one packet. */
#include "node/guest/control_protocol.h"

#include <string.h>
#include <sys/socket.h>

typedef union passing {
    char space[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
} passing;

bool control_send(int socket, const control_message *message, int passed) {
    passing control = {{0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof passed), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &passed, sizeof passed);
    struct msghdr packet = {.msg_iov = &(struct iovec){(void *)message, sizeof *message},
                            .msg_iovlen = 1,
                            .msg_control = passed >= 0 ? &control : NULL,
                            .msg_controllen = passed >= 0 ? sizeof control : 0};
    return sendmsg(socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool control_receive(int socket, control_message *message, int *passed) {
    passing control = {{0}};
    struct msghdr packet = {.msg_iov = &(struct iovec){message, sizeof *message},
                            .msg_iovlen = 1,
                            .msg_control = passed ? &control : NULL,
                            .msg_controllen = passed ? sizeof control : 0};
    bool ok = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC) == sizeof *message;
    message->status.message[sizeof message->status.message - 1] = '\0';
    if (passed) {
        *passed = -1;
        if (control.header.cmsg_len == CMSG_LEN(sizeof *passed)) {
            memcpy(passed, CMSG_DATA(&control.header), sizeof *passed);
        }
    }
    return ok;
}
