/* The arena. */
#include "tests/rpc/codec/support.h"

static void uses_the_owners_storage_first_and_again_after_a_reset(void **state) {
    (void)state;
    uint64_t storage[4];
    arena arena;
    hy_arena_init(&arena, storage, sizeof storage);
    assert_ptr_equal(hy_arena_allocate(&arena, 1), &storage[0]);
    assert_ptr_equal(hy_arena_allocate(&arena, 24), &storage[1]);
    assert_null(arena.blocks);
    assert_non_null(hy_arena_allocate(&arena, 1));
    assert_non_null(arena.blocks);
    hy_arena_reset(&arena);
    assert_ptr_equal(hy_arena_allocate(&arena, 8), &storage[0]);
}

static void allocations_are_aligned_and_apart(void **state) {
    (void)state;
    arena arena;
    hy_arena_init(&arena, NULL, 0);
    slice made[256];
    for (size_t i = 0; i < COUNT(made); i++) {
        size_t size = random_below(i % 8 ? 100 : 400000);
        uint8_t *memory = hy_arena_allocate(&arena, size);
        assert_non_null(memory);
        assert_int_equal((uintptr_t)memory % ARENA_ALIGNMENT, 0);
        made[i] = (slice){memset(memory, (int)i, size), size};
    }
    for (size_t i = 0; i < COUNT(made); i++) {
        assert_true(made[i].size == 0 ||
                    (made[i].data[0] == i && made[i].data[made[i].size - 1] == i));
    }
    hy_arena_reset(&arena);
}

static void refuses_sizes_that_overflow(void **state) {
    (void)state;
    arena arena;
    hy_arena_init(&arena, NULL, 0);
    assert_null(hy_arena_allocate(&arena, SIZE_MAX));
    assert_null(hy_arena_allocate_zeroed(&arena, SIZE_MAX / 2, 4));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uses_the_owners_storage_first_and_again_after_a_reset),
        cmocka_unit_test(allocations_are_aligned_and_apart),
        cmocka_unit_test(refuses_sizes_that_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
