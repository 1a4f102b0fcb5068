/* The agent: a guest's first process, a static program that hydra-node carries within it. */
#ifndef HYDRA_NODE_GUEST_AGENT_AGENT_H
#define HYDRA_NODE_GUEST_AGENT_AGENT_H

#include "node/guest/wire/tunnels.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define STREAM_COUNT 2

/* NULL follows the last. */
typedef struct string_list {
    char **strings;
    size_t count;
} string_list;

typedef struct agent {
    int port;
    byte_queue incoming;
    byte_queue outgoing;
    tunnels tunnels;
    uint32_t tunnel_count;
    int listener; /* or -1 */

    int home;
    struct timespec file_time; /* one for all, so that `make` sees none as newer */
    string_list arguments;
    string_list globs;

    pid_t child; /* deploy.sh or the task, or 0 */
    bool is_building;
    int streams[STREAM_COUNT]; /* the task's output and error output; each is -1 once closed */
} agent;

/* ---- boot.c ---- */

/* Says why with `errno` on the console, and turns the guest off. */
_Noreturn void give_up(const char *action, const char *object);

static inline void require(bool has_worked, const char *action, const char *object) {
    if (!has_worked) {
        give_up(action, object);
    }
}

/* Loads drivers, makes the disk the root, and brings the network up. Returns the serial port. */
int boot(void);

void boot_sync(const guest_sync *sync);

/* ---- task.c ---- */

void task_build(agent *agent);
void task_start(agent *agent);

/* Passes on a piece of a stream. Returns whether there was any. */
bool task_relay(agent *agent, int stream);

/* With the child's wait status: ends what it left, and sends all that remains to be said. */
void task_finish(agent *agent, int state);

#endif
