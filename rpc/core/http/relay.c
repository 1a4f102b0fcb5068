/* A relay's life, and a worker's word to the gateway. */
#include "rpc/core/http/relay.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/base/references.h"
#include "rpc/base/status.h"

static void on_invitation(task *invitation) {
    relay *relay = CONTAINER_OF(invitation, struct relay, invitation);
    if (relay->owner) {
        relay->invited(relay->owner);
    }
    hy_relay_release(relay);
}

relay *hy_relay_create(hydra_loop *loop, const socket_address *peer, const tls_link *tls) {
    const char *name = tls ? tls->peer_name : NULL;
    size_t name_size = name ? strlen(name) + 1 : 0;
    relay *relay = calloc(1, sizeof *relay + name_size);
    if (!relay) {
        return NULL;
    }
    atomic_init(&relay->references, 1);
    relay->loop = hy_loop_retain(loop);
    hy_task_init(&relay->invitation, on_invitation);
    hy_socket_address_format(peer, relay->address);
    relay->peer = (hydra_peer){.address = relay->address, .encrypted = tls != NULL};
    if (name) {
        relay->peer.name = memcpy(relay->name, name, name_size);
        relay->peer.fingerprint =
            memcpy(relay->fingerprint, tls->peer_fingerprint, sizeof relay->fingerprint);
    }
    return relay;
}

relay *hy_relay_retain(relay *relay) {
    hy_reference_add(&relay->references);
    return relay;
}

void hy_relay_release(relay *relay) {
    if (relay && hy_reference_drop(&relay->references)) {
        hy_loop_release(relay->loop);
        free(relay);
    }
}

bool hy_relay_admit(relay *relay, hydra_status *refusal) {
    relay->is_admitted = true;
    hy_status_copy(refusal, &relay->fault);
    return relay->fault.code == HYDRA_OK;
}

void hy_relay_invite(relay *relay) {
    hy_loop_post(relay->loop, &hy_relay_retain(relay)->invitation);
}
