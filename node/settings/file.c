/* The INI file that may hold the node's settings. */
#include <ini.h>
#include <limits.h>
#include <string.h>

#include "cluster/program/line_file.h"
#include "cluster/program/memory.h"
#include "node/settings/values.h"

#define SECTION "node"

typedef struct reading {
    line_file file;
    node_options *options;
    long set_at_line[MAX_SETTINGS];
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

/* Case does not matter, and '_' is '-'. With no such key, it gives the index past the last. */
static size_t find_key(const char *key) {
    char *name = copy_text(key);
    for (char *next = name; (next = strchr(next, '_'));) {
        *next = '-';
    }
    size_t index = 0;
    while (setting_at(index) && strcasecmp(name, setting_at(index)->name) != 0) {
        index++;
    }
    free(name);
    return index;
}

/* For free(). */
static char *unquote(const char *value) {
    size_t length = strlen(value);
    bool is_quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    return is_quoted ? copy_bytes(value + 1, length - 2) : copy_text(value);
}

static bool apply_from_file(reading *reading, const setting *setting, const char *written,
                            hydra_status *status) {
    char *value = unquote(written);
    const char *file = reading->file.name;
    const char *slash = strrchr(file, '/');
    bool is_relative = setting->parse == parse_path && value[0] && value[0] != '/' && slash;
    char *whole = format_text("%.*s%s", is_relative ? (int)(slash + 1 - file) : 0, file, value);
    bool ok = setting_apply(setting, reading->options, whole, status) ||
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
    size_t index = find_key(key);
    const setting *setting = setting_at(index);
    if (!setting) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "unknown key \"%.80s\": the keys are the flags' names", key);
    }
    long *earlier = &reading->set_at_line[index];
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
