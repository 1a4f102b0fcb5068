/* A node that lasts only as long as the program that started it. */
#include "node/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/token.h"
#include "node/scratch.h"

static _Noreturn void give_up(const char *action, const char *object) {
    log_error("cannot %s %s: %s", action, object, strerror(errno));
    exit(EXIT_FAILURE);
}

/* What sets a batch job's node apart. */
typedef struct manner {
    bool is_borrowed;
    const char *start_log;
} manner;

static _Noreturn void watch_over(pid_t node, const sigset_t *signals, scratch scratch,
                                 manner manner) {
    struct pollfd endings[] = {{.fd = manner.is_borrowed ? -1 : STDIN_FILENO, .events = POLLIN},
                               {.fd = signalfd(-1, signals, SFD_CLOEXEC), .events = POLLIN}};
    while (poll(endings, COUNT_OF(endings), -1) < 0 && errno == EINTR) {
    }
    kill(node, SIGTERM);
    int state = 0;
    waitpid(node, &state, 0);
    scratch_remove(scratch);
    bool has_failed = state != 0 && !(WIFSIGNALED(state) && WTERMSIG(state) == SIGTERM);
    if (manner.start_log && !has_failed) {
        unlink(manner.start_log);
    }
    exit(manner.is_borrowed && has_failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void become_node(const sigset_t *signals, const char *home, manner manner) {
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || setenv("HYDRA_HOME", home, true) != 0 ||
        prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || dup2(null, STDIN_FILENO) < 0 ||
        (!manner.is_borrowed && dup2(null, STDERR_FILENO) < 0)) {
        give_up("start", "a temporary node");
    }
    close(null);
    sigprocmask(SIG_UNBLOCK, signals, NULL);
}

static char *begin(manner manner) {
    char *token = allocate(1, TOKEN_TEXT_SIZE);
    if (read(STDIN_FILENO, token, TOKEN_TEXT_SIZE - 1) < 0) {
        give_up("read a token from", "standard input");
    }
    const char *parent = hy_temporary_root();
    scratch_remove_abandoned(parent);

    /* A batch system may suspend its job, which is no reason to end. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    scratch scratch = scratch_create(parent);
    if (!scratch.directory) {
        give_up("make a directory in", parent);
    }
    pid_t node = fork();
    if (node < 0) {
        scratch_remove(scratch);
        give_up("start", "a temporary node");
    }
    if (node > 0) {
        watch_over(node, &signals, scratch, manner);
    }
    become_node(&signals, scratch.directory, manner);
    free(scratch.directory);
    return token;
}

char *temporary_node_begin(void) {
    return begin((manner){0});
}

char *borrowed_node_begin(const char *start_log) {
    return begin((manner){true, start_log});
}
