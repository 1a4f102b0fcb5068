/* What a map's threads share, and the thread that turns its input into tasks. */
#include "hydractl/map_job.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/computation.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"

/* Room for the longest entry, and as much again to read. */
#define INPUT_BUFFER_BYTES (2 * ENTRY_MAX_BYTES)

bool map_job_wait(const map_job *job, int fd, int timeout_ms) {
    struct pollfd sources[] = {{job->stop_event, POLLIN, 0}, {fd, POLLIN, 0}};
    while (poll(sources, COUNT_OF(sources), timeout_ms) < 0 && errno == EINTR) {
    }
    return !sources[0].revents;
}

bool map_job_should_retry(const map_job *job, const hydra_status *status, int *failures) {
    return status->code == HYDRA_UNAVAILABLE && map_job_wait(job, -1, (int)backoff_ms(failures));
}

bool map_job_cancel(const map_job *job) {
    hydra_status status;
    Hydra__V1__CancelJobRequest request = HYDRA__V1__CANCEL_JOB_REQUEST__INIT;
    request.job_id = job->id;
    Hydra__V1__Job *reply =
        hydra_v1_computation_cancel_job(job->channel, &request, &prompt_call, &status);
    bool ok = reply != NULL;
    if (!ok) {
        report_note("job %" PRId64 " may carry on until you run \"hydractl job cancel %" PRId64
                    "\": %s",
                    job->id, job->id, status.message);
    }
    hydra_message_free(reply);
    return ok;
}

/* ---- The input ---- */

typedef struct feeder {
    map_job *job;
    Hydra__V1__AddTasksRequest batch; /* its entries point into the buffer */
    ProtobufCBinaryData entries[BATCH_MAX_ENTRIES];
    uint8_t buffer[INPUT_BUFFER_BYTES];
    size_t start; /* of the first line that is not yet in a batch */
    size_t end;
    bool at_end;
} feeder;

/* The tasks before the fault still run, and their output is printed. */
static void give_up_input(feeder *feeder, const char *cause) {
    report_note("line %" PRId64 " of the input: %s; it and the lines after it will not run",
                feeder->batch.first_task + (int64_t)feeder->batch.n_entries, cause);
    feeder->job->input_failed = true;
    feeder->batch.seal = true;
}

/* Returns false on a stop. */
static bool read_more(feeder *feeder) {
    feeder->end -= feeder->start;
    memmove(feeder->buffer, feeder->buffer + feeder->start, feeder->end);
    feeder->start = 0;
    if (!map_job_wait(feeder->job, STDIN_FILENO, -1)) {
        return false;
    }
    ssize_t size =
        read(STDIN_FILENO, feeder->buffer + feeder->end, sizeof feeder->buffer - feeder->end);
    if (size < 0 && errno != EINTR && errno != EAGAIN) {
        give_up_input(feeder, strerror(errno));
    }
    feeder->end += size > 0 ? (size_t)size : 0;
    feeder->at_end = size == 0;
    return true;
}

/* Moves one whole line to the batch, if there is one, and returns whether it did. */
static bool take_line(feeder *feeder) {
    Hydra__V1__AddTasksRequest *batch = &feeder->batch;
    ProtobufCBinaryData line = {feeder->end - feeder->start, feeder->buffer + feeder->start};
    const uint8_t *newline = memchr(line.data, '\n', line.len);
    line.len = newline ? (size_t)(newline - line.data) : line.len;
    bool is_whole = newline || (feeder->at_end && line.len > 0);
    if (line.len > ENTRY_MAX_BYTES) {
        give_up_input(feeder, "it is longer than 100 KiB");
    } else if (bytes_hold_nul(line)) {
        give_up_input(feeder, "it holds a NUL, which no program can be given");
    } else if (!is_whole) {
        batch->seal = feeder->at_end;
    } else if (batch->first_task + (int64_t)batch->n_entries > JOB_MAX_TASKS) {
        give_up_input(feeder, "a job has at most 10,000,000 tasks");
    } else {
        batch->entries[batch->n_entries++] = line;
        feeder->start += line.len + (newline != NULL);
        return true;
    }
    return false;
}

/* Returns false if the job will take no more. */
static bool send_batch(feeder *feeder) {
    map_job *job = feeder->job;
    hydra_call_options options = {.canceller = job->stopper};
    hydra_status status;
    Hydra__V1__Job *reply;
    int failures = 0;
    do {
        reply = hydra_v1_computation_add_tasks(job->channel, &feeder->batch, &options, &status);
    } while (!reply && map_job_should_retry(job, &status, &failures));
    hydra_message_free(reply);
    if (status.code != HYDRA_OK && status.code != HYDRA_ABORTED && map_job_wait(job, -1, 0)) {
        report_note("cannot add tasks: %s", status.message);
        job->input_failed = true;
        if (!map_job_cancel(job)) {
            hydra_canceller_cancel(job->stopper);
        }
    }
    feeder->batch.first_task += (int64_t)feeder->batch.n_entries;
    feeder->batch.n_entries = 0;
    return status.code == HYDRA_OK;
}

void *map_job_feed(void *job) {
    feeder *feeder = allocate(1, sizeof *feeder);
    feeder->job = job;
    Hydra__V1__AddTasksRequest *batch = &feeder->batch;
    hydra__v1__add_tasks_request__init(batch);
    batch->job_id = feeder->job->id;
    batch->first_task = 1;
    batch->entries = feeder->entries;
    for (bool more = true; more;) {
        while (!batch->seal && batch->n_entries < BATCH_MAX_ENTRIES && take_line(feeder)) {
        }
        more = batch->n_entries > 0 || batch->seal ? send_batch(feeder) && !batch->seal
                                                   : read_more(feeder);
    }
    free(feeder);
    return NULL;
}
