/* Reading LIBSVM's format, in which each line is a label and then INDEX:VALUE pairs. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "samples/gridsearch/examples.h"
#include "samples/gridsearch/support.h"

#define SPACES " \t\v\f"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define QUERY_PREFIX "qid:"
#define FORMAT_HINT "a line is like \"1 3:0.5 7:-2\""

typedef struct place {
    const char *file;
    long line;
} place;

static _Noreturn void reject(place place, const char *word, const char *problem) {
    quit(EXIT_FAILURE, "%s:%ld: \"%.40s\" %s", place.file, place.line, word, problem);
}

static bool parse_number(const char *text, double *number) {
    char *end;
    *number = strtod(text, &end);
    return end != text && !*end && isfinite(*number);
}

static struct svm_node parse_pair(place place, const char *word) {
    char *colon;
    long index = strtol(word, &colon, 10);
    struct svm_node pair = {.index = (int)index};
    if (colon == word || *colon != ':') {
        reject(place, word, "is not INDEX:VALUE; " FORMAT_HINT);
    }
    if (index < 0 || index > INT_MAX) {
        reject(place, word, "needs an index from 0 to 2147483647");
    }
    if (!parse_number(colon + 1, &pair.value)) {
        reject(place, word, "needs a finite value such as -1.5; leave out one that is missing");
    }
    return pair;
}

static int compare_indices(const void *a, const void *b) {
    return ((const struct svm_node *)a)->index - ((const struct svm_node *)b)->index;
}

static size_t count_colons(const char *text) {
    size_t count = 0;
    for (; (text = strchr(text, ':')); text++) {
        count++;
    }
    return count;
}

static struct svm_node *parse_row(place place, char *words) {
    struct svm_node *row = resize(NULL, count_colons(words) + 1, sizeof *row);
    size_t count = 0;
    for (char *word; (word = strsep(&words, SPACES));) {
        if (word[0] && strncmp(word, QUERY_PREFIX, strlen(QUERY_PREFIX)) != 0) {
            row[count++] = parse_pair(place, word);
        }
    }
    qsort(row, count, sizeof *row, compare_indices);
    for (size_t i = 1; i < count; i++) {
        if (row[i].index == row[i - 1].index) {
            quit(EXIT_FAILURE, "%s:%ld: the index %d is there twice", place.file, place.line,
                 row[i].index);
        }
    }
    row[count] = (struct svm_node){END_OF_ROW, 0};
    return row;
}

static void parse_line(examples *examples, place place, char *line) {
    if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))) {
        line += strlen(BYTE_ORDER_MARK);
    }
    line[strcspn(line, "#")] = '\0';
    line += strspn(line, SPACES);
    const char *word = strsep(&line, SPACES);
    if (!word[0]) {
        return;
    }
    double label;
    if (!parse_number(word, &label)) {
        reject(place, word, "is not a label, which is one number; " FORMAT_HINT);
    }
    if (examples->count == MOST_EXAMPLES) {
        quit(EXIT_FAILURE, "%s has over %d examples", place.file, MOST_EXAMPLES);
    }
    examples_add(examples, label, parse_row(place, line ? line : (char[]){""}));
}

/* The whole file, for free(). */
static char *read_text(const char *name) {
    FILE *stream = strcmp(name, "-") ? fopen(name, "re") : stdin;
    char *text = NULL;
    size_t capacity = 0;
    ssize_t length = stream ? getdelim(&text, &capacity, '\0', stream) : -1;
    if (!stream || (length < 0 && !feof(stream)) || ferror(stream)) {
        quit(EXIT_FAILURE, "cannot read %s: %s", name, strerror(errno));
    }
    if (length > 0 && text[length - 1] == '\0') {
        quit(EXIT_FAILURE, "%s is not plain text; unpack it, or save it as UTF-8", name);
    }
    fclose(stream);
    if (length < 0) {
        free(text);
        return NULL;
    }
    return text;
}

examples examples_read(const char *name) {
    char *text = read_text(name);
    examples examples = {0};
    place place = {name, 1};
    for (char *line = text; line && *line; place.line++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        parse_line(&examples, place, line);
        line = next;
    }
    free(text);
    if (examples.count == 0) {
        quit(EXIT_FAILURE, "%s has no examples; " FORMAT_HINT, name);
    }
    return examples;
}
