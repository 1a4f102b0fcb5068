/* Checking hydra_limits and filling in its defaults. */
#include "rpc/core/endpoint.h"

#include <inttypes.h>
#include <stdlib.h>

#include "rpc/base/clock.h"
#include "rpc/base/options.h"
#include "rpc/base/references.h"
#include "rpc/base/status.h"
#include "rpc/loop/loop.h"
#include "rpc/transport/frame.h"
#include "rpc/transport/tls.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define NO_CEILING ((int64_t)(SIZE_MAX / 4))
#define SECONDS(count) ((count)*INT64_C(1000))
#define NEVER_MS SECONDS(INT32_MAX)

/* gRPC's servers cut off a client that pings more often than every five minutes. */
#define GRPC_KEEPALIVE_INTERVAL_MS SECONDS(360)

#define CHUNK_BYTES (256 * KIB)

_Static_assert(CHUNK_BYTES + FRAME_HEADER_BYTES <= LOOP_SCRATCH_BYTES, "one read must fit a chunk");

typedef struct limit_rule {
    const char *name;
    size_t offset;
    int64_t default_value;
    int64_t least;
    int64_t most; /* also what HYDRA_UNLIMITED means */
} limit_rule;

#define RULE(field, default_value, least, most)                                                    \
    { #field, offsetof(hydra_limits, field), default_value, least, most }

static const limit_rule rules[] = {
    RULE(max_message_bytes, 16 * MIB, 1, INT32_MAX),
    RULE(max_decoded_bytes, (int64_t)DEFAULT_MAX_DECODED_BYTES, 1, NO_CEILING),
    RULE(max_nesting, DEFAULT_MAX_NESTING, 1, LARGEST_MAX_NESTING),
    RULE(max_metadata_bytes, 16 * KIB, 1, MIB),
    RULE(max_streams, 1024, 1, INT32_MAX),
    RULE(max_connections, 16384, 1, INT32_MAX / 2),
    /* A connection gets half, and a window for each of its streams must leave room for replies. */
    RULE(max_buffered_bytes, GIB, 1, NO_CEILING),
    RULE(window_bytes, 256 * KIB, SMALLEST_WINDOW_BYTES, GIB),
    RULE(send_queue_bytes, 256 * KIB, 1, NO_CEILING),
    RULE(handshake_timeout_ms, SECONDS(10), 1, NEVER_MS),
    RULE(keepalive_interval_ms, SECONDS(20), 1, NEVER_MS),
    RULE(keepalive_timeout_ms, SECONDS(20), 1, NEVER_MS),
    RULE(slow_input_timeout_ms, SECONDS(20), 1, NEVER_MS),
};

static bool apply_rules(hydra_limits *limits, hydra_status *status) {
    for (const limit_rule *rule = rules; rule < rules + sizeof rules / sizeof *rules; rule++) {
        int64_t *value = (int64_t *)((char *)limits + rule->offset);
        if (*value == 0) {
            *value = rule->default_value;
        } else if (*value == HYDRA_UNLIMITED) {
            *value = rule->most;
        } else if (*value < rule->least || *value > rule->most) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64
                                    ", 0 for the default, or HYDRA_UNLIMITED",
                                    rule->name, *value, rule->least, rule->most);
        }
    }
    return true;
}

endpoint *hy_endpoint_create(const hydra_limits *given, size_t limits_size, hydra_status *status) {
    hydra_limits limits;
    if (!hy_options_read(&limits, sizeof limits, given, limits_size, status)) {
        return NULL;
    }
    bool has_own_keepalive = limits.keepalive_interval_ms != 0;
    if (!apply_rules(&limits, status)) {
        return NULL;
    }
    endpoint *endpoint = malloc(sizeof *endpoint);
    if (!endpoint) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    *endpoint = (struct endpoint){
        .references = 1,
        .settings.window_bytes = (uint32_t)limits.window_bytes,
        .settings.max_chunk_bytes = CHUNK_BYTES,
        .settings.max_message_bytes = (uint32_t)limits.max_message_bytes,
        .settings.max_metadata_bytes = (uint32_t)limits.max_metadata_bytes,
        .settings.max_streams = (uint32_t)limits.max_streams,
        .decoding.max_nesting = (size_t)limits.max_nesting,
        .decoding.max_decoded_bytes = (size_t)limits.max_decoded_bytes,
        .max_connections = (size_t)limits.max_connections,
        .send_queue_bytes = (size_t)limits.send_queue_bytes,
        .handshake_timeout_us = limits.handshake_timeout_ms * MICROSECONDS_PER_MS,
        .keepalive_interval_us = limits.keepalive_interval_ms * MICROSECONDS_PER_MS,
        .keepalive_timeout_us = limits.keepalive_timeout_ms * MICROSECONDS_PER_MS,
        .grpc_keepalive_interval_us =
            (has_own_keepalive ? limits.keepalive_interval_ms : GRPC_KEEPALIVE_INTERVAL_MS) *
            MICROSECONDS_PER_MS,
        .slow_input_timeout_us = limits.slow_input_timeout_ms * MICROSECONDS_PER_MS,
        .budget.limit_bytes = (size_t)limits.max_buffered_bytes,
    };
    return endpoint;
}

bool hy_endpoint_prepare_for(endpoint *endpoint, address_scheme scheme, hydra_status *status) {
    endpoint->has_plain_grpc |= scheme == SCHEME_GRPC;
    if (scheme == SCHEME_GRPC_TLS && !endpoint->tls) {
        if (!(endpoint->tls = hydra_tls_create(&(hydra_tls_options){0}, status))) {
            return false;
        }
        hy_tls_take_for_channel(endpoint->tls);
    }
    return !(endpoint->has_plain_grpc && endpoint->tls) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "grpc:// means plaintext, but the channel has TLS; write grpcs://");
}

endpoint *hy_endpoint_retain(endpoint *endpoint) {
    hy_reference_add(&endpoint->references);
    return endpoint;
}

void hy_endpoint_release(endpoint *endpoint) {
    if (endpoint && hy_reference_drop(&endpoint->references)) {
        hydra_tls_destroy(endpoint->tls);
        hy_registry_release(endpoint->registry);
        free(endpoint);
    }
}

void hy_log(const endpoint *endpoint, hydra_log_level level, const char *format, ...) {
    if (endpoint->log) {
        hydra_status line;
        va_list arguments;
        va_start(arguments, format);
        hy_status_format(&line, HYDRA_OK, format, arguments);
        va_end(arguments);
        hy_text_make_printable(line.message);
        endpoint->log(level, line.message, endpoint->log_context);
    }
}
