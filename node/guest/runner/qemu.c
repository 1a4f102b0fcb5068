/* QEMU's command line and process. No path is put where QEMU would split it at a comma. */
#include "node/guest/runner/qemu.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "cluster/program/text.h"
#include "node/guest/layout.h"
#include "node/sandbox/mounts.h"

/*
 * The machine has a version, and the processor is one that any host can give, so that a guest finds
 * the same on each node. On x86-64 that is level 2 of the psABI, with none of KVM's own devices.
 */
#if defined(__aarch64__)
#define MACHINE "virt-6.2,gic-version=max"
#define PROCESSOR "max"
#define CONSOLE "ttyAMA0"
#else
#define MACHINE "pc-i440fx-6.2,smm=off,vmport=off"
#define PROCESSOR "qemu64,ssse3=on,sse4.1=on,sse4.2=on,popcnt=on,svm=off,kvm=off,kvmclock=off"
#define CONSOLE "ttyS0"
#endif

/* A panic restarts the guest at once, which ends QEMU. A busy host fails the check of the timer. */
#define KERNEL_ARGUMENTS                                                                           \
    "console=" CONSOLE " quiet panic=-1 no_timer_check cryptomgr.notests rdinit=/" AGENT_NAME

/* QEMU's own choice for translated code is 1 GiB. */
#define EMULATION "tcg,tb-size=64"

#define CONSOLE_LINE_SIZE 512

/* ---- Arguments ---- */

static void add_processors(word_list *words, const qemu_plan *plan) {
    const Hydra__V1__Guest *guest = plan->order->machine;
    if (plan->order->has_kvm && !plan->state->is_emulated) {
        ADD_WORDS(words, "-accel", "kvm");
    }
    ADD_WORDS(words, "-accel", EMULATION, "-machine", MACHINE, "-cpu", PROCESSOR, "-smp");
    word_list_take(words, format_text("%d", guest->cpus));
    ADD_WORDS(words, "-m");
    word_list_take(words, format_text("%lldM", (long long)guest->memory_bytes / BYTES_PER_KIB /
                                                   BYTES_PER_KIB));
}

static void add_kernel(word_list *words, const qemu_plan *plan) {
    ADD_WORDS(words, "-kernel");
    word_list_take(words, format_text("%s/" IMAGE_KERNEL_FILE, plan->image_directory));
    ADD_WORDS(words, "-append");
    word_list_take(words, format_text(KERNEL_ARGUMENTS " %s", plan->image->kernel_arguments));
    if (!plan->state->has_booted) {
        ADD_WORDS(words, "-initrd", INITRD_FILE);
    }
}

/* A comma in an option's value is written twice. */
static char *double_commas(const char *text) {
    char *doubled = allocate(2 * strlen(text) + 1, 1);
    for (char *next = doubled; *text; text++) {
        *next++ = *text;
        if (*text == ',') {
            *next++ = ',';
        }
    }
    return doubled;
}

/* Formats are never guessed. The overlay does not outlive the host, so it is never synced. */
static void add_disk(word_list *words, const qemu_plan *plan) {
    bool is_qcow2 = plan->image->is_qcow2;
    char *directory = double_commas(plan->image_directory);
    ADD_WORDS(words, "-blockdev");
    word_list_take(words, format_text("node-name=image,driver=%s,read-only=on,file.driver=file,"
                                      "file.locking=off,file.filename=%s/%s",
                                      is_qcow2 ? "qcow2" : "raw", directory,
                                      is_qcow2 ? IMAGE_QCOW2_DISK_FILE : IMAGE_RAW_DISK_FILE));
    free(directory);
    ADD_WORDS(words, "-blockdev",
              ("node-name=disk,driver=qcow2,backing=image,cache.no-flush=on,file.driver=file,"
               "file.locking=off,file.filename=" OVERLAY_FILE),
              "-device", "virtio-blk-pci,drive=disk,num-queues=1");
}

static void add_channels(word_list *words, const qemu_plan *plan, int monitor, int port) {
    ADD_WORDS(words, "-serial", "stdio", "-chardev");
    word_list_take(words, format_text("socket,id=monitor,fd=%d", monitor));
    ADD_WORDS(words, "-mon", "chardev=monitor,mode=control", "-chardev");
    word_list_take(words, format_text("socket,id=port,fd=%d", port));
    ADD_WORDS(words, "-device", "virtio-serial-pci,max_ports=2", "-device",
              ("virtserialport,chardev=port,name=" WIRE_PORT_NAME));
    if (plan->state->has_network_card) {
        ADD_WORDS(words, "-netdev",
                  plan->order->has_network ? "user,id=network" : "user,id=network,restrict=on",
                  "-device", "virtio-net-pci,netdev=network,romfile=");
    }
}

static word_list make_arguments(const qemu_plan *plan, int monitor, int port) {
    word_list words = {0};
    word_list_take(&words, copy_bytes(plan->order->emulator.data, plan->order->emulator.len));
    ADD_WORDS(&words, "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-S");
    add_processors(&words, plan);
    add_kernel(&words, plan);
    add_disk(&words, plan);
    add_channels(&words, plan, monitor, port);
    if (plan->is_saved) {
        ADD_WORDS(&words, "-incoming", "defer");
    }
    return words;
}

/* ---- The process ---- */

/* In a group of its own, it is not reached by the signal that asks the task to stop. */
static _Noreturn void become(const qemu_plan *plan, int monitor, int port, int console) {
    word_list words = make_arguments(plan, monitor, port);
    char **arguments = allocate(words.count + 1, sizeof *arguments);
    for (size_t i = 0; i < words.count; i++) {
        arguments[i] = (char *)words.words[i].data;
    }
    sigset_t none;
    sigemptyset(&none);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
        dup2(nothing, STDIN_FILENO) >= 0 && dup2(console, STDOUT_FILENO) >= 0 &&
        dup2(console, STDERR_FILENO) >= 0 && fcntl(monitor, F_SETFD, 0) == 0 &&
        fcntl(port, F_SETFD, 0) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0) {
        execv(arguments[0], arguments);
    }
    perror(arguments[0]);
    _exit(EXIT_FAILURE);
}

bool qemu_start(qemu *qemu, const qemu_plan *plan, hydra_status *status) {
    int monitor[2];
    int port[2];
    int console[2];
    pid_t process;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, monitor) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, port) != 0 ||
        pipe2(console, O_CLOEXEC) != 0 || (process = fork()) < 0) {
        hy_file_error(status, "start", "QEMU");
        status->code = HYDRA_RESOURCE_EXHAUSTED;
        return false;
    }
    if (process == 0) {
        become(plan, monitor[1], port[1], console[1]);
    }
    close(monitor[1]);
    close(console[1]);
    fcntl(console[0], F_SETFL, O_NONBLOCK);
    *qemu = (struct qemu){.process = process,
                          .monitor.socket = monitor[0],
                          .port = port[0],
                          .port_twin = port[1],
                          .console = console[0]};
    return qmp_order(&qemu->monitor, "qmp_capabilities", NULL, status);
}

bool qemu_uses_kvm(qemu *qemu) {
    json_t *kvm = qmp_ask(&qemu->monitor, "query-kvm", NULL, NULL);
    bool is_enabled = json_is_true(json_object_get(kvm, "enabled"));
    json_decref(kvm);
    return is_enabled;
}

void qemu_read_console(qemu *qemu) {
    byte_queue *kept = &qemu->console_end;
    if (queue_read(kept, qemu->console) <= 0) {
        close(qemu->console);
        qemu->console = -1;
    }
    if (kept->size_bytes > CONSOLE_KEPT_BYTES) {
        queue_drop(kept, kept->size_bytes - CONSOLE_KEPT_BYTES);
    }
}

void qemu_end(qemu *qemu) {
    if (qemu->process > 0) {
        kill(qemu->process, SIGKILL);
        waitpid(qemu->process, NULL, 0);
        qemu->process = 0;
        while (qemu->console >= 0) {
            qemu_read_console(qemu);
        }
    }
}

/* ---- The console ---- */

static bool is_telling(const char *line) {
    return strstr(line, AGENT_NAME ": ") || strstr(line, "Kernel panic") ||
           strstr(line, "qemu-system-");
}

void qemu_show_console(const qemu *qemu, int fd, char *cause, size_t cause_size) {
    const char *next = (const char *)queue_front(&qemu->console_end);
    bool has_cause = false;
    cause[0] = '\0';
    for (size_t left = qemu->console_end.size_bytes; left > 0;) {
        const char *end = memchr(next, '\n', left);
        size_t size = end ? (size_t)(end - next) : left;
        char line[CONSOLE_LINE_SIZE];
        escape_bytes(next, size > 0 && next[size - 1] == '\r' ? size - 1 : size, line, sizeof line);
        if (line[0]) {
            dprintf(fd, "console: %s\n", line);
        }
        if (is_telling(line) || (line[0] && !has_cause)) {
            snprintf(cause, cause_size, "%s", line);
            has_cause = is_telling(line);
        }
        size += end != NULL;
        next += size;
        left -= size;
    }
}
