/* What the files of the People service share. */
#ifndef HYDRA_MANAGER_SERVICES_PEOPLE_H
#define HYDRA_MANAGER_SERVICES_PEOPLE_H

#include "hydra/v1/people.hydra.h"
#include "manager/services/services.h"
#include "manager/store/people.h"

/* ---- users.c ---- */

/* `what` is "user", "group" or "project". A name that is taken gets a message that says so. */
void fail_saving(hydra_call *call, const char *what, const char *name, const hydra_status *status);

bool check_description(const char *field, const char *text, hydra_status *status);

/* ---- projects.c ---- */

void handle_save_group(hydra_v1_people_save_group_call *call,
                       const Hydra__V1__SaveGroupRequest *request, void *state);
void handle_remove_group(hydra_v1_people_remove_group_call *call,
                         const Hydra__V1__RemoveGroupRequest *request, void *state);
void handle_list_groups(hydra_v1_people_list_groups_call *call,
                        const Hydra__V1__ListGroupsRequest *request, void *state);
void handle_save_project(hydra_v1_people_save_project_call *call,
                         const Hydra__V1__SaveProjectRequest *request, void *state);
void handle_list_projects(hydra_v1_people_list_projects_call *call,
                          const Hydra__V1__ListProjectsRequest *request, void *state);

#endif
