/* Throttles, the queue of passwords, cookies, and the audit log's details. */
#include <stdio.h>

#include "hydra/v1/management.pb-c.h"
#include "manager/people/cookie.h"
#include "manager/people/details.h"
#include "manager/people/guesses.h"
#include "manager/people/passwords.h"
#include "manager/people/throttle.h"
#include "tests/cluster/support.h"

static void a_key_gets_its_turns_back_one_by_one(void **state) {
    (void)state;
    throttle *throttle = throttle_create(3, 100, NULL);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(throttle_wait_ms(throttle, "ada", 5000), 0);
        throttle_take(throttle, "ada", 5000);
    }
    assert_int_equal(throttle_wait_ms(throttle, "ada", 5030), 70);
    assert_int_equal(throttle_wait_ms(throttle, "ada", 5100), 0);
    throttle_take(throttle, "ada", 5100);
    assert_int_equal(throttle_wait_ms(throttle, "ada", 5100), 100);
    throttle_give_back(throttle, "ada");
    assert_int_equal(throttle_wait_ms(throttle, "ada", 5100), 0);
    free(throttle);
}

static void other_keys_neither_free_a_key_nor_share_its_limit(void **state) {
    (void)state;
    throttle *throttle = throttle_create(1, 100, NULL);
    throttle_take(throttle, "ada", 0);
    int delayed_count = 0;
    for (int i = 0; i < 1000; i++) {
        char key[sizeof "-2147483648"];
        snprintf(key, sizeof key, "%d", i);
        delayed_count += throttle_wait_ms(throttle, key, 0) > 0;
        throttle_take(throttle, key, 0);
    }
    assert_in_range(delayed_count, 0, 200); /* about 30 share a counter */
    assert_true(throttle_wait_ms(throttle, "ada", 0) > 0);
    free(throttle);
}

static void an_address_counts_without_its_port_and_ipv6_by_its_prefix(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"192.0.2.7:41234", "192.0.2.7"},
        {"[::ffff:192.0.2.7]:1", "::ffff:192.0.2.7"},
        {"[2001:db8:1:2:3:4:5:6]:1", "2001:db8:1:2::"},
        {"[fe80::1%eth0]:1", "fe80::"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char network[NETWORK_SIZE];
        network_of(cases[i][0], network);
        assert_string_equal(network, cases[i][1]);
    }
}

static void count_code(const password_hash *hash, const hydra_status *status, void *counts) {
    assert_int_equal(hash != NULL, status->code == HYDRA_OK);
    ((int *)counts)[status->code]++;
}

static void the_queue_is_bounded_and_a_stop_answers_all_that_wait(void **state) {
    (void)state;
    int counts[HYDRA_UNAUTHENTICATED + 1] = {0};
    hydra_loop *loop = hydra_loop_create(NULL);
    password_hasher *hasher = hasher_create(loop);
    password_hash cheap = {.cost_log2 = 4, .block_size = 1, .passes = 1};
    for (int i = 0; i <= MOST_WAITING_PASSWORDS; i++) {
        hasher_submit(hasher, "correct horse", &cheap, count_code, counts);
    }
    assert_int_equal(counts[HYDRA_RESOURCE_EXHAUSTED], 1);
    hasher_stop(hasher);
    hydra_loop_destroy(loop);
    assert_int_equal(counts[HYDRA_OK], 1);
    assert_int_equal(counts[HYDRA_UNAVAILABLE], MOST_WAITING_PASSWORDS - 1);
    hasher_destroy(hasher);
}

static void only_this_clusters_whole_cookie_is_taken(void **state) {
    (void)state;
    static const char half[] = "000102030405060708090a0b0c0d0eff";
    hydra_metadata *metadata = hydra_metadata_create();
    hydra_metadata_add(metadata, "cookie",
                       "x-hydra-a=1; hydra-b=2; hydra-a=7.000102030405060708090a0b0c0d0eff; z=3");
    assert_null(cookie_find(metadata, "c"));
    token session;
    assert_false(cookie_parse(cookie_find(metadata, "b"), half, &session));
    assert_false(cookie_parse(cookie_find(metadata, "a"), half + 1, &session));
    assert_true(cookie_parse(cookie_find(metadata, "a"), half, &session));
    assert_int_equal(session.credential_id, 7);
    assert_int_equal(session.secret[SECRET_BYTES - 1], 0xff);
    hydra_metadata_destroy(metadata);
}

static void details_keep_a_value_from_passing_for_a_field(void **state) {
    (void)state;
    Hydra__V1__SaveUserRequest request = HYDRA__V1__SAVE_USER_REQUEST__INIT;
    request.name = "ada";
    hydra__v1__save_user_request__set_full_name(&request, "\" is_new=true \033");
    hydra__v1__save_user_request__set_is_administrator(&request, false);
    hydra__v1__save_user_request__set_password(&request, "correct horse");
    char details[DETAILS_SIZE];
    describe_request(&request.base, details);
    assert_string_equal(details, "name=ada full_name=\"\\\" is_new=true \\x1b\" "
                                 "is_administrator=false password=(hidden)");
}

static void details_that_do_not_fit_are_marked_as_cut(void **state) {
    (void)state;
    static uint8_t word[100000];
    memset(word, 'x', sizeof word);
    ProtobufCBinaryData arguments[] = {{sizeof word, word}, {sizeof word, word}, {400, word}};
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    process.arguments = arguments;
    process.n_arguments = COUNT_OF(arguments);
    char details[DETAILS_SIZE];
    describe_request(&process.base, details);
    assert_non_null(strstr(details, "x... x"));
    assert_string_equal(details + strlen(details) - strlen("x..."), "x...");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_gets_its_turns_back_one_by_one),
        cmocka_unit_test(other_keys_neither_free_a_key_nor_share_its_limit),
        cmocka_unit_test(an_address_counts_without_its_port_and_ipv6_by_its_prefix),
        cmocka_unit_test(the_queue_is_bounded_and_a_stop_answers_all_that_wait),
        cmocka_unit_test(only_this_clusters_whole_cookie_is_taken),
        cmocka_unit_test(details_keep_a_value_from_passing_for_a_field),
        cmocka_unit_test(details_that_do_not_fit_are_marked_as_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
