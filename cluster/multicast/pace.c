/* Pacing a multicast by its members' reports. */
#include "cluster/multicast/pace.h"

#define ROUNDS_PER_WINDOW 4

/* A member's loss is measured over this many packets at a time. */
#define SAMPLE_PACKETS 256

/* The window stays at its smallest until each member's usual loss is known. */
#define CALM_PACKETS (2 * SAMPLE_PACKETS)
#define GROWTH_DIVISOR 8

/* Loss counts as congestion when it is more than twice the usual, and this much besides. */
#define LOSS_MARGIN 0.02
#define MOST_USUAL_LOSS 0.4

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

void pace_init(pace *pace, uint32_t block_count, int64_t patience_ms) {
    *pace = (struct pace){
        .block_count = block_count, .patience_ms = patience_ms, .window = SMALLEST_WINDOW};
    TAILQ_INIT(&pace->members);
}

void pace_add(pace *pace, pace_member *member) {
    *member = (pace_member){0};
    TAILQ_INSERT_TAIL(&pace->members, member, link);
}

void pace_remove(pace *pace, pace_member *member) {
    TAILQ_REMOVE(&pace->members, member, link);
}

static bool is_in_lap(const pace_member *member) {
    return member->is_listening && member->end_sequence == 0;
}

/* ---- Congestion ---- */

static double usual_loss(const pace_member *member) {
    return member->calm_sent_count == 0
               ? 0
               : (double)member->calm_lost_count / (double)member->calm_sent_count;
}

static void set_window(pace *pace, uint64_t window) {
    pace->window = window < SMALLEST_WINDOW ? SMALLEST_WINDOW : smaller(window, LARGEST_WINDOW);
    pace->window_start = pace->next_sequence;
}

static void start_sample(pace_member *member) {
    member->sample_start = member->next_sequence;
    member->sample_heard_count = member->heard_count;
}

/* Only what was sent since the window last changed says anything about that window. */
static void measure_loss(pace *pace, pace_member *member) {
    if (member->sample_start < pace->window_start) {
        start_sample(member);
    }
    uint64_t sent = member->next_sequence - member->sample_start;
    if (sent < SAMPLE_PACKETS) {
        return;
    }
    uint64_t lost = sent - smaller(sent, member->heard_count - member->sample_heard_count);
    start_sample(member);
    if (pace->window == SMALLEST_WINDOW) {
        member->calm_sent_count += sent;
        member->calm_lost_count += lost;
    } else if ((double)lost / (double)sent > 2 * usual_loss(member) + LOSS_MARGIN) {
        set_window(pace, pace->window / 2);
    }
}

/* Whether the member has borne the present window for a whole sample, and could take more. */
static bool allows_growth(const pace *pace, const pace_member *member) {
    return member->calm_sent_count >= CALM_PACKETS && member->capacity > pace->window &&
           member->sample_start >= pace->window_start + pace->window + SAMPLE_PACKETS;
}

static void grow_if_borne(pace *pace) {
    const pace_member *member;
    TAILQ_FOREACH(member, &pace->members, link) {
        if (is_in_lap(member) && !allows_growth(pace, member)) {
            return;
        }
    }
    set_window(pace, pace->window + pace->window / GROWTH_DIVISOR);
}

/* ---- Reports ---- */

bool pace_report(pace *pace, pace_member *member, uint64_t next_sequence, uint64_t heard_count,
                 uint64_t capacity) {
    if (next_sequence > pace->next_sequence || next_sequence < member->next_sequence ||
        heard_count < member->heard_count || capacity == 0) {
        return false;
    }
    if (next_sequence == member->next_sequence) {
        return true;
    }
    member->next_sequence = next_sequence;
    member->heard_count = heard_count;
    member->capacity = capacity;
    member->silent_ms = 0;
    if (!member->is_listening) {
        member->is_listening = true;
        member->end_position = pace->position + pace->block_count;
        start_sample(member);
        set_window(pace, SMALLEST_WINDOW);
    }
    measure_loss(pace, member);
    return true;
}

/* ---- Sending ---- */

static uint64_t window_of(const pace *pace, const pace_member *member) {
    return smaller(pace->window, member->capacity);
}

static uint64_t room_of(const pace *pace, const pace_member *member) {
    uint64_t window = window_of(pace, member);
    return window - smaller(window, pace->next_sequence - member->next_sequence);
}

uint64_t pace_room(pace *pace) {
    uint64_t room = pace->block_count - pace->position % pace->block_count;
    uint64_t window = LARGEST_WINDOW;
    size_t listener_count = 0;
    pace->first_end_position = UINT64_MAX;
    const pace_member *member;
    TAILQ_FOREACH(member, &pace->members, link) {
        if (is_in_lap(member)) {
            listener_count++;
            room = smaller(room, room_of(pace, member));
            window = smaller(window, window_of(pace, member));
            pace->first_end_position = smaller(pace->first_end_position, member->end_position);
        } else if (!member->is_listening && !pace->has_begun) {
            return 0;
        }
    }
    if (listener_count < 2) {
        return 0;
    }
    pace->has_begun = true;
    pace->round_length = window / ROUNDS_PER_WINDOW;
    grow_if_borne(pace);
    return smaller(room, pace->first_end_position - pace->position);
}

static void start_round(pace *pace) {
    pace->round++;
    pace->round_start = pace->next_sequence;
}

static void end_laps(pace *pace) {
    pace_member *member;
    TAILQ_FOREACH(member, &pace->members, link) {
        if (member->is_listening && member->end_position == pace->position) {
            member->end_sequence = pace->next_sequence + 1;
        }
    }
}

packet_header pace_next_block(pace *pace) {
    uint32_t block = (uint32_t)(pace->position++ % pace->block_count);
    bool ends_lap = pace->position == pace->first_end_position;
    if (ends_lap) {
        end_laps(pace);
    }
    if (ends_lap || pace->next_sequence - pace->round_start >= pace->round_length) {
        start_round(pace);
    }
    return (packet_header){pace->round, block, pace->next_sequence++};
}

packet_header pace_next_probe(pace *pace) {
    start_round(pace);
    return (packet_header){pace->round, NO_BLOCK, pace->next_sequence++};
}

/* ---- Waiting ---- */

/* If most are slow then that is the network's speed, and sending to each would be slower still. */
static bool half_are_idle(const pace *pace) {
    int balance = 0;
    const pace_member *member;
    TAILQ_FOREACH(member, &pace->members, link) {
        if (is_in_lap(member)) {
            balance += room_of(pace, member) > window_of(pace, member) / 2 ? 1 : -1;
        }
    }
    return balance >= 0;
}

void pace_elapse(pace *pace, int64_t elapsed_ms) {
    bool others_wait = pace->has_begun && half_are_idle(pace);
    pace_member *member;
    TAILQ_FOREACH(member, &pace->members, link) {
        bool is_behind = is_in_lap(member) &&
                         room_of(pace, member) <= window_of(pace, member) / ROUNDS_PER_WINDOW;
        int64_t hindering_ms =
            member->hindering_ms + (others_wait && is_behind ? elapsed_ms : -elapsed_ms);
        member->hindering_ms = hindering_ms > 0 ? hindering_ms : 0;
        member->silent_ms += elapsed_ms;
    }
    start_round(pace);
}

static bool has_company(const pace *pace, const pace_member *member) {
    const pace_member *other = TAILQ_FIRST(&pace->members);
    while (other && (other == member || other->end_sequence != 0)) {
        other = TAILQ_NEXT(other, link);
    }
    return other != NULL;
}

pace_verdict pace_judge(const pace *pace, const pace_member *member) {
    if (member->end_sequence != 0 && member->next_sequence >= member->end_sequence) {
        return MEMBER_IS_DONE;
    }
    if (member->silent_ms >= pace->patience_ms) {
        return MEMBER_IS_SILENT;
    }
    if (member->hindering_ms >= pace->patience_ms) {
        return MEMBER_IS_SLOW;
    }
    if (member->calm_sent_count >= CALM_PACKETS && usual_loss(member) > MOST_USUAL_LOSS) {
        return MEMBER_IS_LOSSY;
    }
    return member->end_sequence != 0 || has_company(pace, member) ? MEMBER_STAYS : MEMBER_IS_ALONE;
}
