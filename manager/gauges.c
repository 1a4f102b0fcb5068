/* The numbers that describe a node. */
#include "manager/gauges.h"

#include <math.h>

#include "cluster/program/report.h"
#include "manager/nodes.h"

const gauge_name gauge_names[GAUGE_COUNT] = {
    [GAUGE_BUSY_CPUS] = {"busy_cpus", "CPUs in use by tasks"},
    [GAUGE_WITHDRAWN_CPUS] = {"withdrawn_cpus", "CPUs withdrawn"},
    [GAUGE_OWNER_LOAD] = {"owner_load", "Owner's load in CPUs"},
    [GAUGE_LOAD] = {"load", "Load over one minute"},
    [GAUGE_BUSY_PERCENT] = {"cpu_busy_percent", "CPU time in use"},
    [GAUGE_AVAILABLE_MEMORY] = {"memory_available_bytes", "Free memory"},
    [GAUGE_AVAILABLE_DISK] = {"disk_available_bytes", "Free disk space"},
    [GAUGE_DISK_READ] = {"disk_read_bytes_per_second", "Read from disk"},
    [GAUGE_DISK_WRITE] = {"disk_written_bytes_per_second", "Written to disk"},
    [GAUGE_NETWORK_READ] = {"network_received_bytes_per_second", "Received from the network"},
    [GAUGE_NETWORK_WRITE] = {"network_sent_bytes_per_second", "Sent to the network"},
    [GAUGE_POWER] = {"power_watts", "Power"},
    [GAUGE_TEMPERATURE] = {"temperature_celsius", "CPU temperature"},
    [GAUGE_FAN] = {"fan_rpm", "Fan speed"},
    [GAUGE_BATTERY] = {"battery_percent", "Battery charge"},
    [GAUGE_UP] = {"up", "Whether it is attached"},
    [GAUGE_CPUS] = {"cpus", "CPUs offered to tasks"},
    [GAUGE_GPUS] = {"gpus", "GPUs offered to tasks"},
    [GAUGE_SPEED] = {"cpu_speed_hertz", "Highest clock rate"},
    [GAUGE_CACHE] = {"cpu_cache_bytes", "All CPU caches together"},
    [GAUGE_FLOPS] = {"cpu_flops", "Floating-point operations a second on one CPU"},
    [GAUGE_HORSEPOWER] = {"horsepower", "One CPU against one of the slowest node's"},
    [GAUGE_TOTAL_MEMORY] = {"memory_size_bytes", "Memory that it may use"},
    [GAUGE_TOTAL_DISK] = {"disk_size_bytes", "Size of the file system that holds its state"},
    [GAUGE_DISCHARGING] = {"battery_discharging", "Whether it runs on its battery"},
};

#define HERTZ_PER_MHZ 1e6

static double if_present(bool is_present, double value) {
    return is_present ? value : NAN;
}

static void read_cpu(const Hydra__V1__Report__Cpu *cpu, double *values) {
    if (cpu) {
        values[GAUGE_BUSY_PERCENT] =
            if_present(hydra__v1__report__cpu__has_busy_percent(cpu), cpu->busy_percent);
        values[GAUGE_SPEED] =
            if_present(hydra__v1__report__cpu__has_speed_mhz(cpu), cpu->speed_mhz * HERTZ_PER_MHZ);
        values[GAUGE_CACHE] =
            if_present(hydra__v1__report__cpu__has_cache_bytes(cpu), (double)cpu->cache_bytes);
        values[GAUGE_FLOPS] = if_present(hydra__v1__report__cpu__has_flops(cpu), cpu->flops);
    }
}

static void read_space(const Hydra__V1__Report__Space *space, double *total, double *available) {
    if (space) {
        *total = (double)space->total_bytes;
        *available = (double)space->available_bytes;
    }
}

static void read_traffic(const Hydra__V1__Report__Traffic *traffic, double *in, double *out) {
    if (traffic) {
        *in = traffic->read_rate;
        *out = traffic->write_rate;
    }
}

static void read_sensors(const Hydra__V1__Report *report, double *values) {
    values[GAUGE_POWER] =
        if_present(hydra__v1__report__has_power_watts(report), report->power_watts);
    values[GAUGE_TEMPERATURE] =
        if_present(hydra__v1__report__has_temperature_celsius(report), report->temperature_celsius);
    values[GAUGE_FAN] = if_present(hydra__v1__report__has_fan_rpm(report), report->fan_rpm);
    if (report->battery) {
        values[GAUGE_BATTERY] = report->battery->charge_percent;
        values[GAUGE_DISCHARGING] = report->battery->is_discharging;
    }
}

static void read_report(const Hydra__V1__Report *report, double *values) {
    values[GAUGE_WITHDRAWN_CPUS] = report->withdrawn_cpus;
    values[GAUGE_OWNER_LOAD] =
        if_present(hydra__v1__report__has_owner_load(report), report->owner_load);
    values[GAUGE_LOAD] = report->load ? report->load->one_minute : NAN;
    values[GAUGE_GPUS] = report_count_gpus(report);
    read_cpu(report->cpu, values);
    read_space(report->memory, &values[GAUGE_TOTAL_MEMORY], &values[GAUGE_AVAILABLE_MEMORY]);
    read_space(report->disk, &values[GAUGE_TOTAL_DISK], &values[GAUGE_AVAILABLE_DISK]);
    read_traffic(report->disk_traffic, &values[GAUGE_DISK_READ], &values[GAUGE_DISK_WRITE]);
    read_traffic(report->network_traffic, &values[GAUGE_NETWORK_READ],
                 &values[GAUGE_NETWORK_WRITE]);
    read_sensors(report, values);
}

gauges gauges_read(const node *node) {
    gauges gauges;
    double *values = gauges.values;
    for (size_t i = 0; i < GAUGE_COUNT; i++) {
        values[i] = NAN;
    }
    values[GAUGE_UP] = node->channel != NULL;
    if (node->channel) {
        values[GAUGE_CPUS] = node->cpus;
        values[GAUGE_BUSY_CPUS] = node->busy_cpus;
        values[GAUGE_HORSEPOWER] = if_present(node->horsepower > 0, node->horsepower);
        read_report(node->report, values);
    }
    return gauges;
}
