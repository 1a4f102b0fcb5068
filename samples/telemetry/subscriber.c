/* A callback client with no threads, which prints readings: subscriber [TARGET] */
#include <inttypes.h>
#include <stdio.h>

#include "samples/telemetry/telemetry.hydra.h"

static void on_reading(telemetry_sensor_subscribe_stream *stream, const Telemetry__Reading *reading,
                       void *loop) {
    (void)stream;
    (void)loop;
    printf("%" PRIu64 " load %.2f dropped %" PRIu64 "\n", reading->sequence, reading->load,
           reading->dropped);
    fflush(stdout);
}

static void on_done(telemetry_sensor_subscribe_stream *stream, const hydra_status *status,
                    void *loop) {
    fprintf(stderr, "%s: %s\n", hydra_code_name(status->code), status->message);
    telemetry_sensor_subscribe_destroy(stream);
    hydra_loop_stop(loop);
}

int main(int argc, char **argv) {
    hydra_status status;
    hydra_loop *loop = hydra_loop_create(&status);
    const char *target = argc > 1 ? argv[1] : "localhost:7002";
    hydra_channel *channel =
        loop ? hydra_channel_open(target, &(hydra_channel_options){.loop = loop}, &status) : NULL;

    Telemetry__Subscription request = TELEMETRY__SUBSCRIPTION__INIT;
    telemetry_sensor_subscribe_callbacks callbacks = {.message = on_reading, .done = on_done};
    if (channel &&
        telemetry_sensor_subscribe_async(channel, &request, NULL, &callbacks, loop, &status)) {
        hydra_loop_run(loop);
    } else {
        fprintf(stderr, "%s\n", status.message);
    }
    hydra_channel_destroy(channel);
    hydra_loop_destroy(loop);
    return 1;
}
