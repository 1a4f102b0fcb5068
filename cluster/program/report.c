/* The rules for a node's Report. */
#include "cluster/program/report.h"

#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"

#define LABEL_PUNCTUATION "._-=:/+"
#define LABEL_CHARACTERS                                                                           \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" LABEL_PUNCTUATION
#define DEVICE_ID_MAX_BYTES 128
#define PERCENT 100
#define MIN_CELSIUS (-273)
#define MAX_CELSIUS 1000

bool report_check_label(const char *label, hydra_status *status) {
    size_t length = strlen(label);
    return (length > 0 && length <= LABEL_MAX_BYTES && strspn(label, LABEL_CHARACTERS) == length) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "a label is 1 to %d letters, digits and any of \"" LABEL_PUNCTUATION
                            "\", such as rack=2",
                            LABEL_MAX_BYTES);
}

static bool check_range(const char *field, double value, double least, double most,
                        hydra_status *status) {
    return (value >= least && value <= most) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "the report's %s is %g, but must be from %g to %g", field, value, least,
                            most);
}

static bool check_amount(const char *field, double value, hydra_status *status) {
    return check_range(field, value, 0, REPORT_MAX_AMOUNT, status);
}

/* A number that is absent reads as 0, which passes where 0 is in range. */
static bool check_cpu(const Hydra__V1__Report__Cpu *cpu, hydra_status *status) {
    return !cpu || (check_amount("cpu.count", cpu->count, status) &&
                    check_amount("cpu.speed_mhz", cpu->speed_mhz, status) &&
                    check_amount("cpu.cache_bytes", (double)cpu->cache_bytes, status) &&
                    check_range("cpu.flops", cpu->flops, hydra__v1__report__cpu__has_flops(cpu),
                                REPORT_MAX_AMOUNT, status) &&
                    check_range("cpu.busy_percent", cpu->busy_percent, 0, PERCENT, status));
}

static bool check_space(const char *field, const Hydra__V1__Report__Space *space,
                        hydra_status *status) {
    return !space || (check_amount(field, (double)space->total_bytes, status) &&
                      check_range(field, (double)space->available_bytes, 0,
                                  (double)space->total_bytes, status));
}

static bool check_load(const Hydra__V1__Report__Load *load, hydra_status *status) {
    return !load || (check_amount("load.one_minute", load->one_minute, status) &&
                     check_amount("load.five_minutes", load->five_minutes, status) &&
                     check_amount("load.fifteen_minutes", load->fifteen_minutes, status));
}

static bool check_traffic(const char *field, const Hydra__V1__Report__Traffic *traffic,
                          hydra_status *status) {
    return !traffic || (check_amount(field, traffic->read_rate, status) &&
                        check_amount(field, traffic->write_rate, status));
}

static bool check_sensors(const Hydra__V1__Report *report, hydra_status *status) {
    return check_range("power_watts", report->power_watts, 0, REPORT_MAX_WATTS, status) &&
           check_range("temperature_celsius", report->temperature_celsius, MIN_CELSIUS, MAX_CELSIUS,
                       status) &&
           check_amount("fan_rpm", report->fan_rpm, status) &&
           (!report->battery || check_range("battery.charge_percent",
                                            report->battery->charge_percent, 0, PERCENT, status));
}

static bool check_offer(const Hydra__V1__Report *report, hydra_status *status) {
    return check_range("withdrawn_cpus", report->withdrawn_cpus, 0, NODE_MAX_CPUS, status) &&
           check_amount("owner_load", report->owner_load, status) &&
           (!hydra__v1__report__has_horsepower(report) ||
            check_range("horsepower", report->horsepower, MIN_HORSEPOWER, MAX_HORSEPOWER, status));
}

static bool check_labels(const Hydra__V1__Report *report, hydra_status *status) {
    bool ok =
        check_range("count of labels", (double)report->n_labels, 0, REPORT_MAX_LABELS, status);
    for (size_t i = 0; ok && i < report->n_labels; i++) {
        ok = report_check_label(report->labels[i], status);
    }
    return ok;
}

static bool check_device(const Hydra__V1__Report *report, size_t index, hydra_status *status) {
    const Hydra__V1__Device *device = report->devices[index];
    for (size_t i = 0; i < index; i++) {
        if (!strcmp(report->devices[i]->id, device->id)) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "the report's devices %zu and %zu have the same id", i, index);
        }
    }
    return check_range("length of a device's id", (double)strlen(device->id), 1,
                       DEVICE_ID_MAX_BYTES, status) &&
           check_amount("devices.memory_bytes", (double)device->memory_bytes, status);
}

static bool check_devices(const Hydra__V1__Report *report, hydra_status *status) {
    bool ok =
        check_range("count of devices", (double)report->n_devices, 0, REPORT_MAX_DEVICES, status);
    for (size_t i = 0; ok && i < report->n_devices; i++) {
        ok = check_device(report, i, status);
    }
    return ok;
}

static bool check_emulators(const Hydra__V1__Report *report, hydra_status *status) {
    bool ok = check_range("count of emulators", (double)report->n_emulators, 0,
                          REPORT_MAX_EMULATORS, status);
    for (size_t i = 0; ok && i < report->n_emulators; i++) {
        ok = check_range("length of an emulator's architecture",
                         (double)strlen(report->emulators[i]->architecture), 1, LABEL_MAX_BYTES,
                         status);
    }
    return ok;
}

bool report_check(const Hydra__V1__Report *report, hydra_status *status) {
    if (!report || hydra__v1__report__get_packed_size(report) > REPORT_MAX_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a report of at most %d bytes is needed", REPORT_MAX_BYTES);
    }
    return check_cpu(report->cpu, status) && check_space("memory", report->memory, status) &&
           check_space("disk", report->disk, status) && check_load(report->load, status) &&
           check_traffic("disk_traffic", report->disk_traffic, status) &&
           check_traffic("network_traffic", report->network_traffic, status) &&
           check_sensors(report, status) && check_offer(report, status) &&
           check_labels(report, status) && check_devices(report, status) &&
           check_emulators(report, status);
}

int report_count_gpus(const Hydra__V1__Report *report) {
    int count = 0;
    for (size_t i = 0; i < report->n_devices; i++) {
        count += report->devices[i]->kind == HYDRA__V1__DEVICE__KIND__GPU;
    }
    return count;
}
