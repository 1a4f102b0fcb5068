/* Running a site's filter, hook or batch command beside the loop, which never waits for it. */
#ifndef HYDRA_MANAGER_SITE_PROGRAM_H
#define HYDRA_MANAGER_SITE_PROGRAM_H

#include <event2/event.h>
#include <hydra/status.h>

typedef struct site_program site_program;

typedef struct site_answer {
    int exit_status; /* -1 if it was killed or printed too much, which `errors` then says */
    const char *output;
    const char *errors; /* their start */
} site_answer;

typedef void site_answer_callback(const site_answer *answer, void *context);

typedef struct site_order {
    const char *file;             /* looked up on PATH if it has no slash */
    char *const *arguments;       /* from its own name to NULL; or NULL for none */
    const char *input;            /* all of its standard input */
    const char *const *variables; /* NAME=VALUE, over the manager's own; NULL ends them */
    int64_t time_limit_ms;

    /*
     * Runs once it and its process group have ended, after which it is no longer the caller's. The
     * verdict is HYDRA_OK for exit status 0; HYDRA_FAILED_PRECONDITION for another, with the start
     * of what it printed; or HYDRA_ABORTED if it was killed or ran out of time.
     */
    void (*done)(const hydra_status *verdict, void *context);

    /* Or else this runs, with what it printed. */
    site_answer_callback *answered;
    size_t most_output_bytes;

    void *context;
} site_order;

/* If it returns NULL, no callback runs. */
site_program *site_program_start(struct event_base *base, const site_order *order,
                                 hydra_status *status);

/* Kills it, with no callback. Accepts NULL. */
void site_program_abandon(site_program *program);

#endif
