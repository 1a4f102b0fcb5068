/* The rules for a node's Report, which the node keeps to and the manager checks. */
#ifndef HYDRA_PROGRAM_REPORT_H
#define HYDRA_PROGRAM_REPORT_H

#include <hydra/status.h>

#include "hydra/v1/report.pb-c.h"

#define REPORT_MAX_BYTES (48 * 1024)
#define REPORT_MAX_LABELS 64
#define REPORT_MAX_DEVICES 64
#define REPORT_MAX_EMULATORS 16
#define LABEL_MAX_BYTES 63

/* For any size, rate or load. */
#define REPORT_MAX_AMOUNT 1e18
#define REPORT_MAX_WATTS 1e6
#define MIN_HORSEPOWER 0.01
#define MAX_HORSEPOWER 1000

bool report_check_label(const char *label, hydra_status *status);

/* Accepts NULL, and refuses it. */
bool report_check(const Hydra__V1__Report *report, hydra_status *status);

int report_count_gpus(const Hydra__V1__Report *report);

#endif
