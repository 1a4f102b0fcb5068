/*
 * Holding requests back while their connection's replies pile up. A stream's sender is told "full",
 * but a lone reply cannot be refused, so its handler has to wait instead.
 */
#include "rpc/core/call.h"

void hy_backlog_add(hydra_call *call, size_t size_bytes) {
    call->backlog_bytes = size_bytes;
    atomic_fetch_add(&call->connection->session.backlog_bytes, size_bytes);
}

bool hy_backlog_postpones(hydra_call *call) {
    connection *connection = call->connection;
    if (hy_list_is_empty(&connection->postponed) &&
        !hy_session_is_backlogged(&connection->session)) {
        return false;
    }
    hy_list_append(&connection->postponed, &call->queue_link);
    return true;
}

void hy_backlog_remove(hydra_call *call) {
    connection *connection = call->connection;
    atomic_fetch_sub(&connection->session.backlog_bytes, call->backlog_bytes);
    for (list *link; !hy_session_is_backlogged(&connection->session) &&
                     (link = hy_list_pop(&connection->postponed));) {
        hydra_call *next = CONTAINER_OF(link, hydra_call, queue_link);
        if (!hy_call_has(next, CALL_ENDING)) {
            hy_call_start_with_held_request(next);
        }
    }
}
