/*
 * A browser's credential. Half of the session's secret is in a cookie, which scripts cannot read,
 * and half in a header, which other sites cannot send. Neither is of use alone, and that matters
 * because a browser shows its cookies to every port of a host.
 */
#ifndef HYDRA_MANAGER_PEOPLE_COOKIE_H
#define HYDRA_MANAGER_PEOPLE_COOKIE_H

#include <hydra/call.h>

#include "cluster/token.h"

#define CSRF_KEY "hydra-csrf-token"
#define HALF_SECRET_BYTES (SECRET_BYTES / 2)
#define CSRF_TOKEN_SIZE HEX_SIZE(HALF_SECRET_BYTES)

/* These add to the headers of the call's reply. */
void cookie_set(hydra_call *call, const token *session, int64_t life_ms,
                char csrf_token[CSRF_TOKEN_SIZE]);
void cookie_clear(hydra_call *call, const char *cluster_id);

/* The value of this cluster's cookie, up to the end of the header; or NULL. */
const char *cookie_find(const hydra_metadata *metadata, const char *cluster_id);

/* Fills in the token's `credential_id` and `secret`. Returns false if either part is malformed. */
bool cookie_parse(const char *cookie, const char *csrf_token, token *session);

#endif
