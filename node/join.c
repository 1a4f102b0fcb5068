/* Getting the node's identity, and saying why when that does not work. */
#include "node/join.h"

#include <hydra/discovery.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "cluster/connect.h"
#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "hydra/v1/management.hydra.h"
#include "node/state_format.h"

#define JOIN_TIMEOUT_MS 30000
#define BROWSE_MS 1500
#define SIGHTINGS_SIZE 512

/* ---- Joining ---- */

typedef struct sightings {
    const char *wanted;
    char others[SIGHTINGS_SIZE];
} sightings;

static void on_instances(const hydra_instance *const *instances, size_t count,
                         const hydra_status *status, void *context) {
    (void)status;
    sightings *seen = context;
    size_t prefix_length = strlen(MANAGER_MDNS_PREFIX);
    seen->others[0] = '\0';
    for (size_t i = 0; i < count; i++) {
        const char *name = instances[i]->name;
        if (!strncmp(name, MANAGER_MDNS_PREFIX, prefix_length) &&
            strcmp(name + prefix_length, seen->wanted)) {
            size_t used = strlen(seen->others);
            snprintf(seen->others + used, sizeof seen->others - used, "%scluster %s on %s",
                     used ? ", " : "", name + prefix_length, instances[i]->host);
        }
    }
}

/* The token's own manager may only be down, so seeing others is a hint and not a verdict. */
static char *describe_other_clusters(const token *token) {
    sightings seen = {.wanted = token->cluster_id};
    hydra_browser *browser =
        token->advertised ? hydra_browser_create(NULL, on_instances, &seen, NULL) : NULL;
    if (browser) {
        sleep_ms(BROWSE_MS);
        hydra_browser_destroy(browser);
    }
    if (!seen.others[0]) {
        return copy_text("");
    }
    return format_text(
        "; the token is for cluster %s, but this network has %s: to join that, get a "
        "token from its manager",
        token->cluster_id, seen.others);
}

/* Logs the cause unless it is `*previous`, which it replaces. */
static void explain_failure(const token *token, const hydra_status *status, char **previous) {
    char *others = describe_other_clusters(token);
    char *cause = format_text("%s%s", status->message, others);
    if (!*previous || strcmp(cause, *previous)) {
        log_warning("cannot join cluster %s, and will keep trying: %s", token->cluster_id, cause);
    }
    free(others);
    free(*previous);
    *previous = cause;
}

static Hydra__V1__NodeCertificate *ask_until_answered(hydra_channel *channel, const token *token,
                                                      const Hydra__V1__JoinRequest *request,
                                                      int64_t patience_ms, hydra_status *status) {
    int64_t deadline_ms = patience_ms > 0 ? monotonic_ms() + patience_ms : INT64_MAX;
    hydra_call_options options = {.timeout_ms = JOIN_TIMEOUT_MS};
    Hydra__V1__NodeCertificate *reply;
    char *cause = NULL;
    int failures = 0;
    while (!(reply = hydra_v1_management_join(channel, request, &options, status)) &&
           (status->code == HYDRA_UNAVAILABLE || status->code == HYDRA_DEADLINE_EXCEEDED ||
            status->code == HYDRA_RESOURCE_EXHAUSTED) &&
           monotonic_ms() < deadline_ms) {
        explain_failure(token, status, &cause);
        sleep_ms(backoff_ms(&failures));
    }
    free(cause);
    return reply;
}

static bool save(identity *identity, token token, const char *address, const char *certificate,
                 hydra_status *status) {
    if (address) {
        hy_token_prefer_address(&token, address);
    }
    return identity_set_cluster(identity, &token, status) &&
           identity_set_certificate(identity, certificate, status);
}

static bool join(node *node, const token *token, hydra_status *status) {
    if (token->role != HYDRA__V1__ROLE__ROLE_NODE) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "this token is a person's: make one for nodes with \"hydractl "
                                "token\"");
    }
    identity *identity = &node->identity;
    const node_options *options = node->options;
    Hydra__V1__JoinRequest request = HYDRA__V1__JOIN_REQUEST__INIT;
    request.name = options->name;
    request.signing_request = identity_signing_request(identity, status);
    hydra_channel *channel = request.signing_request
                                 ? hy_manager_dial_as_bearer(token, node->target, NULL, status)
                                 : NULL;
    Hydra__V1__NodeCertificate *reply =
        channel ? ask_until_answered(channel, token, &request, options->grant.patience_ms, status)
                : NULL;
    bool ok = reply && save(identity, *token, options->manager, reply->certificate, status);
    hydra_message_free(reply);
    hydra_channel_destroy(channel);
    free(request.signing_request);
    return ok || hydra_status_set(status, status->code, "cannot join cluster %s: %s",
                                  token->cluster_id, status->message);
}

/* ---- The token ---- */

/* With no token, or no such file, it fails with HYDRA_NOT_FOUND. */
static bool read_token(const node_options *options, token *token, hydra_status *status) {
    if (options->token_file) {
        return hy_token_read(token, options->token_file, status);
    }
    if (!options->token) {
        return hydra_status_set(status, HYDRA_NOT_FOUND,
                                "%s has not joined a cluster: run \"hydractl token > node.token\" "
                                "on the manager's machine, and pass that file to --token-file",
                                options->name);
    }
    bool ok = hy_token_parse(token, options->token, status);
    explicit_bzero(options->token, strlen(options->token));
    return ok || hydra_status_set(status, status->code, "HYDRA_TOKEN: %s", status->message);
}

/* Opening one waits for a writer. A pipe from the shell, such as /dev/fd/63, does not. */
static bool is_named_pipe(const char *file) {
    struct stat facts;
    struct statfs system;
    return stat(file, &facts) == 0 && S_ISFIFO(facts.st_mode) && statfs(file, &system) == 0 &&
           system.f_type != PIPEFS_MAGIC;
}

static bool is_stream(const char *file) {
    struct stat facts;
    return file && stat(file, &facts) == 0 && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode);
}

/* A node that has joined does without one that is gone, or that a pipe has already given. */
static bool find_token(const node_options *options, const char *directory, token *token,
                       bool *is_found, hydra_status *status) {
    bool has_joined = identity_has_joined(directory);
    *is_found = false;
    if (has_joined && options->token_file && is_named_pipe(options->token_file)) {
        return true;
    }
    *is_found = read_token(options, token, status);
    return *is_found ||
           (has_joined && (status->code == HYDRA_NOT_FOUND || is_stream(options->token_file)));
}

static bool check_same_cluster(const char *name, const identity *identity, const token *token,
                               hydra_status *status) {
    return hy_digest_equal(&token->authority_fingerprint,
                           &identity->cluster.authority_fingerprint) ||
           hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "the token is for cluster %s, but %s belongs to cluster %s: to move "
                            "it, remove %s",
                            token->cluster_id, name, identity->cluster.cluster_id,
                            identity->directory.text);
}

static bool use_token(node *node, const char *directory, token *token, hydra_status *status) {
    bool has_token;
    if (!find_token(node->options, directory, token, &has_token, status)) {
        return false;
    }
    if (!directory_claim(directory, status) || !state_format_check(directory, status) ||
        !identity_load(&node->identity, directory, status)) {
        return false;
    }
    identity_note_listening(&node->identity, node->options->listen);
    if (!node->identity.certificate_pem) {
        return join(node, token, status);
    }
    return !has_token || check_same_cluster(node->options->name, &node->identity, token, status);
}

static bool check_token(const node_options *options, const char *directory, token *token,
                        hydra_status *status) {
    bool has_token = false;
    if (!is_stream(options->token_file) &&
        !find_token(options, directory, token, &has_token, status)) {
        return false;
    }
    if (!has_token || !identity_has_joined(directory)) {
        return true;
    }
    identity identity;
    bool ok = identity_load(&identity, directory, status) &&
              check_same_cluster(options->name, &identity, token, status);
    identity_free(&identity);
    return ok;
}

/* ---- The interface ---- */

/* Each name has its own directory, so machines that share a home directory can all be nodes. */
static bool locate_directory(const node_options *options, path *directory, hydra_status *status) {
    path nodes;
    return hy_home_path(&nodes, NODES_DIRECTORY, status) &&
           hy_path_format(directory, status, "%s/%s", nodes.text, options->name);
}

bool join_or_resume(node *node, hydra_status *status) {
    path directory;
    token token = {0};
    bool ok = locate_directory(node->options, &directory, status) &&
              use_token(node, directory.text, &token, status);
    explicit_bzero(&token, sizeof token);
    return ok;
}

bool join_check(const node_options *options, hydra_status *status) {
    path directory;
    token token = {0};
    bool ok = locate_directory(options, &directory, status) &&
              check_token(options, directory.text, &token, status);
    explicit_bzero(&token, sizeof token);
    return ok;
}
