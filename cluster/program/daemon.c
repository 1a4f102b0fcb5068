/* What both daemons do. */
#include "cluster/program/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"

static int open_lock(const char *directory, int flags, hydra_status *status) {
    path name;
    if (!hy_path_format(&name, status, "%s/lock", directory)) {
        return -1;
    }
    int fd = open(name.text, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        hy_file_error(status, "open", name.text);
    }
    return fd;
}

/* A record lock, unlike flock(), names its holder and is not passed to children. */
bool directory_claim(const char *directory, hydra_status *status) {
    int fd = hy_directory_create(directory, status) ? open_lock(directory, O_RDWR | O_CREAT, status)
                                                    : -1;
    if (fd < 0) {
        return false;
    }
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(fd, F_SETLK, &lock) == 0) {
        return true;
    }
    if ((errno == EAGAIN || errno == EACCES) && fcntl(fd, F_GETLK, &lock) == 0) {
        hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                         "%s is in use by process %d: stop that one, or set another HYDRA_HOME",
                         directory, (int)lock.l_pid);
    } else {
        hy_file_error(status, "lock", directory);
    }
    close(fd);
    return false;
}

bool directory_is_claimed(const char *directory, pid_t *holder) {
    int fd = open_lock(directory, O_RDONLY, NULL);
    if (fd < 0) {
        return false;
    }
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    bool claimed = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    *holder = claimed && lock.l_pid > 0 ? lock.l_pid : 0;
    return claimed;
}

void daemon_prepare_process(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) {
            _exit(EXIT_FAILURE);
        }
    }
    signal(SIGPIPE, SIG_IGN);
}

/* This is all of sd_notify() that is needed, and spares a portable build libsystemd. */
void daemon_announce_ready(void) {
    static const char news[] = "READY=1";
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = name ? strlen(name) : 0;
    if (length == 0 || length >= sizeof address.sun_path) {
        return;
    }
    memcpy(address.sun_path, name, length);
    if (name[0] == '@') {
        address.sun_path[0] = '\0';
    }
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        sendto(fd, news, strlen(news), MSG_NOSIGNAL, (struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
        close(fd);
    }
    unsetenv("NOTIFY_SOCKET");
}

struct rlimit daemon_raise_descriptor_limit(void) {
    struct rlimit before = {0};
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){before.rlim_max, before.rlim_max});
    return before;
}

bool daemon_loop_open(daemon_loop *loop, event_callback_fn stop, void *context,
                      hydra_status *status) {
    static const int stop_signals[] = {SIGINT, SIGTERM};
    *loop = (daemon_loop){.base = event_base_new()};
    if (!loop->base) {
        return hy_file_error(status, "create", "an event loop");
    }
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        loop->signals[i] = must(evsignal_new(loop->base, stop_signals[i], stop, context));
        evsignal_add(loop->signals[i], NULL);
    }
    loop->rpc = hydra_loop_attach(loop->base, status);
    return loop->rpc != NULL;
}

void daemon_loop_drain(daemon_loop *loop) {
    hydra_loop_destroy(loop->rpc);
    loop->rpc = NULL;
}

void daemon_loop_close(daemon_loop *loop) {
    daemon_loop_drain(loop);
    for (size_t i = 0; i < COUNT_OF(loop->signals); i++) {
        event_destroy(loop->signals[i]);
    }
    if (loop->base) {
        event_base_free(loop->base);
    }
}

void timer_start(struct event *timer, int64_t delay_ms) {
    struct timeval delay = ms_as_timeval(delay_ms);
    if (event_add(timer, &delay) != 0) {
        out_of_memory();
    }
}

void event_destroy(struct event *event) {
    if (event) {
        event_free(event);
    }
}

void event_close(struct event **event) {
    if (*event) {
        int fd = event_get_fd(*event);
        event_free(*event);
        close(fd);
        *event = NULL;
    }
}
