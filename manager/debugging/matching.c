/* Setting one rank's sends, receives and collectives against the others'. */
#include "manager/debugging/matching.h"

#include "cluster/program/traffic.h"

#define ANY (-1)
#define MOST_TOTALS 256

typedef Hydra__V1__Operation operation;
typedef Hydra__V1__Evidence__Communicator communicator;
typedef Hydra__V1__Evidence__Tally tally;

/* ---- Checks ---- */

static bool is_sound_tally(const tally *tally) {
    return tally && tally->n_channels == tally->n_sums && tally->n_sums <= TRAFFIC_MOST_CHANNELS;
}

static bool is_sound_evidence(const Hydra__V1__RankTraffic *traffic, int rank_count) {
    const Hydra__V1__Evidence *evidence = traffic->evidence;
    return is_sound_tally(evidence->sent) && is_sound_tally(evidence->received) &&
           evidence->n_waits <= TRAFFIC_MOST_WAITS &&
           (evidence->n_waits == 0) == (traffic->has_finalized != 0) &&
           evidence->n_communicators <= (size_t)traffic_most_communicators(rank_count);
}

bool traffic_is_sound(const Hydra__V1__RankTraffic *traffic, int rank, int rank_count) {
    bool ok = traffic->rank == rank && traffic->n_totals <= MOST_TOTALS &&
              traffic->n_pending <= (size_t)traffic_most_pending(rank_count) &&
              traffic->n_flows <= (size_t)traffic_most_flows(rank_count) &&
              (!traffic->evidence || is_sound_evidence(traffic, rank_count));
    for (size_t i = 0; ok && i < traffic->n_pending; i++) {
        const operation *pending = traffic->pending[i];
        int least = pending->kind == HYDRA__V1__OPERATION__KIND__SEND ? 0 : ANY;
        ok = pending->peer >= least && pending->peer < rank_count &&
             (pending->matching || !traffic->evidence);
    }
    for (size_t i = 0; ok && i < traffic->n_flows; i++) {
        ok = traffic->flows[i]->peer >= 0 && traffic->flows[i]->peer < rank_count;
    }
    return ok;
}

/* ---- Looking things up ---- */

static uint64_t find_sum(const tally *tally, uint32_t channel) {
    size_t low = 0;
    for (size_t high = tally->n_channels; low < high;) {
        size_t middle = (low + high) / 2;
        if (tally->channels[middle] < channel) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < tally->n_channels && tally->channels[low] == channel ? tally->sums[low] : 0;
}

/* The sums for one class of the messages from one rank to another. */
typedef struct balance {
    uint64_t sent;
    uint64_t received;
} balance;

static balance find_balance(const standstill *standstill, int sender, int receiver,
                            uint64_t communicator, int tag) {
    int count = standstill->rank_count;
    return (balance){find_sum(standstill->ranks[sender]->evidence->sent,
                              traffic_channel(count, receiver, communicator, tag)),
                     find_sum(standstill->ranks[receiver]->evidence->received,
                              traffic_channel(count, sender, communicator, tag))};
}

static const communicator *find_communicator(const Hydra__V1__RankTraffic *traffic, uint64_t id) {
    for (size_t i = 0; traffic && id != 0 && i < traffic->evidence->n_communicators; i++) {
        if (traffic->evidence->communicators[i]->id == id) {
            return traffic->evidence->communicators[i];
        }
    }
    return NULL;
}

static bool has_member(const communicator *communicator, int rank) {
    return (size_t)rank / 8 < communicator->members.len &&
           (communicator->members.data[rank / 8] >> rank % 8 & 1);
}

/* ---- Receives and probes ---- */

/* At least as many as have been sent, have not been received, and would match. */
static uint32_t count_under_way(const standstill *standstill, int sender, int receiver,
                                const operation *receive) {
    uint64_t id = receive->matching->communicator_id;
    if (receive->tag != ANY) {
        balance balance = find_balance(standstill, sender, receiver, id, receive->tag);
        uint64_t difference = balance.sent - balance.received;
        bool is_another =
            (uint32_t)difference == 1 && difference != traffic_weight(id, receive->tag);
        return is_another ? 0 : (uint32_t)difference;
    }
    for (int tag = 0; tag < traffic_class_count(standstill->rank_count); tag++) {
        balance balance = find_balance(standstill, sender, receiver, 0, tag);
        if (balance.sent != balance.received) {
            return UINT32_MAX;
        }
    }
    return 0;
}

/* The receives just like it that were posted before it, each of which takes a message first. */
static uint32_t count_ahead(const Hydra__V1__RankTraffic *traffic, const operation *receive) {
    const Hydra__V1__Matching *own = receive->matching;
    if (receive->peer == ANY || own->communicator_id == 0 || traffic->evidence->is_threaded) {
        return 0;
    }
    uint32_t count = 0;
    for (size_t i = 0; i < traffic->n_pending; i++) {
        const operation *other = traffic->pending[i];
        count += other->kind == HYDRA__V1__OPERATION__KIND__RECEIVE &&
                 other->peer == receive->peer && other->tag == receive->tag &&
                 other->matching->communicator_id == own->communicator_id &&
                 other->matching->ordinal < own->ordinal && !other->matching->may_end_alone;
    }
    return count;
}

static need find_receives_need(const standstill *standstill, int rank, const operation *receive) {
    const Hydra__V1__RankTraffic *traffic = standstill->ranks[rank];
    const communicator *among = find_communicator(traffic, receive->matching->communicator_id);
    uint32_t ahead_count = count_ahead(traffic, receive);
    bool is_any = receive->peer == ANY;
    int last = is_any ? standstill->rank_count - 1 : receive->peer;
    need need = {.is_met_by_one = true};
    for (int sender = is_any ? 0 : receive->peer; sender <= last; sender++) {
        if (is_any && among && !has_member(among, sender)) {
            continue;
        }
        if (!standstill->ranks[sender] ||
            count_under_way(standstill, sender, rank, receive) > ahead_count) {
            return (struct need){0};
        }
        rank_set_add(&need.ranks, sender);
    }
    return need;
}

/* ---- Sends ---- */

/* A probe that matches will return, so it counts too. */
static bool has_matching_receive(const Hydra__V1__RankTraffic *receiver, int sender,
                                 const operation *send) {
    for (size_t i = 0; i < receiver->n_pending; i++) {
        const operation *other = receiver->pending[i];
        if ((other->kind == HYDRA__V1__OPERATION__KIND__RECEIVE ||
             other->kind == HYDRA__V1__OPERATION__KIND__PROBE) &&
            (other->peer == ANY || other->peer == sender) &&
            (other->tag == ANY || other->tag == send->tag) &&
            other->matching->communicator_id == send->matching->communicator_id) {
            return true;
        }
    }
    return false;
}

/* Messages that are alike arrive in order, so those that are left are the last. */
static bool is_surely_unreceived(const standstill *standstill, int rank, const operation *send) {
    uint64_t id = send->matching->communicator_id;
    balance balance = find_balance(standstill, rank, send->peer, id, send->tag);
    uint64_t difference = balance.sent - balance.received;
    uint32_t left_count = (uint32_t)difference;
    uint32_t later_count = (uint32_t)(balance.sent - send->matching->ordinal);
    return balance.received == 0 || (id != 0 && left_count > later_count &&
                                     difference == left_count * traffic_weight(id, send->tag));
}

static need find_sends_need(const standstill *standstill, int rank, const operation *send) {
    const Hydra__V1__RankTraffic *receiver = standstill->ranks[send->peer];
    need need = {0};
    if (receiver && !has_matching_receive(receiver, rank, send) &&
        is_surely_unreceived(standstill, rank, send)) {
        rank_set_add(&need.ranks, send->peer);
    }
    return need;
}

/* ---- Collectives ---- */

static const uint32_t *find_signature(const communicator *communicator, uint64_t ordinal) {
    uint64_t age = communicator->collective_count - ordinal;
    return age < communicator->n_signatures
               ? &communicator->signatures[communicator->n_signatures - 1 - age]
               : NULL;
}

static bool differ(const communicator *own, const communicator *other, uint64_t ordinal) {
    const uint32_t *own_signature = find_signature(own, ordinal);
    const uint32_t *other_signature = find_signature(other, ordinal);
    return own_signature && other_signature && *own_signature != *other_signature;
}

bool has_other_collective(const standstill *standstill, int rank, const operation *operation,
                          int other_rank) {
    uint64_t id = operation->matching->communicator_id;
    const communicator *own = find_communicator(standstill->ranks[rank], id);
    const communicator *other = find_communicator(standstill->ranks[other_rank], id);
    return own && other && differ(own, other, operation->matching->ordinal);
}

static need find_collectives_need(const standstill *standstill, int rank,
                                  const operation *collective) {
    uint64_t id = collective->matching->communicator_id;
    uint64_t ordinal = collective->matching->ordinal;
    const communicator *own = find_communicator(standstill->ranks[rank], id);
    need need = {0};
    for (int member = 0; own && member < standstill->rank_count; member++) {
        const communicator *other =
            has_member(own, member) ? find_communicator(standstill->ranks[member], id) : NULL;
        if (other && (other->collective_count < ordinal || differ(own, other, ordinal))) {
            rank_set_add(&need.ranks, member);
        }
    }
    return need;
}

/* MPI may complete a send or a collective without the others, so it must be seen not to. */
need find_need(const standstill *standstill, int rank, const operation *operation) {
    bool has_tried = standstill->ranks[rank]->evidence->has_tried;
    if (operation->matching->may_end_alone) {
        return (need){0};
    }
    switch (operation->kind) {
    case HYDRA__V1__OPERATION__KIND__RECEIVE:
    case HYDRA__V1__OPERATION__KIND__PROBE:
        return find_receives_need(standstill, rank, operation);
    case HYDRA__V1__OPERATION__KIND__SEND:
        return has_tried ? find_sends_need(standstill, rank, operation) : (need){0};
    case HYDRA__V1__OPERATION__KIND__COLLECTIVE:
        return has_tried ? find_collectives_need(standstill, rank, operation) : (need){0};
    default:
        return (need){0};
    }
}
