/* Measuring the machine. */
#ifndef HYDRA_NODE_PROBES_H
#define HYDRA_NODE_PROBES_H

#include "hydra/v1/report.pb-c.h"

/*
 * A report, for hydra_message_free(). `root` goes before /proc and /etc, and is "" for the real
 * ones. The disk is the one that holds `state_directory`.
 */
Hydra__V1__Report *probe_machine(const char *root, const char *state_directory);

/* The CPUs that this process is allowed to run on. */
int probe_usable_cpus(void);

#endif
