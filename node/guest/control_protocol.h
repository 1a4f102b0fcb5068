/* What the daemon and a guest's runner say to each other, over the runner's standard input. */
#ifndef HYDRA_NODE_GUEST_CONTROL_PROTOCOL_H
#define HYDRA_NODE_GUEST_CONTROL_PROTOCOL_H

#include <hydra/status.h>

typedef enum control_kind {
    CONTROL_SAVE = 1,    /* from the daemon */
    CONTROL_SAVE_ANSWER, /* from the runner, with a status */
    CONTROL_DIAL,        /* from the runner, for a connection to the manager */
    CONTROL_DIAL_ANSWER, /* from the daemon, with a socket unless it failed */
} control_kind;

typedef struct control_message {
    control_kind kind;
    hydra_status status;
} control_message;

/* It never waits. `passed` may be -1, and stays the caller's. */
bool control_send(int socket, const control_message *message, int passed);

/* False once the other end has gone. `*passed` is -1 for none; with NULL, none is accepted. */
bool control_receive(int socket, control_message *message, int *passed);

#endif
