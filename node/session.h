/* Staying attached to the manager: reconnecting, reporting, and renewing the certificate. */
#ifndef HYDRA_NODE_SESSION_H
#define HYDRA_NODE_SESSION_H

#include "node/node.h"

typedef struct session session;

/* Tries for ever. Only if the manager disowns the node does it end the loop, as a failure. */
session *session_start(node *node, hydra_status *status);

/* For a change that the manager must not wait for. */
void session_report_now(session *session);

/* If it is waiting to try again, it waits no longer. */
void session_hurry(session *session);

/* Stop it before the channel is destroyed, and destroy it after. Both accept NULL. */
void session_stop(session *session);
void session_destroy(session *session);

#endif
