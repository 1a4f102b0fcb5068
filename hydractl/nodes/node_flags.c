/* The part of a command line that chooses nodes. */
#include "hydractl/nodes/node_flags.h"

#include <hydra/nodeset.h>

#include "cluster/program/line_file.h"
#include "cluster/program/memory.h"
#include "hydractl/report.h"

static bool add_line(char *line, void *set, hydra_status *status) {
    return hydra_nodeset_add(set, line, status);
}

static bool add_hostfile(hydra_nodeset *set, const char *name, hydra_status *status) {
    return line_file_read_all(name, add_line, set, status);
}

typedef bool set_adder(hydra_nodeset *set, const char *value, hydra_status *status);

static bool add_each(hydra_nodeset *set, const invocation *invocation, const char *flag,
                     set_adder *add, hydra_status *status) {
    int position = 0;
    for (const char *value; (value = flag_next(invocation, flag, &position));) {
        if (!add(set, value, status)) {
            return false;
        }
    }
    return true;
}

static bool add_chosen(hydra_nodeset *chosen, const invocation *invocation, char *const *sets,
                       hydra_status *status) {
    bool ok = add_each(chosen, invocation, "nodes", hydra_nodeset_add, status) &&
              add_each(chosen, invocation, "hostfile", add_hostfile, status);
    for (size_t i = 0; ok && sets && sets[i]; i++) {
        ok = hydra_nodeset_add(chosen, sets[i], status);
    }
    if (!ok || flag_given(invocation, "all") || hydra_nodeset_count(chosen) > 0) {
        return ok;
    }
    const char *hostfile = flag_value(invocation, "hostfile");
    return hostfile ? hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s names no node", hostfile)
                    : hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                       "choose nodes with %s-a, -w or --hostfile",
                                       sets ? "a SET, " : "");
}

Hydra__V1__NodeChoice *nodes_from_flags(const invocation *invocation, char *const *sets) {
    hydra_nodeset *chosen = must(hydra_nodeset_create());
    hydra_nodeset *excluded = must(hydra_nodeset_create());
    Hydra__V1__NodeChoice *copy = NULL;
    hydra_status status;
    if (add_chosen(chosen, invocation, sets, &status) &&
        add_each(excluded, invocation, "exclude", hydra_nodeset_add, &status)) {
        Hydra__V1__NodeChoice choice = HYDRA__V1__NODE_CHOICE__INIT;
        choice.all = flag_given(invocation, "all");
        choice.nodes = must(hydra_nodeset_fold(chosen));
        choice.exclude = must(hydra_nodeset_fold(excluded));
        copy = copy_message(&choice.base);
        free(choice.nodes);
        free(choice.exclude);
    } else {
        report_usage(invocation, "%s", status.message);
    }
    hydra_nodeset_destroy(chosen);
    hydra_nodeset_destroy(excluded);
    return copy;
}
