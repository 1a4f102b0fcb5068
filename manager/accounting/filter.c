/* Asking the site's filter about submissions, a few at a time. */
#include "manager/accounting/filter.h"

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "manager/store/people.h"

#define MOST_RUNNING 4
#define MOST_QUESTIONS 1000
#define MOST_QUESTIONS_PER_USER 100
#define ESCAPED_BYTES_PER_BYTE 4
#define LEAST_ESCAPED_SIZE 8

typedef struct question {
    TAILQ_ENTRY(question) link;
    site_filter *filter;
    const hydra_call *call;
    job_record job;
    const Hydra__V1__JobSpec *spec;
    site_program *program; /* NULL while it waits its turn */
    filter_callback *done;
    void *context;
} question;

struct site_filter {
    manager *manager;
    char *file;
    TAILQ_HEAD(, question) questions;
    int count;
    int running_count;
};

static void conclude(question *question, const hydra_status *verdict) {
    site_filter *filter = question->filter;
    TAILQ_REMOVE(&filter->questions, question, link);
    filter->count--;
    filter->running_count -= question->program != NULL;
    question->done(verdict, question->context);
    free(question);
}

static void conclude_by_program(question *question, const hydra_status *ending) {
    hydra_status verdict = *ending;
    if (ending->code == HYDRA_FAILED_PRECONDITION) {
        hydra_status_set(&verdict, HYDRA_FAILED_PRECONDITION,
                         "this site's filter rejected the job: %s", ending->message);
    } else if (ending->code != HYDRA_OK) {
        log_error("%s: %s", question->filter->file, ending->message);
        hydra_status_set(&verdict, HYDRA_FAILED_PRECONDITION,
                         "this site's filter gave no answer (%s), so the job was not accepted: "
                         "tell an administrator",
                         ending->message);
    }
    conclude(question, &verdict);
}

/* ---- Running it ---- */

static void ask_waiting(site_filter *filter);

static void on_answer(const hydra_status *ending, void *context) {
    site_filter *filter = ((question *)context)->filter;
    conclude_by_program(context, ending);
    ask_waiting(filter);
}

static char **escape_arguments(const Hydra__V1__Process *process) {
    char **arguments = allocate(process->n_arguments, sizeof *arguments);
    for (size_t i = 0; i < process->n_arguments; i++) {
        ProtobufCBinaryData word = process->arguments[i];
        size_t size = word.len * ESCAPED_BYTES_PER_BYTE + LEAST_ESCAPED_SIZE;
        arguments[i] = escape_bytes(word.data, word.len, allocate(1, size), size);
    }
    return arguments;
}

static bool run(question *question, hydra_status *status) {
    manager *manager = question->filter->manager;
    const job_record *job = &question->job;
    user_record user;
    project_record project = {0};
    if (!store_get_user(manager->store, job->owner, &user, status) ||
        (job->project != 0 && !store_get_project(manager->store, job->project, &project, status))) {
        return false;
    }
    Hydra__V1__Submission submission = HYDRA__V1__SUBMISSION__INIT;
    submission.user = user.name;
    submission.project = project.name;
    submission.is_administrator = job->is_by_administrator;
    submission.task_count = job->task_count;
    submission.cpus = job->cpus;
    submission.arguments = escape_arguments(question->spec->process);
    submission.n_arguments = question->spec->process->n_arguments;
    submission.spec = (Hydra__V1__JobSpec *)question->spec;
    char *variables[] = {format_text("HYDRA_USER=%s", user.name),
                         format_text("HYDRA_PROJECT=%s", project.name), NULL};
    site_order order = {.file = question->filter->file,
                        .variables = (const char *const *)variables,
                        .done = on_answer,
                        .context = question};
    question->program = site_run(manager, order, &submission.base, status);
    for (char **each = variables; *each; each++) {
        free(*each);
    }
    for (size_t i = 0; i < submission.n_arguments; i++) {
        free(submission.arguments[i]);
    }
    free(submission.arguments);
    return question->program != NULL;
}

static void ask_waiting(site_filter *filter) {
    for (question *each = TAILQ_FIRST(&filter->questions), *next;
         each && filter->running_count < MOST_RUNNING; each = next) {
        next = TAILQ_NEXT(each, link);
        hydra_status status;
        if (each->program) {
            continue;
        }
        if (hydra_call_is_cancelled(each->call, &status)) {
            conclude(each, &status);
        } else if (run(each, &status)) {
            filter->running_count++;
        } else {
            conclude_by_program(each, &status);
        }
    }
}

/* ---- The interface ---- */

void filter_start(manager *manager) {
    site_filter *filter = manager->filter = allocate(1, sizeof *filter);
    filter->manager = manager;
    filter->file = site_path(manager, SITE_FILTER_FILE);
    TAILQ_INIT(&filter->questions);
}

void filter_destroy(site_filter *filter) {
    if (filter) {
        free(filter->file);
        free(filter);
    }
}

bool filter_is_installed(const manager *manager) {
    return site_has_program(manager->filter->file);
}

static bool check_room(const site_filter *filter, int64_t user, hydra_status *status) {
    if (filter->manager->stopping) {
        return hydra_status_set(status, HYDRA_UNAVAILABLE, "the manager is stopping");
    }
    int users_count = 0;
    for (question *each = TAILQ_FIRST(&filter->questions); each; each = TAILQ_NEXT(each, link)) {
        users_count += each->job.owner == user;
    }
    return (filter->count < MOST_QUESTIONS && users_count < MOST_QUESTIONS_PER_USER) ||
           hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                            "%d submissions are waiting for this site's filter, %d of them yours: "
                            "try again soon",
                            filter->count, users_count);
}

void filter_ask(manager *manager, const hydra_call *call, const job_record *job,
                const Hydra__V1__JobSpec *spec, filter_callback *done, void *context) {
    site_filter *filter = manager->filter;
    hydra_status refusal;
    if (!check_room(filter, job->owner, &refusal)) {
        done(&refusal, context);
        return;
    }
    question *added = allocate(1, sizeof *added);
    *added = (question){.filter = filter,
                        .call = call,
                        .job = *job,
                        .spec = spec,
                        .done = done,
                        .context = context};
    TAILQ_INSERT_TAIL(&filter->questions, added, link);
    filter->count++;
    ask_waiting(filter);
}

void filter_end_all(manager *manager, const hydra_status *reason) {
    for (question *each = TAILQ_FIRST(&manager->filter->questions), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        site_program_abandon(each->program);
        conclude(each, reason);
    }
}
