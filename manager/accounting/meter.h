/* What attempts count for, and keeping a job's hold ahead of those that are running. */
#ifndef HYDRA_MANAGER_ACCOUNTING_METER_H
#define HYDRA_MANAGER_ACCOUNTING_METER_H

#include "manager/attempt.h"

/* What the attempt counts for, by its outcome or if it has none so far. */
spending meter_read(const attempt *attempt);

/* Counts an attempt that ends, by its job's own doing, without being its task's result. */
void meter_count_attempt(const attempt *attempt);

/* For one that ends through no fault of its job: it is not counted if its node shows it again. */
void meter_excuse_attempt(const attempt *attempt);

/* For a change that may end the job, which may be NULL: as in store/jobs.h. Free it. */
char *meter_list_running(const job *job);

/* For a job that has started an attempt. */
void meter_note_start(job *job);

#endif
