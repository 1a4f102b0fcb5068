/* What a task takes of a node, and what a node has left. */
#ifndef HYDRA_MANAGER_SCHEDULER_RESOURCES_H
#define HYDRA_MANAGER_SCHEDULER_RESOURCES_H

#include <stdbool.h>
#include <stdint.h>

#include "cluster/program/report.h"

/* One bit for each of a node's devices. */
typedef uint64_t device_set;

typedef struct resources {
    int64_t cpus;
    int64_t memory_bytes;
    int64_t disk_bytes;
    device_set devices;
} resources;

typedef enum device_filter {
    ANY_GPU,
    OPENCL_GPU,
    OPENCL_CPU,
    OPENCL_ANY,
    DEVICE_FILTER_COUNT,
} device_filter;

typedef struct demand {
    int64_t cpus;
    int64_t memory_bytes;
    int64_t disk_bytes;
    int device_count;
    device_filter device_filter;
} demand;

/* Zeroed, the node takes no task. A node that came back smaller has less than nothing free. */
typedef struct capacity {
    resources total;
    resources free;
    device_set matching[DEVICE_FILTER_COUNT];
    bool is_reserved; /* in part or later, or it will go, so each lane narrows it for itself */
} capacity;

/* Tasks that all start at once. Zeroed, they start one by one. */
typedef struct gang_shape {
    int rank_count;
    int most_per_node; /* from 1 to `rank_count` */
    bool is_on_one_node;
} gang_shape;

typedef enum shortage {
    NO_SHORTAGE,
    SHORT_OF_DEVICES,
    SHORT_OF_MEMORY,
    SHORT_OF_DISK,
    SHORT_OF_CPUS,
} shortage;

/* The first thing that `available`, which is a part of the node's capacity, has too little of. */
shortage find_shortage(const demand *demand, const capacity *node, const resources *available);

/* How many of the available devices the task could use. */
int count_devices(const demand *demand, const capacity *node, const resources *available);

/* As many of those as it needs, or all if they are too few. GPUs go first. */
device_set pick_devices(const demand *demand, const capacity *node, const resources *available);

/*
 * Takes from `available` what a task that does not fit yet should keep others from. It gathers
 * devices, then memory and disk, then CPUs, so no CPU idles while a GPU is awaited.
 */
void hold_back(const demand *demand, const capacity *node, resources *available);

/* For how many of a gang's ranks `available` has room. */
int count_seats(const demand *demand, const gang_shape *shape, const capacity *node,
                const resources *available);

/* What so many tasks take together. */
demand demand_times(const demand *demand, int count);

#endif
