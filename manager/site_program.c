/* Starting a site's program, keeping what it prints, and ending it. */
#include "manager/site_program.h"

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

#define SHOWN_BYTES 400
#define KEPT_ERROR_BYTES 4096

/* A pipe holds no more, so one read empties it. */
#define READ_BYTES 65536

/* The start of what comes through a pipe. */
typedef struct capture {
    int pipe;
    struct event *readable;
    char *text;
    size_t size_bytes;
    size_t most_bytes;
    bool is_cut;
} capture;

struct site_program {
    pid_t pid;
    capture output; /* unused for `done`, whose program has one pipe for both */
    capture errors;
    bool is_late;
    struct event *child_ended;
    struct event *deadline;
    void (*done)(const hydra_status *verdict, void *context);
    site_answer_callback *answered;
    void *context;
};

static void capture_free(capture *capture) {
    event_destroy(capture->readable);
    close(capture->pipe);
    free(capture->text);
}

static void destroy(site_program *program) {
    capture_free(&program->output);
    capture_free(&program->errors);
    event_destroy(program->child_ended);
    event_destroy(program->deadline);
    free(program);
}

/* ---- While it runs ---- */

static void read_output(evutil_socket_t fd, short events, void *context) {
    (void)events;
    capture *capture = context;
    char buffer[READ_BYTES];
    ssize_t size = read(fd, buffer, sizeof buffer);
    if (size == 0) {
        event_del(capture->readable);
    }
    size_t kept_bytes = size > 0 ? (size_t)size : 0;
    if (kept_bytes > capture->most_bytes - capture->size_bytes) {
        kept_bytes = capture->most_bytes - capture->size_bytes;
        capture->is_cut = true;
    }
    capture->text = must(realloc(capture->text, capture->size_bytes + kept_bytes + 1));
    memcpy(capture->text + capture->size_bytes, buffer, kept_bytes);
    capture->size_bytes += kept_bytes;
    capture->text[capture->size_bytes] = '\0';
}

static void on_deadline(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    site_program *program = context;
    program->is_late = true;
    kill(-program->pid, SIGKILL);
    kill(program->pid, SIGKILL);
}

static void make_one_line(capture *capture) {
    for (size_t i = 0; i < capture->size_bytes; i++) {
        capture->text[i] = (char)(capture->text[i] == '\n' ? ' ' : capture->text[i]);
    }
    while (capture->size_bytes > 0 && capture->text[capture->size_bytes - 1] == ' ') {
        capture->size_bytes--;
    }
}

static hydra_status judge(site_program *program, const siginfo_t *end) {
    hydra_status verdict = {HYDRA_OK, ""};
    capture *printed = &program->errors;
    make_one_line(printed);
    if (end->si_code != CLD_EXITED && program->is_late) {
        hydra_status_set(&verdict, HYDRA_ABORTED, "it ran out of time");
    } else if (end->si_code != CLD_EXITED) {
        hydra_status_set(&verdict, HYDRA_ABORTED, "it was killed by signal %d", end->si_status);
    } else if (end->si_status != 0 && printed->size_bytes == 0) {
        hydra_status_set(&verdict, HYDRA_FAILED_PRECONDITION, "it exited with status %d",
                         end->si_status);
    } else if (end->si_status != 0) {
        verdict.code = HYDRA_FAILED_PRECONDITION;
        escape_bytes(printed->text, printed->size_bytes, verdict.message, SHOWN_BYTES);
    }
    return verdict;
}

static void give_answer(site_program *program, const siginfo_t *end) {
    read_output(program->output.pipe, 0, &program->output);
    site_answer answer = {end->si_status, program->output.text, program->errors.text};
    if (program->output.is_cut) {
        answer = (site_answer){-1, "", "the command printed too much"};
    } else if (end->si_code != CLD_EXITED) {
        answer = (site_answer){
            -1, "", program->is_late ? "the command ran out of time" : "the command was killed"};
    }
    program->answered(&answer, program->context);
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
    read_output(program->errors.pipe, 0, &program->errors);
    if (program->answered) {
        give_answer(program, &end);
    } else {
        hydra_status verdict = judge(program, &end);
        program->done(&verdict, program->context);
    }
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
static int spawn(const site_order *order, int input, int output, int errors, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    sigset_t signals;
    sigfillset(&signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    const char **environment = make_environment(order->variables);
    char *only_name[] = {(char *)order->file, NULL};
    int error = posix_spawnp(pid, order->file, &actions, &attributes,
                             order->arguments ? order->arguments : only_name, (char **)environment);
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool capture_open(capture *capture, struct event_base *base, int *write_end) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return false;
    }
    capture->pipe = ends[0];
    *write_end = ends[1];
    capture->readable = must(event_new(base, ends[0], EV_READ | EV_PERSIST, read_output, capture));
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && event_add(capture->readable, NULL) == 0;
}

/* The input is a file in memory, so a program that does not read it holds nothing up. */
static int launch(site_program *program, struct event_base *base, const site_order *order) {
    int output = -1;
    int errors = -1;
    int input = memfd_create("input", MFD_CLOEXEC);
    bool is_ready = input >= 0 && dprintf(input, "%s\n", order->input) > 0 &&
                    lseek(input, 0, SEEK_SET) == 0 &&
                    capture_open(&program->errors, base, &errors) &&
                    (!order->answered || capture_open(&program->output, base, &output));
    int error = is_ready
                    ? spawn(order, input, order->answered ? output : errors, errors, &program->pid)
                    : errno;
    close(output);
    close(errors);
    close(input);
    return error;
}

site_program *site_program_start(struct event_base *base, const site_order *order,
                                 hydra_status *status) {
    site_program *program = allocate(1, sizeof *program);
    program->output = (capture){.pipe = -1, .most_bytes = order->most_output_bytes};
    program->errors = (capture){.pipe = -1, .most_bytes = KEPT_ERROR_BYTES};
    program->done = order->done;
    program->answered = order->answered;
    program->context = order->context;
    program->child_ended = must(evsignal_new(base, SIGCHLD, on_child_ended, program));
    event_add(program->child_ended, NULL);
    int error = launch(program, base, order);
    if (error) {
        hydra_status_set(status, HYDRA_ABORTED, "it cannot be run: %s", strerror(error));
        destroy(program);
        return NULL;
    }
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
