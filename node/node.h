/* The node's parts. All of them run on one thread, so none takes a lock. */
#ifndef HYDRA_NODE_NODE_H
#define HYDRA_NODE_NODE_H

#include <hydra/channel.h>
#include <sys/queue.h>

#include "cluster/program/daemon.h"
#include "node/identity.h"
#include "node/settings/settings.h"
#include "node/slots/slots.h"

/* Under the node's own: what tasks have while they run. */
#define WORK_DIRECTORY "work"

typedef struct node {
    const node_options *options;
    char *target; /* where its channels lead, or NULL for wherever its token does */
    identity identity;
    daemon_loop loop;
    memory_limits memory_limits;
    struct devices *devices;
    slot_pool *slots;
    struct cache *cache;
    struct copying *copying;
    struct detached_runs *detached;
    struct monitor *monitor;
    hydra_tls *tls;
    hydra_server *server;
    hydra_channel *channel;
    struct session *session;
    struct mobility *mobility;
    struct worker_socket *worker_socket;
    struct sandbox_host *sandbox_host;
    struct emulator *emulator;   /* NULL if it has none */
    struct borrowing *borrowing; /* NULL unless it is a batch job */
    struct restart *restart;
    bool failed;
    bool is_restarting; /* it waits for its work to end, and wants no more */
    bool is_stopping;
    size_t relayed_call_count; /* execs and copies, until the last of their output has left */

    TAILQ_HEAD(, attempt) attempts;
    int64_t unsent_bytes; /* in all their spools */
    struct event *capture_timer;
    LIST_HEAD(, crew) crews;

    LIST_HEAD(, fetch) fetches;
    int64_t multicast_resumes_ms; /* when to try it again, after it has not got through */
} node;

/* Serves until SIGINT, SIGTERM or a restart. Returns false after logging why it could not. */
bool node_run(const node_options *options);

/* How long it has run no process and had no output of an exec or a copy to pass on. */
int64_t node_idle_ms(const node *node);

/* For hydra_message_free(). */
struct Hydra__V1__Report *node_report(const node *node);

#endif
