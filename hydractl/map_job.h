/* A running map, as its three threads share it: input, output and signals. */
#ifndef HYDRACTL_MAP_JOB_H
#define HYDRACTL_MAP_JOB_H

#include <hydra/channel.h>
#include <stdatomic.h>

typedef struct map_job {
    hydra_channel *channel;
    int64_t id;
    int stop_event;           /* readable once the threads should stop */
    hydra_canceller *stopper; /* cancelled at the same moment */
    atomic_bool input_failed;
    atomic_bool is_interrupted;
} map_job;

/* Waits for `fd` to be readable, or `timeout_ms` unless it is -1. Returns false on a stop. */
bool map_job_wait(const map_job *job, int fd, int timeout_ms);

/* If `status` is a lost connection, waits before another try and returns true. */
bool map_job_should_retry(const map_job *job, const hydra_status *status, int *failures);

/* Says so if it fails. */
bool map_job_cancel(const map_job *job);

/* A thread's body: adds a task for each line of standard input, as they come, and seals the job. */
void *map_job_feed(void *job);

#endif
