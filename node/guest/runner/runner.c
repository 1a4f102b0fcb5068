/* The runner's life: starting or restoring a guest, serving it, and saying how it ended. */
#include "node/guest/runner/runner.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/archive/tree.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "node/guest/control_protocol.h"
#include "node/guest/emulator.h"
#include "node/guest/layout.h"
#include "node/guest/runner/machine_files.h"
#include "node/guest/runner/parcel.h"
#include "node/guest/runner/saving.h"
#include "node/sandbox/memory_files.h"

#define CONTROL_SOCKET STDIN_FILENO
#define BOOT_LIMIT_MINUTES 10
#define BOOT_LIMIT_MS (BOOT_LIMIT_MINUTES * 60 * MS_PER_SECOND)
#define CAUSE_SIZE 256

enum {
    PORT_SOURCE,
    MONITOR_SOURCE,
    CONSOLE_SOURCE,
    CONTROL_SOURCE,
    SIGNAL_SOURCE,
    FIRST_TUNNEL_SOURCE,
    SOURCE_COUNT = FIRST_TUNNEL_SOURCE + MAX_TUNNELS
};

typedef struct runner {
    const char *image_directory;
    image_facts image;
    bool is_saved; /* it came from another node */
    qemu qemu;
    dialogue dialogue;
    int signals;
    int verdict_file;
    int64_t boot_deadline_ms;
    bool has_daemon;
    bool must_save;
    bool is_stopping; /* its task has been told to end */
} runner;

/* ---- Endings ---- */

static bool write_verdict(const runner *runner) {
    const slot_outcome *verdict = &runner->dialogue.verdict;
    return pwrite(runner->verdict_file, verdict, sizeof *verdict, 0) == sizeof *verdict;
}

static void conclude_with_console(runner *runner, Hydra__V1__Outcome__Kind kind, const char *what) {
    qemu_end(&runner->qemu);
    char cause[CAUSE_SIZE];
    qemu_show_console(&runner->qemu, STDERR_FILENO, cause, sizeof cause);
    dialogue_conclude(&runner->dialogue, kind, "%s: %s", what,
                      cause[0] ? cause
                               : "its console is empty (is the kernel right, and is there enough "
                                 "memory for it?)");
}

/* Whatever the guest sent before it stopped still counts. */
static void conclude_without_guest(runner *runner) {
    dialogue *dialogue = &runner->dialogue;
    qemu_end(&runner->qemu);
    while (queue_read(&dialogue->incoming, runner->qemu.port) > 0) {
    }
    tunnels_close(&dialogue->tunnels);
    dialogue_hear(dialogue);
    if (dialogue->verdict.kind) {
        return;
    }
    if (runner->qemu.monitor.disk_is_full) {
        dialogue_conclude(dialogue, HYDRA__V1__OUTCOME__KIND__NODE_FAULT,
                          "cannot write the guest's disk: No space left on device");
    } else if (dialogue->state.has_started || dialogue->state.is_building) {
        conclude_with_console(runner, HYDRA__V1__OUTCOME__KIND__UNKNOWN,
                              "the guest stopped before its task ended");
    } else {
        conclude_with_console(runner, HYDRA__V1__OUTCOME__KIND__NOT_STARTED,
                              dialogue->state.has_booted ? "the guest stopped before its task began"
                                                         : "the guest did not boot");
    }
}

static void conclude_unstarted(runner *runner, const hydra_status *status) {
    Hydra__V1__Outcome__Kind kind = runner->is_saved ? HYDRA__V1__OUTCOME__KIND__UNKNOWN
                                                     : HYDRA__V1__OUTCOME__KIND__NOT_STARTED;
    const char *what =
        runner->is_saved ? "the saved guest cannot carry on" : "the guest cannot start";
    if (runner->qemu.process > 0 && runner->qemu.monitor.has_ended) {
        conclude_with_console(runner, kind, what);
    } else {
        bool is_nodes_fault = status->code == HYDRA_RESOURCE_EXHAUSTED;
        dialogue_conclude(&runner->dialogue,
                          is_nodes_fault ? HYDRA__V1__OUTCOME__KIND__NODE_FAULT : kind, "%s: %s",
                          what, status->message);
    }
}

/* ---- The daemon and the supervisor ---- */

/* Returns the socket that came with the message, or -1. */
static int hear_daemon(runner *runner, control_kind *kind) {
    control_message message = {0};
    int socket;
    runner->has_daemon = control_receive(CONTROL_SOCKET, &message, &socket);
    runner->must_save |= message.kind == CONTROL_SAVE;
    *kind = message.kind;
    return socket;
}

static int dial(void *context) {
    runner *runner = context;
    int socket = -1;
    bool has_asked = control_send(CONTROL_SOCKET, &(control_message){.kind = CONTROL_DIAL}, -1);
    for (control_kind kind = 0; has_asked && runner->has_daemon && kind != CONTROL_DIAL_ANSWER;) {
        socket = hear_daemon(runner, &kind);
    }
    return socket;
}

static void pass_stop_on(runner *runner) {
    struct signalfd_siginfo signal;
    if (read(runner->signals, &signal, sizeof signal) <= 0) {
        return;
    }
    runner->is_stopping = true;
    if (runner->dialogue.state.has_started) {
        queue_add_frame(&runner->dialogue.outgoing, (frame){.kind = FRAME_STOP});
    } else {
        dialogue_conclude(&runner->dialogue, HYDRA__V1__OUTCOME__KIND__NOT_STARTED,
                          "the guest was stopped before its task began");
    }
}

/*
 * A guest whose time is up stays, to return its output files. The daemon answers for it once it has
 * ended.
 */
static void save(runner *runner) {
    runner->must_save = false;
    if (runner->is_stopping) {
        return;
    }
    control_message answer = {.kind = CONTROL_SAVE_ANSWER};
    if (guest_save(&runner->qemu, &runner->dialogue, &answer.status)) {
        pass_stop_on(runner);
        if (runner->is_stopping) {
            guest_undo_save(&runner->qemu, &runner->dialogue);
            return;
        }
        answer.status = (hydra_status){0};
        runner->dialogue.verdict.kind = HYDRA__V1__OUTCOME__KIND__SAVED;
    }
    control_send(CONTROL_SOCKET, &answer, -1);
}

/* ---- Serving ---- */

static void wait_for_news(const runner *runner, struct pollfd sources[SOURCE_COUNT]) {
    const dialogue *dialogue = &runner->dialogue;
    int port_events = (queue_has_room(&dialogue->incoming) ? POLLIN : 0) |
                      (dialogue->outgoing.size_bytes > 0 ? POLLOUT : 0);
    sources[PORT_SOURCE] = (struct pollfd){runner->qemu.port, (short)port_events, 0};
    sources[MONITOR_SOURCE] = (struct pollfd){runner->qemu.monitor.socket, POLLIN, 0};
    sources[CONSOLE_SOURCE] = (struct pollfd){runner->qemu.console, POLLIN, 0};
    sources[CONTROL_SOURCE] = (struct pollfd){runner->has_daemon ? CONTROL_SOCKET : -1, POLLIN, 0};
    sources[SIGNAL_SOURCE] = (struct pollfd){runner->signals, POLLIN, 0};
    tunnels_watch(&dialogue->tunnels, sources + FIRST_TUNNEL_SOURCE);
    poll(sources, SOURCE_COUNT, dialogue->state.has_booted ? -1 : MS_PER_SECOND);
}

static void take_news(runner *runner) {
    struct pollfd sources[SOURCE_COUNT];
    wait_for_news(runner, sources);
    tunnels_read(&runner->dialogue.tunnels, sources + FIRST_TUNNEL_SOURCE);
    if (sources[PORT_SOURCE].revents & POLLIN) {
        queue_read(&runner->dialogue.incoming, runner->qemu.port);
    }
    if (sources[MONITOR_SOURCE].revents) {
        qmp_hear(&runner->qemu.monitor);
    }
    if (sources[CONSOLE_SOURCE].revents) {
        qemu_read_console(&runner->qemu);
    }
    if (sources[CONTROL_SOURCE].revents) {
        hear_daemon(runner, &(control_kind){0});
    }
    if (sources[SIGNAL_SOURCE].revents) {
        pass_stop_on(runner);
    }
    queue_write(&runner->dialogue.outgoing, runner->qemu.port);
}

/* So that they take no room, here or in a saved guest. */
static void drop_spent_files(runner *runner) {
    dialogue *dialogue = &runner->dialogue;
    if (dialogue->state.has_started && dialogue->parcel >= 0) {
        close(dialogue->parcel);
        dialogue->parcel = -1;
        unlink(PARCEL_FILE);
        unlink(INITRD_FILE);
    }
}

static void serve(runner *runner) {
    dialogue *dialogue = &runner->dialogue;
    const qmp *monitor = &runner->qemu.monitor;
    for (dialogue_hear(dialogue); !dialogue->verdict.kind; dialogue_hear(dialogue)) {
        dialogue_speak(dialogue);
        drop_spent_files(runner);
        if (monitor->has_ended || monitor->has_halted) {
            conclude_without_guest(runner);
        } else if (!dialogue->state.has_booted && monotonic_ms() > runner->boot_deadline_ms) {
            char *what = format_text("the guest did not boot in %d minutes", BOOT_LIMIT_MINUTES);
            conclude_with_console(runner, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, what);
            free(what);
        } else if (runner->must_save) {
            save(runner);
        } else {
            take_news(runner);
        }
    }
}

/* ---- Starting ---- */

static bool create_machine(runner *runner, hydra_status *status) {
    dialogue *dialogue = &runner->dialogue;
    dialogue->state.version = WIRE_VERSION;
    dialogue->state.has_network_card = dialogue->order->guest->has_network;
    char *initrd = format_text("%s/" IMAGE_INITRD_FILE, runner->image_directory);
    bool ok = initrd_create(INITRD_FILE, runner->image.has_initrd ? initrd : NULL, status) &&
              overlay_create(OVERLAY_FILE, runner->image.disk_bytes, status) &&
              hy_directory_create(RESULTS_DIRECTORY, status) &&
              parcel_create(dialogue->order, status);
    free(initrd);
    return ok;
}

static bool open_machine(runner *runner, hydra_status *status) {
    dialogue *dialogue = &runner->dialogue;
    struct stat initrd;
    if (!dialogue->state.has_booted && (lstat(INITRD_FILE, &initrd) || !S_ISREG(initrd.st_mode))) {
        return hydra_status_set(status, HYDRA_DATA_LOSS, "its initrd is missing");
    }
    dialogue->results = hy_directory_open(AT_FDCWD, RESULTS_DIRECTORY);
    dialogue->parcel = open(PARCEL_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return ((dialogue->results >= 0 && (dialogue->parcel >= 0 || dialogue->state.has_started)) ||
            hy_file_error(status, "open", "its files")) &&
           overlay_check(OVERLAY_FILE, status);
}

static bool inspect_image(runner *runner, hydra_status *status) {
    if (!image_inspect(runner->image_directory, &runner->image, status)) {
        return hydra_status_set(status, status->code, "its image: %s", status->message);
    }
    return !strcmp(runner->image.architecture, GUEST_ARCHITECTURE) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "its image is for %s, not " GUEST_ARCHITECTURE,
                            runner->image.architecture);
}

static bool start(runner *runner, hydra_status *status) {
    dialogue *dialogue = &runner->dialogue;
    qemu_plan plan = {.order = dialogue->order->guest,
                      .state = &dialogue->state,
                      .image_directory = runner->image_directory,
                      .image = &runner->image,
                      .is_saved = runner->is_saved};
    if (!inspect_image(runner, status) ||
        !(runner->is_saved ? guest_load_state(dialogue, status) : create_machine(runner, status)) ||
        !open_machine(runner, status) || !qemu_start(&runner->qemu, &plan, status)) {
        return false;
    }
    dialogue->state.is_emulated = !qemu_uses_kvm(&runner->qemu);
    dialogue->verdict.acceleration = dialogue->state.is_emulated
                                         ? HYDRA__V1__ACCELERATION__EMULATION
                                         : HYDRA__V1__ACCELERATION__KVM;
    write_verdict(runner);
    if (runner->is_saved && !guest_load_memory(&runner->qemu, status)) {
        return false;
    }
    if (dialogue->state.has_booted) {
        dialogue_sync(dialogue);
    }
    runner->boot_deadline_ms = monotonic_ms() + BOOT_LIMIT_MS;
    return qmp_order(&runner->qemu.monitor, "cont", NULL, status);
}

/* The verdict's file is written at once, so that a full disk cannot keep it from being given. */
static bool prepare(runner *runner, hydra_status *status) {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    signal(SIGXFSZ, SIG_IGN);
    umask(0); /* output files keep their modes, and the directory is private */
    runner->signals = signalfd(-1, &stop, SFD_CLOEXEC | SFD_NONBLOCK);
    runner->verdict_file = open(VERDICT_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int order = open(ORDER_FILE, O_RDONLY | O_CLOEXEC);
    if (order < 0 || runner->signals < 0 || !write_verdict(runner)) {
        hy_file_error(status, "prepare", "the guest's runner");
        return false;
    }
    runner->dialogue.order = message_file_read(order, &hydra__node__order__descriptor, status);
    close(order);
    unlink(ORDER_FILE);
    return runner->dialogue.order != NULL;
}

bool run_guest(char **arguments, hydra_status *verdict) {
    static runner runner = {
        .dialogue = {.output = STDOUT_FILENO,
                     .error_output = STDERR_FILENO,
                     .dial = dial,
                     .context = &runner,
                     .tunnels.outgoing = &runner.dialogue.outgoing,
                     .state = HYDRA__NODE__GUEST_STATE__INIT},
        .has_daemon = true,
    };
    runner.image_directory = arguments[0];
    if (!prepare(&runner, verdict)) {
        return false;
    }
    runner.is_saved = runner.dialogue.order->guest->saved_archive.len > 0;
    hydra_status status;
    if (start(&runner, &status)) {
        serve(&runner);
    } else {
        conclude_unstarted(&runner, &status);
    }
    qemu_end(&runner.qemu);
    return write_verdict(&runner) || hy_file_error(verdict, "write", VERDICT_FILE);
}
