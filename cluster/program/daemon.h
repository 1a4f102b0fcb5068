/* What both daemons do: own a state directory, run an event loop, and stop on a signal. */
#ifndef HYDRA_PROGRAM_DAEMON_H
#define HYDRA_PROGRAM_DAEMON_H

#include <event2/event.h>
#include <hydra/loop.h>
#include <sys/resource.h>
#include <sys/types.h>

#define EXIT_WRONG_USAGE 2

/* Makes the directory and holds it until the process ends. It fails if another process does. */
bool directory_claim(const char *directory, hydra_status *status);

/* Whether another process holds the directory. `holder` is 0 if its id is not visible from here. */
bool directory_is_claimed(const char *directory, pid_t *holder);

/* Opens /dev/null on any closed standard descriptor, and ignores SIGPIPE. */
void daemon_prepare_process(void);

/* Tells systemd, if that started the daemon, and keeps its children from doing the same. */
void daemon_announce_ready(void);

/* The usual soft limit of 1,024 is too few for many nodes or slots. Returns the limit as it was. */
struct rlimit daemon_raise_descriptor_limit(void);

/* One thread runs everything on it, so a daemon's state needs no locks. */
typedef struct daemon_loop {
    struct event_base *base;
    hydra_loop *rpc;
    struct event *signals[2];
} daemon_loop;

/* `stop` runs on SIGINT or SIGTERM. Close the loop even if opening fails. */
bool daemon_loop_open(daemon_loop *loop, event_callback_fn stop, void *context,
                      hydra_status *status);

/* Runs the RPC library's last callbacks, which may still use the daemon's events. */
void daemon_loop_drain(daemon_loop *loop);
void daemon_loop_close(daemon_loop *loop);

void timer_start(struct event *timer, int64_t delay_ms);

/* Accepts NULL. */
void event_destroy(struct event *event);

/* Frees an event that owns its descriptor, closes that, and leaves NULL. Harmless for NULL. */
void event_close(struct event **event);

#endif
