/*
 * Unary calls per second over one loopback connection, with one thread a side:
 *
 *     rpc_echo server PORT
 *     rpc_echo client PORT BYTES DEPTH SECONDS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/echo.hydra.h"
#include "bench/harness.h"

typedef struct load {
    hydra_loop *loop;
    hydra_channel *channel;
    Bench__Payload request;
    stopwatch stopwatch;
    long in_flight;
    hydra_status failure;
} load;

static void echo(bench_echo_echo_call *call, const Bench__Payload *request, void *state) {
    (void)state;
    bench_echo_echo_reply(call, request);
}

static bool serve(hydra_loop *loop, const char *address, hydra_status *status) {
    hydra_server *server =
        hydra_server_create(&(hydra_server_options){.listen = address, .loop = loop}, status);
    bench_echo_serve(server, &(bench_echo_handlers){.echo = echo}, NULL);
    bool started = server && hydra_server_start(server, status);
    if (started) {
        fprintf(stderr, "listening on %s\n", hydra_server_address(server));
        hydra_loop_run(loop);
    }
    hydra_server_destroy(server);
    return started;
}

static void on_reply(const Bench__Payload *reply, const hydra_status *status, void *context);

static void call(load *load) {
    load->in_flight +=
        bench_echo_echo_async(load->channel, &load->request, NULL, on_reply, load, &load->failure);
}

static bool is_echo(const ProtobufCBinaryData *sent, const ProtobufCBinaryData *received) {
    return received->len == sent->len &&
           (sent->len == 0 || !memcmp(received->data, sent->data, sent->len));
}

static void on_reply(const Bench__Payload *reply, const hydra_status *status, void *context) {
    load *load = context;
    load->in_flight--;
    if (!reply) {
        load->failure = *status;
    } else if (!is_echo(&load->request.data, &reply->data)) {
        hydra_status_set(&load->failure, HYDRA_DATA_LOSS, "a reply differs from its request");
    } else if (load->failure.code == HYDRA_OK && stopwatch_count(&load->stopwatch)) {
        call(load);
    }
    if (load->in_flight == 0) {
        hydra_loop_stop(load->loop);
    }
}

static bool measure(hydra_loop *loop, const char *address, const arguments *arguments,
                    hydra_status *status) {
    load load = {.loop = loop, .request = BENCH__PAYLOAD__INIT};
    load.channel = hydra_channel_open(address, &(hydra_channel_options){.loop = loop}, status);
    if (!load.channel) {
        return false;
    }
    load.request.data = (ProtobufCBinaryData){arguments->bytes, make_payload(arguments->bytes)};
    stopwatch_start(&load.stopwatch, arguments);
    for (long i = 0; i < arguments->depth; i++) {
        call(&load);
    }
    if (load.in_flight > 0) {
        hydra_loop_run(loop);
    }
    hydra_channel_destroy(load.channel);
    free(load.request.data.data);
    *status = load.failure;
    if (status->code == HYDRA_OK) {
        stopwatch_print(&load.stopwatch);
    }
    return status->code == HYDRA_OK;
}

int main(int argc, char **argv) {
    arguments arguments = read_arguments(argc, argv);
    char address[sizeof "127.0.0.1:65535"];
    snprintf(address, sizeof address, "127.0.0.1:%u", arguments.port);
    hydra_status status;
    hydra_loop *loop = hydra_loop_create(&status);
    bool succeeded = loop && (arguments.is_server ? serve(loop, address, &status)
                                                  : measure(loop, address, &arguments, &status));
    if (!succeeded) {
        fprintf(stderr, "%s: %s\n", argv[0], status.message);
    }
    hydra_loop_destroy(loop);
    return succeeded ? 0 : 1;
}
