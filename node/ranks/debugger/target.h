/*
 * One rank and its gdb, and what the debugger's files share. A rank does its errands in turn. One
 * that needs a running rank to stand still holds it: it is stopped, but its state stays RUNNING,
 * and it goes on towards its goal once no errand is left.
 */
#ifndef HYDRA_NODE_RANKS_DEBUGGER_TARGET_H
#define HYDRA_NODE_RANKS_DEBUGGER_TARGET_H

#include "node/ranks/debugger/debugger.h"
#include "node/ranks/debugger/gdb.h"
#include "node/ranks/debugger/parts.h"
#include "node/ranks/debugger/program.h"
#include "node/ranks/debugger/stepping.h"
#include "rpc/base/list.h"

#define MOST_FRAMES 100
#define MOST_BREAKPOINTS 100
#define MAIN_THREAD 1

#define STATE(name) HYDRA__V1__RANK_STATUS__STATE__##name
#define KIND(name) HYDRA__V1__RANK_ORDER__KIND__##name

/* The breakpoints that the debugger sets for itself, in this order. The last is set when needed. */
typedef enum trap {
    TRAP_ABORT,
    TRAP_ERROR,
    TRAP_MAIN,
    TRAP_FATAL_ERROR,
    TRAP_COUNT
} trap;

/* One rank's share of an order. */
typedef struct errand {
    list link;
    const Hydra__V1__RankOrder *order;
    Hydra__V1__RankReport *report; /* is made of parts */
    bool is_done;
} errand;

typedef struct target {
    int rank;
    pid_t process;
    program program; /* of the process to which gdb attaches */
    const debugger_options *options;
    struct event_base *base;
    struct event *changed; /* is made active whenever an order may have become complete */

    gdb *gdb;
    bool is_frozen;
    bool is_attached;
    bool is_moving;        /* gdb has let it go, and has not said that it has stopped */
    bool is_interrupted;   /* it has been sent SIGSTOP since it last stopped */
    bool is_leaving;       /* its gdb was killed on purpose */
    int death_checks_left; /* before giving up on its having died as it was let go */
    list errands;
    errand *errand; /* the one that has begun */

    Hydra__V1__RankStatus__State state;
    char *detail;
    int64_t stop_count;
    bool has_crashed;
    uint64_t crash_address;
    bool has_source;

    /* Of its latest stop. */
    mi_record *stop;       /* until it has been examined */
    char *condition_error; /* NULL unless a breakpoint's could not be tested on the way there */
    int thread;
    Hydra__V1__Frame *frames[MOST_FRAMES];
    size_t frame_count;

    goal goal;
    move move; /* the next one */

    /* gdb's numbers are 0 for none. */
    int traps[TRAP_COUNT];
    trap trap_being_set;
    int breakpoint_numbers[MOST_BREAKPOINTS];
    Hydra__V1__RankBreakpoint *breakpoints[MOST_BREAKPOINTS];
    size_t breakpoint_count;
} target;

/* ---- target.c ---- */

target *target_create(struct event_base *base, const debugger_options *options,
                      struct event *changed, int rank, pid_t process);

/* Its errands are done first. */
void target_destroy(target *target);

/* A debugged rank needs one at once, and any other while it has errands. */
bool target_needs_gdb(const target *target);
void target_start_gdb(target *target);

/*
 * The errand must last until it is done. A rank that is not debugged is frozen until target_thaw().
 * So all stacks are of one moment, and ranks that spin do not starve gdb.
 */
void target_add_errand(target *target, errand *errand);

/* Not while a gdb is attaching, since it discards the signal that gdb waits for. */
void target_thaw(target *target);

/* It has taken too long. It is given a problem, and is done unless it has begun. */
void target_withdraw_errand(target *target, errand *errand);

/* Ends the errand that has begun. `problem` may be NULL. */
void target_finish_errand(target *target, const char *problem);

/* The same, for a problem that comes of having no debug information. */
void target_finish_without_source(target *target);

void target_set_state(target *target, Hydra__V1__RankStatus__State state, const char *detail);
void target_note_end(target *target, bool has_succeeded, const char *detail);

/* Called now and then: gdb may miss a rank's death, which keeps it from the launcher too. */
void target_check_for_death(target *target);

/* Ends its gdb, so that the launcher can reap a rank that has died. */
void target_leave(target *target);

/* Gives up on the rank or, if it is not debugged, on its errands. */
void target_lose(target *target, const char *reason);

bool target_is_stopped(const target *target);

/* Its innermost frame in the user's source, or -1. */
int target_own_frame(const target *target);

/* An errand's problem is its first. */
void errand_set_problem(errand *errand, const char *problem);

/* ---- motion.c ---- */

void motion_attach(target *target);
void motion_resume(target *target);
void motion_aim_to_run(target *target);

/* `depth` is gdb's answer to -stack-info-depth. */
position motion_find_position(const target *target, const mi_value *depth);

/* Begins its errand, as do those of the last three files. */
void motion_act(target *target);

/* ---- stops.c ---- */

/* By the time that gdb is idle again, the rank is stopped, held or leaving. */
void stop_examine(target *target);
void stop_forget_frames(target *target);
void stop_note_log(target *target, const char *line);

/* gdb could not let it go after all. */
void stop_note_failure(target *target, const char *error);

/* ---- breakpoints.c ---- */

void breakpoints_set(target *target);
void breakpoints_clear(target *target);

/* By gdb's number. NULL if it is not one of the user's. */
Hydra__V1__RankBreakpoint *breakpoints_find(const target *target, int number);

/* ---- inspection.c ---- */

void inspect_stack(target *target);
void inspect_locals(target *target);
void inspect_registers(target *target);
void inspect_expression(target *target);

/* ---- sources.c ---- */

void sources_list(target *target);
void sources_read(target *target);

#endif
