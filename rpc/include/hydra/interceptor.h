/* Interceptors: code that runs around every call of a server or channel. */
#ifndef HYDRA_INTERCEPTOR_H
#define HYDRA_INTERCEPTOR_H

#include <hydra/call.h>

HYDRA_BEGIN_DECLARATIONS

#define HYDRA_MAX_INTERCEPTORS 8

/* What one interceptor sees of one call. It is borrowed for the callback. */
typedef struct hydra_interception {
    hydra_call *call;   /* to ask for its method, or a handler's peer; never to keep or finish */
    int64_t elapsed_us; /* since the call began; 0 in `start` */
    void *state;        /* NULL at first. What `start` leaves here, `end` finds */
    /* For `start` only, to read and add to: what a client will send, or a handler will see. */
    hydra_metadata *metadata;
} hydra_interception;

/*
 * Either function may be NULL. Neither may block, and several calls may be in them at once.
 * `context` must outlive every call.
 */
typedef struct hydra_interceptor {
    /*
     * Runs in the list's order: on a server's worker before `admit`, or on the thread that makes a
     * client's call. To refuse the call, fill in `refusal` and return false.
     */
    bool (*start)(hydra_interception *interception, hydra_status *refusal, void *context);
    /* Runs in the reverse order, exactly once for each call that this interceptor let through. */
    void (*end)(const hydra_interception *interception, const hydra_status *status, void *context);
    void *context;
} hydra_interceptor;

HYDRA_END_DECLARATIONS

#endif
