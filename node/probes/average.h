/* The mean of the readings that make sense. */
#ifndef HYDRA_NODE_PROBES_AVERAGE_H
#define HYDRA_NODE_PROBES_AVERAGE_H

#include <math.h>

/* Start with all zeros. */
typedef struct average {
    double sum;
    int count;
} average;

/* Leaves out a value that is NAN, or not from `least` to `most`. */
static inline void average_add(average *average, double value, double least, double most) {
    if (value >= least && value <= most) {
        average->sum += value;
        average->count++;
    }
}

static inline double average_of(average average) {
    return average.count > 0 ? average.sum / average.count : NAN;
}

#endif
