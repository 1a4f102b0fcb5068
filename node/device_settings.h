/* Parsers for the settings about devices and memory limits. Each says what its value needs. */
#ifndef HYDRA_NODE_DEVICE_SETTINGS_H
#define HYDRA_NODE_DEVICE_SETTINGS_H

#include <hydra/status.h>

bool parse_devices(const char *value, void *member, hydra_status *status);
bool parse_gpu_share(const char *value, void *member, hydra_status *status);
bool parse_device_timeout(const char *value, void *member, hydra_status *status);
bool parse_memory_limits(const char *value, void *member, hydra_status *status);

#endif
