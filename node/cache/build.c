/* Building a unit, or unpacking an image. */
#include "node/cache/build.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/archive/tree.h"
#include "cluster/program/image.h"
#include "cluster/program/memory.h"
#include "node/cache/layout.h"
#include "node/sandbox/account.h"
#include "node/sandbox/memory_files.h"
#include "node/sandbox/places.h"
#include "node/sandbox/sandbox.h"
#include "node/slots/cleanup.h"
#include "node/slots/workspace.h"

#define SCRIPT "deploy.sh"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A larger script, or one with a NUL, carries data and is left as it is. */
#define MAX_MENDED_BYTES (1024 * 1024)

/* With less free space than this, a failed build is blamed on the disk. */
#define FULL_DISK_BYTES (1024 * 1024)

/* ---- The script ---- */

/* Drops a byte-order mark and each CR before an LF. Returns the new size. */
static size_t mend_text(char *text, size_t size) {
    size_t kept = 0;
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    for (size_t i = strncmp(text, BYTE_ORDER_MARK, mark_size) ? 0 : mark_size; i < size; i++) {
        if (text[i] != '\r' || (text[i + 1] != '\n' && i + 1 < size)) {
            text[kept++] = text[i];
        }
    }
    text[kept] = '\0';
    return kept;
}

bool build_mend_script(hydra_status *status) {
    static char text[MAX_MENDED_BYTES + 1];
    struct stat facts;
    FILE *file = stat(SCRIPT, &facts) == 0 ? fopen(SCRIPT, "re") : NULL;
    if (!file) {
        return hy_file_error(status, "read", SCRIPT);
    }
    size_t size = fread(text, 1, MAX_MENDED_BYTES, file);
    fclose(file);
    if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                SCRIPT " is UTF-16: save it as UTF-8");
    }
    bool is_text = size < MAX_MENDED_BYTES && strlen(text) == size;
    bool needs_mending = is_text && mend_text(text, size) != size;
    if (!needs_mending && (facts.st_mode & S_IXUSR)) {
        return true;
    }
    /* It may be a link to a file that is not the unit's, which must stay as it is. */
    if (is_text && !hy_file_replace(SCRIPT, text, status)) {
        return false;
    }
    return fchmodat(AT_FDCWD, SCRIPT, facts.st_mode | S_IXUSR, AT_SYMLINK_NOFOLLOW) == 0 ||
           hy_file_error(status, "run", SCRIPT);
}

static int spawn_script(pid_t *child) {
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    if (posix_spawnattr_init(&attributes) || posix_spawn_file_actions_init(&actions) ||
        posix_spawnattr_setsigmask(&attributes, &none) ||
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK) ||
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO)) {
        out_of_memory();
    }
    char *words[] = {"sh", "./" SCRIPT, NULL};
    int error = posix_spawn(child, words[1], &actions, &attributes, words + 1, environ);
    if (error == ENOEXEC) {
        error = posix_spawn(child, "/bin/sh", &actions, &attributes, words, environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static bool explain_no_start(int error, hydra_status *status) {
    if (error == ENOENT) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "cannot run " SCRIPT ": the interpreter on its \"#!\" line is not "
                                "installed on this node");
    }
    bool is_nodes_fault = error == EAGAIN || error == ENOMEM;
    return hydra_status_set(status, is_nodes_fault ? HYDRA_UNAVAILABLE : HYDRA_FAILED_PRECONDITION,
                            "cannot run " SCRIPT ": %s", strerror(error));
}

static bool disk_is_full(void) {
    struct statvfs disk;
    return statvfs(".", &disk) == 0 && disk.f_blocks > 0 &&
           (disk.f_bavail * disk.f_frsize < FULL_DISK_BYTES ||
            (disk.f_files > 0 && disk.f_favail == 0));
}

static bool judge_script(int state, hydra_status *status) {
    if (state != 0 && disk_is_full()) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                SCRIPT " failed, and the node's disk is full");
    }
    if (WIFSIGNALED(state)) {
        return hydra_status_set(status, HYDRA_ABORTED, SCRIPT " was killed by signal %d (%s)",
                                WTERMSIG(state), strsignal(WTERMSIG(state)));
    }
    return state == 0 || hydra_status_set(status, HYDRA_ABORTED, SCRIPT " exited with status %d",
                                          WEXITSTATUS(state));
}

static bool run_script(const char *files, const char *keep, hydra_status *status) {
    if (setenv("HYDRA_UNIT", files, true) || setenv("HYDRA_KEEP", keep, true) ||
        setenv("PWD", files, true)) {
        out_of_memory();
    }
    pid_t child;
    int error = spawn_script(&child);
    if (error) {
        return explain_no_start(error, status);
    }
    int state = 0;
    while (waitpid(child, &state, 0) < 0 && errno == EINTR) {
    }
    return judge_script(state, status);
}

/* ---- In a sandbox ---- */

/* Mending copies what a link leads to into the unit, and does so outside the sandbox. */
static bool script_is_the_units_own(void) {
    path unit;
    path script;
    return realpath(".", unit.text) && realpath(SCRIPT, script.text) &&
           path_lies_within(script.text, unit.text);
}

static bool lend_unit(const char *files, const Hydra__Node__Confinement *confinement,
                      hydra_status *status) {
    account account = account_choose(confinement);
    return account_give_tree(&account, files, status);
}

static bool run_script_in_sandbox(const char *files, const Hydra__Node__Confinement *confinement,
                                  hydra_status *status) {
    ProtobufCBinaryData program = text_as_bytes("./" SCRIPT);
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    process.arguments = &program;
    process.n_arguments = 1;
    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.process = &process;
    order.confinement = (Hydra__Node__Confinement *)confinement;
    char *temporary = format_text("%s.tmp", files);
    sandbox_plan plan = {.order = &order,
                         .files = files,
                         .is_build = true,
                         .temporary = temporary,
                         .output = STDOUT_FILENO,
                         .error_output = STDOUT_FILENO};
    remove_tree(temporary);
    sandbox_ending ending;
    bool ok = sandbox_run(&plan, &ending, status) &&
              (ending.start_error ? explain_no_start(ending.start_error, status)
                                  : judge_script(ending.state, status));
    remove_tree(temporary);
    free(temporary);
    return ok;
}

/* ---- The unit ---- */

/* `confinement` is NULL for an administrator's. */
static bool deploy(const char *files, const char *keep, const Hydra__Node__Confinement *confinement,
                   hydra_status *status) {
    if (chdir(files) != 0) {
        return hy_file_error(status, "enter", files);
    }
    struct stat facts;
    if (lstat(SCRIPT, &facts) != 0) {
        return !confinement || lend_unit(files, confinement, status);
    }
    if (!hy_directory_create(keep, status)) {
        return false;
    }
    if (!confinement) {
        return build_mend_script(status) && run_script(files, keep, status);
    }
    return (!script_is_the_units_own() || build_mend_script(status)) &&
           run_script_in_sandbox(files, confinement, status);
}

static tree_step sync_entry(const tree_entry *entry, void *waits, hydra_status *status) {
    bool has_contents = S_ISREG(entry->facts.st_mode) || S_ISDIR(entry->facts.st_mode);
    int fd = has_contents ? openat(entry->parent, entry->leaf, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) {
        return TREE_SKIP;
    }
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    bool ok = !*(bool *)waits || fsync(fd) == 0 || hy_file_error(status, "write", entry->shown);
    close(fd);
    return ok ? TREE_ENTER : TREE_FAIL;
}

/* Every write is started before any is waited for, so that they share the file system's commits. */
static bool sync_tree(const char *root, hydra_status *status) {
    bool waits = false;
    tree_visitor visitor = {.visit = sync_entry, .context = &waits};
    hy_tree_walk(AT_FDCWD, root, &visitor, NULL);
    waits = true;
    return hy_tree_walk(AT_FDCWD, root, &visitor, status);
}

/* Waits for a build that was abandoned to end. The lock is held until this process does. */
static bool lock_unit(const char *unit, hydra_status *status) {
    path lock;
    if (!hy_directory_create(unit, status) || !hy_path_format(&lock, status, "%s/lock", unit)) {
        return false;
    }
    int fd = open(lock.text, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        return hy_file_error(status, "create", lock.text);
    }
    flock(fd, LOCK_EX);
    return true;
}

static bool unpack_item(const char *archive, const char *item, path *files, hydra_status *verdict) {
    if (!hy_path_format(files, verdict, "%s/" UNIT_FILES, item) || !lock_unit(item, verdict)) {
        return false;
    }
    hy_tree_remove(files->text);
    return hy_directory_create(files->text, verdict) &&
           unpack_cached(archive, files->text, verdict);
}

static bool finish_item(const char *archive, const char *item, const path *files, bool is_built,
                        hydra_status *verdict) {
    if (!is_built || !sync_tree(files->text, verdict)) {
        hy_tree_remove(files->text);
        return false;
    }
    unlink(archive);
    hydra_status_set(verdict, HYDRA_OK, "%" PRId64, hy_tree_measure(item));
    return true;
}

static bool build(char **arguments, const Hydra__Node__Confinement *confinement,
                  hydra_status *verdict) {
    const char *archive = arguments[0];
    const char *unit = arguments[1];
    const char *keep = arguments[2];
    path files = {""};
    bool is_built = unpack_item(archive, unit, &files, verdict) &&
                    deploy(files.text, keep, confinement, verdict);
    return finish_item(archive, unit, &files, is_built, verdict);
}

bool build_unit(char **arguments, hydra_status *verdict) {
    return build(arguments, NULL, verdict);
}

bool build_unit_in_sandbox(char **arguments, hydra_status *verdict) {
    Hydra__Node__Confinement *confinement =
        message_file_read(STDIN_FILENO, &hydra__node__confinement__descriptor, verdict);
    bool ok = confinement &&
              (freopen("/dev/null", "r", stdin) || hy_file_error(verdict, "open", "/dev/null")) &&
              build(arguments, confinement, verdict);
    hydra_message_free(confinement);
    return ok;
}

/* ---- An image ---- */

/* A sandbox may run under another account. The cache's own directory keeps all others out. */
static tree_step share_entry(const tree_entry *entry, void *context, hydra_status *status) {
    (void)context;
    mode_t mode = S_IRUSR | S_IRGRP | S_IROTH;
    mode |= S_ISDIR(entry->facts.st_mode) ? S_IRWXU | S_IXGRP | S_IXOTH : 0;
    bool ok = S_ISLNK(entry->facts.st_mode) || fchmodat(entry->parent, entry->leaf, mode, 0) == 0;
    return ok || hy_file_error(status, "share", entry->shown) ? TREE_ENTER : TREE_FAIL;
}

bool build_image(char **arguments, hydra_status *verdict) {
    const char *archive = arguments[0];
    const char *image = arguments[1];
    path files = {""};
    image_facts facts;
    bool is_built =
        unpack_item(archive, image, &files, verdict) &&
        hy_tree_walk(AT_FDCWD, files.text, &(tree_visitor){.visit = share_entry}, verdict) &&
        image_inspect(files.text, &facts, verdict);
    return finish_item(archive, image, &files, is_built, verdict) ||
           hydra_status_set(verdict, verdict->code, "its image: %s", verdict->message);
}
