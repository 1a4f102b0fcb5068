/* The daemon's side of its supervisors, which are started as needed and then used again. */
#ifndef HYDRA_NODE_SLOTS_SLOTS_H
#define HYDRA_NODE_SLOTS_SLOTS_H

#include <event2/event.h>

#include "node/slots/cgroup.h"
#include "node/slots/protocol.h"

/* Execs that may run beside one process for each CPU. Those being ended do not count. */
#define SPARE_SLOTS 256

typedef struct slot_pool slot_pool;
typedef struct slot slot;

typedef struct slot_pool_options {
    const char *work_directory; /* for private directories; it is emptied first */
    int cpus;
    const memory_limits *memory_limits; /* borrowed for the pool's life */
    int locks;                          /* a descriptor for each supervisor to hold open, or -1 */
} slot_pool_options;

slot_pool *slots_create(struct event_base *base, const slot_pool_options *options);

/* Returns when every process has ended. No callback runs. Accepts NULL. */
void slots_destroy(slot_pool *pool);

/* Runs when the process and all its descendants have ended. The slot is no longer the caller's. */
typedef void slot_callback(const slot_outcome *outcome, void *context);

/* The descriptors stay the caller's, to close. If it returns NULL, `done` never runs. */
slot *slots_run(slot_pool *pool, const Hydra__Node__Order *order,
                const int streams[SLOT_STREAM_COUNT], slot_callback *done, void *context,
                hydra_status *status);

pid_t slot_supervisor(const slot *slot);

/* Ends the process, whose callback then runs. */
void slot_stop(slot *slot);

/* Ends the process. Its callback will not run. */
void slot_abandon(slot *slot);

/* The same, but `heir` runs in the callback's place. */
void slot_abandon_to(slot *slot, slot_callback *heir, void *context);

/* How long no process has run. */
int64_t slots_idle_ms(const slot_pool *pool);

#endif
