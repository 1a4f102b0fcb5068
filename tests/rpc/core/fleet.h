/* Three real servers on Unix sockets, which a test starts and stops, and a channel to them all. */
#ifndef HYDRA_TESTS_RPC_CORE_FLEET_H
#define HYDRA_TESTS_RPC_CORE_FLEET_H

#include "tests/rpc/core/rig.h"

#define FLEET_SIZE 3
#define ADDRESS_SIZE 64

#define fleet_test(function) cmocka_unit_test_setup_teardown(function, make_fleet, end_fleet)

typedef struct replica {
    char address[ADDRESS_SIZE];
    hydra_server *server;
    probe_state probe;
    atomic_int call_count;
    atomic_int refusals_left; /* it answers this many more calls with `refusal` */
    hydra_code refusal;
} replica;

extern replica fleet[FLEET_SIZE];

/* What the channel has logged. */
extern atomic_int connected_count;
extern atomic_int failed_dial_count;

int make_fleet(void **state);
int end_fleet(void **state);

void start_replica(replica *started, const hydra_limits *limits);
/* Without grace. */
void stop_replica(replica *stopped);

/* Opens `channel`, and counts what it logs. */
void open_logged_channel(const char *target, hydra_channel_options options);

/* Opens `channel` to every replica, running or not. */
void open_fleet_channel(hydra_channel_options options);

/* Waits for a parked call, and takes it over. */
hydra_call *take_parked_at(replica *holder, size_t index);

/* Starts a call without waiting. A method with one request is sent a pattern of that size. */
hydra_call *begin_call(const hydra_method *method, size_t size_bytes, hydra_call_options options);
hydra_status end_call(hydra_call *call);

#endif
