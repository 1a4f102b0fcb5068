/* Checks of this machine's credentials, and of the way to their manager. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/connect.h"
#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "hydractl/doctor/checks.h"
#include "hydractl/local/local_nodes.h"

#define MOST_LOCAL_NODES 16

#define NEW_CREDENTIAL "run \"hydractl login --user NAME\", or ask an administrator for a token"

/* NULL unless the manager both answers and admits the caller. */
static Hydra__V1__ClusterStatus *ask(const examination *examination, hydra_channel *channel,
                                     hydra_status *status) {
    Hydra__V1__GetStatusRequest request = HYDRA__V1__GET_STATUS_REQUEST__INIT;
    hydra_call_options options = {.timeout_ms = examination->timeout_ms};
    return channel ? hydra_v1_monitoring_get_status(channel, &request, &options, status) : NULL;
}

static bool is_refusal(const hydra_status *status) {
    return status->code == HYDRA_UNAUTHENTICATED || status->code == HYDRA_PERMISSION_DENIED;
}

static const char *chosen_address(const examination *examination) {
    return hy_current_address(flag_value(examination->invocation, "manager"));
}

static void note_unreachable(examination *examination, const token *token,
                             const hydra_status *status) {
    examination->needs_avahi |= token->advertised && !chosen_address(examination);
    findings_add(&examination->findings, "manager", VERDICT_FAULT,
                 "on its machine, start hydra-manager (or run \"hydractl up\" if that made it) and "
                 "let its port through any firewall; or say where it is with --manager",
                 "cannot reach cluster %s: %s", token->cluster_id, status->message);
}

static void note_reachable(examination *examination, const token *token) {
    examination->spares_avahi = !token->advertised;
    findings_add(&examination->findings, "manager", VERDICT_OK, "", "cluster %s answers",
                 token->cluster_id);
}

/* ---- A person's ---- */

static const char *const stored_tokens[] = {LOGIN_TOKEN_FILE, ADMINISTRATOR_TOKEN_FILE};

static void check_privacy(findings *findings, const char *file) {
    struct stat facts;
    if (file && stat(file, &facts) == 0 && S_ISREG(facts.st_mode) && (facts.st_mode & S_IROTH)) {
        findings_add(findings, "credentials", VERDICT_WARNING, "run \"chmod 600\" on it",
                     "the mode of %s lets anyone read it", file);
    }
}

static bool has_any_token(const hydra_cluster_options *options) {
    const char *variable = getenv("HYDRA_TOKEN");
    bool has_any = options->token_file || (variable && variable[0]);
    for (size_t i = 0; !has_any && i < COUNT_OF(stored_tokens); i++) {
        path file;
        has_any = hy_home_path(&file, stored_tokens[i], NULL) && access(file.text, F_OK) == 0;
    }
    return has_any;
}

static void check_token_files(examination *examination) {
    check_privacy(&examination->findings, flag_value(examination->invocation, "token-file"));
    for (size_t i = 0; i < COUNT_OF(stored_tokens); i++) {
        path file;
        if (hy_home_path(&file, stored_tokens[i], NULL)) {
            check_privacy(&examination->findings, file.text);
        }
    }
}

static void check_token(examination *examination, const token *token) {
    findings *findings = &examination->findings;
    hydra_status status;
    hydra_channel *channel =
        hy_manager_dial_as_bearer(token, chosen_address(examination), NULL, &status);
    Hydra__V1__ClusterStatus *cluster = ask(examination, channel, &status);
    if (cluster) {
        note_reachable(examination, token);
        examination->spares_avahi = !cluster->advertises; /* admin.token never says that it does */
        findings_add(findings, "credentials", VERDICT_OK, "", "the manager accepts yours");
        check_cluster(examination, channel, cluster);
    } else if (is_refusal(&status)) {
        note_reachable(examination, token);
        findings_add(findings, "credentials", VERDICT_FAULT, NEW_CREDENTIAL, "%s", status.message);
    } else {
        note_unreachable(examination, token, &status);
        findings_add(findings, "credentials", VERDICT_SKIPPED, "",
                     "yours is well formed, but only its manager can judge it");
    }
    hydra_message_free(cluster);
    hydra_channel_destroy(channel);
}

/* ---- Those of the nodes that have joined from this account ---- */

static hydra_tls *load_identity(const char *directory, token *cluster, hydra_status *status) {
    char *certificate = local_node_read(directory, NODE_CERTIFICATE_FILE, status);
    char *key = certificate ? local_node_read(directory, NODE_KEY_FILE, status) : NULL;
    hydra_tls *tls = NULL;
    if (key && local_node_read_cluster(directory, cluster, status)) {
        char fingerprint[HEX_SIZE(DIGEST_BYTES)];
        hydra_tls_options options = hy_manager_tls_options(cluster, fingerprint);
        options.certificate_pem = certificate;
        options.key_pem = key;
        tls = hydra_tls_create(&options, status);
    }
    hy_secret_free(key);
    free(certificate);
    return tls;
}

/* A node may not ask for the status, and only one that the manager knows is told so. */
static bool check_node(examination *examination, const char *directory, bool is_first) {
    token cluster;
    hydra_status status;
    hydra_tls *tls = load_identity(directory, &cluster, &status);
    hydra_channel *channel = tls ? hy_manager_dial(&cluster, chosen_address(examination),
                                                   (hydra_channel_options){.tls = tls}, &status)
                                 : NULL;
    hydra_message_free(ask(examination, channel, &status));
    bool is_unreachable = tls && !is_refusal(&status);
    if (tls && !is_unreachable && is_first) {
        note_reachable(examination, &cluster);
    }
    if (is_unreachable && local_node_has(directory, NODE_LISTEN_FILE)) {
        findings_add(&examination->findings, "manager", VERDICT_SKIPPED,
                     "\"hydractl nodes\" on the manager's machine shows whether it is up",
                     "the node in %s has --listen, so its manager need not be reachable from here",
                     directory);
    } else if (is_unreachable) {
        note_unreachable(examination, &cluster, &status);
    } else if (tls && status.code == HYDRA_PERMISSION_DENIED) {
        findings_add(&examination->findings, "credentials", VERDICT_OK, "",
                     "the manager accepts the node in %s", directory);
    } else {
        findings_add(&examination->findings, "credentials", VERDICT_FAULT,
                     "remove that directory, and start hydra-node with a token to join again",
                     "the node in %s: %s", directory, status.message);
    }
    hydra_channel_destroy(channel);
    hydra_tls_destroy(tls);
    return !is_unreachable;
}

/* Returns whether there are any. */
static bool check_nodes(examination *examination) {
    path home;
    words nodes = hy_home_path(&home, NULL, NULL) ? local_nodes_list(home.text) : (words){0};
    bool goes_on = true;
    for (size_t i = 0; goes_on && i < nodes.count && i < MOST_LOCAL_NODES; i++) {
        goes_on = check_node(examination, nodes.items[i], i == 0);
    }
    bool has_any = nodes.count > 0;
    words_free(&nodes);
    return has_any;
}

void check_access(examination *examination) {
    findings *findings = &examination->findings;
    hydra_cluster_options options = {.token_file =
                                         flag_value(examination->invocation, "token-file")};
    token token = {0};
    hydra_status status;
    if (hy_current_token(&options, &token, &status)) {
        check_token(examination, &token);
    } else if (has_any_token(&options)) {
        findings_add(findings, "manager", VERDICT_SKIPPED, "", "only a credential leads to it");
        findings_add(findings, "credentials", VERDICT_FAULT, NEW_CREDENTIAL, "%s", status.message);
    } else if (!check_nodes(examination)) {
        findings_add(findings, "manager", VERDICT_SKIPPED, "", "only a credential leads to it");
        findings_add(findings, "credentials", VERDICT_WARNING,
                     "start a cluster with \"hydractl up\", or use \"hydractl login\"",
                     "this account has none");
    }
    check_token_files(examination);
    explicit_bzero(&token, sizeof token);
}
