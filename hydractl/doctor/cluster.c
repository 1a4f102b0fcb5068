/* Checks of what the manager says of itself and of its nodes. */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "hydractl/doctor/checks.h"

/* What is wrong with a node, such as the cause that it reports; or NULL if nothing is. */
typedef const char *symptom(const Hydra__V1__Node *node, const Hydra__V1__ClusterStatus *cluster);

static bool is_up(const Hydra__V1__Node *node) {
    return node->state == HYDRA__V1__NODE__STATE__UP;
}

static const char *being_down(const Hydra__V1__Node *node,
                              const Hydra__V1__ClusterStatus *cluster) {
    (void)cluster;
    return is_up(node) || node->drained ? NULL : "";
}

static const char *problem(const Hydra__V1__Node *node, const Hydra__V1__ClusterStatus *cluster) {
    (void)cluster;
    return is_up(node) && node->problem[0] ? node->problem : NULL;
}

static const char *restarting(const Hydra__V1__Node *node,
                              const Hydra__V1__ClusterStatus *cluster) {
    (void)cluster;
    return is_up(node) && node->report && node->report->is_restarting ? "" : NULL;
}

/* One that waits to restart has probably been upgraded already. */
static const char *other_version(const Hydra__V1__Node *node,
                                 const Hydra__V1__ClusterStatus *cluster) {
    return is_up(node) && !restarting(node, cluster) && strcmp(node->version, cluster->version)
               ? node->version
               : NULL;
}

/* A node that runs only its owner's tasks reports no cause, and needs no sandbox. */
static const char *no_sandbox(const Hydra__V1__Node *node,
                              const Hydra__V1__ClusterStatus *cluster) {
    (void)cluster;
    const Hydra__V1__Report *report = node->report;
    return is_up(node) && report && !node->guest_of_job && !report->can_sandbox &&
                   report->sandbox_problem[0]
               ? report->sandbox_problem
               : NULL;
}

static verdict judge_disk(const Hydra__V1__Node *node) {
    return is_up(node) && node->report && node->report->disk
               ? judge_space(node->report->disk->available_bytes)
               : VERDICT_OK;
}

static const char *low_disk(const Hydra__V1__Node *node, const Hydra__V1__ClusterStatus *cluster) {
    (void)cluster;
    return judge_disk(node) == VERDICT_WARNING ? "" : NULL;
}

static const char *full_disk(const Hydra__V1__Node *node, const Hydra__V1__ClusterStatus *cluster) {
    (void)cluster;
    return judge_disk(node) == VERDICT_FAULT ? "" : NULL;
}

#define FREE_SPACE "free some space there, or move the node's HYDRA_HOME to a larger disk"

static const struct ailment {
    symptom *find;
    const char *check;
    verdict verdict;
    const char *text;
    const char *fix;
} ailments[] = {
    {being_down, "nodes", VERDICT_WARNING, "down",
     "run \"hydractl doctor\" there and start hydra-node, or drop it with \"hydractl remove\""},
    {problem, "nodes", VERDICT_FAULT, "cannot run tasks",
     "mend the cause there, and the node is tried again"},
    {restarting, "nodes", VERDICT_WARNING, "taking no new task, to restart",
     "wait for the tasks, execs, shells, copies and detached runs that the node's log counts, or "
     "end them by stopping and starting hydra-node there"},
    {other_version, "versions", VERDICT_WARNING, "not the manager's version",
     "upgrade the manager and then the nodes; \"hydractl nodes\" shows each one's version"},
    {no_sandbox, "sandbox", VERDICT_WARNING, "taking only administrators' tasks",
     "run \"hydractl doctor\" there, mend the cause and restart the node"},
    {low_disk, "disk", VERDICT_WARNING, "low on disk space", FREE_SPACE},
    {full_disk, "disk", VERDICT_FAULT, "out of disk space", FREE_SPACE},
};

/* One finding covers all the nodes that have the ailment, and quotes the first. */
static void look_for(const struct ailment *ailment, const Hydra__V1__ListNodesResponse *list,
                     const Hydra__V1__ClusterStatus *cluster, findings *findings) {
    name_list names = {0};
    const char *first = NULL;
    for (size_t i = 0; i < list->n_nodes; i++) {
        const char *cause = ailment->find(list->nodes[i], cluster);
        if (cause) {
            name_list_add(&names, list->nodes[i]->name);
            first = first ? first : cause;
        }
    }
    if (first) {
        char *folded = name_list_fold(&names);
        findings_add(findings, ailment->check, ailment->verdict, ailment->fix, "%s: %s%s%s", folded,
                     ailment->text, first[0] ? ": " : "", first);
        free(folded);
    }
}

static void check_nodes(examination *examination, hydra_channel *channel,
                        const Hydra__V1__ClusterStatus *cluster) {
    findings *findings = &examination->findings;
    Hydra__V1__ListNodesRequest request = HYDRA__V1__LIST_NODES_REQUEST__INIT;
    request.refresh = true;
    hydra_status status;
    hydra_call_options options = {.timeout_ms = examination->timeout_ms};
    Hydra__V1__ListNodesResponse *list =
        hydra_v1_monitoring_list_nodes(channel, &request, &options, &status);
    if (!list) {
        findings_add(findings, "nodes", VERDICT_FAULT, "see the manager's log",
                     "cannot list them: %s", status.message);
        return;
    }
    if (list->n_nodes == 0) {
        findings_add(findings, "nodes", VERDICT_WARNING,
                     "run \"hydractl token > node.token\", and on another machine \"hydra-node "
                     "--token-file node.token\"; or add a pool",
                     "the cluster has none now");
    } else if (cluster->nodes_up > 0) {
        findings_add(findings, "nodes", VERDICT_OK, "", "%d up", cluster->nodes_up);
    }
    for (size_t i = 0; i < COUNT_OF(ailments); i++) {
        look_for(&ailments[i], list, cluster, findings);
    }
    hydra_message_free(list);
}

void check_cluster(examination *examination, hydra_channel *channel,
                   const Hydra__V1__ClusterStatus *cluster) {
    findings *findings = &examination->findings;
    if (cluster->problem[0]) {
        findings_add(findings, "manager", VERDICT_FAULT,
                     "mend that on the manager's machine, and work goes on by itself", "%s",
                     cluster->problem);
    }
    if (strcmp(cluster->version, HYDRA_VERSION)) {
        findings_add(findings, "versions", VERDICT_WARNING,
                     "upgrade the older one, and restart the manager if that is it",
                     "the manager is %s, and hydractl is " HYDRA_VERSION, cluster->version);
    } else {
        findings_add(findings, "versions", VERDICT_OK, "", "the manager is " HYDRA_VERSION);
    }
    check_nodes(examination, channel, cluster);
}
