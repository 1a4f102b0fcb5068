/* Users and projects by the names in a request, with errors for the person who sent it. */
#ifndef HYDRA_MANAGER_PEOPLE_LOOKUP_H
#define HYDRA_MANAGER_PEOPLE_LOOKUP_H

#include "manager/manager.h"
#include "manager/store/jobs.h"
#include "manager/store/people.h"

bool find_user(manager *manager, const char *name, user_record *user, hydra_status *status);

/* A project that the caller does not use looks like no project, except to an administrator. */
bool find_callers_project(manager *manager, const hydra_call *call, const char *name,
                          project_record *project, hydra_status *status);

/* The project of a new job whose JobSpec.project is `name`, or 0 for none. */
bool choose_project(manager *manager, const hydra_call *call, const char *name, int64_t *id,
                    hydra_status *status);

/* For one who may act for a job's owner: whether they still have the rights that it began with. */
bool check_may_add_work(manager *manager, const hydra_call *call, const job_record *job,
                        hydra_status *status);

#endif
