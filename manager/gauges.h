/* The numbers that describe a node at one moment, for its history and for /metrics. */
#ifndef HYDRA_MANAGER_GAUGES_H
#define HYDRA_MANAGER_GAUGES_H

typedef enum gauge {
    GAUGE_BUSY_CPUS,
    GAUGE_WITHDRAWN_CPUS,
    GAUGE_OWNER_LOAD,
    GAUGE_LOAD,
    GAUGE_BUSY_PERCENT,
    GAUGE_AVAILABLE_MEMORY,
    GAUGE_AVAILABLE_DISK,
    GAUGE_DISK_READ,
    GAUGE_DISK_WRITE,
    GAUGE_NETWORK_READ,
    GAUGE_NETWORK_WRITE,
    GAUGE_POWER,
    GAUGE_TEMPERATURE,
    GAUGE_FAN,
    GAUGE_BATTERY,

    /* The history leaves out the rest, which seldom change. */
    CHARTED_GAUGE_COUNT,
    GAUGE_UP = CHARTED_GAUGE_COUNT,
    GAUGE_CPUS,
    GAUGE_GPUS,
    GAUGE_SPEED,
    GAUGE_CACHE,
    GAUGE_FLOPS,
    GAUGE_HORSEPOWER,
    GAUGE_TOTAL_MEMORY,
    GAUGE_TOTAL_DISK,
    GAUGE_DISCHARGING,
    GAUGE_COUNT,
} gauge;

typedef struct gauge_name {
    char *name;
    char *description;
} gauge_name;

extern const gauge_name gauge_names[GAUGE_COUNT];

/* NAN for what is not known. Of a node that is down, only that is. */
typedef struct gauges {
    double values[GAUGE_COUNT];
} gauges;

struct node;
gauges gauges_read(const struct node *node);

#endif
