/*
 * A sandbox's first process, a small program that hydra-node carries within it. Bubblewrap's own
 * would lose the difference between an exit status and a signal, the reason that a program cannot
 * run, and the CPU time of whatever has to be killed.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/sandbox/init_protocol.h"

#define SOCKET 3

static void require(bool has_worked, const char *action) {
    if (!has_worked) {
        fprintf(stderr, "cannot %s: %s\n", action, strerror(errno));
        _exit(EXIT_FAILURE);
    }
}

/* ---- The request ---- */

typedef struct request {
    const init_request *header;
    char *next;
    const char *end;
} request;

static request read_request(int file) {
    struct stat facts;
    require(fstat(file, &facts) == 0, "read its request");
    char *data = mmap(NULL, (size_t)facts.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    require(data != MAP_FAILED, "read its request");
    return (request){(const init_request *)data, data + sizeof(init_request), data + facts.st_size};
}

static char *take_string(request *request) {
    char *string = request->next;
    request->next += strlen(string) + 1;
    return string;
}

/* ---- Getting ready ---- */

static void become(const account *account) {
    if (account->is_borrowed) {
        for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0; capability++) {
        }
        require(setgroups(account->group_count, account->groups) == 0 &&
                    setgid(account->group) == 0 && setuid(account->user) == 0,
                "stop being root");
    }
    struct __user_cap_header_struct version = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    require(syscall(SYS_capset, &version, none) == 0, "drop its capabilities");
    require(prctl(PR_SET_DUMPABLE, 0) == 0, "keep the task from tracing it");
}

static const char *enter_directory(request *request) {
    const char *wanted = take_string(request);
    const char *other = take_string(request);
    if (chdir(wanted) == 0) {
        return wanted;
    }
    require(chdir(other) == 0, "enter the task's directory");
    return other;
}

static void report_ready(int socket, int mounts) {
    int view[INIT_VIEW_DESCRIPTORS] = {open(".", O_PATH | O_CLOEXEC), mounts};
    init_report report = {.kind = INIT_READY};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof view)];
    } control = {.bytes = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof view), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), view, sizeof view);
    struct msghdr message = {.msg_iov = &(struct iovec){&report, sizeof report},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    require(sendmsg(socket, &message, MSG_NOSIGNAL) > 0, "reach its supervisor");
}

static void tell(init_report report) {
    send(SOCKET, &report, sizeof report, MSG_NOSIGNAL);
}

/* ---- The task ---- */

static _Noreturn void run_task(request *request, const char *directory) {
    size_t count = request->header->argument_count;
    char **arguments = calloc(count + 1, sizeof *arguments);
    bool ok = arguments && count > 0 && setenv("PWD", directory, true) == 0;
    for (size_t i = 0; ok && i < count; i++) {
        arguments[i] = take_string(request);
    }
    while (ok && request->next < request->end) {
        ok = putenv(take_string(request)) == 0;
    }
    sigset_t none;
    sigemptyset(&none);
    if (ok && setsid() >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0) {
        execvp(arguments[0], arguments);
    }
    tell((init_report){INIT_CANNOT_RUN, errno});
    _exit(EXIT_FAILURE);
}

/* Reaps those that have ended, or else waits for all. Returns whether the task was among them. */
static bool reap(pid_t task, int options) {
    bool has_ended = false;
    int state;
    for (pid_t ended; (ended = waitpid(-1, &state, options)) > 0;) {
        if (ended == task) {
            tell((init_report){INIT_ENDED, state});
            has_ended = true;
        }
    }
    return has_ended;
}

/* Returns false once the supervisor has no more to say. */
static bool pass_signal_on(pid_t task) {
    char signal;
    if (recv(SOCKET, &signal, sizeof signal, 0) <= 0) {
        return false;
    }
    if (kill(-task, signal) != 0) {
        kill(task, signal); /* it has no group of its own yet */
    }
    return true;
}

static void watch_over(pid_t task, int child_signals) {
    struct pollfd sources[] = {{.fd = child_signals, .events = POLLIN},
                               {.fd = SOCKET, .events = POLLIN}};
    do {
        poll(sources, sizeof sources / sizeof *sources, -1);
        struct signalfd_siginfo signal;
        while (read(child_signals, &signal, sizeof signal) > 0) {
        }
    } while (!reap(task, WNOHANG) && (!sources[1].revents || pass_signal_on(task)));
    kill(-1, SIGKILL);
    reap(task, 0);
}

static int listen_for_children(void) {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    int child_signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    require(child_signals >= 0, "watch the task");
    return child_signals;
}

int main(int argc, char **argv) {
    errno = EINVAL;
    require(argc == 1 + INIT_DESCRIPTOR_COUNT && getpid() == 1, "run outside a sandbox");
    int given[INIT_DESCRIPTOR_COUNT];
    for (int i = 0; i < INIT_DESCRIPTOR_COUNT; i++) {
        given[i] = (int)strtol(argv[1 + i], NULL, 10);
    }
    request request = read_request(given[INIT_REQUEST]);
    int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    become(&request.header->account);
    const char *directory = enter_directory(&request);

    report_ready(given[INIT_SOCKET], mounts);

    require(dup2(given[INIT_ERROR_OUTPUT], STDERR_FILENO) >= 0 &&
                dup2(given[INIT_SOCKET], SOCKET) >= 0 && fcntl(SOCKET, F_SETFD, FD_CLOEXEC) == 0,
            "arrange its descriptors");
    closefrom(SOCKET + 1);
    int child_signals = listen_for_children();
    pid_t task = fork();
    if (task == 0) {
        run_task(&request, directory);
    } else if (task < 0) {
        tell((init_report){INIT_CANNOT_RUN, errno});
    } else {
        watch_over(task, child_signals);
    }
    _exit(EXIT_SUCCESS);
}
