/* Sharing orders out among the ranks, and answering each once it is complete. */
#include "node/ranks/debugger/debugger.h"

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/rank_set.h"
#include "node/ranks/debugger/order_check.h"
#include "node/ranks/debugger/target.h"

/* Within what the manager allows a node. */
#define PATIENCE_MS 15000
#define PATIENCE_PER_RANK_MS 400

/* For ranks that are not debugged, since gdb's memory counts as the job's. */
#define MOST_VISITING_GDBS 8

#define DEATH_WATCH_MS 200

struct debugger {
    struct event_base *base;
    debugger_options options;
    target *targets[GANG_MAX_RANKS];
    list requests;
    struct event *changed;
    struct event *death_watch;
};

typedef struct request {
    list link;
    debugger *debugger;
    Hydra__V1__RankOrder *order;
    errand *errands; /* one for each of its ranks */
    struct event *wait_timer;
    struct event *patience_timer;
    bool has_waited;
    bool is_late;
    order_callback *done; /* NULL once it has been answered */
    void *context;
} request;

static target *find_target(const debugger *debugger, int rank) {
    return rank >= 0 && rank < GANG_MAX_RANKS ? debugger->targets[rank] : NULL;
}

static target *target_of(const request *request, size_t index) {
    return find_target(request->debugger, request->order->ranks[index]);
}

/* ---- Answering ---- */

/* Both then borrow from the target. */
static void describe(target *target, Hydra__V1__RankReport *report) {
    report->status->state = target->state;
    report->status->detail = target->detail;
    report->status->stop_count = target->stop_count;
    report->breakpoints = target->breakpoints;
    report->n_breakpoints = target->breakpoint_count;
    int own_frame = target_own_frame(target);
    if (target_is_stopped(target) && own_frame >= 0) {
        report->status->place = target->frames[own_frame]->place;
    }
}

static void answer(request *request) {
    size_t count = request->order->n_ranks;
    struct {
        Hydra__V1__RankReport report;
        Hydra__V1__RankStatus status;
    } *views = allocate(count + 1, sizeof *views);
    Hydra__V1__RankReports reports = HYDRA__V1__RANK_REPORTS__INIT;
    reports.reports = allocate(count + 1, sizeof *reports.reports);
    reports.n_reports = count;
    for (size_t i = 0; i < count; i++) {
        hydra__v1__rank_status__init(&views[i].status);
        views[i].status.rank = request->order->ranks[i];
        views[i].status.state = STATE(STARTING);
        views[i].report = *request->errands[i].report;
        views[i].report.status = &views[i].status;
        if (target_of(request, i)) {
            describe(target_of(request, i), &views[i].report);
        }
        reports.reports[i] = &views[i].report;
    }
    Hydra__V1__RankReports *copy = copy_message(&reports.base);
    free(reports.reports);
    free(views);
    order_callback *done = request->done;
    request->done = NULL;
    done(copy, request->context);
}

static bool are_errands_done(const request *request) {
    for (size_t i = 0; i < request->order->n_ranks; i++) {
        if (!request->errands[i].is_done) {
            return false;
        }
    }
    return true;
}

static bool is_any_rank_under_way(const request *request) {
    for (size_t i = 0; i < request->order->n_ranks; i++) {
        const target *target = target_of(request, i);
        bool has_problem = request->errands[i].report->problem[0];
        if (!has_problem &&
            (!target || target->state == STATE(STARTING) || target->state == STATE(RUNNING))) {
            return true;
        }
    }
    return false;
}

static bool is_complete(const request *request) {
    return request->is_late ||
           (are_errands_done(request) && (request->has_waited || !is_any_rank_under_way(request)));
}

static void free_request(request *request) {
    hy_list_remove(&request->link);
    for (size_t i = 0; i < request->order->n_ranks; i++) {
        part_free(request->errands[i].report);
    }
    event_free(request->wait_timer);
    event_free(request->patience_timer);
    hydra_message_free(request->order);
    free(request->errands);
    free(request);
}

/* ---- The loop ---- */

/* Once no gdb is left or needed, frozen ranks go on. */
static void start_gdbs(debugger *debugger) {
    int count = 0;
    for (int rank = 0; rank < GANG_MAX_RANKS; rank++) {
        count += debugger->targets[rank] && debugger->targets[rank]->gdb;
    }
    for (int rank = 0; rank < GANG_MAX_RANKS; rank++) {
        target *target = debugger->targets[rank];
        if (target && target_needs_gdb(target) &&
            (debugger->options.is_debugged || count < MOST_VISITING_GDBS)) {
            target_start_gdb(target);
            count += target->gdb != NULL;
        }
    }
    for (int rank = 0; count == 0 && rank < GANG_MAX_RANKS; rank++) {
        if (debugger->targets[rank]) {
            target_thaw(debugger->targets[rank]);
        }
    }
}

static void on_changed(evutil_socket_t unused, short events, void *context) {
    (void)unused;
    (void)events;
    debugger *debugger = context;
    start_gdbs(debugger);
    for (list *link = debugger->requests.next; link != &debugger->requests;) {
        request *request = CONTAINER_OF(link, struct request, link);
        link = link->next;
        if (request->done && is_complete(request)) {
            /* The callback may do anything, so the rest is left to another turn. */
            event_active(debugger->changed, 0, 0);
            answer(request);
            return;
        }
        if (!request->done && are_errands_done(request)) {
            free_request(request);
        }
    }
}

static void on_death_watch(evutil_socket_t unused, short events, void *context) {
    (void)unused;
    (void)events;
    debugger *debugger = context;
    for (int rank = 0; rank < GANG_MAX_RANKS; rank++) {
        if (debugger->targets[rank]) {
            target_check_for_death(debugger->targets[rank]);
        }
    }
}

static void on_waited(evutil_socket_t unused, short events, void *context) {
    (void)unused;
    (void)events;
    request *request = context;
    request->has_waited = true;
    event_active(request->debugger->changed, 0, 0);
}

static void on_late(evutil_socket_t unused, short events, void *context) {
    (void)unused;
    (void)events;
    request *request = context;
    request->is_late = true;
    for (size_t i = 0; i < request->order->n_ranks; i++) {
        if (!request->errands[i].is_done) {
            target_withdraw_errand(target_of(request, i), &request->errands[i]);
        }
    }
    event_active(request->debugger->changed, 0, 0);
}

/* ---- The interface ---- */

debugger *debugger_create(struct event_base *base, const debugger_options *options) {
    debugger *debugger = allocate(1, sizeof *debugger);
    debugger->base = base;
    debugger->options = *options;
    hy_list_init(&debugger->requests);
    debugger->changed = must(event_new(base, -1, 0, on_changed, debugger));
    debugger->death_watch = must(event_new(base, -1, EV_PERSIST, on_death_watch, debugger));
    if (options->is_debugged) {
        struct timeval period = ms_as_timeval(DEATH_WATCH_MS);
        event_add(debugger->death_watch, &period);
    }
    return debugger;
}

static void answer_at_once(request *request) {
    for (size_t i = 0; i < request->order->n_ranks; i++) {
        if (!request->errands[i].is_done) {
            errand_set_problem(&request->errands[i], "the job is ending");
        }
    }
    answer(request);
}

void debugger_destroy(debugger *debugger) {
    if (!debugger) {
        return;
    }
    for (list *link = debugger->requests.next; link != &debugger->requests; link = link->next) {
        request *request = CONTAINER_OF(link, struct request, link);
        if (request->done) {
            answer_at_once(request);
        }
    }
    /* All are killed before any is waited for. */
    for (int rank = 0; rank < GANG_MAX_RANKS; rank++) {
        if (debugger->targets[rank]) {
            target_leave(debugger->targets[rank]);
        }
    }
    for (int rank = 0; rank < GANG_MAX_RANKS; rank++) {
        if (debugger->targets[rank]) {
            target_destroy(debugger->targets[rank]);
        }
    }
    for (list *link; (link = hy_list_pop(&debugger->requests));) {
        free_request(CONTAINER_OF(link, request, link));
    }
    event_free(debugger->changed);
    event_free(debugger->death_watch);
    free(debugger);
}

void debugger_add_rank(debugger *debugger, int rank, pid_t process) {
    if (rank >= 0 && rank < GANG_MAX_RANKS && !debugger->targets[rank]) {
        debugger->targets[rank] =
            target_create(debugger->base, &debugger->options, debugger->changed, rank, process);
    }
}

void debugger_note_end(debugger *debugger, int rank, bool has_succeeded, const char *detail) {
    target *target = find_target(debugger, rank);
    if (target) {
        target_note_end(target, has_succeeded, detail ? detail : "");
    }
}

static struct event *start_timer(request *request, event_callback_fn callback, int64_t delay_ms) {
    struct event *timer = must(evtimer_new(request->debugger->base, callback, request));
    struct timeval delay = ms_as_timeval(delay_ms);
    evtimer_add(timer, &delay);
    return timer;
}

static void hand_out(request *request, size_t index, const char *refusal) {
    errand *errand = &request->errands[index];
    hy_list_init(&errand->link);
    errand->order = request->order;
    errand->report = part_create(&hydra__v1__rank_report__descriptor);
    target *target = target_of(request, index);
    if (refusal) {
        errand_set_problem(errand, refusal);
    } else if (request->order->kind != KIND(LOOK) && target) {
        target_add_errand(target, errand);
        return;
    } else if (request->order->kind != KIND(LOOK)) {
        errand_set_problem(errand, "it has not started yet");
    }
    errand->is_done = true;
}

static bool check(const debugger *debugger, const Hydra__V1__RankOrder *order,
                  hydra_status *status) {
    if (!order_check(order, status)) {
        return false;
    }
    return debugger->options.is_debugged || order->kind == KIND(LOOK) ||
           order->kind == KIND(STACK) ||
           hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "it does not run under gdb, so only its stack can be seen");
}

void debugger_order(debugger *debugger, const Hydra__V1__RankOrder *order, order_callback *done,
                    void *context) {
    hydra_status status;
    bool is_sound = check(debugger, order, &status);
    bool waits = is_sound && (order->kind == KIND(LOOK) || order->kind == KIND(ACT));
    int64_t wait_ms = waits ? order->wait_ms : 0;

    request *request = allocate(1, sizeof *request);
    request->debugger = debugger;
    request->order = copy_message(&order->base);
    request->errands = allocate(order->n_ranks + 1, sizeof *request->errands);
    request->done = done;
    request->context = context;
    request->wait_timer = start_timer(request, on_waited, wait_ms);
    request->patience_timer = start_timer(
        request, on_late, wait_ms + PATIENCE_MS + PATIENCE_PER_RANK_MS * (int64_t)order->n_ranks);
    hy_list_append(&debugger->requests, &request->link);
    for (size_t i = 0; i < order->n_ranks; i++) {
        hand_out(request, i, is_sound ? NULL : status.message);
    }
    event_active(debugger->changed, 0, 0);
}
