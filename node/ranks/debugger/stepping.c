/* Where a rank is going, and what gets it there. */
#include "node/ranks/debugger/stepping.h"

goal stepping_aim(Hydra__V1__RankAction action, position start) {
    return (goal){action, start.depth - start.own_frame, start.line};
}

static move return_from(int frame) {
    return (move){"-exec-finish", frame};
}

move stepping_choose(goal goal, position now) {
    if (goal.action == ACTION(RUN) || now.own_frame < 0) {
        return MOVE_ON;
    }
    if (goal.action == ACTION(FINISH) && now.depth >= goal.depth) {
        return return_from(now.depth - goal.depth);
    }
    if (goal.action == ACTION(NEXT) && now.depth > goal.depth) {
        return return_from(now.depth - goal.depth - 1);
    }
    if (now.own_frame > 0) {
        return return_from(now.own_frame - 1);
    }
    if (now.depth == goal.depth && now.line == goal.line && !now.ends_a_step) {
        return (move){goal.action == ACTION(STEP) ? "-exec-step" : "-exec-next", 0};
    }
    return (move){NULL, 0};
}
