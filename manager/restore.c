/* A backup is unpacked and checked in a directory of its own, and only then moved into place. */
#include "manager/restore.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/archive/unpack.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/manager.h"
#include "manager/store/copies.h"

#define DRAFT_DIRECTORY "restoring"

typedef struct restoration {
    path directory;
    path draft;
    authority authority;
    int64_t copied_ms;
} restoration;

static bool list_directory(const char *directory, file_names *names, hydra_status *status) {
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (fd >= 0 && hy_names_read(names, fd)) || hy_file_error(status, "read", directory);
    if (fd >= 0) {
        close(fd);
    }
    return ok;
}

static bool is_state(const char *name) {
    return strcmp(name, "lock") && strcmp(name, "lost+found") && strcmp(name, DRAFT_DIRECTORY);
}

static bool check_unused(const char *directory, hydra_status *status) {
    file_names names = {0};
    bool ok = list_directory(directory, &names, status);
    for (size_t i = 0; ok && i < names.count; i++) {
        ok = !is_state(names.names[i]) ||
             hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                              "%s is not empty: move it aside, or set another HYDRA_HOME",
                              directory);
    }
    hy_names_free(&names);
    return ok;
}

static bool explain_unpacking(hydra_status *status) {
    return status->code == HYDRA_DATA_LOSS &&
           hydra_status_set(status, status->code,
                            "it is not a whole backup from \"hydractl backup\" (%s)",
                            status->message);
}

static bool unpack(const char *file, const char *draft, hydra_status *status) {
    descriptor_source *source = allocate(1, sizeof *source);
    source->fd = strcmp(file, "-") ? open(file, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    bool ok = (source->fd >= 0 || hy_file_error(status, "open", "it")) &&
              hy_directory_create(draft, status) &&
              (hy_unpack(hy_descriptor_source(source), draft, status) || explain_unpacking(status));
    if (source->fd >= 0) {
        close(source->fd);
    }
    free(source);
    return ok;
}

static bool check_draft(restoration *restoration, hydra_status *status) {
    path file;
    if (!hy_path_format(&file, status, "%s/" AUTHORITY_FILE, restoration->draft.text)) {
        return false;
    }
    if (access(file.text, F_OK) != 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "it has no " AUTHORITY_FILE ", so it is not a backup");
    }
    return authority_load(&restoration->authority, file.text, status) &&
           store_revive_copy(restoration->draft.text, &restoration->copied_ms, status);
}

static bool sync_file_system(const char *directory, hydra_status *status) {
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (fd >= 0 && syncfs(fd) == 0) || hy_file_error(status, "write in", directory);
    if (fd >= 0) {
        close(fd);
    }
    return ok;
}

static bool move(const restoration *restoration, const char *name, hydra_status *status) {
    path from;
    path to;
    return hy_path_format(&from, status, "%s/%s", restoration->draft.text, name) &&
           hy_path_format(&to, status, "%s/%s", restoration->directory.text, name) &&
           (rename(from.text, to.text) == 0 || hy_file_error(status, "create", to.text)) &&
           hy_file_sync(restoration->directory.text, status);
}

/* No manager starts with a database and no authority, so those go first and last. */
static bool move_all(const restoration *restoration, hydra_status *status) {
    file_names names = {0};
    bool ok = sync_file_system(restoration->draft.text, status) &&
              move(restoration, STORE_DATABASE_FILE, status) &&
              list_directory(restoration->draft.text, &names, status);
    for (size_t i = 0; ok && i < names.count; i++) {
        const char *name = names.names[i];
        ok = !is_state(name) || !strcmp(name, AUTHORITY_FILE) || move(restoration, name, status);
    }
    hy_names_free(&names);
    return ok && move(restoration, AUTHORITY_FILE, status);
}

static bool restore(restoration *restoration, const char *file, hydra_status *status) {
    const char *directory = restoration->directory.text;
    if (!manager_claim_directory(&restoration->directory, status) ||
        !hy_path_format(&restoration->draft, status, "%s/" DRAFT_DIRECTORY, directory) ||
        !check_unused(directory, status)) {
        return false;
    }
    hy_tree_remove(restoration->draft.text);
    bool ok = unpack(file, restoration->draft.text, status) && check_draft(restoration, status) &&
              move_all(restoration, status);
    hy_tree_remove(restoration->draft.text);
    return ok;
}

bool restore_run(const char *file) {
    restoration restoration = {0};
    hydra_status status;
    bool ok = restore(&restoration, file, &status);
    if (ok) {
        log_info("restored cluster %s in %s, as it was at %s: start hydra-manager as usual",
                 restoration.authority.cluster_id, restoration.directory.text,
                 copy_time_text(restoration.copied_ms).text);
        log_warning("what was revoked, removed or disabled after the backup works again: see "
                    "\"hydractl token list\", \"hydractl nodes\" and \"hydractl user list\"");
    } else {
        log_error("cannot restore %s: %s", file, status.message);
    }
    authority_free(&restoration.authority);
    return ok;
}
