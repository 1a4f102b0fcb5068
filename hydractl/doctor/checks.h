/* The doctor's checks. None of them changes anything. */
#ifndef HYDRACTL_DOCTOR_CHECKS_H
#define HYDRACTL_DOCTOR_CHECKS_H

#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/doctor/findings.h"

typedef struct examination {
    const invocation *invocation;
    int64_t timeout_ms; /* for each thing that may not answer */
    findings findings;
    bool needs_avahi;  /* a manager that announces itself was not reached */
    bool spares_avahi; /* the manager was reached, and does not announce itself */
} examination;

/* ---- machine.c ---- */

/* The node's program, the sandbox, OpenCL and the disk. It forks, so call it before any thread. */
void check_machine(examination *examination);
void check_avahi(examination *examination);

/* VERDICT_OK, or worse for a disk that is nearly full. */
verdict judge_space(int64_t available_bytes);

/* ---- access.c ---- */

/* The credential and the way to the manager, and then the cluster if those are good. */
void check_access(examination *examination);

/* ---- cluster.c ---- */

void check_cluster(examination *examination, hydra_channel *channel,
                   const Hydra__V1__ClusterStatus *cluster);

#endif
