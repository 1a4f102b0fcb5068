/* The store's costs, accounts, ledger and usage. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_ACCOUNTS_H
#define HYDRA_MANAGER_STORE_ACCOUNTS_H

#include "hydra/v1/accounting.pb-c.h"
#include "manager/store/jobs.h"
#include "manager/store/message_list.h"
#include "manager/store/money.h"

#define LEDGER_NOTE_SIZE 256
#define LEDGER_PAGE_SIZE 200
#define MOST_COSTS 1000

/* ---- Costs ---- */

void store_save_cost(store *store, const Hydra__V1__Cost *cost, store_callback *done,
                     void *context);

/* One that is not there is HYDRA_NOT_FOUND, and one in use HYDRA_FAILED_PRECONDITION. */
void store_remove_cost(store *store, const char *name, store_callback *done, void *context);
bool store_list_costs(store *store, message_list *costs, hydra_status *status);

/* ---- Accounts ---- */

/* Both open the account if need be. `users` has the id of each of the shares' users. */
void store_set_terms(store *store, int64_t project, const Hydra__V1__SetTermsRequest *terms,
                     const int64_t *users, store_callback *done, void *context);
void store_deposit(store *store, int64_t project, const Hydra__V1__DepositRequest *deposit,
                   request_key request, store_callback *done, void *context);

/* By name, and with only the parts that the filter's viewer may see. It uses only its project. */
bool store_list_accounts(store *store, const record_filter *filter, message_list *accounts,
                         hydra_status *status);

/* Newest first: up to LEDGER_PAGE_SIZE. */
bool store_list_ledger(store *store, const record_filter *filter, message_list *entries,
                       bool *has_older, hydra_status *status);

/* ---- Usage ---- */

/* A Usage.Row for each user in each project. */
bool store_list_usage(store *store, const record_filter *filter, message_list *rows,
                      hydra_status *status);

/* Likewise a Usage.PoolRow, ImageRow or StorageRow. The last uses only the viewer and the user. */
bool store_list_pool_usage(store *store, const record_filter *filter, message_list *rows,
                           hydra_status *status);
bool store_list_image_usage(store *store, const record_filter *filter, message_list *rows,
                            hydra_status *status);
bool store_list_image_storage(store *store, const record_filter *filter, message_list *rows,
                              hydra_status *status);

/* A Job.PoolPart for each pool in which the job has run. */
bool store_list_job_pools(store *store, int64_t job, message_list *parts, hydra_status *status);

/* ---- Running jobs ---- */

/* The attempts that are running: their wall time so far, their number, and as in jobs.h. */
typedef struct meter_reading {
    int64_t wall_ms;
    int64_t count;
    const char *running;
} meter_reading;

/* Whether the job may not over-run, and has used up its hold or soon will. */
bool store_hold_is_short(store *store, const job_record *job, const meter_reading *reading);

/* Holds more for it, or stops it if it has used more than can be held. */
void store_extend_hold(store *store, int64_t job, const meter_reading *reading,
                       store_callback *done, void *context);

/* ---- The site's rules, and what its hook has yet to be told ---- */

#define REQUIRES_PROJECT_SETTING "requires_project"
#define PROGRAM_TIMEOUT_SETTING "program_timeout_ms"

void store_save_site_rules(store *store, const Hydra__V1__SiteRules *rules, store_callback *done,
                           void *context);

typedef struct completion {
    int64_t id;
    int32_t failures;
    int64_t due_ms;      /* since 1970 */
    Hydra__V1__Job *job; /* for hydra_message_free() */
} completion;

/* They are in the order in which they are due, and the first is at 0. */
bool store_get_completion(store *store, int64_t place, completion *found, hydra_status *status);
bool store_count_completions(store *store, int64_t *count, hydra_status *status);

/* Both are tried until they are done. Postponing one counts a failure. */
void store_remove_completion(store *store, int64_t id, store_callback *done, void *context);
void store_postpone_completion(store *store, int64_t id, int64_t due_ms, store_callback *done,
                               void *context);

#endif
