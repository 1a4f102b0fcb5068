/* Reading the kernel's small text files. Each name is in two parts, which are joined as they are.
 */
#ifndef HYDRA_NODE_PROBES_FILES_H
#define HYDRA_NODE_PROBES_FILES_H

#include <stdio.h>

#include "node/probes/probes.h"

/* Rates over a shorter time would be mostly noise. */
#define MIN_RATE_SECONDS 1

typedef char probe_text[PROBE_TEXT_SIZE];

typedef struct line_reader {
    FILE *file;
    char *line; /* without its line end */
    size_t capacity;
} line_reader;

/* A file that cannot be read has no lines. */
line_reader lines_open(const char *directory, const char *name);
bool lines_next(line_reader *reader);
void lines_close(line_reader *reader);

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

/* Whether one of the patterns, which end with NULL, matches. */
bool matches_any(const char *text, const char *const *patterns);

/* Start with all zeros. */
typedef struct average {
    double sum;
    int count;
} average;

/* Leaves out a value that is NAN, or not from `least` to `most`. */
void average_add(average *average, double value, double least, double most);
double average_of(average average);

#endif
