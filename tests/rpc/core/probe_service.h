/* The Probe service, which counts what happens to its calls. */
#ifndef HYDRA_TESTS_RPC_CORE_PROBE_SERVICE_H
#define HYDRA_TESTS_RPC_CORE_PROBE_SERVICE_H

#include <stdatomic.h>

#include "tests/rpc/core/probe.hydra.h"

#define MOST_PARKED 4096

typedef struct probe_state {
    /* Park and Ignore leave their calls here, for the test to finish. */
    _Atomic(hydra_call *) parked[MOST_PARKED];
    _Atomic(const Probe__Blob *) last_parked_request;
    atomic_size_t parked_count;

    atomic_int cancelled_count;
    atomic_int cancelled_code;
    atomic_int done_count;
    atomic_int full_count;
    atomic_size_t sprayed_count;
    atomic_int blocking_count; /* BlockingChat handlers that are running */
} probe_state;

void serve_probe(hydra_server *server, probe_state *state);

/* Up to 32 MiB of bytes that vary. */
ProtobufCBinaryData pattern(size_t size_bytes);
bool is_pattern(ProtobufCBinaryData data, size_t size_bytes);

#endif
