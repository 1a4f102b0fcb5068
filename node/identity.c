/* A node's identity on disk. The certificate is written last, so it marks a complete one. */
#include "node/identity.h"

#include <string.h>
#include <unistd.h>

#include "cluster/connect.h"
#include "cluster/program/keys.h"
#include "cluster/program/memory.h"

static bool locate(const identity *identity, const char *name, path *file, hydra_status *status) {
    return hy_path_format(file, status, "%s/%s", identity->directory.text, name);
}

bool identity_has_joined(const char *directory) {
    path file;
    return hy_path_format(&file, NULL, "%s/" NODE_CERTIFICATE_FILE, directory) &&
           access(file.text, F_OK) == 0;
}

/* The key is on disk before it is used, so a join whose reply is lost can be repeated. */
static bool make_key(identity *identity, const char *file, hydra_status *status) {
    EVP_PKEY *key = key_generate(status);
    if (!key) {
        return false;
    }
    identity->key_pem = key_to_pem(key);
    EVP_PKEY_free(key);
    return hy_file_replace(file, identity->key_pem, status);
}

bool identity_load(identity *identity, const char *directory, hydra_status *status) {
    *identity = (struct identity){0};
    path file;
    if (!hy_path_format(&identity->directory, status, "%s", directory) ||
        !locate(identity, NODE_KEY_FILE, &file, status)) {
        return false;
    }
    bool has_joined = identity_has_joined(directory);
    if (!has_joined && access(file.text, F_OK) != 0) {
        return make_key(identity, file.text, status);
    }
    identity->key_pem = hy_file_read(file.text, status);
    if (!identity->key_pem || !has_joined) {
        return identity->key_pem != NULL;
    }
    if (locate(identity, NODE_CLUSTER_FILE, &file, status) &&
        hy_token_read(&identity->cluster, file.text, status) &&
        locate(identity, NODE_CERTIFICATE_FILE, &file, status)) {
        identity->certificate_pem = hy_file_read(file.text, status);
    }
    return identity->certificate_pem != NULL;
}

void identity_free(identity *identity) {
    hy_secret_free(identity->key_pem);
    free(identity->certificate_pem);
}

char *identity_signing_request(const identity *identity, hydra_status *status) {
    EVP_PKEY *key = key_from_pem(identity->key_pem, status);
    char *request = key ? signing_request_create(key, status) : NULL;
    EVP_PKEY_free(key);
    return request;
}

bool identity_set_cluster(identity *identity, const token *token, hydra_status *status) {
    identity->cluster = *token;
    identity->cluster.credential_id = 0;
    memset(identity->cluster.secret, 0, SECRET_BYTES);
    path file;
    return locate(identity, NODE_CLUSTER_FILE, &file, status) &&
           hy_token_write(&identity->cluster, file.text, status);
}

bool identity_set_certificate(identity *identity, const char *pem, hydra_status *status) {
    path file;
    if (!locate(identity, NODE_CERTIFICATE_FILE, &file, status) ||
        !hy_file_replace(file.text, pem, status)) {
        return false;
    }
    free(identity->certificate_pem);
    identity->certificate_pem = copy_text(pem);
    return true;
}

void identity_note_listening(const identity *identity, const char *address) {
    path file;
    if (!locate(identity, NODE_LISTEN_FILE, &file, NULL)) {
        return;
    }
    if (address) {
        hy_file_replace(file.text, address, NULL);
    } else {
        unlink(file.text);
    }
}

bool identity_apply(const identity *identity, hydra_tls **tls, hydra_status *status) {
    char fingerprint[HEX_SIZE(DIGEST_BYTES)];
    hydra_tls_options options = hy_manager_tls_options(&identity->cluster, fingerprint);
    options.certificate_pem = identity->certificate_pem;
    options.key_pem = identity->key_pem;
    if (*tls) {
        return hydra_tls_update(*tls, &options, status);
    }
    *tls = hydra_tls_create(&options, status);
    return *tls != NULL;
}
