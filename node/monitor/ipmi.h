/* Asking a server's management controller for its sensors, through ipmitool in a helper. */
#ifndef HYDRA_NODE_MONITOR_IPMI_H
#define HYDRA_NODE_MONITOR_IPMI_H

#include "node/helper.h"
#include "node/probes/probes.h"

typedef struct ipmi ipmi;

/* Asks now and once a minute. Returns NULL if the node may not open an IPMI device. */
ipmi *ipmi_start(node *node, const char *root);

/* Both accept NULL. */
void ipmi_destroy(ipmi *ipmi);
ipmi_reading ipmi_latest(const ipmi *ipmi);

helper_task run_ipmitool;

#endif
