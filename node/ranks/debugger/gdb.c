/* One gdb process: how it is started, and its lines. */
#include "node/ranks/debugger/gdb.h"

#include <errno.h>
#include <event2/buffer.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"

#define READ_BYTES (64 * 1024)
#define COMPLAINT_SIZE 200

struct gdb {
    pid_t process;
    int socket;
    struct event *readable;
    struct evbuffer *line;
    bool is_line_too_long;
    bool is_killed;
    gdb_callback *answered;
    char complaint[COMPLAINT_SIZE]; /* its last line that was not a record */
    gdb_handlers handlers;
    void *context;
};

static const char *const settings[] = {
    /* It runs nothing that a program or an expression names, and fetches nothing. */
    "set auto-load off",
    /* Only the system's printers, as for C++'s containers. */
    "set auto-load safe-path $datadir/auto-load",
    "set auto-load python-scripts on",
    "set debuginfod enabled off",
    "set may-call-functions off",
    /* The system's debug information would only make it slower and larger. */
    "set debug-file-directory",
    "maintenance set worker-threads 0",
    "set mi-async on",
    "set confirm off",
    "set print frame-arguments none",
    "set print thread-events off",
    /* Only faults hold a rank, and SIGSTOP is how one is paused. */
    "handle all nostop noprint pass",
    "handle SIGINT nostop noprint pass",
    "handle SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT SIGSYS stop print pass",
    "handle SIGSTOP stop print nopass",
};

/* The job's variables, such as LD_PRELOAD and PYTHONPATH, are not meant for gdb. */
static char *const environment[] = {"LC_ALL=C.UTF-8", "PATH=/usr/bin:/bin", "SHELL=/bin/false",
                                    "PYTHONNOUSERSITE=1", NULL};

/* Returns an error number. */
static int spawn(pid_t *process, char *const *arguments, int socket) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        posix_spawn_file_actions_adddup2(&actions, socket, descriptor);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int error = posix_spawnp(process, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static int spawn_with_settings(pid_t *process, const char *source_path, int socket) {
    char *directories = format_text("set directories \"$cdir:%s\"", source_path);
    enum {
        FIXED_COUNT = 6
    };
    char *arguments[FIXED_COUNT + 2 * COUNT_OF(settings) + 1] = {
        "gdb", "--nx", "--quiet", "--interpreter=mi3", "-iex", directories};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        arguments[FIXED_COUNT + 2 * i] = "-iex";
        arguments[FIXED_COUNT + 2 * i + 1] = (char *)settings[i];
    }
    int error = spawn(process, arguments, socket);
    free(directories);
    return error;
}

static void answer(gdb *gdb, const mi_record *record) {
    gdb_callback *answered = gdb->answered;
    gdb->answered = NULL;
    if (!record) {
        answered(gdb->context, NULL, "gdb's answer is too large, or malformed");
    } else if (strcmp(record->body.name, "error") == 0) {
        answered(gdb->context, NULL, mi_text(&record->body, "msg"));
    } else {
        answered(gdb->context, &record->body, NULL);
    }
}

static void handle_line(gdb *gdb) {
    size_t size_bytes = evbuffer_get_length(gdb->line);
    if (size_bytes == 0) {
        return;
    }
    const char *line = must(evbuffer_pullup(gdb->line, -1));
    mi_record *record = gdb->is_line_too_long ? NULL : mi_parse(line, size_bytes);
    if (gdb->answered && mi_is_result(line, size_bytes)) {
        answer(gdb, record);
        mi_record_free(record);
    } else if (record) {
        gdb->handlers.noticed(gdb->context, record);
    } else if (line[0] != '(') {
        escape_bytes(line, size_bytes, gdb->complaint, sizeof gdb->complaint);
    }
    evbuffer_drain(gdb->line, size_bytes);
    gdb->is_line_too_long = false;
}

static void handle_bytes(gdb *gdb, const char *at, const char *end) {
    while (at < end && !gdb->is_killed) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t size_bytes = (size_t)((newline ? newline : end) - at);
        gdb->is_line_too_long |= evbuffer_get_length(gdb->line) + size_bytes > MI_MAX_LINE_BYTES;
        if (!gdb->is_line_too_long && evbuffer_add(gdb->line, at, size_bytes) != 0) {
            out_of_memory();
        }
        if (!newline) {
            return;
        }
        handle_line(gdb);
        at = newline + 1;
    }
}

static void on_readable(evutil_socket_t socket, short events, void *context) {
    (void)events;
    gdb *gdb = context;
    char bytes[READ_BYTES];
    ssize_t count = recv(socket, bytes, sizeof bytes, MSG_DONTWAIT);
    if (count > 0) {
        handle_bytes(gdb, bytes, bytes + count);
        gdb->handlers.caught_up(gdb->context);
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
        event_del(gdb->readable);
        char *reason = format_text("gdb ended unexpectedly%s%s", gdb->complaint[0] ? ": " : "",
                                   gdb->complaint);
        gdb->handlers.ended(gdb->context, reason);
        free(reason);
    }
}

static gdb *refuse_start(int error, hydra_status *status) {
    if (error == ENOENT) {
        hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                         "gdb is not installed on this node: ask its administrator for it");
    } else {
        hydra_status_set(status, HYDRA_UNAVAILABLE, "cannot start gdb: %s", strerror(error));
    }
    return NULL;
}

gdb *gdb_start(struct event_base *base, const char *source_path, const gdb_handlers *handlers,
               void *context, hydra_status *status) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        return refuse_start(errno, status);
    }
    pid_t process;
    int error = spawn_with_settings(&process, source_path, sockets[1]);
    close(sockets[1]);
    if (error != 0) {
        close(sockets[0]);
        return refuse_start(error, status);
    }
    gdb *gdb = allocate(1, sizeof *gdb);
    gdb->process = process;
    gdb->socket = sockets[0];
    gdb->handlers = *handlers;
    gdb->context = context;
    gdb->line = must(evbuffer_new());
    gdb->readable = must(event_new(base, gdb->socket, EV_READ | EV_PERSIST, on_readable, gdb));
    event_add(gdb->readable, NULL);
    return gdb;
}

void gdb_ask(gdb *gdb, gdb_callback *answered, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *command;
    int length = vasprintf(&command, format, arguments);
    va_end(arguments);
    if (length < 0) {
        out_of_memory();
    }
    command[length++] = '\n';
    gdb->answered = answered;
    /* The socket is empty, and has room for far more than the longest command. */
    if (send(gdb->socket, command, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL) != length) {
        gdb_kill(gdb);
    }
    free(command);
}

bool gdb_is_busy(const gdb *gdb) {
    return gdb->answered || gdb->is_killed;
}

void gdb_kill(gdb *gdb) {
    gdb->is_killed = true;
    kill(gdb->process, SIGKILL);
}

void gdb_destroy(gdb *gdb) {
    if (!gdb) {
        return;
    }
    gdb_kill(gdb);
    while (waitpid(gdb->process, NULL, 0) < 0 && errno == EINTR) {
    }
    event_free(gdb->readable);
    evbuffer_free(gdb->line);
    close(gdb->socket);
    free(gdb);
}
