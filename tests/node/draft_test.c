/* Archives that arrive in any order. */
#include <stdio.h>
#include <unistd.h>

#include "cluster/multicast/packet.h"
#include "cluster/secret.h"
#include "node/cache/draft.h"
#include "tests/cluster/support.h"

#define BLOCK_COUNT 300
#define SIZE_BYTES ((BLOCK_COUNT - 1) * BLOCK_BYTES + 9)

static uint8_t contents[SIZE_BYTES];
static path file;

static int set_up(void **state) {
    path directory = scratch_directory();
    file = path_under(&directory, "draft");
    assert_true(hy_random(contents, sizeof contents, NULL));
    *state = draft_create(file.text, SIZE_BYTES, NULL);
    return *state == NULL;
}

static int tear_down(void **state) {
    draft_destroy(*state);
    return access(file.text, F_OK) == 0;
}

static void put(draft *draft, int64_t start, int64_t end) {
    assert_true(draft_write(draft, start,
                            (ProtobufCBinaryData){(size_t)(end - start), contents + start}, NULL));
}

static void assert_intact(draft *draft) {
    assert_int_equal(draft_missing_blocks(draft), 0);
    hydra_digest found = {0};
    while (!found.text[0]) {
        assert_true(draft_hash_some(draft, &found, NULL));
    }
    digest expected;
    char text[HEX_SIZE(DIGEST_BYTES)];
    assert_true(hy_digest(contents, sizeof contents, &expected, NULL));
    hy_hex(expected.bytes, DIGEST_BYTES, text);
    assert_string_equal(found.text, text);

    FILE *stream = fopen(file.text, "r");
    for (size_t i = 0; i < sizeof contents; i++) {
        assert_int_equal(fgetc(stream), contents[i]);
    }
    assert_int_equal(fgetc(stream), EOF);
    fclose(stream);
}

static void gaps_are_whole_blocks_and_can_be_filled_in_pieces(void **state) {
    draft *draft = *state;
    put(draft, 0, BLOCK_BYTES + 10);
    put(draft, 3 * BLOCK_BYTES, 200 * BLOCK_BYTES);
    put(draft, 201 * BLOCK_BYTES, 202 * BLOCK_BYTES);
    const int64_t expected[][2] = {{BLOCK_BYTES, 3 * BLOCK_BYTES},
                                   {200 * BLOCK_BYTES, 201 * BLOCK_BYTES},
                                   {202 * BLOCK_BYTES, SIZE_BYTES}};
    Hydra__V1__ByteRange gaps[4];
    assert_int_equal(draft_missing_blocks(draft), 2 + 1 + 98);
    assert_int_equal(draft_list_gaps(draft, gaps, 2), 2);
    assert_int_equal(draft_list_gaps(draft, gaps, 4), 3);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(gaps[i].offset_bytes, expected[i][0]);
        assert_int_equal(gaps[i].size_bytes, expected[i][1] - expected[i][0]);
        put(draft, expected[i][0], expected[i][1] - 1);
        assert_int_not_equal(draft_missing_blocks(draft), 0);
        put(draft, expected[i][1] - 1, expected[i][1]);
    }
    assert_int_equal(draft_list_gaps(draft, gaps, 4), 0);
    assert_intact(draft);
}

static void blocks_may_come_backwards(void **state) {
    for (uint32_t block = BLOCK_COUNT; block-- > 0;) {
        int64_t start = (int64_t)block * BLOCK_BYTES;
        put(*state, start, start + (int64_t)block_size_bytes(SIZE_BYTES, block));
    }
    assert_intact(*state);
}

static void what_is_hashed_cannot_be_changed(void **state) {
    uint8_t forged[BLOCK_BYTES];
    memcpy(forged, contents, sizeof forged);
    forged[0] ^= 1;
    put(*state, 0, 10);
    assert_true(draft_write(*state, 0, (ProtobufCBinaryData){sizeof forged, forged}, NULL));
    put(*state, BLOCK_BYTES, SIZE_BYTES);
    assert_intact(*state);
}

#define DRAFT_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        DRAFT_TEST(gaps_are_whole_blocks_and_can_be_filled_in_pieces),
        DRAFT_TEST(blocks_may_come_backwards),
        DRAFT_TEST(what_is_hashed_cannot_be_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
