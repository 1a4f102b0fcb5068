/* The owner's load: the CPU time that the machine spends on anything but the node. */
#include <string.h>

#include "cluster/program/memory.h"
#include "node/probes/probes.h"

/* On each CPU. In less time, one tick more or less would be a large part of a CPU. */
#define MIN_TICKS 10

typedef struct process {
    long id;
    long parent;
    double ticks; /* with those of the children that it has waited for */
    bool is_counted;
} process;

/* "ID (NAME) STATE PARENT ...", where the name may hold anything, even a line end. */
static bool read_process(const char *directory, process *process) {
    char *text = kernel_file_read(directory, "/stat");
    const char *after_name = text ? strrchr(text, ')') : NULL;
    double ticks[4];
    bool ok = after_name && sscanf(text, "%ld", &process->id) == 1 &&
              sscanf(after_name, ") %*s %ld %*s %*s %*s %*s %*s %*s %*s %*s %*s %lf %lf %lf %lf",
                     &process->parent, &ticks[0], &ticks[1], &ticks[2], &ticks[3]) == 5;
    process->ticks = ok ? ticks[0] + ticks[1] + ticks[2] + ticks[3] : NAN;
    free(text);
    return ok;
}

static int compare_ids(const void *a, const void *b) {
    long first = ((const process *)a)->id;
    long second = ((const process *)b)->id;
    return (first > second) - (first < second);
}

/* A parent's id is mostly lower than its child's, so a pass or two finds them all. */
static double add_up_tree(process *processes, size_t count, long top) {
    qsort(processes, count, sizeof *processes, compare_ids);
    double ticks = 0;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (process *each = processes; each < processes + count; each++) {
            const process *parent = bsearch(&(process){.id = each->parent}, processes, count,
                                            sizeof *processes, compare_ids);
            if (!each->is_counted && (each->id == top || (parent && parent->is_counted))) {
                each->is_counted = has_grown = true;
                ticks += each->ticks;
            }
        }
    }
    return ticks;
}

/* The node and its supervisors are subreapers, so no task's process or time can leave this tree. */
static double count_own_ticks(const char *root) {
    char *own_directory = format_text("%s/proc/self", root);
    process self = {0};
    bool is_known = read_process(own_directory, &self);
    free(own_directory);
    if (!is_known) {
        return NAN;
    }
    path_list directories = list_paths(root, "/proc", "[0-9]*");
    process *processes = allocate(directories.count + 1, sizeof *processes);
    size_t count = 0;
    for (size_t i = 0; i < directories.count; i++) {
        count += read_process(directories.paths[i], &processes[count]);
    }
    double ticks = add_up_tree(processes, count, self.id);
    free(processes);
    path_list_free(&directories);
    return ticks;
}

void probe_owner_load(const char *root, owner_load *load) {
    owner_load next = {.cpus = NAN, .machine = probe_cpu_times(root)};
    double elapsed = (next.machine.total - load->machine.total) / next.machine.count;
    bool has_start = load->machine.count > 0;
    if (has_start && elapsed >= 0 && elapsed < MIN_TICKS) {
        load->cpus = NAN;
        return;
    }
    next.own_ticks = count_own_ticks(root);
    double others = next.machine.busy - load->machine.busy - (next.own_ticks - load->own_ticks);
    if (has_start && elapsed > 0 && !isnan(others)) {
        next.cpus = fmin(fmax(others / elapsed, 0), next.machine.count);
    }
    *load = next;
}
