/* Each kind of sensor has its own errand, so one that is stuck costs one thread and one value. */
#include "node/monitor/sensors.h"

#include "cluster/program/clock.h"
#include "cluster/program/daemon.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "node/monitor/errand.h"

static const struct {
    const char *name;
    void (*probe)(const char *root, sensor_reading *reading);
} kinds[SENSOR_KIND_COUNT] = {
    [TEMPERATURE_SENSORS] = {"temperature sensor", probe_temperature},
    [FAN_SENSORS] = {"fan sensor", probe_fans},
    [POWER_METERS] = {"power meter", probe_power_meters},
    [RAPL_COUNTERS] = {"RAPL counter", probe_rapl},
    [BATTERIES] = {"battery", probe_battery},
};

typedef struct question {
    sensor_kind kind;
    sensor_reading reading;
} question;

typedef struct source {
    sensors *sensors;
    question question;
    errand *errand;
    int64_t asked_ms;
    bool is_awaited;
    bool has_warned;
} source;

typedef struct waiter {
    void (*done)(void *context);
    void *context;
} waiter;

struct sensors {
    struct event_base *base;
    sensors_options options;
    source sources[SENSOR_KIND_COUNT];
    struct event *deadline;
    waiter *waiters;
    size_t waiter_count;
};

static void ask(const char *root, void *data) {
    question *question = data;
    kinds[question->kind].probe(root, &question->reading);
}

static void release_waiters(sensors *sensors) {
    waiter *waiters = sensors->waiters;
    size_t count = sensors->waiter_count;
    sensors->waiters = NULL;
    sensors->waiter_count = 0;
    for (size_t i = 0; i < count; i++) {
        waiters[i].done(waiters[i].context);
    }
    free(waiters);
}

static void on_deadline(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    sensors *sensors = context;
    for (source *each = sensors->sources; each < sensors->sources + SENSOR_KIND_COUNT; each++) {
        if (each->is_awaited && !each->has_warned) {
            log_warning("a %s is slow to answer, so reports do not wait for it",
                        kinds[each->question.kind].name);
            each->has_warned = true;
        }
        each->is_awaited = false;
    }
    release_waiters(sensors);
}

static bool awaits_any(const sensors *sensors) {
    bool awaits = false;
    for (size_t i = 0; i < SENSOR_KIND_COUNT; i++) {
        awaits |= sensors->sources[i].is_awaited;
    }
    return awaits;
}

static void on_answer(void *context) {
    source *source = context;
    source->errand = NULL;
    source->is_awaited = false;
    if (!awaits_any(source->sensors)) {
        timer_start(source->sensors->deadline, 0);
    }
}

static void start_errand(source *source) {
    errand_order order = {
        .work = ask,
        .root = source->sensors->options.root,
        .data = &source->question,
        .size_bytes = sizeof source->question,
        .done = on_answer,
        .context = source,
    };
    source->errand = errand_start(source->sensors->base, &order);
    source->asked_ms = monotonic_ms();
    source->is_awaited = source->errand != NULL;
    if (!source->errand) {
        source->question.reading = NO_READING;
    }
}

void sensors_refresh(sensors *sensors, void (*done)(void *context), void *context) {
    sensors->waiters = grow(sensors->waiters, sensors->waiter_count, sizeof *sensors->waiters);
    sensors->waiters[sensors->waiter_count++] = (waiter){done, context};
    if (sensors->waiter_count > 1) {
        return;
    }
    for (size_t i = 0; i < SENSOR_KIND_COUNT; i++) {
        if (!sensors->sources[i].errand) {
            start_errand(&sensors->sources[i]);
        }
    }
    timer_start(sensors->deadline, awaits_any(sensors) ? sensors->options.patience_ms : 0);
}

sensor_reading sensors_latest(const sensors *sensors, sensor_kind kind) {
    const source *source = &sensors->sources[kind];
    bool is_stale =
        source->errand && monotonic_ms() - source->asked_ms >= sensors->options.stale_ms;
    return is_stale ? NO_READING : source->question.reading;
}

sensors *sensors_create(struct event_base *base, const sensors_options *options) {
    sensors *sensors = allocate(1, sizeof *sensors);
    sensors->base = base;
    sensors->options = *options;
    sensors->deadline = must(evtimer_new(base, on_deadline, sensors));
    for (sensor_kind kind = 0; kind < SENSOR_KIND_COUNT; kind++) {
        sensors->sources[kind] = (source){.sensors = sensors, .question = {kind, NO_READING}};
    }
    return sensors;
}

void sensors_destroy(sensors *sensors) {
    if (!sensors) {
        return;
    }
    release_waiters(sensors);
    for (size_t i = 0; i < SENSOR_KIND_COUNT; i++) {
        errand_abandon(sensors->sources[i].errand);
    }
    event_free(sensors->deadline);
    free(sensors);
}
