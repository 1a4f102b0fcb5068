/* Accounts: their terms, deposits into them, and how they stand. */
#include <stdio.h>

#include "cluster/program/memory.h"
#include "manager/store/ledger.h"

/* ---- An account's purses ---- */

/* The shared one is first. */
typedef struct purse_list {
    purse *items;
    size_t count;
} purse_list;

static void add_purse(sqlite3_stmt *row, void *context) {
    purse_list *list = context;
    list->items = grow(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = column_purse(row);
}

static bool read_purses(connection *connection, int64_t project, purse_list *list,
                        hydra_status *status) {
    return connection_visit(connection,
                            "SELECT " PURSE_COLUMNS " FROM purses WHERE project = ? ORDER BY user",
                            SQL_VALUES(sql_integer(project)), add_purse, list, status);
}

static bool post_to_each(connection *connection, const posting *posting, const purse_list *purses,
                         const int64_t *amounts, hydra_status *status) {
    bool ok = true;
    for (size_t i = 0; ok && i < purses->count; i++) {
        ok = ledger_append(connection, posting, purses->items[i].user, amounts[i], status);
    }
    return ok;
}

static change *change_account(int64_t project, store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_add(change, "INSERT OR IGNORE INTO accounts (project) VALUES (?)",
               SQL_VALUES(sql_integer(project)));
    change_add(change, "INSERT OR IGNORE INTO purses (project, user, percent) VALUES (?, 0, 100)",
               SQL_VALUES(sql_integer(project)));
    return change;
}

/* ---- Terms ---- */

#define UNCHANGED (-1)

typedef struct new_percents {
    int64_t project;
    int32_t shared_percent; /* or UNCHANGED */
    size_t share_count;     /* 0 leaves them as they are */
    purse shares[];
} new_percents;

static int32_t new_percent_of(const new_percents *wanted, const purse *purse) {
    if (purse->user == SHARED_PURSE) {
        return wanted->shared_percent == UNCHANGED ? purse->percent : wanted->shared_percent;
    }
    for (size_t i = 0; i < wanted->share_count; i++) {
        if (wanted->shares[i].user == purse->user) {
            return wanted->shares[i].percent;
        }
    }
    return wanted->share_count > 0 ? 0 : purse->percent;
}

static bool divide_again(connection *connection, int64_t project, const purse_list *purses,
                         hydra_status *status) {
    int32_t total = 0;
    for (size_t i = 1; i < purses->count; i++) {
        total += purses->items[i].percent;
    }
    if (total != WHOLE_PERCENT && purses->items[0].percent != WHOLE_PERCENT) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "unless all is shared, give the members shares that add up to 100");
    }
    int64_t *transfers = allocate(purses->count, sizeof *transfers);
    purses_divide_again(purses->items, purses->count, transfers);
    posting posting = {HYDRA__V1__LEDGER_ENTRY__KIND__TRANSFER, project, 0, "the shares changed"};
    bool ok = post_to_each(connection, &posting, purses, transfers, status);
    free(transfers);
    return ok;
}

static bool set_percents(connection *connection, const void *data, hydra_status *status) {
    const new_percents *wanted = data;
    purse_list purses = {0};
    bool ok = read_purses(connection, wanted->project, &purses, status);
    bool has_changed = false;
    for (size_t i = 0; ok && i < purses.count; i++) {
        purse *each = &purses.items[i];
        int32_t percent = new_percent_of(wanted, each);
        has_changed |= percent != each->percent;
        each->percent = percent;
        ok = connection_run(
            connection, "UPDATE purses SET percent = ? WHERE project = ? AND user = ?",
            SQL_VALUES(sql_integer(percent), sql_integer(wanted->project), sql_integer(each->user)),
            status);
    }
    ok = ok && (!has_changed || divide_again(connection, wanted->project, &purses, status));
    free(purses.items);
    return ok;
}

static void change_percents(change *change, int64_t project,
                            const Hydra__V1__SetTermsRequest *terms, const int64_t *users) {
    size_t size_bytes = sizeof(new_percents) + terms->n_shares * sizeof(purse);
    new_percents *wanted = allocate(1, size_bytes);
    wanted->project = project;
    wanted->shared_percent =
        hydra__v1__set_terms_request__has_shared_percent(terms) ? terms->shared_percent : UNCHANGED;
    wanted->share_count = terms->n_shares;
    for (size_t i = 0; i < terms->n_shares; i++) {
        wanted->shares[i] = (purse){.user = users[i], .percent = terms->shares[i]->percent};
        change_add(change, "INSERT OR IGNORE INTO purses (project, user, percent) VALUES (?, ?, 0)",
                   SQL_VALUES(sql_integer(project), sql_integer(users[i])));
    }
    change_add_work(change, set_percents, wanted, size_bytes);
    free(wanted);
}

void store_set_terms(store *store, int64_t project, const Hydra__V1__SetTermsRequest *terms,
                     const int64_t *users, store_callback *done, void *context) {
    change *change = change_account(project, done, context);
    if (hydra__v1__set_terms_request__has_cost(terms)) {
        if (terms->cost[0]) {
            change_require_cost(change, terms->cost);
        }
        change_add(change, "UPDATE accounts SET cost = ? WHERE project = ?",
                   SQL_VALUES(sql_text(terms->cost), sql_integer(project)));
    }
    if (hydra__v1__set_terms_request__has_allows_overrun(terms)) {
        change_add(change, "UPDATE accounts SET allows_overrun = ? WHERE project = ?",
                   SQL_VALUES(sql_integer(terms->allows_overrun), sql_integer(project)));
    }
    change_percents(change, project, terms, users);
    writer_submit(store->writer, change);
}

/* ---- Deposits ---- */

typedef struct new_deposit {
    int64_t project;
    int64_t amount;
    char note[LEDGER_NOTE_SIZE];
} new_deposit;

static bool check_room_for(int64_t amount, const purse_list *purses, hydra_status *status) {
    int64_t credit = amount;
    for (size_t i = 0; i < purses->count; i++) {
        credit += purses->items[i].balance > 0 ? purses->items[i].balance : 0;
    }
    return credit <= MOST_BALANCE ||
           hydra_status_set(status, HYDRA_OUT_OF_RANGE, "an account has at most 10^12 units");
}

static bool divide_amount(const purse_list *purses, int64_t amount, int64_t *parts,
                          hydra_status *status) {
    if (amount > 0) {
        purses_divide_deposit(purses->items, purses->count, amount, parts);
        return true;
    }
    return purses_divide_withdrawal(purses->items, purses->count, -amount, parts) ||
           hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "the project has less than that, besides what its jobs hold");
}

static bool post_deposit(connection *connection, const void *data, hydra_status *status) {
    const new_deposit *deposit = data;
    purse_list purses = {0};
    bool ok = read_purses(connection, deposit->project, &purses, status) &&
              check_room_for(deposit->amount, &purses, status);
    if (ok) {
        int64_t *parts = allocate(purses.count, sizeof *parts);
        posting posting = {HYDRA__V1__LEDGER_ENTRY__KIND__DEPOSIT, deposit->project, 0,
                           deposit->note};
        ok = divide_amount(&purses, deposit->amount, parts, status) &&
             post_to_each(connection, &posting, &purses, parts, status);
        free(parts);
    }
    free(purses.items);
    return ok;
}

void store_deposit(store *store, int64_t project, const Hydra__V1__DepositRequest *deposit,
                   request_key request, store_callback *done, void *context) {
    new_deposit wanted = {.project = project, .amount = deposit->microunits};
    snprintf(wanted.note, sizeof wanted.note, "%s", deposit->note);
    change *change = change_account(project, done, context);
    change_add(change, "INSERT INTO deposits (maker, request_id) VALUES (?, ?)",
               SQL_VALUES(sql_integer(request.caller), sql_text(request.id)));
    change_add_work(change, post_deposit, &wanted, sizeof wanted);
    writer_submit(store->writer, change);
}

/* ---- How they stand ---- */

/* It gets one row for each purse, and each account's shared one first. */
typedef struct account_reader {
    message_list *accounts;
    Hydra__V1__Account account;
    char project[HYDRA_NODE_NAME_SIZE];
    char cost[HYDRA_NODE_NAME_SIZE];
    message_list members;
} account_reader;

enum account_column {
    USER_NAME = PURSE_COLUMN_COUNT,
    PROJECT_NAME,
    COST_NAME,
    ALLOWS_OVERRUN
};

static void finish_account(account_reader *reader) {
    if (reader->project[0]) {
        reader->account.project = reader->project;
        reader->account.cost = reader->cost;
        reader->account.members = (Hydra__V1__Account__Member **)reader->members.items;
        reader->account.n_members = reader->members.count;
        message_list_add_copy(reader->accounts, &reader->account.base);
        message_list_free(&reader->members);
    }
}

static void add_to_account(sqlite3_stmt *row, void *context) {
    account_reader *reader = context;
    Hydra__V1__Account *account = &reader->account;
    purse purse = column_purse(row);
    if (purse.user == SHARED_PURSE) {
        finish_account(reader);
        hydra__v1__account__init(account);
        column_text(row, PROJECT_NAME, reader->project, sizeof reader->project);
        column_text(row, COST_NAME, reader->cost, sizeof reader->cost);
        account->allows_overrun = sqlite3_column_int(row, ALLOWS_OVERRUN);
        account->shared_percent = purse.percent;
        account->shared_microunits = purse.balance;
    } else if (purse.percent != 0 || purse.balance != 0 || purse.held != 0) {
        Hydra__V1__Account__Member member = HYDRA__V1__ACCOUNT__MEMBER__INIT;
        member.user = column_borrow(row, USER_NAME);
        member.percent = purse.percent;
        member.balance_microunits = purse.balance;
        member.held_microunits = purse.held;
        message_list_add_copy(&reader->members, &member.base);
    }
    account->balance_microunits += purse.balance;
    account->held_microunits += purse.held;
}

bool store_list_accounts(store *store, const record_filter *filter, message_list *accounts,
                         hydra_status *status) {
    account_reader reader = {.accounts = accounts};
    bool ok = connection_visit(
        store->reader,
        "SELECT " PURSE_COLUMNS ", users.name, projects.name, cost, allows_overrun FROM accounts "
        "JOIN purses USING (project) JOIN projects ON projects.id = project "
        "LEFT JOIN users ON users.id = user WHERE ?2 IN (0, project) "
        "AND (?1 IN (0, owner) OR user IN (0, ?1) AND project IN " VIEWERS_PROJECTS ") "
        "ORDER BY projects.name, users.name NULLS FIRST",
        SQL_VALUES(sql_integer(filter->viewer), sql_integer(filter->project)), add_to_account,
        &reader, status);
    finish_account(&reader);
    return ok;
}
