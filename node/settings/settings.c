/* The table of the node's settings. */
#include "node/settings/settings.h"

#include <string.h>
#include <sys/stat.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "node/probes/probes.h"
#include "node/settings/values.h"

#define HELP_FLAG_WIDTH 22
#define DETECT_CPUS (-1)
#define BYTES_PER_GIB (1024LL * 1024 * 1024)

node_options settings_defaults(void) {
    return (node_options){
        .cpus = DETECT_CPUS,
        .cache_bytes = 10 * BYTES_PER_GIB,
        .output_quota_bytes = BYTES_PER_GIB,
        .device_timeout_ms = 30 * MS_PER_SECOND,
        .threshold_interval_ms = 2 * MS_PER_SECOND,
    };
}

#define MEMBER(name) offsetof(node_options, name)

static const setting settings[] = {
    {"token-file", "FILE", parse_path, MEMBER(token_file),
     "from \"hydractl token\"; needed only once (or HYDRA_TOKEN)"},
    {"manager", "ADDRESS", parse_address, MEMBER(manager),
     "instead of mDNS and the token's addresses (or HYDRA_MANAGER)"},
    {"listen", "ADDRESS", parse_address, MEMBER(listen),
     "wait here, as at :7402, for a manager that lists this node"},
    {"name", "NAME", parse_name, MEMBER(name), "[the host name, up to its first dot]"},
    {"cpus", "COUNT", parse_cpus, MEMBER(cpus), "tasks to run at once [the CPUs that it may use]"},
    {"cache-size", "SIZE", parse_size, MEMBER(cache_bytes), "for units and input files [10G]"},
    {"multicast", "on|off", parse_refusal, MEMBER(refuses_multicast),
     "whether large ones may come by multicast [on]"},
    {"kvm", "on|off", parse_refusal, MEMBER(refuses_kvm),
     "whether guests may use it instead of emulation [on]"},
    {"output-quota", "SIZE", parse_size, MEMBER(output_quota_bytes),
     "task output to hold for an absent manager [1G]"},
    {"devices", "LIST", parse_devices, MEMBER(devices),
     "to offer: none, or kinds and ids, as in cpu,GPU-89 [all]"},
    {"gpu-share", "K/N", parse_gpu_share, MEMBER(gpu_share),
     "offer every Nth GPU from the Kth, beside other nodes [1/1]"},
    {"device-timeout", "S", parse_device_timeout, MEMBER(device_timeout_ms),
     "seconds for drivers to list their devices [30]"},
    {"memory-limits", "HOW", parse_memory_limits, MEMBER(polls_memory),
     "auto (by cgroup where it may) or polling [auto]"},
    {"memory", "SIZE", parse_size, MEMBER(memory_bytes), "the memory to report, such as 16G"},
    {"cpu-model", "TEXT", parse_text, MEMBER(cpu_model), "the processor to report"},
    {"os", "TEXT", parse_text, MEMBER(os), "the operating system to report"},
    {"architecture", "TEXT", parse_text, MEMBER(architecture), "the architecture to report"},
    {"label", "WORD", parse_labels, MEMBER(labels), "for jobs to ask for, such as rack=2; repeats"},
    {"flops", "NUMBER", parse_flops, MEMBER(flops), "one CPU's, such as 8e9 [a short benchmark]"},
    {"horsepower", "FACTOR", parse_horsepower, MEMBER(horsepower),
     "one CPU against the slowest node's [from the FLOPS]"},
    {"upper-threshold", "LOAD", parse_threshold, MEMBER(upper_threshold),
     "withdraw a CPU when other programs use more CPUs [off]"},
    {"lower-threshold", "LOAD", parse_threshold, MEMBER(lower_threshold),
     "return it when they use fewer [half the upper]"},
    {"threshold-interval", "SECONDS", parse_threshold_interval, MEMBER(threshold_interval_ms),
     "how often to check their load [2]"},
    {"sensor-root", "DIR", parse_path, MEMBER(sensor_root), "where sys, proc and dev are [/]"},
};

_Static_assert(COUNT_OF(settings) <= MAX_SETTINGS, "raise MAX_SETTINGS");

const setting *setting_at(size_t index) {
    return index < COUNT_OF(settings) ? &settings[index] : NULL;
}

bool setting_apply(const setting *setting, node_options *options, const char *value,
                   hydra_status *status) {
    return setting->parse(value, (char *)options + setting->offset, status);
}

void settings_print_help(FILE *stream) {
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        char *flag = format_text("--%s %s", settings[i].name, settings[i].value_name);
        bool fits = strlen(flag) < HELP_FLAG_WIDTH;
        if (!fits) {
            fprintf(stream, "  %s\n", flag);
        }
        fprintf(stream, "  %-*s%s\n", HELP_FLAG_WIDTH, fits ? flag : "", settings[i].help);
        free(flag);
    }
}

void settings_free(node_options *options) {
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (parser_keeps_string(settings[i].parse)) {
            free(*(char **)((char *)options + settings[i].offset));
        }
    }
    for (size_t i = 0; i < options->labels.count; i++) {
        free(options->labels.words[i]);
    }
    free(options->labels.words);
}

const char *settings_sensor_root(const node_options *options) {
    return options->sensor_root ? options->sensor_root : "";
}

bool settings_complete(node_options *options, hydra_status *status) {
    struct stat root;
    if (options->sensor_root && (stat(options->sensor_root, &root) || !S_ISDIR(root.st_mode))) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "sensor-root: %s is not a directory", options->sensor_root);
    }
    if (options->cpus == DETECT_CPUS) {
        options->cpus = probe_usable_cpus(settings_sensor_root(options));
    }
    if (options->lower_threshold == 0) {
        options->lower_threshold = options->upper_threshold / 2;
    } else if (options->lower_threshold >= options->upper_threshold) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "lower-threshold needs an upper-threshold that is higher");
    }
    return true;
}
