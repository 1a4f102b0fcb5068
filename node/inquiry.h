/*
 * Running a short program for its output, when it may hang in a driver where not even SIGKILL ends
 * it. Unlike a slot, an inquiry never waits for its process, even when the daemon stops.
 */
#ifndef HYDRA_NODE_INQUIRY_H
#define HYDRA_NODE_INQUIRY_H

#include <event2/event.h>
#include <hydra/message.h>

#define INQUIRY_MAX_OUTPUT_BYTES (1024 * 1024)

typedef struct inquiry inquiry;

/* Borrows the output, which a NUL follows. It is empty unless `failure` is NULL. */
typedef void inquiry_callback(ProtobufCBinaryData output, const char *failure, void *context);

typedef struct inquiry_order {
    const char *const *arguments; /* from the program's path on; NULL ends them */
    int64_t timeout_ms;
    const char *timeout_hint; /* a constant that ends the failure when time is up; may be NULL */
    inquiry_callback *done;   /* runs once, later, and may not destroy the inquiry */
    void *context;
} inquiry_order;

inquiry *inquiry_start(struct event_base *base, const inquiry_order *order);

/* Kills what still runs, with no callback. Accepts NULL. */
void inquiry_destroy(inquiry *inquiry);

#endif
