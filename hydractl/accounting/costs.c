/* hydractl cost list, set and remove. */
#include <string.h>

#include "hydra/v1/accounting.hydra.h"
#include "hydractl/amounts.h"
#include "hydractl/manager.h"
#include "hydractl/table.h"

static void write_costs(Hydra__V1__Cost *const *costs, size_t count) {
    table table =
        table_with_headings((const char *[]){"NAME", "RATE", "OVER-RUN", "DESCRIPTION", NULL});
    for (size_t i = 0; i < count; i++) {
        table_add(&table, "%s", costs[i]->name);
        table_add(&table, "%s", units_exactly(costs[i]->normal_rate_microunits).text);
        table_add(&table, "%s", units_exactly(costs[i]->overrun_rate_microunits).text);
        table_add(&table, "%s", costs[i]->description);
    }
    table_print(&table);
}

/* ---- cost list ---- */

static Hydra__V1__ListCostsResponse *fetch_costs(hydra_channel *channel, hydra_status *status) {
    Hydra__V1__ListCostsRequest request = HYDRA__V1__LIST_COSTS_REQUEST__INIT;
    return hydra_v1_accounting_list_costs(channel, &request, &prompt_call, status);
}

static void print_costs(const void *message) {
    const Hydra__V1__ListCostsResponse *listing = message;
    write_costs(listing->costs, listing->n_costs);
}

static exit_status list_costs(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    void *reply = fetch_costs(channel, &status);
    return show_reply(invocation, &hydra_v1_accounting_proto, reply, &status, print_costs);
}

const command cost_list_command = {
    .name = "cost list",
    .summary = "List the cost structures: the units charged for a CPU-hour",
    .usage = "[--json]",
    .example = "hydractl cost list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_costs,
};

/* ---- cost set ---- */

static bool flag_units(const invocation *invocation, const char *name, int64_t *microunits) {
    return !flag_given(invocation, name) ||
           read_units(invocation, flag_value(invocation, name), microunits);
}

/* The cost borrows from the listing. */
static bool read_cost(const invocation *invocation, const Hydra__V1__ListCostsResponse *listing,
                      Hydra__V1__Cost *cost) {
    hydra__v1__cost__init(cost);
    cost->name = invocation->arguments[0];
    cost->normal_rate_microunits = MICROUNITS_PER_UNIT;
    bool is_new = true;
    for (size_t i = 0; i < listing->n_costs; i++) {
        if (!strcmp(listing->costs[i]->name, cost->name)) {
            *cost = *listing->costs[i];
            is_new = false;
        }
    }
    if (flag_given(invocation, "description")) {
        cost->description = flag_or_empty(invocation, "description");
    }
    bool ok = flag_units(invocation, "rate", &cost->normal_rate_microunits);
    if (is_new) {
        cost->overrun_rate_microunits = cost->normal_rate_microunits;
    }
    return ok && flag_units(invocation, "overrun-rate", &cost->overrun_rate_microunits);
}

static void print_cost(const void *message) {
    write_costs((Hydra__V1__Cost *[]){(Hydra__V1__Cost *)message}, 1);
}

static exit_status set_cost(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListCostsResponse *listing = fetch_costs(channel, &status);
    if (!listing) {
        return report_manager_failure(&status);
    }
    Hydra__V1__Cost cost;
    exit_status result = EXIT_USAGE;
    if (read_cost(invocation, listing, &cost)) {
        void *reply = hydra_v1_accounting_save_cost(channel, &cost, &prompt_call, &status);
        result = show_reply(invocation, &hydra_v1_accounting_proto, reply, &status, print_cost);
    }
    hydra_message_free(listing);
    return result;
}

const command cost_set_command = {
    .name = "cost set",
    .summary = "Add a cost structure, or change one",
    .usage = "NAME [--rate UNITS] [--overrun-rate UNITS] [--description TEXT] [--json]",
    .description = "A job pays the rates that its project has when the job ends.",
    .example = "hydractl cost set students --rate 0.5 --overrun-rate 1",
    .flags = (const flag[]){{"rate", 0, "UNITS", "for a CPU-hour that the balance covers (1)"},
                            {"overrun-rate", 0, "UNITS", "for one that it does not (the same)"},
                            {"description", 0, "TEXT", "whom it is for"},
                            JSON_FLAG,
                            {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = set_cost,
};

/* ---- cost remove ---- */

static exit_status remove_cost(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__RemoveCostRequest request = HYDRA__V1__REMOVE_COST_REQUEST__INIT;
    request.name = invocation->arguments[0];
    hydra_status status;
    void *reply = hydra_v1_accounting_remove_cost(channel, &request, &prompt_call, &status);
    return confirm_reply(reply, &status, "removed the cost structure %s", request.name);
}

const command cost_remove_command = {
    .name = "cost remove",
    .summary = "Remove a cost structure that no project uses",
    .usage = "NAME",
    .example = "hydractl cost remove students",
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = remove_cost,
};
