/* hydractl subgroups. */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "cluster/program/size.h"
#include "hydra/v1/placement.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static int compare_subgroups(const void *first, const void *second) {
    int64_t a = (*(Hydra__V1__Subgroup *const *)first)->least_memory_bytes;
    int64_t b = (*(Hydra__V1__Subgroup *const *)second)->least_memory_bytes;
    return (a > b) - (a < b);
}

/* It cuts each argument at its '='. */
static bool read_subgroups(const invocation *invocation, Hydra__V1__Subgroup *subgroups,
                           Hydra__V1__ChangeRulesRequest *change) {
    for (int i = 0; i < invocation->argument_count; i++) {
        char *equals = strchr(invocation->arguments[i], '=');
        hydra__v1__subgroup__init(&subgroups[i]);
        if (!equals || !size_parse(equals + 1, &subgroups[i].least_memory_bytes)) {
            report_usage(invocation, "\"%s\" must be a name and a size, as in high=24G",
                         invocation->arguments[i]);
            return false;
        }
        *equals = '\0';
        subgroups[i].name = invocation->arguments[i];
        change->subgroups[change->n_subgroups++] = &subgroups[i];
    }
    qsort(change->subgroups, change->n_subgroups, sizeof(Hydra__V1__Subgroup *), compare_subgroups);
    return true;
}

static void print_subgroups(const Hydra__V1__Rules *rules, const Hydra__V1__Ranking *ranking) {
    table table = table_with_headings((const char *[]){"SUBGROUP", "FROM", "NODES", NULL});
    for (size_t i = 0; i < rules->n_subgroups; i++) {
        name_list members = {0};
        for (size_t j = 0; j < ranking->n_nodes; j++) {
            if (ranking->nodes[j]->n_subgroups > i) {
                name_list_add(&members, ranking->nodes[j]->node);
            }
        }
        char *folded = name_list_fold(&members);
        table_add(&table, "%s", rules->subgroups[i]->name);
        table_add(&table, "%s", size_roughly(rules->subgroups[i]->least_memory_bytes).text);
        table_add(&table, "%s", folded);
        free(folded);
    }
    table_print(&table);
}

static exit_status show_subgroups(const invocation *invocation, hydra_channel *channel,
                                  const Hydra__V1__ChangeRulesRequest *change) {
    hydra_status status;
    Hydra__V1__RankNodesRequest request = HYDRA__V1__RANK_NODES_REQUEST__INIT;
    Hydra__V1__GetRulesRequest question = HYDRA__V1__GET_RULES_REQUEST__INIT;
    Hydra__V1__Rules *rules =
        change->n_subgroups > 0
            ? hydra_v1_placement_change_rules(channel, change, &prompt_call, &status)
            : hydra_v1_placement_get_rules(channel, &question, &prompt_call, &status);
    Hydra__V1__Ranking *ranking =
        rules ? hydra_v1_placement_rank_nodes(channel, &request, &prompt_call, &status) : NULL;
    exit_status result = EXIT_OK;
    if (!ranking) {
        result = report_manager_failure(&status);
    } else if (flag_given(invocation, "json")) {
        result = print_as_json(&hydra_v1_placement_proto, &rules->base);
    } else {
        print_subgroups(rules, ranking);
    }
    hydra_message_free(ranking);
    hydra_message_free(rules);
    return result;
}

static exit_status show_or_set_subgroups(const invocation *invocation, hydra_channel *channel) {
    size_t count = (size_t)invocation->argument_count;
    Hydra__V1__Subgroup *subgroups = allocate(count, sizeof *subgroups);
    Hydra__V1__ChangeRulesRequest change = HYDRA__V1__CHANGE_RULES_REQUEST__INIT;
    change.subgroups = allocate(count, sizeof(Hydra__V1__Subgroup *));
    exit_status result = read_subgroups(invocation, subgroups, &change)
                             ? show_subgroups(invocation, channel, &change)
                             : EXIT_USAGE;
    free(change.subgroups);
    free(subgroups);
    return result;
}

const command subgroups_command = {
    .name = "subgroups",
    .summary = "List the memory subgroups, or as an administrator replace them",
    .usage = "[NAME=SIZE...] [--json]",
    .description = "A node is in every subgroup whose size its memory reaches.",
    .example = "hydractl subgroups\nhydractl subgroups small=0 medium=12G large=48G",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .max_arguments = ANY_NUMBER,
    .run_with_manager = show_or_set_subgroups,
};
