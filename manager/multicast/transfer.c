/* Driving a transfer: telling its pace of reports and of time, and doing what the pace says. */
#include "manager/multicast/transfer.h"

#include <inttypes.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/services/services.h"

#define MOST_TRANSFERS 64

/* A packet goes out in every tick. Waiting is counted in ticks, so a busy manager blames no node.
 */
#define TICK_MS 20

/* A node that has reported none of this many ticks' packets is asked whether it can hear. */
#define QUIET_TICKS 25

#define SHOWN_DIGEST "%.12s"

typedef struct recipient {
    pace_member member; /* first, so that a member is its recipient */
    transfer *transfer;
    const node *node;
    seat *seat; /* NULL while it is only expected */
    bool is_in_group;
    int quiet_ticks;
} recipient;

struct transfer {
    LIST_ENTRY(transfer) link;
    transfer_set *set;
    uint64_t id;
    char link_name[IF_NAMESIZE];
    host_address group;
    sender *sender;
    pace pace;

    struct event *step;
    struct event *writable;
    struct event *tick;
    uint64_t sequence_at_tick;
    bool owes_probe;
    bool is_review_due;
    size_t listener_count; /* of all that there have been */
};

static const char *digest_of(const transfer *transfer) {
    return sender_archive(transfer->sender)->digest.text;
}

/* By a timer, so that the loop looks at its sockets between two bursts. */
static void step_soon(transfer *transfer) {
    if (!evtimer_pending(transfer->step, NULL)) {
        timer_start(transfer->step, 0);
    }
}

/* ---- Recipients ---- */

static recipient *first_recipient(const transfer *transfer) {
    return (recipient *)TAILQ_FIRST(&transfer->pace.members);
}

static recipient *next_recipient(const recipient *recipient) {
    return (struct recipient *)TAILQ_NEXT(&recipient->member, link);
}

static recipient *find_recipient(const transfer *transfer, const node *node) {
    recipient *each = first_recipient(transfer);
    while (each && each->node != node) {
        each = next_recipient(each);
    }
    return each;
}

static recipient *add_recipient(transfer *transfer, const node *node) {
    recipient *recipient = allocate(1, sizeof *recipient);
    recipient->transfer = transfer;
    recipient->node = node;
    pace_add(&transfer->pace, &recipient->member);
    return recipient;
}

static void finish_seat(seat *seat, const hydra_status *status) {
    if (seat && seat->call) {
        finish_call(seat->call->base, status);
        *seat = (struct seat){0};
    }
}

static void dismiss(transfer *transfer, recipient *recipient, const hydra_status *status) {
    finish_seat(recipient->seat, status);
    transfer->listener_count += recipient->member.is_listening;
    transfer->is_review_due = true;
    step_soon(transfer);
    pace_remove(&transfer->pace, &recipient->member);
    free(recipient);
}

static void act_on_verdict(transfer *transfer, recipient *recipient, pace_verdict verdict) {
    static const char *const complaints[] = {
        [MEMBER_IS_SILENT] = "it is silent",
        [MEMBER_IS_SLOW] = "it is much slower than the others",
        [MEMBER_IS_LOSSY] = "it loses too many packets",
    };
    hydra_status status = {0};
    if (complaints[verdict]) {
        log_info("the multicast of " SHOWN_DIGEST " goes on without %s: %s", digest_of(transfer),
                 recipient->node->name, complaints[verdict]);
        hydra_status_set(&status, HYDRA_ABORTED, "the manager finds that %s", complaints[verdict]);
    }
    if (verdict != MEMBER_STAYS) {
        dismiss(transfer, recipient, &status);
    }
}

static void review_recipients(transfer *transfer) {
    while (transfer->is_review_due) {
        transfer->is_review_due = false;
        for (recipient *each = first_recipient(transfer), *next; each; each = next) {
            next = next_recipient(each);
            act_on_verdict(transfer, each, pace_judge(&transfer->pace, &each->member));
        }
    }
}

static void tell(transfer *transfer, recipient *recipient,
                 const Hydra__V1__JoinMulticastResponse *news) {
    if (hydra_v1_storage_join_multicast_send(recipient->seat->call, news) != HYDRA_SENT) {
        dismiss(transfer, recipient,
                &(hydra_status){HYDRA_ABORTED, "the node does not read its call"});
    }
}

/* ---- The transfer's life ---- */

static void end_transfer(transfer *transfer, const hydra_status *reason) {
    for (recipient *each = first_recipient(transfer), *next; each; each = next) {
        next = next_recipient(each);
        dismiss(transfer, each, reason);
    }
    if (transfer->pace.has_begun) {
        log_info("multicast " SHOWN_DIGEST " to %zu nodes on %s: %" PRIu64 " blocks sent, of an "
                 "archive of %" PRIu32,
                 digest_of(transfer), transfer->listener_count, transfer->link_name,
                 transfer->pace.position, transfer->pace.block_count);
    }
    LIST_REMOVE(transfer, link);
    transfer->set->count--;
    event_free(transfer->step);
    event_free(transfer->writable);
    event_free(transfer->tick);
    sender_destroy(transfer->sender);
    free(transfer);
}

static bool send_some(transfer *transfer, hydra_status *status) {
    sender *sender = transfer->sender;
    if (sender_is_full(sender)) {
        step_soon(transfer);
        return sender_flush(sender, status);
    }
    uint64_t room = pace_room(&transfer->pace);
    int64_t delay_ms = rate_limit_delay_ms(&transfer->set->limit);
    bool owed_probe = transfer->owes_probe;
    transfer->owes_probe = false;
    if (room > 0) {
        timer_start(transfer->step, delay_ms < TICK_MS ? delay_ms : TICK_MS);
    }
    if (room > 0 && delay_ms == 0) {
        return sender_send_blocks(sender, &transfer->pace, room, status);
    }
    return !owed_probe || sender_send_probe(sender, &transfer->pace, status);
}

static void on_step(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    transfer *transfer = context;
    review_recipients(transfer);
    hydra_status status = {0};
    if (!first_recipient(transfer)) {
        end_transfer(transfer, &status);
    } else if (!send_some(transfer, &status)) {
        log_warning("giving up the multicast of " SHOWN_DIGEST " on %s: %s", digest_of(transfer),
                    transfer->link_name, status.message);
        status.code = HYDRA_FAILED_PRECONDITION;
        end_transfer(transfer, &status);
    } else if (sender_is_full(transfer->sender)) {
        event_del(transfer->step);
        event_add(transfer->writable, NULL);
    }
}

static void ask_quiet_recipients(transfer *transfer) {
    for (recipient *each = first_recipient(transfer), *next; each; each = next) {
        next = next_recipient(each);
        if (each->is_in_group && ++each->quiet_ticks == QUIET_TICKS) {
            Hydra__V1__JoinMulticastResponse news = HYDRA__V1__JOIN_MULTICAST_RESPONSE__INIT;
            hydra__v1__join_multicast_response__set_stuck_at(&news, each->member.next_sequence);
            tell(transfer, each, &news);
        }
    }
}

static void on_tick(evutil_socket_t fd, short events, void *context) {
    transfer *transfer = context;
    pace_elapse(&transfer->pace, TICK_MS);
    ask_quiet_recipients(transfer);
    transfer->owes_probe |= transfer->pace.next_sequence == transfer->sequence_at_tick;
    transfer->sequence_at_tick = transfer->pace.next_sequence + transfer->owes_probe;
    transfer->is_review_due = true;
    timer_start(transfer->tick, TICK_MS);
    on_step(fd, events, transfer);
}

transfer *transfer_start(transfer_set *set, const open_archive *archive, const char *link,
                         const host_address *group, hydra_status *status) {
    if (set->count == MOST_TRANSFERS) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "%d multicasts are already under way",
                         MOST_TRANSFERS);
        return NULL;
    }
    sender *sender = sender_create(archive, link, group, &set->limit, status);
    if (!sender) {
        return NULL;
    }
    transfer *transfer = allocate(1, sizeof *transfer);
    *transfer = (struct transfer){
        .set = set,
        .id = ++set->last_id,
        .group = *group,
        .sender = sender,
        .step = must(evtimer_new(set->base, on_step, transfer)),
        .writable = must(event_new(set->base, sender_socket(sender), EV_WRITE, on_step, transfer)),
        .tick = must(evtimer_new(set->base, on_tick, transfer)),
        .is_review_due = true,
    };
    snprintf(transfer->link_name, sizeof transfer->link_name, "%s", link);
    pace_init(&transfer->pace, blocks_in(archive->size_bytes), set->patience_ms);
    LIST_INSERT_HEAD(&set->list, transfer, link);
    set->count++;
    timer_start(transfer->tick, TICK_MS);
    return transfer;
}

transfer *transfers_find(const transfer_set *set, const open_archive *archive, const char *link) {
    transfer *each = LIST_FIRST(&set->list);
    while (each && !(archives_are_same(sender_archive(each->sender), archive) &&
                     !strcmp(each->link_name, link) && first_recipient(each))) {
        each = LIST_NEXT(each, link);
    }
    return each;
}

void transfers_end_all(transfer_set *set, const hydra_status *reason) {
    for (transfer *each = LIST_FIRST(&set->list), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        end_transfer(each, reason);
    }
}

/* ---- Coming and going ---- */

uint64_t transfer_expect(transfer *transfer, const node *node) {
    add_recipient(transfer, node);
    return transfer->id;
}

void transfers_stop_expecting(transfer_set *set, uint64_t id, const node *node) {
    transfer *transfer = LIST_FIRST(&set->list);
    while (transfer && transfer->id != id) {
        transfer = LIST_NEXT(transfer, link);
    }
    recipient *recipient = transfer ? find_recipient(transfer, node) : NULL;
    if (recipient && !recipient->seat) {
        dismiss(transfer, recipient, NULL);
    }
}

void transfer_admit(transfer *transfer, const node *node, const host_address *address, seat *seat) {
    recipient *earlier = find_recipient(transfer, node);
    if (earlier) {
        dismiss(transfer, earlier, &(hydra_status){HYDRA_ABORTED, "the node has joined again"});
    }
    seat->recipient = add_recipient(transfer, node);
    seat->recipient->seat = seat;

    Hydra__V1__MulticastInvitation invitation = HYDRA__V1__MULTICAST_INVITATION__INIT;
    invitation.group = (ProtobufCBinaryData){transfer->group.size_bytes, transfer->group.bytes};
    invitation.node_address = (ProtobufCBinaryData){address->size_bytes, (uint8_t *)address->bytes};
    invitation.key = sender_key(transfer->sender);
    invitation.size_bytes = sender_archive(transfer->sender)->size_bytes;
    Hydra__V1__JoinMulticastResponse news = HYDRA__V1__JOIN_MULTICAST_RESPONSE__INIT;
    hydra__v1__join_multicast_response__set_invitation(&news, &invitation);
    tell(transfer, seat->recipient, &news);
}

void seat_report(seat *seat, const Hydra__V1__JoinMulticastRequest *report) {
    recipient *recipient = seat->recipient;
    transfer *transfer = recipient->transfer;
    recipient->quiet_ticks =
        report->next_sequence > recipient->member.next_sequence ? 0 : recipient->quiet_ticks;
    if (!pace_report(&transfer->pace, &recipient->member, report->next_sequence,
                     report->heard_count, report->capacity)) {
        dismiss(transfer, recipient,
                &(hydra_status){HYDRA_INVALID_ARGUMENT, "the report cannot be true"});
        return;
    }
    transfer->owes_probe |= !recipient->is_in_group;
    transfer->is_review_due |= recipient->member.end_sequence != 0;
    recipient->is_in_group = true;
    step_soon(transfer);
}

void seat_leave(seat *seat, const hydra_status *status) {
    if (seat->recipient) {
        dismiss(seat->recipient->transfer, seat->recipient, status);
    } else {
        finish_seat(seat, status);
    }
}
