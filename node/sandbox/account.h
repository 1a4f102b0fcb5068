/* Whose a sandbox's processes are: the node's own account, or `nobody` if that is root. */
#ifndef HYDRA_NODE_SANDBOX_ACCOUNT_H
#define HYDRA_NODE_SANDBOX_ACCOUNT_H

#include <hydra/status.h>

#include "node/sandbox/init_protocol.h"
#include "node/slot.pb-c.h"

/* A borrowed one is in the groups that own the sandbox's devices. */
account account_choose(const Hydra__Node__Confinement *confinement);

/* These do nothing unless the account is borrowed. No link is followed. */
bool account_give_tree(const account *account, const char *root, hydra_status *status);
void account_give_file(const account *account, const char *name);
bool account_give_pipe(const account *account, int pipe); /* sets `errno` */

/* Runs `action` with no more right to files than the account has. For a process of one thread. */
bool account_act(const account *account, bool (*action)(void *context, hydra_status *status),
                 void *context, hydra_status *status);

#endif
