/* What a sandbox's first process is asked, and what it answers. Structs travel as they are. */
#ifndef HYDRA_NODE_SANDBOX_INIT_PROTOCOL_H
#define HYDRA_NODE_SANDBOX_INIT_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Its arguments are the numbers of these descriptors. */
typedef enum init_descriptor {
    INIT_SOCKET,       /* each byte on it is a signal for the task; its end is SIGKILL */
    INIT_REQUEST,      /* a file, since what a user supplies must not steer bubblewrap or ld.so */
    INIT_ERROR_OUTPUT, /* the task's */
    INIT_DESCRIPTOR_COUNT,
} init_descriptor;

#define INIT_MAX_GROUPS 8

typedef struct account {
    bool is_borrowed; /* false to stay the node's own */
    uid_t user;
    gid_t group;
    size_t group_count;
    gid_t groups[INIT_MAX_GROUPS];
} account;

/*
 * Strings follow it, each with its NUL: the directory to run in, one for when that cannot be
 * entered, the arguments, and the NAME=VALUE pairs, of which later ones win.
 */
typedef struct init_request {
    account account;
    size_t argument_count;
} init_request;

/* The task's directory, and the mount namespace, without which its mounts would come apart. */
#define INIT_VIEW_DESCRIPTORS 2

typedef struct init_report {
    enum {
        INIT_READY,      /* comes with the descriptors above, before anything of the task's runs */
        INIT_CANNOT_RUN, /* `value` is an errno */
        INIT_ENDED,      /* `value` is a wait status */
    } kind;
    int value;
} init_report;

#endif
