/*
 * A server with no threads, inside a plain poll() loop: publisher [ADDRESS [PERIOD-MICROSECONDS]]
 *
 * A timer takes readings. A subscriber that is behind misses them, and holds up nobody else.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "samples/telemetry/telemetry.hydra.h"

typedef struct subscriber {
    LIST_ENTRY(subscriber) link;
    telemetry_sensor_subscribe_call *call;
    uint64_t dropped;
} subscriber;

static LIST_HEAD(, subscriber) subscribers;

static void on_cancelled(telemetry_sensor_subscribe_call *call, const hydra_status *reason,
                         void *context) {
    (void)reason;
    subscriber *gone = context;
    LIST_REMOVE(gone, link);
    free(gone);
    hydra_call_finish(call->base);
}

static void subscribe(telemetry_sensor_subscribe_call *call, const Telemetry__Subscription *request,
                      void *state) {
    (void)request;
    (void)state;
    subscriber *added = calloc(1, sizeof *added);
    if (!added) {
        hydra_call_fail(call->base, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return;
    }
    added->call = call;
    LIST_INSERT_HEAD(&subscribers, added, link);
    telemetry_sensor_subscribe_listen(
        call, &(telemetry_sensor_subscribe_events){.cancelled = on_cancelled}, added);
}

static void publish(uint64_t sequence) {
    Telemetry__Reading reading = TELEMETRY__READING__INIT;
    reading.sequence = sequence;
    getloadavg(&reading.load, 1);
    for (subscriber *each = LIST_FIRST(&subscribers); each; each = LIST_NEXT(each, link)) {
        reading.dropped = each->dropped;
        if (telemetry_sensor_subscribe_send(each->call, &reading) == HYDRA_FULL &&
            each->dropped++ == 0) {
            fprintf(stderr, "dropping readings for %s\n",
                    hydra_call_peer(each->call->base)->address);
        }
    }
}

static int start_timer(long period_us) {
    struct timespec period = {period_us / 1000000, period_us % 1000000 * 1000};
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL) == 0 ? timer : -1;
}

static void run(hydra_loop *loop, int timer) {
    struct pollfd watched[] = {{hydra_loop_fd(loop), POLLIN, 0}, {timer, POLLIN, 0}};
    for (uint64_t sequence = 0, ticks; poll(watched, 2, -1) >= 0 || errno == EINTR;) {
        if (watched[0].revents) {
            hydra_loop_dispatch(loop);
        }
        if (watched[1].revents && read(timer, &ticks, sizeof ticks) > 0) {
            publish(++sequence);
        }
    }
    perror("poll");
}

int main(int argc, char **argv) {
    long period_us = argc > 2 ? strtol(argv[2], NULL, 10) : 100000;
    int timer = period_us > 0 ? start_timer(period_us) : -1;
    if (timer < 0) {
        fprintf(stderr, "usage: %s [ADDRESS [PERIOD-MICROSECONDS]]\n", argv[0]);
        return 2;
    }
    hydra_status status;
    hydra_loop *loop = hydra_loop_create(&status);
    hydra_server_options options = {
        .listen = argc > 1 ? argv[1] : "localhost:7002",
        .loop = loop,
        .limits = &(hydra_limits){.send_queue_bytes = 4096}, /* old readings are worth little */
    };
    hydra_server *server = loop ? hydra_server_create(&options, &status) : NULL;
    telemetry_sensor_serve(server, &(telemetry_sensor_handlers){.subscribe = subscribe}, NULL);
    if (server && hydra_server_start(server, &status)) {
        fprintf(stderr, "listening on %s\n", hydra_server_address(server));
        run(loop, timer);
    } else {
        fprintf(stderr, "%s\n", status.message);
    }
    hydra_server_destroy(server);
    hydra_loop_destroy(loop);
    return 1;
}
