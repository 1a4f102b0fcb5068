#include "rpc/base/timer_heap.h"

#include "tests/rpc/check.h"

static void the_earliest_is_always_first(void **state) {
    (void)state;
    timer timers[200] = {0};
    timer_heap heap = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        timer *chosen = step % 5 == 0 && heap.earliest
                            ? heap.earliest
                            : &timers[next_random(&seed) % COUNT(timers)];
        if (hy_timer_is_running(chosen)) {
            hy_timer_heap_remove(&heap, chosen);
        } else {
            hy_timer_heap_insert(&heap, chosen, 1 + next_random(&seed) % 500);
        }
        int64_t earliest = INT64_MAX;
        for (size_t i = 0; i < COUNT(timers); i++) {
            if (hy_timer_is_running(&timers[i]) && timers[i].at_us < earliest) {
                earliest = timers[i].at_us;
            }
        }
        assert_int_equal(heap.earliest ? heap.earliest->at_us : INT64_MAX, earliest);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_earliest_is_always_first)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
