/* A server: an acceptor that hands connections to workers. With a `.loop`, all are that loop. */
#ifndef HYDRA_CORE_SERVER_H
#define HYDRA_CORE_SERVER_H

#include <hydra/server.h>

#include "rpc/core/http/gateway.h"
#include "rpc/core/listener.h"
#include "rpc/discovery/advertiser.h"

typedef struct worker {
    hydra_server *server;
    hydra_loop *loop;
    atomic_size_t load; /* its connections, and those on their way to it */
    list connections;
    list outreaches;
    task drain;
    task abort;
} worker;

struct hydra_server {
    /* Fixed once it has started. */
    endpoint *endpoint;
    hydra_loop *given_loop;
    hydra_loop *acceptor;
    worker *workers;
    size_t worker_count;
    gateway *gateway; /* or NULL */
    void (*stopped)(void *context);
    char *(*metrics)(void *context);
    void *context;
    char address[ADDRESS_TEXT_SIZE];
    char *advertised_name;
    hydra_status full; /* what a connection over the limit is told */
    bool is_started;

    /* Any thread changes these, and then signals `attention_fd`. */
    _Atomic int64_t stop_by_us;
    atomic_size_t connection_count;
    int attention_fd;

    /* The acceptor's. */
    listeners *listeners;
    advertiser *advertiser;
    watcher attention;
    timer grace;
    task starting;
    task ending;
    bool is_draining;
    bool is_aborting;

    pthread_mutex_t lock;
    pthread_cond_t has_stopped_changed;
    bool has_stopped;
    bool runs_given_loop;
};

/* worker.c */

void hy_worker_init(worker *worker, hydra_server *server, hydra_loop *loop);
worker *hy_workers_least_loaded(hydra_server *server);

/* Inside the worker. The first counts and lists a new connection. Both give it the usual events. */
struct connection;
void hy_worker_add(worker *worker, struct connection *connection);
void hy_worker_take_over(worker *worker, struct connection *connection);

/* On the gateway's thread. Takes `fd`, which is in plaintext, and `relay`. */
struct relay;
void hy_workers_take_relayed(hydra_server *server, int fd, const socket_address *peer,
                             struct relay *relay);

/* Inside the acceptor. */
void hy_workers_take_connection(void *server, int fd, const socket_address *peer);
void hy_workers_drain(hydra_server *server);
void hy_workers_abort(hydra_server *server);

/* outreach.c */

/* Inside the worker. Stops its dialling, and leaves the connections open. */
void hy_outreach_end_all(worker *worker);

#endif
