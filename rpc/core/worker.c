/* A server's workers, and the connections that each one serves. */
#include <stdlib.h>
#include <unistd.h>

#include "rpc/base/status.h"
#include "rpc/core/connection.h"
#include "rpc/core/server.h"

/* This many connections over the limit are kept long enough to be told why. Others just close. */
#define MOST_REFUSALS_UNDER_WAY 64

typedef struct arrival {
    task task;
    worker *worker;
    int fd;
    socket_address peer;
    relay *relay;
    bool is_refused;
} arrival;

typedef struct disconnection {
    task task;
    worker *worker;
    uint64_t label;
    hydra_status reason;
} disconnection;

static void run_on(worker *worker, task *task) {
    if (hy_loop_is_inside(worker->loop)) {
        task->run(task);
    } else {
        hy_loop_post(worker->loop, task);
    }
}

static void count_departure(worker *worker) {
    hydra_server *server = worker->server;
    worker->load--;
    if (--server->connection_count == 0 && server->stop_by_us != 0) {
        hy_eventfd_signal(server->attention_fd);
    }
}

static void on_connection_closed(connection *connection, const hydra_status *reason) {
    hy_log(connection->endpoint, HYDRA_LOG_DEBUG, "closed the connection from %s: %s",
           connection->address, reason->message);
    count_departure(connection->owner);
}

void hy_worker_take_over(worker *worker, connection *connection) {
    static const connection_events events = {.closed = on_connection_closed};
    connection->events = &events;
    connection->owner = worker;
}

static void enlist(worker *worker, connection *connection) {
    hy_worker_take_over(worker, connection);
    connection->worker_number = (size_t)(worker - worker->server->workers) + 1;
    hy_list_append(&worker->connections, &connection->link);
}

void hy_worker_add(worker *worker, connection *connection) {
    worker->server->connection_count++;
    worker->load++;
    enlist(worker, connection);
}

static void on_arrival(task *task) {
    arrival *arrival = CONTAINER_OF(task, struct arrival, task);
    worker *worker = arrival->worker;
    hydra_server *server = worker->server;
    hydra_status status;
    connection *connection =
        hy_connection_accept(worker->loop, server->endpoint, arrival->fd, &arrival->peer, &status);
    if (connection) {
        enlist(worker, connection);
        connection->relay = arrival->relay;
        if (arrival->relay) {
            hy_tls_link_destroy(connection->tls); /* the gateway has seen to that */
            connection->tls = NULL;
        }
        connection->session.refusal = arrival->is_refused ? &server->full : NULL;
    } else {
        hy_log(server->endpoint, HYDRA_LOG_WARNING, "dropped a connection: %s", status.message);
        count_departure(worker);
        hy_relay_release(arrival->relay);
    }
    free(arrival);
}

worker *hy_workers_least_loaded(hydra_server *server) {
    worker *least = server->workers;
    for (size_t i = 1; i < server->worker_count; i++) {
        least = server->workers[i].load < least->load ? &server->workers[i] : least;
    }
    return least;
}

void hy_workers_take_relayed(hydra_server *server, int fd, const socket_address *peer,
                             relay *relay) {
    size_t count = server->connection_count;
    size_t limit = server->endpoint->max_connections;
    arrival *arrival = count < limit + MOST_REFUSALS_UNDER_WAY ? malloc(sizeof *arrival) : NULL;
    if (!arrival) {
        close(fd);
        hy_relay_release(relay);
        return;
    }
    *arrival = (struct arrival){.worker = hy_workers_least_loaded(server),
                                .fd = fd,
                                .peer = *peer,
                                .relay = relay,
                                .is_refused = count >= limit};
    server->connection_count++;
    arrival->worker->load++;
    hy_task_init(&arrival->task, on_arrival);
    run_on(arrival->worker, &arrival->task);
}

void hy_workers_take_connection(void *server, int fd, const socket_address *peer) {
    hy_workers_take_relayed(server, fd, peer, NULL);
}

static void on_drain(task *drain) {
    worker *worker = CONTAINER_OF(drain, struct worker, drain);
    hy_outreach_end_all(worker);
    list *connections = &worker->connections;
    for (list *link = connections->next; link != connections; link = link->next) {
        hy_session_drain(&CONTAINER_OF(link, connection, link)->session,
                         "the server is shutting down");
    }
}

static void on_abort(task *abort) {
    worker *worker = CONTAINER_OF(abort, struct worker, abort);
    hy_outreach_end_all(worker);
    hy_connection_close_all(&worker->connections, "the server has shut down");
}

void hy_workers_drain(hydra_server *server) {
    hy_gateway_drain(server->gateway);
    for (size_t i = 0; i < server->worker_count; i++) {
        run_on(&server->workers[i], &server->workers[i].drain);
    }
}

void hy_workers_abort(hydra_server *server) {
    if (!server->is_aborting) {
        hy_gateway_abort(server->gateway);
    }
    for (size_t i = 0; !server->is_aborting && i < server->worker_count; i++) {
        run_on(&server->workers[i], &server->workers[i].abort);
    }
    server->is_aborting = true;
}

void hy_worker_init(worker *worker, hydra_server *server, hydra_loop *loop) {
    worker->server = server;
    worker->loop = loop;
    hy_list_init(&worker->connections);
    hy_list_init(&worker->outreaches);
    hy_task_init(&worker->drain, on_drain);
    hy_task_init(&worker->abort, on_abort);
}

static void on_disconnection(task *task) {
    disconnection *order = CONTAINER_OF(task, disconnection, task);
    list *connections = &order->worker->connections;
    for (list *link = connections->next; link != connections; link = link->next) {
        connection *each = CONTAINER_OF(link, connection, link);
        if (each->label == order->label) {
            hy_session_fail(&each->session, &order->reason);
        }
    }
    free(order);
}

/* Always posted, so that a handler which revokes its own credential can still reply. */
bool hydra_server_disconnect(hydra_server *server, uint64_t label, const char *reason) {
    for (size_t i = 0; server->is_started && label != 0 && i < server->worker_count; i++) {
        disconnection *order = malloc(sizeof *order);
        if (!order) {
            return false;
        }
        order->worker = &server->workers[i];
        order->label = label;
        hydra_status_set(&order->reason, HYDRA_UNAVAILABLE, "%s",
                         reason ? reason : "the server closed the connection");
        hy_task_init(&order->task, on_disconnection);
        hy_loop_post(order->worker->loop, &order->task);
    }
    return true;
}
