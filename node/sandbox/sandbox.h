/*
 * Running one process under bubblewrap. For a supervisor or a helper, which has one thread and may
 * block. What fails with HYDRA_RESOURCE_EXHAUSTED is the node's fault.
 */
#ifndef HYDRA_NODE_SANDBOX_SANDBOX_H
#define HYDRA_NODE_SANDBOX_SANDBOX_H

#include "node/sandbox/init_protocol.h"
#include "node/slots/cgroup.h"
#include "node/slots/protocol.h"

typedef struct sandbox_plan {
    const Hydra__Node__Order *order; /* with a confinement */
    /* The process's own. A build's are the unit, and only a build may write to $HYDRA_KEEP. */
    const char *files;
    bool is_build;
    const char *temporary; /* is made, and becomes /tmp; the caller removes it */
    const int *input;      /* NULL for the caller's own */
    int output;
    int error_output;
    const cgroup *cgroup; /* may be NULL */
} sandbox_plan;

typedef struct sandbox {
    pid_t process; /* bubblewrap: the caller's child, which leads a session and ends last */
    account account;
    int socket;
    int complaints; /* what bubblewrap prints */
    int view[INIT_VIEW_DESCRIPTORS];
} sandbox;

/* It does not wait for the process to start. NULL on failure. */
sandbox *sandbox_start(const sandbox_plan *plan, hydra_status *status);

/* For the group of the process. */
void sandbox_signal(const sandbox *sandbox, int signal);

/* Has it kill and reap all that is in it, and waits up to so long for that. */
void sandbox_kill(const sandbox *sandbox, int timeout_ms);

typedef struct sandbox_ending {
    int start_error; /* an errno if the program could not be run */
    int state;       /* otherwise, its wait status */
} sandbox_ending;

/* Once bubblewrap has been reaped. It fails if the sandbox was never made. */
bool sandbox_finish(sandbox *sandbox, sandbox_ending *ending, hydra_status *status);

/*
 * After that: workspace_pack() for a directory relative to the one in which the process ran, as the
 * process saw it and with its rights. No link may be on the way to it.
 */
bool sandbox_pack(const sandbox *sandbox, const Hydra__Node__Order *order, const char *directory,
                  int archive, hydra_status *status);

/* Accepts NULL. */
void sandbox_destroy(sandbox *sandbox);

/* Runs it to its end, with no limit. */
bool sandbox_run(const sandbox_plan *plan, sandbox_ending *ending, hydra_status *status);

#endif
