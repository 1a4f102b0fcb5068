/*
 * What a multicast's sender may send, and whom it waits for. It does no I/O and reads no clock.
 *
 * The blocks go round and round, and each member listens for one lap from wherever it came in. The
 * sender runs at most a window ahead of the slowest member's last report.
 */
#ifndef HYDRA_MULTICAST_PACE_H
#define HYDRA_MULTICAST_PACE_H

#include <sys/queue.h>

#include "cluster/multicast/packet.h"

/* In packets. The smallest is taken to fit any switch's queue. */
#define SMALLEST_WINDOW 32
#define LARGEST_WINDOW 1024

typedef struct pace_member {
    TAILQ_ENTRY(pace_member) link;
    bool is_listening; /* it has heard a packet, and the rest of these count from then */
    uint64_t capacity; /* the packets that its socket holds */
    uint64_t next_sequence;
    uint64_t heard_count;
    uint64_t end_position;
    uint64_t end_sequence; /* 0 until its lap has been sent */

    uint64_t sample_start; /* `next_sequence` and `heard_count`, when the sample began */
    uint64_t sample_heard_count;
    /* What it loses even at the smallest window is not congestion. */
    uint64_t calm_sent_count;
    uint64_t calm_lost_count;

    int64_t silent_ms;
    int64_t hindering_ms;
} pace_member;

typedef struct pace {
    TAILQ_HEAD(, pace_member) members;
    uint32_t block_count;
    int64_t patience_ms;
    bool has_begun;

    uint64_t position; /* counts the blocks sent */
    uint64_t next_sequence;
    uint16_t round;
    uint64_t round_start; /* these are sequences */
    uint64_t window;
    uint64_t window_start;

    /* As pace_room() last found them. */
    uint64_t round_length;
    uint64_t first_end_position;
} pace;

typedef enum pace_verdict {
    MEMBER_STAYS,
    MEMBER_IS_DONE,  /* its lap has passed */
    MEMBER_IS_ALONE, /* nobody else needs more */
    MEMBER_IS_SILENT,
    MEMBER_IS_SLOW,
    MEMBER_IS_LOSSY,
} pace_verdict;

/* `patience_ms` is how long a member may keep the others waiting. */
void pace_init(pace *pace, uint32_t block_count, int64_t patience_ms);

/* No block is sent until those who were added beforehand are listening, or are removed. */
void pace_add(pace *pace, pace_member *member);
void pace_remove(pace *pace, pace_member *member);

/*
 * A member has heard `heard_count` packets, all below `next_sequence`. Returns false, and changes
 * nothing, if that cannot be true.
 */
bool pace_report(pace *pace, pace_member *member, uint64_t next_sequence, uint64_t heard_count,
                 uint64_t capacity);

/* How many times pace_next_block() may be called now. Their blocks are consecutive. */
uint64_t pace_room(pace *pace);
packet_header pace_next_block(pace *pace);

/* A probe draws a report from everybody who hears it. So does the packet after pace_elapse(). */
packet_header pace_next_probe(pace *pace);
void pace_elapse(pace *pace, int64_t elapsed_ms);

/* Remove a member that does not stay. That may leave another alone. */
pace_verdict pace_judge(const pace *pace, const pace_member *member);

#endif
