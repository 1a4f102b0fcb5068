/* Asking nvidia-smi, the kernel's AMD driver and OpenCL for their devices. */
#include "node/devices/sources.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "node/probes/kernel_files.h"

#define BYTES_PER_MIB (1024 * 1024)
#define MAX_GPU_MIB (1LL << 40)
#define UUID_MAX_LENGTH 96
#define ADDRESS_SIZE 48

/* ---- NVIDIA ---- */

enum {
    FIELD_INDEX,
    FIELD_UUID,
    FIELD_ADDRESS,
    FIELD_MEMORY,
    FIELD_NAME,
    FIELD_COUNT
};

/* Such as "00000000:3B:00.0". */
static pci_address parse_address(char *text) {
    pci_address address = {0};
    uint32_t *parts[] = {&address.domain, &address.bus, &address.device, &address.function};
    const char ends[] = "::.";
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        *parts[i] = (uint32_t)strtoul(text, &text, 16);
        if (*text++ != ends[i]) {
            return (pci_address){0};
        }
    }
    address.is_known = true;
    return address;
}

static bool is_uuid(const char *text) {
    size_t start = strlen(GPU_UUID_PREFIX);
    return !strncmp(text, GPU_UUID_PREFIX, start) && text[start] &&
           strlen(text) <= UUID_MAX_LENGTH &&
           !text[start + strspn(text + start, "0123456789abcdefABCDEF-")];
}

/* The name comes last, since it may hold commas. What a GPU cannot tell is "[N/A]". */
static bool parse_nvidia_gpu(char *line, device *gpu) {
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (!line) {
            return false;
        }
        line += strspn(line, " ");
        fields[i] = strsep(&line, i == FIELD_NAME ? "\r" : ",");
    }
    int64_t memory_mib = strtoll(fields[FIELD_MEMORY], NULL, 10);
    *gpu = (device){
        .kind = HYDRA__V1__DEVICE__KIND__GPU,
        .vendor = VENDOR_NVIDIA,
        .index = (int)strtol(fields[FIELD_INDEX], NULL, 10),
        .address = parse_address(fields[FIELD_ADDRESS]),
        .memory_bytes = memory_mib > 0 && memory_mib < MAX_GPU_MIB ? memory_mib * BYTES_PER_MIB : 0,
    };
    snprintf(gpu->id, sizeof gpu->id, "%s", fields[FIELD_UUID]);
    memcpy(gpu->selector, gpu->id, sizeof gpu->selector);
    escape_text(fields[FIELD_NAME], gpu->name, sizeof gpu->name);
    return is_uuid(fields[FIELD_UUID]);
}

device_list parse_nvidia_gpus(const char *text) {
    device_list gpus = {0};
    char *copy = copy_text(text);
    for (char *rest = copy; rest && gpus.count < OPENCL_MAX_DEVICES;) {
        device gpu;
        if (parse_nvidia_gpu(strsep(&rest, "\n"), &gpu)) {
            device_list_add(&gpus, &gpu);
        }
    }
    free(copy);
    return gpus;
}

/* ---- AMD ---- */

/* ROCm passes over a GPU that it may not open, and does not count it. */
static bool is_usable_gpu(const char *root, const char *properties) {
    char *file = format_text("%s/dev/dri/renderD%" PRIu64, root,
                             kernel_field(properties, "drm_render_minor"));
    bool is_usable = kernel_field(properties, "simd_count") > 0 && access(file, R_OK | W_OK) == 0;
    free(file);
    return is_usable;
}

static device describe_amd_gpu(const char *directory, const char *properties) {
    uint32_t location = (uint32_t)kernel_field(properties, "location_id");
    char *first_bank = kernel_file_read(directory, "/mem_banks/0/properties");
    device gpu = {
        .kind = HYDRA__V1__DEVICE__KIND__GPU,
        .name = "AMD GPU",
        .vendor = VENDOR_AMD,
        .memory_bytes = (int64_t)kernel_field(first_bank, "size_in_bytes"),
        .address = {.is_known = true,
                    .domain = (uint32_t)kernel_field(properties, "domain"),
                    .bus = location >> 8 & 0xff,
                    .device = location >> 3 & 0x1f,
                    .function = location & 0x7},
    };
    free(first_bank);
    uint64_t unique = kernel_field(properties, "unique_id");
    if (unique != 0) {
        snprintf(gpu.id, sizeof gpu.id, GPU_UUID_PREFIX "%016" PRIx64, unique);
    }
    return gpu;
}

/* Older GPUs have no UUID, and the partitions of one GPU may share it. Those go by index. */
static void name_amd_gpus(device_list *gpus) {
    for (size_t i = 0; i < gpus->count; i++) {
        device *gpu = &gpus->items[i];
        size_t namesakes = 0;
        for (size_t j = 0; j < gpus->count; j++) {
            namesakes += !strcmp(gpus->items[j].id, gpu->id);
        }
        gpu->index = (int)i;
        if (gpu->id[0] && namesakes == 1) {
            memcpy(gpu->selector, gpu->id, sizeof gpu->selector);
        } else {
            snprintf(gpu->selector, sizeof gpu->selector, "%zu", i);
        }
    }
    for (device *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++) {
        if (strcmp(gpu->id, gpu->selector)) {
            char address[ADDRESS_SIZE];
            hy_pci_format(&gpu->address, address, sizeof address);
            snprintf(gpu->id, sizeof gpu->id, "gpu-%s", address);
        }
    }
}

device_list read_amd_gpus(const char *root) {
    device_list gpus = {0};
    bool exists = true;
    for (int number = 0; exists && gpus.count < OPENCL_MAX_DEVICES; number++) {
        char *directory = format_text("%s" AMD_TOPOLOGY "/%d", root, number);
        char *properties = kernel_file_read(directory, "/properties");
        if (properties && is_usable_gpu(root, properties)) {
            device gpu = describe_amd_gpu(directory, properties);
            device_list_add(&gpus, &gpu);
        }
        exists = access(directory, F_OK) == 0;
        free(properties);
        free(directory);
    }
    name_amd_gpus(&gpus);
    return gpus;
}

bool write_amd_gpus(char **arguments, hydra_status *verdict) {
    device_list gpus = read_amd_gpus(arguments[0]);
    bool ok = hy_write_all(STDOUT_FILENO, gpus.items, gpus.count * sizeof *gpus.items) ||
              hy_file_error(verdict, "write", "to the daemon");
    free(gpus.items);
    return ok;
}

/* ---- OpenCL ---- */

bool write_opencl_devices(char **arguments, hydra_status *verdict) {
    (void)arguments;
    /* Drivers print what they please. */
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    size_t count = 0;
    opencl_device *devices = hy_opencl_list(&count, verdict);
    if (!devices && verdict->code != HYDRA_NOT_FOUND) {
        return false;
    }
    /* Some drivers hang or crash in their exit handlers. */
    _exit(hy_write_all(output, devices, count * sizeof *devices) ? EXIT_SUCCESS : EXIT_FAILURE);
}
