/*
 * A scratch directory holds a file that its node keeps locked. The file's name has the boot's id,
 * since a file system may be shared between machines whose locks are not.
 */
#include "node/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "node/slots/cleanup.h"

#define NAME_PREFIX "hydra-node-"
#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

static bool name_lock(path *lock, const char *directory) {
    char *boot = hy_file_read(BOOT_ID_FILE, NULL);
    bool ok = boot && hy_path_format(lock, NULL, "%s/in-use-%.*s", directory,
                                     (int)strcspn(boot, "\n"), boot);
    free(boot);
    return ok;
}

/* The file gets its name only once it is locked. Where that fails, the directory is never swept. */
static int mark_in_use(const char *directory) {
    path draft;
    path lock;
    if (!hy_path_format(&draft, NULL, "%s/in-use", directory) || !name_lock(&lock, directory)) {
        return -1;
    }
    int file = open(draft.text, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file >= 0 && (flock(file, LOCK_EX | LOCK_NB) != 0 || rename(draft.text, lock.text) != 0)) {
        close(file);
        return -1;
    }
    return file;
}

scratch scratch_create(const char *parent) {
    char *directory = format_text("%s/" NAME_PREFIX "XXXXXX", parent);
    if (!mkdtemp(directory)) {
        free(directory);
        return (scratch){NULL, -1};
    }
    return (scratch){directory, mark_in_use(directory)};
}

/* NFS would keep a file that is open, and so its directory. */
void scratch_remove(scratch scratch) {
    if (scratch.lock >= 0) {
        close(scratch.lock);
    }
    remove_tree(scratch.directory);
}

static void remove_if_abandoned(char *directory) {
    struct stat facts;
    path lock;
    if (lstat(directory, &facts) != 0 || !S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() ||
        !name_lock(&lock, directory)) {
        return;
    }
    int file = open(lock.text, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0) {
        scratch_remove((scratch){directory, file});
    } else if (file >= 0) {
        close(file);
    }
}

void scratch_remove_abandoned(const char *parent) {
    DIR *entries = opendir(parent);
    if (!entries) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(entries));) {
        path directory;
        if (!strncmp(entry->d_name, NAME_PREFIX, strlen(NAME_PREFIX)) &&
            hy_path_format(&directory, NULL, "%s/%s", parent, entry->d_name)) {
            remove_if_abandoned(directory.text);
        }
    }
    closedir(entries);
}
