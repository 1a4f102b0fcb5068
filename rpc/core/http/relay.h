/* What the gateway and a worker share about the one request that a socket pair carries. */
#ifndef HYDRA_CORE_HTTP_RELAY_H
#define HYDRA_CORE_HTTP_RELAY_H

#include <hydra/call.h>

#include "rpc/loop/loop.h"
#include "rpc/transport/address.h"
#include "rpc/transport/tls.h"

typedef struct relay {
    atomic_int references;
    atomic_bool is_admitted;

    /* Fixed once a worker has it. */
    hydra_loop *loop; /* the gateway's; a reference */
    hydra_peer peer;
    hydra_status fault; /* unless it is HYDRA_OK, the answer to the call once that is admitted */

    /* The gateway's. */
    void (*invited)(void *owner);
    void *owner; /* NULL once it has gone */
    task invitation;

    char address[ADDRESS_TEXT_SIZE];
    char fingerprint[FINGERPRINT_TEXT_SIZE];
    char name[];
} relay;

/* `tls` may be NULL. The result has one reference, or is NULL. */
relay *hy_relay_create(hydra_loop *loop, const socket_address *peer, const tls_link *tls);
relay *hy_relay_retain(relay *relay);
void hy_relay_release(relay *relay);

/* On the worker, once `admit` has agreed. Returns false with the request's fault, if it has one. */
bool hy_relay_admit(relay *relay, hydra_status *refusal);

/* On the worker, once: asks the gateway for the call's message. */
void hy_relay_invite(relay *relay);

#endif
