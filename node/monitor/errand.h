/*
 * Errands read what may be slow or never answer, each on a thread that shares nothing with the
 * loop: it works on a copy of its data, and sends that back through a pipe.
 */
#ifndef HYDRA_NODE_MONITOR_ERRAND_H
#define HYDRA_NODE_MONITOR_ERRAND_H

#include <event2/event.h>

typedef struct errand errand;

typedef struct errand_order {
    void (*work)(const char *root, void *data); /* on the thread */
    const char *root;
    void *data;        /* replaced just before `done` runs */
    size_t size_bytes; /* up to PIPE_BUF */

    /* On the loop, after which the errand is no longer the caller's. */
    void (*done)(void *context);
    void *context;
} errand_order;

/* Returns NULL if the process is out of threads or descriptors. */
errand *errand_start(struct event_base *base, const errand_order *order);

/* Its callback will not run, and nothing waits for its thread. Accepts NULL. */
void errand_abandon(errand *errand);

#endif
