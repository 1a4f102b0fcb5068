/* hydractl account list, set, deposit and ledger. */
#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/secret.h"
#include "hydra/v1/accounting.hydra.h"
#include "hydractl/amounts.h"
#include "hydractl/flag_words.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

/* ---- account list ---- */

static void add_part(table *table, const char *name, int32_t percent, int64_t balance,
                     int64_t held) {
    table_add(table, "%s", name);
    table_add(table, "%d%%", percent);
    table_add(table, "%s", units_exactly(balance).text);
    table_add(table, "%s", units_exactly(held).text);
}

static void print_account(const void *message) {
    const Hydra__V1__Account *account = message;
    print_text(stdout, account->project);
    printf(": %s units, %s held; cost structure ", units_exactly(account->balance_microunits).text,
           units_exactly(account->held_microunits).text);
    print_text(stdout, account->cost[0] ? account->cost : "none (rates of 1)");
    printf("; over-run %s\n", account->allows_overrun ? "allowed" : "forbidden");
    int64_t shared_held = account->held_microunits;
    for (size_t i = 0; i < account->n_members; i++) {
        shared_held -= account->members[i]->held_microunits;
    }
    table table = table_with_headings((const char *[]){"PART", "SHARE", "BALANCE", "HELD", NULL});
    add_part(&table, "(shared)", account->shared_percent, account->shared_microunits, shared_held);
    for (size_t i = 0; i < account->n_members; i++) {
        const Hydra__V1__Account__Member *member = account->members[i];
        add_part(&table, member->user, member->percent, member->balance_microunits,
                 member->held_microunits);
    }
    table_print(&table);
}

static void print_accounts(const void *message) {
    const Hydra__V1__ListAccountsResponse *listing = message;
    for (size_t i = 0; i < listing->n_accounts; i++) {
        fputs(i > 0 ? "\n" : "", stdout);
        print_account(listing->accounts[i]);
    }
    if (listing->n_accounts == 0) {
        report_note("there is no account, so nothing is charged: \"hydractl account deposit\" "
                    "opens one");
    }
}

static char *optional_project(const invocation *invocation) {
    return invocation->argument_count > 0 ? invocation->arguments[0] : "";
}

static exit_status list_accounts(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ListAccountsRequest request = HYDRA__V1__LIST_ACCOUNTS_REQUEST__INIT;
    request.project = optional_project(invocation);
    hydra_status status;
    void *reply = hydra_v1_accounting_list_accounts(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_accounting_proto, reply, &status, print_accounts);
}

const command account_list_command = {
    .name = "account list",
    .summary = "Show the units that your projects have, shared and personal",
    .usage = "[PROJECT] [--json]",
    .example = "hydractl account list genomes",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .max_arguments = 1,
    .run_with_manager = list_accounts,
};

/* ---- account set ---- */

static bool add_share(const invocation *invocation, const char *text,
                      Hydra__V1__SetTermsRequest *terms) {
    const char *sign = strchr(text, '=');
    int64_t percent;
    if (!sign || sign == text || !percent_parse(sign + 1, &percent)) {
        report_usage(invocation,
                     "--share needs a user and a whole percentage, as in ada=75, not \"%s\"", text);
        return false;
    }
    Hydra__V1__Share *share = allocate(1, sizeof *share);
    hydra__v1__share__init(share);
    share->user = copy_bytes(text, (size_t)(sign - text));
    share->percent = (int32_t)percent;
    terms->shares = grow(terms->shares, terms->n_shares, sizeof share);
    terms->shares[terms->n_shares++] = share;
    return true;
}

static bool read_terms(const invocation *invocation, Hydra__V1__SetTermsRequest *terms) {
    int64_t shared_percent = 0;
    bool allows_overrun = false;
    bool ok = flag_percent(invocation, "shared", &shared_percent) &&
              flag_yes_or_no(invocation, "overrun", &allows_overrun);
    words shares = flag_words(invocation, "share");
    for (size_t i = 0; ok && i < shares.count; i++) {
        ok = add_share(invocation, shares.items[i], terms);
    }
    words_free(&shares);
    if (flag_given(invocation, "shared")) {
        hydra__v1__set_terms_request__set_shared_percent(terms, (int32_t)shared_percent);
    }
    if (flag_given(invocation, "overrun")) {
        hydra__v1__set_terms_request__set_allows_overrun(terms, allows_overrun);
    }
    if (flag_given(invocation, "cost")) {
        hydra__v1__set_terms_request__set_cost(terms, flag_or_empty(invocation, "cost"));
    }
    if (ok && hydra__v1__set_terms_request__get_packed_size(terms) == 0) {
        report_usage(invocation, "say what to change: --cost, --shared, --share or --overrun");
        return false;
    }
    terms->project = invocation->arguments[0];
    return ok;
}

static exit_status set_terms(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__SetTermsRequest terms = HYDRA__V1__SET_TERMS_REQUEST__INIT;
    exit_status result = EXIT_USAGE;
    if (read_terms(invocation, &terms)) {
        hydra_status status;
        void *reply = hydra_v1_accounting_set_terms(channel, &terms, &prompt_call, &status);
        result = show_reply(invocation, &hydra_v1_accounting_proto, reply, &status, print_account);
    }
    for (size_t i = 0; i < terms.n_shares; i++) {
        free(terms.shares[i]->user);
        free(terms.shares[i]);
    }
    free(terms.shares);
    return result;
}

const command account_set_command = {
    .name = "account set",
    .summary = "Set how a project's units are shared and charged",
    .usage = "PROJECT [--shared PERCENT] [--share USER=PERCENT]... [FLAGS]",
    .description = "The members' shares divide what is not shared, and add up to 100. Changing a\n"
                   "percentage divides the project's present units afresh. A project's owner may\n"
                   "set the percentages, and an administrator everything.",
    .example = "hydractl account set genomes --shared 40 --share ada=75 --share bo=25\n"
               "hydractl account set genomes --cost students --overrun yes",
    .flags =
        (const flag[]){{"shared", 0, "PERCENT", "100 shares all, and 0 nothing"},
                       {"share", 0, "USER=PERCENT", "every member's share, as in ada=75,bo=25"},
                       {"cost", 0, "NAME", "its cost structure, or '' for rates of 1"},
                       {"overrun", 0, "yes|no", "whether jobs may put it in debt"},
                       JSON_FLAG,
                       {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = set_terms,
};

/* ---- account deposit and withdraw ---- */

extern const command account_withdraw_command;

static exit_status deposit(const invocation *invocation, hydra_channel *channel) {
    char request_id[RANDOM_ID_SIZE];
    Hydra__V1__DepositRequest request = HYDRA__V1__DEPOSIT_REQUEST__INIT;
    request.request_id = request_id;
    request.project = invocation->arguments[0];
    request.note = flag_or_empty(invocation, "note");
    if (!read_units(invocation, invocation->arguments[1], &request.microunits)) {
        return EXIT_USAGE;
    }
    request.microunits *= invocation->command == &account_withdraw_command ? -1 : 1;
    hydra_status status;
    void *reply = hy_random_id(request_id, &status)
                      ? hydra_v1_accounting_deposit(channel, &request, &prompt_call, &status)
                      : NULL;
    return show_reply(invocation, &hydra_v1_accounting_proto, reply, &status, print_account);
}

const command account_deposit_command = {
    .name = "account deposit",
    .summary = "Give a project units, which repay its debt first",
    .usage = "PROJECT UNITS [--note TEXT] [--json]",
    .description = "A unit is a CPU-hour at a rate of 1. From its first deposit, the project's\n"
                   "new jobs are charged.",
    .example = "hydractl account deposit genomes 5000 --note 'spring term'",
    .flags = (const flag[]){{"note", 0, "TEXT", "kept in the ledger"}, JSON_FLAG, {0}},
    .min_arguments = 2,
    .max_arguments = 2,
    .run_with_manager = deposit,
};

const command account_withdraw_command = {
    .name = "account withdraw",
    .summary = "Take back units that a project has not spent or held",
    .usage = "PROJECT UNITS [--note TEXT] [--json]",
    .example = "hydractl account withdraw genomes 4500 --note 'meant 500'",
    .flags = (const flag[]){{"note", 0, "TEXT", "kept in the ledger"}, JSON_FLAG, {0}},
    .min_arguments = 2,
    .max_arguments = 2,
    .run_with_manager = deposit,
};

/* ---- account ledger ---- */

static const char *kind_name(Hydra__V1__LedgerEntry__Kind kind) {
    static const char *const names[] = {
        [HYDRA__V1__LEDGER_ENTRY__KIND__KIND_UNSPECIFIED] = "",
        [HYDRA__V1__LEDGER_ENTRY__KIND__DEPOSIT] = "deposit",
        [HYDRA__V1__LEDGER_ENTRY__KIND__HOLD] = "hold",
        [HYDRA__V1__LEDGER_ENTRY__KIND__RELEASE] = "release",
        [HYDRA__V1__LEDGER_ENTRY__KIND__CHARGE] = "charge",
        [HYDRA__V1__LEDGER_ENTRY__KIND__OVERRUN] = "over-run",
        [HYDRA__V1__LEDGER_ENTRY__KIND__TRANSFER] = "transfer",
    };
    return (size_t)kind < COUNT_OF(names) ? names[kind] : "";
}

static void print_ledger(const void *message) {
    const Hydra__V1__ListLedgerResponse *listing = message;
    table table = table_with_headings(
        (const char *[]){"ID", "TIME", "KIND", "PROJECT", "PART", "JOB", "UNITS", "NOTE", NULL});
    for (size_t i = 0; i < listing->n_entries; i++) {
        const Hydra__V1__LedgerEntry *entry = listing->entries[i];
        table_add(&table, "%" PRId64, entry->id);
        table_add_date(&table, entry->time_ms);
        table_add(&table, "%s", kind_name(entry->kind));
        table_add(&table, "%s", entry->project);
        table_add(&table, "%s", entry->user[0] ? entry->user : "(shared)");
        table_add(&table, "%.0" PRId64, entry->job); /* 0 has no digits */
        table_add(&table, "%s", units_exactly(entry->microunits).text);
        table_add(&table, "%s", entry->note);
    }
    table_print(&table);
    if (listing->has_older && listing->n_entries > 0) {
        report_note("there are older entries: add --before %" PRId64,
                    listing->entries[listing->n_entries - 1]->id);
    }
}

static exit_status list_ledger(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ListLedgerRequest request = HYDRA__V1__LIST_LEDGER_REQUEST__INIT;
    request.project = optional_project(invocation);
    if (!flag_integer(invocation, "before", 1, INT64_MAX, &request.before_id)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    void *reply = hydra_v1_accounting_list_ledger(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_accounting_proto, reply, &status, print_ledger);
}

const command account_ledger_command = {
    .name = "account ledger",
    .summary = "List the newest deposits, holds and charges",
    .usage = "[PROJECT] [--before ID] [--json]",
    .example = "hydractl account ledger genomes",
    .flags = (const flag[]){{"before", 0, "ID", "only those older than this one"}, JSON_FLAG, {0}},
    .max_arguments = 1,
    .run_with_manager = list_ledger,
};
