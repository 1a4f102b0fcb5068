/* Computation.ListJobs. */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "manager/access.h"
#include "manager/services/services.h"

#define LISTING_MAX_JOBS 100
#define SHOWN_COMMAND_SIZE 80

static void summarise_command(store *store, int64_t job, char text[SHOWN_COMMAND_SIZE]) {
    /* More than can be shown, so that a long command is marked as cut. */
    char words[2 * SHOWN_COMMAND_SIZE];
    size_t used = 0;
    Hydra__V1__JobSpec *spec = store_get_job_spec(store, job, NULL);
    for (size_t i = 0; spec && i < spec->process->n_arguments && used < SHOWN_COMMAND_SIZE; i++) {
        ProtobufCBinaryData word = spec->process->arguments[i];
        size_t size = word.len < SHOWN_COMMAND_SIZE ? word.len : SHOWN_COMMAND_SIZE;
        if (i > 0) {
            words[used++] = ' ';
        }
        if (size > 0) {
            memcpy(words + used, word.data, size);
            used += size;
        }
    }
    escape_bytes(words, used, text, SHOWN_COMMAND_SIZE);
    hydra_message_free(spec);
}

void handle_list_jobs(hydra_v1_computation_list_jobs_call *call,
                      const Hydra__V1__ListJobsRequest *request, void *state) {
    manager *manager = state;
    job_filter filter = {
        .before_id = request->before_id > 0 ? request->before_id : INT64_MAX,
        .owner = access_is_administrator(manager, call->base) ? 0 : access_caller(call->base),
        .only_active = request->only_active,
    };
    Hydra__V1__Job *jobs[LISTING_MAX_JOBS];
    Hydra__V1__ListJobsResponse reply = HYDRA__V1__LIST_JOBS_RESPONSE__INIT;
    reply.jobs = jobs;
    hydra_status status;
    Hydra__V1__Job job;
    while ((reply.has_older = store_newest_job(manager->store, filter, &job, &status)) &&
           reply.n_jobs < LISTING_MAX_JOBS) {
        char command[SHOWN_COMMAND_SIZE];
        summarise_command(manager->store, job.id, command);
        job.command = command;
        jobs[reply.n_jobs++] = copy_message(&job.base);
        filter.before_id = job.id;
    }
    if (reply.has_older || status.code == HYDRA_NOT_FOUND) {
        hydra_v1_computation_list_jobs_reply(call, &reply);
    } else {
        fail_call(call->base, &status);
    }
    for (size_t i = 0; i < reply.n_jobs; i++) {
        hydra_message_free(jobs[i]);
    }
}
