/*
 * A dialer turns a target into one greeted connection. It tries the addresses in order without
 * waiting long for any, and the first to finish its handshake wins. All of it is the loop's.
 */
#ifndef HYDRA_CORE_DIALER_H
#define HYDRA_CORE_DIALER_H

#include "rpc/core/connection.h"

typedef struct dialer dialer;

/* None runs inside a function of the dialer's. */
typedef struct dialer_events {
    /* The owner takes the connection, and sets its events, owner and link. */
    void (*connected)(void *owner, connection *connection);
    void (*failed)(void *owner, const hydra_status *status);
    /* mDNS has dropped the server last connected to, and lists another. */
    void (*moved)(void *owner);
} dialer_events;

/* Any thread. `loop` and `endpoint` must outlive it. */
dialer *hy_dialer_create(const char *target, hydra_loop *loop, endpoint *endpoint,
                         const dialer_events *events, void *owner, hydra_status *status);

/* Leads to `connected` or `failed`. Harmless while it is dialling already. */
void hy_dialer_dial(dialer *dialer);

void hy_dialer_destroy(dialer *dialer);

#endif
