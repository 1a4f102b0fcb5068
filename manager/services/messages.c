/* Debugging.GetMessages. If a rank waits, the nodes are asked twice, to see who stands still. */
#include "manager/services/messages.h"

#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/attempt.h"
#include "manager/debugging/deadlocks.h"
#include "manager/debugging/inquiry.h"
#include "manager/debugging/matching.h"
#include "manager/debugging/merging.h"

#define SECOND_LOOK_MS 200

/* A call that is younger is not worth a second look. */
#define SUSPICIOUS_MS 100

typedef Hydra__V1__RankTraffic traffic;

static bool has_ended(const Hydra__V1__RankStatus *status) {
    return status->state == HYDRA__V1__RANK_STATUS__STATE__EXITED ||
           status->state == HYDRA__V1__RANK_STATUS__STATE__FAILED;
}

static traffic *recall_traffic(inquiry *inquiry, int rank) {
    const attempt *attempt = inquiry_find_attempt(inquiry, rank);
    traffic *recalled = NULL;
    if (!attempt) {
        recalled = store_get_traffic(inquiry->manager->store, inquiry->job.id, rank + 1);
    } else if (attempt->traffic) {
        recalled = copy_message(&attempt->traffic->base);
    }
    return recalled ? scraps_keep_message(&inquiry->scraps, recalled) : NULL;
}

/* By rank. What each lacks becomes its report's problem. */
static traffic **gather_traffic(inquiry *inquiry) {
    int count = (int)inquiry->reports.n_reports;
    traffic **gathered = scraps_allocate(&inquiry->scraps, (size_t)count, sizeof(traffic *));
    for (int rank = 0; rank < count; rank++) {
        Hydra__V1__RankReport *report = inquiry->reports.reports[rank];
        traffic *found = report->traffic ? report->traffic : recall_traffic(inquiry, rank);
        if (found && !traffic_is_sound(found, rank, count)) {
            report->problem = "its node's account of it is malformed";
        } else if (found) {
            gathered[rank] = found;
            report->problem = found->omission;
        } else if (has_ended(report->status)) {
            report->problem = "it has ended and left no record of MPI calls";
        } else if (!report->problem[0]) {
            report->problem = "it has not called MPICH's MPI_Init";
        }
    }
    return gathered;
}

static void reply(inquiry *inquiry, traffic **earlier, traffic **later) {
    size_t count = inquiry->reports.n_reports;
    scraps *scraps = &inquiry->scraps;
    Hydra__V1__Messages messages = HYDRA__V1__MESSAGES__INIT;
    if (earlier) {
        messages.deadlocks =
            find_deadlocks(earlier, later, (int)count, scraps, &messages.n_deadlocks);
    }
    messages.problems = merge_problems(&inquiry->reports, scraps, &messages.n_problems);
    messages.ranks = scraps_allocate(scraps, count, sizeof(traffic *));
    for (size_t rank = 0; rank < count; rank++) {
        traffic *shown = later[rank];
        if (shown) {
            shown->evidence = NULL;
            for (size_t i = 0; i < shown->n_pending; i++) {
                shown->pending[i]->matching = NULL;
            }
            messages.ranks[messages.n_ranks++] = shown;
        }
    }
    hydra_stub_reply(inquiry->call, &messages.base);
    inquiry_close(inquiry);
}

static void ask(inquiry *inquiry, inquiry_callback *answered) {
    Hydra__V1__RankOrder order = HYDRA__V1__RANK_ORDER__INIT;
    order.kind = HYDRA__V1__RANK_ORDER__KIND__TRAFFIC;
    inquiry_ask(inquiry, &order, answered);
}

static void on_second_answer(inquiry *inquiry) {
    reply(inquiry, inquiry->context, gather_traffic(inquiry));
}

static void look_again(evutil_socket_t descriptor, short events, void *inquiry) {
    (void)descriptor;
    (void)events;
    ask(inquiry, on_second_answer);
}

static void on_first_answer(inquiry *inquiry) {
    traffic **gathered = gather_traffic(inquiry);
    bool is_over = true;
    bool is_suspicious = false;
    for (size_t rank = 0; rank < inquiry->reports.n_reports; rank++) {
        const traffic *each = gathered[rank];
        is_over &= has_ended(inquiry->reports.reports[rank]->status);
        is_suspicious |=
            each && each->evidence && !each->has_finalized && each->call_ms >= SUSPICIOUS_MS;
    }
    if (is_over || !is_suspicious) {
        reply(inquiry, is_over ? gathered : NULL, gathered);
        return;
    }
    inquiry->context = gathered;
    struct timeval delay = ms_as_timeval(SECOND_LOOK_MS);
    if (event_base_once(inquiry->manager->loop.base, -1, EV_TIMEOUT, look_again, inquiry, &delay)) {
        out_of_memory();
    }
}

void handle_get_messages(hydra_v1_debugging_get_messages_call *call,
                         const Hydra__V1__GetMessagesRequest *request, void *state) {
    inquiry *inquiry = inquiry_open(state, call->base, request->job_id, "");
    if (!inquiry) {
        return;
    }
    if (inquiry->spec->gang->records_messages || inquiry->spec->gang->is_debugged) {
        ask(inquiry, on_first_answer);
        return;
    }
    hydra_status status;
    hydra_status_set(&status, HYDRA_FAILED_PRECONDITION,
                     "job %" PRId64 " does not record its messages: submit it with "
                     "--record-messages",
                     request->job_id);
    inquiry_fail(inquiry, &status);
}
