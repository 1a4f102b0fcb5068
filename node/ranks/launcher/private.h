/* What the launcher's files share. */
#ifndef HYDRA_NODE_RANKS_LAUNCHER_PRIVATE_H
#define HYDRA_NODE_RANKS_LAUNCHER_PRIVATE_H

#include <sys/resource.h>

#include "node/launcher.pb-c.h"
#include "node/ranks/debugger/debugger.h"
#include "node/ranks/launcher/pmi.h"
#include "node/ranks/line.h"
#include "node/ranks/recording/recording.h"
#include "node/slots/protocol.h"

typedef struct launched_rank {
    struct launcher *launcher;
    int number;
    pid_t process;         /* 0 unless it has started and is not yet reaped */
    struct event *request; /* owns its PMI socket; NULL once that is closed */
    slot_outcome outcome;  /* it may have a kind while the process lives */
} launched_rank;

typedef struct launcher {
    struct event_base *base;
    line *line;
    struct rlimit descriptor_limit; /* the ranks' */
    int pipes[LINE_MAX_PIPES];
    size_t pipe_count;
    int progress_library; /* a file for the ranks to preload */

    Hydra__Node__Muster *muster;
    launched_rank ranks[GANG_MAX_RANKS_PER_NODE];
    size_t count;
    size_t seated_count;

    pmi *pmi;
    debugger *debugger;
    recording *recording; /* NULL unless calls are recorded */

    launched_rank *culprit; /* the first to fail, or NULL */
    bool is_ending;
    struct event *timer; /* for the next step of the ending */
} launcher;

/* ---- rank_start.c ---- */

/* Gives the rank its process and its PMI socket. It closes the rank's pipes either way. */
bool rank_start(launched_rank *rank, const Hydra__V1__Process *process, hydra_status *status);

/* ---- ranks.c ---- */

/* Prepares for the ranks of the muster. */
void ranks_muster(launcher *launcher, const Hydra__Node__Muster *muster);
void ranks_seat_next(launcher *launcher, const Hydra__Node__Seat *seat);
void ranks_on_request(evutil_socket_t socket, short events, void *rank);

/* Reaps those that have ended. Once none is left, it ends the loop. */
void ranks_reap(launcher *launcher);

/* Ends those that still run. */
void ranks_end(launcher *launcher);
void ranks_free(launcher *launcher);

/* ---- answers.c ---- */

void answer_question(launcher *launcher, const Hydra__Node__Question *question);

/* Tells the daemon of the rank's outcome and last traffic. */
void tell_of_ending(const launched_rank *rank);

#endif
