/* Starting a task's first process. */
#include "node/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"

#define SHOWN_PROGRAM_SIZE 256

static bool set_environment(const Hydra__V1__Process *process, const char *directory) {
    bool ok = setenv("PWD", directory, true) == 0;
    for (size_t i = 0; ok && i < process->n_environment; i++) {
        ok = putenv(copy_bytes(process->environment[i].data, process->environment[i].len)) == 0;
    }
    return ok;
}

/* Returns only if it fails, with `errno` set. */
static void become(const Hydra__V1__Process *process, const char *directory,
                   const int pipes[OUTPUT_PIPE_COUNT]) {
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
        sigprocmask(SIG_SETMASK, &none, NULL) != 0 || dup2(pipes[0], STDOUT_FILENO) < 0 ||
        dup2(pipes[1], STDERR_FILENO) < 0 || chdir(directory) != 0 ||
        !set_environment(process, directory)) {
        return;
    }
    char **arguments = allocate(process->n_arguments + 1, sizeof *arguments);
    size_t count = 0;
    do {
        arguments[count] =
            copy_bytes(process->arguments[count].data, process->arguments[count].len);
    } while (++count < process->n_arguments);
    execvp(arguments[0], arguments);
}

static pid_t fail(const Hydra__V1__Process *process, int error, hydra_status *status) {
    char program[SHOWN_PROGRAM_SIZE];
    escape_bytes(process->arguments[0].data, process->arguments[0].len, program, sizeof program);
    hydra_status_set(status, HYDRA_FAILED_PRECONDITION, "cannot run \"%s\": %s%s", program,
                     strerror(error), error == ENOENT ? " (is it installed on this node?)" : "");
    return -1;
}

pid_t launch(const Hydra__V1__Process *process, const char *directory,
             const int pipes[OUTPUT_PIPE_COUNT], hydra_status *status) {
    /* The child writes its `errno` here. A successful exec closes it instead. */
    int news[2];
    if (pipe2(news, O_CLOEXEC) != 0) {
        return fail(process, errno, status);
    }
    pid_t child = fork();
    if (child == 0) {
        become(process, directory, pipes);
        int error = errno;
        hy_write_all(news[1], &error, sizeof error);
        _exit(EXIT_FAILURE);
    }
    int error = child < 0 ? errno : 0;
    close(news[1]);
    if (child > 0 && read(news[0], &error, sizeof error) == sizeof error) {
        waitpid(child, NULL, 0);
    }
    close(news[0]);
    return error ? fail(process, error, status) : child;
}
