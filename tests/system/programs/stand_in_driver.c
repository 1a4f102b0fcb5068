/*
 * An OpenCL driver for GPUs that do not exist, which the real libOpenCL loads. It can only list.
 *
 *   STAND_IN_NVIDIA, STAND_IN_AMD  the GPUs' UUIDs, with commas between. Each is also the name
 *   STAND_IN_FAULT                 "hang" or "crash"
 *
 * Like the real ones, it shows only the GPUs that its vendor's variable names.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_GPUS 16
#define AMD 0x1002
#define NVIDIA 0x10de
#define FIRST_AMD_BUS 0xc0

struct _cl_platform_id {
    const cl_icd_dispatch *dispatch;
};

struct _cl_device_id {
    const cl_icd_dispatch *dispatch;
    cl_uint vendor;
    int index;
    const char *uuid;
};

static struct _cl_platform_id platform;
static struct _cl_device_id gpus[MOST_GPUS];
static cl_uint gpu_count;

static cl_int answer(const void *value, size_t size, size_t room, void *place, size_t *used) {
    if (place && room < size) {
        return CL_INVALID_VALUE;
    }
    if (place) {
        memcpy(place, value, size);
    }
    if (used) {
        *used = size;
    }
    return CL_SUCCESS;
}

static cl_int get_platform_info(cl_platform_id id, cl_platform_info question, size_t room,
                                void *place, size_t *used) {
    (void)id;
    const char *text = question == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd"
                       : question == CL_PLATFORM_VERSION  ? "OpenCL 1.2 "
                                                          : "StandIn";
    return answer(text, strlen(text) + 1, room, place, used);
}

static cl_int get_devices(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *place,
                          cl_uint *count) {
    (void)id;
    cl_uint found = type & CL_DEVICE_TYPE_GPU ? gpu_count : 0;
    for (cl_uint i = 0; i < found && i < room; i++) {
        place[i] = &gpus[i];
    }
    if (count) {
        *count = found;
    }
    return found > 0 ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static void parse_uuid(const char *text, cl_uchar uuid[CL_UUID_SIZE_KHR]) {
    text += strlen("GPU");
    for (int i = 0; i < CL_UUID_SIZE_KHR; i++, text += 2) {
        text += *text == '-';
        uuid[i] = (cl_uchar)strtol((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
}

static cl_int get_device_info(cl_device_id gpu, cl_device_info question, size_t room, void *place,
                              size_t *used) {
    if (question == CL_DEVICE_NAME) {
        return answer(gpu->uuid, strlen(gpu->uuid) + 1, room, place, used);
    }
    if (question == CL_DEVICE_TYPE) {
        return answer(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), room, place,
                      used);
    }
    if (question == CL_DEVICE_VENDOR_ID) {
        return answer(&gpu->vendor, sizeof gpu->vendor, room, place, used);
    }
    if (question == CL_DEVICE_UUID_KHR && gpu->vendor == NVIDIA) {
        cl_uchar uuid[CL_UUID_SIZE_KHR];
        parse_uuid(gpu->uuid, uuid);
        return answer(uuid, sizeof uuid, room, place, used);
    }
    if (question == CL_DEVICE_TOPOLOGY_AMD && gpu->vendor == AMD) {
        cl_device_topology_amd topology = {.pcie = {.type = CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD,
                                                    .bus = (cl_char)(FIRST_AMD_BUS + gpu->index)}};
        return answer(&topology, sizeof topology, room, place, used);
    }
    return CL_INVALID_VALUE;
}

static void add_gpus(cl_uint vendor, const char *installed, const char *visible) {
    static char copies[2][1024];
    char *rest = copies[vendor == AMD];
    snprintf(rest, sizeof *copies, "%s", installed ? installed : "");
    for (int index = 0; rest && *rest && gpu_count < MOST_GPUS; index++) {
        const char *uuid = strsep(&rest, ",");
        if (!visible || strstr(visible, uuid) ||
            (!strstr(visible, "GPU-") && strchr(visible, '0' + index))) {
            gpus[gpu_count++] = (struct _cl_device_id){platform.dispatch, vendor, index, uuid};
        }
    }
}

static void misbehave(const char *fault) {
    puts("a driver may print what it likes");
    fflush(stdout);
    while (fault && !strcmp(fault, "hang")) {
        pause();
    }
    if (fault) {
        raise(SIGKILL);
    }
}

static cl_int get_platforms(cl_uint room, cl_platform_id *place, cl_uint *count) {
    static const cl_icd_dispatch dispatch = {.clGetPlatformInfo = get_platform_info,
                                             .clGetDeviceIDs = get_devices,
                                             .clGetDeviceInfo = get_device_info};
    if (!platform.dispatch) {
        platform.dispatch = &dispatch;
        misbehave(getenv("STAND_IN_FAULT"));
        add_gpus(NVIDIA, getenv("STAND_IN_NVIDIA"), getenv("CUDA_VISIBLE_DEVICES"));
        add_gpus(AMD, getenv("STAND_IN_AMD"), getenv("ROCR_VISIBLE_DEVICES"));
    }
    if (room > 0) {
        *place = &platform;
    }
    if (count) {
        *count = 1;
    }
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clGetPlatformInfo")) {
        return get_platform_info;
    }
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : get_platforms;
}
