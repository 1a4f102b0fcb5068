/* The flags that say where a job's tasks may run, and how to choose among nodes. */
#include "hydractl/placement/placement_flags.h"

#include <hydra/nodeset.h>
#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/report.h"
#include "cluster/program/size.h"
#include "hydractl/amounts.h"
#include "hydractl/duration.h"
#include "hydractl/flag_words.h"
#include "hydractl/report.h"

#define AUTOMATIC "auto"

/* Each is in the order of its enum, whose 0 has no name. */
static const char *const profiles[] = {NULL, "balanced", "power", "performance", "first-free"};
static const char *const devices[] = {NULL, "cpu", "gpu", "any"};
static const char *const parameters[] = {NULL,     "flops",   "speed", "cache",       "load",
                                         "memory", "network", "power", "temperature", "fan"};

static const char *name_in(const char *const *names, size_t count, unsigned value) {
    return value > 0 && value < count ? names[value] : "unknown";
}

const char *profile_name(Hydra__V1__Policy__Profile profile) {
    return name_in(profiles, COUNT_OF(profiles), profile);
}

const char *parameter_name(Hydra__V1__Weight__Parameter parameter) {
    return name_in(parameters, COUNT_OF(parameters), parameter);
}

static bool refuse(const invocation *invocation, const char *flag, const char *wanted,
                   const char *value) {
    report_usage(invocation, "%s needs %s, not \"%s\"", flag, wanted, value);
    return false;
}

/* ---- Policies ---- */

/* A later weight for a parameter replaces an earlier one. */
static bool read_weights(const invocation *invocation, int32_t values[COUNT_OF(parameters)]) {
    words given = flag_words(invocation, "weight");
    bool ok = true;
    for (size_t i = 0; ok && i < given.count; i++) {
        char *name = copy_bytes(given.items[i], strcspn(given.items[i], "="));
        const char *rest = given.items[i] + strlen(name);
        int parameter = find_word(parameters, COUNT_OF(parameters), name);
        ok = parameter > 0 && rest[0] && rest[1] >= '1' && rest[1] <= '5' && !rest[2];
        if (ok) {
            values[parameter] = rest[1] - '0';
        } else {
            refuse(invocation, "--weight",
                   "flops, speed, cache, load, memory, network, power, temperature or fan, then "
                   "=1 to =5",
                   given.items[i]);
        }
        free(name);
    }
    words_free(&given);
    return ok;
}

bool policy_from_flags(const invocation *invocation, const char *profile,
                       Hydra__V1__Policy **policy) {
    int chosen = profile ? find_word(profiles, COUNT_OF(profiles), profile) : 0;
    if (chosen < 0) {
        return refuse(invocation, "the policy", PROFILE_NAMES, profile);
    }
    int32_t values[COUNT_OF(parameters)] = {0};
    if (!read_weights(invocation, values)) {
        return false;
    }
    Hydra__V1__Weight weights[COUNT_OF(parameters)];
    Hydra__V1__Weight *list[COUNT_OF(parameters)];
    Hydra__V1__Policy made = HYDRA__V1__POLICY__INIT;
    made.profile = chosen;
    made.weights = list;
    for (size_t i = 1; i < COUNT_OF(parameters); i++) {
        hydra__v1__weight__init(&weights[i]);
        weights[i].parameter = i;
        weights[i].weight = values[i];
        list[made.n_weights] = &weights[i];
        made.n_weights += values[i] > 0;
    }
    if (made.profile == HYDRA__V1__POLICY__PROFILE__FIRST_FREE && made.n_weights > 0) {
        report_usage(invocation, "first-free takes no --weight");
        return false;
    }
    *policy = profile || made.n_weights > 0 ? copy_message(&made.base) : NULL;
    return true;
}

/* ---- Requirements ---- */

static bool read_amounts(const invocation *invocation, Hydra__V1__Requirements *made) {
    return flag_int32(invocation, "cpus", 1, NODE_MAX_CPUS, &made->cpus) &&
           flag_int32(invocation, "gpus", 0, REPORT_MAX_DEVICES, &made->gpus) &&
           flag_size(invocation, "mem", &made->memory_bytes) &&
           flag_size(invocation, "disk", &made->disk_bytes);
}

static bool read_device(const invocation *invocation, Hydra__V1__Requirements *made) {
    const char *value = flag_value(invocation, "device");
    int chosen = value ? find_word(devices, COUNT_OF(devices), value) : 0;
    if (chosen < 0) {
        return refuse(invocation, "--device", "cpu, gpu or any", value);
    }
    made->device = chosen;
    return made->gpus == 0 || made->device != HYDRA__V1__REQUIREMENTS__DEVICE_CHOICE__CPU ||
           refuse(invocation, "with --gpus, --device", "gpu or any", "cpu");
}

/* An empty set would mean every node, which a script with an unset variable did not intend. */
static bool check_node_set(const invocation *invocation, const char *pattern, bool needs_name) {
    hydra_nodeset *set = must(hydra_nodeset_create());
    hydra_status status;
    bool ok = hydra_nodeset_add(set, pattern, &status) &&
              (!needs_name || hydra_nodeset_count(set) > 0 ||
               hydra_status_set(&status, HYDRA_INVALID_ARGUMENT, "--nodes names no node"));
    if (!ok) {
        report_usage(invocation, "%s", status.message);
    }
    hydra_nodeset_destroy(set);
    return ok;
}

static bool check_text(const invocation *invocation, const Hydra__V1__Requirements *made) {
    size_t size;
    hydra_status status;
    uint8_t *encoded = hydra_message_encode(&made->base, &size, &status);
    void *decoded =
        encoded ? hydra_message_decode(made->base.descriptor, encoded, size, NULL) : NULL;
    bool ok = decoded != NULL;
    if (!ok) {
        report_usage(invocation, "--arch, --os and --label need text in UTF-8");
    }
    hydra_message_free(decoded);
    free(encoded);
    return ok;
}

static bool read_requirements(const invocation *invocation, Hydra__V1__JobSpec *spec) {
    Hydra__V1__Requirements made = HYDRA__V1__REQUIREMENTS__INIT;
    words labels = flag_words(invocation, "label");
    made.architecture = flag_or_empty(invocation, "arch");
    made.os = flag_or_empty(invocation, "os");
    made.labels = labels.items;
    made.n_labels = labels.count;
    made.nodes = flag_joined(invocation, "nodes");
    made.exclude = flag_joined(invocation, "exclude");
    bool ok = read_amounts(invocation, &made) && read_device(invocation, &made) &&
              check_node_set(invocation, made.nodes, flag_given(invocation, "nodes")) &&
              check_node_set(invocation, made.exclude, false) && check_text(invocation, &made);
    if (ok && hydra__v1__requirements__get_packed_size(&made) > 0) {
        spec->requirements = copy_message(&made.base);
    }
    free(made.nodes);
    free(made.exclude);
    words_free(&labels);
    return ok;
}

static bool read_timeliness(const invocation *invocation, Hydra__V1__JobSpec *spec) {
    const char *overdue = flag_value(invocation, "overdue");
    spec->local_fallback = flag_given(invocation, "local-fallback");
    if (overdue || spec->local_fallback) {
        hydra__v1__job_spec__set_overdue_ms(spec, 0);
    }
    return !overdue || !strcmp(overdue, AUTOMATIC) ||
           flag_duration(invocation, "overdue", &spec->overdue_ms);
}

bool placement_from_flags(const invocation *invocation, Hydra__V1__JobSpec *spec) {
    spec->project = flag_or_empty(invocation, "project");
    return read_requirements(invocation, spec) &&
           policy_from_flags(invocation, flag_value(invocation, "policy"), &spec->policy) &&
           flag_integer(invocation, "reservation", 1, INT64_MAX, &spec->reservation) &&
           read_timeliness(invocation, spec);
}

void placement_free(Hydra__V1__JobSpec *spec) {
    hydra_message_free(spec->requirements);
    hydra_message_free(spec->policy);
}

/* ---- Back into flags ---- */

static void write_flag(FILE *stream, const char *name, const char *value) {
    if (value[0]) {
        fprintf(stream, " --%s %s", name, value);
    }
}

static void write_requirements(FILE *stream, const Hydra__V1__Requirements *given) {
    if (given->cpus > 0) {
        fprintf(stream, " --cpus %d", given->cpus);
    }
    if (given->gpus > 0) {
        fprintf(stream, " --gpus %d", given->gpus);
    }
    write_flag(stream, "mem", given->memory_bytes ? size_roughly(given->memory_bytes).text : "");
    write_flag(stream, "disk", given->disk_bytes ? size_roughly(given->disk_bytes).text : "");
    write_flag(stream, "device",
               given->device ? name_in(devices, COUNT_OF(devices), given->device) : "");
    write_flag(stream, "arch", given->architecture);
    write_flag(stream, "os", given->os);
    for (size_t i = 0; i < given->n_labels; i++) {
        write_flag(stream, "label", given->labels[i]);
    }
    write_flag(stream, "nodes", given->nodes);
    write_flag(stream, "exclude", given->exclude);
}

char *placement_as_flags(const Hydra__V1__JobSpec *spec) {
    char *text;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    if (spec->requirements) {
        write_requirements(stream, spec->requirements);
    }
    if (spec->reservation != 0) {
        fprintf(stream, " --reservation %" PRId64, spec->reservation);
    }
    const Hydra__V1__Policy *policy = spec->policy;
    write_flag(stream, "policy", policy && policy->profile ? profile_name(policy->profile) : "");
    for (size_t i = 0; policy && i < policy->n_weights; i++) {
        fprintf(stream, " --weight %s=%d", parameter_name(policy->weights[i]->parameter),
                policy->weights[i]->weight);
    }
    if (hydra__v1__job_spec__has_overdue_ms(spec)) {
        write_flag(stream, "overdue",
                   spec->overdue_ms ? duration_exactly(spec->overdue_ms).text : AUTOMATIC);
    }
    fputs(spec->local_fallback ? " --local-fallback" : "", stream);
    fclose(stream);
    memmove(text, text + (size > 0), size);
    return text;
}
