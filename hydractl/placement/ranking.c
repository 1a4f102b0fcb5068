/* How the scheduler sees each node. */
#include "hydractl/placement/ranking.h"

#include <ctype.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "cluster/program/size.h"
#include "hydractl/placement/placement_flags.h"
#include "hydractl/table.h"

#define PARAMETER(name) HYDRA__V1__WEIGHT__PARAMETER__##name
#define FIRST_PARAMETER PARAMETER(FLOPS)
#define PARAMETER_END (PARAMETER(FAN) + 1)

#define MHZ_PER_GHZ 1e3
#define FLOPS_PER_GFLOPS 1e9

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

/* Adds one row for all the nodes that have the exclusion, unless an earlier node had it. */
static void add_exclusion(table *table, const Hydra__V1__Ranking *ranking, size_t index) {
    const char *exclusion = ranking->nodes[index]->exclusion;
    for (size_t i = 0; i < index; i++) {
        if (!strcmp(ranking->nodes[i]->exclusion, exclusion)) {
            return;
        }
    }
    name_list names = {0};
    for (size_t i = index; i < ranking->n_nodes; i++) {
        if (!strcmp(ranking->nodes[i]->exclusion, exclusion)) {
            name_list_add(&names, ranking->nodes[i]->node);
        }
    }
    char *folded = name_list_fold(&names);
    table_add_field(table, folded, "%s", exclusion);
    free(folded);
}

static void print_exclusions(const Hydra__V1__Ranking *ranking, size_t first) {
    table table = table_with_headings((const char *[]){"NODE", "EXCLUDED BECAUSE IT", NULL});
    for (size_t i = first; i < ranking->n_nodes; i++) {
        add_exclusion(&table, ranking, i);
    }
    putchar('\n');
    table_print(&table);
}

void print_ranking(const Hydra__V1__Ranking *ranking, const char *ready) {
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
