/* Reading the machine's sensors without ever holding up the loop. */
#ifndef HYDRA_NODE_MONITOR_SENSORS_H
#define HYDRA_NODE_MONITOR_SENSORS_H

#include <event2/event.h>

#include "node/probes/probes.h"

typedef enum sensor_kind {
    TEMPERATURE_SENSORS,
    FAN_SENSORS,
    POWER_METERS,
    RAPL_COUNTERS,
    BATTERIES,
    SENSOR_KIND_COUNT,
} sensor_kind;

typedef struct sensors sensors;

typedef struct sensors_options {
    const char *root;    /* borrowed */
    int64_t patience_ms; /* how long a refresh waits */
    int64_t stale_ms;    /* how long a sensor that does not answer keeps its last reading */
} sensors_options;

sensors *sensors_create(struct event_base *base, const sensors_options *options);

/* Runs the callbacks that are waiting. Accepts NULL. */
void sensors_destroy(sensors *sensors);

/* Reads them all again. `done` runs once, and never before this returns. */
void sensors_refresh(sensors *sensors, void (*done)(void *context), void *context);

sensor_reading sensors_latest(const sensors *sensors, sensor_kind kind);

#endif
