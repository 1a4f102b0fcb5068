/* What the launcher tells the daemon of its ranks, from the debugger and the recording. */
#include "cluster/program/memory.h"
#include "node/ranks/launcher/private.h"

/* Leaves room for the message around them. */
#define MAX_REPORTS_BYTES (LINE_MAX_MESSAGE_BYTES - 1024)

typedef struct pending_answer {
    launcher *launcher;
    uint64_t id;
    bool wants_traffic;
} pending_answer;

/* The data is for free(). It is empty for NULL, and for a message over the limit. */
static ProtobufCBinaryData encode(const void *message, size_t limit_bytes) {
    ProtobufCBinaryData encoded = {0};
    encoded.data = message ? hydra_message_encode(message, &encoded.len, NULL) : NULL;
    encoded.len = encoded.data && encoded.len <= limit_bytes ? encoded.len : 0;
    return encoded;
}

static void send_answer(const pending_answer *pending, const Hydra__V1__RankReports *reports) {
    Hydra__Node__Answer answer = HYDRA__NODE__ANSWER__INIT;
    answer.id = pending->id;
    answer.reports = encode(reports, MAX_REPORTS_BYTES);
    Hydra__Node__FromLauncher message = HYDRA__NODE__FROM_LAUNCHER__INIT;
    message.answer = &answer;
    line_send(pending->launcher->line, &message.base);
    free(answer.reports.data);
}

/* A report that borrows from the debugger's, and adds what the recording knows. */
typedef struct full_report {
    Hydra__V1__RankReport report;
    Hydra__V1__RankStatus status;
} full_report;

static void complete(full_report *full, const Hydra__V1__RankReport *report,
                     const pending_answer *pending) {
    recording *recording = pending->launcher->recording;
    *full = (full_report){*report, *report->status};
    full->report.status = &full->status;
    if (recording) {
        recording_refine_status(recording, &full->status);
        full->report.traffic =
            pending->wants_traffic ? recording_read(recording, full->status.rank) : NULL;
    } else if (pending->wants_traffic) {
        full->report.problem = "its calls are not recorded (submit it with --record-messages)";
    }
}

static void on_reports(Hydra__V1__RankReports *reports, void *context) {
    pending_answer *pending = context;
    full_report *full = allocate(reports->n_reports + 1, sizeof *full);
    Hydra__V1__RankReports whole = *reports;
    whole.reports = allocate(reports->n_reports + 1, sizeof(Hydra__V1__RankReport *));
    for (size_t i = 0; i < reports->n_reports; i++) {
        complete(&full[i], reports->reports[i], pending);
        whole.reports[i] = &full[i].report;
    }
    send_answer(pending, &whole);
    for (size_t i = 0; i < reports->n_reports; i++) {
        hydra_message_free(full[i].report.traffic);
    }
    free(whole.reports);
    free(full);
    hydra_message_free(reports);
    free(pending);
}

void answer_question(launcher *launcher, const Hydra__Node__Question *question) {
    Hydra__V1__RankOrder order = *question->order;
    pending_answer *pending = allocate(1, sizeof *pending);
    *pending = (pending_answer){launcher, question->id,
                                order.kind == HYDRA__V1__RANK_ORDER__KIND__TRAFFIC};
    if (pending->wants_traffic) {
        order.kind = HYDRA__V1__RANK_ORDER__KIND__LOOK;
        order.wait_ms = 0;
    }
    debugger_order(launcher->debugger, &order, on_reports, pending);
}

void tell_of_ending(const launched_rank *rank) {
    const launcher *launcher = rank->launcher;
    Hydra__V1__RankTraffic *traffic =
        launcher->recording ? recording_read(launcher->recording, rank->number) : NULL;
    Hydra__V1__Outcome outcome = slot_outcome_message(&rank->outcome);
    Hydra__Node__RankEnding ending = HYDRA__NODE__RANK_ENDING__INIT;
    ending.rank = rank->number;
    ending.outcome = &outcome;
    ending.traffic = encode(traffic, LINE_MAX_TRAFFIC_BYTES);
    Hydra__Node__FromLauncher message = HYDRA__NODE__FROM_LAUNCHER__INIT;
    message.ending = &ending;
    line_send(launcher->line, &message.base);
    free(ending.traffic.data);
    hydra_message_free(traffic);
}
