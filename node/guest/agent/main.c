/* The agent's loop. It trusts its runner, and never ends: the runner ends the whole guest. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/guest/agent/agent.h"
#include "node/guest/wire/entries.h"

/* Between SIGTERM and SIGKILL. */
#define GRACE_SECONDS 1

enum {
    PORT_SOURCE,
    SIGNAL_SOURCE,
    LISTENER_SOURCE,
    FIRST_STREAM_SOURCE,
    FIRST_TUNNEL_SOURCE = FIRST_STREAM_SOURCE + STREAM_COUNT,
    SOURCE_COUNT = FIRST_TUNNEL_SOURCE + MAX_TUNNELS
};

/* ---- Connections to the manager ---- */

static void listen_for_tunnels(agent *agent) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(GUEST_MANAGER_PORT),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    agent->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    require(bind(agent->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                listen(agent->listener, MAX_TUNNELS) == 0,
            "listen for", "connections to the manager");
}

static void accept_tunnel(agent *agent) {
    int socket = accept4(agent->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
        return;
    }
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    uint32_t id = ++agent->tunnel_count;
    if (tunnels_add(&agent->tunnels, id, socket)) {
        queue_add_frame(&agent->outgoing, (frame){.kind = FRAME_TUNNEL_OPEN, .number = id});
    } else {
        close(socket);
    }
}

/* ---- Frames ---- */

static char *copy_string(const frame *frame) {
    char *string = strndup(frame->data, frame->size_bytes);
    require(string != NULL, "keep", "the command");
    return string;
}

static void add_string(string_list *list, const frame *frame) {
    char **strings = reallocarray(list->strings, list->count + 2, sizeof *strings);
    require(strings != NULL, "keep", "the command");
    list->strings = strings;
    list->strings[list->count++] = copy_string(frame);
    list->strings[list->count] = NULL;
}

static void take_sync(agent *agent, const frame *frame) {
    guest_sync sync;
    memcpy(&sync, frame->data, sizeof sync);
    boot_sync(&sync);
    if (agent->file_time.tv_sec == 0) {
        agent->file_time.tv_sec = sync.seconds;
    }
}

/* Returns false if the frame must wait. */
static bool take(agent *agent, const frame *frame) {
    switch (frame->kind) {
    case FRAME_SYNC:
        take_sync(agent, frame);
        break;
    case FRAME_ARGUMENT:
    case FRAME_GLOB:
        add_string(frame->kind == FRAME_GLOB ? &agent->globs : &agent->arguments, frame);
        break;
    case FRAME_VARIABLE:
        require(putenv(copy_string(frame)) == 0, "keep", "the environment");
        break;
    case FRAME_ENTRY:
    case FRAME_PIECE:
        require(entries_receive(agent->home, frame, &agent->file_time), "write", frame->data);
        break;
    case FRAME_LISTEN:
        listen_for_tunnels(agent);
        break;
    case FRAME_BUILD:
        task_build(agent);
        break;
    case FRAME_START:
        task_start(agent);
        break;
    case FRAME_STOP:
        if (agent->child > 0 && kill(-agent->child, SIGTERM) == 0) {
            alarm(GRACE_SECONDS);
        }
        break;
    default:
        return tunnels_take(&agent->tunnels, frame);
    }
    return true;
}

/* ---- The loop ---- */

static int listen_for_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGALRM);
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    require(fd >= 0, "watch", "the task");
    return fd;
}

static void take_signals(agent *agent, int signals) {
    for (struct signalfd_siginfo signal; read(signals, &signal, sizeof signal) > 0;) {
        if (signal.ssi_signo == SIGALRM) {
            kill(-1, SIGKILL);
        }
    }
    int state;
    for (pid_t ended; (ended = waitpid(-1, &state, WNOHANG)) > 0;) {
        if (ended == agent->child) {
            task_finish(agent, state);
        }
    }
}

static void wait_for_news(const agent *agent, int signals, struct pollfd sources[SOURCE_COUNT]) {
    int port_events = (queue_has_room(&agent->incoming) ? POLLIN : 0) |
                      (agent->outgoing.size_bytes > 0 ? POLLOUT : 0);
    bool may_send = queue_has_room(&agent->outgoing);
    sources[PORT_SOURCE] = (struct pollfd){.fd = agent->port, .events = (short)port_events};
    sources[SIGNAL_SOURCE] = (struct pollfd){.fd = signals, .events = POLLIN};
    sources[LISTENER_SOURCE] =
        (struct pollfd){.fd = may_send ? agent->listener : -1, .events = POLLIN};
    for (int i = 0; i < STREAM_COUNT; i++) {
        sources[FIRST_STREAM_SOURCE + i] =
            (struct pollfd){.fd = may_send ? agent->streams[i] : -1, .events = POLLIN};
    }
    tunnels_watch(&agent->tunnels, sources + FIRST_TUNNEL_SOURCE);
    poll(sources, SOURCE_COUNT, -1);
}

static void turn(agent *agent, int signals) {
    struct pollfd sources[SOURCE_COUNT];
    wait_for_news(agent, signals, sources);
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (sources[FIRST_STREAM_SOURCE + i].revents) {
            task_relay(agent, i);
        }
    }
    tunnels_read(&agent->tunnels, sources + FIRST_TUNNEL_SOURCE);
    if (sources[LISTENER_SOURCE].revents) {
        accept_tunnel(agent);
    }
    if (sources[SIGNAL_SOURCE].revents) {
        take_signals(agent, signals);
    }
    if (sources[PORT_SOURCE].revents & POLLIN) {
        queue_read(&agent->incoming, agent->port);
    }
    frame first;
    while (queue_peek_frame(&agent->incoming, &first) == FRAME_IS_WHOLE && take(agent, &first)) {
        queue_drop_frame(&agent->incoming, &first);
    }
    queue_write(&agent->outgoing, agent->port);
}

int main(void) {
    if (getpid() != 1) {
        fputs(AGENT_NAME " is only for a guest's kernel to run\n", stderr);
        return EXIT_FAILURE;
    }
    static agent agent = {.tunnels.outgoing = &agent.outgoing, .listener = -1, .streams = {-1, -1}};
    agent.port = boot();
    agent.home = open(GUEST_HOME, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    require(agent.home >= 0, "open", GUEST_HOME);
    clearenv();
    int signals = listen_for_signals();
    queue_add_frame(&agent.outgoing, (frame){.kind = FRAME_HELLO});
    for (;;) {
        turn(&agent, signals);
    }
}
