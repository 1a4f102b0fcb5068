/* Passing each worker's call to the manager, in the name of the task that made it. */
#include "node/attempts/workers.h"

#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/relay.h"
#include "cluster/program/sandbox.h"
#include "cluster/skeleton/common.h"
#include "node/attempts/attempt.h"

#define SOCKET_FILE "workers.socket"

/* So that one task cannot use up the daemon's descriptors or memory. */
static const hydra_limits sandboxed_limits = {.max_connections = 64, .max_streams = 4};

struct worker_socket {
    node *node;
    uint64_t attempt_id; /* 0 for the one that all tasks outside a sandbox share */
    char *file;
    int directory;
    hydra_server *server;
};

typedef struct worker {
    node *node;
    uint64_t attempt_id;
} worker;

/* A worker that is stuck in a handler would never hear that the run is done with it. */
static void on_relay_ended(const hydra_status *status, void *context) {
    worker *worker = context;
    attempt *attempt =
        status->code == WORKER_OUTRUN ? attempts_find(worker->node, worker->attempt_id) : NULL;
    if (attempt && attempt->slot) {
        slot_stop(attempt->slot);
    }
    free(worker);
}

static const Hydra__V1__AttemptKey *find_caller(const worker_socket *socket, hydra_call *call) {
    if (socket->attempt_id) {
        const attempt *attempt = attempts_find(socket->node, socket->attempt_id);
        return attempt ? attempt->key : NULL;
    }
    pid_t process = (pid_t)hydra_call_peer(call)->process_id;
    return process ? attempts_find_by_process(socket->node, process) : NULL;
}

static void exchange_items(hydra_call *call, void *state) {
    const worker_socket *socket = state;
    node *node = socket->node;
    const Hydra__V1__AttemptKey *key = find_caller(socket, call);
    if (!key) {
        hydra_call_fail(call, HYDRA_PERMISSION_DENIED,
                        "this process is no part of a task on %s: start the run's client instead",
                        node->options->name);
        return;
    }
    worker *worker = allocate(1, sizeof *worker);
    *worker = (struct worker){.node = node, .attempt_id = key->id};
    relay_route route = {
        .channel = node->channel,
        .job = key->job,
        .task = key->task,
        .ended = on_relay_ended,
        .context = worker,
    };
    if (!relay_start(call, &route)) {
        free(worker);
    }
}

/* So that a unit's deploy.sh can build against this Hydra, wherever it is installed. */
static void export_prefix(void) {
    char *program = realpath("/proc/self/exe", NULL);
    if (!program) {
        return;
    }
    const char *prefix = dirname(dirname(program));
    char *description = format_text("%s/lib/pkgconfig/hydra-cluster.pc", prefix);
    if (access(description, R_OK) == 0) {
        setenv(PREFIX_VARIABLE, prefix, false);
    }
    free(description);
    free(program);
}

static bool start_server(worker_socket *socket, hydra_status *status) {
    const char *file = socket->file;
    char target[SOCKET_TARGET_SIZE];
    socket->directory = hy_socket_target(file, target, status);
    if (socket->directory < 0) {
        return false;
    }
    hydra_server_options options = {
        .listen = target,
        .loop = socket->node->loop.rpc,
        .limits = socket->attempt_id ? &sandboxed_limits : NULL,
        .no_reflection = true,
        .log = log_from_library,
    };
    socket->server = hydra_server_create(&options, status);
    if (!socket->server) {
        return false;
    }
    relay_serve(socket->server, exchange_items, socket);
    return hydra_server_start(socket->server, status) &&
           (chmod(file, S_IRUSR | S_IWUSR) == 0 || hy_file_error(status, "protect", file));
}

/* Takes `file`. */
static worker_socket *listen_at(node *node, char *file, uint64_t attempt_id, hydra_status *status) {
    worker_socket *socket = allocate(1, sizeof *socket);
    *socket = (worker_socket){.node = node, .attempt_id = attempt_id, .file = file};
    if (!start_server(socket, status)) {
        workers_close(socket);
        return NULL;
    }
    return socket;
}

worker_socket *workers_listen(node *node) {
    export_prefix();
    char *file = format_text("%s/" SOCKET_FILE, node->identity.directory.text);
    setenv(WORKER_SOCKET_VARIABLE, file, true);
    hydra_status status;
    worker_socket *socket = listen_at(node, file, 0, &status);
    if (!socket) {
        log_warning("skeleton workers will fail here, for want of %s: %s",
                    getenv(WORKER_SOCKET_VARIABLE), status.message);
    }
    return socket;
}

worker_socket *workers_listen_to_one(node *node, uint64_t attempt_id, hydra_status *status) {
    path work;
    if (!hy_path_format(&work, status, "%s/" WORK_DIRECTORY, node->identity.directory.text) ||
        !hy_directory_create(work.text, status)) {
        return NULL;
    }
    return listen_at(node, format_text("%s/%" PRIx64 ".socket", work.text, attempt_id), attempt_id,
                     status);
}

const char *workers_file(const worker_socket *socket) {
    return socket->file;
}

static void free_socket(void *context) {
    worker_socket *socket = context;
    if (socket->directory >= 0) {
        close(socket->directory);
    }
    free(socket->file);
    free(socket);
}

/* From a callback, a server ends only later in the loop, and until then it may take a call. */
void workers_close(worker_socket *socket) {
    if (!socket) {
        return;
    }
    hydra_server_destroy(socket->server);
    if (!hydra_loop_post(socket->node->loop.rpc, free_socket, socket)) {
        out_of_memory();
    }
}
