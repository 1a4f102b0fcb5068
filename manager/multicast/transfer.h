/* A transfer is one archive's multicast on one link. It ends itself when its last node has left. */
#ifndef HYDRA_MANAGER_MULTICAST_TRANSFER_H
#define HYDRA_MANAGER_MULTICAST_TRANSFER_H

#include "hydra/v1/storage.hydra.h"
#include "manager/multicast/sender.h"
#include "manager/nodes.h"

typedef struct transfer transfer;

/* Start with only the first three members set. */
typedef struct transfer_set {
    struct event_base *base;
    rate_limit limit;
    int64_t patience_ms;

    LIST_HEAD(, transfer) list;
    size_t count;
    uint64_t last_id;
} transfer_set;

/* A node's JoinMulticast call. Start with only `call` set. */
typedef struct seat {
    hydra_v1_storage_join_multicast_call *call; /* NULL once it is finished */
    struct recipient *recipient;                /* NULL unless it is in a transfer */
} seat;

transfer *transfers_find(const transfer_set *set, const open_archive *archive, const char *link);
void transfers_end_all(transfer_set *set, const hydra_status *reason);

/* Everything is copied. Admit a node before the loop runs again. */
transfer *transfer_start(transfer_set *set, const open_archive *archive, const char *link,
                         const host_address *group, hydra_status *status);

/* Makes the transfer wait for a node, within the set's patience. Returns the transfer's id. */
uint64_t transfer_expect(transfer *transfer, const node *node);

/* Harmless if the transfer is over, or the node has come after all. */
void transfers_stop_expecting(transfer_set *set, uint64_t id, const node *node);

/* Gives the node the key. The seat must live until its call is finished, here or by the transfer.
 */
void transfer_admit(transfer *transfer, const node *node, const host_address *address, seat *seat);

void seat_report(seat *seat, const Hydra__V1__JoinMulticastRequest *report);

/* Finishes the call, unless that has been done. */
void seat_leave(seat *seat, const hydra_status *status);

#endif
