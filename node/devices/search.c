/* Asking all the sources of devices at once. One that fails costs only its own part of the list. */

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "node/devices/devices.h"
#include "node/devices/sources.h"
#include "node/inquiry.h"
#include "node/probes/kernel_files.h"
#include "node/programs.h"

#define SELF "/proc/self/exe"
#define SOURCE_COUNT 3

struct device_search {
    node *node;
    inquiry *inquiries[SOURCE_COUNT];
    size_t started_count;
    size_t answered_count;
    device_findings findings;
    device_search_callback *done;
    void *context;
};

static void forget_findings(device_search *search) {
    free(search->findings.nvidia.items);
    free(search->findings.amd.items);
    free((void *)search->findings.opencl);
    search->findings = (device_findings){0};
}

static void count_answer(device_search *search, const char *source, const char *failure) {
    if (failure) {
        log_warning("going on without the devices of %s, which %s", source, failure);
    }
    if (++search->answered_count == search->started_count) {
        device_list found = device_list_merge(&search->findings);
        forget_findings(search);
        search->done(&found, search->context);
        free(found.items);
    }
}

static void on_nvidia(ProtobufCBinaryData output, const char *failure, void *context) {
    device_search *search = context;
    search->findings.nvidia = parse_nvidia_gpus((const char *)output.data);
    count_answer(search, NVIDIA_SMI, failure);
}

static void on_amd(ProtobufCBinaryData output, const char *failure, void *context) {
    device_search *search = context;
    search->findings.amd.items = (device *)copy_bytes(output.data, output.len);
    search->findings.amd.count = output.len / sizeof(device);
    count_answer(search, "AMD's driver", failure);
}

static void on_opencl(ProtobufCBinaryData output, const char *failure, void *context) {
    device_search *search = context;
    search->findings.opencl = (opencl_device *)copy_bytes(output.data, output.len);
    search->findings.opencl_count = output.len / sizeof(opencl_device);
    count_answer(search, "OpenCL", failure);
}

static void ask(device_search *search, const char *const *arguments, inquiry_callback *answered) {
    const node *node = search->node;
    inquiry_order order = {
        .arguments = arguments,
        .timeout_ms = node->options->device_timeout_ms,
        .timeout_hint = " (the device-timeout setting)",
        .done = answered,
        .context = search,
    };
    search->inquiries[search->started_count++] = inquiry_start(node->loop.base, &order);
}

device_search *device_search_start(node *node, device_search_callback *done, void *context) {
    device_search *search = allocate(1, sizeof *search);
    *search = (device_search){.node = node, .done = done, .context = context};
    char *nvidia_smi = program_on_path(NVIDIA_SMI);
    if (nvidia_smi) {
        ask(search, (const char *[]){nvidia_smi, NVIDIA_SMI_QUERY, NVIDIA_SMI_FORMAT, NULL},
            on_nvidia);
    }
    free(nvidia_smi);
    const char *root = settings_sensor_root(node->options);
    if (file_exists(root, AMD_TOPOLOGY)) {
        ask(search, (const char *[]){SELF, HELPER_FLAG, AMD_HELPER, root, NULL}, on_amd);
    }
    ask(search, (const char *[]){SELF, HELPER_FLAG, OPENCL_HELPER, NULL}, on_opencl);
    return search;
}

void device_search_destroy(device_search *search) {
    if (!search) {
        return;
    }
    for (size_t i = 0; i < search->started_count; i++) {
        inquiry_destroy(search->inquiries[i]);
    }
    forget_findings(search);
    free(search);
}
