/*
 * Giving devices to attempts. The manager gives a device away as soon as it cancels the task that
 * has it, so the next one waits here until the last of that task's processes has ended.
 */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "node/devices/devices.h"
#include "node/sandbox/device_files.h"

struct device_claim {
    TAILQ_ENTRY(device_claim) link;
    devices *devices;
    const Hydra__V1__AttemptKey *key; /* NULL once it has been answered */
    uint64_t held;                    /* a bit for each of the offered devices */
    claim_callback *done;
    void *context;
};

_Static_assert(NODE_MAX_DEVICES <= 64, "a claim has a bit for each device");

static uint64_t bit_of(size_t position) {
    return (uint64_t)1 << position;
}

/* ---- The queue ---- */

device_claim *claim_create(devices *devices, const Hydra__V1__AttemptKey *key, claim_callback *done,
                           void *context) {
    device_claim *claim = allocate(1, sizeof *claim);
    *claim = (device_claim){.devices = devices, .key = key, .done = done, .context = context};
    TAILQ_INSERT_TAIL(&devices->claims, claim, link);
    return claim;
}

static bool find_wanted(const device_claim *claim, uint64_t *wanted, hydra_status *refusal) {
    const device_list *offered = &claim->devices->offered;
    for (size_t i = 0; i < claim->key->n_devices; i++) {
        const char *id = claim->key->devices[i];
        size_t position = 0;
        while (position < offered->count && strcmp(offered->items[position].id, id)) {
            position++;
        }
        if (position == offered->count) {
            return hydra_status_set(refusal, HYDRA_NOT_FOUND, "the node has no device %s", id);
        }
        *wanted |= bit_of(position);
    }
    return true;
}

/* Returns whether it answered one, whose callback may have changed the queue. */
static bool answer_one(devices *devices) {
    uint64_t busy = 0;
    device_claim *each;
    TAILQ_FOREACH(each, &devices->claims, link) {
        busy |= each->held;
    }
    TAILQ_FOREACH(each, &devices->claims, link) {
        if (!each->key) {
            continue;
        }
        hydra_status refusal;
        uint64_t wanted = 0;
        bool exists = find_wanted(each, &wanted, &refusal);
        if (!exists || !(wanted & busy)) {
            each->key = NULL;
            each->held = exists ? wanted : 0;
            each->done(exists ? NULL : &refusal, each->context);
            return true;
        }
        busy |= wanted;
    }
    return false;
}

void claims_settle(devices *devices) {
    while (devices->are_known && !devices->node->is_stopping && answer_one(devices)) {
    }
}

void claim_release(device_claim *claim) {
    if (claim) {
        devices *devices = claim->devices;
        TAILQ_REMOVE(&devices->claims, claim, link);
        free(claim);
        claims_settle(devices);
    }
}

void claims_drop(devices *devices) {
    for (device_claim *each = TAILQ_FIRST(&devices->claims), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    TAILQ_INIT(&devices->claims);
}

/* ---- The environment ---- */

enum {
    IDS,
    LOCATORS,
    CUDA,
    ROCR,
    HIP,
    ORDINAL
};

static void add_value(char **pair, const char *value) {
    bool is_first = strchr(*pair, '=')[1] == '\0';
    char *longer = format_text("%s%s%s", *pair, is_first ? "" : ",", value);
    free(*pair);
    *pair = longer;
}

void claim_variables(const device_claim *claim, bool is_sandboxed,
                     char *pairs[DEVICE_VARIABLE_COUNT]) {
    static const char *const empty[DEVICE_VARIABLE_COUNT] = {
        [IDS] = "HYDRA_DEVICES=",   [LOCATORS] = OPENCL_DEVICES_VARIABLE "=",
        [CUDA] = CUDA_VARIABLE "=", [ROCR] = ROCR_VARIABLE "=",
        [HIP] = HIP_VARIABLE "=",   [ORDINAL] = ORDINAL_VARIABLE "=",
    };
    for (size_t i = 0; i < DEVICE_VARIABLE_COUNT; i++) {
        pairs[i] = copy_text(empty[i]);
    }
    int amd_count = 0;
    for (size_t i = 0; claim && i < claim->devices->offered.count; i++) {
        const device *each = &claim->devices->offered.items[i];
        if (!(claim->held & bit_of(i))) {
            continue;
        }
        add_value(&pairs[IDS], each->id);
        if (each->locator[0]) {
            add_value(&pairs[LOCATORS], each->locator);
        }
        if (each->vendor == VENDOR_NVIDIA) {
            add_value(&pairs[CUDA], each->selector);
        } else if (each->vendor == VENDOR_AMD) {
            /* Without its own variable, HIP would go by CUDA's and see nothing. */
            char *renumbered = format_text("%d", amd_count++);
            bool is_index = isdigit((unsigned char)each->selector[0]);
            /* ROCm counts only the GPUs that it can open. */
            add_value(&pairs[ROCR], is_sandboxed && is_index ? renumbered : each->selector);
            add_value(&pairs[HIP], renumbered);
            add_value(&pairs[ORDINAL], renumbered);
            free(renumbered);
        }
    }
}

void claim_add_files(const device_claim *claim, file_names *files) {
    for (size_t i = 0; claim && i < claim->devices->offered.count; i++) {
        if (claim->held & bit_of(i)) {
            device_files_add(files, &claim->devices->offered.items[i],
                             settings_sensor_root(claim->devices->node->options));
        }
    }
}
