/*
 * A dialer turns a target into one greeted connection. It tries the addresses in order without
 * waiting long for any, and the first to finish its handshake wins. All of it is the loop's.
 */
#ifndef HYDRA_CORE_DIALER_H
#define HYDRA_CORE_DIALER_H

#include "rpc/core/connection.h"
#include "rpc/core/resolver.h"

typedef struct dialer dialer;

/* One address of one server. */
typedef struct candidate {
    socket_address address;
    uint64_t instance; /* 0 unless mDNS found it */
    const resolver *source;
} candidate;

/* An mDNS instance is one server at all its addresses. Any other address is a server by itself. */
bool hy_is_same_server(const candidate *a, const candidate *b);

/* How long after a failure to dial again. */
typedef enum dial_pace {
    DIAL_AFTER_BACKOFF,
    DIAL_SOON, /* somebody waits for the verdict */
} dial_pace;

/* None runs inside a function of the dialer's. */
typedef struct dialer_events {
    /* The owner takes the connection, and sets its events, owner and link. */
    void (*connected)(void *owner, connection *connection, const candidate *server);
    void (*failed)(void *owner, const hydra_status *status);
    /* A look-up has ended, or mDNS has news. Not for a dialer of one server. */
    void (*changed)(void *owner);
    bool answers; /* the owner is a server, and its peer greets first */
} dialer_events;

/* Any thread. `loop` and `endpoint` must outlive it. */
dialer *hy_dialer_create(const char *target, hydra_loop *loop, endpoint *endpoint,
                         const dialer_events *events, void *owner, hydra_status *status);

/* A dialer for one of the servers that `whole` finds, which must outlive it. May return NULL. */
dialer *hy_dialer_create_for(const dialer *whole, const candidate *server,
                             const dialer_events *events, void *owner);

/* Leads to `connected` or `failed`. Harmless while it is dialling already. */
void hy_dialer_dial(dialer *dialer, dial_pace pace);

/* Counts a failure, as it does for its own, so that the next dial waits. */
void hy_dialer_back_off(dialer *dialer);

/* Stops dialling, and forgets past failures. */
void hy_dialer_stop(dialer *dialer);

/* Forgets past failures, and if it is dialling or waiting to, starts again now. */
void hy_dialer_restart(dialer *dialer);

/* Looks the target's names up again. */
void hy_dialer_look_up(dialer *dialer);

/* Gives the addresses known so far, best first. Returns false after the last. */
bool hy_dialer_candidate(const dialer *dialer, size_t index, candidate *found);
bool hy_dialer_lists(const dialer *dialer, const candidate *server);

void hy_dialer_destroy(dialer *dialer);

#endif
