/* One HTTP connection: its TLS, and the limits on time and memory that evhttp lacks. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/clock.h"
#include "rpc/core/http/private.h"

/* A request must be whole, or longer by this much, after each slow_input_timeout_ms. */
#define LEAST_PROGRESS_BYTES 1024

/* A client may hold this much however little is left of max_buffered_bytes. */
#define FREE_BYTES (16 * 1024)

/* Unparsed input beyond this is shown to evhttp only after a pause in proportion to its size. */
#define PROMPT_INPUT_BYTES ((size_t)64 * 1024)
#define GATHERED_BYTES_PER_US 512

#define KEEPALIVE_PROBES 4
#define LONGEST_TCP_KEEPALIVE_SECONDS 32767

static void schedule(http_client *client) {
    hy_loop_defer(client->gateway->loop, &client->step);
}

void hy_http_client_cut_off(http_client *client) {
    client->is_cut_off = true;
    schedule(client);
}

static void cut_off_for(http_client *client, const char *reason) {
    char address[ADDRESS_TEXT_SIZE];
    hy_socket_address_format(&client->address, address);
    hy_log(client->gateway->rules, HYDRA_LOG_DEBUG, "closed the HTTP connection from %s: %s",
           address, reason);
    hy_http_client_cut_off(client);
}

static void restart_patience(http_client *client) {
    client->recent_bytes = 0;
    hy_timer_start(client->gateway->loop, &client->patience,
                   hy_now_us() + client->gateway->rules->slow_input_timeout_us);
}

static void on_patience_over(timer *patience) {
    http_client *client = CONTAINER_OF(patience, http_client, patience);
    if (client->recent_bytes >= LEAST_PROGRESS_BYTES) {
        restart_patience(client);
    } else {
        cut_off_for(client, "no whole request came (slow_input_timeout_ms)");
    }
}

/* As with a connection's share of a budget, a client may hold only as much as it leaves. */
static void count_memory(http_client *client) {
    gateway *gateway = client->gateway;
    size_t before_bytes = client->held_bytes;
    client->held_bytes = client->received_bytes + hy_http_head_cost(client) +
                         evbuffer_get_length(bufferevent_get_output(client->socket));
    gateway->held_bytes += client->held_bytes - before_bytes;
    if (!client->is_cut_off && client->held_bytes > before_bytes &&
        client->held_bytes > FREE_BYTES &&
        gateway->held_bytes + client->held_bytes > gateway->rules->budget.limit_bytes) {
        cut_off_for(client, "too much is waiting (max_buffered_bytes)");
    }
}

static void on_gathered(timer *gathering) {
    http_client *client = CONTAINER_OF(gathering, http_client, gathering);
    bufferevent_setwatermark(client->socket, EV_READ, 0, 0);
    bufferevent_trigger(client->socket, EV_READ, 0);
}

/* After every read, evhttp would search all of an unfinished line again. */
static void gather(http_client *client, size_t unparsed_bytes) {
    if (unparsed_bytes > PROMPT_INPUT_BYTES && !hy_timer_is_running(&client->gathering)) {
        bufferevent_setwatermark(client->socket, EV_READ, SIZE_MAX, 0);
        hy_timer_start(client->gateway->loop, &client->gathering,
                       hy_now_us() + (int64_t)(unparsed_bytes / GATHERED_BYTES_PER_US));
    }
}

/* evhttp does not limit a chunk's size line, or what comes while a request is being answered. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context) {
    http_client *client = context;
    hy_http_head_watch(client, change->n_deleted);
    if (change->n_added == 0) {
        count_memory(client);
        return;
    }
    if (client->received_bytes == 0 && !client->is_answering) {
        restart_patience(client);
    }
    client->received_bytes += change->n_added;
    client->recent_bytes += change->n_added;
    const gateway *gateway = client->gateway;
    if (client->received_bytes / 2 > gateway->most_head_bytes + gateway->most_body_bytes) {
        cut_off_for(client, "the request is too long (max_message_bytes)");
    }
    gather(client, evbuffer_get_length(input));
    count_memory(client);
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change,
                      void *client) {
    (void)output;
    (void)change;
    count_memory(client);
}

static http_client **slot_for(gateway *gateway, int fd) {
    buffer *slots = &gateway->clients_by_fd;
    size_t needed_bytes = ((size_t)fd + 1) * sizeof(void *);
    if (slots->size < needed_bytes) {
        size_t extra_bytes = needed_bytes - slots->size;
        uint8_t *added = hy_buffer_extend(slots, extra_bytes);
        if (!added) {
            return NULL;
        }
        memset(added, 0, extra_bytes);
    }
    return (http_client **)slots->data + fd;
}

/* evhttp frees a request with its connection, unless it has detached it to await our answer. */
static void on_closed(struct evhttp_connection *connection, void *context) {
    (void)connection;
    http_client *client = context;
    if (client->request && !evhttp_request_get_connection(client->request)) {
        evhttp_request_free(client->request);
    }
    client->request = NULL;
    client->connection = NULL;
    hy_http_client_cut_off(client);
}

static void destroy(http_client *client) {
    gateway *gateway = client->gateway;
    if (client->first_byte) {
        event_free(client->first_byte);
    }
    if (client->connection) {
        evhttp_connection_free(client->connection);
    }
    if (client->exchange) {
        hy_exchange_abandon(client->exchange);
    }
    http_client **slot = client->fd >= 0 ? slot_for(gateway, client->fd) : NULL;
    if (slot) {
        *slot = NULL;
    }
    evbuffer_remove_cb(bufferevent_get_input(client->socket), on_input, client);
    evbuffer_remove_cb(bufferevent_get_output(client->socket), on_output, client);
    bufferevent_decref(client->socket);
    hy_tls_link_destroy(client->tls);
    hy_timer_stop(gateway->loop, &client->gathering);
    hy_timer_stop(gateway->loop, &client->patience);
    hy_list_remove(&client->step.link);
    hy_list_remove(&client->link);
    gateway->held_bytes -= client->held_bytes;
    gateway->client_count--;
    free(client);
    hy_gateway_review(gateway);
}

static void set_tcp_option(int fd, int option, int64_t value) {
    int bounded = (int)hy_min(value > 0 ? (size_t)value : 1, LONGEST_TCP_KEEPALIVE_SECONDS);
    setsockopt(fd, IPPROTO_TCP, option, &bounded, sizeof bounded);
}

/* HTTP has no ping, so TCP's finds a client that has vanished during a quiet call. */
static void tune(http_client *client) {
    const endpoint *rules = client->gateway->rules;
    int64_t interval_seconds = rules->keepalive_interval_us / MICROSECONDS_PER_SECOND;
    int64_t timeout_seconds = rules->keepalive_timeout_us / MICROSECONDS_PER_SECOND;
    setsockopt(client->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){true}, sizeof(int));
    set_tcp_option(client->fd, TCP_KEEPIDLE, interval_seconds);
    set_tcp_option(client->fd, TCP_KEEPINTVL, timeout_seconds / KEEPALIVE_PROBES);
    set_tcp_option(client->fd, TCP_KEEPCNT, KEEPALIVE_PROBES);
    set_tcp_option(client->fd, TCP_NODELAY, true);
    struct timeval stall = {.tv_sec = interval_seconds + timeout_seconds + 1};
    bufferevent_set_timeouts(client->socket, NULL, &stall);
}

/* evhttp shows a new connection only as the argument of its bufferevent's callbacks. */
static bool adopt(http_client *client) {
    void *connection = NULL;
    bufferevent_getcb(client->socket, NULL, NULL, NULL, &connection);
    if (!(client->connection = connection)) {
        return false;
    }
    evhttp_connection_set_closecb(connection, on_closed, client);
    client->fd = bufferevent_getfd(client->socket);
    if (client->is_stand_in && !hy_plain_take_over(client)) {
        return false;
    }
    client->address.size = sizeof client->address.v6;
    http_client **slot = slot_for(client->gateway, client->fd);
    if (!slot || getpeername(client->fd, &client->address.any, &client->address.size) != 0) {
        return false;
    }
    *slot = client;
    tune(client);
    hy_timer_start(client->gateway->loop, &client->patience,
                   hy_now_us() + client->gateway->rules->handshake_timeout_us);
    bool may_be_plain = client->tls && client->gateway->takes_plain_too;
    return (!may_be_plain || hy_plain_await_first_byte(client)) &&
           evbuffer_add_cb(bufferevent_get_input(client->socket), on_input, client) &&
           evbuffer_add_cb(bufferevent_get_output(client->socket), on_output, client);
}

static void on_step(task *step) {
    http_client *client = CONTAINER_OF(step, http_client, step);
    if ((client->fd < 0 && !adopt(client)) || client->is_cut_off) {
        destroy(client);
    } else if (client->request && !client->exchange) {
        client->received_bytes = evbuffer_get_length(bufferevent_get_input(client->socket));
        count_memory(client);
        hy_exchange_start(client);
    }
}

static struct bufferevent *create_socket(http_client *client, struct event_base *base) {
    hydra_tls *tls = client->gateway->tls;
    if (!tls || client->is_stand_in) {
        return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    }
    client->tls = hy_tls_link_create(tls, NULL, false, NULL);
    return client->tls
               ? bufferevent_openssl_socket_new(base, -1, hy_tls_link_lend(client->tls),
                                                BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
               : NULL;
}

static struct bufferevent *create(gateway *gateway, struct event_base *base, bool is_stand_in) {
    http_client *client = calloc(1, sizeof *client);
    if (!client) {
        return NULL;
    }
    client->gateway = gateway;
    client->is_stand_in = is_stand_in;
    if (!(client->socket = create_socket(client, base))) {
        hy_tls_link_destroy(client->tls);
        free(client);
        return NULL;
    }
    bufferevent_incref(client->socket);
    client->fd = -1;
    client->gathering.expired = on_gathered;
    client->patience.expired = on_patience_over;
    hy_task_init(&client->step, on_step);
    hy_list_append(&gateway->clients, &client->link);
    gateway->client_count++;
    gateway->is_failing = false;
    hy_gateway_review(gateway);
    schedule(client);
    return client->socket;
}

struct bufferevent *hy_http_client_create(struct event_base *base, void *context) {
    return create(context, base, false);
}

struct bufferevent *hy_http_client_create_stand_in(struct event_base *base, void *context) {
    return create(context, base, true);
}

static void on_answered(struct evhttp_request *request, void *context) {
    (void)request;
    http_client *client = context;
    client->is_answering = false;
    hy_http_head_restart(client);
    count_memory(client);
    restart_patience(client);
    if (client->gateway->is_draining) {
        hy_http_client_cut_off(client);
    }
}

/* evhttp stops reading during a request, and so would not see the client go. */
static void keep_reading(struct bufferevent *socket) {
    bufferevent_data_cb on_written;
    bufferevent_event_cb on_event;
    void *connection;
    bufferevent_getcb(socket, NULL, &on_written, &on_event, &connection);
    bufferevent_setcb(socket, NULL, on_written, on_event, connection);
    bufferevent_enable(socket, EV_READ);
}

void hy_http_client_on_request(struct evhttp_request *request, void *gateway) {
    struct bufferevent *socket =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    http_client **slot = slot_for(gateway, bufferevent_getfd(socket));
    http_client *client = slot ? *slot : NULL;
    if (!client || (client->tls && !hy_tls_link_identify(client->tls))) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    if (request->minor == 0) {
        /* HTTP/1.0 can end a stream only by closing. */
        while (evhttp_remove_header(request->input_headers, "Connection") == 0) {
        }
    }
    client->request = request;
    client->is_answering = true;
    hy_timer_stop(client->gateway->loop, &client->patience);
    evhttp_request_set_on_complete_cb(request, on_answered, client);
    keep_reading(socket);
    schedule(client);
}
