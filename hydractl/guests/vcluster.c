/* hydractl vcluster create, list and remove. */
#include <inttypes.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/secret.h"
#include "hydra/v1/guests.hydra.h"
#include "hydractl/amounts.h"
#include "hydractl/flag_words.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

#define POLL_MS 200

static Hydra__V1__ListVirtualClustersResponse *fetch(hydra_channel *channel, hydra_status *status) {
    Hydra__V1__ListVirtualClustersRequest request = HYDRA__V1__LIST_VIRTUAL_CLUSTERS_REQUEST__INIT;
    return hydra_v1_guests_list_virtual_clusters(channel, &request, &prompt_call, status);
}

/* ---- vcluster create ---- */

/* Brings `*cluster` up to date, and says what it has begun to wait for. */
static bool catch_up(Hydra__V1__VirtualCluster **cluster,
                     const Hydra__V1__ListVirtualClustersResponse *listing) {
    for (size_t i = 0; i < listing->n_virtual_clusters; i++) {
        const Hydra__V1__VirtualCluster *listed = listing->virtual_clusters[i];
        if (listed->job_id == (*cluster)->job_id) {
            if (listed->notice[0] && strcmp(listed->notice, (*cluster)->notice)) {
                report_note("%s", listed->notice);
            }
            hydra_message_free(*cluster);
            *cluster = copy_message(&listed->base);
            return listed->nodes_failed == 0;
        }
    }
    return false;
}

static bool wait_until_up(hydra_channel *channel, Hydra__V1__VirtualCluster **cluster,
                          hydra_status *status) {
    bool ok = true;
    while (ok && (*cluster)->nodes_up < (*cluster)->node_count) {
        sleep_ms(POLL_MS);
        Hydra__V1__ListVirtualClustersResponse *listing = fetch(channel, status);
        ok = listing ? catch_up(cluster, listing) ||
                           hydra_status_set(status, HYDRA_ABORTED,
                                            "%s did not come up whole; see \"hydractl job info "
                                            "--failed %" PRId64 "\"",
                                            (*cluster)->name, (*cluster)->job_id)
                     : status->code == HYDRA_UNAVAILABLE;
        hydra_message_free(listing);
    }
    return ok;
}

static void print_name(const void *message) {
    const Hydra__V1__VirtualCluster *cluster = message;
    report_note("%s %s, and will take any job of yours; --label %s keeps a job there, and "
                "--exclude keeps it off",
                cluster->nodes,
                cluster->nodes_up == cluster->node_count ? "joined" : "will join once booted",
                cluster->label);
    puts(cluster->name);
}

static exit_status send_request(const invocation *invocation, hydra_channel *channel,
                                Hydra__V1__CreateVirtualClusterRequest request) {
    char request_id[RANDOM_ID_SIZE];
    request.request_id = request_id;
    hydra_status status;
    Hydra__V1__VirtualCluster *made =
        hy_random_id(request_id, &status)
            ? hydra_v1_guests_create_virtual_cluster(channel, &request, &prompt_call, &status)
            : NULL;
    if (made && made->notice[0]) {
        report_note("%s", made->notice);
    }
    if (made && flag_given(invocation, "wait") && !wait_until_up(channel, &made, &status)) {
        hydra_message_free(made);
        made = NULL;
    }
    return show_reply(invocation, &hydra_v1_guests_proto, made, &status, print_name);
}

static exit_status create(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__CreateVirtualClusterRequest request =
        HYDRA__V1__CREATE_VIRTUAL_CLUSTER_REQUEST__INIT;
    Hydra__V1__Requirements requirements = HYDRA__V1__REQUIREMENTS__INIT;
    if (!flag_int32(invocation, "nodes", 1, INT32_MAX, &request.node_count) ||
        !flag_int32(invocation, "cpus", 1, NODE_MAX_CPUS, &requirements.cpus) ||
        !flag_size(invocation, "mem", &requirements.memory_bytes) ||
        !flag_integer(invocation, "reservation", 1, INT64_MAX, &request.reservation)) {
        return EXIT_USAGE;
    }
    if (request.node_count == 0 || !flag_given(invocation, "image")) {
        return report_usage(invocation, "say how many --nodes to start, and from which --image");
    }
    words labels = flag_words(invocation, "host-label");
    requirements.nodes = flag_joined(invocation, "hosts");
    requirements.labels = labels.items;
    requirements.n_labels = labels.count;
    request.name = invocation->argument_count > 0 ? invocation->arguments[0] : "";
    request.image = flag_or_empty(invocation, "image");
    request.project = flag_or_empty(invocation, "project");
    request.requirements = &requirements;
    exit_status result = send_request(invocation, channel, request);
    free(requirements.nodes);
    words_free(&labels);
    return result;
}

const command vcluster_create_command = {
    .name = "vcluster create",
    .summary =
        "Start virtual machines that join as nodes of your own, and print their group's name",
    .usage = "[NAME] --nodes N --image IMAGE [FLAGS]",
    .description = "The nodes are NAME-1 to NAME-N, with the label vcluster=NAME. They take only\n"
                   "your tasks, and hold their hosts' CPUs until you remove them.",
    .example = "hydractl vcluster create lab --nodes 4 --image small --wait\n"
               "seq 100 | hydractl map --label vcluster=lab -- echo",
    .flags = (const flag[]){{"nodes", 0, "N", "how many guests"},
                            {"image", 0, "IMAGE", "what they start from"},
                            {"cpus", 0, "N", "the CPUs of each (1)"},
                            {"mem", 0, "SIZE", "the memory of each (256M)"},
                            {"hosts", 0, "SET", "run them only on these nodes; it can repeat"},
                            {"host-label", 0, "WORD", "or on nodes with this label; it can repeat"},
                            {"project", 0, "NAME", "the project that it is for (your only one)"},
                            {"reservation", 0, "ID", "run them in this reservation of yours"},
                            {"wait", 0, NULL, "return once all have joined"},
                            JSON_FLAG,
                            {0}},
    .max_arguments = 1,
    .run_with_manager = create,
};

/* ---- vcluster list ---- */

static void print_listing(const void *message) {
    const Hydra__V1__ListVirtualClustersResponse *listing = message;
    table table = table_with_headings(
        (const char *[]){"NAME", "JOB", "USER", "IMAGE", "UP", "NODES", "CREATED", "NOTE", NULL});
    for (size_t i = 0; i < listing->n_virtual_clusters; i++) {
        const Hydra__V1__VirtualCluster *cluster = listing->virtual_clusters[i];
        table_add(&table, "%s", cluster->name);
        table_add(&table, "%" PRId64, cluster->job_id);
        table_add(&table, "%s", cluster->user);
        table_add(&table, "%s", cluster->image);
        table_add(&table, "%d/%d", cluster->nodes_up, cluster->node_count);
        table_add(&table, "%s", cluster->nodes);
        table_add_date(&table, cluster->created_ms);
        if (cluster->nodes_failed > 0) {
            table_add(&table, "%d failed; see \"hydractl job info --failed %" PRId64 "\"",
                      cluster->nodes_failed, cluster->job_id);
        } else {
            table_add(&table, "%s", cluster->notice);
        }
    }
    table_print(&table);
}

static exit_status list(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__ListVirtualClustersResponse *listing = fetch(channel, &status);
    return show_reply(invocation, &hydra_v1_guests_proto, listing, &status, print_listing);
}

const command vcluster_list_command = {
    .name = "vcluster list",
    .summary = "List your virtual clusters",
    .usage = "[--json]",
    .example = "hydractl vcluster list",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .run_with_manager = list,
};

/* ---- vcluster remove ---- */

static exit_status remove_cluster(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__RemoveVirtualClusterRequest request =
        HYDRA__V1__REMOVE_VIRTUAL_CLUSTER_REQUEST__INIT;
    request.name = invocation->arguments[0];
    hydra_status status;
    Hydra__V1__RemoveVirtualClusterResponse *reply =
        hydra_v1_guests_remove_virtual_cluster(channel, &request, &prompt_call, &status);
    return confirm_reply(reply, &status, "removed %s", request.name);
}

const command vcluster_remove_command = {
    .name = "vcluster remove",
    .summary = "End a virtual cluster's guests, and queue their tasks again",
    .usage = "NAME",
    .example = "hydractl vcluster remove lab",
    .min_arguments = 1,
    .max_arguments = 1,
    .run_with_manager = remove_cluster,
};
