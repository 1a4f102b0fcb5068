/* A job's requirements, held against what a node reports. */
#include "manager/scheduler/requirements.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/size.h"

#define DEVICE_CHOICE(name) HYDRA__V1__REQUIREMENTS__DEVICE_CHOICE__##name

#define MOST_NAMED_NODES 10000

static const Hydra__V1__Requirements nothing = HYDRA__V1__REQUIREMENTS__INIT;

/* ---- Checks ---- */

static bool check_amount(const char *name, int64_t amount, int64_t most, hydra_status *status) {
    return (amount >= 0 && amount <= most) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "a task may ask for 0 to %" PRId64 " %s, not %" PRId64, most, name,
                            amount);
}

bool words_check(const char *name, char *const *words, size_t count, hydra_status *status) {
    bool ok = count <= MOST_WORDS;
    for (size_t i = 0; ok && i < count; i++) {
        ok = words[i][0] && strlen(words[i]) <= WORD_MAX_BYTES;
    }
    return ok || hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                  "give at most %d %s, each of 1 to %d bytes", MOST_WORDS, name,
                                  WORD_MAX_BYTES);
}

hydra_nodeset *node_set_parse(const char *pattern, hydra_status *status) {
    hydra_nodeset *set = must(hydra_nodeset_create());
    if (hydra_nodeset_add(set, pattern, status) &&
        (hydra_nodeset_count(set) <= MOST_NAMED_NODES ||
         hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                          "the node set names more than %d nodes, which no cluster has",
                          MOST_NAMED_NODES))) {
        return set;
    }
    hydra_nodeset_destroy(set);
    return NULL;
}

bool node_set_check(const char *pattern, hydra_status *status) {
    hydra_nodeset *set = node_set_parse(pattern, status);
    hydra_nodeset_destroy(set);
    return set != NULL;
}

static bool check_choices(const Hydra__V1__Requirements *given, hydra_status *status) {
    const char *fault = NULL;
    if ((unsigned)given->device > DEVICE_CHOICE(ANY)) {
        fault = "the device must be cpu, gpu or any";
    } else if (given->gpus > 0 && given->device == DEVICE_CHOICE(CPU)) {
        fault = "a task cannot ask for both GPUs and a CPU device";
    } else if (strlen(given->architecture) > WORD_MAX_BYTES || strlen(given->os) > WORD_MAX_BYTES ||
               strlen(given->guest_architecture) > WORD_MAX_BYTES) {
        fault = "the architecture and the operating system may each have 128 bytes";
    }
    return !fault || hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", fault);
}

bool requirements_check(const Hydra__V1__Requirements *given, hydra_status *status) {
    return !given ||
           (check_amount("CPUs", given->cpus, NODE_MAX_CPUS, status) &&
            check_amount("GPUs", given->gpus, REPORT_MAX_DEVICES, status) &&
            check_amount("bytes of memory", given->memory_bytes, SIZE_MAX_BYTES, status) &&
            check_amount("bytes of disk", given->disk_bytes, SIZE_MAX_BYTES, status) &&
            check_choices(given, status) &&
            words_check("labels", given->labels, given->n_labels, status) &&
            node_set_check(given->nodes, status) && node_set_check(given->exclude, status));
}

/* ---- Amounts ---- */

static device_filter filter_of(const Hydra__V1__Requirements *given) {
    switch (given->device) {
    case DEVICE_CHOICE(CPU):
        return OPENCL_CPU;
    case DEVICE_CHOICE(GPU):
        return OPENCL_GPU;
    case DEVICE_CHOICE(ANY):
        return given->gpus > 0 ? OPENCL_GPU : OPENCL_ANY;
    default:
        return ANY_GPU;
    }
}

demand demand_of(const Hydra__V1__Requirements *requirements) {
    const Hydra__V1__Requirements *given = requirements ? requirements : &nothing;
    bool wants_device = given->device != DEVICE_CHOICE(DEVICE_CHOICE_UNSPECIFIED);
    return (demand){
        .cpus = given->cpus > 0 ? given->cpus : 1,
        .memory_bytes = given->memory_bytes,
        .disk_bytes = given->disk_bytes,
        .device_count = given->gpus > 0 ? given->gpus : wants_device,
        .device_filter = filter_of(given),
    };
}

static int64_t within_bounds(int64_t size_bytes) {
    if (size_bytes < 0) {
        return 0;
    }
    return size_bytes < SIZE_MAX_BYTES ? size_bytes : SIZE_MAX_BYTES;
}

capacity capacity_of(const Hydra__V1__Report *report) {
    capacity made = {0};
    made.total.memory_bytes = report->memory ? within_bounds(report->memory->total_bytes) : 0;
    made.total.disk_bytes = report->disk ? within_bounds(report->disk->available_bytes) : 0;
    for (size_t i = 0; i < report->n_devices && i < REPORT_MAX_DEVICES; i++) {
        const Hydra__V1__Device *device = report->devices[i];
        device_set bit = (device_set)1 << i;
        device_set gpu = device->kind == HYDRA__V1__DEVICE__KIND__GPU ? bit : 0;
        made.total.devices |= bit;
        made.matching[ANY_GPU] |= gpu;
        if (device->has_opencl) {
            made.matching[OPENCL_GPU] |= gpu;
            made.matching[OPENCL_CPU] |= device->kind == HYDRA__V1__DEVICE__KIND__CPU ? bit : 0;
            made.matching[OPENCL_ANY] |= bit;
        }
    }
    return made;
}

static bool explain_count(const char *name, int64_t count, const char *state, int64_t needed,
                          hydra_status *why) {
    return hydra_status_set(why, HYDRA_FAILED_PRECONDITION,
                            "has %" PRId64 " %s%s%s, and a task needs %" PRId64,
                            count > 0 ? count : 0, name, count == 1 ? "" : "s", state, needed);
}

static bool explain_size(const char *name, int64_t size_bytes, const char *state,
                         int64_t needed_bytes, hydra_status *why) {
    return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "has %s of %s%s, and a task needs %s",
                            size_roughly(within_bounds(size_bytes)).text, name, state,
                            size_roughly(needed_bytes).text);
}

static bool suffices(const capacity *node, const resources *available, const char *state,
                     const demand *demand, hydra_status *why) {
    static const char *const device_names[DEVICE_FILTER_COUNT] = {
        "GPU", "OpenCL GPU", "OpenCL CPU device", "OpenCL device"};
    switch (find_shortage(demand, node, available)) {
    case SHORT_OF_DEVICES:
        return explain_count(device_names[demand->device_filter],
                             count_devices(demand, node, available), state, demand->device_count,
                             why);
    case SHORT_OF_MEMORY:
        return explain_size("memory", available->memory_bytes, state, demand->memory_bytes, why);
    case SHORT_OF_DISK:
        return explain_size("disk space", available->disk_bytes, state, demand->disk_bytes, why);
    case SHORT_OF_CPUS:
        return explain_count("CPU", available->cpus, state, demand->cpus, why);
    default:
        return true;
    }
}

bool capacity_could_hold(const capacity *capacity, const demand *demand, hydra_status *why) {
    return suffices(capacity, &capacity->total, "", demand, why);
}

bool capacity_has_room(const capacity *capacity, const demand *demand, hydra_status *why) {
    return suffices(capacity, &capacity->free, " free", demand, why);
}

/* ---- Traits ---- */

static const char *kernel_name_of(const char *architecture) {
    static const char *const aliases[][2] = {
        {"amd64", "x86_64"}, {"x86-64", "x86_64"}, {"x64", "x86_64"},      {"arm64", "aarch64"},
        {"i386", "i686"},    {"armhf", "armv7l"},  {"ppc64el", "ppc64le"},
    };
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (!strcasecmp(architecture, aliases[i][0])) {
            return aliases[i][1];
        }
    }
    return architecture;
}

bool architectures_are_same(const char *first, const char *second) {
    return !strcasecmp(kernel_name_of(first), kernel_name_of(second));
}

const Hydra__V1__Emulator *report_find_emulator(const Hydra__V1__Report *report,
                                                const char *architecture) {
    for (size_t i = 0; i < report->n_emulators; i++) {
        if (architectures_are_same(report->emulators[i]->architecture, architecture)) {
            return report->emulators[i];
        }
    }
    return NULL;
}

bool report_has_system(const Hydra__V1__Report *report, const Hydra__V1__Requirements *requirements,
                       hydra_status *why) {
    const Hydra__V1__Requirements *given = requirements ? requirements : &nothing;
    if (given->architecture[0] &&
        !architectures_are_same(report->architecture, given->architecture)) {
        return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "is %s, not %s",
                                report->architecture, given->architecture);
    }
    if (given->guest_architecture[0] && !report_find_emulator(report, given->guest_architecture)) {
        return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "has no QEMU for %s guests",
                                given->guest_architecture);
    }
    /* Ubuntu's name, for one, does not say that it is Linux. */
    return !strcasecmp(given->os, "linux") || strcasestr(report->os, given->os) ||
           strcasestr(report->kernel, given->os) ||
           hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "runs %s, not %s", report->os,
                            given->os);
}

static bool has_label(const Hydra__V1__Report *report, const char *label) {
    for (size_t i = 0; i < report->n_labels; i++) {
        if (!strcmp(report->labels[i], label)) {
            return true;
        }
    }
    return false;
}

bool report_has_labels(const Hydra__V1__Report *report, char *const *labels, size_t count,
                       hydra_status *why) {
    for (size_t i = 0; i < count; i++) {
        if (!has_label(report, labels[i])) {
            return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "lacks the label %s",
                                    labels[i]);
        }
    }
    return true;
}
