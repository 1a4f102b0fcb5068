/* The small text files of /proc and /sys. Each name is in two parts, joined as they are. */
#ifndef HYDRA_NODE_PROBES_KERNEL_FILES_H
#define HYDRA_NODE_PROBES_KERNEL_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define PROBE_TEXT_SIZE 256

typedef char probe_text[PROBE_TEXT_SIZE];

/* Its text, however long, for free(); or NULL. */
char *kernel_file_read(const char *directory, const char *name);

/* The file must exist. On failure it sets `errno`. */
bool kernel_file_write(const char *directory, const char *name, const char *text);

/* The exact number on the line that starts with the word `key`. 0 if there is none, or no text. */
uint64_t kernel_field(const char *text, const char *key);

typedef struct kernel_lines {
    FILE *file;
    char *line; /* without its line end */
    size_t capacity;
} kernel_lines;

/* A file that cannot be read has no lines. */
kernel_lines lines_open(const char *directory, const char *name);
bool lines_next(kernel_lines *reader);
void lines_close(kernel_lines *reader);

/* Empty if there is none. Returns `text`. */
char *read_first_line(const char *directory, const char *name, probe_text text);

/* The finite number that the text or the file starts with, or NAN. */
double parse_number(const char *text);
double read_number(const char *directory, const char *name);

/* From the first line such as `key : value`, `key="value"` or `key value`. It is made printable. */
bool read_keyed_text(const char *directory, const char *name, const char *key, probe_text text);
double read_keyed_number(const char *directory, const char *name, const char *key);

/* The value in such a line, which it changes, or NULL if the line has another key. */
char *find_keyed_value(char *line, const char *key);

bool file_exists(const char *directory, const char *name);

/* The paths of the entries of a directory that match a pattern of fnmatch(), in order. */
typedef struct path_list {
    char **paths;
    size_t count;
} path_list;

path_list list_paths(const char *directory, const char *name, const char *pattern);
void path_list_free(path_list *list);

/* Whether one of the patterns of fnmatch(), which end with NULL, matches. */
bool matches_any(const char *text, const char *const *patterns);

#endif
