/* Finding a task's OpenCL devices by the locators that its node put in its environment. */
#include <hydra/device.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/opencl.h"

typedef struct locator {
    const char *text;
    size_t length; /* 0 past the last */
} locator;

static locator locator_at(size_t index) {
    const char *text = getenv(OPENCL_DEVICES_VARIABLE);
    for (; text && index > 0; index--) {
        text = strchr(text, ',');
        text = text ? text + 1 : NULL;
    }
    return text ? (locator){text, strcspn(text, ",")} : (locator){"", 0};
}

static bool is_same(locator one, locator other) {
    return one.length == other.length && !memcmp(one.text, other.text, one.length);
}

size_t hydra_opencl_device_count(void) {
    size_t count = 0;
    while (locator_at(count).length > 0) {
        count++;
    }
    return count;
}

/* Two GPUs share a locator if their driver leaves out their PCI domains. They are taken in turn. */
static struct _cl_device_id *choose(const opencl_device *devices, size_t count, size_t index) {
    locator wanted = locator_at(index);
    size_t taken = 0;
    for (size_t i = 0; i < index; i++) {
        taken += is_same(locator_at(i), wanted);
    }
    for (size_t i = 0; i < count; i++) {
        locator found = {devices[i].locator, strlen(devices[i].locator)};
        if (is_same(found, wanted) && taken-- == 0) {
            return devices[i].handle;
        }
    }
    return NULL;
}

static bool check_index(size_t index, hydra_status *status) {
    size_t count = hydra_opencl_device_count();
    if (count == 0) {
        return hydra_status_set(status, HYDRA_NOT_FOUND,
                                "this process was given no OpenCL device: run it as a task that "
                                "asks for one, as with --device any");
    }
    return index < count ||
           hydra_status_set(status, HYDRA_NOT_FOUND,
                            "this task has no OpenCL device %zu: they count from 0, and it has %zu",
                            index, count);
}

struct _cl_device_id *hydra_opencl_device(size_t index, hydra_status *status) {
    if (!check_index(index, status)) {
        return NULL;
    }
    size_t count = 0;
    hydra_status cause = {.message = "OpenCL does not list it (has the task changed a variable "
                                     "that chooses drivers or hides devices?)"};
    opencl_device *devices = hy_opencl_list(&count, &cause);
    struct _cl_device_id *handle = devices ? choose(devices, count, index) : NULL;
    free(devices);
    if (!handle) {
        hydra_status_set(status, HYDRA_UNAVAILABLE, "cannot open this task's device: %s",
                         cause.message);
    }
    return handle;
}
