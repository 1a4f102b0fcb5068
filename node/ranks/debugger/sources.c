/* Listing and reading the source files that a rank's debug information names. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "node/ranks/debugger/target.h"
#include "node/ranks/source_names.h"

#define MOST_SOURCES 1000
#define SOURCE_MAX_BYTES (1024 * 1024)
#define LIST_COMMAND "-file-list-exec-source-files --group-by-objfile"

typedef void source_visitor(const char *path, void *context);

static void visit_own_sources(const mi_value *result, source_visitor *visit, void *context) {
    for (const mi_value *object = mi_items(result, "files"); object; object = object->next) {
        if (is_foreign_library(mi_text(object, "filename"))) {
            continue;
        }
        for (const mi_value *file = mi_items(object, "sources"); file; file = file->next) {
            const char *path = mi_text(file, "fullname");
            if (path[0] && !is_foreign_source(path)) {
                visit(path, context);
            }
        }
    }
}

/* ---- Listing ---- */

static void add_source(const char *path, void *context) {
    Hydra__V1__RankReport *report = context;
    if (report->n_sources == MOST_SOURCES) {
        return;
    }
    char *printable = part_text(source_name(path));
    for (size_t i = 0; i < report->n_sources; i++) {
        if (strcmp(report->sources[i], printable) == 0) {
            free(printable);
            return;
        }
    }
    report->sources = grow(report->sources, report->n_sources, sizeof *report->sources);
    report->sources[report->n_sources++] = printable;
}

static int compare_paths(const void *first, const void *second) {
    return strcmp(*(char *const *)first, *(char *const *)second);
}

static void on_listed(void *context, const mi_value *result, const char *error) {
    target *target = context;
    Hydra__V1__RankReport *report = target->errand->report;
    visit_own_sources(result, add_source, report);
    if (error) {
        target_finish_errand(target, error);
    } else if (report->n_sources == 0) {
        target_finish_without_source(target);
    } else {
        qsort(report->sources, report->n_sources, sizeof *report->sources, compare_paths);
        target_finish_errand(target, NULL);
    }
}

void sources_list(target *target) {
    gdb_ask(target->gdb, on_listed, LIST_COMMAND);
}

/* ---- Reading ---- */

typedef struct search {
    const char *name;
    const char *found;
    bool is_exact;
    bool is_ambiguous;
} search;

static void consider(const char *path, void *context) {
    search *search = context;
    char *printable = part_text(source_name(path));
    if (!strcmp(printable, search->name)) {
        *search = (struct search){.name = search->name, .found = path, .is_exact = true};
    } else if (!search->is_exact && path_ends_with(printable, search->name)) {
        search->is_ambiguous |= search->found && strcmp(search->found, path) != 0;
        search->found = path;
    }
    free(printable);
}

/* These two return the cause of a failure, or NULL. */
static const char *read_open_file(int file, ProtobufCBinaryData *text) {
    struct stat facts;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        return "it is not an ordinary file";
    }
    if (facts.st_size > SOURCE_MAX_BYTES) {
        return "it is larger than 1 MiB";
    }
    text->data = allocate((size_t)facts.st_size + 1, 1);
    ssize_t count;
    while ((count = read(file, text->data + text->len, (size_t)facts.st_size - text->len)) > 0) {
        text->len += (size_t)count;
    }
    return count < 0 ? strerror(errno) : NULL;
}

static const char *read_file(const char *path, ProtobufCBinaryData *text) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0) {
        return errno == ENOENT ? "it is not on the node (put the source in the unit)"
                               : strerror(errno);
    }
    const char *cause = read_open_file(file, text);
    close(file);
    return cause;
}

static void on_listed_for_reading(void *context, const mi_value *result, const char *error) {
    target *target = context;
    search search = {.name = target->errand->order->location->file};
    visit_own_sources(result, consider, &search);
    const char *cause;
    if (error) {
        cause = error;
    } else if (!search.found) {
        cause = "it is not one of the program's source files";
    } else if (search.is_ambiguous) {
        cause = "several source files have that name, so give more of its path";
    } else {
        cause = read_file(search.found, &target->errand->report->source);
    }
    char *problem = cause ? format_text("cannot read %s: %s", search.name, cause) : NULL;
    target_finish_errand(target, problem);
    free(problem);
}

void sources_read(target *target) {
    gdb_ask(target->gdb, on_listed_for_reading, LIST_COMMAND);
}
