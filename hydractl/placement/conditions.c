/* A class's conditions, as people write them. */
#include "hydractl/placement/conditions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "hydractl/duration.h"
#include "hydractl/flag_words.h"

#define CHARACTERISTIC(name) HYDRA__V1__CONDITION__CHARACTERISTIC__##name

/* As the flags of submit, in the enum's order. */
static const char *const names[] = {NULL,         "cpus",   "gpus", "mem", "disk",
                                    "time-limit", "device", "arch", "os",  "label"};

static bool is_size(const Hydra__V1__Condition *condition) {
    return condition->characteristic == CHARACTERISTIC(MEMORY) ||
           condition->characteristic == CHARACTERISTIC(DISK);
}

static bool takes_words(const Hydra__V1__Condition *condition) {
    return condition->characteristic >= CHARACTERISTIC(DEVICE);
}

/* ---- Reading ---- */

static bool parse_count(const char *text, int64_t *count) {
    *count = strcmp(text, "0") != 0 ? parse_id(text) : 0;
    return *count <= INT32_MAX && (*count > 0 || !strcmp(text, "0"));
}

static bool parse_bound(const Hydra__V1__Condition *condition, const char *text, int64_t *bound) {
    if (condition->characteristic == CHARACTERISTIC(TIME_LIMIT) && strcmp(text, "0") != 0) {
        return duration_parse(text, bound);
    }
    return is_size(condition) ? size_parse(text, bound) : parse_count(text, bound);
}

/* "8", "8-64", "8-" or "-64". It cuts `text` in two. */
static bool parse_range(Hydra__V1__Condition *condition, char *text) {
    char *dash = strchr(text, '-');
    const char *most = dash ? dash + 1 : text;
    text[strcspn(text, "-")] = '\0';
    if (most[0]) {
        hydra__v1__condition__set_most(condition, 0);
    }
    return (text[0] || most[0]) && (!text[0] || parse_bound(condition, text, &condition->least)) &&
           (!most[0] || parse_bound(condition, most, &condition->most));
}

static bool refuse_range(const Hydra__V1__Condition *condition, const char *text, size_t part_count,
                         hydra_status *status) {
    const char *advice = "a range, as in cpus=8-64, mem=16G- or time-limit=-1h";
    if (part_count > 1) {
        advice = "one range, then only ,rank=N or ,weight=N; repeat the flag for another condition";
    } else if (is_size(condition)) {
        advice = "a range with a unit on each size, as in 32G-64G, 16G- or -512M";
    }
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "\"%s\" needs %s", text, advice);
}

static bool take_setting(const char *part, const char *prefix, int32_t *value) {
    int64_t count;
    bool is_it =
        !strncmp(part, prefix, strlen(prefix)) && parse_count(part + strlen(prefix), &count);
    *value = is_it ? (int32_t)count : *value;
    return is_it;
}

Hydra__V1__Condition *condition_parse(const char *text, const Hydra__V1__Condition *usual,
                                      hydra_status *status) {
    char *name = copy_bytes(text, strcspn(text, "="));
    int characteristic = find_word(names, COUNT_OF(names), name);
    const char *rest = text + strlen(name);
    free(name);
    if (characteristic < 0 || !rest[0]) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                         "\"%s\" must start with cpus=, gpus=, mem=, disk=, time-limit=, device=, "
                         "arch=, os= or label=",
                         text);
        return NULL;
    }
    Hydra__V1__Condition made = *usual;
    made.characteristic = characteristic;
    words parts = {0};
    words_split(&parts, rest + 1);
    size_t count = parts.count;
    while (count > 1 && (take_setting(parts.items[count - 1], "rank=", &made.rank) ||
                         take_setting(parts.items[count - 1], "weight=", &made.weight))) {
        count--;
    }
    made.words = parts.items;
    made.n_words = takes_words(&made) ? count : 0;
    bool ok = takes_words(&made) || (count == 1 && parse_range(&made, parts.items[0])) ||
              refuse_range(&made, text, count, status);
    Hydra__V1__Condition *copy = ok ? copy_message(&made.base) : NULL;
    words_free(&parts);
    return copy;
}

/* ---- Writing ---- */

static void write_bound(FILE *stream, const Hydra__V1__Condition *condition, int64_t bound) {
    if (is_size(condition)) {
        fputs(size_roughly(bound).text, stream);
    } else if (condition->characteristic == CHARACTERISTIC(TIME_LIMIT)) {
        fputs(duration_exactly(bound).text, stream);
    } else {
        fprintf(stream, "%" PRId64, bound);
    }
}

static void write_range(FILE *stream, const Hydra__V1__Condition *condition) {
    bool has_most = hydra__v1__condition__has_most(condition);
    if (condition->least > 0 || !has_most || condition->most == 0) {
        write_bound(stream, condition, condition->least);
    }
    if (!has_most) {
        fputc('-', stream);
    } else if (condition->most > condition->least) {
        fputc('-', stream);
        write_bound(stream, condition, condition->most);
    }
}

static void write_condition(FILE *stream, const Hydra__V1__Condition *condition) {
    unsigned index = condition->characteristic;
    fprintf(stream, "%s=", index > 0 && index < COUNT_OF(names) ? names[index] : "unknown");
    for (size_t i = 0; i < condition->n_words; i++) {
        fprintf(stream, "%s%s", i > 0 ? "," : "", condition->words[i]);
    }
    if (!takes_words(condition)) {
        write_range(stream, condition);
    }
    if (condition->rank != 1) {
        fprintf(stream, ",rank=%d", condition->rank);
    }
    if (condition->weight != 1) {
        fprintf(stream, ",weight=%d", condition->weight);
    }
}

char *conditions_as_text(const Hydra__V1__JobClass *job_class, bool optional) {
    char *text;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    for (size_t i = 0; i < job_class->n_conditions; i++) {
        if (job_class->conditions[i]->is_optional == optional) {
            fputs(ftell(stream) > 0 ? " " : "", stream);
            write_condition(stream, job_class->conditions[i]);
        }
    }
    fclose(stream);
    return text;
}
