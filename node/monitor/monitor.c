/* Making a report from the probes, the sensors and the settings. */
#include "node/monitor/monitor.h"

#include <malloc.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "node/guest/emulator.h"
#include "node/monitor/ipmi.h"
#include "node/monitor/sensors.h"
#include "node/monitor/thresholds.h"

#define SENSOR_PATIENCE_MS MS_PER_SECOND
#define SENSOR_STALE_MS (30 * MS_PER_SECOND)

struct monitor {
    const node *node;
    const char *root;
    processor processor;
    double flops; /* before any quota */
    activity activity;
    sensors *sensors;
    ipmi *ipmi;
    owner_watch *owner;
};

/* A report, and all that it points to. */
typedef struct draft {
    Hydra__V1__Report report;
    Hydra__V1__Report__Cpu cpu;
    Hydra__V1__Report__Space memory;
    Hydra__V1__Report__Space disk;
    Hydra__V1__Report__Load load;
    Hydra__V1__Report__Traffic disk_traffic;
    Hydra__V1__Report__Traffic network_traffic;
    Hydra__V1__Report__Battery battery;
    system_names names;
} draft;

/* A quota is shared by the CPUs that the node offers. It may change while the node runs. */
static double flops_of_one_cpu(const monitor *monitor) {
    const node_options *options = monitor->node->options;
    if (options->flops > 0) {
        return options->flops;
    }
    double share = probe_cpu_quota(monitor->root) / fmax(options->cpus, 1);
    return round(monitor->flops * fmin(share, 1));
}

static void describe_cpu(monitor *monitor, Hydra__V1__Report__Cpu *cpu) {
    char *chosen_model = monitor->node->options->cpu_model;
    processor *processor = &monitor->processor;
    cpu->model = chosen_model ? chosen_model : processor->model;
    cpu->count = monitor->activity.cpu.count;
    if (!isnan(processor->speed_mhz)) {
        hydra__v1__report__cpu__set_speed_mhz(cpu, processor->speed_mhz);
    }
    if (!isnan(processor->cache_bytes)) {
        hydra__v1__report__cpu__set_cache_bytes(cpu, (int64_t)processor->cache_bytes);
    }
    double flops = flops_of_one_cpu(monitor);
    if (flops >= 1) {
        hydra__v1__report__cpu__set_flops(cpu, flops);
    }
    if (!isnan(monitor->activity.busy_percent)) {
        hydra__v1__report__cpu__set_busy_percent(cpu, monitor->activity.busy_percent);
    }
}

static bool describe_memory(const monitor *monitor, Hydra__V1__Report__Space *memory) {
    bool is_known = probe_memory(monitor->root, memory);
    int64_t chosen_bytes = monitor->node->options->memory_bytes;
    if (chosen_bytes > 0) {
        memory->total_bytes = chosen_bytes;
        if (!is_known || memory->available_bytes > chosen_bytes) {
            memory->available_bytes = chosen_bytes;
        }
    }
    return is_known || chosen_bytes > 0;
}

static Hydra__V1__Report__Traffic *describe_traffic(transfer rates,
                                                    Hydra__V1__Report__Traffic *traffic) {
    traffic->read_rate = round(rates.read);
    traffic->write_rate = round(rates.written);
    return isnan(rates.read) ? NULL : traffic;
}

static void describe_use(monitor *monitor, draft *draft) {
    Hydra__V1__Report *report = &draft->report;
    const char *state_directory = monitor->node->identity.directory.text;
    probe_activity(monitor->root, &monitor->activity);
    describe_cpu(monitor, &draft->cpu);
    report->cpu = &draft->cpu;
    report->memory = describe_memory(monitor, &draft->memory) ? &draft->memory : NULL;
    report->disk = probe_disk(state_directory, &draft->disk) ? &draft->disk : NULL;
    report->load = probe_load(monitor->root, &draft->load) ? &draft->load : NULL;
    report->disk_traffic = describe_traffic(monitor->activity.disk_rates, &draft->disk_traffic);
    report->network_traffic =
        describe_traffic(monitor->activity.network_rates, &draft->network_traffic);
    owner_watch_describe(monitor->owner, report);
    if (monitor->node->emulator) {
        report->emulators = &monitor->node->emulator->listed;
        report->n_emulators = 1;
    }
}

static double sensor_or(const monitor *monitor, sensor_kind kind, double otherwise) {
    double value = sensors_latest(monitor->sensors, kind).value;
    return isnan(value) ? otherwise : value;
}

static void describe_sensors(const monitor *monitor, draft *draft) {
    Hydra__V1__Report *report = &draft->report;
    ipmi_reading ipmi = ipmi_latest(monitor->ipmi);
    double watts =
        sensor_or(monitor, RAPL_COUNTERS, sensor_or(monitor, POWER_METERS, ipmi.power_watts));
    if (!isnan(watts)) {
        hydra__v1__report__set_power_watts(report, watts);
    }
    double celsius = sensor_or(monitor, TEMPERATURE_SENSORS, ipmi.temperature_celsius);
    if (!isnan(celsius)) {
        hydra__v1__report__set_temperature_celsius(report, celsius);
    }
    double rpm = sensor_or(monitor, FAN_SENSORS, ipmi.fan_rpm);
    if (!isnan(rpm)) {
        hydra__v1__report__set_fan_rpm(report, rpm);
    }
    sensor_reading battery = sensors_latest(monitor->sensors, BATTERIES);
    draft->battery.charge_percent = battery.value;
    draft->battery.is_discharging = battery.is_discharging;
    report->battery = isnan(battery.value) ? NULL : &draft->battery;
}

static void describe_system(const node_options *options, draft *draft) {
    Hydra__V1__Report *report = &draft->report;
    system_names *names = &draft->names;
    *names = probe_names("");
    report->os = options->os ? options->os : names->os;
    report->kernel = names->kernel;
    report->architecture = options->architecture ? options->architecture : names->architecture;
    report->hostname = names->hostname;
    report->labels = options->labels.words;
    report->n_labels = options->labels.count;
    if (options->horsepower > 0) {
        hydra__v1__report__set_horsepower(report, options->horsepower);
    }
}

Hydra__V1__Report *monitor_report(monitor *monitor) {
    draft draft = {
        .report = HYDRA__V1__REPORT__INIT,
        .cpu = HYDRA__V1__REPORT__CPU__INIT,
        .memory = HYDRA__V1__REPORT__SPACE__INIT,
        .disk = HYDRA__V1__REPORT__SPACE__INIT,
        .load = HYDRA__V1__REPORT__LOAD__INIT,
        .disk_traffic = HYDRA__V1__REPORT__TRAFFIC__INIT,
        .network_traffic = HYDRA__V1__REPORT__TRAFFIC__INIT,
        .battery = HYDRA__V1__REPORT__BATTERY__INIT,
    };
    describe_system(monitor->node->options, &draft);
    describe_use(monitor, &draft);
    describe_sensors(monitor, &draft);
    return copy_message(&draft.report.base);
}

void monitor_refresh(monitor *monitor, void (*done)(void *context), void *context) {
    sensors_refresh(monitor->sensors, done, context);
}

monitor *monitor_create(node *node) {
    const char *root = settings_sensor_root(node->options);
    mallopt(M_ARENA_MAX, 1); /* or each errand's thread would keep a heap of its own */
    monitor *monitor = allocate(1, sizeof *monitor);
    monitor->node = node;
    monitor->root = root;
    monitor->processor = probe_processor(root);
    monitor->flops = node->options->flops > 0 ? NAN : probe_flops();
    monitor->sensors = sensors_create(
        node->loop.base, &(sensors_options){root, SENSOR_PATIENCE_MS, SENSOR_STALE_MS});
    monitor->ipmi = ipmi_start(node, root);
    monitor->owner = owner_watch_start(node, root);
    return monitor;
}

void monitor_destroy(monitor *monitor) {
    if (monitor) {
        sensors_destroy(monitor->sensors);
        ipmi_destroy(monitor->ipmi);
        owner_watch_destroy(monitor->owner);
        free(monitor);
    }
}
