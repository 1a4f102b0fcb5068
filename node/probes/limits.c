/* The limits that this process is under: its affinity, and its cgroups of either version. */
#include <sched.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "node/probes/probes.h"

/* Version 2 has one hierarchy, which /proc/self/cgroup lists with no controller. */
#define UNIFIED ""

/* ---- Finding the groups ---- */

static bool list_holds(const char *list, const char *word) {
    char *padded_list = format_text(",%s,", list);
    char *padded_word = format_text(",%s,", word);
    bool holds = strstr(padded_list, padded_word) != NULL;
    free(padded_list);
    free(padded_word);
    return holds;
}

/* From lines such as "4:cpu,cpuacct:/user.slice". For free(), or NULL. */
static char *find_own_group(const char *root, const char *controller) {
    kernel_lines reader = lines_open(root, "/proc/self/cgroup");
    char *group = NULL;
    while (!group && lines_next(&reader)) {
        char *rest = reader.line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && list_holds(controllers, controller)) {
            group = copy_text(rest);
        }
    }
    lines_close(&reader);
    return group;
}

typedef struct mount {
    const char *top_group; /* in a container it need not be the hierarchy's root */
    const char *directory;
} mount;

/* The line is "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS". */
static bool parse_mount(char *line, const char *controller, mount *mount) {
    char *rest = strstr(line, " - ");
    if (!rest) {
        return false;
    }
    rest += strlen(" - ");
    const char *type = strsep(&rest, " ");
    strsep(&rest, " ");
    bool is_wanted = controller[0] ? rest && !strcmp(type, "cgroup") && list_holds(rest, controller)
                                   : !strcmp(type, "cgroup2");
    for (int skipped = 0; skipped < 3; skipped++) {
        strsep(&line, " ");
    }
    mount->top_group = strsep(&line, " ");
    mount->directory = strsep(&line, " ");
    return is_wanted && mount->directory;
}

/* What follows `top` in `group`, or NULL if the group is not beneath it. */
static const char *path_beneath(const char *group, const char *top) {
    size_t length = strcmp(top, "/") ? strlen(top) : 0;
    bool is_beneath = !strncmp(group, top, length) && (!group[length] || group[length] == '/');
    return is_beneath ? group + length : NULL;
}

typedef void group_visitor(const char *directory, void *context);

/* Visits the process's group and those above it, since each one's limits hold for all beneath. */
static void visit_groups(const char *root, const char *controller, group_visitor *visit,
                         void *context) {
    char *group = find_own_group(root, controller);
    kernel_lines reader = lines_open(root, "/proc/self/mountinfo");
    const char *beneath = NULL;
    mount mount;
    while (group && !beneath && lines_next(&reader)) {
        if (parse_mount(reader.line, controller, &mount)) {
            beneath = path_beneath(group, mount.top_group);
        }
    }
    if (beneath) {
        char *directory = format_text("%s%s%s", root, mount.directory, beneath);
        char *own_part = directory + strlen(directory) - strlen(beneath);
        visit(directory, context);
        for (char *slash; (slash = strrchr(own_part, '/'));) {
            *slash = '\0';
            visit(directory, context);
        }
        free(directory);
    }
    lines_close(&reader);
    free(group);
}

static void keep_first(const char *directory, void *context) {
    char **first = context;
    *first = *first ? *first : copy_text(directory);
}

char *probe_own_cgroup(const char *root, const char *controller) {
    char *own = NULL;
    visit_groups(root, controller, keep_first, &own);
    return own;
}

/* ---- Memory ---- */

/* The kernel drops cached files when it needs room, so they count as available. */
static void tighten(memory_limit *limit, double most_bytes, double used_bytes,
                    double cached_bytes) {
    limit->total_bytes = fmin(limit->total_bytes, most_bytes);
    limit->available_bytes =
        fmin(limit->available_bytes, most_bytes - fmax(used_bytes - fmax(cached_bytes, 0), 0));
}

static void limit_memory_v2(const char *group, void *limit) {
    double most_bytes = fmin(read_number(group, "/memory.max"), read_number(group, "/memory.high"));
    if (!isnan(most_bytes)) {
        tighten(limit, most_bytes, read_number(group, "/memory.current"),
                read_keyed_number(group, "/memory.stat", "active_file") +
                    read_keyed_number(group, "/memory.stat", "inactive_file"));
    }
}

static void limit_memory_v1(const char *group, void *limit) {
    tighten(limit,
            fmin(read_number(group, "/memory.limit_in_bytes"),
                 read_keyed_number(group, "/memory.stat", "hierarchical_memory_limit")),
            read_number(group, "/memory.usage_in_bytes"),
            read_keyed_number(group, "/memory.stat", "total_active_file") +
                read_keyed_number(group, "/memory.stat", "total_inactive_file"));
}

memory_limit probe_memory_limit(const char *root) {
    memory_limit limit = {INFINITY, INFINITY};
    visit_groups(root, UNIFIED, limit_memory_v2, &limit);
    visit_groups(root, "memory", limit_memory_v1, &limit);
    return limit;
}

/* ---- CPUs ---- */

static void lower_quota(double *cpus, double quota_us, double period_us) {
    if (quota_us > 0 && period_us > 0) {
        *cpus = fmin(*cpus, quota_us / period_us);
    }
}

static void limit_cpus_v2(const char *group, void *cpus) {
    probe_text text;
    double quota_us;
    double period_us;
    if (sscanf(read_first_line(group, "/cpu.max", text), "%lf %lf", &quota_us, &period_us) == 2) {
        lower_quota(cpus, quota_us, period_us);
    }
}

static void limit_cpus_v1(const char *group, void *cpus) {
    lower_quota(cpus, read_number(group, "/cpu.cfs_quota_us"),
                read_number(group, "/cpu.cfs_period_us"));
}

double probe_cpu_quota(const char *root) {
    double cpus = INFINITY;
    visit_groups(root, UNIFIED, limit_cpus_v2, &cpus);
    visit_groups(root, "cpu", limit_cpus_v1, &cpus);
    return cpus;
}

int probe_usable_cpus(const char *root) {
    cpu_set_t sets[NODE_MAX_CPUS / CPU_SETSIZE];
    int allowed = sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
    return (int)fmin(allowed, ceil(probe_cpu_quota(root)));
}
