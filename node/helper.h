/*
 * Helpers do the daemon's slow work on files. Each is hydra-node run again, in a slot, so it is
 * contained like a task and the daemon's loop and memory stay free.
 */
#ifndef HYDRA_NODE_HELPER_H
#define HYDRA_NODE_HELPER_H

#include "node/node.h"

/* A helper's first argument. The second is its kind, and the rest are that kind's own. */
#define HELPER_FLAG "--helper"
#define BUILD_HELPER "build"
#define SANDBOXED_BUILD_HELPER "sandboxed-build"
#define IMAGE_HELPER "image"
#define GUEST_HELPER "guest" /* these two run as a task's process instead */
#define LAUNCHER_HELPER "launcher"
#define SWEEP_HELPER "sweep"
#define IPMI_HELPER "ipmi"
#define RECEIVE_HELPER "receive"
#define SEND_HELPER "send"
#define TEST_DIRECTORY_HELPER "test-directory"
#define OPENCL_HELPER "opencl" /* these two run as inquiries instead */
#define AMD_HELPER "amd"
#define SANDBOX_TRIAL_HELPER "try-sandbox" /* "hydractl doctor" runs this one */

#define HELPER_CHUNK_BYTES (64 * 1024)

typedef struct helper helper;

typedef struct helper_order {
    const char *const *arguments; /* from the kind on; NULL ends them */
    int input;                    /* stays the caller's; -1 for none */

    /* Gets its standard output, a chunk at a time. */
    void (*output)(ProtobufCBinaryData chunk, void *context);
    /*
     * Runs last, after which the helper is no longer the caller's. A success may have a message
     * too. HYDRA_UNAVAILABLE means that it could not start or was lost.
     */
    void (*done)(const hydra_status *verdict, void *context);
    void *context;
} helper_order;

/* If it returns NULL, no callback ever runs. */
helper *helper_start(node *node, const helper_order *order, hydra_status *status);

/* While it is paused, neither callback runs. */
void helper_pause(helper *helper);
void helper_resume(helper *helper);

/* Ends it, with no further callback. Accepts NULL. */
void helper_abandon(helper *helper);

/* ---- In the helper ---- */

/* SIGTERM and SIGPIPE are blocked. A second after the daemon abandons it, it is killed. */
typedef bool helper_task(char **arguments, hydra_status *verdict);

/* `arguments` are from the kind on. Returns the exit status. */
int helper_main(int count, char **arguments);

#endif
