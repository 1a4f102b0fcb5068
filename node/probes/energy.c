/* Power, from the processors' RAPL counters of energy. */
#include <string.h>

#include "node/probes/probes.h"

#define MICROJOULES_PER_JOULE 1e6

/* More than any one zone draws. */
#define MAX_ZONE_WATTS 1000

/*
 * "core" and "uncore" are parts of their package, but "dram" is not. "psys" covers them all, on the
 * few machines where it is right. The zones of intel-rapl-mmio repeat those of intel-rapl, which is
 * AMD's name for them too.
 */
static const char *const separate_zones[] = {"package-*", "dram", NULL};

/* NAN if the counter was reset, or has had time to go round more than once. */
static double zone_watts(double before, double after, double range, double seconds) {
    double microjoules = after >= before ? after - before : after + range - before;
    double most = MAX_ZONE_WATTS * MICROJOULES_PER_JOULE * seconds;
    return microjoules >= 0 && microjoules <= most && !(most > range)
               ? microjoules / MICROJOULES_PER_JOULE / seconds
               : NAN;
}

/* Most kernels let only root read the counters. One that cannot be read leaves no sum at all. */
void probe_rapl(const char *root, sensor_reading *watts) {
    sensor_reading next = {.uptime_seconds = read_number(root, "/proc/uptime")};
    double seconds = next.uptime_seconds - watts->uptime_seconds;
    if (watts->zone_count > 0 && seconds >= 0 && seconds < MIN_RATE_SECONDS) {
        return;
    }
    path_list zones = list_paths(root, "/sys/class/powercap", "intel-rapl:*");
    for (size_t i = 0; i < zones.count && next.zone_count < MAX_ENERGY_ZONES; i++) {
        const char *zone = zones.paths[i];
        probe_text name;
        if (matches_any(read_first_line(zone, "/name", name), separate_zones)) {
            size_t index = next.zone_count++;
            next.energy_microjoules[index] = read_number(zone, "/energy_uj");
            next.value +=
                zone_watts(watts->energy_microjoules[index], next.energy_microjoules[index],
                           read_number(zone, "/max_energy_range_uj"), seconds);
        }
    }
    path_list_free(&zones);
    /* Some virtual machines have counters that never move. */
    if (next.zone_count != watts->zone_count || !(next.value > 0)) {
        next.value = NAN;
    }
    *watts = next;
}
