/*
 * How to talk to a batch system. A driver makes commands and reads what they print; it does no I/O.
 * The commands need no file of the manager's, so they may run on another machine.
 */
#ifndef HYDRA_BATCH_DRIVER_H
#define HYDRA_BATCH_DRIVER_H

#include <hydra/status.h>
#include <stddef.h>
#include <stdint.h>

/* These count the NUL. */
#define BATCH_ID_SIZE 128
#define BATCH_NAME_SIZE 64
#define BATCH_REASON_SIZE 256

typedef struct batch_driver batch_driver;

/* One job on one machine. A zero leaves the amount to the batch system. */
typedef struct batch_request {
    const char *name; /* unique: a letter, then letters, digits and '-' */
    uint32_t cpus;
    uint32_t gpus;
    uint64_t memory_bytes;
    uint64_t time_limit_seconds;
    char *const *extra_arguments; /* the user's, which override the driver's */
    size_t extra_argument_count;
    /*
     * For /bin/sh, without a "#!" line. It travels on standard input, so it may hold a secret.
     * SIGTERM may reach only its own process, which should `exec` or pass the signal on. Its output
     * is discarded. It can read these numbers, in which 0 means that no amount is known:
     *   $granted_cpus, $granted_gpus, $granted_memory_mib, and $granted_seconds from now.
     */
    const char *script;
} batch_request;

/* Any word may hold spaces and quotes, so quote each for a prefix that runs a shell, such as ssh.
 */
typedef struct batch_command {
    char **argv; /* ends with NULL */
    size_t argc;
    char *input; /* NULL for none. Never show or log it: it holds the script */
} batch_command;

/* How a command ended. */
typedef struct batch_reply {
    int exit_status; /* anything but 0 if it was killed, or its output was cut short */
    const char *output;
    const char *errors;
} batch_reply;

/* A job that is not listed is gone. */
typedef enum batch_state {
    BATCH_QUEUED,
    BATCH_RUNNING, /* or starting, suspended, or on its way out */
    BATCH_STUCK,   /* held, in error or never able to start: it stays until it is cancelled */
} batch_state;

typedef struct batch_job {
    char id[BATCH_ID_SIZE];
    char name[BATCH_NAME_SIZE];
    batch_state state;
    char reason[BATCH_REASON_SIZE]; /* the scheduler's own, made printable; may be empty */
} batch_job;

typedef struct batch_jobs {
    batch_job *items; /* for free() */
    size_t count;
} batch_jobs;

/* "slurm", "sge", "condor" or "pbs". Returns NULL for any other. */
const batch_driver *batch_driver_find(const char *name);

/* Each of the commands below is freed with this, which also wipes the input. */
void batch_command_free(batch_command *command);

/*
 * The readers fail with the scheduler's own message if the command did, and fail on output that
 * they do not understand. After a failure nothing is known: a submitted job may exist.
 */
bool batch_read_success(const batch_reply *reply, hydra_status *status);

batch_command batch_submit(const batch_driver *driver, const batch_request *request);
bool batch_read_id(const batch_driver *driver, const batch_reply *reply, char id[BATCH_ID_SIZE],
                   hydra_status *status);

/* Asks whether the job would be accepted, and submits nothing. `argc` is 0 if the system cannot. */
batch_command batch_try_submit(const batch_driver *driver, const batch_request *request);

/*
 * The next three read only the request's extra arguments and amounts.
 *
 * Lists all of the account's unfinished jobs, so that one whose id was lost is found by its name.
 */
batch_command batch_list(const batch_driver *driver, const batch_request *request);
bool batch_read_jobs(const batch_driver *driver, const batch_reply *reply, batch_jobs *jobs,
                     hydra_status *status);

/* It may fail for a job that has ended: the list tells. */
batch_command batch_cancel(const batch_driver *driver, const batch_request *request,
                           const char *id);

/* Counts idle CPUs in the partition or queue that the extra arguments name, or the default one. */
batch_command batch_idle(const batch_driver *driver, const batch_request *request);
bool batch_read_idle(const batch_driver *driver, const batch_request *request,
                     const batch_reply *reply, uint64_t *idle_cpus, hydra_status *status);

#endif
