/*
 * What the gateway's source files share. All but a conversion is on the gateway's thread. evhttp's
 * callbacks are not "inside" the loop, so they only take notes and defer a task.
 */
#ifndef HYDRA_CORE_HTTP_PRIVATE_H
#define HYDRA_CORE_HTTP_PRIVATE_H

#include <event2/http.h>
#include <hydra/json.h>
#include <hydra/stub.h>
#include <semaphore.h>

#include "rpc/base/metadata.h"
#include "rpc/core/connection.h"
#include "rpc/core/http/gateway.h"
#include "rpc/core/pool.h"
#include "rpc/core/server.h"

/* In a stream, each message follows a byte of flags and a 4-byte size. */
#define ENVELOPE_HEAD_BYTES 5
#define ENVELOPE_COMPRESSED 1
#define ENVELOPE_END 2

#define HTTP_UNSUPPORTED_MEDIA_TYPE 415

struct gateway {
    /* Fixed once it has started. */
    hydra_server *server;
    const endpoint *rules; /* the server's */
    endpoint *endpoint;    /* of this end of the socket pairs */
    hydra_tls *tls;        /* or NULL */
    bool takes_plain_too;
    bool (*get_page)(const char *path, hydra_page *page, void *context);
    hydra_loop *loop;
    hydra_schema *schema;
    hydra_json_options json;
    size_t most_body_bytes;
    size_t most_head_bytes;
    char address[ADDRESS_TEXT_SIZE];

    pool converters;
    listeners *listeners;
    struct evhttp *http;
    buffer bound; /* of struct evhttp_bound_socket * */
    timer rest;
    bool is_failing; /* no connection has been accepted since a failure was logged */

    /* For plain HTTP beside HTTPS: see plain.c. */
    struct evhttp *side_http;
    struct evhttp_bound_socket *side_door; /* NULL once it winds down */
    socket_address side_door_address;

    list clients;
    buffer clients_by_fd; /* of http_client * */
    size_t client_count;
    size_t held_bytes; /* of all clients */
    bool is_draining;
    bool holds_server; /* it is in the server's connection_count */
    task starting;
    sem_t started; /* is posted once that has set `is_ready` */
    bool is_ready;
    task draining;
    task aborting;
    task stopping;
};

/* What evhttp has read of a request's line and headers. */
typedef struct head_tally {
    size_t line_count;
    size_t text_bytes;    /* without the lines' ends */
    size_t trailer_count; /* at most */
    bool is_in_line;      /* it has taken a line's text, but not its end */
    bool is_at_line_end;
    bool is_whole;
} head_tally;

/* One HTTP connection. It has one request at a time. */
typedef struct http_client {
    gateway *gateway;
    list link;
    struct bufferevent *socket;           /* a reference */
    struct evhttp_connection *connection; /* NULL before it is adopted, and once it is closed */
    int fd;
    tls_link *tls;
    socket_address address;

    struct event *first_byte; /* these four are plain.c's */
    short held_events;
    bool awaits_stand_in;
    bool is_stand_in;

    struct evhttp_request *request; /* until its answer is complete */
    struct exchange *exchange;
    bool is_answering; /* from a whole request until its answer has been written */
    bool is_cut_off;
    task step;

    timer gathering; /* while it runs, evhttp is not told of input */
    timer patience;
    size_t received_bytes; /* that no exchange has taken yet */
    size_t recent_bytes;   /* since the timer started */
    head_tally head;
    size_t held_bytes;
} http_client;

/* How the messages of a request and its answer are written. */
typedef struct http_form {
    const char *content_type;
    bool is_json;
    bool is_stream;
} http_form;

/* One message on its way between HTTP's form and the wire's. */
typedef struct conversion {
    gateway *gateway;
    const char *json_type; /* NULL unless HTTP's form is JSON */
    bool is_reply;
    bool is_packed;
    slice bytes; /* the input, and then the result unless there is a fault */
    hydra_status fault;
    parcel *input; /* these two own what `bytes` points to, if it is not borrowed */
    void *output;

    bool is_away; /* on another thread, which has the fields from `bytes` to `output` */
    task job;
    task returning;
    void (*finished)(struct conversion *conversion);
} conversion;

/* A request, and the call that is made for it. */
typedef struct exchange {
    gateway *gateway;
    http_client *client; /* NULL once it has gone */
    const http_form *form;
    hydra_page page; /* if it has a content type, it is the answer, and there is no call */
    hydra_method method;
    const hydra_schema_method *types; /* NULL if the schema lacks the method */
    hydra_metadata metadata;
    int64_t timeout_ms;
    conversion conversion; /* of the request, and then of each reply */

    /* What is wrong with the request. The worker says so, but only to a client that it admits. */
    hydra_status fault;
    int fault_http_code; /* or 0 for the usual one of the status */

    relay *relay;
    connection *bridge;
    hydra_channel *channel;
    hydra_call *call;
    hydra_metadata headers;
    hydra_metadata trailers;
    hydra_status result;
    bool is_over; /* the call is, though a conversion may still be away */
    bool has_sent_head;
} exchange;

/* gateway.c: a client has come or gone. */
void hy_gateway_review(gateway *gateway);

/* metrics_method.c */
bool hy_http_serve_metrics(hydra_server *server, hydra_status *status);

/* client.c: the first three are evhttp's callbacks, whose context is the gateway. */
struct bufferevent *hy_http_client_create(struct event_base *base, void *context);
struct bufferevent *hy_http_client_create_stand_in(struct event_base *base, void *context);
void hy_http_client_on_request(struct evhttp_request *request, void *gateway);
void hy_http_client_cut_off(http_client *client);

/* plain.c */

/* Returns a listening socket, or -1. */
int hy_plain_open_side_door(socket_address *address);

/* For a new client with TLS, and for a new stand-in. If they fail it must be cut off. */
bool hy_plain_await_first_byte(http_client *client);
bool hy_plain_take_over(http_client *stand_in);

/* Fails, with a fault, for a plain request that should have had TLS. */
bool hy_plain_check(exchange *exchange, struct evhttp_request *request);

/* head.c: the first is for each change to the client's input. */
void hy_http_head_watch(http_client *client, size_t taken_bytes);
size_t hy_http_head_cost(const http_client *client);
void hy_http_head_restart(http_client *client);

/* conversion.c */

/* Takes a copy of the input. */
bool hy_conversion_keep(conversion *conversion, slice bytes, hydra_status *status);

/* `finished` runs inside the gateway's loop, perhaps before this returns. */
void hy_conversion_start(conversion *conversion, void (*finished)(struct conversion *));

/* If it is still waiting for a thread, it finishes now with a fault. */
void hy_conversion_cancel(conversion *conversion);

/* Frees its bytes, and makes it ready for the next message. */
void hy_conversion_clear(conversion *conversion);

/* exchange.c */
void hy_exchange_start(http_client *client);
void hy_exchange_abandon(exchange *exchange);

/* request.c */

/* Fills in the exchange, or its fault. Returns false for a page or what else is no call. */
bool hy_exchange_read(exchange *exchange, struct evhttp_request *request);

/* Whether a header belongs to HTTP or Connect, and so is not metadata. */
bool hy_http_header_is_reserved(const char *name);
bool hy_http_header_is_binary(const char *name);

/* response.c */

/* Sends a stream's head, unless that has gone. This and the next fail only for lack of memory. */
bool hy_exchange_start_stream(exchange *exchange);

/* Sends one reply of a stream. `on_written` runs when the client has taken all so far. */
bool hy_exchange_write_message(exchange *exchange, slice reply,
                               void (*on_written)(struct evhttp_connection *, void *));

/* Completes the answer, and takes the request from the client. `reply` may be NULL. */
void hy_exchange_write_end(exchange *exchange, const slice *reply, const hydra_status *status);

#endif
