/* Listing OpenCL's devices. */
#include "cluster/opencl.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/secret.h"

#define LIBRARY "libOpenCL.so.1"
#define MAX_PLATFORMS 32
#define QUERIED_TEXT_SIZE 1024
#define PLACE_SIZE 64
#define FNV_OFFSET_BASIS 2166136261U
#define FNV_PRIME 16777619U

typedef struct library {
    __typeof__(clGetPlatformIDs) *get_platforms;
    __typeof__(clGetPlatformInfo) *get_platform_info;
    __typeof__(clGetDeviceIDs) *get_devices;
    __typeof__(clGetDeviceInfo) *get_device_info;
} library;

typedef struct listing {
    library opencl;
    opencl_device *devices;
    size_t count;
} listing;

/* It is never unloaded, since the devices' handles point into it. */
static bool load(library *opencl, hydra_status *status) {
    void *loaded = dlopen(LIBRARY, RTLD_NOW);
    if (!loaded) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "cannot load OpenCL: %s", dlerror());
        return false;
    }
    opencl->get_platforms = dlsym(loaded, "clGetPlatformIDs");
    opencl->get_platform_info = dlsym(loaded, "clGetPlatformInfo");
    opencl->get_devices = dlsym(loaded, "clGetDeviceIDs");
    opencl->get_device_info = dlsym(loaded, "clGetDeviceInfo");
    if (!opencl->get_platforms || !opencl->get_platform_info || !opencl->get_devices ||
        !opencl->get_device_info) {
        hydra_status_set(status, HYDRA_FAILED_PRECONDITION, LIBRARY " lacks OpenCL's functions");
        return false;
    }
    return true;
}

/* ---- One device ---- */

static bool ask(const library *opencl, const opencl_device *device, cl_device_info question,
                void *answer, size_t answer_size) {
    return opencl->get_device_info(device->handle, question, answer_size, answer, NULL) ==
           CL_SUCCESS;
}

static Hydra__V1__Device__Kind find_kind(const library *opencl, const opencl_device *device) {
    cl_device_type type = 0;
    ask(opencl, device, CL_DEVICE_TYPE, &type, sizeof type);
    if (type & CL_DEVICE_TYPE_CPU) {
        return HYDRA__V1__DEVICE__KIND__CPU;
    }
    return type & CL_DEVICE_TYPE_GPU ? HYDRA__V1__DEVICE__KIND__GPU
                                     : HYDRA__V1__DEVICE__KIND__ACCELERATOR;
}

static pci_address find_address(const library *opencl, const opencl_device *device) {
    cl_device_pci_bus_info_khr standard;
    if (ask(opencl, device, CL_DEVICE_PCI_BUS_INFO_KHR, &standard, sizeof standard)) {
        return (pci_address){true, standard.pci_domain, standard.pci_bus, standard.pci_device,
                             standard.pci_function};
    }
    cl_device_topology_amd amd;
    if (device->vendor == VENDOR_AMD &&
        ask(opencl, device, CL_DEVICE_TOPOLOGY_AMD, &amd, sizeof amd) &&
        amd.pcie.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD) {
        return (pci_address){true, PCI_ANY_DOMAIN, (uint8_t)amd.pcie.bus, (uint8_t)amd.pcie.device,
                             (uint8_t)amd.pcie.function};
    }
    return (pci_address){0};
}

static void find_uuid(const library *opencl, opencl_device *device) {
    uint8_t uuid[CL_UUID_SIZE_KHR];
    if (device->vendor == VENDOR_NVIDIA &&
        ask(opencl, device, CL_DEVICE_UUID_KHR, uuid, sizeof uuid)) {
        char hex[HEX_SIZE(CL_UUID_SIZE_KHR)];
        hy_hex(uuid, sizeof uuid, hex);
        snprintf(device->uuid, sizeof device->uuid, "GPU-%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8,
                 hex + 12, hex + 16, hex + 20);
    }
}

static void describe(const library *opencl, opencl_device *device) {
    char name[QUERIED_TEXT_SIZE] = "";
    cl_ulong memory_bytes = 0;
    ask(opencl, device, CL_DEVICE_NAME, name, sizeof name - 1);
    ask(opencl, device, CL_DEVICE_GLOBAL_MEM_SIZE, &memory_bytes, sizeof memory_bytes);
    ask(opencl, device, CL_DEVICE_VENDOR_ID, &device->vendor, sizeof device->vendor);
    memcpy(device->name, name, sizeof device->name - 1);
    device->memory_bytes = (int64_t)memory_bytes;
    device->kind = find_kind(opencl, device);
    if (device->kind != HYDRA__V1__DEVICE__KIND__CPU) {
        device->address = find_address(opencl, device);
        find_uuid(opencl, device);
    }
}

/* ---- Locators ---- */

void hy_pci_format(const pci_address *address, char *text, size_t text_size) {
    char domain[sizeof "ffffffff:"] = "";
    if (address->domain != PCI_ANY_DOMAIN) {
        snprintf(domain, sizeof domain, "%04x:", address->domain);
    }
    snprintf(text, text_size, "%s%02x:%02x.%x", domain, address->bus, address->device,
             address->function);
}

static uint32_t add_to_hash(uint32_t hash, const char *text) {
    for (; *text; text++) {
        hash = (hash ^ (uint8_t)*text) * FNV_PRIME;
    }
    return hash;
}

/*
 * A hash of the platform's name and the device's, and then where it is. Only a device with no UUID
 * or address, which no variable hides, is counted off among its namesakes.
 */
static void locate(const listing *listing, const char *platform, opencl_device *device) {
    char prefix[sizeof "ffffffff-"];
    snprintf(prefix, sizeof prefix, "%08x-",
             add_to_hash(add_to_hash(FNV_OFFSET_BASIS, platform), device->name));
    char place[PLACE_SIZE];
    if (device->uuid[0]) {
        snprintf(place, sizeof place, "%.*s", PLACE_SIZE - 1, device->uuid);
    } else if (device->address.is_known) {
        hy_pci_format(&device->address, place, sizeof place);
    } else {
        size_t namesakes = 0;
        for (size_t i = 0; i < listing->count; i++) {
            namesakes += !strncmp(listing->devices[i].locator, prefix, strlen(prefix));
        }
        snprintf(place, sizeof place, "%zu", namesakes);
    }
    snprintf(device->locator, sizeof device->locator, "%s%s", prefix, place);
}

/* ---- All of them ---- */

static void list_platform(listing *listing, cl_platform_id platform) {
    const library *opencl = &listing->opencl;
    char name[QUERIED_TEXT_SIZE] = "";
    opencl->get_platform_info(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    cl_device_id handles[OPENCL_MAX_DEVICES];
    cl_uint count = 0;
    if (opencl->get_devices(platform, CL_DEVICE_TYPE_ALL, OPENCL_MAX_DEVICES, handles, &count) !=
        CL_SUCCESS) {
        return;
    }
    for (size_t i = 0; i < count && i < OPENCL_MAX_DEVICES; i++) {
        opencl_device device = {.handle = handles[i]};
        cl_bool is_available = CL_TRUE;
        ask(opencl, &device, CL_DEVICE_AVAILABLE, &is_available, sizeof is_available);
        if (is_available && listing->count < OPENCL_MAX_DEVICES) {
            describe(opencl, &device);
            locate(listing, name, &device);
            listing->devices[listing->count++] = device;
        }
    }
}

opencl_device *hy_opencl_list(size_t *count, hydra_status *status) {
    listing listing = {0};
    if (!load(&listing.opencl, status)) {
        return NULL;
    }
    listing.devices = calloc(OPENCL_MAX_DEVICES, sizeof *listing.devices);
    if (!listing.devices) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (listing.opencl.get_platforms(MAX_PLATFORMS, platforms, &platform_count) == CL_SUCCESS) {
        for (size_t i = 0; i < platform_count && i < MAX_PLATFORMS; i++) {
            list_platform(&listing, platforms[i]);
        }
    }
    *count = listing.count;
    return listing.devices;
}
