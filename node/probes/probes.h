/*
 * Measuring the machine. `root` goes before each path, and is "" for the real files. A number that
 * cannot be measured is NAN.
 */
#ifndef HYDRA_NODE_PROBES_PROBES_H
#define HYDRA_NODE_PROBES_PROBES_H

#include <math.h>

#include "hydra/v1/report.pb-c.h"
#include "node/probes/kernel_files.h"

/* Rates over a shorter time would be mostly noise. */
#define MIN_RATE_SECONDS 1

/* ---- system.c ---- */

/* Text that is not known is empty. */
typedef struct system_names {
    char os[PROBE_TEXT_SIZE];
    char kernel[PROBE_TEXT_SIZE];
    char architecture[PROBE_TEXT_SIZE];
    char hostname[PROBE_TEXT_SIZE];
} system_names;

system_names probe_names(const char *root);

/* The machine's, or as much of it as this process's cgroups allow. */
bool probe_memory(const char *root, Hydra__V1__Report__Space *memory);
bool probe_disk(const char *directory, Hydra__V1__Report__Space *disk);
bool probe_load(const char *root, Hydra__V1__Report__Load *load);

/* ---- limits.c: what this process was started under. No limit is INFINITY. ---- */

typedef struct memory_limit {
    double total_bytes;
    double available_bytes;
} memory_limit;

memory_limit probe_memory_limit(const char *root);

/* Its cgroup's directory for a version 1 controller, or for "" version 2. For free(), or NULL. */
char *probe_own_cgroup(const char *root, const char *controller);

/* How many CPUs' worth of time its cgroups allow. */
double probe_cpu_quota(const char *root);

/* The CPUs in its affinity, or its quota rounded up if that is fewer. */
int probe_usable_cpus(const char *root);

/* ---- processor.c ---- */

typedef struct processor {
    char model[PROBE_TEXT_SIZE];
    double speed_mhz;
    double cache_bytes;
} processor;

/* It changes the environment for a moment, so no other thread may be running. */
processor probe_processor(const char *root);

/* What one CPU does in a second of its own time. It takes 50 million operations. */
double probe_flops(void);

/* ---- activity.c ---- */

/* In the kernel's ticks, added up over `count` CPUs. */
typedef struct cpu_times {
    int count;
    double busy;
    double total;
} cpu_times;

cpu_times probe_cpu_times(const char *root);

typedef struct transfer {
    double read;
    double written;
} transfer;

/* Start with all zeros, and read nothing before the first update. */
typedef struct activity {
    double busy_percent;
    transfer disk_rates;
    transfer network_rates;

    /* The counters, as of the last update that changed the rates. */
    double uptime_seconds;
    cpu_times cpu;
    transfer disk_bytes;
    transfer network_bytes;
} activity;

/* Works out the rates since the last update. Within a second of it, they stay as they are. */
void probe_activity(const char *root, activity *activity);

/* ---- sensors.c and energy.c: these ask hardware, so they can be slow or never return ---- */

#define MAX_ENERGY_ZONES 32

/* A probe gets back its own last reading, which starts as NO_READING. */
typedef struct sensor_reading {
    double value;
    bool is_discharging; /* a battery's */

    /* RAPL's counters. */
    double uptime_seconds;
    size_t zone_count;
    double energy_microjoules[MAX_ENERGY_ZONES];
} sensor_reading;

#define NO_READING ((sensor_reading){.value = NAN})

void probe_temperature(const char *root, sensor_reading *celsius);
void probe_fans(const char *root, sensor_reading *rpm);
void probe_power_meters(const char *root, sensor_reading *watts);
void probe_rapl(const char *root, sensor_reading *watts);
void probe_battery(const char *root, sensor_reading *percent);

typedef struct ipmi_reading {
    double power_watts;
    double temperature_celsius;
    double fan_rpm;
} ipmi_reading;

/* Reads what `ipmitool dcmi power reading` and `ipmitool sdr elist full` print. */
ipmi_reading parse_ipmi_output(const char *text);

/* ---- owner.c ---- */

/* Start with all zeros. */
typedef struct owner_load {
    /* The CPUs that were kept busy by anything but this process and its descendants. */
    double cpus;
    cpu_times machine;
    double own_ticks;
} owner_load;

/* Since the last call that gave a load; NAN if that is too short a time. It reads every process. */
void probe_owner_load(const char *root, owner_load *load);

#endif
