/* Turning a snapshot into a RankTraffic. */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/rank_set.h"
#include "cluster/program/text.h"
#include "node/ranks/recording/snapshot.h"

#define NS_PER_US 1000
#define COMMUNICATOR_TEXT_SIZE 80

/* What needs no other rank has completed within this. */
#define TRIAL_MS 500

#define NOT_JUDGED ", so no deadlock that it is part of can be found"

/* The messages borrow from here, and are copied at the end. */
typedef struct account {
    const snapshot *snapshot;
    const record *record;
    places *places;
    Hydra__V1__RankTraffic traffic;
    int wait_numbers[TRAFFIC_MOST_WAITS + 2]; /* in the evidence, by an operation's `wait` */
    void **blocks;
    size_t block_count;
} account;

static void *make(account *account, size_t count, size_t size_bytes) {
    account->blocks = grow(account->blocks, account->block_count, sizeof *account->blocks);
    return account->blocks[account->block_count++] = allocate(count + 1, size_bytes);
}

static void *make_message(account *account, const ProtobufCMessageDescriptor *type) {
    void *message = make(account, 0, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

static Hydra__V1__Place *find_place(const account *account, uint64_t site) {
    return snapshot_find_place(account->snapshot, account->places, site);
}

/* Small enough that sums of them cannot overflow. */
static int64_t as_amount(int64_t amount) {
    return amount > 0 && amount < INT64_MAX / (2 * RECORD_MOST_RANKS) ? amount : 0;
}

/* ---- Totals ---- */

static int64_t measure_present_waits_us(const account *account, call_number call) {
    int64_t waited_ms = 0;
    for (int i = 0; i < TRAFFIC_MOST_WAITS; i++) {
        const record_wait *wait = &account->record->head.waits[i];
        if (wait->need != NEEDS_NOTHING && wait->call == call) {
            waited_ms += snapshot_age_ms(account->snapshot, wait->since_ns);
        }
    }
    return waited_ms * (NS_PER_MS / NS_PER_US);
}

static void add_totals(account *account) {
    Hydra__V1__RankTraffic *traffic = &account->traffic;
    traffic->totals = make(account, CALL_COUNT, sizeof(Hydra__V1__CallTotal *));
    for (call_number call = 0; call < CALL_COUNT; call++) {
        const record_total *recorded = &account->record->totals[call];
        if (as_amount(recorded->count) > 0) {
            Hydra__V1__CallTotal *total = make_message(account, &hydra__v1__call_total__descriptor);
            total->call = call_name(call);
            total->count = recorded->count;
            total->size_bytes = as_amount(recorded->size_bytes);
            total->waited_us = as_amount(recorded->waited_ns / NS_PER_US) +
                               measure_present_waits_us(account, call);
            traffic->waited_us += total->waited_us;
            traffic->totals[traffic->n_totals++] = total;
        }
    }
    const record_head *head = &account->record->head;
    int64_t end_ns = head->ended_ns > 0 ? head->ended_ns : account->snapshot->now_ns;
    traffic->elapsed_us = as_amount((end_ns - head->started_ns) / NS_PER_US);
}

static int compare_sizes(const void *first, const void *second) {
    int64_t first_bytes = (*(Hydra__V1__Flow *const *)first)->size_bytes;
    int64_t second_bytes = (*(Hydra__V1__Flow *const *)second)->size_bytes;
    return (first_bytes < second_bytes) - (first_bytes > second_bytes);
}

static int compare_peers(const void *first, const void *second) {
    return (*(Hydra__V1__Flow *const *)first)->peer - (*(Hydra__V1__Flow *const *)second)->peer;
}

static void add_flows(account *account) {
    Hydra__V1__RankTraffic *traffic = &account->traffic;
    int rank_count = account->snapshot->rank_count;
    traffic->flows = make(account, (size_t)rank_count, sizeof(Hydra__V1__Flow *));
    for (int peer = 0; peer < rank_count; peer++) {
        const record_flow *recorded = &account->record->flows[peer];
        if (as_amount(recorded->count) > 0) {
            Hydra__V1__Flow *flow = make_message(account, &hydra__v1__flow__descriptor);
            flow->peer = peer;
            flow->count = recorded->count;
            flow->size_bytes = as_amount(recorded->size_bytes);
            traffic->flows[traffic->n_flows++] = flow;
        }
    }
    size_t most = (size_t)traffic_most_flows(rank_count);
    if (traffic->n_flows > most) {
        qsort(traffic->flows, traffic->n_flows, sizeof(Hydra__V1__Flow *), compare_sizes);
        qsort(traffic->flows, most, sizeof(Hydra__V1__Flow *), compare_peers);
        traffic->n_flows = most;
        traffic->omission = "only the peers to which it sent the most bytes are listed";
    }
}

/* ---- Evidence ---- */

static Hydra__V1__Evidence__Tally *make_tally(account *account, const uint64_t *sums) {
    int rank_count = account->snapshot->rank_count;
    uint32_t count = (uint32_t)(rank_count * traffic_class_count(rank_count));
    Hydra__V1__Evidence__Tally *tally =
        make_message(account, &hydra__v1__evidence__tally__descriptor);
    tally->channels = make(account, count, sizeof *tally->channels);
    tally->sums = make(account, count, sizeof *tally->sums);
    for (uint32_t channel = 0; channel < count; channel++) {
        if (sums[channel] != 0) {
            tally->channels[tally->n_channels++] = channel;
            tally->sums[tally->n_sums++] = sums[channel];
        }
    }
    return tally;
}

static Hydra__V1__Evidence__Communicator *make_communicator(account *account,
                                                            const record_communicator *recorded) {
    Hydra__V1__Evidence__Communicator *made =
        make_message(account, &hydra__v1__evidence__communicator__descriptor);
    uint64_t count = recorded->collective_count;
    made->id = recorded->id;
    made->members.data = (uint8_t *)recorded->members;
    made->members.len = (size_t)(account->snapshot->rank_count + 7) / 8;
    made->collective_count = count;
    made->n_signatures = count < RECORD_SIGNATURE_COUNT ? count : RECORD_SIGNATURE_COUNT;
    made->signatures = make(account, made->n_signatures, sizeof *made->signatures);
    for (size_t i = 0; i < made->n_signatures; i++) {
        uint64_t ordinal = count - made->n_signatures + 1 + i;
        made->signatures[i] = recorded->signatures[ordinal % RECORD_SIGNATURE_COUNT];
    }
    return made;
}

static void add_communicators(account *account, Hydra__V1__Evidence *evidence) {
    uint32_t count = account->record->head.communicator_count;
    uint32_t most = (uint32_t)traffic_most_communicators(account->snapshot->rank_count);
    evidence->communicators = make(account, count, sizeof(Hydra__V1__Evidence__Communicator *));
    for (uint32_t i = 0; i < count && evidence->n_communicators < most; i++) {
        if (account->record->communicators[i].id != 0) {
            evidence->communicators[evidence->n_communicators++] =
                make_communicator(account, &account->record->communicators[i]);
        }
    }
}

/* Unless MPI was started for threads, no other may call it while one waits. */
static bool can_only_wait(const record_head *head, vital_signs signs) {
    int64_t count = 0;
    for (int i = 0; i < TRAFFIC_MOST_WAITS; i++) {
        if (head->waits[i].need == NEEDS_UNKNOWN) {
            return false;
        }
        count += head->waits[i].need != NEEDS_NOTHING;
    }
    return count > 0 && head->unlisted_wait_count == 0 &&
           count ==
               (head->is_threaded ? signs.thread_count - (int64_t)head->library_thread_count : 1);
}

static void add_waits(account *account, Hydra__V1__Evidence *evidence) {
    evidence->waits = make(account, TRAFFIC_MOST_WAITS, sizeof(Hydra__V1__Evidence__Wait *));
    for (int i = 0; i < TRAFFIC_MOST_WAITS; i++) {
        const record_wait *recorded = &account->record->head.waits[i];
        if (recorded->need != NEEDS_NOTHING) {
            Hydra__V1__Evidence__Wait *wait =
                make_message(account, &hydra__v1__evidence__wait__descriptor);
            wait->call = call_name(recorded->call);
            wait->place = find_place(account, recorded->site);
            wait->needs_only_one = recorded->need == NEEDS_ONE;
            evidence->has_tried &=
                snapshot_age_ms(account->snapshot, recorded->since_ns) >= TRIAL_MS;
            account->wait_numbers[i + 1] = (int)evidence->n_waits;
            evidence->waits[evidence->n_waits++] = wait;
        }
    }
}

static void add_evidence(account *account, vital_signs signs) {
    const record *record = account->record;
    Hydra__V1__Evidence *evidence = make_message(account, &hydra__v1__evidence__descriptor);
    evidence->is_threaded = record->head.is_threaded;
    if (!record->head.has_finalized) {
        evidence->progress = account->snapshot->version;
        evidence->has_tried = signs.has_run;
        add_waits(account, evidence);
    }
    add_communicators(account, evidence);
    evidence->sent = make_tally(account, record->sent);
    evidence->received = make_tally(account, record->received);
    account->traffic.evidence = evidence;
}

/* ---- Pending operations ---- */

static char *describe_communicator(account *account, uint16_t slot) {
    if (slot == 0) {
        return "";
    }
    const record_communicator *recorded = &account->record->communicators[slot - 1];
    char *text = make(account, COMMUNICATOR_TEXT_SIZE, 1);
    if (recorded->name[0]) {
        return escape_text(recorded->name, text, COMMUNICATOR_TEXT_SIZE);
    }
    rank_set members = {0};
    for (int rank = 0; rank < account->snapshot->rank_count; rank++) {
        if (recorded->members[rank / 8] >> rank % 8 & 1) {
            rank_set_add(&members, rank);
        }
    }
    char *ranks = rank_set_format(&members);
    char *whole = format_text("one with %s %s", rank_noun(ranks), ranks);
    escape_text(whole, text, COMMUNICATOR_TEXT_SIZE);
    free(whole);
    free(ranks);
    return text;
}

static void add_operation(account *account, const record_operation *recorded) {
    Hydra__V1__Operation *operation = make_message(account, &hydra__v1__operation__descriptor);
    operation->kind = (Hydra__V1__Operation__Kind)recorded->kind;
    operation->call = call_name(recorded->call);
    operation->peer = recorded->peer;
    operation->tag = recorded->tag;
    operation->size_bytes = as_amount(recorded->size_bytes);
    operation->communicator = describe_communicator(account, recorded->communicator);
    operation->place = find_place(account, recorded->site);
    operation->is_awaited = recorded->wait != 0;
    operation->age_ms = snapshot_age_ms(account->snapshot, recorded->since_ns);
    if (account->traffic.evidence) {
        operation->matching = make_message(account, &hydra__v1__matching__descriptor);
        operation->matching->communicator_id = recorded->communicator_id;
        operation->matching->ordinal = recorded->ordinal;
        operation->matching->may_end_alone = recorded->may_end_alone != 0;
        operation->matching->wait = account->wait_numbers[recorded->wait];
    }
    account->traffic.pending[account->traffic.n_pending++] = operation;
}

/* Those that are awaited come first, and then the oldest. */
static int compare_operations(const void *first_item, const void *second_item) {
    const record_operation *first = *(const record_operation *const *)first_item;
    const record_operation *second = *(const record_operation *const *)second_item;
    if (!first->wait != !second->wait) {
        return first->wait ? -1 : 1;
    }
    if (first->since_ns != second->since_ns) {
        return first->since_ns < second->since_ns ? -1 : 1;
    }
    return (int)first->kind - (int)second->kind;
}

static const record_operation **list_operations(account *account, size_t *count) {
    const record *record = account->record;
    const record_operation **list =
        make(account, record->head.operation_count, sizeof(record_operation *));
    *count = 0;
    for (uint32_t i = 0; i < record->head.operation_count; i++) {
        if (record->operations[i].kind != NO_OPERATION) {
            list[(*count)++] = &record->operations[i];
        }
    }
    qsort(list, *count, sizeof(record_operation *), compare_operations);
    return list;
}

static void add_pending_and_evidence(account *account, vital_signs signs) {
    static char *const gaps[GAP_COUNT] = {
        [GAP_TOO_MANY] = "it has had more operations at once than can be followed" NOT_JUDGED,
        [GAP_FAILED_CALL] = "one of its MPI calls has failed" NOT_JUDGED,
        [GAP_UNSEEN_RECEIVE] = "one of its receives has ended without a status" NOT_JUDGED,
        [GAP_UNSEEN_COMMUNICATOR] = "it has used a communicator that is not followed" NOT_JUDGED,
    };
    const record_head *head = &account->record->head;
    size_t most = (size_t)traffic_most_pending(account->snapshot->rank_count);
    size_t count;
    const record_operation **operations = list_operations(account, &count);
    if (head->gap != NO_GAP) {
        account->traffic.omission = gaps[head->gap];
    } else if (count > most) {
        account->traffic.omission = "it has more pending operations than can be listed" NOT_JUDGED;
    } else if (account->snapshot->is_whole && (head->has_finalized || can_only_wait(head, signs))) {
        add_evidence(account, signs);
    }
    account->traffic.pending = make(account, count, sizeof(Hydra__V1__Operation *));
    for (size_t i = 0; i < count && i < most; i++) {
        add_operation(account, operations[i]);
    }
}

Hydra__V1__RankTraffic *snapshot_account(const snapshot *snapshot, places *places, int rank,
                                         vital_signs signs) {
    account account = {.snapshot = snapshot,
                       .record = snapshot->copy,
                       .places = places,
                       .traffic = HYDRA__V1__RANK_TRAFFIC__INIT};
    Hydra__V1__RankTraffic *traffic = &account.traffic;
    traffic->rank = rank;
    traffic->has_finalized = snapshot->copy->head.has_finalized != 0;
    const record_wait *wait = snapshot_oldest_wait(snapshot);
    if (wait) {
        traffic->call = call_name(wait->call);
        traffic->place = find_place(&account, wait->site);
        traffic->call_ms = snapshot_age_ms(snapshot, wait->since_ns);
    }
    add_totals(&account);
    add_flows(&account);
    add_pending_and_evidence(&account, signs);
    Hydra__V1__RankTraffic *copy = copy_message(&traffic->base);
    for (size_t i = 0; i < account.block_count; i++) {
        free(account.blocks[i]);
    }
    free(account.blocks);
    return copy;
}
