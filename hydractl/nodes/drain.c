/* hydractl drain, resume and remove. */
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "hydra/v1/management.hydra.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/nodes/node_flags.h"
#include "hydractl/report.h"

#define POLL_MS 200

/* A node that was up has this long to come back, as it does when the manager restarts. */
#define ABSENCE_MS 30000

/* ---- Waiting for drained nodes ---- */

typedef struct drain_progress {
    name_list busy;
    name_list down;
    name_list resumed;
} drain_progress;

static drain_progress assess(const Hydra__V1__ListNodesResponse *listing) {
    drain_progress progress = {0};
    for (size_t i = 0; i < listing->n_nodes; i++) {
        const Hydra__V1__Node *node = listing->nodes[i];
        if (!node->drained) {
            name_list_add(&progress.resumed, node->name);
        } else if (node->state != HYDRA__V1__NODE__STATE__UP) {
            name_list_add(&progress.down, node->name);
        } else if (node->busy_cpus > 0) {
            name_list_add(&progress.busy, node->name);
        }
    }
    return progress;
}

/* Frees the list, and returns whether it had any name. */
static bool report_nodes(name_list *names, bool is_wanted, const char *news) {
    bool has_names = names->count > 0;
    char *folded = name_list_fold(names);
    if (has_names && is_wanted) {
        report_note("%s: %s", folded, news);
    }
    free(folded);
    return has_names;
}

typedef struct drain_wait {
    bool has_begun;
    size_t down_count; /* the fewest so far */
    int64_t all_present_ms;
    exit_status result;
} drain_wait;

/* Returns whether the wait is over. */
static bool take_listing(drain_wait *wait, const Hydra__V1__ListNodesResponse *listing) {
    drain_progress progress = assess(listing);
    if (!wait->has_begun || progress.down.count <= wait->down_count) {
        wait->down_count = progress.down.count;
        wait->all_present_ms = monotonic_ms();
    }
    bool awaits_return = progress.down.count > wait->down_count &&
                         monotonic_ms() - wait->all_present_ms < ABSENCE_MS;
    bool is_busy = report_nodes(&progress.busy, !wait->has_begun, "waiting for tasks to finish");
    bool is_over = !is_busy && !awaits_return;
    bool has_down = report_nodes(&progress.down, is_over,
                                 "unreachable: the node is down, and may still be running tasks");
    bool has_resumed = report_nodes(&progress.resumed, is_over, "resumed meanwhile");
    wait->has_begun = true;
    wait->result = has_down || has_resumed ? EXIT_FAILED : EXIT_OK;
    return is_over;
}

static exit_status wait_until_idle(hydra_channel *channel, char *nodes) {
    Hydra__V1__ListNodesRequest request = HYDRA__V1__LIST_NODES_REQUEST__INIT;
    request.nodes = nodes;
    drain_wait wait = {0};
    for (bool was_answered = true;; sleep_ms(POLL_MS)) {
        hydra_status status;
        Hydra__V1__ListNodesResponse *listing =
            hydra_v1_monitoring_list_nodes(channel, &request, &prompt_call, &status);
        if (!listing && status.code != HYDRA_UNAVAILABLE) {
            return report_status(&status);
        }
        if (!listing && was_answered) {
            report_note("waiting for the manager: %s", status.message);
        }
        was_answered = listing != NULL;
        if (!listing) {
            wait.all_present_ms = monotonic_ms();
        }
        bool is_over = listing && take_listing(&wait, listing);
        hydra_message_free(listing);
        if (is_over) {
            return wait.result;
        }
    }
}

/* ---- The commands ---- */

static exit_status set_drained(const invocation *invocation, hydra_channel *channel,
                               Hydra__V1__SetDrainedRequest request, bool waits) {
    request.choice = nodes_from_flags(invocation, invocation->arguments);
    if (!request.choice) {
        return EXIT_USAGE;
    }
    hydra_status status;
    Hydra__V1__ChangedNodes *reply =
        hydra_v1_management_set_drained(channel, &request, &prompt_call, &status);
    hydra_message_free(request.choice);
    if (!reply) {
        return report_manager_failure(&status);
    }
    report_note("%s: %s", reply->nodes, request.drained ? "no new tasks will start" : "resumed");
    exit_status result = waits ? wait_until_idle(channel, reply->nodes) : EXIT_OK;
    hydra_message_free(reply);
    return result;
}

static exit_status drain(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__SetDrainedRequest request = HYDRA__V1__SET_DRAINED_REQUEST__INIT;
    request.drained = true;
    request.reason = flag_or_empty(invocation, "reason");
    return set_drained(invocation, channel, request, flag_given(invocation, "wait"));
}

static exit_status resume(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__SetDrainedRequest request = HYDRA__V1__SET_DRAINED_REQUEST__INIT;
    return set_drained(invocation, channel, request, false);
}

static exit_status remove_nodes(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__RemoveNodesRequest request = HYDRA__V1__REMOVE_NODES_REQUEST__INIT;
    request.force = flag_given(invocation, "force");
    request.choice = nodes_from_flags(invocation, invocation->arguments);
    if (!request.choice) {
        return EXIT_USAGE;
    }
    hydra_status status;
    Hydra__V1__ChangedNodes *reply =
        hydra_v1_management_remove_nodes(channel, &request, &prompt_call, &status);
    hydra_message_free(request.choice);
    if (!reply) {
        return report_manager_failure(&status);
    }
    report_note("%s: removed", reply->nodes);
    hydra_message_free(reply);
    return EXIT_OK;
}

const command drain_command = {
    .name = "drain",
    .summary = "Let nodes finish their tasks, and give them no more",
    .usage = "[--reason TEXT] [--wait] SET...",
    .description = "They stay drained across restarts, until \"hydractl resume\". Commands from\n"
                   "exec and shell still run on them.",
    .example = "hydractl drain --wait --reason 'new disks' 'node[1-3]'",
    .flags = (const flag[]){{"reason", 0, "TEXT", "for \"hydractl nodes\" to show"},
                            {"wait", 0, NULL, "return when they run no task"},
                            NODE_FLAGS,
                            {0}},
    .max_arguments = ANY_NUMBER,
    .run_with_manager = drain,
};

const command resume_command = {
    .name = "resume",
    .summary = "Give drained nodes tasks again",
    .usage = "SET...",
    .example = "hydractl resume 'node[1-3]'",
    .flags = (const flag[]){NODE_FLAGS, {0}},
    .max_arguments = ANY_NUMBER,
    .run_with_manager = resume,
};

const command remove_command = {
    .name = "remove",
    .summary = "Revoke nodes' certificates, and free their names",
    .usage = "[--force] SET...",
    .description = "A removed node's daemon exits. It needs a token to join again.",
    .example = "hydractl drain --wait node3 && hydractl remove node3",
    .flags =
        (const flag[]){{"force", 0, NULL, "even if they run tasks, which start again elsewhere"},
                       NODE_FLAGS,
                       {0}},
    .max_arguments = ANY_NUMBER,
    .run_with_manager = remove_nodes,
};
