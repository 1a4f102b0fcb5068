/* Sorting jobs into classes, and jobs and nodes into memory subgroups. */
#include "manager/scheduler/classes.h"

#include <string.h>

#include "cluster/name.h"
#include "manager/scheduler/qos.h"
#include "manager/scheduler/requirements.h"

#define CHARACTERISTIC(name) HYDRA__V1__CONDITION__CHARACTERISTIC__##name

#define MOST_CLASSES 100
#define MOST_SUBGROUPS 16
#define MOST_RANK 1000
#define MOST_WEIGHT 1000

static const char *const device_words[] = {"", "cpu", "gpu", "any"};

/* ---- One condition ---- */

/* What a job says of one characteristic: a number, some words, or nothing. */
typedef struct statement {
    bool is_made;
    int64_t number;
    const char *const *words;
    size_t word_count;
} statement;

static statement of_size(int64_t size) {
    return (statement){.is_made = size > 0, .number = size};
}

static statement of_word(const char *const *word) {
    return (statement){.is_made = (*word)[0] != '\0', .words = word, .word_count = 1};
}

static statement state(const Hydra__V1__JobSpec *spec,
                       Hydra__V1__Condition__Characteristic characteristic) {
    static const Hydra__V1__Requirements nothing = HYDRA__V1__REQUIREMENTS__INIT;
    const Hydra__V1__Requirements *given = spec->requirements ? spec->requirements : &nothing;
    demand demand = demand_of(given);
    bool needs_gpus = demand.device_filter == ANY_GPU || demand.device_filter == OPENCL_GPU;
    switch (characteristic) {
    case CHARACTERISTIC(CPUS):
        return of_size(demand.cpus);
    case CHARACTERISTIC(GPUS):
        return (statement){.is_made = true, .number = needs_gpus ? demand.device_count : 0};
    case CHARACTERISTIC(MEMORY):
        return of_size(demand.memory_bytes);
    case CHARACTERISTIC(DISK):
        return of_size(demand.disk_bytes);
    case CHARACTERISTIC(TIME_LIMIT):
        return of_size(spec->process ? spec->process->timeout_ms : 0);
    case CHARACTERISTIC(DEVICE):
        return of_word(&device_words[given->device]);
    case CHARACTERISTIC(ARCHITECTURE):
        return of_word((const char *const *)&given->architecture);
    case CHARACTERISTIC(OS):
        return of_word((const char *const *)&given->os);
    default:
        return (statement){given->n_labels > 0, 0, (const char *const *)given->labels,
                           given->n_labels};
    }
}

static bool takes_words(const Hydra__V1__Condition *condition) {
    return condition->characteristic >= CHARACTERISTIC(DEVICE);
}

static bool words_are_same(const Hydra__V1__Condition *condition, const char *a, const char *b) {
    switch (condition->characteristic) {
    case CHARACTERISTIC(ARCHITECTURE):
        return architectures_are_same(a, b);
    case CHARACTERISTIC(LABEL):
        return !strcmp(a, b);
    default:
        return !strcasecmp(a, b);
    }
}

static bool is_in_range(const Hydra__V1__Condition *condition, const statement *statement) {
    if (!takes_words(condition)) {
        return statement->number >= condition->least &&
               (!hydra__v1__condition__has_most(condition) || statement->number <= condition->most);
    }
    for (size_t i = 0; i < statement->word_count; i++) {
        for (size_t j = 0; j < condition->n_words; j++) {
            if (words_are_same(condition, statement->words[i], condition->words[j])) {
                return true;
            }
        }
    }
    return false;
}

/* ---- Classes ---- */

typedef struct match {
    int32_t rank; /* 0 if the job is not of the class */
    int32_t weight;
    double history;
} match;

static match match_class(const Hydra__V1__JobClass *job_class, const Hydra__V1__JobSpec *spec) {
    /* Laplace's rule of succession, so that a class with no history stands at one half. */
    match found = {.history = ((double)job_class->succeeded_jobs + 1) /
                              ((double)job_class->ended_jobs + 2)};
    for (size_t i = 0; i < job_class->n_conditions; i++) {
        const Hydra__V1__Condition *condition = job_class->conditions[i];
        statement statement = state(spec, condition->characteristic);
        if (statement.is_made ? !is_in_range(condition, &statement) : !condition->is_optional) {
            return (match){0};
        }
        if (statement.is_made) {
            found.rank = condition->rank > found.rank ? condition->rank : found.rank;
            found.weight += condition->weight;
        }
    }
    return found;
}

static bool is_better(const match *a, const match *b) {
    if (a->rank != b->rank) {
        return a->rank > b->rank;
    }
    return a->weight != b->weight ? a->weight > b->weight : a->history > b->history;
}

int classify(const Hydra__V1__Rules *rules, const Hydra__V1__JobSpec *spec) {
    int chosen = NO_CLASS;
    match best = {0};
    for (size_t i = 0; i < rules->n_classes; i++) {
        match found = match_class(rules->classes[i], spec);
        if (is_better(&found, &best)) {
            best = found;
            chosen = (int)i;
        }
    }
    return chosen;
}

int find_class(const Hydra__V1__Rules *rules, const char *name) {
    for (size_t i = 0; i < rules->n_classes; i++) {
        if (!strcmp(rules->classes[i]->name, name)) {
            return (int)i;
        }
    }
    return NO_CLASS;
}

/* ---- Subgroups ---- */

const Hydra__V1__Subgroup *find_subgroup(const Hydra__V1__Rules *rules, const char *name) {
    for (size_t i = 0; i < rules->n_subgroups; i++) {
        if (!strcmp(rules->subgroups[i]->name, name)) {
            return rules->subgroups[i];
        }
    }
    return NULL;
}

size_t count_subgroups_reached(const Hydra__V1__Rules *rules, int64_t memory_bytes) {
    size_t count = 0;
    while (count < rules->n_subgroups &&
           rules->subgroups[count]->least_memory_bytes <= memory_bytes) {
        count++;
    }
    return count;
}

/* ---- Checks ---- */

static bool are_device_words(const Hydra__V1__Condition *condition) {
    for (size_t i = 0; i < condition->n_words; i++) {
        const char *word = condition->words[i];
        if (strcasecmp(word, "cpu") != 0 && strcasecmp(word, "gpu") != 0 &&
            strcasecmp(word, "any") != 0) {
            return false;
        }
    }
    return true;
}

static const char *find_fault(const Hydra__V1__Condition *condition) {
    bool has_most = hydra__v1__condition__has_most(condition);
    if (condition->characteristic < CHARACTERISTIC(CPUS) ||
        condition->characteristic > CHARACTERISTIC(LABEL)) {
        return "a condition must name a characteristic";
    }
    if (takes_words(condition) ? condition->n_words == 0 || condition->least != 0 || has_most
                               : condition->n_words > 0) {
        return "a device, architecture, OS or label takes words, and the others take a range";
    }
    if (condition->characteristic == CHARACTERISTIC(DEVICE) && !are_device_words(condition)) {
        return "a device is cpu, gpu or any";
    }
    if (condition->least < 0 || (has_most && condition->most < condition->least)) {
        return "a range must start at 0 or more, and not end before it starts";
    }
    if (condition->rank < 1 || condition->rank > MOST_RANK || condition->weight < 0 ||
        condition->weight > MOST_WEIGHT) {
        return "a rank is from 1 to 1000, and a weight from 0 to 1000";
    }
    return NULL;
}

static bool check_conditions(const Hydra__V1__JobClass *job_class, hydra_status *status) {
    bool is_seen[CHARACTERISTIC(LABEL) + 1] = {false};
    bool has_mandatory = false;
    for (size_t i = 0; i < job_class->n_conditions; i++) {
        const Hydra__V1__Condition *condition = job_class->conditions[i];
        const char *fault = find_fault(condition);
        if (fault || is_seen[condition->characteristic]) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s",
                                    fault ? fault : "it has two conditions on one characteristic");
        }
        if (!words_check("words", condition->words, condition->n_words, status)) {
            return false;
        }
        is_seen[condition->characteristic] = true;
        has_mandatory |= !condition->is_optional;
    }
    return has_mandatory ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it needs a mandatory condition");
}

static bool check_class(const Hydra__V1__Rules *rules, const Hydra__V1__JobClass *job_class,
                        hydra_status *status) {
    if (!hy_name_check(job_class->name, status)) {
        return false;
    }
    bool ok = check_conditions(job_class, status) && node_set_check(job_class->nodes, status) &&
              words_check("labels", job_class->labels, job_class->n_labels, status) &&
              (!job_class->subgroup[0] || find_subgroup(rules, job_class->subgroup) ||
               hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it needs the subgroup %.64s: see \"hydractl subgroups\"",
                                job_class->subgroup));
    return ok ||
           hydra_status_set(status, status->code, "class %s: %s", job_class->name, status->message);
}

static bool check_subgroup(const Hydra__V1__Rules *rules, size_t index, hydra_status *status) {
    const Hydra__V1__Subgroup *subgroup = rules->subgroups[index];
    int64_t before_bytes = index > 0 ? rules->subgroups[index - 1]->least_memory_bytes : -1;
    return hy_name_check(subgroup->name, status) &&
           ((find_subgroup(rules, subgroup->name) == subgroup &&
             subgroup->least_memory_bytes > before_bytes) ||
            hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                             "subgroup %s needs a name of its own, and more memory than the one "
                             "before it",
                             subgroup->name));
}

bool rules_check(const Hydra__V1__Rules *rules, hydra_status *status) {
    if (rules->n_classes > MOST_CLASSES || rules->n_subgroups > MOST_SUBGROUPS) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "a cluster has at most %d classes and %d subgroups", MOST_CLASSES,
                                MOST_SUBGROUPS);
    }
    bool ok = policy_check(rules->policy, status);
    for (size_t i = 0; ok && i < rules->n_subgroups; i++) {
        ok = check_subgroup(rules, i, status);
    }
    for (size_t i = 0; ok && i < rules->n_classes; i++) {
        ok = check_class(rules, rules->classes[i], status);
    }
    return ok;
}
