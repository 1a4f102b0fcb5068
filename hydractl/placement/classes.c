/* hydractl class add, list and remove. */
#include <inttypes.h>

#include "cluster/program/memory.h"
#include "hydra/v1/placement.hydra.h"
#include "hydractl/flag_words.h"
#include "hydractl/manager.h"
#include "hydractl/placement/conditions.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define MOST_RANK 1000

/* ---- class list ---- */

static void add_members(table *table, const Hydra__V1__JobClass *job_class) {
    char *text;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    fputs(job_class->nodes[0] ? job_class->nodes : "all", stream);
    for (size_t i = 0; i < job_class->n_labels; i++) {
        fprintf(stream, "%s%s", i == 0 ? " labelled " : ",", job_class->labels[i]);
    }
    if (job_class->subgroup[0]) {
        fprintf(stream, " in subgroup %s", job_class->subgroup);
    }
    fputs(job_class->exclusive ? " (exclusive)" : "", stream);
    fclose(stream);
    table_add(table, "%s", text);
    free(text);
}

static void print_classes(const void *message) {
    const Hydra__V1__Rules *rules = message;
    table table = table_with_headings(
        (const char *[]){"CLASS", "MANDATORY", "OPTIONAL", "NODES", "SUCCEEDED", NULL});
    for (size_t i = 0; i < rules->n_classes; i++) {
        const Hydra__V1__JobClass *job_class = rules->classes[i];
        table_add(&table, "%s", job_class->name);
        for (int is_optional = 0; is_optional <= 1; is_optional++) {
            char *conditions = conditions_as_text(job_class, is_optional);
            table_add(&table, "%s", conditions);
            free(conditions);
        }
        add_members(&table, job_class);
        table_add(&table, "%" PRId64 "/%" PRId64, job_class->succeeded_jobs, job_class->ended_jobs);
    }
    table_print(&table);
}

static exit_status list_classes(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__GetRulesRequest request = HYDRA__V1__GET_RULES_REQUEST__INIT;
    void *rules = hydra_v1_placement_get_rules(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_placement_proto, rules, &status, print_classes);
}

const command class_list_command = {
    .name = "class list",
    .summary = "List the classes of jobs, and their nodes",
    .usage = "[--json]",
    .example = "hydractl class list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list_classes,
};

/* ---- class add ---- */

static exit_status change_classes(const invocation *invocation, hydra_channel *channel,
                                  const Hydra__V1__ChangeRulesRequest *change) {
    hydra_status status;
    void *rules = hydra_v1_placement_change_rules(channel, change, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_placement_proto, rules, &status, print_classes);
}

static bool add_conditions(const invocation *invocation, const char *flag,
                           const Hydra__V1__Condition *usual, Hydra__V1__JobClass *made) {
    int position = 0;
    for (const char *text; (text = flag_next(invocation, flag, &position));) {
        hydra_status status;
        Hydra__V1__Condition *condition = condition_parse(text, usual, &status);
        if (!condition) {
            report_usage(invocation, "--%s: %s", flag, status.message);
            return false;
        }
        made->conditions = grow(made->conditions, made->n_conditions, sizeof condition);
        made->conditions[made->n_conditions++] = condition;
    }
    return true;
}

static bool read_conditions(const invocation *invocation, Hydra__V1__JobClass *made) {
    Hydra__V1__Condition mandatory = HYDRA__V1__CONDITION__INIT;
    mandatory.rank = 1;
    mandatory.weight = 1;
    if (!flag_int32(invocation, "rank", 1, MOST_RANK, &mandatory.rank) ||
        !flag_int32(invocation, "weight", 0, MOST_RANK, &mandatory.weight)) {
        return false;
    }
    if (!flag_given(invocation, "mandatory")) {
        report_usage(invocation, "a class needs at least one --mandatory condition");
        return false;
    }
    Hydra__V1__Condition optional = mandatory;
    optional.is_optional = true;
    return add_conditions(invocation, "mandatory", &mandatory, made) &&
           add_conditions(invocation, "optional", &optional, made);
}

static exit_status add_class(const invocation *invocation, hydra_channel *channel) {
    words labels = flag_words(invocation, "label");
    Hydra__V1__JobClass made = HYDRA__V1__JOB_CLASS__INIT;
    made.name = invocation->arguments[0];
    made.nodes = flag_joined(invocation, "nodes");
    made.labels = labels.items;
    made.n_labels = labels.count;
    made.subgroup = flag_or_empty(invocation, "subgroup");
    made.exclusive = flag_given(invocation, "exclusive");
    Hydra__V1__ChangeRulesRequest change = HYDRA__V1__CHANGE_RULES_REQUEST__INIT;
    change.added_class = &made;
    exit_status result = read_conditions(invocation, &made)
                             ? change_classes(invocation, channel, &change)
                             : EXIT_USAGE;
    for (size_t i = 0; i < made.n_conditions; i++) {
        hydra_message_free(made.conditions[i]);
    }
    free(made.conditions);
    free(made.nodes);
    words_free(&labels);
    return result;
}

const command class_add_command = {
    .name = "class add",
    .summary = "Define a class of jobs and give it nodes, or replace one",
    .usage = "NAME --mandatory CONDITION [FLAGS]",
    .description =
        "A condition is a range of cpus, gpus, mem, disk or time-limit, as in cpus=8-64,\n"
        "mem=16G- or time-limit=-1h; or words for device, arch, os or label, as in\n"
        "arch=x86_64,aarch64. It may end with ,rank=N and ,weight=N. A job that matches\n"
        "several classes gets that with the highest rank, then the largest sum of weights,\n"
        "then the best history. For administrators.",
    .example =
        "hydractl class add big --mandatory mem=32G- --optional time-limit=-2d --subgroup high\n"
        "hydractl class add gpu --mandatory gpus=1- --rank 2 -w 'gpu[1-4]' --exclusive",
    .flags =
        (const flag[]){
            {"mandatory", 0, "CONDITION", "a job must ask for this; it can repeat"},
            {"optional", 0, "CONDITION", "a job must meet this if it asks at all; it can repeat"},
            {"rank", 0, "N", "for conditions that give none: from 1 to 1000 (1)"},
            {"weight", 0, "N", "the same, from 0 to 1000 (1)"},
            {"nodes", 'w', "SET", "its jobs run only on these nodes"},
            {"label", 0, "WORD", "and only on those with this label; it can repeat"},
            {"subgroup", 0, "NAME", "and only on those in this memory subgroup"},
            {"exclusive", 0, NULL, "keep jobs that have no class off those nodes"},
            JSON_FLAG,
            {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = add_class,
};

/* ---- class remove ---- */

static exit_status remove_class(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ChangeRulesRequest change = HYDRA__V1__CHANGE_RULES_REQUEST__INIT;
    change.removed_class = invocation->arguments[0];
    if (!change.removed_class[0]) {
        return report_usage(invocation, "the name is empty");
    }
    if (flag_given(invocation, "json")) {
        return change_classes(invocation, channel, &change);
    }
    hydra_status status;
    void *rules = hydra_v1_placement_change_rules(channel, &change, &prompt_call, &status);
    return confirm_reply(rules, &status, "removed class %s", change.removed_class);
}

const command class_remove_command = {
    .name = "class remove",
    .summary = "Remove a class, and its history",
    .usage = "NAME [--json]",
    .example = "hydractl class remove big",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = remove_class,
};
