/* What all the connections of one server or channel share: limits, budget, TLS and services. */
#ifndef HYDRA_CORE_ENDPOINT_H
#define HYDRA_CORE_ENDPOINT_H

#include <hydra/limits.h>
#include <hydra/tls.h>

#include "rpc/codec/codec.h"
#include "rpc/core/registry.h"
#include "rpc/transport/address.h"
#include "rpc/transport/session.h"

/* Only the budget changes once a connection exists. A timer that is off runs for 68 years. */
typedef struct endpoint {
    atomic_int references;
    session_settings settings;
    decode_limits decoding;
    size_t max_connections;
    size_t send_queue_bytes;
    int64_t handshake_timeout_us;
    int64_t keepalive_interval_us;
    int64_t keepalive_timeout_us;
    int64_t grpc_keepalive_interval_us; /* towards a gRPC server */
    int64_t slow_input_timeout_us;
    budget budget;

    hydra_tls *tls;      /* a reference, or NULL */
    bool has_plain_grpc; /* one of a channel's addresses is grpc:// */
    registry *registry;  /* a reference, or NULL */
    hydra_log_callback *log;
    void *log_context;
    interceptors client_interceptors; /* a server's are in its registry */
} endpoint;

endpoint *hy_endpoint_create(const hydra_limits *given, size_t limits_size, hydra_status *status);

/* Gives a channel the TLS that one of its addresses asks for, or says why they disagree. */
bool hy_endpoint_prepare_for(endpoint *endpoint, address_scheme scheme, hydra_status *status);

endpoint *hy_endpoint_retain(endpoint *endpoint);
void hy_endpoint_release(endpoint *endpoint);

void hy_log(const endpoint *endpoint, hydra_log_level level, const char *format, ...)
    HYDRA_PRINTF(3, 4);

#endif
