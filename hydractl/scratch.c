/*
 * Temporary directories. A signal handler could not remove one that another thread still fills, so
 * each has a process that waits for the command's end.
 */
#include "hydractl/scratch.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/archive/tree.h"

typedef struct sweeper_news {
    hydra_status status;
    path directory;
} sweeper_news;

/*
 * It makes the directory itself, once a signal to the command's group cannot reach it. It keeps
 * none of the command's descriptors, or their readers would wait for it.
 */
static _Noreturn void sweep_when_closed(int lifeline, const char *purpose) {
    setsid();
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    sweeper_news news = {0};
    bool is_made = hy_temporary_create(&news.directory, purpose, &news.status);
    send(STDIN_FILENO, &news, sizeof news, MSG_NOSIGNAL);
    if (is_made) {
        recv(STDIN_FILENO, &(char){0}, 1, 0);
        hy_tree_remove(news.directory.text);
    }
    _exit(EXIT_SUCCESS);
}

static bool start_sweeper(scratch *scratch, const char *purpose, hydra_status *status) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return hy_file_error(status, "create", "a socket");
    }
    scratch->sweeper = fork();
    if (scratch->sweeper == 0) {
        close(ends[1]);
        sweep_when_closed(ends[0], purpose);
    }
    bool ok = scratch->sweeper > 0 || hy_file_error(status, "start", "a process");
    close(ends[0]);
    scratch->lifeline = ends[1];
    if (!ok) {
        close(ends[1]);
    }
    return ok;
}

static bool hear_directory(scratch *scratch, hydra_status *status) {
    sweeper_news news;
    if (recv(scratch->lifeline, &news, sizeof news, 0) != sizeof news) {
        return hydra_status_set(status, HYDRA_ABORTED,
                                "the process that makes a temporary directory was killed");
    }
    if (news.status.code != HYDRA_OK) {
        return hydra_status_set(status, news.status.code, "%s", news.status.message);
    }
    scratch->directory = news.directory;
    return true;
}

/* The sweeper is born with every signal blocked, and stays so. */
bool scratch_create(scratch *scratch, const char *purpose, hydra_status *status) {
    *scratch = (struct scratch){0};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool ok = start_sweeper(scratch, purpose, status) && hear_directory(scratch, status);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!ok) {
        scratch_remove(scratch);
    }
    return ok;
}

/* A child that hangs may hold the lifeline too, so this does not rely on its closing. */
void scratch_remove(scratch *scratch) {
    if (scratch->directory.text[0]) {
        hy_tree_remove(scratch->directory.text);
    }
    if (scratch->sweeper > 0) {
        kill(scratch->sweeper, SIGKILL);
        waitpid(scratch->sweeper, NULL, 0);
        close(scratch->lifeline);
    }
    *scratch = (struct scratch){0};
}
