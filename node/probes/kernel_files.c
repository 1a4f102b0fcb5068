/* The kernel's small text files. */
#include "node/probes/kernel_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"

char *kernel_file_read(const char *directory, const char *name) {
    kernel_lines reader = lines_open(directory, name);
    char *text = NULL;
    if (reader.file && getdelim(&reader.line, &reader.capacity, '\0', reader.file) >= 0) {
        text = reader.line;
        reader.line = NULL;
    } else if (reader.file && !ferror(reader.file)) {
        text = copy_text("");
    }
    lines_close(&reader);
    return text;
}

bool kernel_file_write(const char *directory, const char *name, const char *text) {
    char *whole = format_text("%s%s", directory, name);
    int file = open(whole, O_WRONLY | O_CLOEXEC);
    free(whole);
    if (file < 0) {
        return false;
    }
    bool ok = hy_write_all(file, text, strlen(text));
    close(file);
    return ok;
}

uint64_t kernel_field(const char *text, const char *key) {
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!strncmp(line, key, length) && line[length] && strchr(": \t", line[length])) {
            return strtoull(line + length + 1, NULL, 10);
        }
    }
    return 0;
}

kernel_lines lines_open(const char *directory, const char *name) {
    char *whole = format_text("%s%s", directory, name);
    kernel_lines reader = {.file = fopen(whole, "re")};
    free(whole);
    return reader;
}

bool lines_next(kernel_lines *reader) {
    if (!reader->file || getline(&reader->line, &reader->capacity, reader->file) < 0) {
        return false;
    }
    reader->line[strcspn(reader->line, "\r\n")] = '\0';
    return true;
}

void lines_close(kernel_lines *reader) {
    free(reader->line);
    if (reader->file) {
        fclose(reader->file);
    }
}

char *read_first_line(const char *directory, const char *name, probe_text text) {
    kernel_lines reader = lines_open(directory, name);
    snprintf(text, PROBE_TEXT_SIZE, "%s", lines_next(&reader) ? reader.line : "");
    lines_close(&reader);
    return text;
}

double parse_number(const char *text) {
    char *end;
    double number = strtod(text, &end);
    return end != text && isfinite(number) ? number : NAN;
}

double read_number(const char *directory, const char *name) {
    probe_text text;
    return parse_number(read_first_line(directory, name, text));
}

char *find_keyed_value(char *line, const char *key) {
    if (strncmp(line, key, strlen(key))) {
        return NULL;
    }
    char *after_key = line + strlen(key);
    char *value = after_key + strspn(after_key, " \t");
    if (*value == ':' || *value == '=') {
        value += 1 + strspn(value + 1, " \t\"'");
    } else if (value == after_key || isnan(parse_number(value))) {
        return NULL; /* "cpu family" is not "cpu" */
    }
    size_t length = strlen(value);
    while (length > 0 && strchr(" \t\"'", value[length - 1])) {
        value[--length] = '\0';
    }
    return value;
}

bool read_keyed_text(const char *directory, const char *name, const char *key, probe_text text) {
    kernel_lines reader = lines_open(directory, name);
    const char *value = NULL;
    while (!value && lines_next(&reader)) {
        value = find_keyed_value(reader.line, key);
    }
    bool is_found = value != NULL;
    escape_text(is_found ? value : "", text, PROBE_TEXT_SIZE);
    lines_close(&reader);
    return is_found;
}

double read_keyed_number(const char *directory, const char *name, const char *key) {
    probe_text text;
    return read_keyed_text(directory, name, key, text) ? parse_number(text) : NAN;
}

bool file_exists(const char *directory, const char *name) {
    char *whole = format_text("%s%s", directory, name);
    bool exists = access(whole, F_OK) == 0;
    free(whole);
    return exists;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

path_list list_paths(const char *directory, const char *name, const char *pattern) {
    path_list list = {0};
    char *whole = format_text("%s%s", directory, name);
    DIR *entries = opendir(whole);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0) {
            list.paths = grow(list.paths, list.count, sizeof *list.paths);
            list.paths[list.count++] = format_text("%s/%s", whole, entry->d_name);
        }
    }
    if (entries) {
        closedir(entries);
    }
    free(whole);
    if (list.count > 0) {
        qsort(list.paths, list.count, sizeof *list.paths, compare_paths);
    }
    return list;
}

void path_list_free(path_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->paths[i]);
    }
    free(list->paths);
}

bool matches_any(const char *text, const char *const *patterns) {
    while (*patterns && fnmatch(*patterns, text, 0) != 0) {
        patterns++;
    }
    return *patterns != NULL;
}
