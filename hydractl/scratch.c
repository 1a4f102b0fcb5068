/*
 * Temporary directories. A signal handler could not remove one that another thread still fills, so
 * each has a process that waits for the command's end.
 */
#include "hydractl/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/archive/tree.h"

/* It keeps none of the command's descriptors, or their readers would wait for it. */
static _Noreturn void sweep_when_closed(int lifeline, const char *directory) {
    setsid();
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    char nothing;
    if (read(STDIN_FILENO, &nothing, sizeof nothing) == 0) {
        hy_tree_remove(directory);
    }
    _exit(EXIT_SUCCESS);
}

static bool start_sweeper(scratch *scratch, hydra_status *status) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return hy_file_error(status, "create", "a pipe");
    }
    scratch->sweeper = fork();
    if (scratch->sweeper == 0) {
        sweep_when_closed(ends[0], scratch->directory.text);
    }
    bool ok = scratch->sweeper > 0 || hy_file_error(status, "start", "a process");
    close(ends[0]);
    scratch->lifeline = ends[1];
    if (!ok) {
        close(ends[1]);
    }
    return ok;
}

static bool create_with_sweeper(scratch *scratch, const char *purpose, hydra_status *status) {
    const char *chosen = getenv("TMPDIR");
    const char *parent = chosen && chosen[0] == '/' ? chosen : "/tmp";
    if (!hy_path_format(&scratch->directory, status, "%s/hydra-%s-XXXXXX", parent, purpose)) {
        return false;
    }
    if (!mkdtemp(scratch->directory.text)) {
        return hy_file_error(status, "create a directory in", parent);
    }
    if (!start_sweeper(scratch, status)) {
        rmdir(scratch->directory.text);
        return false;
    }
    return true;
}

/* The sweeper is born with every signal blocked, and stays so. */
bool scratch_create(scratch *scratch, const char *purpose, hydra_status *status) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool ok = create_with_sweeper(scratch, purpose, status);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!ok) {
        *scratch = (struct scratch){0};
    }
    return ok;
}

/* A child that hangs may hold the lifeline too, so this does not rely on its closing. */
void scratch_remove(scratch *scratch) {
    if (scratch->sweeper > 0) {
        hy_tree_remove(scratch->directory.text);
        kill(scratch->sweeper, SIGKILL);
        waitpid(scratch->sweeper, NULL, 0);
        close(scratch->lifeline);
    }
    *scratch = (struct scratch){0};
}
