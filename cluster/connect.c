/* Opening channels to a manager. */
#include "cluster/connect.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/options.h"

#define TARGET_SIZE                                                                                \
    (sizeof "mdns:" MANAGER_MDNS_PREFIX "," + CLUSTER_ID_SIZE + TOKEN_ADDRESSES_SIZE)

/* A channel takes 16 targets, and mDNS is one. */
#define MAX_ADDRESSES 15

/* Room for a call to each CPU of the largest node, and for execs beside them. */
#define MAX_STREAMS 8192

hydra_tls_options hy_manager_tls_options(const token *token,
                                         char fingerprint[HEX_SIZE(DIGEST_BYTES)]) {
    hy_hex(token->authority_fingerprint.bytes, DIGEST_BYTES, fingerprint);
    return (hydra_tls_options){
        .authority_fingerprint = fingerprint,
        .peer_name = MANAGER_PEER_NAME,
        .ignore_dates = true,
    };
}

hydra_channel *hy_manager_dial(const token *token, const char *address,
                               hydra_channel_options options, hydra_status *status) {
    char target[TARGET_SIZE];
    if (token->advertised) {
        snprintf(target, sizeof target, "mdns:" MANAGER_MDNS_PREFIX "%s%s%s", token->cluster_id,
                 token->addresses[0] ? "," : "", token->addresses);
    } else {
        snprintf(target, sizeof target, "%s", token->addresses);
    }
    options.limits = &(hydra_limits){
        .max_streams = MAX_STREAMS,
        .keepalive_interval_ms = CLUSTER_KEEPALIVE_INTERVAL_MS,
        .keepalive_timeout_ms = CLUSTER_KEEPALIVE_TIMEOUT_MS,
    };
    return hydra_channel_open(address ? address : target, &options, status);
}

static hydra_metadata *make_authorization(const token *token, hydra_status *status) {
    char value[sizeof BEARER_PREFIX + TOKEN_TEXT_SIZE] = BEARER_PREFIX;
    if (!hy_token_format(token, value + strlen(BEARER_PREFIX), status)) {
        return NULL;
    }
    hydra_metadata *metadata = hydra_metadata_create();
    if (!metadata || hydra_metadata_add(metadata, AUTHORIZATION_KEY, value) != HYDRA_OK) {
        hydra_metadata_destroy(metadata);
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    return metadata;
}

static hydra_channel *dial_as_bearer(const token *token, const char *address,
                                     hydra_channel_options options, hydra_status *status) {
    char fingerprint[HEX_SIZE(DIGEST_BYTES)];
    hydra_tls_options trust = hy_manager_tls_options(token, fingerprint);
    hydra_tls *tls = hydra_tls_create(&trust, status);
    hydra_metadata *metadata = tls ? make_authorization(token, status) : NULL;
    options.tls = tls;
    options.metadata = metadata;
    hydra_channel *channel = metadata ? hy_manager_dial(token, address, options, status) : NULL;
    hydra_metadata_destroy(metadata);
    hydra_tls_destroy(tls);
    return channel;
}

hydra_channel *hy_manager_dial_as_bearer(const token *token, const char *address, hydra_loop *loop,
                                         hydra_status *status) {
    return dial_as_bearer(token, address, (hydra_channel_options){.loop = loop}, status);
}

static bool read_stored_token(token *token, hydra_status *status) {
    static const char *const names[] = {LOGIN_TOKEN_FILE, ADMINISTRATOR_TOKEN_FILE};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        path file;
        hydra_status cause;
        if (hy_home_path(&file, names[i], &cause) && hy_token_read(token, file.text, &cause)) {
            return true;
        }
        if (cause.code != HYDRA_NOT_FOUND) {
            return hydra_status_set(status, cause.code, "%s", cause.message);
        }
    }
    const char *chosen_home = getenv("HYDRA_HOME");
    bool may_use_service = !chosen_home || !chosen_home[0];
    if (may_use_service && access(SYSTEM_TOKEN_FILE, R_OK) == 0) {
        return hy_token_read(token, SYSTEM_TOKEN_FILE, status);
    }
    if (may_use_service && access(SYSTEM_TOKEN_FILE, F_OK) != 0 && errno == EACCES) {
        return hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                                "you are not logged in to this machine's manager: use sudo, or run "
                                "\"sudo hydractl token --role admin | hydractl login\"");
    }
    return hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                            "there is no cluster to talk to: start one with \"hydractl up\", or "
                            "use \"hydractl login\", with a token or --user NAME");
}

bool hy_current_token(const hydra_cluster_options *options, token *token, hydra_status *status) {
    if (options->token) {
        return hy_token_parse(token, options->token, status);
    }
    if (options->token_file) {
        return hy_token_read(token, options->token_file, status);
    }
    const char *text = getenv("HYDRA_TOKEN");
    if (text && text[0]) {
        hydra_status cause;
        return hy_token_parse(token, text, &cause) ||
               hydra_status_set(status, cause.code, "HYDRA_TOKEN: %s", cause.message);
    }
    return read_stored_token(token, status);
}

const char *hy_current_address(const char *chosen) {
    const char *address = chosen ? chosen : getenv("HYDRA_MANAGER");
    return address && address[0] ? address : NULL;
}

void hy_token_prefer_address(token *token, const char *address) {
    char joined[TOKEN_ADDRESSES_SIZE];
    int length = snprintf(joined, sizeof joined, "%s%s%s", address, token->addresses[0] ? "," : "",
                          token->addresses);
    int count = 1;
    for (const char *comma = joined; (comma = strchr(comma, ',')); comma++) {
        count++;
    }
    if ((size_t)length < sizeof joined && count <= MAX_ADDRESSES &&
        strcmp(address, token->addresses)) {
        memcpy(token->addresses, joined, (size_t)length + 1);
    }
}

hydra_channel *hy_cluster_connect(const hydra_cluster_options *options, hydra_server *server,
                                  hydra_status *status) {
    token token = {0};
    if (!hy_current_token(options, &token, status)) {
        return NULL;
    }
    return dial_as_bearer(&token, hy_current_address(options->manager),
                          (hydra_channel_options){.loop = options->loop, .server = server}, status);
}

hydra_channel *hydra_cluster_connect_sized(const hydra_cluster_options *options,
                                           size_t options_size, hydra_status *status) {
    hydra_cluster_options chosen;
    return hy_cluster_options_read(&chosen, sizeof chosen, options, options_size, status)
               ? hy_cluster_connect(&chosen, NULL, status)
               : NULL;
}
