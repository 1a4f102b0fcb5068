/* Following the ranks of a debug run, and telling the user when they stop. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "hydractl/debug/session.h"
#include "hydractl/debug/views.h"
#include "hydractl/report.h"
#include "hydractl/signals.h"

#define LOOK_MS 200

/* Ranks that stop within this time of each other are told of together. */
#define SETTLE_MS 1000

typedef struct sighting {
    int64_t stop_count;
    Hydra__V1__RankStatus__State state;
} sighting;

void watching_start(debug_session *session) {
    session->told = allocate((size_t)session->rank_count, sizeof *session->told);
}

void watching_stop(debug_session *session) {
    free(session->told);
    hydra_message_free(session->latest);
}

static bool is_stopped(const Hydra__V1__RankStatus *rank) {
    return rank->state == HYDRA__V1__RANK_STATUS__STATE__PAUSED ||
           rank->state == HYDRA__V1__RANK_STATUS__STATE__AT_BREAKPOINT ||
           rank->state == HYDRA__V1__RANK_STATUS__STATE__CRASHED;
}

static bool has_ended(const Hydra__V1__RankStatus *rank) {
    return rank->state == HYDRA__V1__RANK_STATUS__STATE__EXITED ||
           rank->state == HYDRA__V1__RANK_STATUS__STATE__FAILED;
}

bool watching_take_signals(debug_session *session) {
    bool is_interrupted = false;
    for (int caught; (caught = signals_next(session->signals));) {
        is_interrupted |= caught == SIGINT;
        session->is_leaving |= caught != SIGINT;
    }
    return is_interrupted;
}

bool watching_look(debug_session *session, hydra_status *status) {
    Hydra__V1__GetRanksRequest request = HYDRA__V1__GET_RANKS_REQUEST__INIT;
    request.job_id = session->job->id;
    Hydra__V1__Ranks *ranks =
        hydra_v1_debugging_get_ranks(session->job->channel, &request, &debug_call, status);
    if (!ranks) {
        return false;
    }
    if (ranks->notice[0] && !ranks->has_ended &&
        (!session->latest || strcmp(session->latest->notice, ranks->notice) != 0)) {
        report_note("job %" PRId64 ": %s", session->job->id, ranks->notice);
    }
    hydra_message_free(session->latest);
    session->latest = ranks;
    return true;
}

bool watching_show_stacks(debug_session *session, const rank_set *ranks, bool shows_libraries,
                          hydra_status *status) {
    Hydra__V1__GetStacksRequest request = HYDRA__V1__GET_STACKS_REQUEST__INIT;
    request.job_id = session->job->id;
    request.ranks = rank_set_format(ranks);
    request.shows_libraries = shows_libraries;
    Hydra__V1__Stacks *stacks =
        hydra_v1_debugging_get_stacks(session->job->channel, &request, &debug_call, status);
    bool ok = stacks != NULL;
    if (ok) {
        print_stacks(stacks, rank_set_count(ranks) == 1);
    }
    free(request.ranks);
    hydra_message_free(stacks);
    return ok;
}

/* ---- News ---- */

static bool is_news(const debug_session *session, const Hydra__V1__RankStatus *rank) {
    const sighting *told = &session->told[rank->rank];
    if (is_stopped(rank)) {
        return rank->stop_count != told->stop_count || told->state == 0;
    }
    return rank->state != told->state &&
           (has_ended(rank) || rank->state == HYDRA__V1__RANK_STATUS__STATE__UNREACHABLE);
}

bool watching_has_news(const debug_session *session) {
    const Hydra__V1__Ranks *latest = session->latest;
    bool has_news = latest && latest->has_ended && !session->has_told_end;
    for (size_t i = 0; latest && i < latest->n_ranks; i++) {
        has_news |= is_news(session, latest->ranks[i]);
    }
    return has_news;
}

static void show_line(const Hydra__V1__RankStatus *rank, void *session) {
    hydra_status ignored;
    if (rank->place && rank->place->file[0]) {
        listing_show(session, rank->place->file, rank->place->line, rank->place->line, &ignored);
    }
}

/* With `is_giving_up`, it also says where the ranks in focus are that have not stopped. */
static void tell(debug_session *session, bool is_giving_up) {
    const Hydra__V1__Ranks *latest = session->latest;
    Hydra__V1__RankStatus **news = allocate(latest->n_ranks, sizeof(Hydra__V1__RankStatus *));
    size_t count = 0;
    rank_set crashed = {0};
    for (size_t i = 0; i < latest->n_ranks; i++) {
        Hydra__V1__RankStatus *rank = latest->ranks[i];
        bool is_awaited =
            rank_set_has(&session->focus, rank->rank) && !is_stopped(rank) && !has_ended(rank);
        if (is_news(session, rank) || (is_giving_up && is_awaited)) {
            news[count++] = rank;
            session->told[rank->rank] = (sighting){rank->stop_count, rank->state};
            if (rank->state == HYDRA__V1__RANK_STATUS__STATE__CRASHED) {
                rank_set_add(&crashed, rank->rank);
            }
        }
    }
    print_states(news, count, show_line, session);
    free(news);
    hydra_status status;
    if (rank_set_count(&crashed) > 0 && !watching_show_stacks(session, &crashed, false, &status)) {
        report_status(&status);
    }
    fflush(stdout);
    if (latest->has_ended && !session->has_told_end) {
        session->has_told_end = true;
        report_note("job %" PRId64 " has ended%s%s", session->job->id,
                    latest->notice[0] ? ": " : "", latest->notice);
    }
}

void watching_tell_news(debug_session *session) {
    tell(session, false);
}

/* ---- Waiting ---- */

typedef struct census {
    int busy;    /* in focus, and able to go on as far as anyone knows */
    int waiting; /* in focus, and in an MPI call */
    int stopped;
    int crashed; /* and the user has not been told */
    int live;
} census;

static census count_ranks(const debug_session *session) {
    census census = {0};
    for (size_t i = 0; i < session->latest->n_ranks; i++) {
        const Hydra__V1__RankStatus *rank = session->latest->ranks[i];
        bool is_waiting = rank->state == HYDRA__V1__RANK_STATUS__STATE__WAITING;
        census.stopped += is_stopped(rank);
        census.live += !has_ended(rank);
        census.crashed +=
            rank->state == HYDRA__V1__RANK_STATUS__STATE__CRASHED && is_news(session, rank);
        if (rank_set_has(&session->focus, rank->rank)) {
            census.waiting += is_waiting;
            census.busy += !is_waiting && !is_stopped(rank) && !has_ended(rank);
        }
    }
    return census;
}

static bool find_deadlock(debug_session *session) {
    Hydra__V1__Messages *messages = ask_for_messages(session->job, NULL);
    bool is_deadlocked = messages && messages->n_deadlocks > 0;
    if (is_deadlocked) {
        tell(session, true);
        print_deadlocks(messages);
        report_note("\"pause\" stops the ranks, so that you can look at their variables");
    }
    hydra_message_free(messages);
    return is_deadlocked;
}

/* When something was first seen to be so, without a break since; or 0. */
static bool has_lasted(int64_t *since_ms, bool is_so) {
    int64_t now_ms = monotonic_ms();
    if (!is_so || *since_ms == 0) {
        *since_ms = is_so ? now_ms : 0;
    }
    return is_so && now_ms - *since_ms >= SETTLE_MS;
}

typedef struct vigil {
    int64_t held_up_ms;
    int64_t waiting_ms;
    int64_t news_ms;
} vigil;

static bool is_over(debug_session *session, vigil *vigil) {
    census census = count_ranks(session);
    if (census.busy + census.waiting == 0 && (census.live > 0 || session->latest->has_ended)) {
        tell(session, false);
        return true;
    }
    if (has_lasted(&vigil->waiting_ms, census.waiting > 0)) {
        vigil->waiting_ms = 0;
        if (find_deadlock(session)) {
            return true;
        }
    }
    bool is_held_up = census.crashed > 0 || (census.busy == 0 && census.stopped > 0);
    if (has_lasted(&vigil->held_up_ms, is_held_up)) {
        tell(session, true);
        return true;
    }
    if (has_lasted(&vigil->news_ms, !is_held_up && watching_has_news(session))) {
        tell(session, false);
    }
    return false;
}

static bool pause_focus(debug_session *session, hydra_status *status) {
    Hydra__V1__ControlRequest request = HYDRA__V1__CONTROL_REQUEST__INIT;
    request.job_id = session->job->id;
    request.ranks = rank_set_format(&session->focus);
    request.action = HYDRA__V1__RANK_ACTION__PAUSE;
    request.wait_ms = SETTLE_MS;
    Hydra__V1__Ranks *ranks =
        hydra_v1_debugging_control(session->job->channel, &request, &debug_call, status);
    bool ok = ranks && watching_look(session, status);
    if (ok) {
        tell(session, true);
    }
    free(request.ranks);
    hydra_message_free(ranks);
    return ok;
}

bool watching_wait(debug_session *session, hydra_status *status) {
    vigil vigil = {0};
    int failures = 0;
    for (int64_t wait_ms = 1;; wait_ms = 2 * wait_ms < LOOK_MS ? 2 * wait_ms : LOOK_MS) {
        if (watching_take_signals(session)) {
            return pause_focus(session, status);
        }
        if (session->is_leaving) {
            return true;
        }
        if (!watching_look(session, status)) {
            if (!job_session_should_retry(session->job, status, &failures)) {
                return false;
            }
            continue;
        }
        job_session_heard(session->job, &failures);
        if (is_over(session, &vigil)) {
            return true;
        }
        job_session_wait(session->job, session->signals, (int)wait_ms);
    }
}
