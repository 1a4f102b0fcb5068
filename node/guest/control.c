/* The daemon's line to a runner, which may be in a sandbox and is trusted no more than a task. */
#include "node/guest/control.h"

#include <event2/util.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "cluster/program/text.h"
#include "node/guest/bridge.h"
#include "node/guest/control_protocol.h"
#include "node/guest/emulator.h"
#include "node/guest/wire/tunnels.h"

struct guest_control {
    node *node;
    struct event *readable;
    int runner_end; /* or -1 */

    hydra_v1_node_tasks_save_guest_call **saves; /* that wait for an answer */
    size_t save_count;

    bool may_dial;
    char *manager_address;
    bridge *bridges[MAX_TUNNELS]; /* each may be NULL */
};

/* ---- Saving ---- */

static void answer_saves(guest_control *control, const hydra_status *status) {
    static const Hydra__V1__SaveGuestResponse reply = HYDRA__V1__SAVE_GUEST_RESPONSE__INIT;
    char reason[HYDRA_STATUS_MESSAGE_SIZE];
    escape_text(status->message, reason, sizeof reason);
    for (size_t i = 0; i < control->save_count; i++) {
        if (status->code == HYDRA_OK) {
            hydra_v1_node_tasks_save_guest_reply(control->saves[i], &reply);
        } else {
            bool is_full = status->code == HYDRA_RESOURCE_EXHAUSTED;
            hydra_call_fail(control->saves[i]->base,
                            is_full ? HYDRA_RESOURCE_EXHAUSTED : HYDRA_FAILED_PRECONDITION,
                            "the guest runs on, since it cannot be saved: %s", reason);
        }
    }
    free(control->saves);
    control->saves = NULL;
    control->save_count = 0;
}

void guest_control_save(guest_control *control, hydra_v1_node_tasks_save_guest_call *call) {
    control->saves = grow(control->saves, control->save_count, sizeof call);
    control->saves[control->save_count++] = call;
    if (control->save_count == 1) {
        control_send(event_get_fd(control->readable), &(control_message){.kind = CONTROL_SAVE}, -1);
    }
}

/* ---- Connections to the manager ---- */

/* A manager that dialled this node came from a port other than the one at which it listens. */
void guest_control_note_manager(guest_control *control, hydra_call *call) {
    const char *peer = hydra_call_peer(call)->address;
    const char *peer_port = strrchr(peer, ':');
    const char *listed_port = strrchr(control->node->identity.cluster.addresses, ':');
    free(control->manager_address);
    control->manager_address =
        control->node->options->listen && peer_port && listed_port
            ? format_text("%.*s%s", (int)(peer_port - peer), peer, listed_port)
            : copy_text(peer);
}

/* Returns the runner's end, or -1. */
static int dial(guest_control *control) {
    for (size_t i = 0; control->may_dial && control->manager_address && i < MAX_TUNNELS; i++) {
        if (!control->bridges[i]) {
            return bridge_open(control->node->loop.base, control->manager_address,
                               &control->bridges[i]);
        }
    }
    return -1;
}

static void on_readable(evutil_socket_t socket, short events, void *context) {
    (void)events;
    guest_control *control = context;
    control_message message;
    if (!control_receive(socket, &message, NULL)) {
        event_del(control->readable);
    } else if (message.kind == CONTROL_SAVE_ANSWER) {
        answer_saves(control, &message.status);
    } else if (message.kind == CONTROL_DIAL) {
        int end = dial(control);
        control_send(socket, &(control_message){.kind = CONTROL_DIAL_ANSWER}, end);
        if (end >= 0) {
            close(end);
        }
    }
}

/* ---- Life ---- */

static bool check(const node *node, const Hydra__V1__Assignment *assignment, hydra_status *status) {
    const Hydra__V1__Guest *guest = assignment->guest;
    if (!node->emulator || strcmp(guest->architecture, GUEST_ARCHITECTURE) != 0) {
        return hydra_status_set(status, HYDRA_UNAVAILABLE, "the node has no QEMU for %.40s guests",
                                guest->architecture);
    }
    if (!guest->image || assignment->is_worker) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a guest needs an image, and cannot be a skeleton's worker");
    }
    if (guest->cpus < 1 || guest->cpus > GUEST_MAX_CPUS ||
        guest->memory_bytes / BYTES_PER_KIB / BYTES_PER_KIB < GUEST_MIN_MEMORY_MIB) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a guest needs 1 to %d CPUs, and at least %dM of memory",
                                GUEST_MAX_CPUS, GUEST_MIN_MEMORY_MIB);
    }
    return true;
}

guest_control *guest_control_create(node *node, const Hydra__V1__Assignment *assignment,
                                    hydra_status *status) {
    if (!check(node, assignment, status)) {
        return NULL;
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        hy_file_error(status, "create", "a socket");
        status->code = HYDRA_UNAVAILABLE;
        return NULL;
    }
    evutil_make_socket_nonblocking(ends[0]);
    guest_control *control = allocate(1, sizeof *control);
    *control = (guest_control){
        .node = node,
        .readable =
            must(event_new(node->loop.base, ends[0], EV_READ | EV_PERSIST, on_readable, control)),
        .runner_end = ends[1],
        .may_dial = assignment->guest->node != NULL,
    };
    event_add(control->readable, NULL);
    return control;
}

Hydra__Node__GuestOrder guest_control_order(const guest_control *control,
                                            const Hydra__V1__Assignment *assignment) {
    Hydra__Node__GuestOrder order = HYDRA__NODE__GUEST_ORDER__INIT;
    order.machine = assignment->guest;
    order.emulator = text_as_bytes(control->node->emulator->program);
    order.has_kvm = control->node->emulator->description.has_kvm;
    order.has_network = !assignment->sandbox || assignment->sandbox->has_network;
    return order;
}

int guest_control_take_runner_end(guest_control *control) {
    int end = control->runner_end;
    control->runner_end = -1;
    return end;
}

void guest_control_destroy(guest_control *control) {
    if (!control) {
        return;
    }
    answer_saves(control, &(hydra_status){0});
    for (size_t i = 0; i < MAX_TUNNELS; i++) {
        bridge_close(control->bridges[i]);
    }
    event_close(&control->readable);
    if (control->runner_end >= 0) {
        close(control->runner_end);
    }
    free(control->manager_address);
    free(control);
}
