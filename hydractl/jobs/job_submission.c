/* Turning a plan into a job on the manager, and then into its tasks. */
#include "hydractl/jobs/job_submission.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/sandbox.h"
#include "cluster/secret.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/jobs/console.h"
#include "hydractl/jobs/job_guard.h"
#include "hydractl/jobs/job_upload.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"

#define BATCH_BYTES (2 * 1024 * 1024)
#define BATCH_COLUMNS 100000

/* Packing each task's input files is slow, and the first tasks need not wait for the last. */
#define BATCH_PACKING_MS 200

/* ---- The job ---- */

static bool reach_manager(const job_session *session, hydra_status *status) {
    Hydra__V1__GetStatusRequest request = HYDRA__V1__GET_STATUS_REQUEST__INIT;
    Hydra__V1__ClusterStatus *reply =
        hydra_v1_monitoring_get_status(session->channel, &request, &prompt_call, status);
    bool ok = reply != NULL;
    hydra_message_free(reply);
    return ok;
}

static bool resolve_last(const job_session *session, Hydra__V1__JobSpec *spec,
                         hydra_status *status) {
    for (size_t i = 0; i < spec->n_after; i++) {
        if (spec->after[i] == 0) {
            Hydra__V1__Job *last = job_session_get(session, 0, status);
            if (!last) {
                return false;
            }
            spec->after[i] = last->id;
            hydra_message_free(last);
        }
    }
    return true;
}

static void warn_of_unlisted_directory(const job_session *session, const job_plan *plan) {
    if (!job_plan_runs_in_place(plan)) {
        return;
    }
    Hydra__V1__GetSettingsRequest request = HYDRA__V1__GET_SETTINGS_REQUEST__INIT;
    Hydra__V1__Settings *settings =
        hydra_v1_computation_get_settings(session->channel, &request, &prompt_call, NULL);
    ProtobufCBinaryData given = plan->spec.process->directory;
    char *directory = copy_bytes(given.data, given.len);
    if (settings && settings->sandbox && !sandbox_holds(settings->sandbox, directory)) {
        report_note("warning: the tasks run in a sandbox, which does not have this directory; add "
                    "--unit or --input for files, or see \"hydractl sandbox\"");
    }
    free(directory);
    hydra_message_free(settings);
}

static bool send_spec(job_session *session, Hydra__V1__JobSpec *spec, hydra_status *status) {
    char request_id[RANDOM_ID_SIZE];
    if (!hy_random_id(request_id, status)) {
        return false;
    }
    Hydra__V1__SubmitJobRequest request = HYDRA__V1__SUBMIT_JOB_REQUEST__INIT;
    request.request_id = request_id;
    request.spec = spec;
    int failures = 0;
    do {
        job_guard_hold();
        Hydra__V1__Job *job =
            hydra_v1_computation_submit_job(session->channel, &request, &prompt_call, status);
        session->id = job ? job->id : 0;
        session->is_sandboxed = job && job->is_sandboxed;
        job_guard_release();
        hydra_message_free(job);
    } while (job_session_should_retry(session, status, &failures));
    return session->id != 0;
}

bool job_submit(job_session *session, job_plan *plan, hydra_status *status) {
    hydra_digest unit = {""};
    hydra_digest inputs = {""};
    Hydra__V1__JobSpec spec = plan->spec;
    spec.unit = unit.text;
    spec.inputs = (char *[]){inputs.text};
    spec.n_inputs = plan->shared_inputs.count > 0 ? 1 : 0;
    job_sender sender = {.session = session};
    bool ok = reach_manager(session, status) && resolve_last(session, &spec, status) &&
              (!plan->unit || job_sender_add_unit(&sender, plan->unit, &unit, status)) &&
              (spec.n_inputs == 0 ||
               job_sender_add_inputs(&sender, &plan->shared_inputs, &inputs, status)) &&
              job_sender_flush(&sender, status) && send_spec(session, &spec, status);
    job_sender_free(&sender);
    if (ok && session->is_sandboxed) {
        warn_of_unlisted_directory(session, plan);
    }
    return ok;
}

/* ---- Its tasks ---- */

typedef struct new_task {
    entry entry;
    hydra_digest digest;
    char *inputs[1];
    Hydra__V1__EntryDetails details;
} new_task;

typedef struct feeder {
    job_plan *plan;
    job_sender sender;
    size_t range; /* of an array: the one that has the next index, and its place there */
    int64_t offset;
    bool has_warned_of_path;

    int64_t sent_count;
    size_t count;
    size_t size_bytes;
    int64_t started_ms;
    new_task tasks[BATCH_MAX_ENTRIES];
    ProtobufCBinaryData entries[BATCH_MAX_ENTRIES];
    Hydra__V1__EntryDetails *details[BATCH_MAX_ENTRIES];
} feeder;

static entry_step next_index(feeder *feeder, entry *entry) {
    const Hydra__V1__JobSpec *spec = &feeder->plan->spec;
    if (feeder->range == spec->n_array) {
        return ENTRY_END;
    }
    const Hydra__V1__IndexRange *range = spec->array[feeder->range];
    int64_t index = range->first + feeder->offset;
    *entry = (struct entry){.text = format_text("%" PRId64, index)};
    feeder->range += index == range->last;
    feeder->offset = index == range->last ? 0 : feeder->offset + range->step;
    return ENTRY_TAKEN;
}

/* Such a file arrives under its last name, but {} in the command stays the whole path. */
static void warn_of_outside_path(feeder *feeder, const word_list *paths, const char *entry) {
    const Hydra__V1__Process *process = feeder->plan->spec.process;
    if (feeder->has_warned_of_path || (entry[0] != '/' && !strstr(entry, "../"))) {
        return;
    }
    feeder->has_warned_of_path = true;
    bool is_sent = false;
    for (size_t i = 0; i < paths->count; i++) {
        is_sent |= !strcmp((const char *)paths->words[i].data, entry);
    }
    for (size_t i = 0; is_sent && i < process->n_arguments; i++) {
        is_sent = !memmem(process->arguments[i].data, process->arguments[i].len, "{/}", 3);
    }
    if (is_sent) {
        console_note("warning: %s arrives in its task's directory as %s, so write {/} for it in "
                     "the command",
                     entry, basename(entry));
    }
}

static bool pack_inputs(feeder *feeder, new_task *task, int64_t number, hydra_status *status) {
    const job_plan *plan = feeder->plan;
    const word_list *columns = &task->entry.columns;
    task_values values = {task->entry.text, number, columns->words, columns->count};
    word_list paths = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->own_inputs.count; i++) {
        ok = placeholders_expand_path(&plan->spec, &values, plan->own_inputs.words[i], &paths,
                                      status);
    }
    warn_of_outside_path(feeder, &paths, task->entry.text);
    ok = ok && job_sender_add_inputs(&feeder->sender, &paths, &task->digest, status);
    word_list_free(&paths);
    task->inputs[0] = task->digest.text;
    task->details.inputs = task->inputs;
    task->details.n_inputs = 1;
    return ok;
}

static bool complete_task(feeder *feeder, new_task *task, hydra_status *status) {
    int64_t number = feeder->sent_count + (int64_t)feeder->count + 1;
    if (number > JOB_MAX_TASKS) {
        return hydra_status_set(status, HYDRA_OUT_OF_RANGE, "a job has at most %d tasks",
                                JOB_MAX_TASKS);
    }
    hydra__v1__entry_details__init(&task->details);
    task->details.columns = task->entry.columns.words;
    task->details.n_columns = task->entry.columns.count;
    return feeder->plan->own_inputs.count == 0 || pack_inputs(feeder, task, number, status);
}

static entry_step take_task(feeder *feeder, hydra_status *status) {
    job_plan *plan = feeder->plan;
    new_task *task = &feeder->tasks[feeder->count];
    entry_step step = plan->reads_entries ? entry_reader_next(&plan->reader, &task->entry, status)
                                          : next_index(feeder, &task->entry);
    if (step != ENTRY_TAKEN) {
        return step;
    }
    if (!complete_task(feeder, task, status)) {
        if (plan->reads_entries) {
            entry_reader_locate(&plan->reader, status);
        }
        entry_free(&task->entry);
        return ENTRY_FAULT;
    }
    feeder->entries[feeder->count] = text_as_bytes(task->entry.text);
    feeder->details[feeder->count] = &task->details;
    feeder->size_bytes += feeder->entries[feeder->count++].len;
    return ENTRY_TAKEN;
}

static bool batch_is_full(const feeder *feeder) {
    const job_plan *plan = feeder->plan;
    return feeder->count == BATCH_MAX_ENTRIES || feeder->size_bytes >= BATCH_BYTES ||
           feeder->count * plan->reader.column_count >= BATCH_COLUMNS ||
           (plan->own_inputs.count > 0 && monotonic_ms() - feeder->started_ms >= BATCH_PACKING_MS);
}

static void empty_batch(feeder *feeder) {
    while (feeder->count > 0) {
        entry_free(&feeder->tasks[--feeder->count].entry);
    }
    feeder->size_bytes = 0;
    feeder->started_ms = monotonic_ms();
}

static bool send_batch(feeder *feeder, bool seals, hydra_status *status) {
    job_session *session = feeder->sender.session;
    const job_plan *plan = feeder->plan;
    Hydra__V1__AddTasksRequest request = HYDRA__V1__ADD_TASKS_REQUEST__INIT;
    request.job_id = session->id;
    request.first_task = feeder->sent_count + 1;
    request.seal = seals;
    request.entries = feeder->entries;
    request.n_entries = feeder->count;
    request.details = feeder->details;
    request.n_details = plan->spec.has_columns || plan->own_inputs.count > 0 ? feeder->count : 0;
    if (!job_sender_flush(&feeder->sender, status)) {
        return false;
    }
    hydra_call_options options = {.canceller = session->stopper};
    int failures = 0;
    do {
        hydra_message_free(
            hydra_v1_computation_add_tasks(session->channel, &request, &options, status));
    } while (job_sender_should_retry(&feeder->sender, status, &failures));
    feeder->sent_count += (int64_t)feeder->count;
    empty_batch(feeder);
    return status->code == HYDRA_OK;
}

static bool read_more(feeder *feeder, hydra_status *status) {
    entry_reader *reader = &feeder->plan->reader;
    if (!job_session_wait(feeder->sender.session, reader->fd, -1)) {
        return hydra_status_set(status, HYDRA_CANCELLED, "the job has ended");
    }
    entry_reader_fill(reader);
    feeder->started_ms = monotonic_ms();
    return true;
}

static feed_result feed(feeder *feeder, hydra_status *status) {
    bool is_eager = !feeder->plan->spec.waits_for_seal;
    for (bool ok = true; ok;) {
        hydra_status fault;
        entry_step step = take_task(feeder, &fault);
        if (step == ENTRY_END) {
            return send_batch(feeder, true, status) ? FEED_DONE : FEED_FAILED;
        }
        if (step == ENTRY_FAULT) {
            if (is_eager && !send_batch(feeder, true, status)) {
                return FEED_FAILED;
            }
            *status = fault;
            return FEED_BAD_ENTRY;
        }
        if (step == ENTRY_TAKEN) {
            ok = !batch_is_full(feeder) || send_batch(feeder, false, status);
        } else {
            ok = (!is_eager || feeder->count == 0 || send_batch(feeder, false, status)) &&
                 read_more(feeder, status);
        }
    }
    return FEED_FAILED;
}

feed_result job_feed(job_session *session, job_plan *plan, hydra_status *status) {
    feeder *feeder = allocate(1, sizeof *feeder);
    feeder->plan = plan;
    feeder->sender = (job_sender){.session = session, .waits_for_room = !plan->spec.waits_for_seal};
    feeder->started_ms = monotonic_ms();
    feed_result result = feed(feeder, status);
    if (result == FEED_DONE && feeder->sent_count == 0 && plan->spec.waits_for_seal) {
        report_note("%s has no entries, so the job has no tasks", plan->reader.name);
    }
    empty_batch(feeder);
    job_sender_free(&feeder->sender);
    free(feeder);
    return result;
}
