/*
 * A warm call takes nothing from the heap, at either end. This program's own malloc() counts for
 * the shared libraries too, so it cannot run under a sanitizer.
 */
#include <malloc.h>

#include "rpc/base/block.h"
#include "tests/rpc/core/rig.h"

#define WARMING_ROUNDS 200
#define COUNTED_ROUNDS 100

static atomic_size_t allocation_count;

/* NOLINTBEGIN: these are the C library's names. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size) {
    allocation_count++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    allocation_count++;
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    allocation_count++;
    return __libc_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    allocation_count++;
    return __libc_memalign(alignment, size);
}
/* NOLINTEND */

/* Rounds of calls. One thread drives both ends in turn, so that every round is alike. */
typedef struct load {
    Probe__Blob request;
    hydra_call_options options;
    size_t depth;
    size_t in_flight;
    size_t round;
    size_t count_when_warm;
    size_t count_at_end;
} load;

static void on_reply(const Probe__Blob *reply, const hydra_status *status, void *context);

static void start_round(void *context) {
    load *load = context;
    for (load->in_flight = 0; load->in_flight < load->depth; load->in_flight++) {
        require(
            probe_probe_echo_async(channel, &load->request, &load->options, on_reply, load, NULL));
    }
}

static void on_reply(const Probe__Blob *reply, const hydra_status *status, void *context) {
    load *load = context;
    require(status->code == HYDRA_OK && is_pattern(reply->data, load->request.data.len));
    if (--load->in_flight > 0) {
        return;
    }
    if (++load->round == WARMING_ROUNDS) {
        load->count_when_warm = allocation_count;
    }
    if (load->round == WARMING_ROUNDS + COUNTED_ROUNDS) {
        load->count_at_end = allocation_count;
    } else {
        start_round(load);
    }
}

static void assert_no_allocations(size_t size_bytes, size_t depth, hydra_call_options options) {
    hydra_loop *serving = hydra_loop_create(NULL);
    hydra_loop *calling = hydra_loop_create(NULL);
    start_rig(&(hydra_server_options){.loop = serving}, &(hydra_channel_options){.loop = calling});
    load load = {.request = PROBE__BLOB__INIT, .options = options, .depth = depth};
    load.request.data = pattern(size_bytes);
    load.request.text = "some text";
    require(hydra_loop_post(calling, start_round, &load));
    for (time_t until = time(NULL) + DEADLINE_SECONDS; load.count_at_end == 0;) {
        require(time(NULL) < until);
        hydra_loop_dispatch(calling);
        hydra_loop_dispatch(serving);
    }
    assert_true(load.count_when_warm > 0);
    assert_int_equal(load.count_at_end - load.count_when_warm, 0);
    stop_rig(NULL);
    hydra_loop_destroy(calling);
    hydra_loop_destroy(serving);
}

static void one_small_call_at_a_time(void **state) {
    (void)state;
    assert_no_allocations(32, 1, (hydra_call_options){0});
}

static void many_small_calls_at_once(void **state) {
    (void)state;
    assert_no_allocations(32, 128, (hydra_call_options){0});
}

static void calls_too_large_for_their_own_storage(void **state) {
    (void)state;
    assert_no_allocations(2 * KIB, 4, (hydra_call_options){0});
}

static void calls_with_metadata(void **state) {
    (void)state;
    hydra_metadata *metadata = hydra_metadata_create();
    hydra_metadata_add(metadata, "authorization", "Bearer 0123456789");
    assert_no_allocations(32, 4, (hydra_call_options){.metadata = metadata});
    hydra_metadata_destroy(metadata);
}

static void calls_with_a_deadline(void **state) {
    (void)state;
    assert_no_allocations(32, 4, (hydra_call_options){.timeout_ms = 600000});
}

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void what_was_kept_is_freed_once_the_calls_stop(void **state) {
    (void)state;
    hydra_limits limits = {.keepalive_interval_ms = 500};
    start_rig(&(hydra_server_options){.limits = &limits},
              &(hydra_channel_options){.limits = &limits});
    assert_echoes(channel);
    size_t before_bytes = heap_bytes();
    assert_string_equal(echo(channel, 3 * MIB).message, "");
    wait_until(heap_bytes() < before_bytes + 256 * KIB);
}

/* One that is freed between two others must leave room for the next of its size. */
static void large_blocks_do_not_spread_over_the_heap(void **state) {
    (void)state;
    enum {
        BLOCK_COUNT = 16,
        SIZE_BYTES = 100 * KIB,
        FILLER_COUNT = 200,
        FILLER_BYTES = 24
    };
    void *blocks[BLOCK_COUNT];
    void *fillers[BLOCK_COUNT][FILLER_COUNT];
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        require((blocks[i] = hy_block_allocate(SIZE_BYTES)));
        for (size_t j = 0; j < FILLER_COUNT; j++) {
            fillers[i][j] = malloc(FILLER_BYTES);
        }
    }
    size_t before_bytes = mallinfo2().arena;
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        hy_block_free(blocks[i], SIZE_BYTES);
        hy_blocks_trim();
        hy_blocks_trim();
        require((blocks[i] = hy_block_allocate(SIZE_BYTES)));
    }
    assert_in_range(mallinfo2().arena, 0, before_bytes + SIZE_BYTES);
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        hy_block_free(blocks[i], SIZE_BYTES);
        for (size_t j = 0; j < FILLER_COUNT; j++) {
            free(fillers[i][j]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_blocks_do_not_spread_over_the_heap),
        rig_test(one_small_call_at_a_time),
        rig_test(many_small_calls_at_once),
        rig_test(calls_too_large_for_their_own_storage),
        rig_test(calls_with_metadata),
        rig_test(calls_with_a_deadline),
        rig_test(what_was_kept_is_freed_once_the_calls_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
