/*
 * Starting a task's first process. The child shares the supervisor's memory until it runs the
 * program, which is much cheaper than copying it, so all that allocates is done beforehand.
 */
#include "node/slots/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"

#define SHOWN_PROGRAM_SIZE 256

/* For a script with no "#!", execvp() puts a pointer to each argument on the stack. */
#define CHILD_STACK_BYTES (PROCESS_MAX_BYTES / 2 * sizeof(char *) + 64 * 1024)

typedef struct child {
    char **arguments;
    char **environment;
    const char *directory;
    const int *streams;
    const int *kept;
    size_t kept_count;
    const cgroup *cgroup;
    const rank_plan *rank; /* NULL unless it is one */
    int error;             /* set if the program could not be run */
    bool is_untraceable;
} child;

static char **copy_words(const ProtobufCBinaryData *words, size_t count) {
    char **copies = allocate(count + 1, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        copies[i] = copy_bytes(words[i].data, words[i].len);
    }
    return copies;
}

static void free_words(char **words) {
    for (char **word = words; *word; word++) {
        free(*word);
    }
    free(words);
}

/* `environment` has room for one more. */
static void set_variable(char **environment, char *pair) {
    size_t name_size = strcspn(pair, "=") + 1;
    while (*environment && strncmp(*environment, pair, name_size) != 0) {
        environment++;
    }
    *environment = pair;
}

/* It borrows its strings. */
static char **make_environment(char *working_directory, char **pairs, size_t pair_count) {
    size_t inherited_count = 0;
    while (environ[inherited_count]) {
        inherited_count++;
    }
    char **environment = allocate(inherited_count + pair_count + 2, sizeof *environment);
    memcpy(environment, environ, inherited_count * sizeof *environment);
    if (working_directory) {
        set_variable(environment, working_directory);
    }
    for (size_t i = 0; i < pair_count; i++) {
        set_variable(environment, pairs[i]);
    }
    return environment;
}

static bool take_streams(const int streams[SLOT_STREAM_COUNT]) {
    int input = streams[SLOT_INPUT];
    return dup2(streams[SLOT_OUTPUT], STDOUT_FILENO) >= 0 &&
           dup2(streams[SLOT_ERROR_OUTPUT], STDERR_FILENO) >= 0 &&
           (input < 0 || (dup2(input, STDIN_FILENO) >= 0 &&
                          (!isatty(input) || ioctl(input, TIOCSCTTY, 0) == 0)));
}

/* PR_SET_PTRACER fails where there is no Yama, and so no need of it. */
static bool become_rank(child *child) {
    prctl(PR_SET_PTRACER, getppid());
    setrlimit(RLIMIT_NOFILE, &child->rank->descriptor_limit);
    child->is_untraceable = child->rank->starts_stopped && ptrace(PTRACE_TRACEME, 0, 0L, 0L) != 0;
    return !child->is_untraceable;
}

static int become(void *context) {
    child *child = context;
    sigset_t none;
    sigemptyset(&none);
    for (size_t i = 0; i < child->kept_count; i++) {
        fcntl(child->kept[i], F_SETFD, 0);
    }
    if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && take_streams(child->streams) &&
        chdir(child->directory) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
        (!child->cgroup || cgroup_enter(child->cgroup)) && (!child->rank || become_rank(child))) {
        execvp(child->arguments[0], child->arguments);
    }
    child->error = errno;
    return EXIT_FAILURE;
}

/* The program is looked up on the task's own PATH, which execvp() takes from `environ`. */
static pid_t start_child(child *child) {
    static alignas(max_align_t) char stack[CHILD_STACK_BYTES];
    char **own_environment = environ;
    environ = child->environment;
    pid_t started = clone(become, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, child);
    environ = own_environment;
    if (started < 0) {
        child->error = errno;
    } else if (child->error) {
        waitpid(started, NULL, 0);
    }
    return child->error ? -1 : started;
}

static const char *advise(const Hydra__Node__Order *order, const char *program, int error) {
    if (error == E2BIG) {
        return " (Linux allows 128 KiB in one word)";
    }
    if (error != ENOENT) {
        return "";
    }
    if (order->unit_directory.len == 0 || program[0] == '/') {
        return order->confinement
                   ? " (is it installed on this node, in /usr or a path of \"hydractl sandbox\"?)"
                   : " (is it installed on this node?)";
    }
    return strchr(program, '/') ? " in the unit (did deploy.sh build it?)"
                                : " on the node's PATH (for a program of the unit, start with ./)";
}

bool launch_explain(const Hydra__Node__Order *order, int error, hydra_status *status) {
    ProtobufCBinaryData word = order->process->arguments[0];
    char program[SHOWN_PROGRAM_SIZE];
    escape_bytes(word.data, word.len, program, sizeof program);
    bool is_nodes_fault = error == EAGAIN || error == ENOMEM;
    return hydra_status_set(
        status, is_nodes_fault ? HYDRA_RESOURCE_EXHAUSTED : HYDRA_FAILED_PRECONDITION,
        "cannot run \"%s\": %s%s", program, strerror(error), advise(order, program, error));
}

/* `child` has all but its words. `working_directory` may be NULL. */
static pid_t start_program(const Hydra__Node__Order *order, child *child, char *working_directory,
                           hydra_status *status) {
    const Hydra__V1__Process *process = order->process;
    char **pairs = copy_words(process->environment, process->n_environment);
    child->arguments = copy_words(process->arguments, process->n_arguments);
    child->environment = make_environment(working_directory, pairs, process->n_environment);
    pid_t started = start_child(child);
    if (started < 0) {
        launch_explain(order, child->error, status);
    }
    free_words(child->arguments);
    free(child->environment);
    free_words(pairs);
    return started;
}

pid_t launch(const Hydra__Node__Order *order, const char *directory,
             const int streams[SLOT_STREAM_COUNT], const cgroup *cgroup, hydra_status *status) {
    char *working_directory = format_text("PWD=%s", directory);
    child child = {.directory = directory, .streams = streams, .cgroup = cgroup};
    pid_t started = start_program(order, &child, working_directory, status);
    free(working_directory);
    return started;
}

static bool wait_for_stop(pid_t process) {
    siginfo_t change = {0};
    while (waitid(P_PID, (id_t)process, &change, WEXITED | WSTOPPED | WNOWAIT) != 0 &&
           errno == EINTR) {
    }
    return change.si_code == CLD_TRAPPED || change.si_code == CLD_STOPPED;
}

/* A traced process stops after exec(). One that has died instead is left for its parent to reap. */
static void leave_stopped(pid_t process) {
    if (wait_for_stop(process) && ptrace(PTRACE_DETACH, process, 0L, (long)SIGSTOP) == 0) {
        wait_for_stop(process);
    }
}

pid_t launch_rank(const Hydra__Node__Order *order, const rank_plan *plan, hydra_status *status) {
    child child = {.directory = ".",
                   .streams = plan->streams,
                   .kept = &plan->pmi_socket,
                   .kept_count = 1,
                   .rank = plan};
    pid_t started = start_program(order, &child, NULL, status);
    if (child.is_untraceable) {
        hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                         "cannot debug on this node, which forbids ptrace: %s (is "
                         "kernel.yama.ptrace_scope above 1?)",
                         strerror(child.error));
    } else if (started > 0 && plan->starts_stopped) {
        leave_stopped(started);
    }
    return started;
}

pid_t launch_bare(const word_list *words, const int streams[SLOT_STREAM_COUNT], const int *kept,
                  size_t kept_count, const cgroup *cgroup) {
    child child = {
        .arguments = copy_words(words->words, words->count),
        .environment = (char *[]){NULL},
        .directory = "/",
        .streams = streams,
        .kept = kept,
        .kept_count = kept_count,
        .cgroup = cgroup,
    };
    pid_t started = start_child(&child);
    free_words(child.arguments);
    errno = child.error;
    return started;
}
