/* Reading a record that the test writes as a rank would, or as a wild pointer might. */
#include "node/ranks/recording/recording.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "node/ranks/recording/record.h"
#include "tests/cluster/support.h"

#define RANK 1
#define SCRIBBLE_COUNT 20

typedef struct fixture {
    recording *recording;
    int descriptor;
    record *record;
} fixture;

static fixture open_fixture(int rank_count) {
    hydra_status status;
    fixture opened = {must(recording_create(rank_count, &status)), -1, NULL};
    const recording_supplies *supplies = recording_add_rank(opened.recording, RANK, NULL, &status);
    opened.descriptor = open(strchr(supplies->variables[1], '=') + 1, O_RDWR);
    opened.record =
        mmap(NULL, sizeof(record), PROT_READ | PROT_WRITE, MAP_SHARED, opened.descriptor, 0);
    assert_true(opened.record != MAP_FAILED);
    return opened;
}

static void close_fixture(const fixture *fixture) {
    munmap(fixture->record, sizeof(record));
    close(fixture->descriptor);
    recording_destroy(fixture->recording);
}

/* Since the machine started. */
static void wait_in_receive(record *record) {
    record->version = 2;
    record->head = (record_head){.process = getpid(),
                                 .started_ns = 1,
                                 .operation_count = 1,
                                 .waits = {{.since_ns = 1, .call = CALL_Recv, .need = NEEDS_ALL}}};
    record->operations[0] = (record_operation){.kind = RECEIVING, .call = CALL_Recv, .wait = 1};
}

static bool has_evidence(const fixture *fixture) {
    Hydra__V1__RankTraffic *traffic = recording_read(fixture->recording, RANK);
    bool has = traffic->evidence != NULL;
    hydra_message_free(traffic);
    return has;
}

static void a_rank_has_no_traffic_until_it_starts_mpi(void **state) {
    (void)state;
    fixture fixture = open_fixture(2);
    for (int rank = -1; rank <= 2; rank++) {
        assert_null(recording_read(fixture.recording, rank));
    }
    assert_int_equal(ftruncate(fixture.descriptor, 0), -1);
    close_fixture(&fixture);
}

static void only_a_running_rank_becomes_waiting(void **state) {
    (void)state;
    fixture fixture = open_fixture(2);
    wait_in_receive(fixture.record);
    Hydra__V1__RankStatus status = HYDRA__V1__RANK_STATUS__INIT;
    status.rank = RANK;
    status.state = HYDRA__V1__RANK_STATUS__STATE__PAUSED;
    recording_refine_status(fixture.recording, &status);
    assert_int_equal(status.state, HYDRA__V1__RANK_STATUS__STATE__PAUSED);
    status.state = HYDRA__V1__RANK_STATUS__STATE__RUNNING;
    recording_refine_status(fixture.recording, &status);
    assert_int_equal(status.state, HYDRA__V1__RANK_STATUS__STATE__WAITING);
    assert_string_equal(status.detail, "in MPI_Recv");
    close_fixture(&fixture);
}

static void a_record_that_is_in_doubt_is_no_evidence(void **state) {
    (void)state;
    fixture fixture = open_fixture(2);
    record *record = fixture.record;
    for (int doubt = 0; doubt < 6; doubt++) {
        wait_in_receive(record);
        assert_true(has_evidence(&fixture));
        record->version += doubt == 0;
        record->head.gap = doubt == 1 ? GAP_FAILED_CALL : NO_GAP;
        record->head.waits[0].need = doubt == 2 ? NEEDS_UNKNOWN : NEEDS_ALL;
        record->head.waits[1].need = doubt == 3 ? NEEDS_ALL : NEEDS_NOTHING;
        record->head.unlisted_wait_count = doubt == 4;
        record->operations[0].peer = doubt == 5 ? 2 : 0;
        assert_false(has_evidence(&fixture));
    }
    close_fixture(&fixture);
}

static void a_large_gang_keeps_each_ranks_largest_flows(void **state) {
    (void)state;
    fixture fixture = open_fixture(RECORD_MOST_RANKS);
    wait_in_receive(fixture.record);
    for (int peer = 0; peer < RECORD_MOST_RANKS; peer++) {
        fixture.record->flows[peer] = (record_flow){1, peer};
    }
    Hydra__V1__RankTraffic *traffic = recording_read(fixture.recording, RANK);
    assert_int_equal(traffic->n_flows, 64);
    assert_int_equal(traffic->flows[0]->peer, RECORD_MOST_RANKS - 64);
    assert_contains(traffic->omission, "the most bytes");
    hydra_message_free(traffic);
    close_fixture(&fixture);
}

/* Mostly zeroes, so that some of it gets past the checks. */
static void scribble(record *record, unsigned seed) {
    uint8_t *bytes = (uint8_t *)record;
    for (size_t i = 0; i < sizeof *record; i++) {
        uint64_t random = traffic_hash(seed, i) >> 32;
        bytes[i] = seed == 0 ? UINT8_MAX : random % seed == 0 ? (uint8_t)(random >> 8) : 0;
    }
    record->head.started_ns = 1;
}

static void a_record_full_of_nonsense_still_gives_a_sound_account(void **state) {
    (void)state;
    fixture fixture = open_fixture(3);
    for (unsigned seed = 0; seed < SCRIBBLE_COUNT; seed++) {
        scribble(fixture.record, seed);
        Hydra__V1__RankTraffic *traffic = recording_read(fixture.recording, RANK);
        assert_in_range(traffic->n_pending, 0, traffic_most_pending(3));
        assert_true(traffic->waited_us >= 0 && traffic->elapsed_us >= 0 && traffic->call_ms >= 0);
        for (size_t i = 0; i < traffic->n_pending; i++) {
            assert_in_range(traffic->pending[i]->peer + 1, 0, 3);
            assert_contains(traffic->pending[i]->call, "MPI_");
        }
        hydra_message_free(traffic);
    }
    close_fixture(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_has_no_traffic_until_it_starts_mpi),
        cmocka_unit_test(only_a_running_rank_becomes_waiting),
        cmocka_unit_test(a_record_that_is_in_doubt_is_no_evidence),
        cmocka_unit_test(a_large_gang_keeps_each_ranks_largest_flows),
        cmocka_unit_test(a_record_full_of_nonsense_still_gives_a_sound_account),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
