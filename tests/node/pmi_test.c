/* The launcher's side of PMI-1. */
#include <stdio.h>

#include "cluster/program/memory.h"
#include "node/ranks/launcher/pmi.h"
#include "node/ranks/launcher/pmi_pairs.h"
#include "node/ranks/launcher/pmi_request.h"
#include "tests/cluster/support.h"

#define MAX_RANKS 4
#define INIT "cmd=init pmi_version=1 pmi_subversion=1\n"
#define BARRIER "cmd=barrier_in\n"

static struct {
    pmi *pmi;
    char replies[MAX_RANKS][PMI_MAX_LINE_BYTES]; /* the last to each */
    char aborts[MAX_RANKS][HYDRA_STATUS_MESSAGE_SIZE];
    int abort_code;
    Hydra__V1__FenceRequest *fence;
} seen;

static void on_reply(int rank, const char *line, void *context) {
    (void)context;
    snprintf(seen.replies[rank], sizeof seen.replies[rank], "%s", line);
}

static void on_fence(const Hydra__V1__FenceRequest *request, void *context) {
    (void)context;
    hydra_message_free(seen.fence);
    seen.fence = copy_message(&request->base);
}

static void on_abort(int rank, int code, const char *reason, void *context) {
    (void)context;
    assert_string_equal(seen.aborts[rank], "");
    snprintf(seen.aborts[rank], sizeof seen.aborts[rank], "%s", reason);
    seen.abort_code = code;
}

static Hydra__V1__Gang gang_of(int32_t *node_of_rank, size_t count) {
    Hydra__V1__Gang gang = HYDRA__V1__GANG__INIT;
    gang.node_of_rank = node_of_rank;
    gang.n_node_of_rank = count;
    return gang;
}

static int tear_down(void **state) {
    (void)state;
    pmi_destroy(seen.pmi);
    hydra_message_free(seen.fence);
    memset(&seen, 0, sizeof seen);
    return 0;
}

/* It serves ranks 0 and 1. Any others are on a second node. */
static void start(size_t rank_count) {
    tear_down(NULL);
    Hydra__V1__Gang gang = gang_of((int32_t[MAX_RANKS]){0, 0, 1, 1}, rank_count);
    seen.pmi = pmi_create(&gang, &(pmi_callbacks){on_reply, on_fence, on_abort, NULL});
}

static const char *ask(int rank, const char *text) {
    seen.replies[rank][0] = '\0';
    pmi_feed(seen.pmi, rank, text, strlen(text));
    return seen.replies[rank];
}

static void a_line_is_split_at_spaces_and_first_equals_signs(void **state) {
    (void)state;
    const char line[] = "cmd=put  key=a value=b=c empty= ";
    pmi_request request;
    assert_true(pmi_request_parse(&request, line, strlen(line), NULL));
    assert_int_equal(request.count, 4);
    assert_string_equal(pmi_request_field(&request, "value"), "b=c");
    assert_string_equal(pmi_request_field(&request, "empty"), "");
    assert_null(pmi_request_field(&request, "val"));
    assert_false(pmi_request_parse(&request, line, sizeof line, NULL));
}

static void requests_may_come_in_any_pieces(void **state) {
    (void)state;
    start(4);
    assert_string_equal(ask(1, "cmd=get_univ"), "");
    assert_string_equal(ask(0, "cmd=get_appnum\n"), "cmd=appnum appnum=0\n");
    assert_string_equal(ask(1, "erse_size\ncmd=get_"), "cmd=universe_size size=4\n");
    assert_string_equal(ask(1, "maxes\n"),
                        "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024\n");
}

static void one_node_passes_a_barrier_by_itself(void **state) {
    (void)state;
    start(2);
    ask(0, "cmd=put kvsname=hydra key=card value=old\ncmd=put kvsname=hydra key=card value=new\n");
    assert_string_equal(ask(0, BARRIER), "");
    assert_string_equal(ask(1, BARRIER), "cmd=barrier_out\n");
    assert_string_equal(seen.replies[0], "cmd=barrier_out\n");
    assert_null(seen.fence);
    assert_string_equal(ask(1, "cmd=get key=card\n"),
                        "cmd=get_result rc=0 msg=success value=new\n");
    assert_non_null(strstr(ask(1, "cmd=get key=car\n"), "rc=-1"));
}

static void a_fence_carries_only_the_nodes_own_pairs(void **state) {
    (void)state;
    start(4);
    Hydra__V1__Pair theirs[] = {HYDRA__V1__PAIR__INIT, HYDRA__V1__PAIR__INIT};
    theirs[0].key = theirs[0].value = text_as_bytes("z");
    theirs[1].key = theirs[1].value = text_as_bytes("b");
    Hydra__V1__FenceResponse response = HYDRA__V1__FENCE_RESPONSE__INIT;
    response.pairs = (Hydra__V1__Pair *[]){&theirs[0], &theirs[1]};
    response.n_pairs = COUNT_OF(theirs);
    ask(0, "cmd=put key=a value=1\n");
    for (int number = 1; number <= 2; number++) {
        assert_string_equal(ask(0, BARRIER), "");
        assert_string_equal(ask(1, BARRIER), "");
        assert_int_equal(seen.fence->number, number);
        assert_int_equal(seen.fence->n_pairs, 1);
        pmi_pass_fence(seen.pmi, &response);
        assert_string_equal(seen.replies[0], "cmd=barrier_out\n");
        assert_non_null(strstr(ask(1, "cmd=get key=b\n"), "value=b\n"));
        assert_non_null(strstr(ask(1, "cmd=get key=z\n"), "value=z\n"));
    }
}

static void assert_mapping(int32_t *node_of_rank, size_t count, const char *expected) {
    Hydra__V1__Gang gang = gang_of(node_of_rank, count);
    char *mapping = pmi_describe_mapping(&gang);
    assert_string_equal(mapping ? mapping : "none", expected);
    free(mapping);
}

static void the_mapping_joins_nodes_with_equal_shares(void **state) {
    (void)state;
    assert_mapping((int32_t[]){0}, 1, "(vector,(0,1,1))");
    assert_mapping((int32_t[]){0, 0, 1, 1, 2}, 5, "(vector,(0,2,2),(2,1,1))");
    assert_mapping((int32_t[]){0, 1, 1, 0}, 4, "(vector,(0,1,1),(1,1,2),(0,1,1))");
    int32_t many[1024];
    for (size_t i = 0; i < COUNT_OF(many); i++) {
        many[i] = (int32_t)i;
    }
    assert_mapping(many, COUNT_OF(many), "(vector,(0,1024,1))");
    for (size_t i = 0; i < COUNT_OF(many); i++) {
        many[i] = (int32_t)(i * 2 / 3);
    }
    assert_mapping(many, COUNT_OF(many), "none");
}

static void what_cannot_be_served_aborts_the_rank_once(void **state) {
    (void)state;
    char *long_line = format_text("cmd=%0*d", PMI_MAX_LINE_BYTES, 0);
    char *long_key = format_text("cmd=put key=%0*d value=1\n", PMI_MAX_KEY_BYTES + 1, 0);
    char *long_value = format_text("cmd=put key=a value=%0*d\n", PMI_MAX_VALUE_BYTES + 1, 0);
    const char *const cases[][2] = {
        {"\n", "does not start with cmd="},
        {"hello\n", "not NAME=VALUE"},
        {"cmd=\033[2J\n", "no command \"\\x1b[2J\""},
        {"cmd=a a= a= a= a= a= a= a= a= a= a= a= a= a= a= a= a=\n", "over 16 words"},
        {"cmd=init pmi_version=2 pmi_subversion=0\n", "only version 1"},
        {"cmd=put key=a\n", "needs a key and a value"},
        {"cmd=get\n", "needs a key"},
        {"mcmd=spawn\nnprocs=1\nendcmd\n", "MPI_Comm_spawn"},
        {BARRIER BARRIER, "it is at a barrier"},
        {long_line, "over 2048 bytes"},
        {long_key, "a key may have 64 bytes"},
        {long_value, "a value 1024"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start(2);
        ask(1, cases[i][0]);
        assert_contains(seen.aborts[1], cases[i][1]);
        assert_string_equal(ask(1, INIT), "");
    }
    free(long_line);
    free(long_key);
    free(long_value);
}

static void abort_gives_its_code(void **state) {
    (void)state;
    start(2);
    ask(0, BARRIER "cmd=abort exitcode=-3\n");
    assert_contains(seen.aborts[0], "code -3");
    assert_int_equal(seen.abort_code, -3);
}

static void an_exit_that_leaves_others_waiting_is_an_abort(void **state) {
    (void)state;
    start(2);
    ask(0, INIT);
    pmi_note_exit(seen.pmi, 0);
    assert_contains(seen.aborts[0], "without calling MPI_Finalize");

    start(2);
    assert_string_equal(ask(0, INIT "cmd=finalize\n"), "cmd=finalize_ack\n");
    pmi_note_exit(seen.pmi, 0);
    assert_string_equal(seen.aborts[0], "");
    ask(1, BARRIER);
    assert_contains(seen.aborts[0], "wait for it in MPI_Init");

    start(2);
    ask(1, BARRIER);
    pmi_note_exit(seen.pmi, 0);
    assert_contains(seen.aborts[0], "wait for it in MPI_Init");
}

static size_t count_accepted(int value_bytes) {
    pmi_pairs pairs = {0};
    char *value = format_text("%0*d", value_bytes, 0);
    size_t count = 0;
    for (bool ok = true; ok; count += ok) {
        char *key = format_text("%08zu", count);
        ok = pmi_pairs_put(&pairs, key, value, NULL);
        free(key);
    }
    assert_true(pmi_pairs_put(&pairs, "00000000", value, NULL));
    pmi_pairs_free(&pairs);
    free(value);
    return count;
}

static void what_is_published_has_limits(void **state) {
    (void)state;
    assert_int_equal(count_accepted(1), PMI_MAX_PAIRS);
    assert_int_equal(count_accepted(1016), PMI_MAX_PUBLISHED_BYTES / 1024);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_is_split_at_spaces_and_first_equals_signs),
        cmocka_unit_test(requests_may_come_in_any_pieces),
        cmocka_unit_test(one_node_passes_a_barrier_by_itself),
        cmocka_unit_test(a_fence_carries_only_the_nodes_own_pairs),
        cmocka_unit_test(the_mapping_joins_nodes_with_equal_shares),
        cmocka_unit_test(what_cannot_be_served_aborts_the_rank_once),
        cmocka_unit_test(abort_gives_its_code),
        cmocka_unit_test(an_exit_that_leaves_others_waiting_is_an_abort),
        cmocka_unit_test(what_is_published_has_limits),
    };
    return cmocka_run_group_tests(tests, NULL, tear_down);
}
