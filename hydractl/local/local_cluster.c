/* hydractl up and down: a cluster on this machine alone. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cluster/archive/tree.h"
#include "cluster/connect.h"
#include "cluster/files.h"
#include "cluster/program/clock.h"
#include "cluster/program/daemon.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/management.hydra.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/local/local_daemon.h"
#include "hydractl/local/local_nodes.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"

#define DEFAULT_NODES 3
#define MAX_LOCAL_NODES 256
#define START_TIMEOUT_MS 60000
#define STOP_TIMEOUT_MS 10000
#define POLL_MS 10

#define LOOPBACK "127.0.0.1:"

/* Held while "up" or "down" runs. It keeps the last size and HTTP address, and briefly a token for
 * new nodes. */
#define LOCAL_DIRECTORY "local"
#define SIZE_FILE LOCAL_DIRECTORY "/size"
#define HTTP_ADDRESS_FILE LOCAL_DIRECTORY "/http-address"
#define JOIN_TOKEN_FILE LOCAL_DIRECTORY "/join.token"

typedef struct local_cluster {
    path home;
    int64_t node_count;
    int64_t cpus;
    local_daemon manager;
    local_daemon nodes[MAX_LOCAL_NODES];
    int64_t deadline_ms;

    token administrator;
    hydra_channel *channel;
    path http_address_file;
    path join_token_file;
    int64_t join_token_id; /* 0 until one is needed */
} local_cluster;

static bool open_cluster(local_cluster *cluster, hydra_status *status) {
    path directory;
    if (!hy_home_path(&cluster->home, NULL, status) ||
        !hy_home_path(&directory, LOCAL_DIRECTORY, status) ||
        !hy_home_path(&cluster->http_address_file, HTTP_ADDRESS_FILE, status) ||
        !hy_home_path(&cluster->join_token_file, JOIN_TOKEN_FILE, status)) {
        return false;
    }
    cluster->manager = (local_daemon){.home = cluster->home.text, .name = LOCAL_MANAGER_NAME};
    for (int i = 0; i < MAX_LOCAL_NODES; i++) {
        cluster->nodes[i].home = cluster->home.text;
        snprintf(cluster->nodes[i].name, sizeof cluster->nodes[i].name, "node%d", i + 1);
    }
    int64_t deadline_ms = monotonic_ms() + START_TIMEOUT_MS;
    while (!directory_claim(directory.text, status)) {
        if (status->code != HYDRA_ALREADY_EXISTS || monotonic_ms() > deadline_ms) {
            return false;
        }
        sleep_ms(POLL_MS);
    }
    return true;
}

/* ---- up ---- */

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

/* What no flag gave is as it was last time, or else the default. A negative number is not given. */
static bool settle_size(local_cluster *cluster, hydra_status *status) {
    path file;
    if (!hy_home_path(&file, SIZE_FILE, status)) {
        return false;
    }
    char *last = hy_file_read(file.text, NULL);
    char *rest = last;
    int64_t last_count = last ? strtoll(last, &rest, 10) : DEFAULT_NODES;
    if (cluster->node_count < 0) {
        cluster->node_count = clamp(last_count, 0, MAX_LOCAL_NODES);
    }
    if (cluster->cpus < 0) {
        int64_t share = sysconf(_SC_NPROCESSORS_ONLN) / clamp(cluster->node_count, 1, INT32_MAX);
        cluster->cpus = clamp(last ? strtoll(rest, NULL, 10) : share, 1, NODE_MAX_CPUS);
    }
    free(last);
    char *text = format_text("%" PRId64 " %" PRId64 "\n", cluster->node_count, cluster->cpus);
    bool ok = hy_file_replace(file.text, text, status);
    free(text);
    return ok;
}

static bool read_administrator(local_cluster *cluster, hydra_status *status) {
    path file;
    return hy_home_path(&file, ADMINISTRATOR_TOKEN_FILE, status) &&
           hy_token_read(&cluster->administrator, file.text, status);
}

static Hydra__V1__ListNodesResponse *list_nodes(local_cluster *cluster, hydra_status *status) {
    Hydra__V1__ListNodesRequest request = HYDRA__V1__LIST_NODES_REQUEST__INIT;
    return hydra_v1_monitoring_list_nodes(cluster->channel, &request, &prompt_call, status);
}

/* The manager writes its address into the token once it listens, so each try reads it again. */
static bool reach_manager(local_cluster *cluster, hydra_status *status) {
    hydra_channel_destroy(cluster->channel);
    cluster->channel = read_administrator(cluster, status)
                           ? hy_manager_dial_as_bearer(&cluster->administrator, NULL, NULL, status)
                           : NULL;
    Hydra__V1__ListNodesResponse *reply = cluster->channel ? list_nodes(cluster, status) : NULL;
    bool ok = reply != NULL;
    hydra_message_free(reply);
    return ok;
}

/* Pauses before another try. At the deadline it fails instead, keeping the cause in `status`. */
static bool keep_waiting(const local_cluster *cluster, hydra_status *status) {
    if (monotonic_ms() > cluster->deadline_ms) {
        return hydra_status_set(status, HYDRA_DEADLINE_EXCEEDED,
                                "the cluster did not come up: %s (see the logs in %s)",
                                status->message, cluster->home.text);
    }
    sleep_ms(POLL_MS);
    return true;
}

static const char *last_or_free_port(const char *last) {
    return last && !strncmp(last, LOOPBACK, strlen(LOOPBACK)) ? last : LOOPBACK "0";
}

static bool start_manager(local_cluster *cluster, hydra_status *status) {
    const char *last = read_administrator(cluster, NULL) ? cluster->administrator.addresses : NULL;
    char *last_http = hy_file_read(cluster->http_address_file.text, NULL);
    const char *arguments[] = {"hydra-manager",
                               "--listen",
                               last_or_free_port(last),
                               "--http",
                               last_or_free_port(last_http),
                               NULL};
    bool ok = local_daemon_start(&cluster->manager, arguments, status);
    free(last_http);
    return ok;
}

static bool remember_http_address(local_cluster *cluster, hydra_status *status) {
    Hydra__V1__GetStatusRequest request = HYDRA__V1__GET_STATUS_REQUEST__INIT;
    Hydra__V1__ClusterStatus *reply =
        hydra_v1_monitoring_get_status(cluster->channel, &request, &prompt_call, status);
    bool ok =
        reply && hy_file_replace(cluster->http_address_file.text, reply->http_address, status);
    hydra_message_free(reply);
    return ok;
}

static bool bring_up_manager(local_cluster *cluster, hydra_status *status) {
    if (!local_daemon_is_running(&cluster->manager) && !start_manager(cluster, status)) {
        return false;
    }
    while (!reach_manager(cluster, status)) {
        if (!local_daemon_check(&cluster->manager, status) || !keep_waiting(cluster, status)) {
            return false;
        }
    }
    return remember_http_address(cluster, status);
}

static bool issue_join_token(local_cluster *cluster, hydra_status *status) {
    Hydra__V1__IssueTokenRequest request = HYDRA__V1__ISSUE_TOKEN_REQUEST__INIT;
    request.role = HYDRA__V1__ROLE__ROLE_NODE;
    request.name = "hydractl-up";
    Hydra__V1__IssueTokenResponse *reply =
        hydra_v1_management_issue_token(cluster->channel, &request, &prompt_call, status);
    bool ok = reply && hy_file_replace(cluster->join_token_file.text, reply->token, status);
    cluster->join_token_id = reply && reply->credential ? reply->credential->id : 0;
    hydra_message_free(reply);
    return ok;
}

static void withdraw_join_token(local_cluster *cluster) {
    if (cluster->join_token_id == 0) {
        return;
    }
    Hydra__V1__RevokeCredentialRequest request = HYDRA__V1__REVOKE_CREDENTIAL_REQUEST__INIT;
    request.id = cluster->join_token_id;
    hydra_message_free(
        hydra_v1_management_revoke_credential(cluster->channel, &request, &prompt_call, NULL));
    unlink(cluster->join_token_file.text);
}

static bool has_certificate(const Hydra__V1__ListCredentialsResponse *listing, const char *name) {
    for (size_t i = 0; i < listing->n_credentials; i++) {
        const Hydra__V1__Credential *each = listing->credentials[i];
        if (each->kind == HYDRA__V1__CREDENTIAL__KIND__CERTIFICATE && !strcmp(each->name, name)) {
            return true;
        }
    }
    return false;
}

/* A node that was removed could only exit again, so it starts afresh. Another cluster's is kept. */
static bool forget_if_removed(local_cluster *cluster, const char *name, hydra_status *status) {
    path directory;
    token joined;
    if (!hy_path_format(&directory, NULL, "%s/" NODES_DIRECTORY "/%s", cluster->home.text, name) ||
        !local_node_has(directory.text, NODE_CERTIFICATE_FILE) ||
        !local_node_read_cluster(directory.text, &joined, NULL) ||
        strcmp(joined.cluster_id, cluster->administrator.cluster_id) != 0) {
        return true;
    }
    Hydra__V1__ListCredentialsRequest request = HYDRA__V1__LIST_CREDENTIALS_REQUEST__INIT;
    Hydra__V1__ListCredentialsResponse *listing =
        hydra_v1_management_list_credentials(cluster->channel, &request, &prompt_call, status);
    bool ok = listing != NULL;
    if (ok && !has_certificate(listing, name)) {
        report_note("%s was removed, and joins again as a new node", name);
        hy_tree_remove(directory.text);
    }
    hydra_message_free(listing);
    return ok;
}

static bool start_node(local_cluster *cluster, local_daemon *node, hydra_status *status) {
    if (!forget_if_removed(cluster, node->name, status) ||
        (cluster->join_token_id == 0 && !issue_join_token(cluster, status))) {
        return false;
    }
    char *cpus = format_text("%" PRId64, cluster->cpus);
    char *share = format_text("%td/%" PRId64, node - cluster->nodes + 1, cluster->node_count);
    const char *token_file = cluster->join_token_file.text;
    const char *address = cluster->administrator.addresses;
    const char *arguments[] = {"hydra-node", "--name",      node->name, "--cpus",
                               cpus,         "--manager",   address,    "--token-file",
                               token_file,   "--gpu-share", share,      NULL};
    bool ok = local_daemon_start(node, arguments, status);
    free(share);
    free(cpus);
    return ok;
}

static const Hydra__V1__Node *find_up(const Hydra__V1__ListNodesResponse *listing,
                                      const char *name) {
    for (size_t i = 0; i < listing->n_nodes; i++) {
        const Hydra__V1__Node *node = listing->nodes[i];
        if (node->state == HYDRA__V1__NODE__STATE__UP && !strcmp(node->name, name)) {
            return node;
        }
    }
    return NULL;
}

static bool are_nodes_up(local_cluster *cluster, int *cpus, hydra_status *status) {
    Hydra__V1__ListNodesResponse *listing = list_nodes(cluster, status);
    bool ok = listing != NULL;
    *cpus = 0;
    for (int i = 0; ok && i < cluster->node_count; i++) {
        const char *name = cluster->nodes[i].name;
        const Hydra__V1__Node *node = find_up(listing, name);
        *cpus += node ? node->cpus : 0;
        ok = node || hydra_status_set(status, HYDRA_UNAVAILABLE, "%s has not joined", name);
    }
    hydra_message_free(listing);
    return ok;
}

/* It looks at the daemons on each round, because one that was just killed may still seem alive. */
static bool bring_up_nodes(local_cluster *cluster, int *cpus, hydra_status *status) {
    for (;;) {
        for (int i = 0; i < cluster->node_count; i++) {
            local_daemon *node = &cluster->nodes[i];
            bool is_missing = node->child == 0 && !local_daemon_is_running(node);
            if (is_missing ? !start_node(cluster, node, status)
                           : !local_daemon_check(node, status)) {
                return false;
            }
        }
        if (are_nodes_up(cluster, cpus, status)) {
            return true;
        }
        if (!keep_waiting(cluster, status)) {
            return false;
        }
    }
}

static bool is_overridden(void) {
    path login;
    return getenv("HYDRA_TOKEN") || getenv("HYDRA_MANAGER") ||
           (hy_home_path(&login, LOGIN_TOKEN_FILE, NULL) && access(login.text, F_OK) == 0);
}

static bool bring_up(local_cluster *cluster, hydra_status *status) {
    if (!open_cluster(cluster, status) || !settle_size(cluster, status)) {
        return false;
    }
    if (is_overridden()) {
        report_note("other commands will use your login, HYDRA_TOKEN or HYDRA_MANAGER first");
    }
    /* The daemons inherit this environment, and start in another directory. */
    unsetenv("HYDRA_TOKEN");
    unsetenv("HYDRA_MANAGER");
    if (setenv("HYDRA_HOME", cluster->home.text, true) != 0) {
        out_of_memory();
    }
    cluster->deadline_ms = monotonic_ms() + START_TIMEOUT_MS;
    int cpus = 0;
    if (!bring_up_manager(cluster, status) || !bring_up_nodes(cluster, &cpus, status)) {
        return false;
    }
    report_note("cluster %s is up at %s, with %d node%s and %d CPU%s",
                cluster->administrator.cluster_id, cluster->administrator.addresses,
                (int)cluster->node_count, cluster->node_count == 1 ? "" : "s", cpus,
                cpus == 1 ? "" : "s");
    return true;
}

static exit_status run_up(const invocation *invocation) {
    local_cluster cluster = {.node_count = -1, .cpus = -1};
    if (!flag_integer(invocation, "nodes", 0, MAX_LOCAL_NODES, &cluster.node_count) ||
        !flag_integer(invocation, "cpus", 1, NODE_MAX_CPUS, &cluster.cpus)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    bool ok = bring_up(&cluster, &status);
    withdraw_join_token(&cluster);
    hydra_channel_destroy(cluster.channel);
    return ok ? EXIT_OK : report_status(&status);
}

const command up_command = {
    .name = "up",
    .summary = "Start a cluster on this machine",
    .usage = "[--nodes N] [--cpus C]",
    .description =
        "Starts a manager and node1 to nodeN in the background, on loopback, and returns\n"
        "when they have joined. Run again, it restarts whatever has died or was removed,\n"
        "at the same address and by default the same size. Logs and pid files are in\n"
        "$HYDRA_HOME.",
    .example = "hydractl up --nodes 3",
    .flags =
        (const flag[]){{"nodes", 0, "N", "how many nodes (3)"},
                       {"cpus", 0, "C", "tasks that each runs at once (its share of the CPUs)"},
                       {0}},
    .run = run_up,
};

/* ---- down ---- */

/* Returns how many are still running. */
static int signal_all(const local_daemon *daemons, int count, int signal) {
    int running = 0;
    for (int i = 0; i < count; i++) {
        if (local_daemon_signal(&daemons[i], signal)) {
            running++;
        } else {
            local_daemon_forget(&daemons[i]);
        }
    }
    return running;
}

static bool stop_with(const local_daemon *daemons, int count, int signal) {
    int64_t deadline_ms = monotonic_ms() + STOP_TIMEOUT_MS;
    for (; signal_all(daemons, count, signal) > 0; signal = 0) {
        if (monotonic_ms() > deadline_ms) {
            return false;
        }
        sleep_ms(POLL_MS);
    }
    return true;
}

static bool stop(const local_daemon *daemons, int count) {
    return stop_with(daemons, count, SIGTERM) || stop_with(daemons, count, SIGKILL);
}

static exit_status run_down(const invocation *invocation) {
    (void)invocation;
    local_cluster cluster = {0};
    hydra_status status;
    if (!open_cluster(&cluster, &status)) {
        return report_status(&status);
    }
    if (signal_all(&cluster.manager, 1, 0) + signal_all(cluster.nodes, MAX_LOCAL_NODES, 0) == 0) {
        report_note("nothing that \"hydractl up\" started is running");
        return EXIT_OK;
    }
    bool manager_stopped = stop(&cluster.manager, 1);
    if (!stop(cluster.nodes, MAX_LOCAL_NODES) || !manager_stopped) {
        return report_failure("a daemon will not stop: see the pid files in %s", cluster.home.text);
    }
    if (local_daemon_is_running(&cluster.manager)) {
        report_note("the nodes have stopped; the manager runs on, as \"up\" did not start it");
    } else {
        report_note("the cluster is down; its state is kept in %s", cluster.home.text);
    }
    return EXIT_OK;
}

const command down_command = {
    .name = "down",
    .summary = "Stop the cluster that up started, and keep its state",
    .usage = "",
    .description = "Running tasks are ended. Unfinished jobs carry on after the next \"up\".",
    .example = "hydractl down",
    .run = run_down,
};
