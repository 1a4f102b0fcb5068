/* The background daemons of a local cluster. */
#include "hydractl/local/local_daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/daemon.h"
#include "cluster/program/memory.h"

#define LOG_TAIL_BYTES 2048
#define ERROR_MARK "error: "

static char *name_file(const local_daemon *daemon, const char *extension) {
    return format_text("%s/%s.%s", daemon->home, daemon->name, extension);
}

static bool find_holder(const local_daemon *daemon, pid_t *holder) {
    char *directory = strcmp(daemon->name, LOCAL_MANAGER_NAME)
                          ? format_text("%s/" NODES_DIRECTORY "/%s", daemon->home, daemon->name)
                          : format_text("%s/" MANAGER_DIRECTORY, daemon->home);
    bool claimed = directory_is_claimed(directory, holder);
    free(directory);
    return claimed;
}

bool local_daemon_is_running(const local_daemon *daemon) {
    pid_t holder;
    return find_holder(daemon, &holder);
}

static int spawn_detached(const char *const *arguments, int log, pid_t *child) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    if (posix_spawnattr_init(&attributes) || posix_spawn_file_actions_init(&actions) ||
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID) ||
        posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO) ||
        posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
        posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) ||
        posix_spawn_file_actions_addchdir_np(&actions, "/")) {
        out_of_memory();
    }
    path program = hy_program_path(arguments[0]);
    int error =
        posix_spawnp(child, program.text, &actions, &attributes, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static bool write_pid_file(const local_daemon *daemon, hydra_status *status) {
    char *file = name_file(daemon, "pid");
    char *text = format_text("%d\n", (int)daemon->child);
    bool ok = hy_file_replace(file, text, status);
    if (!ok) {
        kill(daemon->child, SIGTERM); /* "down" could not find it */
    }
    free(text);
    free(file);
    return ok;
}

bool local_daemon_start(local_daemon *daemon, const char *const *arguments, hydra_status *status) {
    char *file = name_file(daemon, "log");
    int log = open(file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool ok = log >= 0 || hy_file_error(status, "write", file);
    free(file);
    if (!ok) {
        return false;
    }
    int error = spawn_detached(arguments, log, &daemon->child);
    close(log);
    if (error) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "cannot run %s: %s; install it beside hydractl", arguments[0],
                                strerror(error));
    }
    return write_pid_file(daemon, status);
}

static const char *read_last_line(const char *name, char tail[LOG_TAIL_BYTES]) {
    size_t size = 0;
    FILE *file = fopen(name, "re");
    if (file) {
        if (fseek(file, 1 - LOG_TAIL_BYTES, SEEK_END) != 0) {
            rewind(file);
        }
        size = fread(tail, 1, LOG_TAIL_BYTES - 1, file);
        fclose(file);
    }
    tail[size > 0 && tail[size - 1] == '\n' ? size - 1 : size] = '\0';
    const char *newline = strrchr(tail, '\n');
    const char *line = newline ? newline + 1 : tail;
    const char *error = strstr(line, ERROR_MARK);
    return error ? error + strlen(ERROR_MARK) : line;
}

bool local_daemon_check(local_daemon *daemon, hydra_status *status) {
    if (daemon->child == 0 || waitpid(daemon->child, NULL, WNOHANG) == 0) {
        return true;
    }
    daemon->child = 0;
    local_daemon_forget(daemon);
    char *file = name_file(daemon, "log");
    char tail[LOG_TAIL_BYTES];
    hydra_status_set(status, HYDRA_FAILED_PRECONDITION, "%s did not start: %s (see %s)",
                     daemon->name, read_last_line(file, tail), file);
    free(file);
    return false;
}

bool local_daemon_signal(const local_daemon *daemon, int signal) {
    char *file = name_file(daemon, "pid");
    char *text = hy_file_read(file, NULL);
    pid_t holder;
    bool is_ours = text && find_holder(daemon, &holder) && holder > 0 &&
                   holder == strtol(text, NULL, 10) && kill(holder, signal) == 0;
    free(text);
    free(file);
    return is_ours;
}

void local_daemon_forget(const local_daemon *daemon) {
    char *file = name_file(daemon, "pid");
    unlink(file);
    free(file);
}
