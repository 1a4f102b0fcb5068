/* Prints "device PLACE NAME" for each of its task's devices. PLACE counts within a platform. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <hydra/device.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_DEVICES 16

static void show(cl_device_id device) {
    char name[256] = "";
    cl_platform_id platform;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS) {
        return;
    }
    cl_device_id all[MOST_DEVICES] = {0};
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, all, NULL);
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    for (int place = 0; place < MOST_DEVICES; place++) {
        if (all[place] == device) {
            printf("device %d %s\n", place, name);
        }
    }
}

int main(void) {
    hydra_status status;
    size_t count = 0;
    for (cl_device_id device; (device = hydra_opencl_device(count, &status)); count++) {
        show(device);
    }
    fprintf(stderr, "%s\n", status.message);
    return count > 0 && count == hydra_opencl_device_count() ? EXIT_SUCCESS : EXIT_FAILURE;
}
