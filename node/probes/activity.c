/* How busy the CPUs, disks and network are, from the kernel's counters. */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/report.h"
#include "node/probes/probes.h"

/* The unit of a disk's counters, whatever its own sectors are. */
#define SECTOR_BYTES 512
#define PERCENT 100

static const transfer unknown = {NAN, NAN};

cpu_times probe_cpu_times(const char *root) {
    cpu_times times = {.busy = NAN, .total = NAN};
    kernel_lines reader = lines_open(root, "/proc/stat");
    while (lines_next(&reader) && !strncmp(reader.line, "cpu", strlen("cpu"))) {
        struct {
            double user, nice, system, idle, waiting, interrupts, soft_interrupts, stolen;
        } ticks;
        if (reader.line[strlen("cpu")] != ' ') {
            times.count++;
        } else if (sscanf(reader.line, "cpu %lf %lf %lf %lf %lf %lf %lf %lf", &ticks.user,
                          &ticks.nice, &ticks.system, &ticks.idle, &ticks.waiting,
                          &ticks.interrupts, &ticks.soft_interrupts, &ticks.stolen) == 8) {
            times.busy =
                ticks.user + ticks.nice + ticks.system + ticks.interrupts + ticks.soft_interrupts;
            times.total = times.busy + ticks.idle + ticks.waiting + ticks.stolen;
        }
    }
    lines_close(&reader);
    return times;
}

static void add_transfer(transfer *sum, transfer more) {
    *sum = isnan(sum->read) ? more : (transfer){sum->read + more.read, sum->written + more.written};
}

/* Only disks that are devices, since RAID, LVM and loop devices pass their traffic on to those. */
static transfer read_disks(const char *root) {
    transfer sum = unknown;
    path_list disks = list_paths(root, "/sys/block", "*");
    for (size_t i = 0; i < disks.count; i++) {
        const char *disk = disks.paths[i];
        probe_text text;
        transfer sectors;
        if (file_exists(disk, "/device") && read_number(disk, "/hidden") != 1 &&
            sscanf(read_first_line(disk, "/stat", text), "%*s %*s %lf %*s %*s %*s %lf",
                   &sectors.read, &sectors.written) == 2) {
            add_transfer(&sum,
                         (transfer){sectors.read * SECTOR_BYTES, sectors.written * SECTOR_BYTES});
        }
    }
    path_list_free(&disks);
    return sum;
}

static bool is_adapter(const char *root, const char *interface) {
    char *device = format_text("/sys/class/net/%s/device", interface);
    bool exists = file_exists(root, device);
    free(device);
    return exists;
}

/* Bridges and tunnels repeat an adapter's traffic. They count only where, as in a container, there
 * is no adapter. */
static transfer read_network(const char *root) {
    transfer adapters = unknown;
    transfer others = unknown;
    kernel_lines reader = lines_open(root, "/proc/net/dev");
    while (lines_next(&reader)) {
        char *counters = reader.line + strspn(reader.line, " ");
        const char *interface = strsep(&counters, ":");
        transfer bytes;
        if (counters && strcmp(interface, "lo") != 0 &&
            sscanf(counters, "%lf %*s %*s %*s %*s %*s %*s %*s %lf", &bytes.read, &bytes.written) ==
                2) {
            add_transfer(is_adapter(root, interface) ? &adapters : &others, bytes);
        }
    }
    lines_close(&reader);
    return isnan(adapters.read) ? others : adapters;
}

static bool is_rate(double value) {
    return value >= 0 && value <= REPORT_MAX_AMOUNT;
}

/* A sum falls when a device is taken away. */
static transfer rates_between(transfer before, transfer after, double seconds) {
    transfer rates = {(after.read - before.read) / seconds,
                      (after.written - before.written) / seconds};
    return is_rate(rates.read) && is_rate(rates.written) ? rates : unknown;
}

static double busy_between(cpu_times before, cpu_times after) {
    double share = (after.busy - before.busy) / (after.total - before.total);
    return after.total > before.total && share >= 0 ? fmin(share, 1) * PERCENT : NAN;
}

void probe_activity(const char *root, activity *activity) {
    double uptime_seconds = read_number(root, "/proc/uptime");
    double seconds = activity->uptime_seconds > 0 ? uptime_seconds - activity->uptime_seconds : NAN;
    if (seconds >= 0 && seconds < MIN_RATE_SECONDS) {
        return;
    }
    struct activity next = {
        .uptime_seconds = uptime_seconds,
        .cpu = probe_cpu_times(root),
        .disk_bytes = read_disks(root),
        .network_bytes = read_network(root),
    };
    next.busy_percent = seconds > 0 ? busy_between(activity->cpu, next.cpu) : NAN;
    next.disk_rates = rates_between(activity->disk_bytes, next.disk_bytes, seconds);
    next.network_rates = rates_between(activity->network_bytes, next.network_bytes, seconds);
    *activity = next;
}
