/* Finding peers that have fallen silent, and clients that hold on by sending a trickle. */
#include <inttypes.h>
#include <string.h>

#include "rpc/base/clock.h"
#include "rpc/core/connection_private.h"

#define LEAST_BYTES_PER_PERIOD 1024

void hy_connection_time_out(connection *connection, const char *what, int64_t limit_us,
                            const char *limit_name) {
    hydra_status cause;
    hydra_status_set(&cause, HYDRA_UNAVAILABLE, "%s within %" PRId64 " ms (%s)", what,
                     limit_us / MICROSECONDS_PER_MS, limit_name);
    hy_connection_lose(connection, cause.message);
}

static int64_t earlier(int64_t a_us, int64_t b_us) {
    return a_us < b_us ? a_us : b_us;
}

static bool calls_grpc_server(const session *session) {
    return session->http2 && session->is_dialer;
}

static int64_t keepalive_interval_us(const connection *connection) {
    return calls_grpc_server(&connection->session)
               ? connection->endpoint->grpc_keepalive_interval_us
               : connection->endpoint->keepalive_interval_us;
}

/* gRPC's servers count pings with no call open against the client. */
static bool may_ping(const session *session) {
    return !calls_grpc_server(session) || !hy_list_is_empty(&session->streams);
}

void hy_connection_keep_alive(connection *connection) {
    const endpoint *endpoint = connection->endpoint;
    int64_t now_us = hy_now_us();
    int64_t interval_us = keepalive_interval_us(connection);
    hy_loop_trim_if_quiet(connection->loop, now_us);
    /* If this process was the one that stood still, the answer is waiting in the socket. */
    if (connection->pong_due_us != 0 && now_us >= connection->pong_due_us &&
        !hy_connection_read(connection)) {
        hy_connection_time_out(connection, "no answer to a ping", endpoint->keepalive_timeout_us,
                               "keepalive_timeout_ms");
        return;
    }
    int64_t next_us = connection->heard_at_us + interval_us;
    if (now_us >= next_us) {
        if (connection->pong_due_us == 0 && may_ping(&connection->session)) {
            connection->pong_due_us = now_us + endpoint->keepalive_timeout_us;
            hy_session_ping(&connection->session);
        }
        next_us = now_us + interval_us;
        next_us = connection->pong_due_us ? earlier(connection->pong_due_us, next_us) : next_us;
    }
    hy_timer_start(connection->loop, &connection->watchdog, next_us);
}

static void on_path_check_over(timer *timer) {
    connection *connection = CONTAINER_OF(timer, struct connection, path_check);
    if (connection->state == CONNECTION_OPEN &&
        connection->heard_at_us < connection->path_checked_at_us &&
        hy_connection_undelivered_bytes(connection) > 0 && !hy_connection_read(connection)) {
        hy_connection_lose(connection, "it does not work since the network changed");
    }
}

void hy_connection_check_path(connection *connection, int64_t timeout_ms) {
    bool is_on_network = strncmp(connection->address, UNIX_PREFIX, strlen(UNIX_PREFIX)) != 0;
    if (!is_on_network || connection->state != CONNECTION_OPEN || !may_ping(&connection->session)) {
        return;
    }
    timeout_ms = timeout_ms < 0 || timeout_ms > INT32_MAX ? INT32_MAX : timeout_ms;
    hy_session_ping(&connection->session);
    connection->path_checked_at_us = hy_now_us();
    connection->path_check.expired = on_path_check_over;
    hy_timer_start(connection->loop, &connection->path_check,
                   connection->path_checked_at_us + timeout_ms * MICROSECONDS_PER_MS);
}

static void check_pace(timer *timer) {
    connection *connection = CONTAINER_OF(timer, struct connection, pace.timer);
    const session *session = &connection->session;
    struct pace *pace = &connection->pace;
    if (connection->state != CONNECTION_OPEN ||
        !(hy_session_awaits_rest(session) ||
          (connection->tls && hy_tls_link_awaits_rest(connection->tls)))) {
        pace->was_unfinished = false;
        return;
    }
    bool is_slow = pace->was_unfinished && pace->received_bytes < LEAST_BYTES_PER_PERIOD &&
                   pace->message_count == session->received_count;
    if (is_slow) {
        hydra_status status;
        hydra_status_set(&status, HYDRA_RESOURCE_EXHAUSTED,
                         "the client left a message unfinished, and sent under %d bytes in %" PRId64
                         " ms (slow_input_timeout_ms)",
                         LEAST_BYTES_PER_PERIOD,
                         connection->endpoint->slow_input_timeout_us / MICROSECONDS_PER_MS);
        hy_session_fail(&connection->session, &status);
        return;
    }
    pace->was_unfinished = true;
    pace->received_bytes = 0;
    pace->message_count = session->received_count;
    hy_timer_start(connection->loop, timer,
                   hy_now_us() + connection->endpoint->slow_input_timeout_us);
}

void hy_connection_note_input(connection *connection, size_t size_bytes) {
    struct pace *pace = &connection->pace;
    connection->heard_at_us = hy_now_us();
    connection->pong_due_us = 0;
    connection->loop->read_count++;
    pace->received_bytes += size_bytes;
    if (!connection->session.is_dialer && !hy_timer_is_running(&pace->timer)) {
        pace->timer.expired = check_pace;
        hy_timer_start(connection->loop, &pace->timer,
                       connection->heard_at_us + connection->endpoint->slow_input_timeout_us);
    }
}
