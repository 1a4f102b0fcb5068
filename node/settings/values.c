/* Reading each kind of value that a setting may have. */
#include "node/settings/values.h"

#include <math.h>
#include <string.h>

#include "cluster/name.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/size.h"
#include "cluster/program/text.h"
#include "node/devices/list.h"

#define TEXT_MAX_BYTES 200
#define LABEL_SEPARATORS ", \t"
#define MAX_SHARES 4096
#define MIN_THRESHOLD 0.01
#define MIN_INTERVAL_SECONDS 0.01
#define MIN_TIMEOUT_SECONDS 0.001
#define MAX_SECONDS 3600

/* ---- Strings ---- */

static bool set_string(const char *value, void *member) {
    char **string = member;
    free(*string);
    *string = copy_text(value);
    return true;
}

bool parse_name(const char *value, void *member, hydra_status *status) {
    return hy_name_check(value, status) && set_string(value, member);
}

bool parse_path(const char *value, void *member, hydra_status *status) {
    return value[0] ? set_string(value, member)
                    : hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it needs a path");
}

bool parse_address(const char *value, void *member, hydra_status *status) {
    return strchr(value, ':')
               ? set_string(value, member)
               : hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                  "it needs an address with a port, as in HOST:PORT");
}

bool parse_text(const char *value, void *member, hydra_status *status) {
    char safe[2 * TEXT_MAX_BYTES];
    if (!value[0] || strlen(value) > TEXT_MAX_BYTES ||
        strcmp(value, escape_text(value, safe, sizeof safe)) != 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it needs 1 to %d bytes of UTF-8, with no control characters",
                                TEXT_MAX_BYTES);
    }
    return set_string(value, member);
}

bool parse_devices(const char *value, void *member, hydra_status *status) {
    if (!device_choice_check(value, status)) {
        return false;
    }
    char **choice = member;
    free(*choice);
    *choice = strcmp(value, "all") ? copy_text(value) : NULL;
    return true;
}

bool parser_keeps_string(value_parser *parse) {
    return parse == parse_name || parse == parse_path || parse == parse_address ||
           parse == parse_text || parse == parse_devices;
}

/* ---- Choices ---- */

static bool parse_either(const char *value, const char *if_false, const char *if_true, bool *result,
                         hydra_status *status) {
    *result = !strcasecmp(value, if_true);
    return *result || !strcasecmp(value, if_false) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it needs %s or %s", if_false, if_true);
}

bool parse_refusal(const char *value, void *member, hydra_status *status) {
    return parse_either(value, "on", "off", member, status);
}

bool parse_memory_limits(const char *value, void *member, hydra_status *status) {
    return parse_either(value, "auto", "polling", member, status);
}

/* ---- Numbers ---- */

bool parse_gpu_share(const char *value, void *member, hydra_status *status) {
    char *end;
    long number = strtol(value, &end, 10);
    long count = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (*end || number < 1 || number > count || count > MAX_SHARES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it needs K/N, such as 1/2, with K from 1 to N and N up to %d",
                                MAX_SHARES);
    }
    *(gpu_share *)member = (gpu_share){(int)number, (int)count};
    return true;
}

bool parse_cpus(const char *value, void *member, hydra_status *status) {
    char *end;
    long cpus = strtol(value, &end, 10);
    if (end == value || *end || cpus < 0 || cpus > NODE_MAX_CPUS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it needs a whole number from 0 to %d", NODE_MAX_CPUS);
    }
    *(int *)member = (int)cpus;
    return true;
}

bool parse_size(const char *value, void *member, hydra_status *status) {
    return (size_parse(value, member) && *(int64_t *)member > 0) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "it needs a size above 0 with its unit, such as 512M or 1.5G");
}

static bool parse_between(const char *value, double least, double most, double *result,
                          hydra_status *status) {
    char *end;
    *result = strtod(value, &end);
    return (!*end && *result >= least && *result <= most) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it needs a number from %g to %g",
                            least, most);
}

bool parse_flops(const char *value, void *member, hydra_status *status) {
    return parse_between(value, 1, REPORT_MAX_AMOUNT, member, status);
}

bool parse_horsepower(const char *value, void *member, hydra_status *status) {
    return parse_between(value, MIN_HORSEPOWER, MAX_HORSEPOWER, member, status);
}

bool parse_threshold(const char *value, void *member, hydra_status *status) {
    if (!strcasecmp(value, "off")) {
        *(double *)member = 0;
        return true;
    }
    return parse_between(value, MIN_THRESHOLD, NODE_MAX_CPUS, member, status);
}

static bool parse_seconds(const char *value, double least, int64_t *result_ms,
                          hydra_status *status) {
    double seconds;
    if (!parse_between(value, least, MAX_SECONDS, &seconds, status)) {
        return hydra_status_set(status, status->code, "%s, in seconds", status->message);
    }
    *result_ms = llround(seconds * MS_PER_SECOND);
    return true;
}

bool parse_threshold_interval(const char *value, void *member, hydra_status *status) {
    return parse_seconds(value, MIN_INTERVAL_SECONDS, member, status);
}

bool parse_device_timeout(const char *value, void *member, hydra_status *status) {
    return parse_seconds(value, MIN_TIMEOUT_SECONDS, member, status);
}

/* ---- Labels ---- */

static bool add_label(label_list *labels, const char *label, hydra_status *status) {
    for (size_t i = 0; i < labels->count; i++) {
        if (!strcmp(labels->words[i], label)) {
            return true;
        }
    }
    if (labels->count == REPORT_MAX_LABELS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a node may have at most %d labels",
                                REPORT_MAX_LABELS);
    }
    labels->words = grow(labels->words, labels->count, sizeof *labels->words);
    labels->words[labels->count++] = copy_text(label);
    return true;
}

bool parse_labels(const char *value, void *member, hydra_status *status) {
    char *words = copy_text(value);
    char *rest;
    char *word = strtok_r(words, LABEL_SEPARATORS, &rest);
    bool ok = word || report_check_label("", status);
    for (; ok && word; word = strtok_r(NULL, LABEL_SEPARATORS, &rest)) {
        ok = report_check_label(word, status) && add_label(member, word, status);
    }
    free(words);
    return ok;
}
