/* The files in /dev through which a process uses one device. */
#ifndef HYDRA_NODE_SANDBOX_DEVICE_FILES_H
#define HYDRA_NODE_SANDBOX_DEVICE_FILES_H

#include "cluster/archive/tree.h"
#include "node/devices/list.h"

/* Adds those that the list lacks, whether or not they exist. `root` goes before /proc and /sys. */
void device_files_add(file_names *files, const device *device, const char *root);

#endif
