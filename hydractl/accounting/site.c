/* hydractl site. */
#include <inttypes.h>

#include "hydra/v1/accounting.hydra.h"
#include "hydractl/duration.h"
#include "hydractl/manager.h"
#include "hydractl/table.h"

static void print_rules(const void *message) {
    const Hydra__V1__SiteRules *rules = message;
    table table = table_with_headings((const char *[]){"RULE", "VALUE", "MEANING", NULL});
    table_add(&table, "require-project");
    table_add(&table, "%s", rules->requires_project ? "yes" : "no");
    table_add(&table, "whether users' jobs must have a project");
    table_add(&table, "time-limit");
    table_add(&table, "%s", duration_exactly(rules->program_timeout_ms).text);
    table_add(&table, "how long the filter or the hook may run");
    table_add(&table, "filter");
    table_add(&table, "%s", rules->has_filter ? "installed" : "none");
    table_add(&table, "%s may reject a submission", rules->filter);
    table_add(&table, "hook");
    table_add(&table, "%s", rules->has_hook ? "installed" : "none");
    table_add(&table, "%s is told when a job ends (%" PRId64 " waiting)", rules->hook,
              rules->untold_completions);
    table_print(&table);
}

static bool read_changes(const invocation *invocation, Hydra__V1__SiteRules *changes) {
    bool requires_project = false;
    int64_t timeout_ms = 0;
    bool ok = flag_yes_or_no(invocation, "require-project", &requires_project) &&
              flag_duration(invocation, "time-limit", &timeout_ms);
    if (flag_given(invocation, "require-project")) {
        hydra__v1__site_rules__set_requires_project(changes, requires_project);
    }
    if (flag_given(invocation, "time-limit")) {
        hydra__v1__site_rules__set_program_timeout_ms(changes, timeout_ms);
    }
    return ok;
}

static exit_status show_or_change(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__SiteRules changes = HYDRA__V1__SITE_RULES__INIT;
    if (!read_changes(invocation, &changes)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    Hydra__V1__GetSiteRulesRequest request = HYDRA__V1__GET_SITE_RULES_REQUEST__INIT;
    Hydra__V1__SiteRules *rules =
        hydra__v1__site_rules__get_packed_size(&changes) > 0
            ? hydra_v1_accounting_change_site_rules(channel, &changes, &prompt_call, &status)
            : hydra_v1_accounting_get_site_rules(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_accounting_proto, rules, &status, print_rules);
}

const command site_command = {
    .name = "site",
    .summary = "Show or change the site's rules for submissions, and its filter and hook",
    .usage = "[--require-project yes|no] [--time-limit TIME] [--json]",
    .description = "To install the filter or the hook, put a program at the path shown, on the\n"
                   "manager's machine. Each reads JSON on its standard input.",
    .example = "hydractl site --require-project yes",
    .flags = (const flag[]){{"require-project", 0, "yes|no", "refuse users' jobs that have none"},
                            {"time-limit", 0, "TIME", "how long the filter or the hook may run"},
                            JSON_FLAG,
                            {0}},
    .run_with_manager = show_or_change,
};
