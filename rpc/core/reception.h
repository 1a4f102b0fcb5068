/*
 * A reception gives a "listen://" channel its connections. It accepts sockets from servers that
 * dial, and is the client on each, so TLS checks the server as usual. All of it is the loop's.
 */
#ifndef HYDRA_CORE_RECEPTION_H
#define HYDRA_CORE_RECEPTION_H

#include <hydra/channel.h>

#define LISTEN_PREFIX "listen://"

typedef struct reception reception;

/* Any thread. Binds the addresses. */
reception *hy_reception_create(const char *addresses, hydra_channel *channel, hydra_status *status);

/* Harmless once it has started. */
void hy_reception_start(reception *reception);

/* Accepts NULL. */
void hy_reception_destroy(reception *reception);

#endif
