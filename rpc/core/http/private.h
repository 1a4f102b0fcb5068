/*
 * What the gateway's source files share. All of it is on the gateway's thread. evhttp's callbacks
 * are not "inside" the loop, so they only take notes and defer a task.
 */
#ifndef HYDRA_CORE_HTTP_PRIVATE_H
#define HYDRA_CORE_HTTP_PRIVATE_H

#include <event2/http.h>
#include <hydra/json.h>
#include <hydra/stub.h>

#include "rpc/base/metadata.h"
#include "rpc/core/connection.h"
#include "rpc/core/http/gateway.h"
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
    hydra_loop *loop;
    hydra_schema *schema;
    hydra_json_options json;
    size_t most_body_bytes;
    size_t most_head_bytes;
    char address[ADDRESS_TEXT_SIZE];

    listeners *listeners;
    struct evhttp *http;
    buffer bound; /* of struct evhttp_bound_socket * */
    timer rest;

    list clients;
    buffer clients_by_fd; /* of http_client * */
    size_t client_count;
    size_t held_bytes; /* of all clients */
    bool is_draining;
    bool holds_server; /* it is in the server's connection_count */
    task starting;
    task draining;
    task aborting;
    task stopping;
};

/* One HTTP connection. It has one request at a time. */
typedef struct http_client {
    gateway *gateway;
    list link;
    struct bufferevent *socket;           /* a reference */
    struct evhttp_connection *connection; /* NULL before it is adopted, and once it is closed */
    int fd;
    tls_link *tls;
    socket_address address;

    struct evhttp_request *request; /* until its answer is complete */
    struct exchange *exchange;
    bool is_answering; /* from a whole request until its answer has been written */
    bool is_cut_off;
    task step;

    timer gathering; /* while it runs, evhttp is not told of input */
    timer patience;
    size_t received_bytes; /* that no exchange has taken yet */
    size_t recent_bytes;   /* since the timer started */
    size_t held_bytes;
} http_client;

/* How the messages of a request and its answer are written. */
typedef struct http_form {
    const char *content_type;
    bool is_json;
    bool is_stream;
} http_form;

/* A request, and the call that is made for it. */
typedef struct exchange {
    gateway *gateway;
    http_client *client; /* NULL once it has gone */
    const http_form *form;
    hydra_method method;
    const hydra_schema_method *types; /* NULL if the schema lacks the method */
    hydra_metadata metadata;
    int64_t timeout_ms;
    parcel *message;

    /* What is wrong with the request. The worker says so, but only to a client that it admits. */
    hydra_status fault;
    int fault_http_code; /* or 0 for the usual one of the status */

    connection *bridge;
    hydra_channel *channel;
    hydra_call *call;
    hydra_metadata headers;
    hydra_metadata trailers;
    hydra_status bad_reply;
    bool has_sent_head;
} exchange;

/* gateway.c: a client has come or gone. */
void hy_gateway_review(gateway *gateway);

/* client.c: the first two are evhttp's callbacks, whose context is the gateway. */
struct bufferevent *hy_http_client_create(struct event_base *base, void *context);
void hy_http_client_on_request(struct evhttp_request *request, void *gateway);
void hy_http_client_cut_off(http_client *client);

/* exchange.c */
void hy_exchange_start(http_client *client);
void hy_exchange_abandon(exchange *exchange);

/* request.c */

/* Fills in the exchange, or its fault. Returns false, with a fault, for what is not a call. */
bool hy_exchange_read(exchange *exchange, struct evhttp_request *request);

/* Whether a header belongs to HTTP or Connect, and so is not metadata. */
bool hy_http_header_is_reserved(const char *name);
bool hy_http_header_is_binary(const char *name);

/* response.c */

/* Sends one reply of a stream. `on_written` runs when the client has taken all so far. */
bool hy_exchange_write_message(exchange *exchange, const hydra_raw_message *reply,
                               void (*on_written)(struct evhttp_connection *, void *),
                               hydra_status *status);

/* Completes the answer, and takes the request from the client. `reply` may be NULL. */
void hy_exchange_write_end(exchange *exchange, const hydra_raw_message *reply,
                           const hydra_status *status);

#endif
