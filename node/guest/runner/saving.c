/*
 * Every byte between the runner and the agent is in exactly one place when a guest is saved: in the
 * guest's memory, or in the runner's queues, with what QEMU had not yet read put back in front.
 */
#include "node/guest/runner/saving.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "node/guest/layout.h"
#include "node/guest/runner/machine_files.h"
#include "node/sandbox/memory_files.h"

#define PIPE_NAME "memory"
#define LOOK_INTERVAL_MS 5

/* What a paused guest may have waiting. The agent leaves at most 4 MiB. */
#define MAX_INCOMING_BYTES (8 * 1024 * 1024)

/* QEMU's loop turns at least once for each command, and moves what it can each time. */
#define QUIET_ROUNDS 3

/* QEMU would hold a migration to 128 MiB a second. */
#define UNLIMITED_BYTES_PER_SECOND ((json_int_t)1 << 40)

/* ---- QEMU's memory ---- */

/* Returns this side's end of a pipe that QEMU migrates into or out of, or -1. */
static int begin_migration(qemu *qemu, bool is_incoming, hydra_status *status) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        hy_file_error(status, "create", "a pipe");
        return -1;
    }
    bool ok = qmp_pass(&qemu->monitor, PIPE_NAME, ends[!is_incoming], status) &&
              qmp_order(&qemu->monitor, is_incoming ? "migrate-incoming" : "migrate",
                        must(json_pack("{s:s}", "uri", "fd:" PIPE_NAME)), status);
    close(ends[!is_incoming]);
    if (!ok) {
        close(ends[is_incoming]);
    }
    return ok ? ends[is_incoming] : -1;
}

static bool await_migration(qemu *qemu, hydra_status *status) {
    for (json_t *news; (news = qmp_ask(&qemu->monitor, "query-migrate", NULL, status));) {
        const char *state = json_string_value(json_object_get(news, "status"));
        const char *cause = json_string_value(json_object_get(news, "error-desc"));
        bool is_done = state && !strcmp(state, "completed");
        bool has_failed = state && !strcmp(state, "failed");
        if (has_failed) {
            hydra_status_set(status, HYDRA_FAILED_PRECONDITION, "QEMU's migration failed: %s",
                             cause ? cause : "it gave no reason");
        }
        json_decref(news);
        if (is_done || has_failed) {
            return is_done;
        }
        sleep_ms(LOOK_INTERVAL_MS);
    }
    return false;
}

static int create(const char *name) {
    return open(name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static bool save_memory(qemu *qemu, hydra_status *status) {
    int file = create(MEMORY_FILE);
    if (file < 0) {
        return hy_file_error(status, "write", "its memory");
    }
    json_t *limit = must(json_pack("{s:I}", "max-bandwidth", UNLIMITED_BYTES_PER_SECOND));
    int pipe = qmp_order(&qemu->monitor, "migrate-set-parameters", limit, status)
                   ? begin_migration(qemu, false, status)
                   : -1;
    bool ok = pipe >= 0 && (copy_rest(pipe, file) || hy_file_error(status, "write", "its memory"));
    if (pipe >= 0) {
        close(pipe);
        ok = await_migration(qemu, ok ? status : NULL) && ok;
    }
    return (close(file) == 0 || hy_file_error(status, "write", "its memory")) && ok;
}

bool guest_load_memory(qemu *qemu, hydra_status *status) {
    int file = open(MEMORY_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0) {
        return hy_file_error(status, "read", "its memory");
    }
    int pipe = begin_migration(qemu, true, status);
    if (pipe >= 0) {
        copy_rest(file, pipe); /* QEMU says if it did not get all that it needs */
        close(pipe);
    }
    close(file);
    unlink(MEMORY_FILE);
    return pipe >= 0 && await_migration(qemu, status);
}

/* ---- The port ---- */

static int count_waiting(int socket) {
    int size = 0;
    ioctl(socket, FIONREAD, &size);
    return size;
}

/* QEMU goes on moving bytes for a paused guest until it has no more to give, or room to take. */
static bool settle_port(qemu *qemu, dialogue *dialogue, hydra_status *status) {
    for (int quiet_rounds = 0; quiet_rounds < QUIET_ROUNDS; quiet_rounds++) {
        int unread = count_waiting(qemu->port_twin);
        if (!qmp_order(&qemu->monitor, "query-status", NULL, status)) {
            return false;
        }
        if (queue_read(&dialogue->incoming, qemu->port) > 0 ||
            count_waiting(qemu->port_twin) != unread) {
            quiet_rounds = -1;
        }
        if (dialogue->incoming.size_bytes > MAX_INCOMING_BYTES) {
            return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                    "it has over 8 MiB on its way out");
        }
    }
    return true;
}

/* ---- The runner's state ---- */

static bool save_state(const qemu *qemu, dialogue *dialogue, hydra_status *status) {
    tunnels_close(&dialogue->tunnels);
    size_t unread_bytes = (size_t)count_waiting(qemu->port_twin);
    uint8_t *unread = allocate(unread_bytes + 1, 1);
    bool ok = unread_bytes == 0 ||
              recv(qemu->port_twin, unread, unread_bytes, MSG_PEEK) == (ssize_t)unread_bytes;
    byte_queue outgoing = {0};
    queue_add(&outgoing, unread, unread_bytes);
    queue_add(&outgoing, queue_front(&dialogue->outgoing), dialogue->outgoing.size_bytes);
    free(unread);

    Hydra__Node__GuestState state = dialogue->state;
    state.incoming =
        (ProtobufCBinaryData){dialogue->incoming.size_bytes, queue_front(&dialogue->incoming)};
    state.outgoing = (ProtobufCBinaryData){outgoing.size_bytes, queue_front(&outgoing)};
    size_t size_bytes = 0;
    uint8_t *encoded = must(hydra_message_encode(&state.base, &size_bytes, NULL));
    int file = create(STATE_FILE);
    ok = ok && file >= 0 && hy_write_all(file, encoded, size_bytes);
    ok = (file >= 0 && close(file) == 0 && ok) || hy_file_error(status, "write", "its state");
    free(encoded);
    queue_free(&outgoing);
    return ok;
}

bool guest_load_state(dialogue *dialogue, hydra_status *status) {
    int file = open(STATE_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0) {
        return hy_file_error(status, "read", "its state");
    }
    Hydra__Node__GuestState *saved =
        message_file_read(file, &hydra__node__guest_state__descriptor, status);
    close(file);
    unlink(STATE_FILE);
    bool ok = saved && (saved->version == WIRE_VERSION ||
                        hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                         "it was saved by another version of Hydra"));
    if (ok) {
        queue_add(&dialogue->incoming, saved->incoming.data, saved->incoming.len);
        queue_add(&dialogue->outgoing, saved->outgoing.data, saved->outgoing.len);
        ProtobufCMessage base = dialogue->state.base;
        dialogue->state = *saved;
        dialogue->state.base = base;
        dialogue->state.incoming = dialogue->state.outgoing = (ProtobufCBinaryData){0};
    }
    hydra_message_free(saved);
    return ok;
}

/* ---- Saving ---- */

/* If anything crossed the port meanwhile, nobody knows whether the saved guest knows of it. */
static bool save_paused(qemu *qemu, dialogue *dialogue, hydra_status *status) {
    if (!settle_port(qemu, dialogue, status)) {
        return false;
    }
    int unread = count_waiting(qemu->port_twin);
    if (!save_memory(qemu, status)) {
        return false;
    }
    if (count_waiting(qemu->port) > 0 || count_waiting(qemu->port_twin) != unread) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "its serial port did not come to rest");
    }
    return save_state(qemu, dialogue, status);
}

void guest_undo_save(qemu *qemu, dialogue *dialogue) {
    unlink(MEMORY_FILE);
    unlink(STATE_FILE);
    qemu->monitor.has_halted |= !qmp_order(&qemu->monitor, "cont", NULL, NULL);
    qemu->monitor.expects_halt = false;
    if (dialogue->state.has_booted) {
        dialogue_sync(dialogue);
    }
}

bool guest_save(qemu *qemu, dialogue *dialogue, hydra_status *status) {
    qemu->monitor.expects_halt = true;
    if (qmp_order(&qemu->monitor, "stop", NULL, status) && save_paused(qemu, dialogue, status)) {
        return true;
    }
    guest_undo_save(qemu, dialogue);
    return false;
}
