/* The three places that know of devices. Each is asked by a child process, in case it hangs. */
#ifndef HYDRA_NODE_DEVICES_SOURCES_H
#define HYDRA_NODE_DEVICES_SOURCES_H

#include "node/devices/list.h"
#include "node/helper.h"

#define NVIDIA_SMI "nvidia-smi"
#define NVIDIA_SMI_QUERY "--query-gpu=index,uuid,pci.bus_id,memory.total,name"
#define NVIDIA_SMI_FORMAT "--format=csv,noheader,nounits"

/* Where the kernel lists what ROCm can use. */
#define AMD_TOPOLOGY "/sys/class/kfd/kfd/topology/nodes"

/* Reads nvidia-smi's answer to that query. It passes over lines of any other form. */
device_list parse_nvidia_gpus(const char *text);

/* In ROCm's order. `root` goes before /sys and /dev. */
device_list read_amd_gpus(const char *root);

/* Writes an array of `device`. It takes the root. */
helper_task write_amd_gpus;

/* Writes an array of `opencl_device`, which is empty where there is no libOpenCL. */
helper_task write_opencl_devices;

#endif
