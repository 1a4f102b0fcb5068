/* An ordinary server, for the sensor to report to: station [ADDRESS] */
#include <stdio.h>

#include "samples/sensor/station.hydra.h"

static void enrol(station_station_register_call *call, const Station__Sensor *sensor, void *state) {
    (void)sensor;
    (void)state;
    Station__Schedule schedule = STATION__SCHEDULE__INIT;
    schedule.reading_count = 10;
    schedule.period_ms = 20;
    station_station_register_reply(call, &schedule);
}

static void report(station_station_report_call *call, void *state) {
    (void)state;
    Station__Receipt receipt = STATION__RECEIPT__INIT;
    for (const Station__Reading *reading; (reading = station_station_report_receive(call));) {
        printf("%s: reading %u is %.2f\n", hydra_call_peer(call->base)->address, reading->sequence,
               reading->value);
        fflush(stdout);
        receipt.mean += (reading->value - receipt.mean) / (float)++receipt.reading_count;
    }
    station_station_report_reply(call, &receipt);
}

int main(int argc, char **argv) {
    hydra_status status;
    hydra_server *server = hydra_server_create(
        &(hydra_server_options){.listen = argc > 1 ? argv[1] : "localhost:7003"}, &status);
    if (!server) {
        fprintf(stderr, "%s\n", status.message);
        return 1;
    }
    station_station_handlers handlers = {
        .register_ = enrol, .report = report, .blocking.report = true};
    station_station_serve(server, &handlers, NULL);
    fprintf(stderr, "listening on %s\n", hydra_server_address(server));
    hydra_code result = hydra_server_run(server);
    hydra_server_destroy(server);
    return result == HYDRA_OK ? 0 : 1;
}
