/* What the files of a crew share. */
#ifndef HYDRA_NODE_RANKS_CREW_PRIVATE_H
#define HYDRA_NODE_RANKS_CREW_PRIVATE_H

#include "node/launcher.pb-c.h"
#include "node/ranks/crew.h"
#include "node/ranks/line.h"
#include "node/ranks/verdict.h"

typedef struct crew_member {
    attempt *attempt; /* NULL before it has come, and once it is released */
    bool is_ready;
    device_claim *claim; /* left by its attempt, until its processes have ended */
} crew_member;

typedef struct crew {
    LIST_ENTRY(crew) link;
    node *node;
    uint64_t gang_id;
    int64_t job;

    /* Lowest rank first. There are none until the first has come. */
    size_t count;
    crew_member *members;
    rank_ending *endings;

    slot *slot; /* these three only while it runs */
    line *line;
    struct event *patience; /* for a launcher that has been told to end */
    bool is_launched;       /* the launcher has started every rank */
    bool is_stopped;        /* its supervisor has been told to end it */
    bool is_over;           /* every member has its outcome */
    char *end_reason;       /* NULL unless the daemon is ending it, or it is over */
    int culprit;            /* as in crew_ending */

    LIST_HEAD(, question) questions;
    uint64_t last_question_id;
    struct crew_fence *fence; /* the last, or NULL */
} crew;

/* ---- crew.c ---- */

crew *crews_find(const node *node, uint64_t gang_id);

/* Its place among the members, or -1. */
int crew_position_of(const crew *crew, int rank);

/* Ends the ranks. The first of them that has not finished is given the reason, as ABORTED. */
void crew_abort(crew *crew, const char *reason);

/* A slot_callback. */
void crew_on_slot_ended(const slot_outcome *outcome, void *context);

/* A line's callbacks. */
void crew_on_heard(const void *heard, void *context);
void crew_on_closed(bool is_garbled, void *crew);

/* ---- crew_start.c ---- */

/* Gives the crew its slot and line. On failure the node is at fault. */
bool crew_start(crew *crew, hydra_status *status);

/* ---- crew_fence.c ---- */

void fence_begin(crew *crew, const Hydra__V1__FenceRequest *request);
void fence_repeat(crew *crew);
void fence_drop(crew *crew);

/* ---- crew_questions.c ---- */

void questions_hear_answer(crew *crew, const Hydra__Node__Answer *answer);

/* For when the crew has been launched, or is over. */
void questions_review(crew *crew);
void questions_drop(crew *crew);

#endif
