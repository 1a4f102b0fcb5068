/* The Accounting service: costs, the calls that change an account, and the site's rules. */
#include "manager/services/accounting.h"

#include <string.h>

#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/accounting/site.h"
#include "manager/people/lookup.h"

#define MOST_SHARES 1000
#define SHORTEST_PROGRAM_TIMEOUT_MS 10
#define LONGEST_PROGRAM_TIMEOUT_MS 600000

/* A call that waits for the disk. */
typedef struct pending {
    manager *manager;
    hydra_call *call;
    const ProtobufCMessage *reply; /* if it is known already */
    int64_t project;
} pending;

static pending *keep(pending value) {
    pending *kept = allocate(1, sizeof *kept);
    *kept = value;
    return kept;
}

static bool check(bool is_good, const char *rule, hydra_status *status) {
    return is_good || hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", rule);
}

/* ---- Costs ---- */

static void on_cost_changed(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    if (written->code == HYDRA_OK) {
        hydra_stub_reply(pending->call, pending->reply);
    } else {
        fail_call(pending->call, written);
    }
    free(pending);
}

static bool is_rate(int64_t rate) {
    return rate >= 0 && rate <= MOST_AMOUNT;
}

static void save_cost(hydra_v1_accounting_save_cost_call *call, const Hydra__V1__Cost *cost,
                      void *state) {
    manager *manager = state;
    hydra_status status;
    if (hy_name_check(cost->name, &status) &&
        check(strlen(cost->description) < DESCRIPTION_SIZE, "a description has at most 255 bytes",
              &status) &&
        check(is_rate(cost->normal_rate_microunits) && is_rate(cost->overrun_rate_microunits),
              "a rate is from 0 to 10^9 units for a CPU-hour", &status)) {
        store_save_cost(manager->store, cost, on_cost_changed,
                        keep((pending){.call = call->base, .reply = &cost->base}));
    } else {
        fail_call(call->base, &status);
    }
}

static void remove_cost(hydra_v1_accounting_remove_cost_call *call,
                        const Hydra__V1__RemoveCostRequest *request, void *state) {
    static const Hydra__V1__RemoveCostResponse reply = HYDRA__V1__REMOVE_COST_RESPONSE__INIT;
    manager *manager = state;
    hydra_status status;
    if (hy_name_check(request->name, &status)) {
        store_remove_cost(manager->store, request->name, on_cost_changed,
                          keep((pending){.call = call->base, .reply = &reply.base}));
    } else {
        fail_call(call->base, &status);
    }
}

static void list_costs(hydra_v1_accounting_list_costs_call *call,
                       const Hydra__V1__ListCostsRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    message_list costs = {0};
    hydra_status status;
    bool ok = store_list_costs(manager->store, &costs, &status);
    Hydra__V1__ListCostsResponse reply = HYDRA__V1__LIST_COSTS_RESPONSE__INIT;
    reply.costs = (Hydra__V1__Cost **)costs.items;
    reply.n_costs = costs.count;
    reply_with_list(call->base, ok, &reply.base, &costs, &status);
}

/* ---- Accounts ---- */

/* A request id that is taken means that the deposit was made before. */
static void on_account_changed(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    hydra_status status = *written;
    message_list accounts = {0};
    bool ok =
        (written->code == HYDRA_OK || written->code == HYDRA_ALREADY_EXISTS) &&
        store_list_accounts(pending->manager->store, &(record_filter){.project = pending->project},
                            &accounts, &status) &&
        check(accounts.count == 1, "that request_id was used for another project", &status);
    reply_with_list(pending->call, ok, ok ? accounts.items[0] : NULL, &accounts, &status);
    free(pending);
}

static bool check_right_to_set(manager *manager, const hydra_call *call,
                               const project_record *project,
                               const Hydra__V1__SetTermsRequest *terms, hydra_status *status) {
    if (access_is_administrator(manager, call)) {
        return true;
    }
    if (project->owner != access_user(call) || hydra__v1__set_terms_request__has_cost(terms) ||
        hydra__v1__set_terms_request__has_allows_overrun(terms)) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "the owner of project %s may set its shares, and only an "
                                "administrator its cost structure and over-run",
                                project->name);
    }
    message_list accounts = {0};
    bool ok = store_list_accounts(manager->store, &(record_filter){.project = project->id},
                                  &accounts, status) &&
              (accounts.count > 0 ||
               hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "project %s has no account: ask an administrator for a deposit",
                                project->name));
    message_list_free(&accounts);
    return ok;
}

static bool is_percent(int32_t percent) {
    return percent >= 0 && percent <= WHOLE_PERCENT;
}

static bool check_percents(const Hydra__V1__SetTermsRequest *terms, hydra_status *status) {
    bool are_percents = is_percent(terms->shared_percent);
    int64_t total = 0;
    for (size_t i = 0; i < terms->n_shares; i++) {
        are_percents &= is_percent(terms->shares[i]->percent);
        total += terms->shares[i]->percent;
    }
    return check(terms->n_shares <= MOST_SHARES, "a project has at most 1,000 shares", status) &&
           check(are_percents, "a percentage is from 0 to 100", status) &&
           (terms->n_shares == 0 || total == WHOLE_PERCENT ||
            hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                             "the members' shares add up to %d, but must add up to 100",
                             (int)total));
}

/* A share of 0 may be left for someone who is no longer a member. */
static bool find_sharers(manager *manager, const project_record *project,
                         const Hydra__V1__SetTermsRequest *terms, int64_t *users,
                         hydra_status *status) {
    for (size_t i = 0; i < terms->n_shares; i++) {
        user_record user;
        if (!find_user(manager, terms->shares[i]->user, &user, status)) {
            return false;
        }
        if (terms->shares[i]->percent > 0 &&
            !store_may_use_project(manager->store, user.id, project->id)) {
            return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                    "%s is no member of project %s: grant access first", user.name,
                                    project->name);
        }
        for (size_t j = 0; j < i; j++) {
            if (users[j] == user.id) {
                return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s has two shares",
                                        user.name);
            }
        }
        users[i] = user.id;
    }
    return true;
}

static void set_terms(hydra_v1_accounting_set_terms_call *call,
                      const Hydra__V1__SetTermsRequest *terms, void *state) {
    manager *manager = state;
    project_record project;
    int64_t users[MOST_SHARES];
    hydra_status status;
    bool names_cost = hydra__v1__set_terms_request__has_cost(terms) && terms->cost[0];
    if (find_callers_project(manager, call->base, terms->project, &project, &status) &&
        check_right_to_set(manager, call->base, &project, terms, &status) &&
        (!names_cost || hy_name_check(terms->cost, &status)) && check_percents(terms, &status) &&
        find_sharers(manager, &project, terms, users, &status)) {
        store_set_terms(manager->store, project.id, terms, users, on_account_changed,
                        keep((pending){manager, call->base, NULL, project.id}));
    } else {
        fail_call(call->base, &status);
    }
}

static void deposit(hydra_v1_accounting_deposit_call *call,
                    const Hydra__V1__DepositRequest *request, void *state) {
    manager *manager = state;
    project_record project;
    request_key key;
    hydra_status status;
    if (!find_callers_project(manager, call->base, request->project, &project, &status) ||
        !check(request->microunits != 0 && request->microunits >= -MOST_AMOUNT &&
                   request->microunits <= MOST_AMOUNT,
               "a deposit or withdrawal is above 0, and at most 10^9 units", &status) ||
        !check(strlen(request->note) < LEDGER_NOTE_SIZE, "a note has at most 255 bytes", &status)) {
        fail_call(call->base, &status);
    } else if (accept_request_id(call->base, request->request_id, &key)) {
        store_deposit(manager->store, project.id, request, key, on_account_changed,
                      keep((pending){manager, call->base, NULL, project.id}));
    }
}

/* ---- The site's rules ---- */

static void reply_with_rules(manager *manager, hydra_call *call) {
    Hydra__V1__SiteRules rules;
    hydra_status status;
    if (!site_read_rules(manager, &rules, &status) ||
        !store_count_completions(manager->store, &rules.untold_completions, &status)) {
        fail_call(call, &status);
        return;
    }
    rules.filter = site_path(manager, SITE_FILTER_FILE);
    rules.has_filter = site_has_program(rules.filter);
    rules.hook = site_path(manager, STORE_HOOK_FILE);
    rules.has_hook = site_has_program(rules.hook);
    hydra_stub_reply(call, &rules.base);
    free(rules.filter);
    free(rules.hook);
}

static void get_site_rules(hydra_v1_accounting_get_site_rules_call *call,
                           const Hydra__V1__GetSiteRulesRequest *request, void *state) {
    (void)request;
    reply_with_rules(state, call->base);
}

static void on_rules_saved(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    if (written->code == HYDRA_OK) {
        reply_with_rules(pending->manager, pending->call);
    } else {
        fail_call(pending->call, written);
    }
    free(pending);
}

static void change_site_rules(hydra_v1_accounting_change_site_rules_call *call,
                              const Hydra__V1__SiteRules *rules, void *state) {
    manager *manager = state;
    if (hydra__v1__site_rules__has_program_timeout_ms(rules) &&
        (rules->program_timeout_ms < SHORTEST_PROGRAM_TIMEOUT_MS ||
         rules->program_timeout_ms > LONGEST_PROGRAM_TIMEOUT_MS)) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT,
                        "the programs' time limit must be from 10 ms to 10 minutes");
    } else {
        store_save_site_rules(manager->store, rules, on_rules_saved,
                              keep((pending){.manager = manager, .call = call->base}));
    }
}

void accounting_serve(manager *manager) {
    static const hydra_v1_accounting_handlers handlers = {
        .save_cost = save_cost,
        .remove_cost = remove_cost,
        .list_costs = list_costs,
        .set_terms = set_terms,
        .deposit = deposit,
        .list_accounts = handle_list_accounts,
        .list_ledger = handle_list_ledger,
        .get_usage = handle_get_usage,
        .export_ = handle_export,
        .get_site_rules = get_site_rules,
        .change_site_rules = change_site_rules,
    };
    hydra_v1_accounting_serve(manager->server, &handlers, manager);
}
