/* The background daemons of a local cluster. Each has NAME.pid and NAME.log in $HYDRA_HOME. */
#ifndef HYDRACTL_LOCAL_LOCAL_DAEMON_H
#define HYDRACTL_LOCAL_LOCAL_DAEMON_H

#include <hydra/nodeset.h>
#include <sys/types.h>

#define LOCAL_MANAGER_NAME "manager"

typedef struct local_daemon {
    const char *home;
    char name[HYDRA_NODE_NAME_SIZE]; /* LOCAL_MANAGER_NAME, or a node's */
    pid_t child;                     /* if this process started it */
} local_daemon;

/* Asks its state directory, so a stale pid file misleads nobody. */
bool local_daemon_is_running(const local_daemon *daemon);

/* `arguments` start with the program's name, and end with NULL. */
bool local_daemon_start(local_daemon *daemon, const char *const *arguments, hydra_status *status);

/* Fails, with the last line of its log, if a daemon that this process started has ended. */
bool local_daemon_check(local_daemon *daemon, hydra_status *status);

/* Signals it, if it is the process that its pid file names, and returns whether it was. */
bool local_daemon_signal(const local_daemon *daemon, int signal);

void local_daemon_forget(const local_daemon *daemon);

#endif
