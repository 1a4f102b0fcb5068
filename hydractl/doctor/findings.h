/* What "hydractl doctor" finds. */
#ifndef HYDRACTL_DOCTOR_FINDINGS_H
#define HYDRACTL_DOCTOR_FINDINGS_H

#include "hydractl/command.h"

typedef enum verdict {
    VERDICT_OK,
    VERDICT_SKIPPED,
    VERDICT_WARNING, /* something is lost, but work goes on */
    VERDICT_FAULT,
} verdict;

/* Start with all zeros. */
typedef struct findings {
    struct finding *items;
    size_t count;
} findings;

/* It borrows `check` and `fix`. A warning or a fault has a fix; others may have "". */
void findings_add(findings *findings, const char *check, verdict verdict, const char *fix,
                  const char *format, ...) HYDRA_PRINTF(5, 6);

/* Prints and frees them. The result is EXIT_FAILED if any is a fault. */
exit_status findings_show(findings *findings, bool as_json);

#endif
