/* The daemon's side of its supervisors. */
#include "node/slots/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/clock.h"
#include "cluster/program/daemon.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "node/slots/cleanup.h"

struct slot {
    slot_pool *pool;
    pid_t supervisor;
    int socket;
    struct event *readable;
    bool is_busy;
    slot_callback *done;
    void *context;
};

struct slot_pool {
    struct event_base *base;
    char *work_directory;
    size_t cpus;
    const memory_limits *memory_limits;
    int locks;
    struct rlimit descriptor_limit; /* the daemon's when it started, which tasks get */
    slot **slots;
    size_t count;
    int64_t last_end_ms;
};

/* ---- Supervisors ---- */

/* In a session of its own, a supervisor outlives a signal to the daemon's process group. */
static int spawn_supervisor(const slot_pool *pool, int socket, pid_t *supervisor) {
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    if (posix_spawnattr_init(&attributes) || posix_spawn_file_actions_init(&actions) ||
        posix_spawnattr_setsigdefault(&attributes, &all) ||
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF) ||
        posix_spawn_file_actions_adddup2(&actions, socket, SUPERVISOR_SOCKET) ||
        (pool->locks >= 0 &&
         posix_spawn_file_actions_adddup2(&actions, pool->locks, SUPERVISOR_LOCKS)) ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)) {
        out_of_memory();
    }
    char *arguments[] = {SUPERVISOR_NAME, pool->work_directory, NULL};
    int error =
        posix_spawn(supervisor, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (!error) {
        prlimit(*supervisor, RLIMIT_NOFILE, &pool->descriptor_limit, NULL);
    }
    return error;
}

static bool is_supervisor(pid_t child, void *context) {
    const slot_pool *pool = context;
    for (size_t i = 0; i < pool->count; i++) {
        if (pool->slots[i]->supervisor == child) {
            return true;
        }
    }
    return false;
}

static void destroy_slot(slot *slot) {
    event_free(slot->readable);
    close(slot->socket);
    while (waitpid(slot->supervisor, NULL, 0) < 0 && errno == EINTR) {
    }
    free(slot);
}

static void remove_slot(slot_pool *pool, slot *slot) {
    for (size_t i = 0; i < pool->count; i++) {
        if (pool->slots[i] == slot) {
            pool->slots[i] = pool->slots[--pool->count];
            break;
        }
    }
    destroy_slot(slot);
}

static size_t count_idle(const slot_pool *pool) {
    size_t count = 0;
    for (size_t i = 0; i < pool->count; i++) {
        count += !pool->slots[i]->is_busy;
    }
    return count;
}

/* An abandoned process is about to end, and the manager has already given its CPU to another. */
static size_t count_wanted(const slot_pool *pool) {
    size_t count = 0;
    for (size_t i = 0; i < pool->count; i++) {
        count += pool->slots[i]->done != NULL;
    }
    return count;
}

static void on_readable(evutil_socket_t fd, short events, void *context) {
    (void)events;
    slot *slot = context;
    slot_pool *pool = slot->pool;
    slot_callback *done = slot->done;
    void *done_context = slot->context;
    slot->done = NULL;
    slot->is_busy = false;
    pool->last_end_ms = monotonic_ms();

    slot_outcome outcome;
    if (!slot_receive_outcome(fd, &outcome)) {
        log_warning("supervisor %d died; ending what it left", (int)slot->supervisor);
        outcome = (slot_outcome){.kind = HYDRA__V1__OUTCOME__KIND__UNKNOWN,
                                 .reason = "its supervisor was killed"};
        pid_t supervisor = slot->supervisor;
        remove_slot(pool, slot);
        end_children(is_supervisor, pool);
        cgroups_clean_up_after(pool->memory_limits, supervisor);
    } else if (count_idle(pool) > pool->cpus + 1) {
        remove_slot(pool, slot);
    }
    if (done) {
        done(&outcome, done_context);
    }
}

static slot *add_slot(slot_pool *pool, hydra_status *status) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        hy_file_error(status, "start", "a supervisor");
        return NULL;
    }
    pid_t supervisor;
    int error = spawn_supervisor(pool, sockets[1], &supervisor);
    close(sockets[1]);
    if (error) {
        close(sockets[0]);
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot start a supervisor: %s",
                         strerror(error));
        return NULL;
    }
    slot *slot = allocate(1, sizeof *slot);
    *slot = (struct slot){.pool = pool, .supervisor = supervisor, .socket = sockets[0]};
    slot->readable =
        must(event_new(pool->base, slot->socket, EV_READ | EV_PERSIST, on_readable, slot));
    event_add(slot->readable, NULL);
    pool->slots = grow(pool->slots, pool->count, sizeof slot);
    pool->slots[pool->count++] = slot;
    return slot;
}

/* ---- The interface ---- */

slot_pool *slots_create(struct event_base *base, const slot_pool_options *options) {
    /* If a supervisor is killed, its task's processes come to the daemon. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    remove_tree(options->work_directory);

    slot_pool *pool = allocate(1, sizeof *pool);
    pool->base = base;
    pool->last_end_ms = monotonic_ms();
    pool->work_directory = copy_text(options->work_directory);
    pool->cpus = (size_t)options->cpus;
    pool->memory_limits = options->memory_limits;
    pool->locks = options->locks;
    pool->descriptor_limit = daemon_raise_descriptor_limit();
    return pool;
}

void slots_destroy(slot_pool *pool) {
    if (!pool) {
        return;
    }
    /* All are told first, so that their tasks share one period of grace. */
    for (size_t i = 0; i < pool->count; i++) {
        shutdown(pool->slots[i]->socket, SHUT_RDWR);
    }
    for (size_t i = 0; i < pool->count; i++) {
        destroy_slot(pool->slots[i]);
    }
    free(pool->slots);
    free(pool->work_directory);
    free(pool);
}

slot *slots_run(slot_pool *pool, const Hydra__Node__Order *order,
                const int streams[SLOT_STREAM_COUNT], slot_callback *done, void *context,
                hydra_status *status) {
    if (count_wanted(pool) >= pool->cpus + SPARE_SLOTS) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                         "the node is running its limit of %zu commands", pool->cpus + SPARE_SLOTS);
        return NULL;
    }
    slot *slot = NULL;
    for (size_t i = 0; !slot && i < pool->count; i++) {
        slot = pool->slots[i]->is_busy ? NULL : pool->slots[i];
    }
    if (!slot && !(slot = add_slot(pool, status))) {
        return NULL;
    }
    slot->is_busy = true;
    slot->done = done;
    slot->context = context;
    if (!slot_send_order(slot->socket, order, streams)) {
        shutdown(slot->socket, SHUT_RDWR); /* on_readable() reports it */
    }
    return slot;
}

int64_t slots_idle_ms(const slot_pool *pool) {
    return count_idle(pool) < pool->count ? 0 : monotonic_ms() - pool->last_end_ms;
}

pid_t slot_supervisor(const slot *slot) {
    return slot->supervisor;
}

void slot_stop(slot *slot) {
    slot_send_stop(slot->socket);
}

void slot_abandon(slot *slot) {
    slot_abandon_to(slot, NULL, NULL);
}

void slot_abandon_to(slot *slot, slot_callback *heir, void *context) {
    slot->done = heir;
    slot->context = context;
    slot_stop(slot);
}
