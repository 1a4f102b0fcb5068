/* hydractl job info. */
#include <hydra/json.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "cluster/program/text.h"
#include "cluster/program/units.h"
#include "hydractl/duration.h"
#include "hydractl/jobs/job_results.h"
#include "hydractl/jobs/job_text.h"
#include "hydractl/jobs/progress.h"
#include "hydractl/manager.h"
#include "hydractl/placement/placement_flags.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define LABEL_WIDTH 11
#define VALUE_SIZE 1024
#define SHOWN_ERROR_LINES 10
#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@%{}"

/* ---- The job ---- */

HYDRA_PRINTF(2, 3) static void print_field(const char *label, const char *format, ...) {
    char value[VALUE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    printf("%-*s", LABEL_WIDTH, label);
    print_text(stdout, value);
    putchar('\n');
}

static void print_date(const char *label, int64_t time_ms) {
    time_t seconds = time_ms / MS_PER_SECOND;
    struct tm local;
    char date[sizeof "2000-01-01 00:00:00"];
    if (time_ms && localtime_r(&seconds, &local) && strftime(date, sizeof date, "%F %T", &local)) {
        print_field(label, "%s", date);
    }
}

static void print_words(const char *label, const char *prefix, const ProtobufCBinaryData *words,
                        size_t count) {
    if (count == 0) {
        return;
    }
    printf("%-*s%s", LABEL_WIDTH, label, prefix);
    for (size_t i = 0; i < count; i++) {
        char word[VALUE_SIZE];
        escape_bytes(words[i].data, words[i].len, word, sizeof word);
        const char *quote = word[0] && !word[strspn(word, PLAIN_LETTERS)] ? "" : "'";
        printf("%s%s%s%s", quote, word, quote, i + 1 < count ? " " : "\n");
    }
}

static void print_number(const char *label, int64_t number) {
    if (number != 0) {
        print_field(label, "%" PRId64, number);
    }
}

static void print_spec(const Hydra__V1__JobSpec *spec) {
    const Hydra__V1__Process *process = spec->process;
    if (spec->name[0]) {
        print_field("Name", "%s", spec->name);
    }
    print_words("Command", spec->shell ? "--shell " : "", process->arguments, process->n_arguments);
    if (spec->unit[0]) {
        print_field("Unit", "%s", spec->unit);
    } else if (spec->n_inputs == 0 && !spec->image) {
        print_words("From", "", &process->directory, 1);
    }
    if (spec->image) {
        print_field("Image", "%s (%s)", spec->image->name, spec->image->architecture);
    }
    print_words("Outputs", "", spec->outputs, spec->n_outputs);
    for (size_t i = 0; i < spec->n_after; i++) {
        print_field(i == 0 ? "After" : "", "job %" PRId64, spec->after[i]);
    }
    char *placement = placement_as_flags(spec);
    if (placement[0]) {
        print_field("Needs", "%s", placement);
    }
    free(placement);
    print_number("Priority", spec->priority);
    print_number("At once", spec->max_running);
    print_number("Retries", spec->retries);
    if (hydra__v1__job_spec__has_max_fails(spec)) {
        print_field("Max fails", "%" PRId64, spec->max_fails);
    }
    if (process->timeout_ms != 0) {
        print_field("Time limit", "%s", duration_exactly(process->timeout_ms).text);
    }
}

static const char *task_noun(const Hydra__V1__Job *job) {
    return job->gang ? "rank" : "task";
}

static void print_statistics(const Hydra__V1__Job *job) {
    print_field("CPUs", "%d for each %s", job->cpus, task_noun(job));
    if (job->finished_count > 0) {
        print_field("Nodes", "%s", job->nodes);
        print_field("Task time", "%s in all, %s on average",
                    duration_roughly(job->total_wall_ms).text,
                    duration_roughly(job->total_wall_ms / job->finished_count).text);
        print_field("CPU time", "%s", duration_roughly(job->total_cpu_ms).text);
    }
    for (size_t i = 0; i < job->n_pools; i++) {
        const Hydra__V1__Job__PoolPart *part = job->pools[i];
        print_field(i == 0 ? "Pools" : "", "%s: %" PRId64 " task%s, %s of CPUs held, %s busy",
                    part->pool, part->tasks, part->tasks == 1 ? "" : "s",
                    duration_roughly(part->held_cpu_ms).text,
                    duration_roughly(part->used_cpu_ms).text);
    }
    if (job->kvm_count + job->emulated_count > 0) {
        print_field("Guests", "%" PRId64 " with KVM, %" PRId64 " in software emulation",
                    job->kvm_count, job->emulated_count);
    }
    if (job->move_count > 0) {
        print_field("Moves", "%" PRId64 ", so guests also ran on other nodes", job->move_count);
    }
    if (job->peak_memory_bytes > 0) {
        print_field("Memory", "%s at most in one %s", size_roughly(job->peak_memory_bytes).text,
                    task_noun(job));
    }
    if (job->charged_microunits > 0) {
        print_field("Charged", "%s units", units_exactly(job->charged_microunits).text);
    }
    if (job->finished_count > 0) {
        print_field("Output", "hydractl job cat %" PRId64, job->id);
    }
}

static const char *describe_acceleration(Hydra__V1__Acceleration acceleration) {
    if (acceleration == HYDRA__V1__ACCELERATION__KVM) {
        return ", with KVM";
    }
    return acceleration == HYDRA__V1__ACCELERATION__EMULATION ? ", in software emulation" : "";
}

static void print_ranks(const Hydra__V1__GangSpec *gang) {
    char limit[sizeof ", at most 2147483647 on a node"] = "";
    if (gang->ranks_per_node > 0) {
        snprintf(limit, sizeof limit, ", at most %d on a node", gang->ranks_per_node);
    }
    const char *recording = gang->records_messages ? ", with messages recorded" : "";
    print_field("Ranks", "%d%s%s", gang->rank_count, limit,
                gang->is_debugged ? ", in the debugger" : recording);
}

static void print_tasks(const Hydra__V1__Job *job) {
    int64_t left = job->task_count - job->finished_count - job->running_count;
    print_field("Tasks",
                "%" PRId64 ": %" PRId64 " succeeded, %" PRId64 " failed, %" PRId64
                " running, %" PRId64 " %s",
                job->task_count, job->finished_count - job->failed_count, job->failed_count,
                job->running_count, left > 0 ? left : 0, job->ended_ms ? "not run" : "waiting");
}

static void print_counts(const Hydra__V1__Job *job) {
    if (job->gang) {
        print_ranks(job->gang);
    } else {
        print_tasks(job);
    }
    print_statistics(job);
    int64_t left_ms = progress_estimate(&(pace){0}, job, 0);
    if (left_ms >= 0) {
        print_field("Left", "about %s", duration_roughly(left_ms).text);
    }
    for (size_t i = 0; i < job->n_running; i++) {
        const Hydra__V1__RunningTask *task = job->running[i];
        print_field(i == 0 ? "Running" : "", "%s %" PRId64 " on %s, attempt %d, for %s%s",
                    task_noun(job), task->task_id, task->node, task->attempt,
                    duration_roughly(wall_clock_ms() - task->started_ms).text,
                    describe_acceleration(task->acceleration));
    }
}

static void print_job(const Hydra__V1__Job *job) {
    print_field("Job", "%" PRId64, job->id);
    print_field("State", "%s%s%s", job_state_name(job), job->notice[0] ? ": " : "", job->notice);
    print_field("User", "%s", job->user);
    if (job->project[0]) {
        print_field("Project", "%s", job->project);
    }
    print_spec(job->spec);
    print_date("Submitted", job->created_ms);
    print_date("Ended", job->ended_ms);
    print_counts(job);
    for (size_t i = 0; i < job->n_build_failures; i++) {
        fputs("\nThe unit did not build on ", stdout);
        print_text(stdout, job->build_failures[i]->node);
        fputs(": ", stdout);
        print_text(stdout, job->build_failures[i]->reason);
        char *log = quote_build_log(job, i);
        printf("\n%s", log);
        free(log);
    }
}

/* ---- Its failures ---- */

/* The ranks that were only ended for another's failure are left out. */
static bool print_failure(const Hydra__V1__Result *result, void *context, hydra_status *status) {
    (void)status;
    const Hydra__V1__Job *job = context;
    if (result->outcome->kind == HYDRA__V1__OUTCOME__KIND__ENDED_WITH_GANG) {
        return true;
    }
    char *failure = job->gang ? describe_rank_failure(result) : describe_failure(result);
    char *lines = quote_last_lines(result->last_error_output, SHOWN_ERROR_LINES);
    bool log_was_shown = result->outcome->kind == HYDRA__V1__OUTCOME__KIND__BUILD_FAILED;
    printf("\n%s\n%s", failure, log_was_shown ? "" : lines);
    free(lines);
    free(failure);
    return true;
}

typedef struct json_list {
    hydra_schema *schema;
    const char *separator;
} json_list;

static bool print_json_item(const Hydra__V1__Result *result, void *context, hydra_status *status) {
    json_list *list = context;
    hydra_json_options options = {.write_defaults = true};
    char *json = hydra_json_from_message(list->schema, &result->base, &options, status);
    if (!json) {
        return false;
    }
    printf("%s\n  %s", list->separator, json);
    list->separator = ",";
    free(json);
    return true;
}

/* One at a time, since there may be millions. */
static bool print_failures_as_json(job_session *session, hydra_status *status) {
    const hydra_proto_file *file = &hydra_v1_computation_proto;
    json_list list = {hydra_schema_create(&file, 1, status), ""};
    fputs("{\"results\": [", stdout);
    bool ok = list.schema && job_visit_results(session, true, print_json_item, &list, status);
    fputs(ok ? "\n]}\n" : "\n", stdout);
    hydra_schema_destroy(list.schema);
    return ok;
}

static exit_status show_job(const invocation *invocation, job_session *session,
                            const Hydra__V1__Job *job) {
    bool wants_failures = flag_given(invocation, "failed");
    hydra_status status;
    if (flag_given(invocation, "json") && !wants_failures) {
        return print_as_json(&hydra_v1_computation_proto, &job->base);
    }
    if (flag_given(invocation, "json")) {
        return print_failures_as_json(session, &status) ? EXIT_OK : report_status(&status);
    }
    print_job(job);
    if (!wants_failures && job->failed_count > 0) {
        report_note("add --failed to see each failure");
    }
    return !wants_failures || job_visit_results(session, true, print_failure, (void *)job, &status)
               ? EXIT_OK
               : report_status(&status);
}

static exit_status run_job_info(const invocation *invocation) {
    return with_job(invocation, show_job);
}

const command job_info_command = {
    .name = "job info",
    .summary = "Show a job: its state, its running tasks and what failed",
    .usage = "[ID|last] [--failed] [--json]",
    .example = "hydractl job info last --failed",
    .flags =
        (const flag[]){{"failed", 0, NULL, "each failure's entry, node, cause and last errors"},
                       JSON_FLAG,
                       {0}},
    .max_arguments = 1,
    .run = run_job_info,
};
