/* Putting a driver's commands and readings into text that a test can compare. */
#ifndef HYDRA_TESTS_DRIVERS_REPLIES_H
#define HYDRA_TESTS_DRIVERS_REPLIES_H

#include <stdio.h>

#include "manager/batch/drivers/driver.h"
#include "tests/cluster/support.h"

#define TEXT_SIZE 4096

#define EXTRA(...)                                                                                 \
    .extra_arguments = (char *[]){__VA_ARGS__},                                                    \
    .extra_argument_count = sizeof((char *[]){__VA_ARGS__}) / sizeof(char *)

/* Frees the command. Each result below lasts until its function is called again. */
static inline const char *words_of(batch_command command) {
    static char text[TEXT_SIZE];
    size_t length = 0;
    text[0] = '\0';
    for (size_t i = 0; i < command.argc && length < sizeof text; i++) {
        length += (size_t)snprintf(text + length, sizeof text - length, "%s ", command.argv[i]);
    }
    batch_command_free(&command);
    return text;
}

/* "" if there is none. */
static inline const char *id_in(const char *system, const char *output) {
    static char id[BATCH_ID_SIZE];
    batch_read_id(batch_driver_find(system), &(batch_reply){.output = output}, id, NULL);
    return id;
}

/* A line of "ID NAME STATE REASON" for each job, or "refused". */
static inline const char *jobs_in(const char *system, const char *output) {
    static const char *const states[] = {"queued", "running", "stuck"};
    static char text[TEXT_SIZE];
    batch_jobs jobs;
    if (!batch_read_jobs(batch_driver_find(system), &(batch_reply){.output = output}, &jobs,
                         NULL)) {
        return "refused";
    }
    size_t length = 0;
    text[0] = '\0';
    for (size_t i = 0; i < jobs.count && length < sizeof text; i++) {
        const batch_job *job = &jobs.items[i];
        length += (size_t)snprintf(text + length, sizeof text - length, "%s %s %s %s\n", job->id,
                                   job->name, states[job->state], job->reason);
    }
    free(jobs.items);
    return text;
}

static inline uint64_t idle_in(const char *system, batch_request request, const char *output) {
    uint64_t cpus = 0;
    assert_true(batch_read_idle(batch_driver_find(system), &request,
                                &(batch_reply){.output = output}, &cpus, NULL));
    return cpus;
}

#endif
