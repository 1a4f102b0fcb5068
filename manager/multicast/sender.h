/* Putting one transfer's packets on the wire, a short burst at a time. It never waits. */
#ifndef HYDRA_MANAGER_MULTICAST_SENDER_H
#define HYDRA_MANAGER_MULTICAST_SENDER_H

#include "cluster/multicast/link.h"
#include "cluster/multicast/pace.h"
#include "manager/archives.h"

/* What all senders may send together, apart from probes. Start with only the rate set. */
typedef struct rate_limit {
    int64_t bytes_per_second;
    double busy_until_ms;
} rate_limit;

/* How long until more may be sent; 0 for now. */
int64_t rate_limit_delay_ms(const rate_limit *limit);

typedef struct sender sender;

/* It has a new key, and a descriptor of its own for the archive. `limit` must outlive it. */
sender *sender_create(const open_archive *archive, const char *link, const host_address *group,
                      rate_limit *limit, hydra_status *status);
void sender_destroy(sender *sender);

const open_archive *sender_archive(const sender *sender);
ProtobufCBinaryData sender_key(sender *sender);

/* While the sender is full it takes no packet. Flush it when its socket is writable. */
bool sender_is_full(const sender *sender);
int sender_socket(const sender *sender);
bool sender_flush(sender *sender, hydra_status *status);

/* Sends at least one of the `room` blocks that the pace allows. */
bool sender_send_blocks(sender *sender, pace *pace, uint64_t room, hydra_status *status);
bool sender_send_probe(sender *sender, pace *pace, hydra_status *status);

#endif
