/* Node sets: a sorted array of names, expanded from patterns and folded back into them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/name.h"

#define SEPARATORS ", \t\r\n"
#define FIRST_CAPACITY 16

typedef char node_name[HYDRA_NODE_NAME_SIZE];

struct hydra_nodeset {
    node_name *names;
    size_t count;
    size_t capacity;
};

/* ---- The array ---- */

static int compare_names(const void *a, const void *b) {
    return hy_name_compare(a, b);
}

static bool reserve(hydra_nodeset *set, size_t count, hydra_status *status) {
    if (count <= set->capacity) {
        return true;
    }
    size_t capacity = count * 2 + FIRST_CAPACITY;
    node_name *names = realloc(set->names, capacity * sizeof *names);
    if (!names) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
    set->names = names;
    set->capacity = capacity;
    return true;
}

static void sort_and_drop_repeats(hydra_nodeset *set) {
    if (set->count == 0) {
        return;
    }
    qsort(set->names, set->count, sizeof *set->names, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < set->count; i++) {
        if (strcmp(set->names[i], set->names[kept - 1])) {
            memmove(set->names[kept++], set->names[i], sizeof(node_name));
        }
    }
    set->count = kept;
}

static void subtract(hydra_nodeset *set, const hydra_nodeset *unwanted) {
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (!hydra_nodeset_contains(unwanted, set->names[i])) {
            memmove(set->names[kept++], set->names[i], sizeof(node_name));
        }
    }
    set->count = kept;
}

/* Both are sorted, they share no name, and `set` has room. */
static void merge(hydra_nodeset *set, const hydra_nodeset *extra) {
    size_t own = set->count;
    set->count += extra->count;
    for (size_t left = extra->count; left > 0;) {
        char *place = set->names[own + left - 1];
        bool own_is_later =
            own > 0 && hy_name_compare(set->names[own - 1], extra->names[left - 1]) > 0;
        memcpy(place, own_is_later ? set->names[--own] : extra->names[--left], sizeof(node_name));
    }
}

static bool too_many(hydra_status *status) {
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a node set holds at most %d names",
                            HYDRA_NODESET_MAX_NAMES);
}

/* ---- Expanding ---- */

typedef struct expansion {
    hydra_nodeset *set;
    const char *term; /* one name or ranged name of the pattern */
    const char *term_end;
    node_name name;
    hydra_status *status;
} expansion;

typedef struct range {
    long long first;
    long long last;
    long long step;
    int width;
} range;

static bool malformed(const expansion *expansion, const char *cause) {
    return hydra_status_set(expansion->status, HYDRA_INVALID_ARGUMENT,
                            "bad node set \"%.*s\": %s; write it as in node[01-09,12]",
                            (int)(expansion->term_end - expansion->term), expansion->term, cause);
}

/* Returns how many digits it read, or 0. */
static int read_number(const char **text, long long *value) {
    size_t length = strspn(*text, "0123456789");
    if (length == 0 || length > NAME_MAX_DIGITS) {
        return 0;
    }
    *value = strtoll(*text, NULL, 10);
    *text += length;
    return (int)length;
}

/* Leaves `*text` at the ',' or ']' after the range. */
static bool read_range(const char **text, range *range) {
    range->width = read_number(text, &range->first);
    if (range->width == 0) {
        return false;
    }
    range->last = range->first;
    range->step = 1;
    if (**text == '-') {
        ++*text;
        if (read_number(text, &range->last) < range->width) {
            return false;
        }
    }
    if (**text == '/') {
        ++*text;
        if (!read_number(text, &range->step)) {
            return false;
        }
    }
    return range->first <= range->last && range->step > 0 && (**text == ',' || **text == ']');
}

static bool add_name(expansion *expansion) {
    hydra_nodeset *set = expansion->set;
    if (set->count == HYDRA_NODESET_MAX_NAMES) {
        return too_many(expansion->status);
    }
    if (!hy_name_check(expansion->name, expansion->status) ||
        !reserve(set, set->count + 1, expansion->status)) {
        return false;
    }
    memcpy(set->names[set->count++], expansion->name, sizeof(node_name));
    return true;
}

static bool expand_rest(expansion *expansion, const char *rest, size_t length);

static bool expand_range(expansion *expansion, const range *range, const char *rest,
                         size_t length) {
    size_t room = sizeof expansion->name - length;
    for (long long number = range->first; number <= range->last; number += range->step) {
        size_t added =
            (size_t)snprintf(expansion->name + length, room, "%0*lld", range->width, number);
        if (added >= room) {
            return malformed(expansion, "a name is too long");
        }
        if (!expand_rest(expansion, rest, length + added)) {
            return false;
        }
    }
    return true;
}

/* Adds every name that starts with the first `length` bytes of `name` and goes on as `rest`. */
static bool expand_rest(expansion *expansion, const char *rest, size_t length) {
    for (; rest < expansion->term_end && *rest != '['; rest++) {
        if (length + 1 >= sizeof expansion->name) {
            return malformed(expansion, "a name is too long");
        }
        expansion->name[length++] = *rest;
    }
    if (rest == expansion->term_end) {
        expansion->name[length] = '\0';
        return add_name(expansion);
    }
    const char *close = memchr(rest, ']', (size_t)(expansion->term_end - rest));
    if (!close) {
        return malformed(expansion, "a ']' is missing");
    }
    while (rest < close) {
        range range;
        rest++;
        if (!read_range(&rest, &range)) {
            return malformed(expansion, "brackets hold numbers and rising ranges");
        }
        if (!expand_range(expansion, &range, close + 1, length)) {
            return false;
        }
    }
    return true;
}

static const char *find_term_end(const char *term) {
    bool in_brackets = false;
    for (; *term && (in_brackets || !strchr(SEPARATORS, *term)); term++) {
        in_brackets = *term == '[' || (in_brackets && *term != ']');
    }
    return term;
}

static bool expand(hydra_nodeset *set, const char *pattern, hydra_status *status) {
    expansion expansion = {.set = set, .term_end = pattern, .status = status};
    for (;;) {
        expansion.term = expansion.term_end + strspn(expansion.term_end, SEPARATORS);
        if (!*expansion.term) {
            sort_and_drop_repeats(set);
            return true;
        }
        expansion.term_end = find_term_end(expansion.term);
        if (!expand_rest(&expansion, expansion.term, 0)) {
            return false;
        }
    }
}

/* ---- Folding ---- */

static bool follows(const name_parts *first, const name_parts *last, const name_parts *next) {
    char expected[NAME_MAX_DIGITS + 2];
    int length = snprintf(expected, sizeof expected, "%0*lld", first->digit_count,
                          strtoll(last->digits, NULL, 10) + 1);
    return length == next->digit_count && !memcmp(expected, next->digits, (size_t)length);
}

/* Prints the run of numbers that starts at `index`, and returns the index after it. */
static size_t print_range(FILE *stream, const hydra_nodeset *set, size_t index, size_t end) {
    name_parts first = hy_name_split(set->names[index]);
    name_parts last = first;
    for (index++; index < end; index++) {
        name_parts next = hy_name_split(set->names[index]);
        if (!follows(&first, &last, &next)) {
            break;
        }
        last = next;
    }
    fprintf(stream, "%.*s", first.digit_count, first.digits);
    if (last.digits != first.digits) {
        fprintf(stream, "-%.*s", last.digit_count, last.digits);
    }
    return index;
}

/* Prints the family that starts at `index`, and returns the index after it. */
static size_t print_family(FILE *stream, const hydra_nodeset *set, size_t index) {
    name_parts family = hy_name_split(set->names[index]);
    size_t end = index + 1;
    for (; end < set->count; end++) {
        name_parts next = hy_name_split(set->names[end]);
        if (hy_name_compare_family(&family, &next)) {
            break;
        }
    }
    if (end == index + 1) {
        fputs(set->names[index], stream);
        return end;
    }
    fprintf(stream, "%.*s[", family.prefix_length, family.prefix);
    while (index < end) {
        index = print_range(stream, set, index, end);
        fputc(index < end ? ',' : ']', stream);
    }
    fputs(family.suffix, stream);
    return end;
}

/* ---- The interface ---- */

hydra_nodeset *hydra_nodeset_create(void) {
    return calloc(1, sizeof(hydra_nodeset));
}

void hydra_nodeset_destroy(hydra_nodeset *set) {
    if (set) {
        free(set->names);
        free(set);
    }
}

static bool add_set(hydra_nodeset *set, hydra_nodeset *extra, hydra_status *status) {
    subtract(extra, set);
    if (set->count + extra->count > HYDRA_NODESET_MAX_NAMES) {
        return too_many(status);
    }
    if (!reserve(set, set->count + extra->count, status)) {
        return false;
    }
    merge(set, extra);
    return true;
}

bool hydra_nodeset_add(hydra_nodeset *set, const char *pattern, hydra_status *status) {
    hydra_nodeset extra = {0};
    bool ok = expand(&extra, pattern, status) && add_set(set, &extra, status);
    free(extra.names);
    return ok;
}

bool hydra_nodeset_remove(hydra_nodeset *set, const char *pattern, hydra_status *status) {
    hydra_nodeset unwanted = {0};
    bool ok = expand(&unwanted, pattern, status);
    if (ok) {
        subtract(set, &unwanted);
    }
    free(unwanted.names);
    return ok;
}

size_t hydra_nodeset_count(const hydra_nodeset *set) {
    return set->count;
}

bool hydra_nodeset_contains(const hydra_nodeset *set, const char *name) {
    return set->count > 0 &&
           bsearch(name, set->names, set->count, sizeof *set->names, compare_names) != NULL;
}

const char *hydra_nodeset_name(const hydra_nodeset *set, size_t index) {
    return index < set->count ? set->names[index] : NULL;
}

char *hydra_nodeset_fold(const hydra_nodeset *set) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) {
        return NULL;
    }
    for (size_t index = 0; index < set->count;) {
        fputs(index > 0 ? "," : "", stream);
        index = print_family(stream, set, index);
    }
    bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed) {
        free(text);
        return NULL;
    }
    return text;
}
