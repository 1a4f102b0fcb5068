/* Trials. A driver can hang where not even SIGKILL ends it, so a late child is never waited for. */
#include "hydractl/doctor/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/clock.h"

#define LOOK_INTERVAL_MS 10

hydra_code trial_program(const void *context, int output) {
    char *const *arguments = context;
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execvp(arguments[0], arguments);
    int cause = errno;
    dprintf(output, "%s", strerror(cause));
    return cause == ENOENT ? HYDRA_UNIMPLEMENTED : HYDRA_FAILED_PRECONDITION;
}

/* Drivers print what they please. */
static _Noreturn void become(trial_work *work, const void *context, int output) {
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        dup2(nowhere, fd);
    }
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    _exit((int)work(context, output));
}

static void await(pid_t child, int output, int64_t timeout_ms, hydra_status *result) {
    int state = 0;
    for (int64_t deadline_ms = monotonic_ms() + timeout_ms; waitpid(child, &state, WNOHANG) == 0;) {
        if (monotonic_ms() > deadline_ms) {
            kill(-child, SIGKILL);
            hydra_status_set(result, HYDRA_DEADLINE_EXCEEDED, "it did not finish in %g seconds",
                             (double)timeout_ms / MS_PER_SECOND);
            return;
        }
        sleep_ms(LOOK_INTERVAL_MS);
    }
    if (WIFSIGNALED(state)) {
        hydra_status_set(result, HYDRA_ABORTED, "it crashed (%s)", strsignal(WTERMSIG(state)));
        return;
    }
    int code = WEXITSTATUS(state);
    result->code = code <= HYDRA_UNAUTHENTICATED ? (hydra_code)code : HYDRA_UNKNOWN;
    if (pread(output, result->message, sizeof result->message - 1, 0) > 0) {
        result->message[strcspn(result->message, "\n")] = '\0';
    }
}

hydra_status trial_run(trial_work *work, const void *context, int64_t timeout_ms) {
    hydra_status result = {0};
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, no child's status would be kept */
    int output = memfd_create("trial", MFD_CLOEXEC);
    pid_t child = output < 0 ? -1 : fork();
    if (child == 0) {
        become(work, context, output);
    }
    if (child < 0) {
        hy_file_error(&result, "start", "a process");
    } else {
        await(child, output, timeout_ms, &result);
    }
    if (output >= 0) {
        close(output);
    }
    return result;
}
