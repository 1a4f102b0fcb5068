/* The secrets in one-time login links. They are kept in memory only. */
#ifndef HYDRA_MANAGER_PEOPLE_LINKS_H
#define HYDRA_MANAGER_PEOPLE_LINKS_H

#include "manager/manager.h"

#define LINK_SECRET_SIZE HEX_SIZE(SECRET_BYTES)

/* For the user and credential of `call`. */
bool link_create(manager *manager, const hydra_call *call, char secret[LINK_SECRET_SIZE],
                 int64_t *expires_ms, hydra_status *status);

/* Uses the link up. Returns the id of the credential that made it, or 0 if there is no such link.
 */
int64_t link_redeem(manager *manager, const char *secret);

void links_free(manager *manager);

#endif
