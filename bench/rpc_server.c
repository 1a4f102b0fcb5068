/* The server of rpc_echo. */
#include <stdio.h>

#include "bench/rpc_echo.h"

static void echo(bench_echo_echo_call *call, const Bench__Payload *request, void *state) {
    (void)state;
    bench_echo_echo_reply(call, request);
}

static void echo_record(bench_echo_echo_record_call *call, const Bench__Record *request,
                        void *state) {
    (void)state;
    bench_echo_echo_record_reply(call, request);
}

static void fill_stream(bench_echo_flood_call *call, void *request) {
    while (bench_echo_flood_send(call, request) == HYDRA_SENT) {
    }
}

static void end_stream(bench_echo_flood_call *call, const hydra_status *reason, void *request) {
    (void)reason;
    (void)request;
    hydra_call_finish(call->base);
}

static void flood(bench_echo_flood_call *call, const Bench__Payload *request, void *state) {
    (void)state;
    static const bench_echo_flood_events events = {.writable = fill_stream,
                                                   .cancelled = end_stream};
    bench_echo_flood_listen(call, &events, (void *)request);
    fill_stream(call, (void *)request);
}

bool serve(const arguments *arguments, hydra_loop *loop, hydra_tls *tls, hydra_status *status) {
    hydra_server_options options = {
        .listen = arguments->address,
        .tls = tls,
        .workers = arguments->workers,
        .loop = arguments->workers ? NULL : loop,
    };
    hydra_server *server = hydra_server_create(&options, status);
    if (!server) {
        return false;
    }
    bench_echo_handlers handlers = {.echo = echo, .echo_record = echo_record, .flood = flood};
    bench_echo_serve(server, &handlers, NULL);
    bool started = hydra_server_start(server, status);
    if (started) {
        fprintf(stderr, "listening on %s\n", hydra_server_address(server));
        hydra_server_run(server);
    }
    hydra_server_destroy(server);
    return started;
}
