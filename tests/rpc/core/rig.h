/* A real server and a channel to it, on loopback. */
#ifndef HYDRA_TESTS_RPC_CORE_RIG_H
#define HYDRA_TESTS_RPC_CORE_RIG_H

#include <pthread.h>

#include "tests/rpc/check.h"
#include "tests/rpc/core/probe_service.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* A test that may use the rig, which is taken down after it. */
#define rig_test(function) cmocka_unit_test_teardown(function, stop_rig)

extern probe_state probe;
extern hydra_server *server;
extern hydra_channel *channel;

/* Either may be NULL. By default the server has two workers and a free loopback port. */
void start_rig(const hydra_server_options *server_options,
               const hydra_channel_options *channel_options);
hydra_channel *open_channel(const hydra_channel_options *options);

/* BUILD runs some tests a second time, with the rig's channels speaking gRPC. */
bool is_over_grpc(void);
hydra_channel *open_channel_to(const char *address, const hydra_channel_options *options);

/* Finishes the calls that are still parked, and destroys what is not NULL. */
int stop_rig(void **state);

/* Waits for a parked call, and takes it over. */
hydra_call *take_parked(size_t index);

/* Calls Echo with a pattern of that size, and checks the reply if there is one. */
hydra_status echo(hydra_channel *through, size_t size_bytes);
#define assert_echoes(through) assert_string_equal(echo(through, 10).message, "")

/* How a callback call ended. */
typedef struct ending {
    atomic_int count;
    hydra_status status;
} ending;

void record_ending(const Probe__Blob *reply, const hydra_status *status, void *ending_pointer);
void start_parking(hydra_channel *through, const hydra_call_options *options, ending *ending);

#endif
