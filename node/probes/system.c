/* The operating system's names, and its memory, disk space and load. */
#include <sys/statvfs.h>
#include <sys/utsname.h>

#include "cluster/program/report.h"
#include "cluster/program/size.h"
#include "cluster/program/text.h"
#include "node/probes/probes.h"

system_names probe_names(const char *root) {
    system_names names = {0};
    if (!read_keyed_text(root, "/etc/os-release", "PRETTY_NAME", names.os)) {
        read_keyed_text(root, "/usr/lib/os-release", "PRETTY_NAME", names.os);
    }
    struct utsname kernel;
    if (uname(&kernel) == 0) {
        escape_text(kernel.release, names.kernel, sizeof names.kernel);
        escape_text(kernel.machine, names.architecture, sizeof names.architecture);
        escape_text(kernel.nodename, names.hostname, sizeof names.hostname);
    }
    return names;
}

static bool set_space(Hydra__V1__Report__Space *space, double total_bytes, double available_bytes) {
    if (!(total_bytes > 0 && total_bytes <= REPORT_MAX_AMOUNT)) {
        return false;
    }
    space->total_bytes = (int64_t)total_bytes;
    space->available_bytes = (int64_t)fmin(fmax(available_bytes, 0), total_bytes);
    return true;
}

bool probe_memory(const char *root, Hydra__V1__Report__Space *memory) {
    double total_kib = read_keyed_number(root, "/proc/meminfo", "MemTotal");
    double available_kib = read_keyed_number(root, "/proc/meminfo", "MemAvailable");
    if (isnan(total_kib) || isnan(available_kib)) {
        return false;
    }
    memory_limit limit = probe_memory_limit(root);
    return set_space(memory, fmin(total_kib * BYTES_PER_KIB, limit.total_bytes),
                     fmin(available_kib * BYTES_PER_KIB, limit.available_bytes));
}

bool probe_disk(const char *directory, Hydra__V1__Report__Space *disk) {
    struct statvfs system;
    return statvfs(directory, &system) == 0 &&
           set_space(disk, (double)system.f_blocks * (double)system.f_frsize,
                     (double)system.f_bavail * (double)system.f_frsize);
}

static bool is_load(double value) {
    return value >= 0 && value <= REPORT_MAX_AMOUNT;
}

bool probe_load(const char *root, Hydra__V1__Report__Load *load) {
    probe_text text;
    return sscanf(read_first_line(root, "/proc/loadavg", text), "%lf %lf %lf", &load->one_minute,
                  &load->five_minutes, &load->fifteen_minutes) == 3 &&
           is_load(load->one_minute) && is_load(load->five_minutes) &&
           is_load(load->fifteen_minutes);
}
