/*
 * The OpenCL devices that the cluster has given to this task, which asked with --device or --gpus.
 *
 * Do not choose a device by its place in OpenCL's lists: the variables that hide other tasks' GPUs
 * renumber those, and do not hide every kind of device. Any thread may call these.
 */
#ifndef HYDRA_DEVICE_H
#define HYDRA_DEVICE_H

#include <hydra/status.h>

HYDRA_BEGIN_DECLARATIONS

/* A pointer to this is a cl_device_id, so only programs that use one need OpenCL's headers. */
struct _cl_device_id;

/* How many of this task's devices have OpenCL. It is 0 outside a task, and loads nothing. */
HYDRA_API size_t hydra_opencl_device_count(void);

/*
 * The task's OpenCL device number `index`, from 0. It is valid until the process ends, and needs no
 * release. The first call loads libOpenCL and its drivers, and takes as long as they do.
 *
 * Returns NULL with HYDRA_NOT_FOUND if the task has no such device, and with HYDRA_UNAVAILABLE if
 * OpenCL does not show it to this process.
 */
HYDRA_API struct _cl_device_id *hydra_opencl_device(size_t index,
                                                    hydra_status *status) HYDRA_MUST_USE;

HYDRA_END_DECLARATIONS

#endif
