/* Talking to QEMU's monitor, in QMP. */
#ifndef HYDRA_NODE_GUEST_RUNNER_QMP_H
#define HYDRA_NODE_GUEST_RUNNER_QMP_H

#include <hydra/status.h>
#include <jansson.h>

#include "node/guest/wire/wire.h"

typedef struct qmp {
    int socket;
    byte_queue incoming;
    bool has_ended;
    bool disk_is_full; /* so QEMU has paused the guest */
    bool has_halted;   /* it is paused, though nobody asked */
    bool expects_halt;
} qmp;

/* Takes the events that have come. Call it when the socket is readable. */
void qmp_hear(qmp *qmp);

/* Waits for the result, for json_decref(), or NULL. It takes `arguments`, which may be NULL. */
json_t *qmp_ask(qmp *qmp, const char *command, json_t *arguments, hydra_status *status);

/* The same, with no result. */
bool qmp_order(qmp *qmp, const char *command, json_t *arguments, hydra_status *status);

/* Gives QEMU a copy of the descriptor, under a name. */
bool qmp_pass(qmp *qmp, const char *name, int fd, hydra_status *status);

#endif
