/* The site's filter: a program that may reject a submission. */
#ifndef HYDRA_MANAGER_ACCOUNTING_FILTER_H
#define HYDRA_MANAGER_ACCOUNTING_FILTER_H

#include "manager/accounting/site.h"

typedef struct site_filter site_filter;

void filter_start(manager *manager);
void filter_destroy(site_filter *filter);

bool filter_is_installed(const manager *manager);

/*
 * `done` runs once, perhaps before this returns, with HYDRA_OK or what to tell the caller. The call
 * and `spec` must last until then.
 */
typedef void filter_callback(const hydra_status *verdict, void *context);
void filter_ask(manager *manager, const hydra_call *call, const job_record *job,
                const Hydra__V1__JobSpec *spec, filter_callback *done, void *context);

/* For a manager that is stopping. */
void filter_end_all(manager *manager, const hydra_status *reason);

#endif
