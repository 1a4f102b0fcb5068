/* Making one list of devices out of what the vendors' tools and OpenCL say. It does no I/O. */
#ifndef HYDRA_NODE_DEVICES_LIST_H
#define HYDRA_NODE_DEVICES_LIST_H

#include "cluster/opencl.h"

#define CUDA_VARIABLE "CUDA_VISIBLE_DEVICES"
#define ROCR_VARIABLE "ROCR_VISIBLE_DEVICES"
/* These two count within what ROCR_VARIABLE leaves: one for HIP, and one for AMD's OpenCL too. */
#define HIP_VARIABLE "HIP_VISIBLE_DEVICES"
#define ORDINAL_VARIABLE "GPU_DEVICE_ORDINAL"

#define GPU_UUID_PREFIX "GPU-"

typedef struct device {
    char id[DEVICE_TEXT_SIZE];
    Hydra__V1__Device__Kind kind;
    char name[DEVICE_TEXT_SIZE];
    int64_t memory_bytes; /* 0 if unknown */
    pci_address address;

    /* 0 unless a vendor's variable can name it, which it does by `selector`. */
    uint32_t vendor;
    char selector[DEVICE_TEXT_SIZE];
    int index; /* among that vendor's GPUs */

    char locator[DEVICE_TEXT_SIZE]; /* empty unless it has OpenCL */
} device;

/* Start with all zeros, and free `items`. */
typedef struct device_list {
    device *items;
    size_t count;
} device_list;

void device_list_add(device_list *list, const device *added);

typedef struct device_findings {
    device_list nvidia; /* all that there are, as is `amd` */
    device_list amd;
    const opencl_device *opencl;
    size_t opencl_count;
} device_findings;

/* Those that the variables in the environment leave visible, each once. */
device_list device_list_merge(const device_findings *findings);

/*
 * The node's `devices` setting is "all", "none", or words with commas between: a kind, or the start
 * of an id.
 */
bool device_choice_check(const char *choice, hydra_status *status);
bool device_is_chosen(const device *device, const char *choice);

#endif
