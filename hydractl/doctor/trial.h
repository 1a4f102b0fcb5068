/* Trying something that may crash or hang, in a child process. */
#ifndef HYDRACTL_DOCTOR_TRIAL_H
#define HYDRACTL_DOCTOR_TRIAL_H

#include <hydra/status.h>

/* It writes one line to `output`, and its result says whether it succeeded. */
typedef hydra_code trial_work(const void *context, int output);

/* The work's result and line; or HYDRA_ABORTED or HYDRA_DEADLINE_EXCEEDED, and what happened. */
hydra_status trial_run(trial_work *work, const void *context, int64_t timeout_ms);

/* Work that runs a program, given its arguments. It is HYDRA_UNIMPLEMENTED if there is none. */
trial_work trial_program;

#endif
