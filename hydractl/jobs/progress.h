/* A job's progress bar, and the estimate of the time that it has left. */
#ifndef HYDRACTL_JOBS_PROGRESS_H
#define HYDRACTL_JOBS_PROGRESS_H

#include "hydra/v1/computation.pb-c.h"
#include "hydractl/jobs/console.h"

/* Since when a job has been seen at work. Start with it zeroed. */
typedef struct pace {
    bool is_set;
    int64_t start_ms;
    int64_t start_count;
} pace;

/* Takes in the job as it is at `now_ms`. Returns the milliseconds left, or -1 if nobody can say. */
int64_t progress_estimate(pace *pace, const Hydra__V1__Job *job, int64_t now_ms);

typedef struct bar_style {
    size_t columns;
    bool has_colour;
} bar_style;

/* Returns false unless standard error is a terminal on which a bar may be drawn now. */
bool progress_find_style(bar_style *style);

void progress_format(const Hydra__V1__Job *job, int64_t left_ms, bar_style style,
                     char bar[CONSOLE_BAR_SIZE]);

#endif
