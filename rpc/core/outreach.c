/* A server's connections to clients that listen, which it makes, and makes again when they end. */
#include <stdlib.h>
#include <string.h>

#include "rpc/base/status.h"
#include "rpc/core/dialer.h"
#include "rpc/core/server.h"

/* Once it is posted, it is its worker's. It counts in the worker's load even while unconnected. */
typedef struct outreach {
    task starting;
    list link;
    worker *worker;
    dialer *dialer;
    connection *connection; /* NULL while the dialer is at work */
    bool is_failing;
    char target[];
} outreach;

typedef struct hang_up {
    task task;
    worker *worker;
    char target[];
} hang_up;

/* Its connection stays, as an ordinary one of the worker's. */
static void end(outreach *outreach) {
    if (outreach->connection) {
        hy_worker_take_over(outreach->worker, outreach->connection);
    }
    outreach->worker->load--;
    hy_dialer_destroy(outreach->dialer);
    hy_list_remove(&outreach->link);
    free(outreach);
}

static void on_closed(connection *connection, const hydra_status *reason) {
    outreach *outreach = connection->owner;
    outreach->connection = NULL;
    hy_worker_take_over(outreach->worker, connection);
    connection->events->closed(connection, reason);
    hy_dialer_back_off(outreach->dialer);
    hy_dialer_dial(outreach->dialer, DIAL_AFTER_BACKOFF);
}

static void on_connected(void *owner, connection *connection, const candidate *client) {
    (void)client;
    static const connection_events events = {.closed = on_closed};
    outreach *outreach = owner;
    hy_worker_add(outreach->worker, connection);
    connection->events = &events;
    connection->owner = outreach;
    outreach->connection = connection;
    outreach->is_failing = false;
}

static void on_failed(void *owner, const hydra_status *status) {
    outreach *outreach = owner;
    hy_log(outreach->worker->server->endpoint,
           outreach->is_failing ? HYDRA_LOG_DEBUG : HYDRA_LOG_WARNING, "%s; will keep dialling %s",
           status->message, outreach->target);
    outreach->is_failing = true;
    hy_dialer_dial(outreach->dialer, DIAL_AFTER_BACKOFF);
}

static void on_changed(void *owner) {
    (void)owner;
}

static void start(task *starting) {
    outreach *outreach = CONTAINER_OF(starting, struct outreach, starting);
    if (outreach->worker->server->stop_by_us != 0) {
        end(outreach);
        return;
    }
    hy_list_append(&outreach->worker->outreaches, &outreach->link);
    hy_dialer_dial(outreach->dialer, DIAL_SOON);
}

bool hydra_server_dial(hydra_server *server, const char *target, hydra_status *status) {
    static const dialer_events events = {on_connected, on_failed, on_changed, .answers = true};
    if (!server->is_started) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "start the server before it dials");
    }
    size_t size = strlen(target) + 1;
    outreach *outreach = calloc(1, sizeof *outreach + size);
    if (!outreach) {
        return hy_status_out_of_memory(status);
    }
    worker *worker = outreach->worker = hy_workers_least_loaded(server);
    outreach->dialer =
        hy_dialer_create(target, worker->loop, server->endpoint, &events, outreach, status);
    if (!outreach->dialer) {
        free(outreach);
        return false;
    }
    memcpy(outreach->target, target, size);
    worker->load++;
    hy_list_init(&outreach->link);
    hy_task_init(&outreach->starting, start);
    hy_loop_post(worker->loop, &outreach->starting);
    return true;
}

static void on_hang_up(task *task) {
    hang_up *order = CONTAINER_OF(task, hang_up, task);
    list *all = &order->worker->outreaches;
    hydra_status reason;
    hydra_status_set(&reason, HYDRA_UNAVAILABLE, "the server has stopped dialling %s",
                     order->target);
    for (list *link = all->next, *next; link != all; link = next) {
        next = link->next;
        outreach *each = CONTAINER_OF(link, outreach, link);
        if (!strcmp(each->target, order->target)) {
            connection *connection = each->connection;
            end(each);
            if (connection) {
                hy_session_fail(&connection->session, &reason);
            }
        }
    }
    free(order);
}

bool hydra_server_hang_up(hydra_server *server, const char *target) {
    size_t size = strlen(target) + 1;
    for (size_t i = 0; server->is_started && i < server->worker_count; i++) {
        hang_up *order = malloc(sizeof *order + size);
        if (!order) {
            return false;
        }
        order->worker = &server->workers[i];
        memcpy(order->target, target, size);
        hy_task_init(&order->task, on_hang_up);
        hy_loop_post(order->worker->loop, &order->task);
    }
    return true;
}

void hy_outreach_end_all(worker *worker) {
    for (list *link; (link = hy_list_pop(&worker->outreaches));) {
        end(CONTAINER_OF(link, outreach, link));
    }
}
