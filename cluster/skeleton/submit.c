/* A run's job: sending its files, submitting it, and ending it. */
#include <hydra/archive.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/skeleton/private.h"

/* The run has its own count for each item, and a worker that loses its node is not at fault. */
#define MAX_NODE_LOSSES 100

typedef struct supplies {
    hydra_digest unit;
    hydra_digest inputs;
} supplies;

static size_t count_words(const char *const *words) {
    size_t count = 0;
    while (words && words[count]) {
        count++;
    }
    return count;
}

/* The array is for free(), and borrows the words. NULL when out of memory. */
static ProtobufCBinaryData *words_as_bytes(const char *const *words, size_t *count) {
    *count = count_words(words);
    ProtobufCBinaryData *list = calloc(*count + 1, sizeof *list);
    for (size_t i = 0; list && i < *count; i++) {
        list[i] = (ProtobufCBinaryData){.data = (uint8_t *)words[i], .len = strlen(words[i])};
    }
    return list;
}

static bool add_inputs(hydra_uploader *uploader, const char *const *paths, hydra_digest *digest,
                       hydra_status *status) {
    size_t count = count_words(paths);
    if (count == 0) {
        return true;
    }
    hydra_input *inputs = calloc(count, sizeof *inputs);
    if (!inputs) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
    for (size_t i = 0; i < count; i++) {
        inputs[i].path = paths[i];
    }
    bool ok = hydra_uploader_add_inputs(uploader, inputs, count, digest, status);
    free(inputs);
    return ok;
}

static bool upload(hydra_channel *manager, const hydra_run_options *options, supplies *supplies,
                   hydra_status *status) {
    hydra_uploader *uploader = hydra_uploader_create(manager, status);
    bool ok = uploader &&
              (!options->unit ||
               hydra_uploader_add_unit(uploader, options->unit, &supplies->unit, status)) &&
              add_inputs(uploader, options->inputs, &supplies->inputs, status) &&
              hydra_uploader_flush(uploader, status);
    hydra_uploader_destroy(uploader);
    return ok;
}

static bool submit_job(hydra_run *run, Hydra__V1__Process *process, supplies *supplies,
                       hydra_status *status) {
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    spec.process = process;
    spec.verbatim = true;
    spec.name = (char *)(run->options.name ? run->options.name : "");
    spec.project = (char *)(run->options.project ? run->options.project : "");
    spec.max_node_losses = MAX_NODE_LOSSES;
    spec.client_timeout_ms = run->options.client_timeout_ms;
    spec.requirements = (Hydra__V1__Requirements *)run->options.requirements;
    spec.policy = (Hydra__V1__Policy *)run->options.policy;
    spec.local_fallback = run->options.local_fallback;
    spec.unit = supplies->unit.text;
    spec.inputs = (char *[]){supplies->inputs.text};
    spec.n_inputs = supplies->inputs.text[0] ? 1 : 0;

    Hydra__V1__SubmitJobRequest request = HYDRA__V1__SUBMIT_JOB_REQUEST__INIT;
    request.spec = &spec;
    hydra_call_options options = {.timeout_ms = MANAGER_CALL_TIMEOUT_MS};
    Hydra__V1__Job *job = hydra_v1_computation_submit_job(run->channel, &request, &options, status);
    run->job = job ? job->id : 0;
    hydra_message_free(job);
    return run->job != 0;
}

bool hy_run_submit(hydra_run *run, hydra_status *status) {
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    process.arguments = words_as_bytes(run->options.command, &process.n_arguments);
    process.environment = words_as_bytes(run->options.environment, &process.n_environment);
    supplies supplies = {0};
    bool ok = process.arguments && process.environment
                  ? upload(run->channel, &run->options, &supplies, status) &&
                        submit_job(run, &process, &supplies, status)
                  : hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    free(process.arguments);
    free(process.environment);
    return ok;
}

static Hydra__V1__Job *cancel_job(const hydra_run *run, hydra_status *status) {
    Hydra__V1__CancelJobRequest request = HYDRA__V1__CANCEL_JOB_REQUEST__INIT;
    request.job_id = run->job;
    hydra_call_options options = {.timeout_ms = MANAGER_CALL_TIMEOUT_MS};
    return hydra_v1_computation_cancel_job(run->channel, &request, &options, status);
}

/* It adds no tasks, so it holds however many of those that were asked for have arrived. */
static Hydra__V1__Job *seal_job(const hydra_run *run, hydra_status *status) {
    Hydra__V1__AddTasksRequest request = HYDRA__V1__ADD_TASKS_REQUEST__INIT;
    request.job_id = run->job;
    request.first_task = 1;
    request.seal = true;
    hydra_call_options options = {.timeout_ms = MANAGER_CALL_TIMEOUT_MS, .wait_for_ready = true};
    return hydra_v1_computation_add_tasks(run->channel, &request, &options, status);
}

void hy_run_end_job(hydra_run *run, bool has_failed) {
    hydra_status status;
    Hydra__V1__Job *job = has_failed ? cancel_job(run, &status) : seal_job(run, &status);
    if (!job) {
        hy_run_log(run, HYDRA_LOG_WARNING, "cannot end the job, so the manager will cancel it: %s",
                   status.message);
    }
    hydra_message_free(job);
}
