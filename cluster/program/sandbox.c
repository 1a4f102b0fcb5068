/* The rules for a Sandbox. */
#include "cluster/program/sandbox.h"

#include <string.h>

bool path_lies_within(const char *name, const char *directory) {
    size_t length = strlen(directory);
    return !strncmp(name, directory, length) && (!name[length] || name[length] == '/');
}

bool sandbox_path_is_reserved(const char *name) {
    return !strcmp(name, "/") || path_lies_within(name, "/proc") ||
           path_lies_within(name, "/dev") || path_lies_within(name, SANDBOX_OWN_DIRECTORY);
}

static size_t count_paths(const Hydra__V1__Sandbox *sandbox) {
    return sandbox->n_readable_paths + sandbox->n_writable_paths;
}

/* The readable ones come first. */
static const char *path_at(const Hydra__V1__Sandbox *sandbox, size_t index) {
    return index < sandbox->n_readable_paths
               ? sandbox->readable_paths[index]
               : sandbox->writable_paths[index - sandbox->n_readable_paths];
}

static bool is_plain(const char *name) {
    while (*name == '/') {
        size_t length = strcspn(++name, "/");
        if (length <= strlen("..") && strspn(name, ".") == length) {
            return false;
        }
        name += length;
        if (!*name) {
            return true;
        }
    }
    return false;
}

static bool check_path(const char *name, hydra_status *status) {
    if (strlen(name) > SANDBOX_MAX_PATH_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "cannot list \"%.100s...\": a path has at most %d bytes", name,
                                SANDBOX_MAX_PATH_BYTES);
    }
    if (sandbox_path_is_reserved(name)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "cannot list \"%.200s\": a sandbox has its own /, /dev, /proc "
                                "and " SANDBOX_OWN_DIRECTORY,
                                name);
    }
    return is_plain(name) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "cannot list \"%.200s\": give an absolute path such as /data/genomes, "
                            "with no \".\", \"..\" or extra slash",
                            name);
}

static bool check_pair(const char *name, const char *other, bool other_is_writable,
                       hydra_status *status) {
    if (!strcmp(name, other)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%.200s is listed twice", name);
    }
    return !other_is_writable || !path_lies_within(name, other) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "%.150s lies in the writable %.150s, where a task could replace it: "
                            "list only one of them",
                            name, other);
}

bool sandbox_check(const Hydra__V1__Sandbox *sandbox, hydra_status *status) {
    size_t count = count_paths(sandbox);
    bool ok = count <= SANDBOX_MAX_PATHS ||
              hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                               "a sandbox has at most %d paths: list directories that hold several",
                               SANDBOX_MAX_PATHS);
    for (size_t i = 0; ok && i < count; i++) {
        ok = check_path(path_at(sandbox, i), status);
    }
    for (size_t i = 0; ok && i < count; i++) {
        for (size_t j = 0; ok && j < count; j++) {
            ok = i == j || check_pair(path_at(sandbox, i), path_at(sandbox, j),
                                      j >= sandbox->n_readable_paths, status);
        }
    }
    return ok;
}

bool sandbox_holds(const Hydra__V1__Sandbox *sandbox, const char *name) {
    for (size_t i = 0; i < count_paths(sandbox); i++) {
        if (path_lies_within(name, path_at(sandbox, i))) {
            return true;
        }
    }
    return false;
}
