/* Measuring the machine, from the kernel's files. */
#include "node/probes.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"

#define VALUE_SIZE 256
#define BYTES_PER_KIB 1024

typedef char value_text[VALUE_SIZE];

static FILE *open_under(const char *root, const char *name) {
    char *full_name = format_text("%s%s", root, name);
    FILE *file = fopen(full_name, "re");
    free(full_name);
    return file;
}

/* The value of a line such as `key : value` or `key="value"`, or NULL for another key. */
static char *find_value(char *line, const char *key) {
    if (strncmp(line, key, strlen(key))) {
        return NULL;
    }
    char *value = line + strlen(key);
    value += strspn(value, " \t");
    if (*value != ':' && *value != '=') {
        return NULL;
    }
    value += 1 + strspn(value + 1, " \t\"'");
    size_t length = strlen(value);
    while (length > 0 && strchr(" \t\r\n\"'", value[length - 1])) {
        value[--length] = '\0';
    }
    return value;
}

/* Reads the value of the file's first line with this key. */
static bool read_value(const char *root, const char *name, const char *key, value_text text) {
    FILE *file = open_under(root, name);
    if (!file) {
        return false;
    }
    char *line = NULL;
    size_t capacity = 0;
    char *value = NULL;
    while (!value && getline(&line, &capacity, file) >= 0) {
        value = find_value(line, key);
    }
    bool found = value != NULL;
    if (found) {
        escape_text(value, text, VALUE_SIZE);
    }
    free(line);
    fclose(file);
    return found;
}

static int count_cpus(const char *root) {
    FILE *file = open_under(root, "/proc/stat");
    if (!file) {
        return 0;
    }
    char *line = NULL;
    size_t capacity = 0;
    int count = 0;
    while (getline(&line, &capacity, file) >= 0 && !strncmp(line, "cpu", strlen("cpu"))) {
        count += line[strlen("cpu")] != ' '; /* the first line is the total */
    }
    free(line);
    fclose(file);
    return count;
}

static bool probe_cpu(const char *root, Hydra__V1__Report__Cpu *cpu, value_text model) {
    /* x86, then ARM boards, POWER and RISC-V. */
    static const char *const model_keys[] = {"model name", "Model", "cpu", "uarch"};
    for (size_t i = 0; i < COUNT_OF(model_keys); i++) {
        if (read_value(root, "/proc/cpuinfo", model_keys[i], model)) {
            cpu->model = model;
            break;
        }
    }
    cpu->count = count_cpus(root);
    return cpu->count > 0;
}

static bool read_memory_size(const char *root, const char *key, int64_t *size_bytes) {
    value_text text;
    if (!read_value(root, "/proc/meminfo", key, text)) {
        return false;
    }
    char *end;
    long long size_kib = strtoll(text, &end, 10);
    return end != text && !__builtin_mul_overflow(size_kib, BYTES_PER_KIB, size_bytes);
}

static bool probe_memory(const char *root, Hydra__V1__Report__Space *memory) {
    return read_memory_size(root, "MemTotal", &memory->total_bytes) &&
           read_memory_size(root, "MemAvailable", &memory->available_bytes);
}

static bool probe_disk(const char *directory, Hydra__V1__Report__Space *disk) {
    struct statvfs system;
    if (statvfs(directory, &system) != 0) {
        return false;
    }
    disk->total_bytes = (int64_t)(system.f_blocks * system.f_frsize);
    disk->available_bytes = (int64_t)(system.f_bavail * system.f_frsize);
    return true;
}

static bool probe_load(const char *root, Hydra__V1__Report__Load *load) {
    FILE *file = open_under(root, "/proc/loadavg");
    if (!file) {
        return false;
    }
    bool ok = fscanf(file, "%lf %lf %lf", &load->one_minute, &load->five_minutes,
                     &load->fifteen_minutes) == 3;
    fclose(file);
    return ok;
}

Hydra__V1__Report *probe_machine(const char *root, const char *state_directory) {
    Hydra__V1__Report report = HYDRA__V1__REPORT__INIT;
    Hydra__V1__Report__Cpu cpu = HYDRA__V1__REPORT__CPU__INIT;
    Hydra__V1__Report__Space memory = HYDRA__V1__REPORT__SPACE__INIT;
    Hydra__V1__Report__Space disk = HYDRA__V1__REPORT__SPACE__INIT;
    Hydra__V1__Report__Load load = HYDRA__V1__REPORT__LOAD__INIT;
    value_text model;
    report.cpu = probe_cpu(root, &cpu, model) ? &cpu : NULL;
    report.memory = probe_memory(root, &memory) ? &memory : NULL;
    report.disk = probe_disk(state_directory, &disk) ? &disk : NULL;
    report.load = probe_load(root, &load) ? &load : NULL;

    value_text os;
    if (read_value(root, "/etc/os-release", "PRETTY_NAME", os) ||
        read_value(root, "/usr/lib/os-release", "PRETTY_NAME", os)) {
        report.os = os;
    }
    struct utsname names;
    value_text kernel;
    value_text architecture;
    value_text hostname;
    if (uname(&names) == 0) {
        report.kernel = escape_text(names.release, kernel, sizeof kernel);
        report.architecture = escape_text(names.machine, architecture, sizeof architecture);
        report.hostname = escape_text(names.nodename, hostname, sizeof hostname);
    }
    return copy_message(&report.base);
}

int probe_usable_cpus(void) {
    cpu_set_t sets[NODE_MAX_CPUS / CPU_SETSIZE];
    return sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
}
