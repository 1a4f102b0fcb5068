/* Accounting.ListAccounts, ListLedger and GetUsage. */
#include <string.h>

#include "manager/access.h"
#include "manager/batch/pools.h"
#include "manager/people/lookup.h"
#include "manager/services/accounting.h"

/* The id of no user. */
#define NOBODY (-1)

/* Only an administrator learns whether there is such a user. */
static bool narrow_to_user(manager *manager, const char *name, record_filter *filter,
                           hydra_status *status) {
    user_record user;
    bool is_found = find_user(manager, name, &user, status);
    filter->user = is_found ? user.id : NOBODY;
    return is_found || (filter->viewer != 0 && status->code == HYDRA_NOT_FOUND);
}

bool narrow_filter(manager *manager, const hydra_call *call, const char *user, const char *project,
                   record_filter *filter, hydra_status *status) {
    filter->viewer = access_is_administrator(manager, call) ? 0 : access_user(call);
    project_record found = {0};
    bool ok = (!user[0] || narrow_to_user(manager, user, filter, status)) &&
              (!project[0] || find_callers_project(manager, call, project, &found, status));
    filter->project = found.id;
    return ok;
}

bool read_usage_filter(manager *manager, const hydra_call *call,
                       const Hydra__V1__GetUsageRequest *request, record_filter *filter,
                       hydra_status *status) {
    static const Hydra__V1__GetUsageRequest everything = HYDRA__V1__GET_USAGE_REQUEST__INIT;
    request = request ? request : &everything;
    *filter = (record_filter){.from_ms = request->from_ms, .until_ms = request->until_ms};
    if (request->until_ms != 0 && (request->until_ms < 0 || request->until_ms < request->from_ms)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "the period ends before it begins, or before 1970");
    }
    return narrow_filter(manager, call, request->user, request->project, filter, status);
}

void handle_list_accounts(hydra_v1_accounting_list_accounts_call *call,
                          const Hydra__V1__ListAccountsRequest *request, void *state) {
    manager *manager = state;
    record_filter filter = {0};
    message_list accounts = {0};
    hydra_status status;
    bool ok = narrow_filter(manager, call->base, "", request->project, &filter, &status) &&
              store_list_accounts(manager->store, &filter, &accounts, &status);
    Hydra__V1__ListAccountsResponse reply = HYDRA__V1__LIST_ACCOUNTS_RESPONSE__INIT;
    reply.accounts = (Hydra__V1__Account **)accounts.items;
    reply.n_accounts = accounts.count;
    reply_with_list(call->base, ok, &reply.base, &accounts, &status);
}

void handle_list_ledger(hydra_v1_accounting_list_ledger_call *call,
                        const Hydra__V1__ListLedgerRequest *request, void *state) {
    manager *manager = state;
    record_filter filter = {.before_id = request->before_id};
    message_list entries = {0};
    bool has_older = false;
    hydra_status status;
    bool ok = narrow_filter(manager, call->base, "", request->project, &filter, &status) &&
              store_list_ledger(manager->store, &filter, &entries, &has_older, &status);
    Hydra__V1__ListLedgerResponse reply = HYDRA__V1__LIST_LEDGER_RESPONSE__INIT;
    reply.entries = (Hydra__V1__LedgerEntry **)entries.items;
    reply.n_entries = entries.count;
    reply.has_older = has_older;
    reply_with_list(call->base, ok, &reply.base, &entries, &status);
}

static Hydra__V1__Usage__PoolRow *find_or_add_row(message_list *rows, char *pool) {
    for (size_t i = 0; i < rows->count; i++) {
        Hydra__V1__Usage__PoolRow *row = rows->items[i];
        if (!strcmp(row->pool, pool)) {
            return row;
        }
    }
    Hydra__V1__Usage__PoolRow unused = HYDRA__V1__USAGE__POOL_ROW__INIT;
    unused.pool = pool;
    message_list_add_copy(rows, &unused.base);
    return rows->items[rows->count - 1];
}

bool list_pool_usage(manager *manager, const record_filter *filter, message_list *rows,
                     hydra_status *status) {
    if (!store_list_pool_usage(manager->store, filter, rows, status)) {
        return false;
    }
    for (size_t i = 0; i < pools_count(manager); i++) {
        Hydra__V1__Pool pool = pools_describe(manager, i);
        Hydra__V1__Usage__PoolRow *row = find_or_add_row(rows, pool.settings->name);
        row->total_borrowed_cpu_ms = pool.borrowed_cpu_ms;
        row->total_held_cpu_ms = pool.used_cpu_ms;
    }
    return true;
}

void handle_get_usage(hydra_v1_accounting_get_usage_call *call,
                      const Hydra__V1__GetUsageRequest *request, void *state) {
    manager *manager = state;
    record_filter filter;
    message_list rows = {0};
    message_list pools = {0};
    message_list images = {0};
    message_list storage = {0};
    hydra_status status;
    bool ok = read_usage_filter(manager, call->base, request, &filter, &status) &&
              store_list_usage(manager->store, &filter, &rows, &status) &&
              list_pool_usage(manager, &filter, &pools, &status) &&
              store_list_image_usage(manager->store, &filter, &images, &status) &&
              store_list_image_storage(manager->store, &filter, &storage, &status);
    Hydra__V1__Usage reply = HYDRA__V1__USAGE__INIT;
    reply.rows = (Hydra__V1__Usage__Row **)rows.items;
    reply.n_rows = rows.count;
    reply.pools = (Hydra__V1__Usage__PoolRow **)pools.items;
    reply.n_pools = pools.count;
    reply.images = (Hydra__V1__Usage__ImageRow **)images.items;
    reply.n_images = images.count;
    reply.storage = (Hydra__V1__Usage__StorageRow **)storage.items;
    reply.n_storage = storage.count;
    reply_with_list(call->base, ok, &reply.base, &rows, &status);
    message_list_free(&pools);
    message_list_free(&images);
    message_list_free(&storage);
}
