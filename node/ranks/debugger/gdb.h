/* One gdb process, which is given one command at a time. */
#ifndef HYDRA_NODE_RANKS_DEBUGGER_GDB_H
#define HYDRA_NODE_RANKS_DEBUGGER_GDB_H

#include <event2/event.h>
#include <hydra/status.h>

#include "node/ranks/debugger/mi.h"

typedef struct gdb gdb;

/* Either `result` or `error` is NULL. Both are borrowed. */
typedef void gdb_callback(void *context, const mi_value *result, const char *error);

typedef struct gdb_handlers {
    /* Takes a record that answers no command. */
    void (*noticed)(void *context, mi_record *record);
    /* All that gdb has said so far has been handled. */
    void (*caught_up)(void *context);
    /* It has gone, and no callback follows. Only this one may destroy it. */
    void (*ended)(void *context, const char *reason);
} gdb_handlers;

/* It looks for source where it was compiled, and then in `source_path`, which is like PATH. */
gdb *gdb_start(struct event_base *base, const char *source_path, const gdb_handlers *handlers,
               void *context, hydra_status *status);

/* It must not be busy. Text that is not Hydra's own must have been through mi_quote(). */
void gdb_ask(gdb *gdb, gdb_callback *answered, const char *format, ...) HYDRA_PRINTF(3, 4);

/* It owes an answer, or has been killed. */
bool gdb_is_busy(const gdb *gdb);

/* Nothing more that it says is heard, and `ended` follows. */
void gdb_kill(gdb *gdb);

/* Kills and reaps it, with no callback. Accepts NULL. */
void gdb_destroy(gdb *gdb);

#endif
