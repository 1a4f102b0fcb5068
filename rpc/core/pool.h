/* Threads for blocking handlers or long conversions. They start as work needs them. */
#ifndef HYDRA_CORE_POOL_H
#define HYDRA_CORE_POOL_H

#include "rpc/loop/loop.h"

typedef struct pool {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    list queue;
    size_t queued_count;
    buffer threads; /* of pthread_t */
    size_t most_threads;
    size_t idle_count;
    bool is_stopped;
} pool;

void hy_pool_init(pool *pool, size_t most_threads);

/* Fails if the pool has stopped, or has no thread and cannot start one. */
bool hy_pool_submit(pool *pool, task *task, hydra_status *status);

/* Takes back a submitted task. Returns false if it has begun to run. */
bool hy_pool_withdraw(pool *pool, task *task);

/* Whether no task is running or waiting. */
bool hy_pool_is_idle(pool *pool);

/* Returns when every task has run. */
void hy_pool_stop(pool *pool);

/* For a pool that has stopped. */
void hy_pool_destroy(pool *pool);

#endif
