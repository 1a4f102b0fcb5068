/* Grading nodes against each other, and weighing their grades into a quality of service. */
#ifndef HYDRA_MANAGER_SCHEDULER_QOS_H
#define HYDRA_MANAGER_SCHEDULER_QOS_H

#include <hydra/status.h>

#include "hydra/v1/report.pb-c.h"
#include "hydra/v1/requirements.pb-c.h"

/* The arrays here are indexed by Weight.Parameter, so their first place is unused. */
#define FIRST_PARAMETER HYDRA__V1__WEIGHT__PARAMETER__FLOPS
#define PARAMETER_END (HYDRA__V1__WEIGHT__PARAMETER__FAN + 1)

/* NAN for what the node cannot measure. */
typedef struct readings {
    double values[PARAMETER_END];
} readings;

/* `report` may be NULL. */
readings readings_of(const Hydra__V1__Report *report);

/* The lowest and highest readings among the live nodes. */
typedef struct scale {
    readings lowest;
    readings highest;
} scale;

scale scale_empty(void);
void scale_include(scale *scale, const readings *readings);

/* From 10 for an A to 2 for an E, and 0 for what is not measured. */
typedef struct grades {
    uint8_t points[PARAMETER_END];
} grades;

/* A reading on the edge between two bands gets the better grade. */
grades grade(const scale *scale, const readings *readings);
const char *grade_letter(int points);

/* All zeros is first-free. */
typedef struct weights {
    uint8_t values[PARAMETER_END];
} weights;

bool policy_check(const Hydra__V1__Policy *policy, hydra_status *status);

/* A job's policy is laid over the cluster's. Either may be NULL. */
Hydra__V1__Policy__Profile profile_of(const Hydra__V1__Policy *cluster,
                                      const Hydra__V1__Policy *job);
weights weights_of(const Hydra__V1__Policy *cluster, const Hydra__V1__Policy *job);

/* The weighted mean over the parameters that have grades, or 0 if none counts. */
double qos_of(const grades *grades, const weights *weights);

#endif
