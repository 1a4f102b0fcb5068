/* The active jobs, kept in step with the store. */
#ifndef HYDRA_MANAGER_JOBS_H
#define HYDRA_MANAGER_JOBS_H

#include "manager/placing/dispatch.h"

#define MAX_ACTIVE_JOBS 100000

/* Picks up the jobs that were active when the manager last stopped. */
bool jobs_load(manager *manager, hydra_status *status);

/* For a manager that is stopping, and one that has stopped. Its nodes keep their attempts. */
void jobs_save(const manager *manager);
void jobs_free(manager *manager);

/* NULL unless it is active. */
job *jobs_find(const manager *manager, int64_t id);

/* Catches up with a job as the store now has it. With `is_new` it has only just been added. */
bool jobs_refresh(manager *manager, int64_t id, bool is_new, job_record *record,
                  hydra_status *status);

/* The same once this turn of the loop is over, so that many results share one reading. */
void jobs_note_change(job *changed);
void jobs_refresh_changed(manager *manager);

#endif
