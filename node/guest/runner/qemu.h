/* A guest's QEMU, as a child of the runner. */
#ifndef HYDRA_NODE_GUEST_RUNNER_QEMU_H
#define HYDRA_NODE_GUEST_RUNNER_QEMU_H

#include "cluster/program/image.h"
#include "node/guest/runner/qmp.h"
#include "node/slot.pb-c.h"

#define CONSOLE_KEPT_BYTES 8192

typedef struct qemu_plan {
    const Hydra__Node__GuestOrder *order;
    const Hydra__Node__GuestState *state;
    const char *image_directory;
    const image_facts *image;
    bool is_saved; /* then it waits to be given its memory */
} qemu_plan;

typedef struct qemu {
    pid_t process; /* 0 if there is none */
    qmp monitor;
    int port;      /* to the agent; it does not block */
    int port_twin; /* QEMU's end of that, to see what it has not read */
    int console;   /* the guest's, and QEMU's own complaints; -1 once it has ended */
    byte_queue console_end;
} qemu;

/* The guest is paused. If it fails with a process, the console says why. */
bool qemu_start(qemu *qemu, const qemu_plan *plan, hydra_status *status);

bool qemu_uses_kvm(qemu *qemu);

/* Call it when the console is readable. */
void qemu_read_console(qemu *qemu);

/* Kills it, and reads the rest of its console. It may be called again. */
void qemu_end(qemu *qemu);

/* Prints the end of the console safely, and gives the line that best says what went wrong. */
void qemu_show_console(const qemu *qemu, int fd, char *cause, size_t cause_size);

#endif
