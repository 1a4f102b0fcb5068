/* Starting bubblewrap, and hearing from the first process inside it. */
#include "node/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "node/sandbox/account.h"
#include "node/sandbox/call_filter.h"
#include "node/sandbox/memory_files.h"
#include "node/sandbox/mounts.h"
#include "node/sandbox/places.h"
#include "node/sandbox/request.h"
#include "node/slots/launch.h"
#include "node/slots/workspace.h"

/* What bubblewrap inherits: the first process's descriptors, and then these. */
enum {
    PROGRAM_FILE = INIT_DESCRIPTOR_COUNT,
    FILTER_FILE,
    LAUNCHER_FILE, /* only for ranks */
    INHERITED_COUNT
};

/* ---- Bubblewrap's arguments ---- */

/* Root needs no user namespace, but only what the first process uses to give up being root. */
static void add_namespaces(word_list *words, const sandbox_plan *plan, const account *account) {
    ADD_WORDS(words, "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-drop", "ALL");
    if (!plan->order->confinement->grants->has_network) {
        ADD_WORDS(words, "--unshare-net");
    }
    if (account->is_borrowed) {
        ADD_WORDS(words, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add",
                  "CAP_SETPCAP");
    }
}

static void add_devices(word_list *words, const Hydra__Node__Confinement *confinement) {
    ADD_WORDS(words, "--dev", "/dev", "--chmod", "1777", "/dev/shm");
    for (size_t i = 0; i < confinement->n_device_files; i++) {
        const char *file = confinement->device_files[i];
        add_mount(words, "--dev-bind-try", file, file);
    }
}

static void add_if_given(word_list *words, const char *option, ProtobufCBinaryData source,
                         const char *place) {
    if (source.len > 0) {
        char *name = copy_bytes(source.data, source.len);
        ADD_WORDS(words, option, name, place);
        free(name);
    }
}

static void add_own_files(word_list *words, const sandbox_plan *plan) {
    const Hydra__Node__Confinement *confinement = plan->order->confinement;
    add_mount(words, "--bind", plan->files, plan->is_build ? INNER_UNIT : INNER_TASK);
    add_if_given(words, "--ro-bind", plan->order->unit_directory, INNER_UNIT);
    add_if_given(words, plan->is_build ? "--bind" : "--ro-bind-try", confinement->keep_directory,
                 INNER_KEEP);
    add_if_given(words, "--ro-bind", confinement->worker_socket, INNER_SOCKET);
}

/* A copy, since the program's own file may be hidden, or have been replaced by an upgrade. */
static void add_launcher(word_list *words, int program) {
    ADD_WORDS(words, "--perms", "0555", "--file");
    word_list_take(words, format_text("%d", program));
    ADD_WORDS(words, INNER_LAUNCHER);
}

static word_list make_arguments(const sandbox_plan *plan, const account *account,
                                const int inherited[INHERITED_COUNT]) {
    const Hydra__Node__Confinement *confinement = plan->order->confinement;
    word_list words = {0};
    word_list_take(&words, copy_bytes(confinement->bubblewrap.data, confinement->bubblewrap.len));
    add_namespaces(&words, plan, account);
    ADD_WORDS(&words, "--bind", plan->temporary, INNER_TEMPORARY);
    mounts_add(&words, confinement);
    add_own_files(&words, plan);
    if (confinement->is_for_ranks) {
        add_launcher(&words, inherited[LAUNCHER_FILE]);
    }
    add_devices(&words, confinement);
    ADD_WORDS(&words, "--proc", "/proc", "--remount-ro", "/", "--seccomp");
    word_list_take(&words, format_text("%d", inherited[FILTER_FILE]));
    word_list_take(&words, format_text("/proc/self/fd/%d", inherited[PROGRAM_FILE]));
    for (int i = 0; i < INIT_DESCRIPTOR_COUNT; i++) {
        word_list_take(&words, format_text("%d", inherited[i]));
    }
    return words;
}

/* ---- Starting ---- */

static void close_if_open(int fd) {
    if (fd >= 0) {
        close(fd);
    }
}

static bool hand_files_over(const sandbox_plan *plan, const account *account,
                            hydra_status *status) {
    const Hydra__Node__Confinement *confinement = plan->order->confinement;
    ProtobufCBinaryData extra =
        plan->is_build ? confinement->keep_directory : confinement->worker_socket;
    if (extra.len > 0) {
        char *name = copy_bytes(extra.data, extra.len);
        account_give_file(account, name);
        free(name);
    }
    return hy_directory_create(plan->temporary, status) &&
           account_give_tree(account, plan->temporary, status) &&
           account_give_tree(account, plan->files, status) &&
           ((account_give_pipe(account, plan->output) &&
             account_give_pipe(account, plan->error_output)) ||
            hy_file_error(status, "hand over", "a pipe"));
}

static bool start_bubblewrap(sandbox *sandbox, const sandbox_plan *plan,
                             const int inherited[INHERITED_COUNT]) {
    word_list words = make_arguments(plan, &sandbox->account, inherited);
    const int streams[SLOT_STREAM_COUNT] = {plan->output, sandbox->complaints, -1,
                                            plan->input ? *plan->input : -1};
    size_t count = inherited[LAUNCHER_FILE] >= 0 ? INHERITED_COUNT : LAUNCHER_FILE;
    sandbox->process = launch_bare(&words, streams, inherited, count, plan->cgroup);
    word_list_free(&words);
    return sandbox->process > 0;
}

/* On failure it sets `errno`. */
static bool connect_and_start(sandbox *sandbox, const sandbox_plan *plan) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return false;
    }
    sandbox->socket = ends[0];
    bool is_for_ranks = plan->order->confinement->is_for_ranks;
    int inherited[INHERITED_COUNT] = {
        [INIT_SOCKET] = ends[1],
        [INIT_REQUEST] = request_write(plan, &sandbox->account),
        [INIT_ERROR_OUTPUT] = plan->error_output,
        [PROGRAM_FILE] = init_program_file(),
        [FILTER_FILE] = call_filter_file(),
        [LAUNCHER_FILE] = is_for_ranks ? open("/proc/self/exe", O_RDONLY | O_CLOEXEC) : -1,
    };
    bool ok = (sandbox->complaints = memory_file_create(NULL, 0)) >= 0 &&
              inherited[INIT_REQUEST] >= 0 && inherited[PROGRAM_FILE] >= 0 &&
              inherited[FILTER_FILE] >= 0 && (!is_for_ranks || inherited[LAUNCHER_FILE] >= 0) &&
              start_bubblewrap(sandbox, plan, inherited);
    close_if_open(inherited[INIT_REQUEST]);
    close_if_open(inherited[LAUNCHER_FILE]);
    close(ends[1]);
    return ok;
}

sandbox *sandbox_start(const sandbox_plan *plan, hydra_status *status) {
    sandbox *sandbox = allocate(1, sizeof *sandbox);
    *sandbox = (struct sandbox){.account = account_choose(plan->order->confinement),
                                .socket = -1,
                                .complaints = -1,
                                .view = {-1, -1}};
    if (hand_files_over(plan, &sandbox->account, status) &&
        (connect_and_start(sandbox, plan) || hy_file_error(status, "start", "bubblewrap"))) {
        return sandbox;
    }
    if (status->code != HYDRA_INVALID_ARGUMENT) {
        status->code = HYDRA_RESOURCE_EXHAUSTED;
    }
    sandbox_destroy(sandbox);
    return NULL;
}

/* ---- Ending ---- */

void sandbox_signal(const sandbox *sandbox, int signal) {
    send(sandbox->socket, &(char){(char)signal}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void sandbox_kill(const sandbox *sandbox, int timeout_ms) {
    shutdown(sandbox->socket, SHUT_WR);
    poll(&(struct pollfd){.fd = sandbox->socket}, 1, timeout_ms); /* for the hang-up */
}

/* With no `view`, any descriptors are dropped. A signal that was never read gives one error. */
static bool receive_report(int socket, init_report *report, int view[INIT_VIEW_DESCRIPTORS]) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(INIT_VIEW_DESCRIPTORS * sizeof(int))];
    } control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){report, sizeof *report},
                             .msg_iovlen = 1,
                             .msg_control = view ? &control : NULL,
                             .msg_controllen = view ? sizeof control : 0};
    ssize_t size;
    while ((size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)) < 0 &&
           errno == ECONNRESET) {
    }
    if (view && control.header.cmsg_len > CMSG_LEN(0)) {
        memcpy(view, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    }
    return size == sizeof *report;
}

static bool explain_no_sandbox(const sandbox *sandbox, hydra_status *status) {
    char text[HYDRA_STATUS_MESSAGE_SIZE] = "";
    bool has_text = pread(sandbox->complaints, text, sizeof text - 1, 0) > 0;
    text[strcspn(text, "\n")] = '\0';
    return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "the sandbox did not start: %s",
                            has_text ? text : "bubblewrap gave no reason");
}

bool sandbox_finish(sandbox *sandbox, sandbox_ending *ending, hydra_status *status) {
    *ending = (sandbox_ending){.state = W_EXITCODE(0, SIGKILL)};
    init_report report;
    if (!receive_report(sandbox->socket, &report, sandbox->view) ||
        sandbox->view[INIT_VIEW_DESCRIPTORS - 1] < 0) {
        return explain_no_sandbox(sandbox, status);
    }
    while (receive_report(sandbox->socket, &report, NULL)) {
        *(report.kind == INIT_CANNOT_RUN ? &ending->start_error : &ending->state) = report.value;
    }
    return true;
}

typedef struct packing {
    const Hydra__Node__Order *order;
    int parent;
    const char *directory;
    int archive;
} packing;

static bool pack(void *context, hydra_status *status) {
    const packing *packing = context;
    return workspace_pack(packing->order, packing->parent, packing->directory, packing->archive,
                          status);
}

bool sandbox_pack(const sandbox *sandbox, const Hydra__Node__Order *order, const char *directory,
                  int archive, hydra_status *status) {
    return account_act(&sandbox->account, pack,
                       &(packing){order, sandbox->view[0], directory, archive}, status);
}

void sandbox_destroy(sandbox *sandbox) {
    if (!sandbox) {
        return;
    }
    close_if_open(sandbox->socket);
    close_if_open(sandbox->complaints);
    for (int i = 0; i < INIT_VIEW_DESCRIPTORS; i++) {
        close_if_open(sandbox->view[i]);
    }
    free(sandbox);
}

bool sandbox_run(const sandbox_plan *plan, sandbox_ending *ending, hydra_status *status) {
    sandbox *sandbox = sandbox_start(plan, status);
    while (sandbox && waitpid(sandbox->process, NULL, 0) < 0 && errno == EINTR) {
    }
    bool ok = sandbox && sandbox_finish(sandbox, ending, status);
    sandbox_destroy(sandbox);
    return ok;
}
