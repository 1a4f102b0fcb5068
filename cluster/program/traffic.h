/*
 * What the ranks that count messages and the manager that compares the counts must agree on. It
 * needs no library, since it is also compiled into the one that is preloaded into ranks.
 *
 * A program may use any number of tags, so messages are counted by channel: a peer and one of a few
 * classes. Each adds its weight to the channel's sum. The low half of the difference between two
 * sums is then a number of messages, and the high half tells whether they have some given tag.
 */
#ifndef HYDRA_PROGRAM_TRAFFIC_H
#define HYDRA_PROGRAM_TRAFFIC_H

#include <stdint.h>

#define TRAFFIC_MOST_CHANNELS 4096
#define TRAFFIC_MOST_WAITS 64
#define TRAFFIC_MOST_COMMUNICATORS 256

/* A rank's share of what one reply may list. */
static inline int traffic_most_pending(int rank_count) {
    return rank_count <= 16 ? 1024 : 16384 / rank_count;
}

static inline int traffic_most_flows(int rank_count) {
    return 65536 / rank_count;
}

static inline int traffic_most_communicators(int rank_count) {
    return rank_count <= 64 ? TRAFFIC_MOST_COMMUNICATORS : 16384 / rank_count;
}

static inline int traffic_class_count(int rank_count) {
    return rank_count <= 64 ? 61 : rank_count <= 256 ? 7 : 1;
}

static inline uint32_t traffic_channel(int rank_count, int peer, uint64_t communicator, int tag) {
    uint32_t class_count = (uint32_t)traffic_class_count(rank_count);
    return (uint32_t)peer * class_count + ((uint32_t)communicator + (uint32_t)tag) % class_count;
}

static inline uint64_t traffic_hash(uint64_t first, uint64_t second) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t mixed = (first * golden_ratio + second) * golden_ratio;
    return (mixed ^ mixed >> 32) * golden_ratio;
}

static inline uint64_t traffic_weight(uint64_t communicator, int tag) {
    return (traffic_hash(communicator, (uint32_t)tag) & ~(uint64_t)UINT32_MAX) + 1;
}

#endif
