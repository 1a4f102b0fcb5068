/* The site's own rules, and what its filter and its hook have in common. */
#ifndef HYDRA_MANAGER_ACCOUNTING_SITE_H
#define HYDRA_MANAGER_ACCOUNTING_SITE_H

#include "manager/manager.h"
#include "manager/site_program.h"
#include "manager/store/accounts.h"

/*
 * The programs are files in the manager's directory, and no call can choose them: administering
 * the cluster does not give the right to run programs on the manager's machine.
 */
#define SITE_FILTER_FILE "submission-filter"

/* For free(). */
char *site_path(const manager *manager, const char *file);
bool site_has_program(const char *path);

/* Sets the rules that can be changed. */
bool site_read_rules(manager *manager, Hydra__V1__SiteRules *rules, hydra_status *status);

/* Fails for a job that needs a project and has none. */
bool site_check_project(manager *manager, const job_record *job, hydra_status *status);

/* Starts a program with the message as JSON on its input. It fills in the rest of the order. */
site_program *site_run(manager *manager, site_order order, const ProtobufCMessage *message,
                       hydra_status *status);

#endif
