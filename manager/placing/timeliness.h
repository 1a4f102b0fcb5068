/* Starting an overdue task on another node as well, and as a last resort on its client's machine.
 */
#ifndef HYDRA_MANAGER_PLACING_TIMELINESS_H
#define HYDRA_MANAGER_PLACING_TIMELINESS_H

#include "manager/job.h"

void timeliness_start(manager *manager);

/* Starts or stops watching the job. */
void timeliness_refresh(job *job);

/* For the end of a round, when no waiting task can use what is still free. */
void timeliness_act(manager *manager);

#endif
