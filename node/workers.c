/* Passing each worker's call to the manager, in the name of the task that made it. */
#include "node/workers.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/relay.h"
#include "cluster/skeleton/common.h"
#include "node/attempt.h"

#define SOCKET_FILE "workers.socket"
#define PREFIX_VARIABLE "HYDRA_PREFIX"

struct worker_socket {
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

static void exchange_items(hydra_call *call, void *state) {
    node *node = state;
    pid_t process = (pid_t)hydra_call_peer(call)->process_id;
    const Hydra__V1__AttemptKey *key = process ? attempts_find_by_process(node, process) : NULL;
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

static bool listen_at(worker_socket *socket, node *node, const char *file, hydra_status *status) {
    char target[SOCKET_TARGET_SIZE];
    socket->directory = hy_socket_target(file, target, status);
    if (socket->directory < 0) {
        return false;
    }
    hydra_server_options options = {
        .listen = target,
        .loop = node->loop.rpc,
        .no_reflection = true,
        .log = log_from_library,
    };
    socket->server = hydra_server_create(&options, status);
    if (!socket->server) {
        return false;
    }
    relay_serve(socket->server, exchange_items, node);
    return hydra_server_start(socket->server, status) &&
           (chmod(file, S_IRUSR | S_IWUSR) == 0 || hy_file_error(status, "protect", file));
}

worker_socket *workers_listen(node *node) {
    export_prefix();
    char *file = format_text("%s/" SOCKET_FILE, node->identity.directory.text);
    setenv(WORKER_SOCKET_VARIABLE, file, true);
    worker_socket *socket = allocate(1, sizeof *socket);
    hydra_status status;
    if (!listen_at(socket, node, file, &status)) {
        log_warning("skeleton workers will fail here, for want of %s: %s", file, status.message);
        workers_close(socket);
        socket = NULL;
    }
    free(file);
    return socket;
}

void workers_close(worker_socket *socket) {
    if (!socket) {
        return;
    }
    hydra_server_destroy(socket->server);
    if (socket->directory >= 0) {
        close(socket->directory);
    }
    free(socket);
}
