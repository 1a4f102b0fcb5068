/* The NodeRanks service. The launcher answers while it runs, and the daemon before and after. */
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/ranks.hydra.h"
#include "node/ranks/crew_private.h"

/* For one crew. */
#define MAX_QUESTIONS 256

#define MAX_WAIT_MS 300000

/* Beyond the order's own wait. */
#define ANSWER_TIMEOUT_MS 60000

typedef struct question {
    LIST_ENTRY(question) link;
    crew *crew; /* NULL once the call is finished */
    hydra_v1_node_ranks_order_ranks_call *call;
    const Hydra__V1__RankOrder *order;
    uint64_t id; /* 0 until the launcher is asked */
    int64_t wait_ends_ms;
    struct event *timer;
} question;

/* The caller then finishes the call. */
static hydra_v1_node_ranks_order_ranks_call *settle(question *question) {
    LIST_REMOVE(question, link);
    question->crew = NULL;
    event_free(question->timer);
    return question->call;
}

/* ---- The daemon's own answers ---- */

/* The detail is for free(). */
static Hydra__V1__RankStatus describe(const crew *crew, int rank) {
    Hydra__V1__RankStatus status = HYDRA__V1__RANK_STATUS__INIT;
    status.rank = rank;
    const attempt *attempt = crew->members[crew_position_of(crew, rank)].attempt;
    if (attempt && attempt->outcome) {
        status.state = outcome_succeeded(attempt->outcome) ? HYDRA__V1__RANK_STATUS__STATE__EXITED
                                                           : HYDRA__V1__RANK_STATUS__STATE__FAILED;
        status.detail = outcome_describe(attempt->outcome);
    } else if (crew->is_over) {
        status.state = HYDRA__V1__RANK_STATUS__STATE__FAILED;
        status.detail = copy_text(crew->end_reason);
    } else {
        status.state = HYDRA__V1__RANK_STATUS__STATE__STARTING;
        status.detail = copy_text(crew->slot ? "starting" : "its node is getting its files ready");
    }
    return status;
}

static void answer_alone(question *question) {
    const crew *crew = question->crew;
    const Hydra__V1__RankOrder *order = question->order;
    size_t count = order->n_ranks;
    Hydra__V1__RankStatus *statuses = allocate(count + 1, sizeof *statuses);
    Hydra__V1__RankReport *each = allocate(count + 1, sizeof *each);
    Hydra__V1__RankReports reports = HYDRA__V1__RANK_REPORTS__INIT;
    reports.reports = allocate(count + 1, sizeof each);
    reports.n_reports = count;
    for (size_t i = 0; i < count; i++) {
        statuses[i] = describe(crew, order->ranks[i]);
        each[i] = (Hydra__V1__RankReport)HYDRA__V1__RANK_REPORT__INIT;
        each[i].status = &statuses[i];
        const attempt *attempt = crew->members[crew_position_of(crew, order->ranks[i])].attempt;
        if (order->kind == HYDRA__V1__RANK_ORDER__KIND__TRAFFIC) {
            each[i].traffic = attempt ? attempt->traffic : NULL;
        } else if (order->kind != HYDRA__V1__RANK_ORDER__KIND__LOOK &&
                   !(question->id && order->kind == HYDRA__V1__RANK_ORDER__KIND__ACT)) {
            each[i].problem = crew->is_over ? "it has ended" : "it has not started yet";
        }
        reports.reports[i] = &each[i];
    }
    hydra_v1_node_ranks_order_ranks_reply(settle(question), &reports);
    for (size_t i = 0; i < count; i++) {
        free(statuses[i].detail);
    }
    free(reports.reports);
    free(each);
    free(statuses);
}

/* ---- The launcher's ---- */

static void ask_launcher(question *question, int64_t wait_ms) {
    crew *crew = question->crew;
    Hydra__V1__RankOrder order = *question->order;
    order.wait_ms = wait_ms;
    Hydra__Node__Question asked = HYDRA__NODE__QUESTION__INIT;
    asked.id = question->id = ++crew->last_question_id;
    asked.order = &order;
    Hydra__Node__ToLauncher message = HYDRA__NODE__TO_LAUNCHER__INIT;
    message.question = &asked;
    line_send(crew->line, &message.base);
    timer_start(question->timer, wait_ms + ANSWER_TIMEOUT_MS);
}

static bool fits_order(const Hydra__V1__RankReports *reports, const Hydra__V1__RankOrder *order) {
    bool fits = reports && reports->n_reports == order->n_ranks;
    for (size_t i = 0; fits && i < order->n_ranks; i++) {
        fits = reports->reports[i]->status && reports->reports[i]->status->rank == order->ranks[i];
    }
    return fits;
}

void questions_hear_answer(crew *crew, const Hydra__Node__Answer *answer) {
    question *question = LIST_FIRST(&crew->questions);
    while (question && (question->id == 0 || question->id != answer->id)) {
        question = LIST_NEXT(question, link);
    }
    if (!question) {
        return;
    }
    Hydra__V1__RankReports *reports = hydra_message_decode(
        &hydra__v1__rank_reports__descriptor, answer->reports.data, answer->reports.len, NULL);
    if (fits_order(reports, question->order)) {
        hydra_v1_node_ranks_order_ranks_reply(settle(question), reports);
    } else if (answer->reports.len == 0) {
        hydra_call_fail(settle(question)->base, HYDRA_RESOURCE_EXHAUSTED,
                        "one node's answer is over %d MiB: ask for fewer ranks",
                        LINE_MAX_MESSAGE_BYTES >> 20);
    } else {
        hydra_call_fail(settle(question)->base, HYDRA_INTERNAL,
                        "the ranks' launcher gave an answer that makes no sense");
    }
    hydra_message_free(reports);
}

/* ---- Calls ---- */

/* Only a LOOK waits for the crew to start. */
static void review(question *question) {
    const crew *crew = question->crew;
    int64_t left_ms = question->wait_ends_ms - monotonic_ms();
    if (crew->is_launched && !crew->is_over) {
        ask_launcher(question, left_ms > 0 ? left_ms : 0);
    } else if (!crew->is_over && left_ms > 0 &&
               question->order->kind == HYDRA__V1__RANK_ORDER__KIND__LOOK) {
        timer_start(question->timer, left_ms);
    } else {
        answer_alone(question);
    }
}

void questions_review(crew *crew) {
    for (question *each = LIST_FIRST(&crew->questions), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        review(each);
    }
}

void questions_drop(crew *crew) {
    for (question *each = LIST_FIRST(&crew->questions), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        hydra_call_fail(settle(each)->base, HYDRA_UNAVAILABLE, "the node is stopping");
    }
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    question *question = context;
    if (question->id) {
        hydra_call_fail(settle(question)->base, HYDRA_DEADLINE_EXCEEDED,
                        "the ranks' launcher does not answer");
    } else {
        answer_alone(question);
    }
}

static void on_cancelled(hydra_v1_node_ranks_order_ranks_call *call, const hydra_status *reason,
                         void *context) {
    question *question = context;
    if (question->crew) {
        settle(question);
        hydra_call_fail(call->base, reason->code, "%s", reason->message);
    }
}

static void on_done(hydra_v1_node_ranks_order_ranks_call *call, void *question) {
    (void)call;
    free(question);
}

static bool is_busy(const crew *crew) {
    size_t count = 0;
    const question *each;
    LIST_FOREACH(each, &crew->questions, link) {
        count++;
    }
    return count >= MAX_QUESTIONS || (crew->is_launched && crew->line &&
                                      line_unsent_bytes(crew->line) > LINE_MAX_MESSAGE_BYTES);
}

static bool check(const crew *crew, const Hydra__V1__RankOrder *order, hydra_status *status) {
    if (!crew || crew->count == 0) {
        return hydra_status_set(status, HYDRA_NOT_FOUND, "the node runs no such gang");
    }
    if (order->n_ranks > crew->count) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the node has only %zu ranks",
                                crew->count);
    }
    for (size_t i = 0; i < order->n_ranks; i++) {
        if (crew_position_of(crew, order->ranks[i]) < 0) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "rank %d is not on this node",
                                    order->ranks[i]);
        }
    }
    return !is_busy(crew) ||
           hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                            "too many orders for these ranks are waiting (the limit is %d)",
                            MAX_QUESTIONS);
}

static void order_ranks(hydra_v1_node_ranks_order_ranks_call *call,
                        const Hydra__V1__RankOrder *order, void *state) {
    static const hydra_v1_node_ranks_order_ranks_events events = {.cancelled = on_cancelled,
                                                                  .done = on_done};
    crew *crew = crews_find(state, order->gang_id);
    hydra_status status;
    if (!check(crew, order, &status)) {
        hydra_call_fail(call->base, status.code, "%s", status.message);
        return;
    }
    question *question = allocate(1, sizeof *question);
    *question = (struct question){
        .crew = crew,
        .call = call,
        .order = order,
        .wait_ends_ms =
            monotonic_ms() + (order->wait_ms < MAX_WAIT_MS ? order->wait_ms : MAX_WAIT_MS),
        .timer = must(evtimer_new(crew->node->loop.base, on_timer, question)),
    };
    LIST_INSERT_HEAD(&crew->questions, question, link);
    hydra_v1_node_ranks_order_ranks_listen(call, &events, question);
    review(question);
}

void crews_serve(node *node) {
    static const hydra_v1_node_ranks_handlers handlers = {.order_ranks = order_ranks};
    hydra_v1_node_ranks_serve(node->server, &handlers, node);
}
