/* Temperature, fans, power meters and batteries: from sysfs, or in what ipmitool prints. */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/report.h"
#include "node/probes/average.h"
#include "node/probes/probes.h"

#define MILLI 1e3
#define MICRO 1e6
#define FULL_PERCENT 100

/* Outside these, a reading comes from a sensor that is broken or not connected. */
#define MIN_CELSIUS 1
#define MAX_CELSIUS 150
#define MAX_RPM 50000
#define MIN_WATTS 0.001

#define IPMI_PROCESSOR_ENTITY 3

/* Other chips are never asked for a temperature: that can wake a disk or a GPU. */
static const char *const cpu_sensors[] = {
    "coretemp",      "k10temp", "k8temp", "zenpower",     "via_cputemp",
    "peci_cputemp*", "cpu*",    "soc*",   "x86_pkg_temp", NULL,
};

/* What these measure is not the power that the machine draws. */
static const char *const gpus_and_supplies[] = {
    "amdgpu", "radeon", "nouveau", "i915", "xe", "BAT*", "*battery*", "ucsi*", NULL,
};

typedef struct sensor_range {
    double units; /* of the file, in one of ours */
    double least;
    double most;
} sensor_range;

static path_list list_chips(const char *root) {
    return list_paths(root, "/sys/class/hwmon", "hwmon*");
}

/* Older drivers keep their files one level down. For free(). */
static char *find_chip_files(const char *chip, probe_text name) {
    char *directory = format_text("%s%s", chip, file_exists(chip, "/name") ? "" : "/device");
    read_first_line(directory, "/name", name);
    return directory;
}

static void add_files(average *average, const char *directory, const char *pattern,
                      sensor_range range) {
    path_list files = list_paths(directory, "", pattern);
    for (size_t i = 0; i < files.count; i++) {
        average_add(average, read_number(files.paths[i], "") / range.units, range.least,
                    range.most);
    }
    path_list_free(&files);
}

/* ---- Temperature ---- */

static const sensor_range temperatures = {MILLI, MIN_CELSIUS, MAX_CELSIUS};

static double read_thermal_zones(const char *root) {
    average celsius = {0};
    path_list zones = list_paths(root, "/sys/class/thermal", "thermal_zone*");
    for (size_t i = 0; i < zones.count; i++) {
        probe_text type;
        if (matches_any(read_first_line(zones.paths[i], "/type", type), cpu_sensors)) {
            add_files(&celsius, zones.paths[i], "temp", temperatures);
        }
    }
    path_list_free(&zones);
    return average_of(celsius);
}

void probe_temperature(const char *root, sensor_reading *celsius) {
    average sensors = {0};
    path_list chips = list_chips(root);
    for (size_t i = 0; i < chips.count; i++) {
        probe_text name;
        char *directory = find_chip_files(chips.paths[i], name);
        if (matches_any(name, cpu_sensors)) {
            add_files(&sensors, directory, "temp*_input", temperatures);
        }
        free(directory);
    }
    path_list_free(&chips);
    celsius->value = sensors.count > 0 ? average_of(sensors) : read_thermal_zones(root);
}

/* ---- Fans ---- */

typedef struct fans {
    average turning;
    bool any_is_still;
} fans;

static void add_fan(fans *fans, double rpm) {
    average_add(&fans->turning, rpm, 1, MAX_RPM);
    fans->any_is_still |= rpm == 0;
}

/* An empty socket reads 0 too, so still fans count only when none is turning. */
static double speed_of(fans fans) {
    return fans.turning.count == 0 && fans.any_is_still ? 0 : average_of(fans.turning);
}

void probe_fans(const char *root, sensor_reading *rpm) {
    fans fans = {0};
    path_list chips = list_chips(root);
    for (size_t i = 0; i < chips.count; i++) {
        probe_text name;
        char *directory = find_chip_files(chips.paths[i], name);
        path_list files = list_paths(directory, "", "fan*_input");
        for (size_t j = 0; j < files.count && !matches_any(name, gpus_and_supplies); j++) {
            add_fan(&fans, read_number(files.paths[j], ""));
        }
        path_list_free(&files);
        free(directory);
    }
    path_list_free(&chips);
    rpm->value = speed_of(fans);
}

/* ---- Power ---- */

/* A chip's later channels are its outputs, or parts of its first. */
static double read_first_channel(const char *chip) {
    static const char *const files[] = {"/power1_input", "/power1_average", "/device/power1_input",
                                        "/device/power1_average"};
    double microwatts = NAN;
    for (size_t i = 0; i < COUNT_OF(files) && isnan(microwatts); i++) {
        microwatts = read_number(chip, files[i]);
    }
    return microwatts / MICRO;
}

/* ACPI's meter covers the whole machine, and so whatever the others measure. */
void probe_power_meters(const char *root, sensor_reading *watts) {
    average whole = {0};
    average parts = {0};
    path_list chips = list_chips(root);
    for (size_t i = 0; i < chips.count; i++) {
        probe_text name;
        free(find_chip_files(chips.paths[i], name));
        if (!matches_any(name, gpus_and_supplies)) {
            average_add(strcmp(name, "power_meter") ? &parts : &whole,
                        read_first_channel(chips.paths[i]), MIN_WATTS, REPORT_MAX_WATTS);
        }
    }
    path_list_free(&chips);
    average chosen = whole.count > 0 ? whole : parts;
    watts->value = chosen.count > 0 && chosen.sum <= REPORT_MAX_WATTS ? chosen.sum : NAN;
}

/* ---- Batteries ---- */

/* A mouse's battery has the scope "Device". */
static bool powers_machine(const char *supply) {
    probe_text text;
    return !strcmp(read_first_line(supply, "/type", text), "Battery") &&
           strcmp(read_first_line(supply, "/scope", text), "Device") != 0 &&
           read_number(supply, "/present") != 0;
}

void probe_battery(const char *root, sensor_reading *percent) {
    double weighted_sum = 0;
    double weights = 0;
    percent->is_discharging = false;
    path_list supplies = list_paths(root, "/sys/class/power_supply", "*");
    for (size_t i = 0; i < supplies.count; i++) {
        const char *supply = supplies.paths[i];
        double charge = powers_machine(supply) ? read_number(supply, "/capacity") : NAN;
        if (charge >= 0) {
            double size = fmax(read_number(supply, "/energy_full"),
                               fmax(read_number(supply, "/charge_full"), 1));
            weighted_sum += charge * size;
            weights += size;
            probe_text state;
            percent->is_discharging |=
                !strcmp(read_first_line(supply, "/status", state), "Discharging");
        }
    }
    path_list_free(&supplies);
    percent->value = weights > 0 ? fmin(weighted_sum / weights, FULL_PERCENT) : NAN;
}

/* ---- IPMI ---- */

typedef struct ipmi_sensors {
    average power;
    average temperature;
    fans fans;
} ipmi_sensors;

/* Such as "CPU1 Temp | 01h | ok | 3.1 | 45 degrees C". A hot sensor's state is not "ok". */
static void add_ipmi_record(ipmi_sensors *sensors, char *line) {
    const char *name = strsep(&line, "|");
    strsep(&line, "|");
    strsep(&line, "|");
    const char *entity = strsep(&line, "|");
    if (!line) {
        return;
    }
    bool is_processor = floor(parse_number(entity)) == IPMI_PROCESSOR_ENTITY ||
                        (strcasestr(name, "CPU") && !strcasestr(name, "DIMM"));
    if (strstr(line, "RPM")) {
        add_fan(&sensors->fans, parse_number(line));
    } else if (strstr(line, "degrees C") && is_processor) {
        average_add(&sensors->temperature, parse_number(line), MIN_CELSIUS, MAX_CELSIUS);
    }
}

ipmi_reading parse_ipmi_output(const char *text) {
    ipmi_sensors sensors = {0};
    char *copy = copy_text(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *watts =
            find_keyed_value(line + strspn(line, " \t"), "Instantaneous power reading");
        if (watts) {
            average_add(&sensors.power, parse_number(watts), MIN_WATTS, REPORT_MAX_WATTS);
        } else {
            add_ipmi_record(&sensors, line);
        }
    }
    free(copy);
    return (ipmi_reading){average_of(sensors.power), average_of(sensors.temperature),
                          speed_of(sensors.fans)};
}
