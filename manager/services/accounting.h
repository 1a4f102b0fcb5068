/* What the files of the Accounting service share. */
#ifndef HYDRA_MANAGER_SERVICES_ACCOUNTING_H
#define HYDRA_MANAGER_SERVICES_ACCOUNTING_H

#include "hydra/v1/accounting.hydra.h"
#include "manager/services/services.h"
#include "manager/store/accounts.h"

/* ---- statistics.c ---- */

/* Limits the filter to what the caller may see, and to the names that are not empty. */
bool narrow_filter(manager *manager, const hydra_call *call, const char *user, const char *project,
                   record_filter *filter, hydra_status *status);

/* The same for a request, which may be NULL. */
bool read_usage_filter(manager *manager, const hydra_call *call,
                       const Hydra__V1__GetUsageRequest *request, record_filter *filter,
                       hydra_status *status);

/* As store_list_pool_usage(), with every pool that there is now, and what each has borrowed. */
bool list_pool_usage(manager *manager, const record_filter *filter, message_list *rows,
                     hydra_status *status);

void handle_list_accounts(hydra_v1_accounting_list_accounts_call *call,
                          const Hydra__V1__ListAccountsRequest *request, void *state);
void handle_list_ledger(hydra_v1_accounting_list_ledger_call *call,
                        const Hydra__V1__ListLedgerRequest *request, void *state);
void handle_get_usage(hydra_v1_accounting_get_usage_call *call,
                      const Hydra__V1__GetUsageRequest *request, void *state);

/* ---- export.c ---- */

void handle_export(hydra_v1_accounting_export_call *call, const Hydra__V1__ExportRequest *request,
                   void *state);

#endif
