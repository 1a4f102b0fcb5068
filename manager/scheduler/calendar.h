/* One node's future: what reservations and running tasks will hold of it, and when. */
#ifndef HYDRA_MANAGER_SCHEDULER_CALENDAR_H
#define HYDRA_MANAGER_SCHEDULER_CALENDAR_H

#include <stddef.h>

#include "manager/scheduler/resources.h"

#define FOREVER INT64_MAX

/* From its start until just before its end. */
typedef struct period {
    int64_t start_ms;
    int64_t end_ms;
} period;

typedef struct booking {
    period period;
    int64_t cpus;
    int64_t memory_bytes;
} booking;

/* Start with all zeros. */
typedef struct calendar {
    booking *bookings;
    size_t count;
} calendar;

bool periods_overlap(period first, period second);

void calendar_add(calendar *calendar, booking booking);
void calendar_free(calendar *calendar);

/* The most CPUs, and the most memory, that are booked at any moment of the period. */
resources calendar_peak(const calendar *calendar, period period);

#endif
