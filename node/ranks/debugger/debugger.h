/*
 * gdb, for the ranks of one launcher. The launcher starts the ranks and stays their parent, so
 * their words, variables and exit status never pass through gdb, which only attaches. Each rank
 * has a gdb of its own. All of this runs on the launcher's loop, and none of it blocks.
 *
 * It reaps its own children, by their ids, so the launcher must never wait for just any child.
 */
#ifndef HYDRA_NODE_RANKS_DEBUGGER_DEBUGGER_H
#define HYDRA_NODE_RANKS_DEBUGGER_DEBUGGER_H

#include <event2/event.h>
#include <sys/types.h>

#include "hydra/v1/ranks.pb-c.h"

typedef struct debugger debugger;

typedef struct debugger_options {
    /* Otherwise gdb is attached only for a moment, for a STACK order. */
    bool is_debugged;
    /* A debugged rank's gdb did not start, or has gone. The launcher then ends that rank. */
    void (*lost)(int rank, const char *reason, void *context);
    void *context;
} debugger_options;

debugger *debugger_create(struct event_base *base, const debugger_options *options);

/* Kills and reaps every gdb. Orders are answered first. Not from within `lost`. Accepts NULL. */
void debugger_destroy(debugger *debugger);

/*
 * The process lets the launcher's children trace it. If the gang is debugged, it has just run
 * exec(), is stopped by SIGSTOP and has no tracer; it is then let run as far as main().
 */
void debugger_add_rank(debugger *debugger, int rank, pid_t process);

/* The launcher has reaped it. The rank's state is then EXITED or FAILED, with this detail. */
void debugger_note_end(debugger *debugger, int rank, bool has_succeeded, const char *detail);

/* Takes the reports, which are for hydra_message_free(). */
typedef void order_callback(Hydra__V1__RankReports *reports, void *context);

/*
 * Carries out any order but TRAFFIC, and copies what it needs of it. `done` runs exactly once,
 * later. Orders may overlap. No state is WAITING: the launcher sees to that.
 */
void debugger_order(debugger *debugger, const Hydra__V1__RankOrder *order, order_callback *done,
                    void *context);

#endif
