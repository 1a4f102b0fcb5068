/*
 * Collecting a task's output files. Each directory is opened from the one before and never through
 * a link, so a glob reaches only what lies beneath the task's directory.
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "cluster/archive/pack.h"
#include "cluster/program/memory.h"
#include "cluster/program/sandbox.h"
#include "node/slots/workspace.h"

#define ANY_DIRECTORIES "**"

typedef struct search {
    int root;
    file_names found;
    hydra_status *status;  /* for the step in hand */
    hydra_status *problem; /* the first step that failed */
} search;

static void note_problem(const search *search) {
    if (search->problem->code == HYDRA_OK) {
        *search->problem = *search->status;
    }
}

/* ---- Matching ---- */

static bool search_in(search *search, int directory, const char *prefix, const char *pattern);

/* `rest` is what is left of the glob after `leaf`. */
static bool follow(search *search, int directory, const char *prefix, const char *leaf,
                   const char *rest) {
    path name;
    if (!hy_path_format(&name, search->status, "%s%s%s", prefix, leaf, rest[0] ? "/" : "")) {
        return false;
    }
    if (!rest[0]) {
        struct stat facts;
        archive_tally tally = {.entries = (int64_t)search->found.count};
        return fstatat(directory, leaf, &facts, AT_SYMLINK_NOFOLLOW) != 0 ||
               (hy_archive_count(&tally, 1, 0, search->status) &&
                hy_names_add(&search->found, name.text, search->status));
    }
    int inner = hy_directory_open(directory, leaf);
    if (inner < 0) {
        return true;
    }
    bool ok = hy_entry_name_clean(name.text, &(path){0}, search->status) &&
              search_in(search, inner, name.text, rest);
    close(inner);
    return ok;
}

/* A name matches itself too, since a placeholder's value may look like a pattern. */
static bool follow_matches(search *search, int directory, const char *prefix, const char *wanted,
                           const char *rest) {
    file_names leaves = {0};
    bool ok = hy_names_read(&leaves, directory) ||
              hy_file_error(search->status, "read", prefix[0] ? prefix : "the task's directory");
    for (size_t i = 0; ok && i < leaves.count; i++) {
        const char *leaf = leaves.names[i];
        if (!strcmp(wanted, leaf) || fnmatch(wanted, leaf, FNM_PERIOD) == 0) {
            ok = follow(search, directory, prefix, leaf, rest);
        }
    }
    hy_names_free(&leaves);
    return ok;
}

static bool search_in(search *search, int directory, const char *prefix, const char *pattern) {
    size_t length = strcspn(pattern, "/");
    char *wanted = copy_bytes(pattern, length);
    const char *rest = pattern + length + (pattern[length] == '/');
    bool ok;
    if (!strcmp(wanted, ANY_DIRECTORIES) && rest[0]) {
        ok = search_in(search, directory, prefix, rest) &&
             follow_matches(search, directory, prefix, "*", pattern);
    } else if (strpbrk(wanted, "*?[\\")) {
        ok = follow_matches(search, directory, prefix, wanted, rest);
    } else {
        ok = follow(search, directory, prefix, wanted, rest);
    }
    free(wanted);
    return ok;
}

static bool expand(search *search, ProtobufCBinaryData glob, bool may_be_absent) {
    char *text = copy_bytes(glob.data, glob.len);
    size_t count_before = search->found.count;
    path pattern;
    bool ok = hy_entry_name_clean(text, &pattern, search->status) &&
              search_in(search, search->root, "", pattern.text[0] ? pattern.text : ".") &&
              (search->found.count > count_before || may_be_absent ||
               hydra_status_set(search->status, HYDRA_NOT_FOUND,
                                "no file in its directory matches \"%.300s\"", text));
    free(text);
    return ok;
}

/* ---- Packing ---- */

static bool add_match(packer *packer, const search *search, const char *name) {
    hydra_status *status = search->status;
    char *parts = copy_text(name);
    char *leaf = parts;
    int parent = dup(search->root);
    for (char *slash; parent >= 0 && (slash = strchr(leaf, '/')); leaf = slash + 1) {
        *slash = '\0';
        int inner = hy_directory_open(parent, leaf);
        close(parent);
        parent = inner;
    }
    pack_item item = {
        .parent = parent, .path = leaf, .name = name, .first_omission = search->problem};
    bool ok =
        parent >= 0 ? hy_packer_add(packer, &item, status) : hy_file_error(status, "read", name);
    if (parent >= 0) {
        close(parent);
    }
    free(parts);
    return ok;
}

static bool add_matches(packer *packer, const void *context, hydra_status *status) {
    (void)status;
    const search *search = context;
    const char *last = NULL;
    for (size_t i = 0; i < search->found.count; i++) {
        const char *name = search->found.names[i];
        if (last && path_lies_within(name, last)) {
            continue;
        }
        last = name;
        if (!add_match(packer, search, name)) {
            note_problem(search);
        }
    }
    return true;
}

bool workspace_pack(const Hydra__Node__Order *order, int parent, const char *directory, int archive,
                    hydra_status *status) {
    hydra_status problem = {0};
    search search = {.root = openat(parent, directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                     .status = status,
                     .problem = &problem};
    if (search.root < 0) {
        return hy_file_error(status, "open", directory);
    }
    for (size_t i = 0; i < order->n_outputs; i++) {
        if (!expand(&search, order->outputs[i], order->outputs_may_be_absent)) {
            note_problem(&search);
        }
    }
    hy_names_sort(&search.found);
    bool ok = hy_pack(add_matches, &search, PACK_TO_KEEP, hy_descriptor_sink(&archive), status);
    hy_names_free(&search.found);
    close(search.root);
    return ok && (problem.code == HYDRA_OK ||
                  hydra_status_set(status, problem.code, "%s", problem.message));
}
