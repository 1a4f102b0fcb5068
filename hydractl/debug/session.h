/* One terminal's view of a debug run. */
#ifndef HYDRACTL_DEBUG_SESSION_H
#define HYDRACTL_DEBUG_SESSION_H

#include "cluster/program/rank_set.h"
#include "hydractl/debug/calls.h"

typedef struct debug_session {
    job_session *job;
    int rank_count;
    rank_set focus;        /* the ranks that commands are for */
    int frame;             /* or -1 for each rank's place */
    int signals;           /* from signals_open() */
    const char *last_step; /* the last command if an empty line repeats it, or NULL */
    bool is_leaving;
    bool ends_job; /* as it leaves */

    Hydra__V1__Ranks *latest; /* of all the ranks; NULL until the first look */
    struct sighting *told;    /* for each rank, what the user has been told */
    bool has_told_end;

    char *source_file; /* the last that was read, or NULL */
    Hydra__V1__Source *source;
} debug_session;

/* ---- watching.c ---- */

void watching_start(debug_session *session);
void watching_stop(debug_session *session);

/* Renews `latest`, which also tells the manager that the run is attended. */
bool watching_look(debug_session *session, hydra_status *status);

/* Whether a rank has stopped or ended since the user was last told, and telling them. */
bool watching_has_news(const debug_session *session);
void watching_tell_news(debug_session *session);

/*
 * Waits until the ranks in focus have stopped, or cannot go on, and says where they are. Ctrl-C
 * pauses them.
 */
bool watching_wait(debug_session *session, hydra_status *status);

/* Takes the signals that have come, and returns whether one was Ctrl-C. Others end the session. */
bool watching_take_signals(debug_session *session);

/* Prints the merged stacks of some ranks. */
bool watching_show_stacks(debug_session *session, const rank_set *ranks, bool shows_libraries,
                          hydra_status *status);

/* ---- listing.c ---- */

/* Prints lines of a source file, with their numbers. */
bool listing_show(debug_session *session, const char *file, int first, int last,
                  hydra_status *status);

/* The path of the program's one source file that `name` ends, for free(). */
char *listing_find_file(const debug_session *session, const char *name, hydra_status *status);

/* ---- prompt.c ---- */

/* Until the user leaves. Returns false if a command failed, and nobody was there to see it. */
bool prompt_run(debug_session *session);

/* ---- commands.c ---- */

/* Runs a line that the user typed, and changes it. It reports a failure itself. */
bool debug_run_line(debug_session *session, char *line);

#endif
