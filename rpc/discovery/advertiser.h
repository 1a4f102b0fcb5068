/* Announces a server through Avahi, on a thread of its own, for as long as it lives. */
#ifndef HYDRA_DISCOVERY_ADVERTISER_H
#define HYDRA_DISCOVERY_ADVERTISER_H

#include <hydra/status.h>
#include <sys/socket.h>

typedef struct advertiser advertiser;

typedef struct advertisement {
    const char *name;
    const struct sockaddr *address; /* as bound: IPv4 or IPv6, perhaps the wildcard */
    bool encrypted;
    hydra_log_callback *log; /* may be NULL */
    void *log_context;
} advertisement;

/* Whether `name` can be advertised and dialled. If not, says why, as HYDRA_INVALID_ARGUMENT. */
bool hy_discovery_check_name(const char *name, hydra_status *status);

/* Copies what it needs and does not wait for the daemon, whose absence is logged, not an error. */
advertiser *hy_advertiser_create(const advertisement *advertisement, hydra_status *status);

/* Begins to withdraw the announcement, without waiting. Harmless for NULL, and a second time. */
void hy_advertiser_withdraw(advertiser *advertiser);

/* Withdraws it, and waits for the thread. */
void hy_advertiser_destroy(advertiser *advertiser);

#endif
