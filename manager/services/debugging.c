/* The Debugging service: each call is one order to some ranks, and their reports merged. */
#include <inttypes.h>
#include <string.h>

#include "manager/attempt.h"
#include "manager/debugging/inquiry.h"
#include "manager/debugging/merging.h"
#include "manager/services/jobs.h"
#include "manager/services/messages.h"

#define MOST_WAIT_MS 10000
#define TEXT_MAX_BYTES 1024

static Hydra__V1__RankOrder order_of(Hydra__V1__RankOrder__Kind kind) {
    Hydra__V1__RankOrder order = HYDRA__V1__RANK_ORDER__INIT;
    order.kind = kind;
    return order;
}

/* ---- Checks ---- */

/* The node quotes it for gdb, and checks it again. */
static bool check_text(const char *text, const char *what, hydra_status *status) {
    if (strlen(text) > TEXT_MAX_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s is longer than %d bytes", what,
                                TEXT_MAX_BYTES);
    }
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '\x7f') {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "%s must be one line, with no control character", what);
        }
    }
    return true;
}

/* gdb would carry out "i = 3" at every hit, and so change the program. */
static bool check_condition(const char *text, hydra_status *status) {
    for (const char *sign = text; (sign = strchr(sign, '=')); sign++) {
        bool is_alone = sign[1] != '=' && (sign == text || !strchr("=!<>'", sign[-1]));
        if (is_alone && !memchr(text, '"', (size_t)(sign - text))) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "a condition may not assign: to compare, write ==");
        }
    }
    return check_text(text, "a condition", status);
}

static bool check_location(const Hydra__V1__Location *location, hydra_status *status) {
    bool is_line = location && location->file[0] && location->line > 0 && !location->function[0];
    bool is_function = location && location->function[0] && location->line == 0;
    if (!is_line && !is_function) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a breakpoint needs a file and a line, or a function");
    }
    return check_text(location->file, "a file's name", status) &&
           check_text(location->function, "a function's name", status);
}

static bool check_order(const Hydra__V1__RankOrder *order, hydra_status *status) {
    if (order->wait_ms < 0 || order->wait_ms > MOST_WAIT_MS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "wait_ms must be from 0 to %d",
                                MOST_WAIT_MS);
    }
    if (order->frame < 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "frames are numbered from 0");
    }
    switch (order->kind) {
    case HYDRA__V1__RANK_ORDER__KIND__ACT:
        return (order->action >= HYDRA__V1__RANK_ACTION__RUN &&
                order->action <= HYDRA__V1__RANK_ACTION__FINISH) ||
               hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "the action must be RUN, PAUSE, STEP, NEXT or FINISH");
    case HYDRA__V1__RANK_ORDER__KIND__SET_BREAKPOINT:
        return check_location(order->location, status) &&
               check_condition(order->expression, status);
    case HYDRA__V1__RANK_ORDER__KIND__CLEAR_BREAKPOINT:
        return !order->location || check_location(order->location, status);
    case HYDRA__V1__RANK_ORDER__KIND__EVALUATE:
        return order->expression[0]
                   ? check_text(order->expression, "an expression", status)
                   : hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the expression is empty");
    case HYDRA__V1__RANK_ORDER__KIND__READ_SOURCE:
        return check_text(order->location->file, "a file's name", status);
    default:
        return true;
    }
}

static bool check_job(const inquiry *inquiry, Hydra__V1__RankOrder__Kind kind,
                      hydra_status *status) {
    if (kind == HYDRA__V1__RANK_ORDER__KIND__LOOK) {
        return true;
    }
    if (inquiry->job.ended_ms != 0) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION, "job %" PRId64 " has ended",
                                inquiry->job.id);
    }
    return kind == HYDRA__V1__RANK_ORDER__KIND__STACK || inquiry->spec->gang->is_debugged ||
           hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "job %" PRId64 " does not run under gdb, so only its stacks can be "
                            "seen: start it with \"hydractl debug\"",
                            inquiry->job.id);
}

/* ---- Asking ---- */

typedef struct errand {
    const void *request;
    int64_t job;
    const char *ranks; /* NULL for `rank` alone */
    int rank;
    bool takes_any_rank; /* if that one has no process */
    inquiry_callback *answered;
} errand;

static bool has_process(const inquiry *inquiry, int rank) {
    const attempt *attempt = inquiry_find_attempt(inquiry, rank);
    return attempt && !attempt->outcome;
}

static bool choose_rank(inquiry *inquiry, const errand *errand, hydra_status *status) {
    int count = inquiry->spec->gang->rank_count;
    if (errand->rank < 0 || errand->rank >= count) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "there is no rank %d: the last is %d", errand->rank, count - 1);
    }
    int rank = errand->rank;
    for (int i = 0; errand->takes_any_rank && i < count && !has_process(inquiry, rank); i++) {
        rank = (rank + 1) % count;
    }
    inquiry->ranks = (rank_set){0};
    rank_set_add(&inquiry->ranks, rank);
    return true;
}

static void run_errand(manager *manager, hydra_call *call, errand errand,
                       const Hydra__V1__RankOrder *order) {
    inquiry *inquiry = inquiry_open(manager, call, errand.job, errand.ranks ? errand.ranks : "");
    if (!inquiry) {
        return;
    }
    inquiry->request = errand.request;
    hydra_status status;
    if (check_order(order, &status) && check_job(inquiry, order->kind, &status) &&
        (errand.ranks || choose_rank(inquiry, &errand, &status))) {
        inquiry_ask(inquiry, order, errand.answered);
    } else {
        inquiry_fail(inquiry, &status);
    }
}

/* For an inquiry of one rank. If it returns NULL, it has failed the inquiry. */
static const Hydra__V1__RankReport *accept_report(inquiry *inquiry) {
    const Hydra__V1__RankReport *report = inquiry->reports.reports[0];
    if (!report->problem[0]) {
        return report;
    }
    hydra_status status;
    hydra_status_set(&status, HYDRA_FAILED_PRECONDITION, "rank %d: %s", report->status->rank,
                     report->problem);
    inquiry_fail(inquiry, &status);
    return NULL;
}

static void finish(inquiry *inquiry, const ProtobufCMessage *reply) {
    hydra_stub_reply(inquiry->call, reply);
    inquiry_close(inquiry);
}

/* ---- States and breakpoints ---- */

static void reply_with_ranks(inquiry *inquiry) {
    const Hydra__V1__RankReports *reports = &inquiry->reports;
    const Hydra__V1__GangSpec *gang = inquiry->spec->gang;
    job_view view;
    view_job(inquiry->manager, &inquiry->job, &view);
    Hydra__V1__Ranks reply = HYDRA__V1__RANKS__INIT;
    reply.ranks = list_statuses(reports, &inquiry->scraps);
    reply.n_ranks = reports->n_reports;
    reply.breakpoints = merge_breakpoints(reports, &inquiry->scraps, &reply.n_breakpoints);
    reply.problems = merge_problems(reports, &inquiry->scraps, &reply.n_problems);
    reply.rank_count = gang->rank_count;
    reply.is_debugged = gang->is_debugged;
    reply.records_messages = gang->records_messages || gang->is_debugged;
    reply.has_ended = inquiry->job.ended_ms != 0;
    reply.notice = view.job.notice;
    finish(inquiry, &reply.base);
}

static void ask_for_ranks(manager *manager, hydra_call *call, int64_t job, const char *ranks,
                          const Hydra__V1__RankOrder *order) {
    run_errand(manager, call, (errand){.job = job, .ranks = ranks, .answered = reply_with_ranks},
               order);
}

static void get_ranks(hydra_v1_debugging_get_ranks_call *call,
                      const Hydra__V1__GetRanksRequest *request, void *state) {
    Hydra__V1__RankOrder order = order_of(HYDRA__V1__RANK_ORDER__KIND__LOOK);
    order.wait_ms = request->wait_ms;
    ask_for_ranks(state, call->base, request->job_id, request->ranks, &order);
}

static void control(hydra_v1_debugging_control_call *call, const Hydra__V1__ControlRequest *request,
                    void *state) {
    Hydra__V1__RankOrder order = order_of(HYDRA__V1__RANK_ORDER__KIND__ACT);
    order.action = request->action;
    order.wait_ms = request->wait_ms;
    ask_for_ranks(state, call->base, request->job_id, request->ranks, &order);
}

static void set_breakpoint(hydra_v1_debugging_set_breakpoint_call *call,
                           const Hydra__V1__BreakpointRequest *request, void *state) {
    Hydra__V1__RankOrder order = order_of(HYDRA__V1__RANK_ORDER__KIND__SET_BREAKPOINT);
    order.location = request->location;
    order.expression = request->condition;
    ask_for_ranks(state, call->base, request->job_id, request->ranks, &order);
}

static void clear_breakpoint(hydra_v1_debugging_clear_breakpoint_call *call,
                             const Hydra__V1__BreakpointRequest *request, void *state) {
    Hydra__V1__RankOrder order = order_of(HYDRA__V1__RANK_ORDER__KIND__CLEAR_BREAKPOINT);
    order.location = request->location;
    ask_for_ranks(state, call->base, request->job_id, request->ranks, &order);
}

/* ---- Stacks and variables ---- */

static void reply_with_stacks(inquiry *inquiry) {
    const Hydra__V1__GetStacksRequest *request = inquiry->request;
    const Hydra__V1__RankReports *reports = &inquiry->reports;
    Hydra__V1__Stacks reply = HYDRA__V1__STACKS__INIT;
    reply.branches =
        merge_stacks(reports, request->shows_libraries, &inquiry->scraps, &reply.n_branches);
    reply.problems = merge_problems(reports, &inquiry->scraps, &reply.n_problems);
    reply.ranks = list_statuses(reports, &inquiry->scraps);
    reply.n_ranks = reports->n_reports;
    finish(inquiry, &reply.base);
}

static void get_stacks(hydra_v1_debugging_get_stacks_call *call,
                       const Hydra__V1__GetStacksRequest *request, void *state) {
    Hydra__V1__RankOrder order = order_of(HYDRA__V1__RANK_ORDER__KIND__STACK);
    errand errand = {.request = request,
                     .job = request->job_id,
                     .ranks = request->ranks,
                     .answered = reply_with_stacks};
    run_errand(state, call->base, errand, &order);
}

static void reply_with_variables(inquiry *inquiry) {
    const Hydra__V1__RankReport *report = accept_report(inquiry);
    if (report) {
        Hydra__V1__Variables reply = HYDRA__V1__VARIABLES__INIT;
        reply.variables = report->variables;
        reply.n_variables = report->n_variables;
        finish(inquiry, &reply.base);
    }
}

static void ask_for_variables(manager *manager, hydra_call *call,
                              const Hydra__V1__FrameRequest *request,
                              Hydra__V1__RankOrder__Kind kind) {
    Hydra__V1__RankOrder order = order_of(kind);
    if (hydra__v1__frame_request__has_frame(request)) {
        hydra__v1__rank_order__set_frame(&order, request->frame);
    }
    errand errand = {
        .job = request->job_id, .rank = request->rank, .answered = reply_with_variables};
    run_errand(manager, call, errand, &order);
}

static void get_locals(hydra_v1_debugging_get_locals_call *call,
                       const Hydra__V1__FrameRequest *request, void *state) {
    ask_for_variables(state, call->base, request, HYDRA__V1__RANK_ORDER__KIND__LOCALS);
}

static void get_registers(hydra_v1_debugging_get_registers_call *call,
                          const Hydra__V1__FrameRequest *request, void *state) {
    ask_for_variables(state, call->base, request, HYDRA__V1__RANK_ORDER__KIND__REGISTERS);
}

static void reply_with_values(inquiry *inquiry) {
    Hydra__V1__Values reply = HYDRA__V1__VALUES__INIT;
    reply.groups = merge_values(&inquiry->reports, &inquiry->scraps, &reply.n_groups);
    reply.problems = merge_problems(&inquiry->reports, &inquiry->scraps, &reply.n_problems);
    finish(inquiry, &reply.base);
}

static void evaluate(hydra_v1_debugging_evaluate_call *call,
                     const Hydra__V1__EvaluateRequest *request, void *state) {
    Hydra__V1__RankOrder order = order_of(HYDRA__V1__RANK_ORDER__KIND__EVALUATE);
    order.expression = request->expression;
    if (hydra__v1__evaluate_request__has_frame(request)) {
        hydra__v1__rank_order__set_frame(&order, request->frame);
    }
    errand errand = {
        .job = request->job_id, .ranks = request->ranks, .answered = reply_with_values};
    run_errand(state, call->base, errand, &order);
}

/* ---- Source ---- */

static void reply_with_sources(inquiry *inquiry) {
    const Hydra__V1__RankReport *report = accept_report(inquiry);
    if (report) {
        Hydra__V1__ListSourcesResponse reply = HYDRA__V1__LIST_SOURCES_RESPONSE__INIT;
        reply.files = report->sources;
        reply.n_files = report->n_sources;
        finish(inquiry, &reply.base);
    }
}

static void list_sources(hydra_v1_debugging_list_sources_call *call,
                         const Hydra__V1__ListSourcesRequest *request, void *state) {
    Hydra__V1__RankOrder order = order_of(HYDRA__V1__RANK_ORDER__KIND__LIST_SOURCES);
    errand errand = {
        .job = request->job_id, .takes_any_rank = true, .answered = reply_with_sources};
    run_errand(state, call->base, errand, &order);
}

static void reply_with_source(inquiry *inquiry) {
    const Hydra__V1__RankReport *report = accept_report(inquiry);
    if (report) {
        Hydra__V1__Source reply = HYDRA__V1__SOURCE__INIT;
        reply.text = report->source;
        finish(inquiry, &reply.base);
    }
}

static void read_source(hydra_v1_debugging_read_source_call *call,
                        const Hydra__V1__ReadSourceRequest *request, void *state) {
    Hydra__V1__Location location = HYDRA__V1__LOCATION__INIT;
    location.file = request->file;
    Hydra__V1__RankOrder order = order_of(HYDRA__V1__RANK_ORDER__KIND__READ_SOURCE);
    order.location = &location;
    errand errand = {.job = request->job_id,
                     .rank = request->rank,
                     .takes_any_rank = true,
                     .answered = reply_with_source};
    run_errand(state, call->base, errand, &order);
}

void debugging_serve(manager *manager) {
    hydra_v1_debugging_serve(manager->server,
                             &(hydra_v1_debugging_handlers){
                                 .get_ranks = get_ranks,
                                 .control = control,
                                 .set_breakpoint = set_breakpoint,
                                 .clear_breakpoint = clear_breakpoint,
                                 .get_stacks = get_stacks,
                                 .get_locals = get_locals,
                                 .get_registers = get_registers,
                                 .evaluate = evaluate,
                                 .list_sources = list_sources,
                                 .read_source = read_source,
                                 .get_messages = handle_get_messages,
                             },
                             manager);
}
