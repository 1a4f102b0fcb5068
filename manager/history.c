/* A node's history. */
#include "manager/history.h"

#include <math.h>
#include <string.h>

#include "cluster/program/memory.h"

/* Counts from the oldest. */
static sample *sample_at(const sample_ring *ring, size_t index) {
    return &ring->samples[(ring->oldest + index) % ring->count];
}

static sample *add_sample(sample_ring *ring, size_t limit, int64_t time_ms) {
    if (ring->count < limit) {
        ring->samples = must(reallocarray(ring->samples, ++ring->count, sizeof *ring->samples));
    } else {
        ring->oldest = (ring->oldest + 1) % limit;
    }
    sample *newest = sample_at(ring, ring->count - 1);
    newest->time_ms = time_ms;
    for (size_t i = 0; i < CHARTED_GAUGE_COUNT; i++) {
        newest->values[i] = NAN;
    }
    return newest;
}

static void add_to_means(history *history, const sample *report) {
    sample_ring *ring = &history->means;
    int64_t period_ms = report->time_ms - report->time_ms % HISTORY_PERIOD_MS;
    sample *means = ring->count > 0 ? sample_at(ring, ring->count - 1) : NULL;
    if (!means || means->time_ms != period_ms) {
        means = add_sample(ring, HISTORY_PERIODS, period_ms);
        memset(history->counts, 0, sizeof history->counts);
    }
    for (size_t i = 0; i < CHARTED_GAUGE_COUNT; i++) {
        if (!isnan(report->values[i])) {
            float mean = history->counts[i]++ > 0 ? means->values[i] : 0;
            means->values[i] = mean + (report->values[i] - mean) / (float)history->counts[i];
        }
    }
}

void history_add(history *history, int64_t time_ms, const gauges *gauges) {
    sample *report = add_sample(&history->reports, HISTORY_REPORTS, time_ms);
    for (size_t i = 0; i < CHARTED_GAUGE_COUNT; i++) {
        report->values[i] = (float)gauges->values[i];
    }
    add_to_means(history, report);
}

void history_free(history *history) {
    free(history->reports.samples);
    free(history->means.samples);
    *history = (struct history){0};
}

/* Free its two arrays. */
static Hydra__V1__Series describe_series(const sample_ring *ring, gauge gauge, int64_t after_ms) {
    Hydra__V1__Series series = HYDRA__V1__SERIES__INIT;
    series.name = gauge_names[gauge].name;
    series.description = gauge_names[gauge].description;
    series.times_ms = allocate(ring->count, sizeof *series.times_ms);
    series.values = allocate(ring->count, sizeof *series.values);
    for (size_t i = 0; i < ring->count; i++) {
        const sample *sample = sample_at(ring, i);
        if (sample->time_ms > after_ms && !isnan(sample->values[gauge])) {
            series.times_ms[series.n_times_ms++] = sample->time_ms;
            series.values[series.n_values++] = sample->values[gauge];
        }
    }
    return series;
}

Hydra__V1__History *history_describe(const history *history, bool whole_day, int64_t now_ms) {
    const sample_ring *ring = whole_day ? &history->means : &history->reports;
    int64_t after_ms = whole_day ? now_ms - HISTORY_PERIODS * HISTORY_PERIOD_MS : INT64_MIN;
    Hydra__V1__Series all[CHARTED_GAUGE_COUNT];
    Hydra__V1__Series *measured[CHARTED_GAUGE_COUNT];
    Hydra__V1__History message = HYDRA__V1__HISTORY__INIT;
    message.series = measured;
    for (gauge gauge = 0; gauge < CHARTED_GAUGE_COUNT; gauge++) {
        all[gauge] = describe_series(ring, gauge, after_ms);
        if (all[gauge].n_values > 0) {
            measured[message.n_series++] = &all[gauge];
        }
    }
    Hydra__V1__History *copy = copy_message(&message.base);
    for (gauge gauge = 0; gauge < CHARTED_GAUGE_COUNT; gauge++) {
        free(all[gauge].times_ms);
        free(all[gauge].values);
    }
    return copy;
}
