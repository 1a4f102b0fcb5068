/* The memory that a loop keeps for its next calls, and gives back when none come. */
#include <stdlib.h>

#include "rpc/base/block.h"
#include "rpc/base/clock.h"
#include "rpc/loop/private.h"

#define LARGEST_SPARE_BUFFER_BYTES (1024 * 1024)

/* So few reads gain nothing from spares, and may be only pings and reports. */
#define QUIET_PERIOD_US MICROSECONDS_PER_SECOND
#define LEAST_US_PER_QUIET_READ (100 * MICROSECONDS_PER_MS)

void hy_loop_lend_buffer(hydra_loop *loop, buffer *buffer) {
    if (!buffer->data && loop->spare_buffer_count > 0) {
        *buffer = loop->spare_buffers[--loop->spare_buffer_count];
    }
}

void hy_loop_reclaim_buffer(hydra_loop *loop, buffer *buffer) {
    if (!buffer->data || buffer->size > 0) {
        return;
    }
    if (loop->spare_buffer_count < LOOP_SPARE_BUFFERS &&
        buffer->capacity <= LARGEST_SPARE_BUFFER_BYTES) {
        loop->spare_buffers[loop->spare_buffer_count++] = *buffer;
        buffer->data = NULL;
    }
    hy_buffer_free(buffer);
}

void hy_loop_free_spares(hydra_loop *loop) {
    for (list *spare; (spare = hy_list_pop(&loop->spare_calls));) {
        free(spare);
    }
    loop->spare_call_count = 0;
    while (loop->spare_buffer_count > 0) {
        hy_buffer_free(&loop->spare_buffers[--loop->spare_buffer_count]);
    }
    hy_spares_clear(&loop->spare_blocks);
}

void hy_loop_trim_if_quiet(hydra_loop *loop, int64_t now_us) {
    int64_t elapsed_us = now_us - loop->looked_at_us;
    if (elapsed_us < QUIET_PERIOD_US) {
        return;
    }
    if (loop->looked_at_us != 0 &&
        (int64_t)loop->read_count <= elapsed_us / LEAST_US_PER_QUIET_READ) {
        hy_loop_free_spares(loop);
        hy_blocks_trim();
    }
    loop->read_count = 0;
    loop->looked_at_us = now_us;
}
