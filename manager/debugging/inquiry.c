/* Giving one order to some of a job's ranks, and gathering the reports. */
#include "manager/debugging/inquiry.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/ranks.hydra.h"
#include "manager/attempt.h"
#include "manager/debugging/attention.h"
#include "manager/jobs.h"
#include "manager/services/services.h"

/* Beyond what an order asks to wait. Attaching gdb to a node's ranks, a few at a time, is slow. */
#define NODE_PATIENCE_MS 20000
#define PATIENCE_PER_RANK_MS 500

#define MOST_FRAMES 100
#define MOST_BREAKPOINTS 100

typedef Hydra__V1__RankStatus__State rank_state;

inquiry *inquiry_open(manager *manager, hydra_call *call, int64_t job, const char *ranks) {
    inquiry *inquiry = allocate(1, sizeof *inquiry);
    inquiry->manager = manager;
    inquiry->call = call;
    hydra_status status;
    if (find_callers_job(manager, call, job, &inquiry->job, &status)) {
        inquiry->spec = store_get_job_spec(manager->store, job, &status);
    }
    if (inquiry->spec && !inquiry->spec->gang) {
        hydra_status_set(&status, HYDRA_FAILED_PRECONDITION,
                         "job %" PRId64 " has no ranks: it was not submitted with --mpi", job);
    } else if (inquiry->spec &&
               rank_set_parse(&inquiry->ranks, ranks, inquiry->spec->gang->rank_count, &status)) {
        return inquiry;
    }
    inquiry_fail(inquiry, &status);
    return NULL;
}

void inquiry_close(inquiry *inquiry) {
    scraps_free(&inquiry->scraps);
    hydra_message_free(inquiry->spec);
    free(inquiry);
}

void inquiry_fail(inquiry *inquiry, const hydra_status *status) {
    fail_call(inquiry->call, status);
    inquiry_close(inquiry);
}

attempt *inquiry_find_attempt(const inquiry *inquiry, int rank) {
    const job *job = jobs_find(inquiry->manager, inquiry->job.id);
    const task *task = job ? job_find_task(job, rank + 1) : NULL;
    return task ? LIST_FIRST(&task->attempts) : NULL;
}

/* ---- What the manager knows of a rank ---- */

static char *keep_text(inquiry *inquiry, const char *text) {
    return scraps_keep(&inquiry->scraps, copy_text(text));
}

static void set_state(Hydra__V1__RankReport *report, rank_state state, char *detail,
                      char *problem) {
    report->status->state = state;
    report->status->detail = detail;
    report->problem = problem;
}

static void set_outcome(inquiry *inquiry, Hydra__V1__RankReport *report,
                        const Hydra__V1__Outcome *outcome) {
    set_state(report,
              outcome_succeeded(outcome) ? HYDRA__V1__RANK_STATUS__STATE__EXITED
                                         : HYDRA__V1__RANK_STATUS__STATE__FAILED,
              scraps_keep(&inquiry->scraps, outcome_describe(outcome)), "it has ended");
}

static bool recall_result(inquiry *inquiry, Hydra__V1__RankReport *report) {
    int rank = report->status->rank;
    task_result result;
    hydra_status status;
    if (!store_next_result(inquiry->manager->store, inquiry->job.id, BY_TASK, rank, &result,
                           &status)) {
        return false;
    }
    bool is_its_own = result.output.task == rank + 1;
    if (is_its_own) {
        set_outcome(inquiry, report, result.outcome);
        report->status->node = keep_text(inquiry, result.node);
    }
    task_result_free(&result);
    return is_its_own;
}

/* For a rank of which its node says nothing. */
static void report_for_node(inquiry *inquiry, Hydra__V1__RankReport *report) {
    const attempt *attempt = inquiry_find_attempt(inquiry, report->status->rank);
    const job *job = jobs_find(inquiry->manager, inquiry->job.id);
    if (attempt) {
        report->status->node = keep_text(inquiry, attempt->node->name);
    }
    if (attempt && attempt->outcome) {
        set_outcome(inquiry, report, attempt->outcome);
    } else if (!attempt && recall_result(inquiry, report)) {
        return;
    } else if (!job) {
        set_state(report, HYDRA__V1__RANK_STATUS__STATE__FAILED, "its job was stopped",
                  "it has ended");
    } else if (attempt ? !attempt->node->channel : job_is_in_doubt(job)) {
        set_state(report, HYDRA__V1__RANK_STATUS__STATE__UNREACHABLE, "its node is away",
                  "its node is away");
    } else {
        set_state(report, HYDRA__V1__RANK_STATUS__STATE__STARTING,
                  attempt ? "" : "waiting for a node", "it has not started");
    }
}

/* ---- Asking nodes ---- */

/* One node's part of an order. */
typedef struct question {
    inquiry *inquiry;
    node *node;
    Hydra__V1__RankOrder order;
    size_t *indexes; /* of its ranks' reports */
} question;

static void stop_awaiting_one(inquiry *inquiry) {
    if (--inquiry->awaited_count == 0) {
        inquiry->answered(inquiry);
    }
}

static bool is_sound(const Hydra__V1__RankReports *reply, const Hydra__V1__RankOrder *order) {
    bool ok = reply->n_reports == order->n_ranks;
    for (size_t i = 0; ok && i < reply->n_reports; i++) {
        const Hydra__V1__RankReport *report = reply->reports[i];
        ok = report->status && report->status->rank == order->ranks[i] &&
             report->n_frames <= MOST_FRAMES && report->n_breakpoints <= MOST_BREAKPOINTS;
    }
    return ok;
}

static void take_reports(const question *question, const Hydra__V1__RankReports *reply) {
    inquiry *inquiry = question->inquiry;
    const Hydra__V1__RankReports *kept =
        scraps_keep_message(&inquiry->scraps, copy_message(&reply->base));
    for (size_t i = 0; i < kept->n_reports; i++) {
        Hydra__V1__RankReport *report = inquiry->reports.reports[question->indexes[i]];
        Hydra__V1__RankStatus *status = report->status;
        char *node_name = status->node;
        *report = *kept->reports[i];
        *status = *report->status;
        status->node = node_name;
        report->status = status;
    }
}

/* A node that has no such gang has only just been given it, or has just seen it end. */
static void report_silence(const question *question, const hydra_status *status) {
    inquiry *inquiry = question->inquiry;
    char *cause =
        scraps_keep(&inquiry->scraps, format_text("its node does not answer: %s", status->message));
    for (size_t i = 0; i < question->order.n_ranks; i++) {
        Hydra__V1__RankReport *report = inquiry->reports.reports[question->indexes[i]];
        report_for_node(inquiry, report);
        if (status->code != HYDRA_NOT_FOUND &&
            report->status->state == HYDRA__V1__RANK_STATUS__STATE__STARTING) {
            set_state(report, HYDRA__V1__RANK_STATUS__STATE__UNREACHABLE, cause, cause);
        }
        if (question->order.kind == HYDRA__V1__RANK_ORDER__KIND__LOOK) {
            report->problem = "";
        }
    }
}

static void on_answer(const Hydra__V1__RankReports *reply, const hydra_status *status,
                      void *context) {
    const question *question = context;
    if (reply && is_sound(reply, &question->order)) {
        take_reports(question, reply);
    } else {
        report_silence(question,
                       reply ? &(hydra_status){HYDRA_INTERNAL, "its reply is malformed"} : status);
    }
    stop_awaiting_one(question->inquiry);
}

static void pose(question *question) {
    hydra_call_options options = {
        .timeout_ms = question->order.wait_ms + NODE_PATIENCE_MS +
                      PATIENCE_PER_RANK_MS * (int64_t)question->order.n_ranks,
    };
    hydra_status status;
    if (hydra_v1_node_ranks_order_ranks_async(question->node->channel, &question->order, &options,
                                              on_answer, question, &status)) {
        question->inquiry->awaited_count++;
    } else {
        report_silence(question, &status);
    }
}

typedef struct questions {
    question *items;
    size_t count;
} questions;

static question *question_for(inquiry *inquiry, questions *questions, const attempt *attempt,
                              const Hydra__V1__RankOrder *order) {
    for (size_t i = 0; i < questions->count; i++) {
        if (questions->items[i].node == attempt->node) {
            return &questions->items[i];
        }
    }
    size_t most = (size_t)inquiry->spec->gang->rank_count;
    question *added = &questions->items[questions->count++];
    *added = (question){inquiry, attempt->node, *order,
                        scraps_allocate(&inquiry->scraps, most, sizeof *added->indexes)};
    added->order.gang_id = attempt->key.gang_id;
    added->order.ranks = scraps_allocate(&inquiry->scraps, most, sizeof *added->order.ranks);
    return added;
}

static void add_rank(inquiry *inquiry, questions *questions, const Hydra__V1__RankOrder *order,
                     int rank) {
    Hydra__V1__RankReport *report =
        scraps_make_message(&inquiry->scraps, &hydra__v1__rank_report__descriptor);
    report->status = scraps_make_message(&inquiry->scraps, &hydra__v1__rank_status__descriptor);
    report->status->rank = rank;
    size_t index = inquiry->reports.n_reports++;
    inquiry->reports.reports[index] = report;
    report_for_node(inquiry, report);
    if (order->kind == HYDRA__V1__RANK_ORDER__KIND__LOOK) {
        report->problem = "";
    }
    const attempt *attempt = inquiry_find_attempt(inquiry, rank);
    if (attempt && !attempt->outcome && attempt->node->channel) {
        question *question = question_for(inquiry, questions, attempt, order);
        question->indexes[question->order.n_ranks] = index;
        question->order.ranks[question->order.n_ranks++] = rank;
    }
}

void inquiry_ask(inquiry *inquiry, const Hydra__V1__RankOrder *order, inquiry_callback *answered) {
    attention_renew(jobs_find(inquiry->manager, inquiry->job.id), order->wait_ms);
    size_t count = (size_t)rank_set_count(&inquiry->ranks);
    hydra__v1__rank_reports__init(&inquiry->reports);
    inquiry->reports.reports =
        scraps_allocate(&inquiry->scraps, count, sizeof(Hydra__V1__RankReport *));
    questions questions = {.items = scraps_allocate(&inquiry->scraps, count, sizeof(question))};
    for (int rank = 0; rank < inquiry->spec->gang->rank_count; rank++) {
        if (rank_set_has(&inquiry->ranks, rank)) {
            add_rank(inquiry, &questions, order, rank);
        }
    }
    inquiry->answered = answered;
    inquiry->awaited_count = 1;
    for (size_t i = 0; i < questions.count; i++) {
        pose(&questions.items[i]);
    }
    stop_awaiting_one(inquiry);
}
