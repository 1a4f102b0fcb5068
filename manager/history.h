/* A node's recent reports and its means over a day, in a bounded amount of memory. */
#ifndef HYDRA_MANAGER_HISTORY_H
#define HYDRA_MANAGER_HISTORY_H

#include "hydra/v1/monitoring.pb-c.h"
#include "manager/gauges.h"

#define HISTORY_REPORTS 90
#define HISTORY_PERIODS 144
#define HISTORY_PERIOD_MS (10LL * 60 * 1000)

typedef struct sample {
    int64_t time_ms;
    float values[CHARTED_GAUGE_COUNT];
} sample;

/* It grows to its limit, and then the newest sample replaces the oldest. */
typedef struct sample_ring {
    sample *samples;
    size_t count;
    size_t oldest;
} sample_ring;

/* Start with all zeros. */
typedef struct history {
    sample_ring reports;
    sample_ring means;
    int32_t counts[CHARTED_GAUGE_COUNT]; /* of the values behind the newest means */
} history;

void history_add(history *history, int64_t time_ms, const gauges *gauges);
void history_free(history *history);

/* For hydra_message_free(). */
Hydra__V1__History *history_describe(const history *history, bool whole_day, int64_t now_ms);

#endif
