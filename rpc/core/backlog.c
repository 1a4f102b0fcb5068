/*
 * Holding requests back while their connection's replies pile up. A stream's sender is told "full",
 * but a lone reply cannot be refused, so its handler has to wait instead.
 */
#include "rpc/base/clock.h"
#include "rpc/core/call.h"

/* Other connections free the budget without telling us, so we look again this often. */
#define REVIEW_US (20 * MICROSECONDS_PER_MS)

void hy_backlog_add(hydra_call *call, size_t size_bytes) {
    call->backlog_bytes = size_bytes;
    atomic_fetch_add(&call->connection->session.backlog_bytes, size_bytes);
}

static void start_postponed(connection *connection) {
    for (list *link; !hy_session_is_backlogged(&connection->session) &&
                     (link = hy_list_pop(&connection->postponed));) {
        hydra_call *next = CONTAINER_OF(link, hydra_call, queue_link);
        if (!hy_call_has(next, CALL_ENDING)) {
            hy_call_start_with_held_request(next);
        }
    }
}

static void schedule_review(connection *connection) {
    if (connection->state != CONNECTION_CLOSED && !hy_list_is_empty(&connection->postponed) &&
        !hy_timer_is_running(&connection->backlog_review)) {
        hy_timer_start(connection->loop, &connection->backlog_review, hy_now_us() + REVIEW_US);
    }
}

static void on_review_due(timer *review) {
    connection *connection = CONTAINER_OF(review, struct connection, backlog_review);
    start_postponed(connection);
    schedule_review(connection);
}

bool hy_backlog_postpones(hydra_call *call) {
    connection *connection = call->connection;
    if (hy_list_is_empty(&connection->postponed) &&
        !hy_session_is_backlogged(&connection->session)) {
        return false;
    }
    hy_list_append(&connection->postponed, &call->queue_link);
    connection->backlog_review.expired = on_review_due;
    schedule_review(connection);
    return true;
}

void hy_backlog_remove(hydra_call *call) {
    atomic_fetch_sub(&call->connection->session.backlog_bytes, call->backlog_bytes);
    start_postponed(call->connection);
}
