/* Listing OpenCL's devices. libOpenCL is loaded on the first call, and never linked. */
#ifndef HYDRA_CLUSTER_OPENCL_H
#define HYDRA_CLUSTER_OPENCL_H

#include <hydra/status.h>

#include "hydra/v1/report.pb-c.h"

/* The locators of a task's devices, with commas between. */
#define OPENCL_DEVICES_VARIABLE "HYDRA_OPENCL_DEVICES"

#define OPENCL_MAX_DEVICES 256
#define DEVICE_TEXT_SIZE 128

/* PCI's numbers, which OpenCL uses too. */
#define VENDOR_AMD 0x1002
#define VENDOR_NVIDIA 0x10de

/* Some drivers leave the domain out. */
#define PCI_ANY_DOMAIN UINT32_MAX

typedef struct pci_address {
    bool is_known;
    uint32_t domain;
    uint32_t bus;
    uint32_t device;
    uint32_t function;
} pci_address;

typedef struct opencl_device {
    struct _cl_device_id *handle;
    Hydra__V1__Device__Kind kind;
    uint32_t vendor;
    char name[DEVICE_TEXT_SIZE];
    int64_t memory_bytes; /* 0 if unknown */
    pci_address address;
    char uuid[DEVICE_TEXT_SIZE]; /* an NVIDIA GPU's, as nvidia-smi writes it; or empty */
    /* Finds it again in a process from which other GPUs are hidden. It has no comma or space. */
    char locator[DEVICE_TEXT_SIZE];
} opencl_device;

/*
 * The available devices of all platforms, for free(); there may be none. It returns NULL with
 * HYDRA_NOT_FOUND if libOpenCL is absent. A driver may hang or crash in it.
 */
opencl_device *hy_opencl_list(size_t *count, hydra_status *status);

/* Such as "0000:3b:00.0", or "3b:00.0" for any domain. */
void hy_pci_format(const pci_address *address, char *text, size_t text_size);

#endif
