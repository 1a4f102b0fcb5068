/* The table of the node's settings, and the INI file that may hold them. */
#include "node/settings.h"

#include <ctype.h>
#include <ini.h>
#include <string.h>

#include "cluster/files.h"
#include "cluster/name.h"
#include "cluster/program/line_file.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"

#define TEXT_MAX_BYTES 200
#define KIB 1024
#define SIZE_MAX_BYTES 1e18
#define SECTION "node"
#define HELP_FLAG_WIDTH 22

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

/* 0 unless it is B, or K, M, G or T with or without "B" or "iB" after it. */
static double unit_bytes(const char *unit) {
    static const char prefixes[] = "KMGT";
    if (!strcasecmp(unit, "B")) {
        return 1;
    }
    const char *prefix = unit[0] ? strchr(prefixes, toupper((unsigned char)unit[0])) : NULL;
    if (!prefix || (unit[1] && strcasecmp(unit + 1, "B") != 0 && strcasecmp(unit + 1, "iB") != 0)) {
        return 0;
    }
    double bytes = KIB;
    for (; prefix > prefixes; prefix--) {
        bytes *= KIB;
    }
    return bytes;
}

/* The unit is needed, since a bare number is bytes to some people and megabytes to others. */
static bool parse_size(const char *value, void *member, hydra_status *status) {
    char *end;
    double number = strtod(value, &end);
    double bytes = number * unit_bytes(end + strspn(end, " "));
    if (end != value + strspn(value, "0123456789.") || !(bytes >= 1 && bytes <= SIZE_MAX_BYTES)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it needs a size above 0 with its unit, such as 512M or 1.5G");
    }
    *(int64_t *)member = (int64_t)bytes;
    return true;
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
    {"output-quota", "SIZE", parse_size, MEMBER(output_quota_bytes),
     "task output to hold for an absent manager [1G]"},
    {"memory", "SIZE", parse_size, MEMBER(memory_bytes), "the memory to report, such as 16G"},
    {"cpu-model", "TEXT", parse_text, MEMBER(cpu_model), "the processor to report"},
    {"os", "TEXT", parse_text, MEMBER(os), "the operating system to report"},
    {"architecture", "TEXT", parse_text, MEMBER(architecture), "the architecture to report"},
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
        fprintf(stream, "  %-*s%s\n", HELP_FLAG_WIDTH, flag, settings[i].help);
        free(flag);
    }
}

void settings_free(node_options *options) {
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        value_parser *parse = settings[i].parse;
        if (parse == parse_name || parse == parse_path || parse == parse_address ||
            parse == parse_text) {
            free(*(char **)((char *)options + settings[i].offset));
        }
    }
}

Hydra__V1__Report *settings_override(const node_options *options, const Hydra__V1__Report *report) {
    Hydra__V1__Report result = *report;
    Hydra__V1__Report__Space memory = HYDRA__V1__REPORT__SPACE__INIT;
    if (options->memory_bytes > 0) {
        bool has_less = report->memory && report->memory->available_bytes < options->memory_bytes;
        memory.total_bytes = options->memory_bytes;
        memory.available_bytes = has_less ? report->memory->available_bytes : memory.total_bytes;
        result.memory = &memory;
    }
    Hydra__V1__Report__Cpu cpu = HYDRA__V1__REPORT__CPU__INIT;
    if (options->cpu_model) {
        cpu.count = report->cpu ? report->cpu->count : 0;
        cpu.model = options->cpu_model;
        result.cpu = &cpu;
    }
    result.os = options->os ? options->os : report->os;
    result.architecture = options->architecture ? options->architecture : report->architecture;
    return copy_message(&result.base);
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
    if (*earlier) {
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
