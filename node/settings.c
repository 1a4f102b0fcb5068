/* The table of the node's settings, and the INI file that may hold them. */
#include "node/settings.h"

#include <ini.h>
#include <string.h>
#include <sys/stat.h>

#include "cluster/files.h"
#include "cluster/name.h"
#include "cluster/program/clock.h"
#include "cluster/program/line_file.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/size.h"
#include "cluster/program/text.h"
#include "node/device_settings.h"
#include "node/probes/probes.h"

#define TEXT_MAX_BYTES 200
#define SECTION "node"
#define HELP_FLAG_WIDTH 22
#define LABEL_SEPARATORS ", \t"
#define MIN_THRESHOLD 0.01
#define MIN_INTERVAL_SECONDS 0.01
#define MAX_INTERVAL_SECONDS 3600

/* ---- Kinds of value ---- */

typedef bool value_parser(const char *value, void *member, hydra_status *status);

static bool set_string(const char *value, void *member) {
    char **string = member;
    free(*string);
    *string = copy_text(value);
    return true;
}

static bool parse_name(const char *value, void *member, hydra_status *status) {
    return hy_name_check(value, status) && set_string(value, member);
}

/* In the file, a relative path starts from the file's directory. */
static bool parse_path(const char *value, void *member, hydra_status *status) {
    return value[0] ? set_string(value, member)
                    : hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it needs a path");
}

static bool parse_address(const char *value, void *member, hydra_status *status) {
    return strchr(value, ':')
               ? set_string(value, member)
               : hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                  "it needs an address with a port, as in HOST:PORT");
}

static bool parse_text(const char *value, void *member, hydra_status *status) {
    char safe[2 * TEXT_MAX_BYTES];
    if (!value[0] || strlen(value) > TEXT_MAX_BYTES ||
        strcmp(value, escape_text(value, safe, sizeof safe)) != 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it needs 1 to %d bytes of UTF-8, with no control characters",
                                TEXT_MAX_BYTES);
    }
    return set_string(value, member);
}

static bool parse_refusal(const char *value, void *member, hydra_status *status) {
    *(bool *)member = !strcasecmp(value, "off");
    return *(bool *)member || !strcasecmp(value, "on") ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "it needs on or off");
}

static bool parse_cpus(const char *value, void *member, hydra_status *status) {
    char *end;
    long cpus = strtol(value, &end, 10);
    if (end == value || *end || cpus < 0 || cpus > NODE_MAX_CPUS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it needs a whole number from 0 to %d", NODE_MAX_CPUS);
    }
    *(int *)member = (int)cpus;
    return true;
}

static bool parse_size(const char *value, void *member, hydra_status *status) {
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

static bool parse_flops(const char *value, void *member, hydra_status *status) {
    return parse_between(value, 1, REPORT_MAX_AMOUNT, member, status);
}

static bool parse_horsepower(const char *value, void *member, hydra_status *status) {
    return parse_between(value, MIN_HORSEPOWER, MAX_HORSEPOWER, member, status);
}

static bool parse_threshold(const char *value, void *member, hydra_status *status) {
    if (!strcasecmp(value, "off")) {
        *(double *)member = 0;
        return true;
    }
    return parse_between(value, MIN_THRESHOLD, NODE_MAX_CPUS, member, status);
}

static bool parse_interval(const char *value, void *member, hydra_status *status) {
    double seconds;
    if (!parse_between(value, MIN_INTERVAL_SECONDS, MAX_INTERVAL_SECONDS, &seconds, status)) {
        return false;
    }
    *(int64_t *)member = llround(seconds * MS_PER_SECOND);
    return true;
}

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

/* Unlike other settings, it adds to what was given before. */
static bool parse_labels(const char *value, void *member, hydra_status *status) {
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

/* ---- The table ---- */

#define MEMBER(name) offsetof(node_options, name)

static const struct setting {
    const char *name;
    const char *value_name;
    value_parser *parse;
    size_t offset;
    const char *help;
} settings[] = {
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
    {"threshold-interval", "SECONDS", parse_interval, MEMBER(threshold_interval_ms),
     "how often to check their load [2]"},
    {"sensor-root", "DIR", parse_path, MEMBER(sensor_root), "where sys, proc and dev are [/]"},
};

_Static_assert(COUNT_OF(settings) <= MAX_SETTINGS, "raise MAX_SETTINGS");

const char *setting_name(size_t index) {
    return index < COUNT_OF(settings) ? settings[index].name : NULL;
}

bool setting_apply(size_t index, node_options *options, const char *value, hydra_status *status) {
    return settings[index].parse(value, (char *)options + settings[index].offset, status);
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
        value_parser *parse = settings[i].parse;
        if (parse == parse_name || parse == parse_path || parse == parse_address ||
            parse == parse_text || parse == parse_devices) {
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
    if (options->threshold_interval_ms == 0) {
        options->threshold_interval_ms = DEFAULT_THRESHOLD_INTERVAL_MS;
    }
    if (options->lower_threshold == 0) {
        options->lower_threshold = options->upper_threshold / 2;
    } else if (options->lower_threshold >= options->upper_threshold) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "lower-threshold needs an upper-threshold that is higher");
    }
    return true;
}

/* ---- The file ---- */

typedef struct reading {
    line_file file;
    node_options *options;
    long set_at_line[COUNT_OF(settings)];
    hydra_status status; /* the first failure, which ends the reading */
} reading;

static char *next_line(char *buffer, int size, void *context) {
    reading *reading = context;
    char *line =
        reading->status.code == HYDRA_OK ? line_file_next(&reading->file, &reading->status) : NULL;
    if (line && snprintf(buffer, (size_t)size, "%s", line) >= size) {
        hydra_status_set(&reading->status, HYDRA_INVALID_ARGUMENT, "the line is over %d bytes long",
                         size - 1);
        line_file_blame(&reading->file, &reading->status);
        return NULL;
    }
    return line ? buffer : NULL;
}

/* Case does not matter, and '_' is '-'. */
static const struct setting *find_key(const char *key) {
    char *name = copy_text(key);
    for (char *next = name; (next = strchr(next, '_'));) {
        *next = '-';
    }
    const struct setting *found = NULL;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        found = strcasecmp(name, settings[i].name) ? found : &settings[i];
    }
    free(name);
    return found;
}

/* For free(). */
static char *unquote(const char *value) {
    size_t length = strlen(value);
    bool is_quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    return is_quoted ? copy_bytes(value + 1, length - 2) : copy_text(value);
}

static bool apply_from_file(reading *reading, const struct setting *setting, const char *written,
                            hydra_status *status) {
    char *value = unquote(written);
    const char *file = reading->file.name;
    const char *slash = strrchr(file, '/');
    bool is_relative = setting->parse == parse_path && value[0] && value[0] != '/' && slash;
    char *whole = format_text("%.*s%s", is_relative ? (int)(slash + 1 - file) : 0, file, value);
    bool ok = setting_apply((size_t)(setting - settings), reading->options, whole, status) ||
              hydra_status_set(status, status->code, "%s = %.80s: %s", setting->name, written,
                               status->message);
    free(whole);
    free(value);
    return ok;
}

static bool take_pair(reading *reading, const char *section, const char *key, const char *value,
                      hydra_status *status) {
    if (section[0] && strcasecmp(section, SECTION) != 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it is under [%s], but the only section is [" SECTION "]", section);
    }
    const struct setting *setting = find_key(key);
    if (!setting) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "unknown key \"%.80s\": the keys are the flags' names", key);
    }
    long *earlier = &reading->set_at_line[setting - settings];
    if (*earlier && setting->parse != parse_labels) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s is already set on line %ld",
                                setting->name, *earlier);
    }
    *earlier = reading->file.number;
    return apply_from_file(reading, setting, value, status) &&
           (!reading->options->manager || !reading->options->listen ||
            hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "set manager or listen, not both"));
}

static int on_pair(void *context, const char *section, const char *key, const char *value) {
    reading *reading = context;
    hydra_status status;
    if (!take_pair(reading, section, key, value, &status)) {
        line_file_blame(&reading->file, &status);
        reading->status = status;
    }
    return true;
}

bool settings_read_file(node_options *options, const char *name, hydra_status *status) {
    reading reading = {.options = options};
    if (!line_file_open(&reading.file, name, status)) {
        return false;
    }
    ini_max_line = PATH_MAX;
    ini_inline_comment_prefixes = ";#";
    int malformed_line = ini_parse_stream(next_line, &reading, on_pair, &reading);
    line_file_close(&reading.file);
    if (malformed_line != 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "%s:%d: expected KEY = VALUE, [" SECTION "] or a comment", name,
                                malformed_line);
    }
    *status = reading.status;
    return status->code == HYDRA_OK;
}
