/* What does not change about the processor: its model, speed and caches, and a benchmark. */
#include <hwloc.h>
#include <string.h>
#include <time.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "node/probes/average.h"
#include "node/probes/probes.h"

#define MAX_SPEED_MHZ 1e6

#define ROUND_COUNT 31
#define STEPS_PER_ROUND 50000
/* Sums that do not wait for each other, to keep the CPU's pipelines full. */
#define CHAIN_COUNT 16
#define OPERATIONS_PER_STEP (2 * CHAIN_COUNT)
#define SECONDS_PER_NANOSECOND 1e-9

/* ---- hwloc ---- */

/* hwloc takes these settings only from the environment, which tasks must get as it was. */
typedef struct variable {
    const char *name;
    const char *value;
    char *before;
} variable;

static void set_variable(const char *name, const char *value) {
    if (value ? setenv(name, value, true) : unsetenv(name)) {
        out_of_memory();
    }
}

static hwloc_topology_t load_topology(const char *root) {
    variable variables[] = {
        {"HWLOC_PLUGINS_PATH", "", NULL}, /* its plugins would load GPU drivers */
        {"HWLOC_COMPONENTS", "linux,stop", NULL},
        {"HWLOC_HIDE_ERRORS", "2", NULL},
        {"HWLOC_FSROOT", root[0] ? root : NULL, NULL},
    };
    for (variable *each = variables; each < variables + COUNT_OF(variables); each++) {
        const char *before = getenv(each->name);
        each->before = before ? copy_text(before) : NULL;
        set_variable(each->name, each->value);
    }
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) == 0 &&
        (hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 ||
         hwloc_topology_set_icache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL) != 0 ||
         hwloc_topology_load(topology) != 0)) {
        hwloc_topology_destroy(topology);
        topology = NULL;
    }
    for (variable *each = variables; each < variables + COUNT_OF(variables); each++) {
        set_variable(each->name, each->before);
        free(each->before);
    }
    return topology;
}

static double add_up_caches(hwloc_topology_t topology) {
    double total_bytes = 0;
    for (int depth = 0; depth < hwloc_topology_get_depth(topology); depth++) {
        for (hwloc_obj_t each = NULL;
             (each = hwloc_get_next_obj_by_depth(topology, depth, each));) {
            total_bytes += hwloc_obj_type_is_cache(each->type) ? (double)each->attr->cache.size : 0;
        }
    }
    return total_bytes > 0 ? total_bytes : NAN;
}

static double find_top_speed(hwloc_topology_t topology, hwloc_obj_t cpu) {
    int kind = hwloc_cpukinds_get_by_cpuset(topology, cpu->cpuset, 0);
    unsigned count = 0;
    struct hwloc_info_s *facts = NULL;
    if (kind < 0 || hwloc_cpukinds_get_info(topology, kind, NULL, NULL, &count, &facts, 0) != 0) {
        return NAN;
    }
    for (unsigned i = 0; i < count; i++) {
        if (!strcmp(facts[i].name, "FrequencyMaxMHz")) {
            return parse_number(facts[i].value);
        }
    }
    return NAN;
}

static void read_topology(hwloc_topology_t topology, processor *processor) {
    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
    escape_text(model ? model : "", processor->model, sizeof processor->model);
    processor->cache_bytes = add_up_caches(topology);
    average speed = {0};
    for (hwloc_obj_t cpu = NULL; (cpu = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu));) {
        average_add(&speed, find_top_speed(topology, cpu), 1, MAX_SPEED_MHZ);
    }
    processor->speed_mhz = average_of(speed);
}

/* ---- What hwloc leaves out ---- */

static void read_model(const char *root, probe_text model) {
    /* x86, then ARM boards, POWER and RISC-V. */
    static const char *const keys[] = {"model name", "Model", "cpu", "uarch"};
    for (size_t i = 0; i < COUNT_OF(keys) && !model[0]; i++) {
        read_keyed_text(root, "/proc/cpuinfo", keys[i], model);
    }
    /* An ARM server has only numbers. */
    probe_text maker;
    probe_text part;
    if (!model[0] && read_keyed_text(root, "/proc/cpuinfo", "CPU implementer", maker) &&
        read_keyed_text(root, "/proc/cpuinfo", "CPU part", part)) {
        snprintf(model, sizeof(probe_text), "ARM implementer %.8s part %.8s", maker, part);
    }
}

/* A virtual machine has no driver that knows the highest rate, but its rate is fixed. */
static double read_present_speed(const char *root) {
    average speed = {0};
    kernel_lines reader = lines_open(root, "/proc/cpuinfo");
    while (lines_next(&reader)) {
        const char *value = find_keyed_value(reader.line, "cpu MHz");
        average_add(&speed, value ? parse_number(value) : NAN, 1, MAX_SPEED_MHZ);
    }
    lines_close(&reader);
    return round(average_of(speed));
}

processor probe_processor(const char *root) {
    processor processor = {.speed_mhz = NAN, .cache_bytes = NAN};
    hwloc_topology_t topology =
        file_exists(root, "/sys/devices/system/cpu") ? load_topology(root) : NULL;
    if (topology) {
        read_topology(topology, &processor);
        hwloc_topology_destroy(topology);
    }
    read_model(root, processor.model);
    if (isnan(processor.speed_mhz)) {
        processor.speed_mhz = read_present_speed(root);
    }
    return processor;
}

/* ---- The benchmark ---- */

static double thread_seconds(void) {
    struct timespec time;
    return clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) == 0
               ? (double)time.tv_sec + (double)time.tv_nsec * SECONDS_PER_NANOSECOND
               : NAN;
}

static void run_round(void) {
    volatile double unknown = 0.5; /* so that the compiler cannot do the work */
    double factor = unknown;
    double chains[CHAIN_COUNT];
    for (int i = 0; i < CHAIN_COUNT; i++) {
        chains[i] = unknown;
    }
    for (int step = 0; step < STEPS_PER_ROUND; step++) {
#pragma GCC unroll 16
        for (int i = 0; i < CHAIN_COUNT; i++) {
            chains[i] = chains[i] * factor + factor;
        }
    }
    for (int i = 0; i < CHAIN_COUNT; i++) {
        unknown = chains[i];
    }
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median round, by the thread's own clock, so that a busy machine does not seem a slow one. */
double probe_flops(void) {
    double seconds[ROUND_COUNT];
    for (int i = 0; i < ROUND_COUNT; i++) {
        double before = thread_seconds();
        run_round();
        seconds[i] = thread_seconds() - before;
    }
    qsort(seconds, ROUND_COUNT, sizeof *seconds, compare_numbers);
    double typical_seconds = seconds[ROUND_COUNT / 2];
    return typical_seconds > 0 ? STEPS_PER_ROUND * OPERATIONS_PER_STEP / typical_seconds : NAN;
}
