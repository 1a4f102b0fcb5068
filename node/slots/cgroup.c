/* Cgroups, in both versions of the kernel's interface. */
#include "node/slots/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/secret.h"
#include "node/probes/kernel_files.h"
#include "node/probes/probes.h"
#include "node/slots/cleanup.h"

#define CONTROLLER "memory"
#define DAEMON_LEAF "hydra-node"
#define CGROUP_SELF "0"
#define OWNER_HASH_BYTES 8
#define DIRECTORY_MODE 0755

/* The largest single charge: a huge page may be refused this far below the limit. */
#define LIMIT_SLACK_BYTES (2 * 1024 * 1024)

/* Room for exec() with the largest command, which would otherwise fail as if the node were full. */
#define SMALLEST_LIMIT_BYTES (4 * 1024 * 1024)

/* ---- Making the node's own ready ---- */

static bool lists_controller(const char *directory, const char *name) {
    char *list = kernel_file_read(directory, name);
    bool is_listed = false;
    for (char *rest = list; rest && !is_listed;) {
        is_listed = !strcmp(strsep(&rest, " \n"), CONTROLLER);
    }
    free(list);
    return is_listed;
}

static bool is_alone_in(const char *directory) {
    char *members = kernel_file_read(directory, "/cgroup.procs");
    char *only_this = format_text("%d\n", (int)getpid());
    bool is_alone = members && !strcmp(members, only_this);
    free(only_this);
    free(members);
    return is_alone;
}

/* In version 2, a cgroup cannot both hold processes and pass a controller on to its children. */
static bool pass_controller_on(const char *directory, hydra_status *status) {
    if (lists_controller(directory, "/cgroup.subtree_control")) {
        return true;
    }
    if (!lists_controller(directory, "/cgroup.controllers")) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "%s has no " CONTROLLER " controller", directory);
    }
    if (!is_alone_in(directory)) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION, "other processes share %s",
                                directory);
    }
    char *leaf = format_text("%s/" DAEMON_LEAF, directory);
    bool ok = ((mkdir(leaf, DIRECTORY_MODE) == 0 || errno == EEXIST) &&
               kernel_file_write(leaf, "/cgroup.procs", CGROUP_SELF) &&
               kernel_file_write(directory, "/cgroup.subtree_control", "+" CONTROLLER)) ||
              hy_file_error(status, "divide", directory);
    free(leaf);
    return ok;
}

/* A task may have made cgroups of its own. One that still has processes stays. */
static void remove_cgroup(const char *directory) {
    if (rmdir(directory) != 0 && errno == EBUSY) {
        remove_tree(directory);
    }
}

/* They are left only if the daemon and a supervisor were killed together. */
static void remove_leftovers(const char *prefix) {
    char *pattern = format_text("%s*", prefix);
    glob_t found;
    if (glob(pattern, GLOB_NOESCAPE | GLOB_NOSORT, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++) {
            remove_cgroup(found.gl_pathv[i]);
        }
        globfree(&found);
    }
    free(pattern);
}

static char *make_prefix(const char *directory, const char *owner) {
    digest hash = {{0}};
    char hex[HEX_SIZE(OWNER_HASH_BYTES)];
    hy_digest(owner, strlen(owner), &hash, NULL);
    hy_hex(hash.bytes, OWNER_HASH_BYTES, hex);
    return format_text("%s/hydra-%s-", directory, hex);
}

bool cgroups_prepare(memory_limits *limits, const char *root, const char *owner,
                     hydra_status *status) {
    *limits = (memory_limits){.method = LIMITS_BY_POLLING};
    char *directory = probe_own_cgroup(root, CONTROLLER);
    Hydra__V1__Report__MemoryLimits version = directory ? LIMITS_BY_CGROUP_V1 : LIMITS_BY_CGROUP_V2;
    directory = directory ? directory : probe_own_cgroup(root, "");
    if (!directory) {
        return hydra_status_set(status, HYDRA_NOT_FOUND, "no cgroups are mounted for memory");
    }
    bool ok = (access(directory, W_OK) == 0 || hy_file_error(status, "write", directory)) &&
              (version == LIMITS_BY_CGROUP_V1 || pass_controller_on(directory, status));
    if (ok) {
        *limits = (memory_limits){version, make_prefix(directory, owner)};
        remove_leftovers(limits->cgroup_prefix);
    }
    free(directory);
    return ok;
}

void cgroups_give_back(const memory_limits *limits) {
    if (limits->method != LIMITS_BY_CGROUP_V2) {
        return;
    }
    char *directory = copy_text(limits->cgroup_prefix);
    *strrchr(directory, '/') = '\0';
    char *leaf = format_text("%s/" DAEMON_LEAF, directory);
    if (is_alone_in(leaf) &&
        kernel_file_write(directory, "/cgroup.subtree_control", "-" CONTROLLER)) {
        kernel_file_write(directory, "/cgroup.procs", CGROUP_SELF);
    }
    free(leaf);
    free(directory);
}

static char *cgroup_of(const memory_limits *limits, pid_t supervisor) {
    return format_text("%s%d", limits->cgroup_prefix, (int)supervisor);
}

void cgroups_clean_up_after(const memory_limits *limits, pid_t supervisor) {
    if (limits->cgroup_prefix) {
        char *directory = cgroup_of(limits, supervisor);
        remove_cgroup(directory);
        free(directory);
    }
}

/* ---- A task's ---- */

/* Only the first write must succeed: a kernel may be built without the other files. */
static bool set_limit(const cgroup *cgroup) {
    const char *directory = cgroup->directory;
    char limit[sizeof "-9223372036854775808"];
    snprintf(limit, sizeof limit, "%" PRId64, cgroup->limit_bytes);
    if (!kernel_file_write(directory, cgroup->is_v1 ? "/memory.limit_in_bytes" : "/memory.max",
                           limit)) {
        return false;
    }
    if (cgroup->is_v1) {
        kernel_file_write(directory, "/memory.memsw.limit_in_bytes", limit);
        kernel_file_write(directory, "/memory.swappiness", "0");
        /* Kill, whatever the parent does. */
        kernel_file_write(directory, "/memory.oom_control", "0");
    } else {
        kernel_file_write(directory, "/memory.swap.max", "0");
    }
    return true;
}

/* Moving a lone thread through `tasks` spares a lock over the whole machine's processes. */
static bool open_entrance(cgroup *cgroup) {
    char *file = format_text("%s%s", cgroup->directory, cgroup->is_v1 ? "/tasks" : "/cgroup.procs");
    cgroup->entrance = open(file, O_WRONLY | O_CLOEXEC);
    free(file);
    return cgroup->entrance >= 0;
}

cgroup *cgroup_create(const memory_limits *limits, int64_t limit_bytes) {
    cgroup *cgroup = allocate(1, sizeof *cgroup);
    *cgroup = (struct cgroup){
        .is_v1 = limits->method == LIMITS_BY_CGROUP_V1,
        .directory = cgroup_of(limits, getpid()),
        .limit_bytes = limit_bytes > SMALLEST_LIMIT_BYTES ? limit_bytes : SMALLEST_LIMIT_BYTES,
        .entrance = -1,
    };
    if (mkdir(cgroup->directory, DIRECTORY_MODE) == 0 && set_limit(cgroup) &&
        open_entrance(cgroup)) {
        return cgroup;
    }
    int error = errno;
    cgroup_destroy(cgroup);
    errno = error;
    return NULL;
}

void cgroup_destroy(cgroup *cgroup) {
    if (!cgroup) {
        return;
    }
    if (cgroup->entrance >= 0) {
        close(cgroup->entrance);
    }
    remove_cgroup(cgroup->directory);
    free(cgroup->directory);
    free(cgroup);
}

bool cgroup_enter(const cgroup *cgroup) {
    return write(cgroup->entrance, CGROUP_SELF, strlen(CGROUP_SELF)) > 0;
}

int64_t cgroup_used_bytes(const cgroup *cgroup) {
    char *counts = kernel_file_read(cgroup->directory, "/memory.stat");
    uint64_t bytes = kernel_field(counts, cgroup->is_v1 ? "total_rss" : "anon") +
                     kernel_field(counts, cgroup->is_v1 ? "total_shmem" : "shmem");
    free(counts);
    return (int64_t)bytes;
}

static bool v1_ran_out(const cgroup *cgroup) {
    char *events = kernel_file_read(cgroup->directory, "/memory.oom_control");
    char *highest = kernel_field(events, "oom_kill") > 0
                        ? kernel_file_read(cgroup->directory, "/memory.max_usage_in_bytes")
                        : NULL;
    bool ran_out = highest && strtoll(highest, NULL, 10) + LIMIT_SLACK_BYTES >= cgroup->limit_bytes;
    free(highest);
    free(events);
    return ran_out;
}

static bool v2_ran_out(const cgroup *cgroup) {
    char *events = kernel_file_read(cgroup->directory, "/memory.events");
    bool ran_out = kernel_field(events, "oom") > 0 && kernel_field(events, "oom_kill") > 0;
    free(events);
    return ran_out;
}

bool cgroup_ran_out(const cgroup *cgroup) {
    return cgroup->is_v1 ? v1_ran_out(cgroup) : v2_ran_out(cgroup);
}
