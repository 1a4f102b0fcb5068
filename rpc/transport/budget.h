/* A budget bounds the memory of the messages that wait to be sent or read. Any thread. */
#ifndef HYDRA_TRANSPORT_BUDGET_H
#define HYDRA_TRANSPORT_BUDGET_H

#include <hydra/status.h>
#include <stdatomic.h>

/*
 * A server's or channel's whole budget, shared by its threads; or one connection's share of a
 * server's. A share may grow only while it is smaller than what the whole has left, so a peer that
 * does not read always leaves room for the others.
 */
typedef struct budget {
    struct budget *whole; /* NULL unless it is a share */
    size_t limit_bytes;   /* of a whole */
    atomic_size_t used_bytes;
    atomic_size_t reserved_bytes; /* of half-received messages that have all the room they need */
} budget;

/*
 * Asks for the right to receive a large message. One is always let in when no other is, so
 * half-received messages can never all be waiting for each other.
 */
bool hy_budget_reserve(budget *budget, size_t size_bytes);
void hy_budget_unreserve(budget *budget, size_t size_bytes);

/* Fails with HYDRA_RESOURCE_EXHAUSTED. Parcels are charged for by their own functions. */
bool hy_budget_charge(budget *budget, size_t size_bytes, hydra_status *status);
void hy_budget_refund(budget *budget, size_t size_bytes);

size_t hy_budget_free_bytes(budget *budget);

/* Whether so much is used that other messages may have to wait. */
bool hy_budget_is_tight(budget *budget);

#endif
