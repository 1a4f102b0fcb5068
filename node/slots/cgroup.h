/* Cgroups for tasks that have a memory limit, made beneath the one that the node was started in. */
#ifndef HYDRA_NODE_SLOTS_CGROUP_H
#define HYDRA_NODE_SLOTS_CGROUP_H

#include <hydra/status.h>
#include <sys/types.h>

#include "hydra/v1/report.pb-c.h"

#define LIMITS_BY_CGROUP_V2 HYDRA__V1__REPORT__MEMORY_LIMITS__CGROUP_V2
#define LIMITS_BY_CGROUP_V1 HYDRA__V1__REPORT__MEMORY_LIMITS__CGROUP_V1
#define LIMITS_BY_POLLING HYDRA__V1__REPORT__MEMORY_LIMITS__POLLING

typedef struct memory_limits {
    Hydra__V1__Report__MemoryLimits method;
    /* With its supervisor's id after it, the path of a task's cgroup. NULL for polling. */
    char *cgroup_prefix;
} memory_limits;

/* ---- In the daemon ---- */

/*
 * Finds out whether the node may make cgroups, and if not says why. `root` goes before /proc and
 * /sys, and `owner` is text that no other node has. In version 2 it moves this process into a leaf,
 * so call it before starting any other.
 */
bool cgroups_prepare(memory_limits *limits, const char *root, const char *owner,
                     hydra_status *status);

/* Undoes the move into a leaf, so that a program run in this process does not go deeper still. */
void cgroups_give_back(const memory_limits *limits);

/* Removes the cgroup that a dead supervisor may have left. */
void cgroups_clean_up_after(const memory_limits *limits, pid_t supervisor);

/* ---- In a supervisor ---- */

typedef struct cgroup {
    bool is_v1;
    char *directory;
    int64_t limit_bytes;
    int entrance; /* the file through which a process joins */
} cgroup;

/* Its processes may use `limit_bytes` of memory, and no swap. NULL, with `errno`, on failure. */
cgroup *cgroup_create(const memory_limits *limits, int64_t limit_bytes);

/* Its processes must have ended. Accepts NULL. */
void cgroup_destroy(cgroup *cgroup);

/* Moves the caller, which has one thread, into it. It allocates nothing, and sets `errno`. */
bool cgroup_enter(const cgroup *cgroup);

/* What its processes hold now, without the files that the kernel merely caches for them. */
int64_t cgroup_used_bytes(const cgroup *cgroup);

/* Whether its limit, rather than the machine's, has made the kernel kill one of them. */
bool cgroup_ran_out(const cgroup *cgroup);

#endif
