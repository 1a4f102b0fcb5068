/* Finding the credential that a token, a cookie or a certificate proves. */
#ifndef HYDRA_MANAGER_AUTHENTICATION_H
#define HYDRA_MANAGER_AUTHENTICATION_H

#include "manager/manager.h"

/* Of a node that is already known on its connection, it gives only the id, kind and role. */
bool authenticate(manager *manager, const hydra_call *call, credential *caller,
                  hydra_status *status);

/* Whether it is not revoked or expired, and its user is not disabled. */
bool credential_check_valid(const credential *credential, hydra_status *status);

/* The credential that a token proves, if it is this cluster's and is valid. */
bool authenticate_token(manager *manager, const token *token, credential *credential,
                        hydra_status *status);

/* The name in a node's certificate, for free(). */
char *certificate_name_of(const credential *node);

#endif
