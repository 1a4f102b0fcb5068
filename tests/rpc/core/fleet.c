#include "tests/rpc/core/fleet.h"

#include <stdio.h>
#include <unistd.h>

#define DIRECTORY_TEMPLATE "/tmp/hydra-fleet-XXXXXX"

replica fleet[FLEET_SIZE];
atomic_int connected_count;
atomic_int failed_dial_count;

static char directory[sizeof DIRECTORY_TEMPLATE];

int make_fleet(void **state) {
    (void)state;
    memcpy(directory, DIRECTORY_TEMPLATE, sizeof directory);
    require(mkdtemp(directory));
    memset(fleet, 0, sizeof fleet);
    connected_count = failed_dial_count = 0;
    for (int i = 0; i < FLEET_SIZE; i++) {
        snprintf(fleet[i].address, ADDRESS_SIZE, "unix:%s/%d", directory, i);
        fleet[i].refusal = HYDRA_UNAVAILABLE;
    }
    return 0;
}

int end_fleet(void **state) {
    stop_rig(state);
    for (replica *each = fleet; each < fleet + FLEET_SIZE; each++) {
        stop_replica(each);
        for (size_t i = 0; i < each->probe.parked_count; i++) {
            if (each->probe.parked[i]) {
                hydra_call_fail(each->probe.parked[i], HYDRA_ABORTED, "the test is over");
            }
        }
    }
    return rmdir(directory);
}

static bool count_call(hydra_call *call, hydra_status *refusal, void *context) {
    (void)call;
    replica *called = context;
    called->call_count++;
    if (called->refusals_left == 0) {
        return true;
    }
    called->refusals_left--;
    return hydra_status_set(refusal, called->refusal, "not now");
}

void start_replica(replica *started, const hydra_limits *limits) {
    hydra_server_options options = {.listen = started->address,
                                    .workers = 1,
                                    .limits = limits,
                                    .admit = count_call,
                                    .context = started};
    started->server = hydra_server_create(&options, NULL);
    require(started->server);
    serve_probe(started->server, &started->probe);
    require(hydra_server_start(started->server, NULL));
}

void stop_replica(replica *stopped) {
    hydra_server_destroy(stopped->server);
    stopped->server = NULL;
}

static void count_log(hydra_log_level level, const char *message, void *context) {
    (void)level;
    (void)context;
    connected_count += strstr(message, "connected to") == message;
    failed_dial_count += strstr(message, "cannot connect") == message;
}

void open_logged_channel(const char *target, hydra_channel_options options) {
    options.log = count_log;
    channel = hydra_channel_open(target, &options, NULL);
    require(channel);
}

void open_fleet_channel(hydra_channel_options options) {
    const char *scheme = is_over_grpc() ? "grpc://" : "";
    char target[FLEET_SIZE * (ADDRESS_SIZE + sizeof "grpc://")];
    snprintf(target, sizeof target, "%s%s,%s%s,%s%s", scheme, fleet[0].address, scheme,
             fleet[1].address, scheme, fleet[2].address);
    open_logged_channel(target, options);
}

hydra_call *take_parked_at(replica *holder, size_t index) {
    wait_until(holder->probe.parked_count > index);
    return atomic_exchange(&holder->probe.parked[index], NULL);
}

hydra_call *begin_call(const hydra_method *method, size_t size_bytes, hydra_call_options options) {
    Probe__Blob request = PROBE__BLOB__INIT;
    request.data = pattern(size_bytes);
    hydra_call *call =
        hydra_stub_open(channel, method, &request.base, NULL, &options, sizeof options, NULL);
    require(call);
    return call;
}

hydra_status end_call(hydra_call *call) {
    hydra_status status;
    bool succeeded = hydra_stub_close(call, NULL, &status);
    assert_int_equal(succeeded, status.code == HYDRA_OK);
    return status;
}
