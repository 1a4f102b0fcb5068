/*
 * Where a rank is going, and what gets it there. gdb forgets a step when it is interrupted, and
 * knows nothing of whose code is whose, so one step may take several of its moves. No I/O.
 */
#ifndef HYDRA_NODE_RANKS_DEBUGGER_STEPPING_H
#define HYDRA_NODE_RANKS_DEBUGGER_STEPPING_H

#include <stdbool.h>

#include "hydra/v1/ranks.pb-c.h"

#define ACTION(name) HYDRA__V1__RANK_ACTION__##name

typedef struct position {
    int depth;        /* how many frames the stack has */
    int own_frame;    /* the innermost in the user's source, or -1 */
    int line;         /* that frame's */
    bool ends_a_step; /* gdb has come to the start of a line */
} position;

typedef struct goal {
    Hydra__V1__RankAction action;
    int depth; /* of the user's frame in which it began, counted from the outermost */
    int line;
} goal;

typedef struct move {
    const char *command; /* NULL at the goal */
    int frame;
} move;

#define MOVE_ON ((move){"-exec-continue", 0})

/* `start` has an own frame. */
goal stepping_aim(Hydra__V1__RankAction action, position start);
move stepping_choose(goal goal, position now);

#endif
