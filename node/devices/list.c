/* Making one list of devices. */
#include "node/devices/list.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"

#define CPU HYDRA__V1__DEVICE__KIND__CPU
#define GPU HYDRA__V1__DEVICE__KIND__GPU
#define ADDRESS_SIZE 48

void device_list_add(device_list *list, const device *added) {
    list->items = grow(list->items, list->count, sizeof *added);
    list->items[list->count++] = *added;
}

static const char *device_kind_name(Hydra__V1__Device__Kind kind) {
    return kind == CPU ? "cpu" : kind == GPU ? "gpu" : "accelerator";
}

/* ---- Lists of words ---- */

typedef struct word {
    const char *text;
    size_t length;
} word;

/* Takes the next word off `*list`, without the spaces around it. `*list` is NULL after the last. */
static word take_word(const char **list) {
    word taken = {.text = *list + strspn(*list, " ")};
    taken.length = strcspn(taken.text, ",");
    *list = taken.text[taken.length] ? taken.text + taken.length + 1 : NULL;
    while (taken.length > 0 && taken.text[taken.length - 1] == ' ') {
        taken.length--;
    }
    return taken;
}

static bool starts_with(const char *text, word start) {
    return start.length > 0 && !strncasecmp(text, start.text, start.length);
}

static bool is_word(const char *text, word whole) {
    return strlen(text) == whole.length && starts_with(text, whole);
}

static bool names_a_kind(word name) {
    return is_word("cpu", name) || is_word("gpu", name) || is_word("accelerator", name);
}

bool device_choice_check(const char *choice, hydra_status *status) {
    if (!strcmp(choice, "all") || !strcmp(choice, "none")) {
        return true;
    }
    while (choice) {
        word next = take_word(&choice);
        const char *dash = memchr(next.text, '-', next.length);
        if (!names_a_kind(dash ? (word){next.text, (size_t)(dash - next.text)} : next)) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "it needs all, none, or a list of kinds (cpu, gpu, "
                                    "accelerator) and ids, such as cpu,GPU-8932f937");
        }
    }
    return true;
}

bool device_is_chosen(const device *device, const char *choice) {
    bool is_chosen = !strcmp(choice, "all");
    while (choice && !is_chosen) {
        word next = take_word(&choice);
        is_chosen = starts_with(device->id, next); /* every id starts with its kind */
    }
    return is_chosen;
}

/* ---- The vendors' variables ---- */

static const device *find_by_id(const device_list *list, const char *id) {
    for (size_t i = 0; i < list->count; i++) {
        if (!strcmp(list->items[i].id, id)) {
            return &list->items[i];
        }
    }
    return NULL;
}

/* By its index, or by a start of its UUID that no other has. */
static const device *find_named(const device_list *gpus, word name) {
    char *end;
    long index = strtol(name.text, &end, 10);
    bool is_index = isdigit((unsigned char)name.text[0]) && end == name.text + name.length;
    bool is_uuid = name.length > strlen(GPU_UUID_PREFIX);
    const device *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < gpus->count; i++) {
        const device *gpu = &gpus->items[i];
        if (is_index ? gpu->index == index : is_uuid && starts_with(gpu->selector, name)) {
            found = gpu;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

/* As the drivers do, it stops at a word that names no further GPU, and numbers those left anew. */
static void restrict_to(device_list *gpus, const char *names) {
    if (!names) {
        return;
    }
    device_list visible = {0};
    while (names) {
        const device *named = find_named(gpus, take_word(&names));
        if (!named || find_by_id(&visible, named->id)) {
            break;
        }
        device renumbered = *named;
        renumbered.index = (int)visible.count;
        device_list_add(&visible, &renumbered);
    }
    free(gpus->items);
    *gpus = visible;
}

static void append(device_list *list, const device_list *more) {
    for (size_t i = 0; i < more->count; i++) {
        device_list_add(list, &more->items[i]);
    }
}

/* HIP takes CUDA's variable for its own. Beside NVIDIA's GPUs it is surely meant for those. */
static const char *hip_restriction(const device_findings *findings) {
    const char *own = getenv(HIP_VARIABLE);
    return own || findings->nvidia.count > 0 ? own : getenv(CUDA_VARIABLE);
}

static device_list visible_amd_gpus(const device_findings *findings) {
    device_list gpus = {0};
    append(&gpus, &findings->amd);
    restrict_to(&gpus, getenv(ROCR_VARIABLE));
    const char *hip = hip_restriction(findings);
    restrict_to(&gpus, hip ? hip : getenv(ORDINAL_VARIABLE));
    return gpus;
}

/* ---- Joining OpenCL's devices to them ---- */

static bool is_same_address(const pci_address *one, const pci_address *other) {
    return one->is_known && other->is_known && one->bus == other->bus &&
           one->device == other->device && one->function == other->function &&
           (one->domain == other->domain || one->domain == PCI_ANY_DOMAIN ||
            other->domain == PCI_ANY_DOMAIN);
}

/* Of several at one address, it prefers one that has no OpenCL device yet. */
static device *find_same(const device_list *list, const opencl_device *seen) {
    device *found = NULL;
    for (size_t i = 0; i < list->count && !(found && !found->locator[0]); i++) {
        device *each = &list->items[i];
        if (!strcmp(each->id, seen->uuid) || is_same_address(&each->address, &seen->address)) {
            found = each;
        }
    }
    return found;
}

/*
 * Unless CUDA_DEVICE_ORDER says otherwise, NVIDIA's driver counts the fastest GPU first, which
 * nvidia-smi does not. So where its OpenCL shows as many GPUs as were named, they are the ones.
 */
static device_list visible_nvidia_gpus(const device_findings *findings) {
    device_list named = {0};
    append(&named, &findings->nvidia);
    restrict_to(&named, getenv(CUDA_VARIABLE));
    device_list shown = {0};
    for (size_t i = 0; i < findings->opencl_count; i++) {
        const device *gpu = find_same(&findings->nvidia, &findings->opencl[i]);
        if (gpu && !find_by_id(&shown, gpu->id)) {
            device_list_add(&shown, gpu);
        }
    }
    bool trusts_shown = shown.count == named.count && shown.count < findings->nvidia.count;
    free(trusts_shown ? named.items : shown.items);
    return trusts_shown ? shown : named;
}

/* For a device that matches no visible GPU: is it surely neither hidden nor listed already? */
static bool may_stand_alone(const device_findings *findings, const opencl_device *seen) {
    if (seen->kind != GPU) {
        return true;
    }
    if (seen->vendor == VENDOR_NVIDIA) {
        const char *restriction = getenv(CUDA_VARIABLE);
        return findings->nvidia.count == 0 && seen->uuid[0] && (!restriction || restriction[0]);
    }
    if (seen->vendor == VENDOR_AMD) {
        return !getenv(ROCR_VARIABLE) && !find_same(&findings->amd, seen) &&
               (seen->address.is_known || findings->amd.count == 0);
    }
    return true;
}

static device from_opencl(const opencl_device *seen) {
    device made = {.kind = seen->kind, .address = seen->address};
    const char *kind = device_kind_name(seen->kind);
    if (seen->uuid[0]) {
        made.vendor = VENDOR_NVIDIA;
        memcpy(made.id, seen->uuid, sizeof made.id);
        memcpy(made.selector, seen->uuid, sizeof made.selector);
    } else if (seen->address.is_known) {
        char address[ADDRESS_SIZE];
        hy_pci_format(&seen->address, address, sizeof address);
        snprintf(made.id, sizeof made.id, "%s-%s", kind, address);
    } else {
        snprintf(made.id, sizeof made.id, "%s-%.*s", kind, ADDRESS_SIZE, seen->locator);
    }
    return made;
}

static void add_opencl(device_list *list, const device_findings *findings,
                       const opencl_device *seen) {
    device *same = find_same(list, seen);
    if (!same && may_stand_alone(findings, seen)) {
        device made = from_opencl(seen);
        device_list_add(list, &made);
        same = &list->items[list->count - 1];
    }
    if (!same || same->locator[0]) {
        return;
    }
    memcpy(same->locator, seen->locator, sizeof same->locator);
    same->memory_bytes = same->memory_bytes > 0 ? same->memory_bytes : seen->memory_bytes;
    if (!same->name[0] || same->vendor == VENDOR_AMD) {
        escape_text(seen->name, same->name, sizeof same->name);
    }
}

device_list device_list_merge(const device_findings *findings) {
    device_list list = visible_nvidia_gpus(findings);
    device_list amd = visible_amd_gpus(findings);
    append(&list, &amd);
    free(amd.items);
    for (size_t i = 0; i < findings->opencl_count; i++) {
        add_opencl(&list, findings, &findings->opencl[i]);
    }
    return list;
}
