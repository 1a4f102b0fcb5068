/* Large copies, which take another way at some alignments. */
#include "rpc/base/bytes.h"

#include "tests/rpc/check.h"

static void a_copy_is_exact_at_every_distance(void **state) {
    (void)state;
    static uint8_t memory[8 * PAGE_BYTES];
    static const size_t sizes[] = {PLAIN_COPY_BYTES, PLAIN_COPY_BYTES + 1, PAGE_BYTES, 10000};
    for (size_t i = 0; i < sizeof memory / 2; i++) {
        memory[i] = (uint8_t)(1 + i % 251);
    }
    for (size_t distance = 0; distance < 64; distance++) {
        for (size_t i = 0; i < COUNT(sizes); i++) {
            uint8_t *out = memory + sizeof memory / 2 + distance;
            memset(out, 0, sizes[i] + 1);
            assert_ptr_equal(hy_put_bytes(out, memory, sizes[i]), out + sizes[i]);
            assert_memory_equal(out, memory, sizes[i]);
            assert_int_equal(out[sizes[i]], 0);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_copy_is_exact_at_every_distance)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
