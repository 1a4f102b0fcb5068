/* The limits and timers that servers and channels share. */
#ifndef HYDRA_LIMITS_H
#define HYDRA_LIMITS_H

#include <hydra/base.h>

/*
 * Zero means the default, in brackets. HYDRA_UNLIMITED or HYDRA_OFF lifts a limit, up to the
 * ceiling where one is given. A status caused by a limit names its field.
 */
typedef struct hydra_limits {
    int64_t max_message_bytes;  /* one encoded message that this end receives [16 MiB; 2 GiB - 1] */
    int64_t max_decoded_bytes;  /* the memory that one decoded message takes [128 MiB] */
    int64_t max_nesting;        /* messages inside messages [100; 1,000] */
    int64_t max_metadata_bytes; /* one list of headers or trailers [16 KiB; 1 MiB] */
    int64_t max_streams;        /* calls that a peer has open on one connection [1,024] */
    int64_t max_connections;    /* connections to one server [16,384] */
    int64_t max_buffered_bytes; /* messages waiting to be sent or read, in total [1 GiB] */
    int64_t window_bytes;       /* how far a sender may run ahead of a reader [256 KiB; 1 GiB] */
    int64_t send_queue_bytes;   /* unsent bytes at which a stream answers "full" [256 KiB] */
    int64_t handshake_timeout_ms;  /* to connect, secure and greet [10 s] */
    int64_t keepalive_interval_ms; /* silence after which the peer is pinged [20 s; gRPC 6 min] */
    int64_t keepalive_timeout_ms;  /* further silence after which it counts as dead [20 s] */
    int64_t slow_input_timeout_ms; /* for each KiB of a client's unfinished message [20 s] */
} hydra_limits;

#endif
