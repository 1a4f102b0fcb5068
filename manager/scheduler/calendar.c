/* One node's future. */
#include "manager/scheduler/calendar.h"

#include "cluster/program/memory.h"

static bool period_holds(period period, int64_t time_ms) {
    return period.start_ms <= time_ms && time_ms < period.end_ms;
}

bool periods_overlap(period first, period second) {
    return first.start_ms < second.end_ms && second.start_ms < first.end_ms;
}

void calendar_add(calendar *calendar, booking booking) {
    calendar->bookings = grow(calendar->bookings, calendar->count, sizeof booking);
    calendar->bookings[calendar->count++] = booking;
}

void calendar_free(calendar *calendar) {
    free(calendar->bookings);
    *calendar = (struct calendar){0};
}

static void raise_peak(const calendar *calendar, int64_t time_ms, resources *peak) {
    resources sum = {0};
    for (size_t i = 0; i < calendar->count; i++) {
        if (period_holds(calendar->bookings[i].period, time_ms)) {
            sum.cpus += calendar->bookings[i].cpus;
            sum.memory_bytes += calendar->bookings[i].memory_bytes;
        }
    }
    peak->cpus = sum.cpus > peak->cpus ? sum.cpus : peak->cpus;
    peak->memory_bytes =
        sum.memory_bytes > peak->memory_bytes ? sum.memory_bytes : peak->memory_bytes;
}

/* The sum only rises where a booking starts. */
resources calendar_peak(const calendar *calendar, period period) {
    resources peak = {0};
    raise_peak(calendar, period.start_ms, &peak);
    for (size_t i = 0; i < calendar->count; i++) {
        int64_t start_ms = calendar->bookings[i].period.start_ms;
        if (start_ms > period.start_ms && start_ms < period.end_ms) {
            raise_peak(calendar, start_ms, &peak);
        }
    }
    return peak;
}
