/* What the store's files share to keep the ledger. */
#ifndef HYDRA_MANAGER_STORE_LEDGER_H
#define HYDRA_MANAGER_STORE_LEDGER_H

#include "manager/store/accounts.h"
#include "manager/store/private.h"

/* ---- ledger.c ---- */

#define SHARED_PURSE 0

/* For a row that starts with these columns. */
#define PURSE_COLUMNS "user, percent, balance, held"
#define PURSE_COLUMN_COUNT 4
purse column_purse(sqlite3_stmt *row);

typedef struct posting {
    Hydra__V1__LedgerEntry__Kind kind;
    int64_t project;
    int64_t job;      /* or 0 */
    const char *note; /* or NULL */
} posting;

/* Adds an entry for one purse, unless the amount is 0. */
bool ledger_append(connection *connection, const posting *posting, int64_t user, int64_t amount,
                   hydra_status *status);

/* A filter as the parameters ?1 to ?6, in the order of its members, with its bounds filled in. */
#define FILTER_VALUES(filter)                                                                      \
    sql_integer((filter)->viewer), sql_integer((filter)->user), sql_integer((filter)->project),    \
        sql_integer((filter)->from_ms),                                                            \
        sql_integer((filter)->until_ms > 0 ? (filter)->until_ms : INT64_MAX),                      \
        sql_integer((filter)->before_id > 0 ? (filter)->before_id : INT64_MAX)

/* The `generation` of a row of pool_usage until its job is settled. */
#define UNSETTLED "-1"

#define VIEWERS_PROJECTS "(SELECT project FROM project_users WHERE user = ?1)"
#define VIEWERS_OWN_PROJECTS "(SELECT id FROM projects WHERE owner = ?1)"

/* ---- costs.c ---- */

/* Makes the change HYDRA_NOT_FOUND if there is no such cost structure. */
void change_require_cost(change *change, const char *name);

/* ---- billing.c ---- */

#define NEWEST_JOB 0

/* For a job that has just been added or retried, and for one that is about to get more tasks. */
void change_hold_for_run(change *change, int64_t job);
void change_hold_for_tasks(change *change, int64_t job, int64_t task_count);

/* Whatever can end a job must finish with this. `running` is as in jobs.h. */
void change_settle_if_ended(change *change, const store *store, int64_t job, const char *running);

/* ---- completions.c ---- */

bool add_completion(connection *connection, job_record *job, hydra_status *status);

#endif
