#include "tests/rpc/core/rig.h"

#include <stdio.h>

probe_state probe;
hydra_server *server;
hydra_channel *channel;

bool is_over_grpc(void) {
    return getenv("RIG_USES_GRPC") != NULL;
}

hydra_channel *open_channel_to(const char *address, const hydra_channel_options *options) {
    const char *scheme = options && options->tls ? "grpcs://" : "grpc://";
    char target[256];
    snprintf(target, sizeof target, "%s%s", is_over_grpc() ? scheme : "", address);
    return hydra_channel_open(target, options, NULL);
}

hydra_channel *open_channel(const hydra_channel_options *options) {
    hydra_channel *opened = open_channel_to(hydra_server_address(server), options);
    require(opened);
    return opened;
}

void start_rig(const hydra_server_options *server_options,
               const hydra_channel_options *channel_options) {
    hydra_server_options options = server_options ? *server_options : (hydra_server_options){0};
    options.listen = options.listen ? options.listen : "127.0.0.1:0";
    options.workers = options.workers || options.loop ? options.workers : 2;
    hydra_status status = {0};
    server = hydra_server_create(&options, &status);
    assert_status(status, HYDRA_OK, "");
    serve_probe(server, &probe);
    require(hydra_server_start(server, NULL));
    channel = open_channel(channel_options);
}

int stop_rig(void **state) {
    (void)state;
    hydra_channel_destroy(channel);
    hydra_server_destroy(server);
    for (size_t i = 0; i < probe.parked_count; i++) {
        if (probe.parked[i]) {
            hydra_call_fail(probe.parked[i], HYDRA_ABORTED, "the test is over");
        }
    }
    channel = NULL;
    server = NULL;
    memset(&probe, 0, sizeof probe);
    return 0;
}

hydra_call *take_parked(size_t index) {
    wait_until(probe.parked_count > index);
    return atomic_exchange(&probe.parked[index], NULL);
}

hydra_status echo(hydra_channel *through, size_t size_bytes) {
    Probe__Blob request = PROBE__BLOB__INIT;
    request.data = pattern(size_bytes);
    hydra_status status;
    Probe__Blob *reply = probe_probe_echo(through, &request, NULL, &status);
    if (reply && !is_pattern(reply->data, size_bytes)) {
        hydra_status_set(&status, HYDRA_DATA_LOSS, "the reply differs");
    }
    hydra_message_free(reply);
    return status;
}

void record_ending(const Probe__Blob *reply, const hydra_status *status, void *ending_pointer) {
    ending *ending = ending_pointer;
    ending->status = *status;
    ending->count += (reply != NULL) == (status->code == HYDRA_OK) ? 1 : 100;
}

void start_parking(hydra_channel *through, const hydra_call_options *options, ending *ending) {
    Probe__Blob request = PROBE__BLOB__INIT;
    request.text = "parked";
    require(probe_probe_park_async(through, &request, options, record_ending, ending, NULL));
}
