/* hydractl policy show and set. */
#include "hydra/v1/placement.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/placement/placement_flags.h"
#include "hydractl/placement/ranking.h"
#include "hydractl/table.h"

extern const command policy_set_command;

static void print_cluster_ranking(const void *ranking) {
    print_ranking(ranking, "is up");
}

static bool set_policy(hydra_channel *channel, Hydra__V1__Policy *policy, hydra_status *status) {
    Hydra__V1__ChangeRulesRequest request = HYDRA__V1__CHANGE_RULES_REQUEST__INIT;
    request.policy = policy;
    Hydra__V1__Rules *rules =
        hydra_v1_placement_change_rules(channel, &request, &prompt_call, status);
    bool ok = rules != NULL;
    hydra_message_free(rules);
    return ok;
}

static exit_status show_or_set_policy(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__RankNodesRequest request = HYDRA__V1__RANK_NODES_REQUEST__INIT;
    if (!policy_from_flags(invocation, invocation->arguments[0], &request.policy)) {
        return EXIT_USAGE;
    }
    bool is_set = invocation->command == &policy_set_command;
    hydra_status status;
    Hydra__V1__Ranking *ranking =
        !is_set || set_policy(channel, request.policy, &status)
            ? hydra_v1_placement_rank_nodes(channel, &request, &prompt_call, &status)
            : NULL;
    hydra_message_free(request.policy);
    return show_reply(invocation, &hydra_v1_placement_proto, ranking, &status,
                      print_cluster_ranking);
}

const command policy_show_command = {
    .name = "policy show",
    .summary = "Show how the nodes rank under the cluster's policy, or under another",
    .usage = "[" PROFILE_CHOICES "] [--weight NAME=N] [--json]",
    .example = "hydractl policy show\nhydractl policy show power --weight fan=1",
    .flags = (const flag[]){WEIGHT_FLAG, JSON_FLAG, {0}},
    .max_arguments = 1,
    .run_with_manager = show_or_set_policy,
};

const command policy_set_command = {
    .name = "policy set",
    .summary = "Choose how nodes are ranked for the jobs that name no policy",
    .usage = PROFILE_CHOICES " [--weight NAME=N] [--json]",
    .description = "For administrators.",
    .example = "hydractl policy set power\nhydractl policy set balanced --weight load=5,memory=4",
    .flags = (const flag[]){WEIGHT_FLAG, JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = show_or_set_policy,
};
