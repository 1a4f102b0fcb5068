/* Which ranks are deadlocked, and above all which are not. */
#include "manager/debugging/deadlocks.h"

#include <stdio.h>

#include "cluster/program/rank_set.h"
#include "cluster/program/traffic.h"
#include "tests/cluster/support.h"

#define ANY (-1)
#define WORLD 1
#define OTHER 2
#define ROOM 8
#define SUMMARY_SIZE 256
#define KIND(name) HYDRA__V1__OPERATION__KIND__##name
#define MAKE(type) scraps_make_message(&pile, &hydra__v1__##type##__descriptor)

typedef Hydra__V1__Operation operation;

static scraps pile;
static int rank_count;
static Hydra__V1__RankTraffic *ranks[GANG_MAX_RANKS];

static void *make_list(void) {
    return scraps_allocate(&pile, ROOM, sizeof(uint64_t));
}

static Hydra__V1__Evidence__Tally *make_tally(void) {
    Hydra__V1__Evidence__Tally *tally = MAKE(evidence__tally);
    tally->channels = make_list();
    tally->sums = make_list();
    return tally;
}

static Hydra__V1__Evidence__Wait *add_wait(int rank) {
    Hydra__V1__Evidence *evidence = ranks[rank]->evidence;
    return evidence->waits[evidence->n_waits++] = MAKE(evidence__wait);
}

static void join_world(Hydra__V1__Evidence *evidence) {
    Hydra__V1__Evidence__Communicator *world = MAKE(evidence__communicator);
    world->id = WORLD;
    world->members.len = GANG_MAX_RANKS / 8;
    world->members.data =
        memset(scraps_allocate(&pile, world->members.len, 1), UINT8_MAX, world->members.len);
    world->signatures = make_list();
    evidence->communicators = make_list();
    evidence->communicators[evidence->n_communicators++] = world;
}

static int clear(void **state) {
    (void)state;
    scraps_free(&pile);
    pile = (scraps){0};
    return 0;
}

/* Each is in a call that so far awaits nothing. */
static void start(int count) {
    clear(NULL);
    rank_count = count;
    for (int rank = 0; rank < count; rank++) {
        ranks[rank] = MAKE(rank_traffic);
        ranks[rank]->rank = rank;
        ranks[rank]->pending = make_list();
        Hydra__V1__Evidence *evidence = ranks[rank]->evidence = MAKE(evidence);
        evidence->has_tried = true;
        evidence->waits = make_list();
        evidence->sent = make_tally();
        evidence->received = make_tally();
        join_world(evidence);
        add_wait(rank);
    }
}

static void compute(int rank) {
    ranks[rank]->evidence = NULL;
}

static void finalize(int rank) {
    ranks[rank]->has_finalized = true;
    ranks[rank]->evidence->n_waits = 0;
}

static uint32_t count_in(Hydra__V1__Evidence__Tally *tally, int peer, int tag) {
    uint32_t channel = traffic_channel(rank_count, peer, WORLD, tag);
    if (tally->n_sums == 0 || tally->channels[tally->n_sums - 1] != channel) {
        tally->channels[tally->n_channels++] = channel;
        tally->n_sums++;
    }
    return (uint32_t)(tally->sums[tally->n_sums - 1] += traffic_weight(WORLD, tag));
}

static uint32_t have_sent(int rank, int peer, int tag) {
    return count_in(ranks[rank]->evidence->sent, peer, tag);
}

static void have_received(int rank, int peer, int tag) {
    count_in(ranks[rank]->evidence->received, peer, tag);
}

static operation *await(int rank, Hydra__V1__Operation__Kind kind, int peer, int tag,
                        uint64_t ordinal) {
    operation *added = ranks[rank]->pending[ranks[rank]->n_pending++] = MAKE(operation);
    added->kind = kind;
    added->peer = peer;
    added->tag = tag;
    added->is_awaited = true;
    added->matching = MAKE(matching);
    added->matching->communicator_id = WORLD;
    added->matching->ordinal = ordinal;
    return added;
}

static operation *receive(int rank, int peer, int tag) {
    return await(rank, KIND(RECEIVE), peer, tag, ranks[rank]->n_pending + 1);
}

static operation *send(int rank, int peer, int tag) {
    return await(rank, KIND(SEND), peer, tag, have_sent(rank, peer, tag));
}

static uint64_t have_collected(int rank, uint32_t signature) {
    Hydra__V1__Evidence__Communicator *world = ranks[rank]->evidence->communicators[0];
    world->signatures[world->n_signatures++] = signature;
    return ++world->collective_count;
}

static void collect(int rank, uint32_t signature) {
    await(rank, KIND(COLLECTIVE), ANY, ANY, have_collected(rank, signature));
}

/* Such as "0>1 1>0 [2-3] ": each link, and then the ranks that are held up. */
static const char *judge_since(Hydra__V1__RankTraffic *const *earlier) {
    static char summary[SUMMARY_SIZE];
    summary[0] = '\0';
    FILE *stream = must(fmemopen(summary, sizeof summary, "w"));
    size_t count;
    Hydra__V1__Deadlock **found = find_deadlocks(earlier, ranks, rank_count, &pile, &count);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < found[i]->n_links; j++) {
            fprintf(stream, "%d>%d ", found[i]->links[j]->rank, found[i]->links[j]->awaited_rank);
        }
        fprintf(stream, "[%s] ", found[i]->blocked_ranks);
    }
    fclose(stream);
    return summary;
}

#define assert_verdict(expected) assert_string_equal(judge_since(ranks), expected)
#define BOTH "0>1 1>0 [] "

static void start_with_a_cycle(int count) {
    start(count);
    receive(0, 1, 0);
    receive(1, 0, 0);
}

/* ---- Receives ---- */

static void each_cycle_is_told_apart_from_the_ranks_behind_it(void **state) {
    (void)state;
    static const int awaited[] = {3, 2, 4, 4, 1, 5, 7};
    start(8);
    for (size_t rank = 0; rank < COUNT_OF(awaited); rank++) {
        receive((int)rank, awaited[rank], 0);
    }
    compute(7);
    assert_verdict("1>2 2>4 4>1 [0,3] 5>5 [] ");
}

static void a_rank_that_moved_between_the_looks_may_go_on(void **state) {
    (void)state;
    start_with_a_cycle(2);
    Hydra__V1__RankTraffic *before = scraps_keep_message(&pile, copy_message(&ranks[1]->base));
    Hydra__V1__RankTraffic *earlier[] = {ranks[0], before};
    assert_string_equal(judge_since(earlier), BOTH);
    ranks[1]->evidence->progress += 2;
    assert_string_equal(judge_since(earlier), "");
    earlier[1] = NULL;
    assert_string_equal(judge_since(earlier), "");
}

static void a_message_under_way_releases_its_receiver(void **state) {
    (void)state;
    for (int tag = ANY; tag <= 0; tag++) {
        start_with_a_cycle(2);
        ranks[1]->pending[0]->tag = tag;
        have_sent(0, 1, 0);
        assert_verdict("");
        have_received(1, 0, 0);
        assert_verdict(BOTH);
    }
}

static void a_message_with_another_tag_releases_nobody(void **state) {
    (void)state;
    start_with_a_cycle(2);
    int tag_of_same_class = traffic_class_count(2);
    have_sent(0, 1, tag_of_same_class);
    assert_verdict(BOTH);
    have_sent(0, 1, 0);
    assert_verdict("");
}

static void an_earlier_receive_takes_the_message_unless_that_is_in_doubt(void **state) {
    (void)state;
    start_with_a_cycle(2);
    operation *first = ranks[1]->pending[0];
    first->is_awaited = false;
    receive(1, 0, 0);
    have_sent(0, 1, 0);
    assert_verdict(BOTH);
    first->matching->may_end_alone = true;
    assert_verdict("");
    first->matching->may_end_alone = false;
    ranks[1]->evidence->is_threaded = true;
    assert_verdict("");
}

static void any_source_is_stuck_only_if_every_member_is(void **state) {
    (void)state;
    start(4);
    receive(0, ANY, 0);
    receive(1, 0, 0);
    receive(2, 3, 0);
    compute(3);
    assert_verdict("");
    ranks[0]->evidence->communicators[0]->members.data[0] = 3;
    assert_verdict(BOTH);
}

static void one_operation_releases_waitany_but_not_waitall(void **state) {
    (void)state;
    start_with_a_cycle(3);
    receive(0, 2, 0);
    compute(2);
    assert_verdict(BOTH);
    ranks[0]->evidence->waits[0]->needs_only_one = true;
    assert_verdict("");
}

static void one_thread_that_may_go_on_releases_its_rank(void **state) {
    (void)state;
    start_with_a_cycle(3);
    add_wait(0);
    operation *second = receive(0, 2, 0);
    second->matching->wait = 1;
    compute(2);
    assert_verdict("");
    second->peer = 1;
    assert_verdict(BOTH);
}

static void a_finalized_rank_sends_nothing_more(void **state) {
    (void)state;
    start(4);
    finalize(2);
    receive(0, 3, 0);
    receive(1, 2, 0);
    receive(3, 2, 0);
    assert_verdict("1>2 [0,3] ");
    have_sent(2, 1, 0);
    have_sent(2, 3, 0);
    assert_verdict("");
}

/* ---- Sends and collectives ---- */

static void sends_are_stuck_only_once_they_have_been_tried(void **state) {
    (void)state;
    start(2);
    send(0, 1, 0);
    operation *second = send(1, 0, 0);
    assert_verdict(BOTH);
    ranks[0]->evidence->has_tried = false;
    assert_verdict("");
    ranks[0]->evidence->has_tried = true;
    second->matching->may_end_alone = true;
    assert_verdict("");
}

static void a_posted_receive_releases_a_send_that_matches_it(void **state) {
    (void)state;
    start(2);
    send(0, 1, 5);
    send(1, 0, 0);
    operation *posted = receive(1, ANY, 6);
    posted->is_awaited = false;
    assert_verdict(BOTH);
    posted->tag = ANY;
    assert_verdict("");
    posted->matching->communicator_id = OTHER;
    assert_verdict(BOTH);
}

static void a_send_that_has_been_received_will_complete(void **state) {
    (void)state;
    /* After it, before it with another tag, and after it with another: one message is left over. */
    for (int way = 0; way < 3; way++) {
        start(2);
        if (way == 1) {
            have_sent(0, 1, traffic_class_count(2));
        }
        send(0, 1, 0);
        if (way != 1) {
            have_sent(0, 1, way == 0 ? 0 : traffic_class_count(2));
        }
        send(1, 0, 0);
        assert_verdict(BOTH);
        have_received(1, 0, 0);
        assert_verdict("");
    }
}

static void a_collective_waits_only_for_those_that_have_not_begun_it(void **state) {
    (void)state;
    start(3);
    collect(0, 1);
    receive(1, 0, 0);
    compute(2);
    assert_verdict(BOTH);
    have_collected(1, 1);
    assert_verdict("");
}

static void unlike_collectives_wait_for_each_other(void **state) {
    (void)state;
    for (uint32_t signature = 1; signature <= 2; signature++) {
        start(2);
        collect(0, 1);
        collect(1, signature);
        assert_verdict(signature == 1 ? "" : BOTH);
    }
}

/* ---- Limits ---- */

static void the_largest_gang_is_judged(void **state) {
    (void)state;
    start(GANG_MAX_RANKS);
    for (int rank = 0; rank < GANG_MAX_RANKS - 1; rank++) {
        collect(rank, 1);
    }
    receive(GANG_MAX_RANKS - 1, 0, 0);
    assert_verdict("0>1023 1023>0 [1-1022] ");
    compute(GANG_MAX_RANKS - 1);
    assert_verdict("");
}

static void a_malformed_account_is_left_out(void **state) {
    (void)state;
    for (int fault = 0; fault < 7; fault++) {
        start_with_a_cycle(2);
        Hydra__V1__Evidence *evidence = ranks[1]->evidence;
        operation *pending = ranks[1]->pending[0];
        pending->peer = fault == 0 ? 2 : fault == 1 ? -2 : 0;
        pending->matching->wait = fault == 2 ? -1 : 0;
        pending->matching = fault == 3 ? NULL : pending->matching;
        evidence->sent->n_channels = fault == 4;
        evidence->received = fault == 5 ? NULL : evidence->received;
        evidence->n_waits = fault != 6;
        assert_verdict("");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cycle_is_told_apart_from_the_ranks_behind_it),
        cmocka_unit_test(a_rank_that_moved_between_the_looks_may_go_on),
        cmocka_unit_test(a_message_under_way_releases_its_receiver),
        cmocka_unit_test(a_message_with_another_tag_releases_nobody),
        cmocka_unit_test(an_earlier_receive_takes_the_message_unless_that_is_in_doubt),
        cmocka_unit_test(any_source_is_stuck_only_if_every_member_is),
        cmocka_unit_test(one_operation_releases_waitany_but_not_waitall),
        cmocka_unit_test(one_thread_that_may_go_on_releases_its_rank),
        cmocka_unit_test(a_finalized_rank_sends_nothing_more),
        cmocka_unit_test(sends_are_stuck_only_once_they_have_been_tried),
        cmocka_unit_test(a_posted_receive_releases_a_send_that_matches_it),
        cmocka_unit_test(a_send_that_has_been_received_will_complete),
        cmocka_unit_test(a_collective_waits_only_for_those_that_have_not_begun_it),
        cmocka_unit_test(unlike_collectives_wait_for_each_other),
        cmocka_unit_test(the_largest_gang_is_judged),
        cmocka_unit_test(a_malformed_account_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, clear);
}
