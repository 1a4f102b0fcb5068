/* Removing what a task leaves behind. */
#include "node/slots/cleanup.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/memory.h"

static bool is_own_child(pid_t process) {
    siginfo_t state;
    return waitid(P_PID, (id_t)process, &state, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Returns how many it ended. */
static size_t end_one_generation(child_filter *spare, void *context) {
    DIR *processes = opendir("/proc");
    if (!processes) {
        return 0;
    }
    pid_t *killed = NULL;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t child = (pid_t)strtol(entry->d_name, NULL, 10);
        if (child > 0 && is_own_child(child) && !(spare && spare(child, context)) &&
            kill(child, SIGKILL) == 0) {
            killed = grow(killed, count, sizeof *killed);
            killed[count++] = child;
        }
    }
    closedir(processes);
    for (size_t i = 0; i < count; i++) {
        while (waitpid(killed[i], NULL, 0) < 0 && errno == EINTR) {
        }
    }
    free(killed);
    return count;
}

void end_children(child_filter *spare, void *context) {
    siginfo_t state;
    while (waitid(P_ALL, 0, &state, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           end_one_generation(spare, context) > 0) {
    }
}

void remove_tree(const char *directory) {
    char *roots[] = {(char *)directory, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_XDEV, NULL);
    if (!walk) {
        return;
    }
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D) {
            chmod(entry->fts_accpath, S_IRWXU);
        } else {
            remove(entry->fts_accpath);
        }
    }
    fts_close(walk);
}
