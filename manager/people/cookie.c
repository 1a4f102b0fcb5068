/* A browser's credential. The cookie is "hydra-CLUSTER=ID.HEX". */
#include "manager/people/cookie.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"

#define NAME_PREFIX "hydra-"

static void add_header(hydra_call *call, const char *cluster_id, const char *value,
                       int64_t life_ms) {
    char *header = format_text(
        NAME_PREFIX "%s=%s; Path=/; Max-Age=%" PRId64 "; HttpOnly; SameSite=Strict%s", cluster_id,
        value, life_ms / MS_PER_SECOND, hydra_call_peer(call)->encrypted ? "; Secure" : "");
    if (hydra_metadata_add(hydra_call_headers(call), "set-cookie", header) != HYDRA_OK) {
        out_of_memory();
    }
    hy_secret_free(header);
}

void cookie_set(hydra_call *call, const token *session, int64_t life_ms,
                char csrf_token[CSRF_TOKEN_SIZE]) {
    char half[HEX_SIZE(HALF_SECRET_BYTES)];
    hy_hex(session->secret, HALF_SECRET_BYTES, half);
    hy_hex(session->secret + HALF_SECRET_BYTES, HALF_SECRET_BYTES, csrf_token);
    char *value = format_text("%" PRId64 ".%s", session->credential_id, half);
    add_header(call, session->cluster_id, value, life_ms);
    hy_secret_free(value);
}

void cookie_clear(hydra_call *call, const char *cluster_id) {
    add_header(call, cluster_id, "", 0);
}

const char *cookie_find(const hydra_metadata *metadata, const char *cluster_id) {
    char name[sizeof NAME_PREFIX "=" + CLUSTER_ID_SIZE];
    snprintf(name, sizeof name, NAME_PREFIX "%s=", cluster_id);
    for (const char *pair = hydra_metadata_get(metadata, "cookie", NULL); pair;
         pair = strchr(pair, ';')) {
        pair += strspn(pair, "; ");
        if (!strncmp(pair, name, strlen(name))) {
            return pair + strlen(name);
        }
    }
    return NULL;
}

static bool parse_half(const char *text, uint8_t *half) {
    char hex[HEX_SIZE(HALF_SECRET_BYTES)];
    if (strspn(text, "0123456789abcdef") != sizeof hex - 1) {
        return false;
    }
    snprintf(hex, sizeof hex, "%s", text);
    return OPENSSL_hexstr2buf_ex(half, HALF_SECRET_BYTES, NULL, hex, '\0');
}

bool cookie_parse(const char *cookie, const char *csrf_token, token *session) {
    char *end;
    session->credential_id = strtoll(cookie, &end, 10);
    return *end == '.' && parse_half(end + 1, session->secret) &&
           parse_half(csrf_token, session->secret + HALF_SECRET_BYTES);
}
