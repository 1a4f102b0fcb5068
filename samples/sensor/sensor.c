/*
 * The embedded client, as firmware would use it: sensor IPV4-ADDRESS PORT
 *
 * Only the socket and the reading are Linux's. On a device they would be its TCP stack or a UART,
 * and an ADC.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "samples/sensor/station.hydra.h"

static uint8_t receive_buffer[128];
static uint8_t send_buffer[64];
static hydra_embedded_client client;

static bool read_link(void *link, uint8_t *data, size_t size_bytes) {
    return recv(*(int *)link, data, size_bytes, MSG_WAITALL) == (ssize_t)size_bytes;
}

static bool write_link(void *link, const uint8_t *data, size_t size_bytes) {
    return send(*(int *)link, data, size_bytes, MSG_NOSIGNAL) == (ssize_t)size_bytes;
}

static float measure(void) {
    double load = 0;
    getloadavg(&load, 1);
    return (float)load;
}

static hydra_code report(void) {
    station_Schedule schedule;
    hydra_code code = station_station_register(&client, &(station_Sensor){"boiler"}, &schedule);
    if (code != HYDRA_OK) {
        return code;
    }

    station_station_report_stream stream = station_station_report(&client);
    for (uint32_t i = 1; i <= schedule.reading_count; i++) {
        if (!station_station_report_write(stream, &(station_Reading){i, measure()})) {
            break;
        }
        usleep(schedule.period_ms * 1000);
    }
    station_Receipt receipt;
    if ((code = station_station_report_close(stream, &receipt)) == HYDRA_OK) {
        printf("the station has %u readings, with a mean of %.2f\n", receipt.reading_count,
               receipt.mean);
    }
    return code;
}

int main(int argc, char **argv) {
    struct sockaddr_in address = {.sin_family = AF_INET};
    if (argc != 3 || inet_pton(AF_INET, argv[1], &address.sin_addr) != 1) {
        fprintf(stderr, "usage: %s IPV4-ADDRESS PORT\n", argv[0]);
        return 2;
    }
    address.sin_port = htons((uint16_t)strtol(argv[2], NULL, 10));
    static int link;
    link = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 30},
               sizeof(struct timeval));
    if (connect(link, (struct sockaddr *)&address, sizeof address) != 0) {
        perror("cannot connect");
        return 1;
    }

    hydra_embedded_options options = {
        .read = read_link,
        .write = write_link,
        .context = &link,
        .receive_buffer = receive_buffer,
        .receive_buffer_size = sizeof receive_buffer,
        .send_buffer = send_buffer,
        .send_buffer_size = sizeof send_buffer,
    };
    if (hydra_embedded_connect(&client, &options) != HYDRA_OK || report() != HYDRA_OK) {
        fprintf(stderr, "%s\n", client.message);
        return 1;
    }
    return 0;
}
