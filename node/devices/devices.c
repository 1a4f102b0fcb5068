/* Choosing which of the machine's devices this node offers, and reporting them. */
#include "node/devices/devices.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/secret.h"
#include "node/session.h"

/*
 * A node locks one byte of this for each of its GPUs. Every user may open it for writing, as a lock
 * requires, nothing else locks it, and unlike a file in /tmp nobody can remove it.
 */
#define LOCK_FILE "/dev/full"

/* The holder may be this node's last run, whose supervisors are still ending its tasks. */
#define SECOND_TRY_MS 1000

/* ---- Choosing ---- */

/* Returns false only if another node has the device. */
static bool lock_device(const devices *devices, const device *device) {
    digest hash = {{0}};
    hy_digest(device->id, strlen(device->id), &hash, NULL);
    uint32_t offset;
    memcpy(&offset, hash.bytes, sizeof offset);
    struct flock byte = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};
    return fcntl(devices->locks, F_OFD_SETLK, &byte) == 0 || errno != EAGAIN;
}

/* Nodes on one machine all offer its CPUs, and so they do OpenCL's devices for those. */
static bool is_shareable(const device *device) {
    return device->kind == HYDRA__V1__DEVICE__KIND__CPU;
}

static void offer(devices *devices, const device *device) {
    if (devices->offered.count < NODE_MAX_DEVICES) {
        device_list_add(&devices->offered, device);
        log_info("offering device %s: %s%s", device->id, device->name,
                 device->locator[0] ? "" : " (no OpenCL)");
    }
}

static void offer_wanted(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    devices *devices = context;
    bool is_first_try = !devices->are_known;
    size_t earlier_count = devices->offered.count;
    size_t busy_count = 0;
    for (size_t i = 0; i < devices->wanted.count; i++) {
        const device *each = &devices->wanted.items[i];
        if (is_shareable(each) || lock_device(devices, each)) {
            offer(devices, each);
            continue;
        }
        if (is_first_try) {
            log_info("leaving device %s to another node on this machine", each->id);
        }
        memmove(&devices->wanted.items[busy_count++], each, sizeof *each);
    }
    devices->wanted.count = busy_count;
    if (busy_count > 0) {
        timer_start(devices->timer, SECOND_TRY_MS);
    }
    devices->are_known = true;
    if (devices->offered.count > earlier_count) {
        session_report_now(devices->node->session);
    }
    claims_settle(devices);
}

static const char *choice_of(const devices *devices) {
    const char *choice = devices->node->options->devices;
    return choice ? choice : "all";
}

static void on_found(const device_list *found, void *context) {
    devices *devices = context;
    gpu_share share = devices->node->options->gpu_share;
    const grant *grant = &devices->node->options->grant;
    int granted_count = 0;
    int gpu_count = 0;
    for (size_t i = 0; i < found->count; i++) {
        const device *each = &found->items[i];
        if (!is_shareable(each) && grant->ends_ms != 0 && granted_count++ >= grant->gpus) {
            continue;
        }
        if (device_is_chosen(each, choice_of(devices)) &&
            (is_shareable(each) || share.count == 0 ||
             gpu_count++ % share.count == share.number - 1)) {
            device_list_add(&devices->wanted, each);
        }
    }
    if (devices->node->options->devices && devices->wanted.count == 0 && gpu_count == 0) {
        log_warning("none of the %zu devices here matches \"devices = %s\"", found->count,
                    choice_of(devices));
    }
    offer_wanted(-1, 0, devices);
}

/* ---- The interface ---- */

devices *devices_create(node *node) {
    devices *devices = allocate(1, sizeof *devices);
    devices->node = node;
    devices->locks = open(LOCK_FILE, O_WRONLY | O_CLOEXEC);
    devices->timer = must(evtimer_new(node->loop.base, offer_wanted, devices));
    TAILQ_INIT(&devices->claims);
    devices->are_known = !strcmp(choice_of(devices), "none") || node->options->cpus == 0;
    if (!devices->are_known) {
        devices->search = device_search_start(node, on_found, devices);
    }
    return devices;
}

void devices_destroy(devices *devices) {
    if (!devices) {
        return;
    }
    claims_drop(devices);
    device_search_destroy(devices->search);
    event_free(devices->timer);
    if (devices->locks >= 0) {
        close(devices->locks);
    }
    free(devices->wanted.items);
    free(devices->offered.items);
    free(devices);
}

static Hydra__V1__Device describe(device *device) {
    Hydra__V1__Device message = HYDRA__V1__DEVICE__INIT;
    message.id = device->id;
    message.kind = device->kind;
    message.name = device->name;
    message.has_opencl = device->locator[0] != '\0';
    if (device->memory_bytes > 0) {
        hydra__v1__device__set_memory_bytes(&message, device->memory_bytes);
    }
    return message;
}

void devices_describe(const devices *devices, device_messages *storage, Hydra__V1__Report *report) {
    report->devices = storage->pointers;
    report->n_devices = devices->offered.count;
    for (size_t i = 0; i < report->n_devices; i++) {
        storage->messages[i] = describe(&devices->offered.items[i]);
        storage->pointers[i] = &storage->messages[i];
    }
}
