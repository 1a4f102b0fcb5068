/*
 * A slot's supervisor. As a subreaper it inherits every orphan of its task, so none can slip away.
 * It learns of the daemon's death, however sudden, when their socket closes.
 */
#include "node/slots/supervisor.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "cluster/program/text.h"
#include "node/guest/stage.h"
#include "node/sandbox/sandbox.h"
#include "node/slots/cleanup.h"
#include "node/slots/launch.h"
#include "node/slots/memory_guard.h"
#include "node/slots/workspace.h"

/* Between SIGTERM and SIGKILL. */
#define GRACE_MS 1000

/* For a guest whose time is up to give its task that grace, and to send its output files. */
#define GUEST_GRACE_MS 30000

/* For a sandbox to kill and reap its processes, before it is killed itself. */
#define SANDBOX_KILL_MS 10000

#define NEVER INT64_MAX

typedef struct supervisor {
    const char *work_directory;
    int child_signals;
} supervisor;

/* A task's process tree. */
typedef struct tree {
    const char *directory;
    bool is_guest;
    pid_t leader;
    sandbox *sandbox; /* if it has one, the leader is bubblewrap */
    int state;        /* the wait status of the task's first process */
    memory_guard guard;
    int64_t largest_process_bytes; /* of those that have been reaped */
} tree;

typedef enum wake_reason {
    LEADER_ENDED,
    DAEMON_SPOKE, /* an order to stop, or its death */
    TIME_IS_UP,
    MEMORY_IS_UP,
} wake_reason;

/* Returns its wait status. */
static int reap(tree *tree, pid_t process) {
    int state = 0;
    struct rusage usage = {0};
    wait4(process, &state, 0, &usage);
    int64_t bytes = (int64_t)usage.ru_maxrss * BYTES_PER_KIB;
    if (bytes > tree->largest_process_bytes) {
        tree->largest_process_bytes = bytes;
    }
    return state;
}

/* Reaps ended orphans. The leader stays a zombie, so that its group's id cannot be used again. */
static bool has_ended(tree *tree) {
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            ended.si_pid == tree->leader) {
            return true;
        }
        if (ended.si_pid == 0) {
            return false;
        }
        reap(tree, ended.si_pid);
    }
}

static int time_until(int64_t one_ms, int64_t other_ms) {
    int64_t left_ms = (one_ms < other_ms ? one_ms : other_ms) - monotonic_ms();
    return left_ms < 0 ? 0 : left_ms < INT_MAX ? (int)left_ms : INT_MAX;
}

static wake_reason wait_for(const supervisor *supervisor, tree *tree, int64_t deadline_ms,
                            bool hears_daemon) {
    struct pollfd sources[] = {
        {.fd = supervisor->child_signals, .events = POLLIN},
        {.fd = hears_daemon ? SUPERVISOR_SOCKET : -1, .events = POLLIN},
    };
    while (!has_ended(tree)) {
        if (memory_guard_look(&tree->guard)) {
            return MEMORY_IS_UP;
        }
        if (monotonic_ms() >= deadline_ms) {
            return TIME_IS_UP;
        }
        poll(sources, COUNT_OF(sources), time_until(deadline_ms, tree->guard.next_look_ms));
        if (sources[1].revents) {
            return DAEMON_SPOKE;
        }
        struct signalfd_siginfo signal;
        while (read(supervisor->child_signals, &signal, sizeof signal) > 0) {
        }
    }
    return LEADER_ENDED;
}

static void signal_and_wait(const supervisor *supervisor, tree *tree, int signal,
                            int64_t grace_ms) {
    if (tree->sandbox) {
        sandbox_signal(tree->sandbox, signal);
    } else {
        kill(-tree->leader, signal);
    }
    wait_for(supervisor, tree, monotonic_ms() + grace_ms, false);
}

static wake_reason supervise(const supervisor *supervisor, tree *tree, int64_t timeout_ms) {
    wake_reason reason =
        wait_for(supervisor, tree, timeout_ms > 0 ? monotonic_ms() + timeout_ms : NEVER, true);
    if (reason == DAEMON_SPOKE || reason == TIME_IS_UP) {
        signal_and_wait(supervisor, tree, SIGTERM,
                        tree->is_guest && reason == TIME_IS_UP ? GUEST_GRACE_MS : GRACE_MS);
    }
    /* The kernel forgets the CPU time of processes that die with their namespace. */
    if (tree->sandbox && reason != LEADER_ENDED) {
        sandbox_kill(tree->sandbox, SANDBOX_KILL_MS);
    }
    kill(-tree->leader, SIGKILL);
    tree->state = reap(tree, tree->leader);
    end_children(NULL, NULL);
    return reason;
}

static void describe_ending(const tree *tree, wake_reason reason, slot_outcome *outcome) {
    outcome->peak_memory_bytes = tree->largest_process_bytes;
    if (reason == TIME_IS_UP) {
        outcome->kind = HYDRA__V1__OUTCOME__KIND__TIMED_OUT;
    } else if (WIFSIGNALED(tree->state)) {
        outcome->kind = HYDRA__V1__OUTCOME__KIND__SIGNALLED;
        outcome->code = WTERMSIG(tree->state);
    } else {
        outcome->kind = HYDRA__V1__OUTCOME__KIND__EXITED;
        outcome->code = WEXITSTATUS(tree->state);
    }
}

static bool find_shared_directory(const Hydra__Node__Order *order, path *directory) {
    ProtobufCBinaryData wanted = order->process->directory;
    struct stat found;
    return order->unit_directory.len == 0 && order->n_input_archives == 0 && wanted.len > 0 &&
           hy_path_format(directory, NULL, "%.*s", (int)wanted.len, wanted.data) &&
           stat(directory->text, &found) == 0 && S_ISDIR(found.st_mode) &&
           access(directory->text, X_OK) == 0;
}

static bool create_private_directory(const supervisor *supervisor, path *directory,
                                     hydra_status *status) {
    if (hy_directory_create(supervisor->work_directory, status) &&
        hy_path_format(directory, status, "%s/XXXXXX", supervisor->work_directory) &&
        (mkdtemp(directory->text) || hy_file_error(status, "create", directory->text))) {
        return true;
    }
    status->code = HYDRA_RESOURCE_EXHAUSTED;
    return false;
}

static void set_failure(slot_outcome *outcome, Hydra__V1__Outcome__Kind kind,
                        const hydra_status *status) {
    bool is_nodes_fault = status->code == HYDRA_RESOURCE_EXHAUSTED;
    outcome->kind = is_nodes_fault ? HYDRA__V1__OUTCOME__KIND__NODE_FAULT : kind;
    escape_text(status->message, outcome->reason, sizeof outcome->reason);
}

static int64_t children_cpu_ms(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return timeval_as_ms(usage.ru_utime) + timeval_as_ms(usage.ru_stime);
}

/* `inner` is relative to the process's directory. */
static bool pack(const Hydra__Node__Order *order, const tree *tree, const char *inner, int archive,
                 hydra_status *status) {
    if (tree->sandbox) {
        return sandbox_pack(tree->sandbox, order, inner, archive, status);
    }
    path whole;
    bool is_top = !strcmp(inner, ".");
    return hy_path_format(&whole, status, "%s%s%s", tree->directory, is_top ? "" : "/",
                          is_top ? "" : inner) &&
           workspace_pack(order, AT_FDCWD, whole.text, archive, status);
}

static void collect_saved_guest(const tree *tree, const char *inner, int archive,
                                slot_outcome *outcome) {
    ProtobufCBinaryData everything = text_as_bytes("*");
    Hydra__Node__Order order = HYDRA__NODE__ORDER__INIT;
    order.outputs = &everything;
    order.n_outputs = 1;
    hydra_status status = {HYDRA_DATA_LOSS, "the saved guest's files are gone"};
    if (!inner || !pack(&order, tree, inner, archive, &status)) {
        set_failure(outcome, HYDRA__V1__OUTCOME__KIND__UNKNOWN, &status);
    }
}

/* A task that failed keeps its own outcome, and the files that it did leave. */
static void collect_outputs(const Hydra__Node__Order *order, const tree *tree, int archive,
                            slot_outcome *outcome) {
    const char *inner = order->guest ? stage_conclude(tree->directory, outcome) : ".";
    hydra_status status;
    if (outcome->kind == HYDRA__V1__OUTCOME__KIND__SAVED) {
        collect_saved_guest(tree, inner, archive, outcome);
    } else if (inner && order->n_outputs > 0 && !pack(order, tree, inner, archive, &status) &&
               outcome->kind == HYDRA__V1__OUTCOME__KIND__EXITED && outcome->code == 0) {
        set_failure(outcome, HYDRA__V1__OUTCOME__KIND__OUTPUT_MISSING, &status);
    }
}

/* A sandbox's /tmp is beside its directory. */
static char *name_temporary_directory(const char *directory) {
    return format_text("%s.tmp", directory);
}

static bool start_tree(tree *tree, const Hydra__Node__Order *order, const char *directory,
                       const int streams[SLOT_STREAM_COUNT], hydra_status *status) {
    if (!order->confinement) {
        tree->leader = launch(order, directory, streams, tree->guard.cgroup, status);
        return tree->leader > 0;
    }
    char *temporary = name_temporary_directory(directory);
    sandbox_plan plan = {.order = order,
                         .files = directory,
                         .temporary = temporary,
                         .input = &streams[SLOT_INPUT],
                         .output = streams[SLOT_OUTPUT],
                         .error_output = streams[SLOT_ERROR_OUTPUT],
                         .cgroup = tree->guard.cgroup};
    tree->sandbox = sandbox_start(&plan, status);
    tree->leader = tree->sandbox ? tree->sandbox->process : -1;
    free(temporary);
    return tree->leader > 0;
}

/* Only once a sandbox has ended is it known whether its program started. */
static bool hear_from_sandbox(tree *tree, const Hydra__Node__Order *order, wake_reason reason,
                              hydra_status *status) {
    sandbox_ending ending;
    bool was_made = sandbox_finish(tree->sandbox, &ending, status);
    tree->state = ending.state;
    return (was_made || reason != LEADER_ENDED) &&
           (ending.start_error == 0 || launch_explain(order, ending.start_error, status));
}

/* `launched` is the order itself, or else the one that starts its guest's runner. */
static void run_tree(const supervisor *supervisor, const Hydra__Node__Order *order,
                     const Hydra__Node__Order *launched, const char *directory,
                     const int streams[SLOT_STREAM_COUNT], slot_outcome *outcome) {
    hydra_status status;
    int64_t start_ms = monotonic_ms();
    int64_t cpu_before_ms = children_cpu_ms();
    tree tree = {.directory = directory,
                 .is_guest = order->guest != NULL,
                 .guard = memory_guard_start(launched)};
    bool has_run = start_tree(&tree, launched, directory, streams, &status);
    wake_reason reason =
        has_run ? supervise(supervisor, &tree, order->process->timeout_ms) : LEADER_ENDED;
    if (has_run && (!tree.sandbox || hear_from_sandbox(&tree, launched, reason, &status))) {
        describe_ending(&tree, reason, outcome);
        memory_guard_finish(&tree.guard, outcome);
        outcome->wall_ms = monotonic_ms() - start_ms;
        outcome->cpu_ms = children_cpu_ms() - cpu_before_ms;
        if (reason != DAEMON_SPOKE) {
            collect_outputs(order, &tree, streams[SLOT_FILES], outcome);
        }
    } else {
        set_failure(outcome, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, &status);
        memory_guard_finish(&tree.guard, outcome);
    }
    sandbox_destroy(tree.sandbox);
}

static void run_in(const supervisor *supervisor, const Hydra__Node__Order *order,
                   const char *directory, const int streams[SLOT_STREAM_COUNT],
                   slot_outcome *outcome) {
    hydra_status status;
    Hydra__Node__Order *runner = order->guest ? stage_prepare(order, directory, &status) : NULL;
    if (order->guest ? runner != NULL : workspace_fill(order, directory, &status)) {
        run_tree(supervisor, order, runner ? runner : order, directory, streams, outcome);
    } else {
        set_failure(outcome, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, &status);
    }
    hydra_message_free(runner);
}

static void remove_private_directory(const Hydra__Node__Order *order, const char *directory) {
    if (order->confinement) {
        char *temporary = name_temporary_directory(directory);
        remove_tree(temporary);
        free(temporary);
    }
    remove_tree(directory);
}

static slot_outcome run(const supervisor *supervisor, const Hydra__Node__Order *order,
                        const int streams[SLOT_STREAM_COUNT]) {
    slot_outcome outcome = {0};
    path directory;
    hydra_status status;
    if (!order->confinement && !order->guest && find_shared_directory(order, &directory)) {
        run_in(supervisor, order, directory.text, streams, &outcome);
    } else if (create_private_directory(supervisor, &directory, &status)) {
        run_in(supervisor, order, directory.text, streams, &outcome);
        remove_private_directory(order, directory.text);
    } else {
        set_failure(&outcome, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, &status);
    }
    return outcome;
}

static bool take_sigterm(void) {
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    return sigtimedwait(&term, NULL, &(struct timespec){0}) == SIGTERM;
}

/* Only the daemon's going, or SIGKILL, ends a supervisor: it has to outlive its task. */
static bool prepare(supervisor *supervisor) {
    sigset_t all;
    sigset_t child;
    sigfillset(&all);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_SETMASK, &all, NULL);
    closefrom(SUPERVISOR_LOCKS + 1);
    fcntl(SUPERVISOR_LOCKS, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, SUPERVISOR_NAME);
    supervisor->child_signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    return supervisor->child_signals >= 0 && chdir("/") == 0 &&
           fcntl(SUPERVISOR_SOCKET, F_SETFD, FD_CLOEXEC) == 0 &&
           prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

int supervisor_run(const char *work_directory) {
    supervisor supervisor = {.work_directory = work_directory};
    if (!prepare(&supervisor)) {
        return EXIT_FAILURE;
    }
    Hydra__Node__Order *order;
    int streams[SLOT_STREAM_COUNT];
    while (slot_receive_order(SUPERVISOR_SOCKET, &order, streams)) {
        if (order) {
            slot_outcome outcome = run(&supervisor, order, streams);
            outcome.has_had_sigterm = take_sigterm();
            hydra_message_free(order);
            slot_send_outcome(SUPERVISOR_SOCKET, &outcome);
            slot_close_streams(streams);
        }
    }
    return EXIT_SUCCESS;
}
