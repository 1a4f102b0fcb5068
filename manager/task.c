/* One task: running an attempt on a node, keeping its output, and recording its result. */
#include "manager/task.h"

#include <inttypes.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "manager/placeholders.h"

#define OUTCOME_MAX_BYTES 4096

static store *store_of(const task *task) {
    return task->job->manager->store;
}

task *task_create(job *job, attempt_id last, char *entry) {
    task *task = allocate(1, sizeof *task);
    task->job = job;
    task->entry = entry;
    task->output.attempt = last;
    if (last.number > 0) {
        store_discard_output(store_of(task), &task->output);
    }
    return task;
}

void task_destroy(task *task) {
    task_output_free(&task->output);
    hydra_message_free(task->outcome);
    free(task->entry);
    free(task);
}

void task_cancel(task *task) {
    if (task->stream) {
        hydra_call_cancel(task->stream->base);
    }
}

/* ---- The end of an attempt ---- */

/* The write fails only if the manager is stopping, and the task then runs at the next start. */
static void on_recorded(const hydra_status *status, int64_t id, void *context) {
    (void)status;
    (void)id;
    task *task = context;
    job_retire(task->job, task);
}

static void record(task *task) {
    store_add_result(store_of(task), &task->output, task->outcome, task->node->name, on_recorded,
                     task);
}

static void set_failure(task *task, Hydra__V1__Outcome__Kind kind, const char *reason) {
    char text[HYDRA_STATUS_MESSAGE_SIZE];
    Hydra__V1__Outcome outcome = outcome_with_reason(kind, escape_text(reason, text, sizeof text));
    task->outcome = copy_message(&outcome.base);
}

static void abandon(task *task, const hydra_status *status) {
    job *job = task->job;
    if (!job->cancelled && !job->manager->stopping) {
        log_info("job %" PRId64 " task %" PRId64 " was lost with %s, and will run again", job->id,
                 task->output.attempt.task, task->node->name);
        /* The news may come here first, and the node must get no more tasks. */
        if (task->node->session == task->session) {
            node_detach(task->node, status->message);
        }
    }
    store_discard_output(store_of(task), &task->output);
    job_requeue(job, task);
}

static void end_attempt(task *task, const hydra_status *status) {
    task->node->busy_cpus--;
    jobs_dispatch_soon(task->job->manager);
    bool was_lost = status->code == HYDRA_UNAVAILABLE || status->code == HYDRA_CANCELLED;
    if (task->job->cancelled || (was_lost && !task->outcome)) {
        abandon(task, status);
        return;
    }
    if (!task->outcome) {
        set_failure(task, HYDRA__V1__OUTCOME__KIND__UNKNOWN,
                    status->code == HYDRA_OK ? "the node sent no outcome" : status->message);
    }
    record(task);
}

static void on_done(hydra_v1_node_execution_run_stream *stream, const hydra_status *status,
                    void *context) {
    task *task = context;
    task->stream = NULL;
    hydra_call_destroy(stream->base);
    end_attempt(task, status);
}

static void on_progress(hydra_v1_node_execution_run_stream *stream,
                        const Hydra__V1__Progress *progress, void *context) {
    task *task = context;
    store *store = store_of(task);
    if (task->outcome) {
        return;
    }
    hydra_status status;
    if (!store_append_output(store, &task->output, STANDARD_OUTPUT, progress->output, &status) ||
        !store_append_output(store, &task->output, STANDARD_ERROR, progress->error_output,
                             &status)) {
        hydra_status_set(&status, status.code, "the manager could not keep its output: %s",
                         status.message);
        log_error("job %" PRId64 " task %" PRId64 ": %s", task->job->id, task->output.attempt.task,
                  status.message);
        store_discard_output(store, &task->output);
        set_failure(task, HYDRA__V1__OUTCOME__KIND__UNKNOWN, status.message);
        hydra_call_cancel(stream->base);
    } else if (progress->outcome &&
               hydra__v1__outcome__get_packed_size(progress->outcome) <= OUTCOME_MAX_BYTES) {
        task->outcome = copy_message(&progress->outcome->base);
    }
}

/* ---- The start of an attempt ---- */

/* Later pairs win, so the job's own can change the thread count but not the task's identity. */
static word_list make_environment(const task *task) {
    const Hydra__V1__Process *given = task->job->spec->process;
    attempt_id attempt = task->output.attempt;
    word_list list = {0};
    word_list_take(&list, copy_text("OMP_NUM_THREADS=1"));
    for (size_t i = 0; i < given->n_environment; i++) {
        word_list_take(&list, copy_bytes(given->environment[i].data, given->environment[i].len));
    }
    word_list_take(&list, format_text("HYDRA_JOB_ID=%" PRId64, attempt.job));
    word_list_take(&list, format_text("HYDRA_TASK_ID=%" PRId64, attempt.task));
    word_list_take(&list, format_text("HYDRA_ATTEMPT=%d", attempt.number));
    word_list_take(&list, format_text("HYDRA_ENTRY=%s", task->entry));
    word_list_take(&list, copy_text("HYDRA_UNIT="));
    return list;
}

static bool call_node(task *task, const word_list *arguments, const word_list *environment,
                      hydra_status *status) {
    static const hydra_v1_node_execution_run_callbacks callbacks = {.message = on_progress,
                                                                    .done = on_done};
    Hydra__V1__Process process = *task->job->spec->process;
    process.arguments = arguments->words;
    process.n_arguments = arguments->count;
    process.environment = environment->words;
    process.n_environment = environment->count;
    if (!process_check(&process, status)) {
        return false;
    }
    if (!task->node->channel) {
        return hydra_status_set(status, HYDRA_UNAVAILABLE, "it is down");
    }
    Hydra__V1__RunRequest request = HYDRA__V1__RUN_REQUEST__INIT;
    request.process = &process;
    task->stream = hydra_v1_node_execution_run_async(task->node->channel, &request, NULL,
                                                     &callbacks, task, status);
    return task->stream != NULL;
}

void task_start(task *task, node *node) {
    task->node = node;
    task->session = node->session;
    task->output.attempt.number++;
    node->busy_cpus++;
    store_note_attempt(store_of(task), task->output.attempt);

    word_list arguments = {0};
    word_list environment = make_environment(task);
    hydra_status status;
    bool started = placeholders_expand(task->job->spec, task->entry, task->output.attempt.task,
                                       &arguments, &status) &&
                   call_node(task, &arguments, &environment, &status);
    word_list_free(&arguments);
    word_list_free(&environment);
    if (!started) {
        if (status.code == HYDRA_INVALID_ARGUMENT) {
            set_failure(task, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, status.message);
        }
        end_attempt(task, &status);
    }
}
