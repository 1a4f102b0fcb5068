/* What a unit leaves out. */
#include "cluster/archive/ignore.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool add_rule(file_names *rules, char *line, hydra_status *status) {
    size_t length = strlen(line);
    while (length > 0 && strchr(" \t", line[length - 1]) &&
           (length == 1 || line[length - 2] != '\\')) {
        line[--length] = '\0';
    }
    return length == 0 || line[0] == '#' || hy_names_add(rules, line, status);
}

static bool add_rules(file_names *rules, char *text, const char *file, hydra_status *status) {
    if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s is UTF-16: save it as UTF-8",
                                file);
    }
    if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))) {
        text += strlen(BYTE_ORDER_MARK);
    }
    for (char *line; (line = strsep(&text, "\r\n"));) {
        if (!add_rule(rules, line, status)) {
            return false;
        }
    }
    return true;
}

bool hy_ignore_read(file_names *rules, const char *directory, hydra_status *status) {
    path file;
    if (!hy_path_format(&file, status, "%s/.hydraignore", directory)) {
        return false;
    }
    hydra_status cause;
    char *text = hy_file_read(file.text, &cause);
    bool ok = text ? add_rules(rules, text, file.text, status)
                   : cause.code == HYDRA_NOT_FOUND ||
                         hydra_status_set(status, cause.code, "%s", cause.message);
    free(text);
    return ok && hy_names_add(rules, ".git", status);
}

static const char *next_component(const char *text) {
    text += strcspn(text, "/");
    return text + strspn(text, "/");
}

static void copy_component(const char *text, path *component) {
    size_t length = strcspn(text, "/");
    length = length < sizeof component->text ? length : sizeof component->text - 1;
    memcpy(component->text, text, length);
    component->text[length] = '\0';
}

static bool first_components_match(const char *pattern, const char *name) {
    path wanted;
    path found;
    copy_component(pattern, &wanted);
    copy_component(name, &found);
    return fnmatch(wanted.text, found.text, 0) == 0;
}

/* "**" stands for any number of components. Only the latest one is ever tried again. */
static bool path_matches(const char *pattern, const char *name) {
    const char *retry_pattern = NULL;
    const char *retry_name = NULL;
    while (*name) {
        if (strcspn(pattern, "/") == 2 && !strncmp(pattern, "**", 2)) {
            pattern = retry_pattern = next_component(pattern);
            retry_name = name;
        } else if (*pattern && first_components_match(pattern, name)) {
            pattern = next_component(pattern);
            name = next_component(name);
        } else if (retry_pattern) {
            pattern = retry_pattern;
            name = retry_name = next_component(retry_name);
        } else {
            return false;
        }
    }
    return !*pattern;
}

static bool rule_matches(const char *rule, const char *name, bool is_directory) {
    if (!rule[0] || (rule[strlen(rule) - 1] == '/' && !is_directory)) {
        return false;
    }
    bool is_anchored = *next_component(rule) != '\0';
    if (is_anchored) {
        return path_matches(rule + strspn(rule, "/"), name);
    }
    const char *slash = strrchr(name, '/');
    return first_components_match(rule, slash ? slash + 1 : name);
}

bool hy_ignore_matches(const file_names *rules, const char *name, bool is_directory) {
    for (size_t i = rules->count; i-- > 0;) {
        bool keeps = rules->names[i][0] == '!';
        if (rule_matches(rules->names[i] + keeps, name, is_directory)) {
            return !keeps;
        }
    }
    return false;
}
