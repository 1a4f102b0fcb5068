/* Words for jobs and their results. */
#include "hydractl/jobs/job_text.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "cluster/printable.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"

#define SHOWN_ENTRY_SIZE 120
#define SHOWN_CAUSE_SIZE 1024
#define SHOWN_TAIL_SIZE 8192
#define INDENT "    "

const char *job_state_name(const Hydra__V1__Job *job) {
    switch (job->state) {
    case HYDRA__V1__JOB__STATE__ACTIVE:
        return job->sealed ? "active" : "active, input open";
    case HYDRA__V1__JOB__STATE__SUCCEEDED:
        return "succeeded";
    case HYDRA__V1__JOB__STATE__FAILED:
        return "failed";
    case HYDRA__V1__JOB__STATE__CANCELLED:
        return "cancelled";
    default:
        return "unknown";
    }
}

static char *escape_cause(const Hydra__V1__Result *result, char cause[SHOWN_CAUSE_SIZE]) {
    char *outcome = outcome_describe(result->outcome);
    char *rest = format_text("%s%s: %s", result->node[0] ? " on " : "", result->node, outcome);
    escape_text(rest, cause, SHOWN_CAUSE_SIZE);
    free(rest);
    free(outcome);
    return cause;
}

char *describe_failure(const Hydra__V1__Result *result) {
    char entry[SHOWN_ENTRY_SIZE];
    char cause[SHOWN_CAUSE_SIZE];
    escape_bytes(result->entry.data, result->entry.len, entry, sizeof entry);
    return format_text("task %" PRId64 " (%s)%s", result->task_id, entry,
                       escape_cause(result, cause));
}

char *describe_rank_failure(const Hydra__V1__Result *result) {
    char cause[SHOWN_CAUSE_SIZE];
    return format_text("rank %" PRId64 "%s", result->task_id, escape_cause(result, cause));
}

char *quote_last_lines(ProtobufCBinaryData output, int most_lines) {
    char tail[SHOWN_TAIL_SIZE];
    hy_printable_tail(output, tail, sizeof tail);
    const char *next = tail + strlen(tail);
    int lines = 1;
    while (next > tail && (next[-1] != '\n' || lines < most_lines)) {
        lines += *--next == '\n';
    }
    char *quoted = allocate(strlen(next) + (size_t)lines * sizeof INDENT + 1, 1);
    for (char *end = quoted; *next; next += *next == '\n') {
        size_t length = strcspn(next, "\n");
        end = mempcpy(stpcpy(end, INDENT), next, length);
        *end++ = '\n';
        next += length;
    }
    return quoted;
}

char *quote_build_log(const Hydra__V1__Job *job, size_t index) {
    ProtobufCBinaryData log = job->build_failures[index]->log;
    for (size_t i = 0; i < index && log.len > 0; i++) {
        const Hydra__V1__BuildFailure *other = job->build_failures[i];
        if (other->log.len == log.len && !memcmp(other->log.data, log.data, log.len)) {
            char node[SHOWN_ENTRY_SIZE];
            return format_text(INDENT "(the same log as on %s)\n",
                               escape_text(other->node, node, sizeof node));
        }
    }
    return quote_last_lines(log, INT_MAX);
}
