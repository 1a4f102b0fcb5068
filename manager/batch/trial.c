/* Pools.TryPool: showing what a pool would submit, and asking whether that would be accepted. */
#include "manager/batch/trial.h"

#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "manager/addresses.h"
#include "manager/batch/private.h"

#define STAND_IN_TOKEN "(the allocation's token)"
#define MOST_TRIALS 8

typedef struct trial {
    LIST_ENTRY(trial) link;
    hydra_v1_pools_try_pool_call *call;
    batch_command submission;
    bool asks_about_job; /* or else only whether the system can be reached */
    bool is_manager_local;
    site_program *program;
} trial;

static void destroy(trial *trial) {
    LIST_REMOVE(trial, link);
    batch_command_free(&trial->submission);
    free(trial);
}

static void on_answer(const site_answer *answer, void *context) {
    trial *trial = context;
    batch_reply reply = reply_of(answer);
    hydra_status status = {HYDRA_OK, ""};
    Hydra__V1__PoolTrial result = HYDRA__V1__POOL_TRIAL__INIT;
    if (!batch_read_success(&reply, &status)) {
        result.verdict = HYDRA__V1__POOL_TRIAL__VERDICT__REFUSED;
    } else if (trial->asks_about_job) {
        result.verdict = HYDRA__V1__POOL_TRIAL__VERDICT__ACCEPTED;
        const char *said = answer->errors[0] ? answer->errors : answer->output;
        escape_bytes(said, strcspn(said, "\n"), status.message, sizeof status.message);
    }
    char message[POOL_MESSAGE_SIZE];
    result.message = escape_text(status.message, message, sizeof message);
    result.is_manager_local = trial->is_manager_local;
    result.command = quote_words(trial->submission.argv, trial->submission.argc);
    result.script = trial->submission.input ? trial->submission.input : "";
    hydra_v1_pools_try_pool_reply(trial->call, &result);
    free(result.command);
    destroy(trial);
}

static int count_trials(const pools *pools) {
    int count = 0;
    for (const trial *each = LIST_FIRST(&pools->trials); each; each = LIST_NEXT(each, link)) {
        count++;
    }
    return count;
}

void trial_start(manager *manager, hydra_v1_pools_try_pool_call *call,
                 const Hydra__V1__PoolSettings *settings) {
    if (manager->stopping || count_trials(manager->pools) == MOST_TRIALS) {
        hydra_call_fail(call->base, HYDRA_UNAVAILABLE,
                        "the manager is stopping, or has its limit of %d dry runs: try again",
                        MOST_TRIALS);
        return;
    }
    int64_t id = manager->pools->last_allocation + 1;
    trial *trial = allocate(1, sizeof *trial);
    trial->call = call;
    trial->is_manager_local =
        !settings->manager_address[0] && address_is_local(hydra_server_address(manager->server));
    trial->submission = make_submission(manager, settings, id, STAND_IN_TOKEN, batch_submit);
    LIST_INSERT_HEAD(&manager->pools->trials, trial, link);

    batch_command question =
        make_submission(manager, settings, id, STAND_IN_TOKEN, batch_try_submit);
    trial->asks_about_job = question.argc > 0;
    if (!trial->asks_about_job) {
        batch_request request = request_of(settings);
        batch_command_free(&question);
        question = batch_list(batch_driver_find(settings->system), &request);
    }
    hydra_status status;
    trial->program = start_command(manager, settings, question, on_answer, trial, &status);
    if (!trial->program) {
        on_answer(&(site_answer){.exit_status = -1, .output = "", .errors = status.message}, trial);
    }
}

void trials_end_all(manager *manager) {
    for (trial *each = LIST_FIRST(&manager->pools->trials), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        site_program_abandon(each->program);
        hydra_call_fail(each->call->base, HYDRA_UNAVAILABLE, "the manager is stopping");
        destroy(each);
    }
}
