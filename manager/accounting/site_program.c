/* Starting a site's program, keeping what it prints, and ending it. */
#include "manager/accounting/site_program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/daemon.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"

#define KEPT_OUTPUT_BYTES 400
#define READ_BYTES 16384

struct site_program {
    pid_t pid;
    int output;
    char printed[KEPT_OUTPUT_BYTES];
    size_t printed_bytes;
    bool is_late;
    struct event *readable;
    struct event *child_ended;
    struct event *deadline;
    void (*done)(const hydra_status *verdict, void *context);
    void *context;
};

static void destroy(site_program *program) {
    event_destroy(program->readable);
    event_destroy(program->child_ended);
    event_destroy(program->deadline);
    close(program->output);
    free(program);
}

/* ---- While it runs ---- */

static void read_output(evutil_socket_t fd, short events, void *context) {
    (void)events;
    site_program *program = context;
    char buffer[READ_BYTES];
    ssize_t size = read(fd, buffer, sizeof buffer);
    if (size == 0) {
        event_del(program->readable);
    }
    for (ssize_t i = 0; i < size && program->printed_bytes < KEPT_OUTPUT_BYTES; i++) {
        program->printed[program->printed_bytes++] = (char)(buffer[i] == '\n' ? ' ' : buffer[i]);
    }
}

static void on_deadline(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    site_program *program = context;
    program->is_late = true;
    kill(-program->pid, SIGKILL);
    kill(program->pid, SIGKILL);
}

static hydra_status judge(site_program *program, const siginfo_t *end) {
    hydra_status verdict = {HYDRA_OK, ""};
    while (program->printed_bytes > 0 && program->printed[program->printed_bytes - 1] == ' ') {
        program->printed_bytes--;
    }
    if (end->si_code != CLD_EXITED && program->is_late) {
        hydra_status_set(&verdict, HYDRA_ABORTED, "it ran out of time");
    } else if (end->si_code != CLD_EXITED) {
        hydra_status_set(&verdict, HYDRA_ABORTED, "it was killed by signal %d", end->si_status);
    } else if (end->si_status != 0 && program->printed_bytes == 0) {
        hydra_status_set(&verdict, HYDRA_FAILED_PRECONDITION, "it exited with status %d",
                         end->si_status);
    } else if (end->si_status != 0) {
        verdict.code = HYDRA_FAILED_PRECONDITION;
        escape_bytes(program->printed, program->printed_bytes, verdict.message, KEPT_OUTPUT_BYTES);
    }
    return verdict;
}

/* It is reaped only after its group is killed, since until then no other can take the id. */
static void on_child_ended(evutil_socket_t signal, short events, void *context) {
    (void)signal, (void)events;
    site_program *program = context;
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)program->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 ||
        end.si_pid == 0) {
        return;
    }
    kill(-program->pid, SIGKILL);
    waitpid(program->pid, NULL, 0);
    read_output(program->output, 0, program);
    hydra_status verdict = judge(program, &end);
    program->done(&verdict, program->context);
    destroy(program);
}

/* ---- Starting ---- */

static bool is_replaced(const char *variable, const char *const *added) {
    while (*added && strncmp(variable, *added, strcspn(*added, "=") + 1) != 0) {
        added++;
    }
    return *added != NULL;
}

/* Free only the list. */
static const char **make_environment(const char *const *added) {
    const char **list = NULL;
    size_t count = 0;
    for (char **each = environ; *each; each++) {
        if (!is_replaced(*each, added)) {
            list = grow(list, count, sizeof *list);
            list[count++] = *each;
        }
    }
    do {
        list = grow(list, count, sizeof *list);
        list[count++] = *added;
    } while (*added++);
    return list;
}

/* Returns an errno, or 0. */
static int spawn(const site_order *order, int input, int output, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    sigset_t signals;
    sigfillset(&signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    const char **environment = make_environment(order->variables);
    int error = posix_spawn(pid, order->file, &actions, &attributes,
                            (char *[]){(char *)order->file, NULL}, (char **)environment);
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* The input is a file in memory, so a program that does not read it holds nothing up. */
static int launch(site_program *program, const site_order *order) {
    int ends[2] = {-1, -1};
    int input = memfd_create("input", MFD_CLOEXEC);
    bool is_ready = input >= 0 && dprintf(input, "%s\n", order->input) > 0 &&
                    lseek(input, 0, SEEK_SET) == 0 && pipe2(ends, O_CLOEXEC) == 0 &&
                    fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
    int error = is_ready ? spawn(order, input, ends[1], &program->pid) : errno;
    program->output = ends[0];
    close(ends[1]);
    close(input);
    return error;
}

site_program *site_program_start(struct event_base *base, const site_order *order,
                                 hydra_status *status) {
    site_program *program = allocate(1, sizeof *program);
    program->done = order->done;
    program->context = order->context;
    program->child_ended = must(evsignal_new(base, SIGCHLD, on_child_ended, program));
    event_add(program->child_ended, NULL);
    int error = launch(program, order);
    if (error) {
        hydra_status_set(status, HYDRA_ABORTED, "it cannot be run: %s", strerror(error));
        destroy(program);
        return NULL;
    }
    program->readable =
        must(event_new(base, program->output, EV_READ | EV_PERSIST, read_output, program));
    event_add(program->readable, NULL);
    program->deadline = must(evtimer_new(base, on_deadline, program));
    timer_start(program->deadline, order->time_limit_ms);
    return program;
}

void site_program_abandon(site_program *program) {
    if (program) {
        kill(-program->pid, SIGKILL);
        kill(program->pid, SIGKILL);
        waitpid(program->pid, NULL, WNOHANG);
        destroy(program);
    }
}
