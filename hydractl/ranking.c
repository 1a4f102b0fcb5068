/* hydractl policy and job why: how the scheduler sees each node. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "hydra/v1/placement.hydra.h"
#include "hydractl/job_session.h"
#include "hydractl/job_text.h"
#include "hydractl/manager.h"
#include "hydractl/placement_flags.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define PARAMETER(name) HYDRA__V1__WEIGHT__PARAMETER__##name
#define FIRST_PARAMETER PARAMETER(FLOPS)
#define PARAMETER_END (PARAMETER(FAN) + 1)

extern const command policy_set_command;

#define MHZ_PER_GHZ 1e3
#define FLOPS_PER_GFLOPS 1e9

/* ---- The table ---- */

static const Hydra__V1__Grade *find_grade(const Hydra__V1__Standing *node, int parameter) {
    for (size_t i = 0; i < node->n_grades; i++) {
        if ((int)node->grades[i]->parameter == parameter) {
            return node->grades[i];
        }
    }
    return NULL;
}

static void add_grade(table *table, const Hydra__V1__Grade *grade) {
    switch (grade ? grade->parameter : PARAMETER(PARAMETER_UNSPECIFIED)) {
    case PARAMETER(FLOPS):
        table_add(table, "%s %.1fG", grade->letter, grade->value / FLOPS_PER_GFLOPS);
        break;
    case PARAMETER(SPEED):
        table_add(table, "%s %.1fGHz", grade->letter, grade->value / MHZ_PER_GHZ);
        break;
    case PARAMETER(CACHE):
    case PARAMETER(NETWORK):
        table_add(table, "%s %s%s", grade->letter, size_roughly((int64_t)grade->value).text,
                  grade->parameter == PARAMETER(NETWORK) ? "/s" : "");
        break;
    case PARAMETER(LOAD):
    case PARAMETER(MEMORY):
        table_add(table, "%s %.0f%%", grade->letter, grade->value);
        break;
    case PARAMETER(POWER):
        table_add(table, "%s %.0fW", grade->letter, grade->value);
        break;
    case PARAMETER(TEMPERATURE):
        table_add(table, "%s %.0fC", grade->letter, grade->value);
        break;
    case PARAMETER(FAN):
        table_add(table, "%s %.0frpm", grade->letter, grade->value);
        break;
    default:
        table_add(table, "-");
    }
}

static void add_heading(table *table, int parameter) {
    char *name = copy_text(parameter_name(parameter));
    for (char *letter = name; *letter; letter++) {
        *letter = (char)toupper((unsigned char)*letter);
    }
    table_add(table, "%s", name);
    free(name);
}

static void add_node(table *table, const Hydra__V1__Standing *node, const bool *is_shown,
                     const char *ready) {
    table_add(table, "%s", node->node);
    if (hydra__v1__standing__has_qos(node)) {
        table_add(table, "%.2f", node->qos);
    } else {
        table_add(table, "-");
    }
    for (int i = FIRST_PARAMETER; i < PARAMETER_END; i++) {
        if (is_shown[i]) {
            add_grade(table, find_grade(node, i));
        }
    }
    table_add(table, "%s", node->delay[0] ? node->delay : ready);
}

/* Only the parameters that some node has get a column. */
static void print_grades(const Hydra__V1__Ranking *ranking, size_t count, const char *ready) {
    bool is_shown[PARAMETER_END] = {false};
    table table = {.column_count = 3};
    table_add(&table, "NODE");
    table_add(&table, "QOS");
    for (int i = FIRST_PARAMETER; i < PARAMETER_END; i++) {
        for (size_t j = 0; j < count && !is_shown[i]; j++) {
            is_shown[i] = find_grade(ranking->nodes[j], i) != NULL;
        }
        if (is_shown[i]) {
            table.column_count++;
            add_heading(&table, i);
        }
    }
    table_add(&table, "NOW");
    for (size_t i = 0; i < count; i++) {
        add_node(&table, ranking->nodes[i], is_shown, ready);
    }
    putchar('\n');
    table_print(&table);
}

static void print_exclusions(const Hydra__V1__Ranking *ranking, size_t first) {
    table table = table_with_headings((const char *[]){"NODE", "EXCLUDED BECAUSE IT", NULL});
    for (size_t i = first; i < ranking->n_nodes; i++) {
        table_add(&table, "%s", ranking->nodes[i]->node);
        table_add(&table, "%s", ranking->nodes[i]->exclusion);
    }
    putchar('\n');
    table_print(&table);
}

static void print_ranking(const Hydra__V1__Ranking *ranking, const char *ready) {
    const Hydra__V1__Policy *policy = ranking->policy;
    printf("Policy    %s", profile_name(policy->profile));
    for (size_t i = 0; i < policy->n_weights; i++) {
        printf("%s%s=%d", i == 0 ? ": " : " ", parameter_name(policy->weights[i]->parameter),
               policy->weights[i]->weight);
    }
    putchar('\n');
    size_t count = 0;
    while (count < ranking->n_nodes && !ranking->nodes[count]->exclusion[0]) {
        count++;
    }
    if (count > 0) {
        print_grades(ranking, count, ready);
    }
    if (count < ranking->n_nodes) {
        print_exclusions(ranking, count);
    }
    if (ranking->n_nodes == 0) {
        puts("\nThe cluster has no nodes now.");
    }
}

/* ---- policy ---- */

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

static exit_status run_policy(const invocation *invocation) {
    return with_manager(invocation, show_or_set_policy);
}

const command policy_show_command = {
    .name = "policy show",
    .summary = "Show how the nodes rank under the cluster's policy, or under another",
    .usage = "[PROFILE] [--weight NAME=N] [--json]",
    .description = "A profile is " PROFILE_NAMES ".",
    .example = "hydractl policy show\nhydractl policy show power --weight fan=1",
    .flags = (const flag[]){WEIGHT_FLAG, JSON_FLAG, {0}},
    .max_arguments = 1,
    .run = run_policy,
};

const command policy_set_command = {
    .name = "policy set",
    .summary = "Choose how nodes are ranked for the jobs that name no policy",
    .usage = "PROFILE [--weight NAME=N] [--json]",
    .description = "A profile is " PROFILE_NAMES ". For administrators.",
    .example = "hydractl policy set power\nhydractl policy set balanced --weight load=5,memory=4",
    .flags = (const flag[]){WEIGHT_FLAG, JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_policy,
};

/* ---- job why ---- */

static void print_line(const char *label, const char *text) {
    if (text[0]) {
        printf("%-10s", label);
        print_text(stdout, text);
        putchar('\n');
    }
}

static void print_prospects(const Hydra__V1__Explanation *explanation) {
    table table = table_with_headings((const char *[]){"POOL", "CAN RUN IT", "NOTE", NULL});
    for (size_t i = 0; i < explanation->n_pools; i++) {
        table_add(&table, "%s", explanation->pools[i]->pool);
        table_add(&table, "%s", explanation->pools[i]->could_run ? "yes" : "no");
        table_add(&table, "%s", explanation->pools[i]->outlook);
    }
    putchar('\n');
    table_print(&table);
}

static void print_explanation(const void *message) {
    const Hydra__V1__Explanation *explanation = message;
    print_line("Class", explanation->job_class);
    print_line("Subgroup", explanation->subgroup);
    print_ranking(explanation->ranking, "has room");
    if (explanation->n_pools > 0) {
        print_prospects(explanation);
    }
}

static exit_status explain_job(const invocation *invocation, job_session *session,
                               const Hydra__V1__Job *job) {
    Hydra__V1__ExplainJobRequest request = HYDRA__V1__EXPLAIN_JOB_REQUEST__INIT;
    request.job_id = job->id;
    hydra_status status;
    Hydra__V1__Explanation *reply =
        hydra_v1_placement_explain_job(session->channel, &request, &prompt_call, &status);
    if (reply && !flag_given(invocation, "json")) {
        printf("Job       %" PRId64 " (%s)%s\n", job->id, job_state_name(job),
               job->ended_ms ? ", as if it were submitted now" : "");
        char *flags = placement_as_flags(job->spec);
        print_line("Needs", flags);
        free(flags);
        print_line("Notice",
                   strstr(job->notice, "job why") ? "no node that is up can run it" : job->notice);
    }
    return show_reply(invocation, &hydra_v1_placement_proto, reply, &status, print_explanation);
}

static exit_status run_job_why(const invocation *invocation) {
    return with_job(invocation, explain_job);
}

const command job_why_command = {
    .name = "job why",
    .summary = "Show what excludes each node from a job, or the grades behind its score",
    .usage = "[ID|last] [--json]",
    .description =
        "The next task goes to the first node in the list that has room.\n"
        "Each pool is listed too, with whether a node that it borrows could run the job.",
    .example = "hydractl job why 7",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .max_arguments = 1,
    .run = run_job_why,
};
