/* A pool of threads. */
#include "rpc/core/pool.h"

#include "rpc/base/status.h"
#include "rpc/base/thread.h"

void hy_pool_init(pool *pool, size_t most_threads) {
    *pool = (struct pool){.most_threads = most_threads};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    hy_list_init(&pool->queue);
}

static task *wait_for_task(pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->idle_count++;
    while (pool->queued_count == 0 && !pool->is_stopped) {
        pthread_cond_wait(&pool->has_work, &pool->lock);
    }
    pool->idle_count--;
    list *link = hy_list_pop(&pool->queue);
    pool->queued_count -= link != NULL;
    pthread_mutex_unlock(&pool->lock);
    return link ? CONTAINER_OF(link, task, link) : NULL;
}

static void *run_thread(void *pool) {
    for (task *next; (next = wait_for_task(pool));) {
        next->run(next);
    }
    return NULL;
}

static size_t thread_count(const pool *pool) {
    return pool->threads.size / sizeof(pthread_t);
}

static void add_thread(pool *pool, hydra_status *status) {
    pthread_t thread;
    if (!hy_buffer_reserve(&pool->threads, sizeof thread)) {
        hy_status_out_of_memory(status);
    } else if (hy_thread_start(&thread, "hydra-blocking", run_thread, pool, status)) {
        hy_buffer_append(&pool->threads, &thread, sizeof thread);
    }
}

bool hy_pool_submit(pool *pool, task *task, hydra_status *status) {
    pthread_mutex_lock(&pool->lock);
    if (pool->is_stopped) {
        hydra_status_set(status, HYDRA_UNAVAILABLE, "the server has shut down");
    } else if (pool->queued_count >= pool->idle_count && thread_count(pool) < pool->most_threads) {
        add_thread(pool, status);
    }
    bool is_taken = !pool->is_stopped && thread_count(pool) > 0;
    if (is_taken) {
        hy_list_append(&pool->queue, &task->link);
        pool->queued_count++;
        pthread_cond_signal(&pool->has_work);
    }
    pthread_mutex_unlock(&pool->lock);
    return is_taken;
}

bool hy_pool_withdraw(pool *pool, task *task) {
    pthread_mutex_lock(&pool->lock);
    bool is_queued = hy_list_is_linked(&task->link);
    hy_list_remove(&task->link);
    pool->queued_count -= is_queued;
    pthread_mutex_unlock(&pool->lock);
    return is_queued;
}

bool hy_pool_is_idle(pool *pool) {
    pthread_mutex_lock(&pool->lock);
    bool is_idle = pool->queued_count == 0 && pool->idle_count == thread_count(pool);
    pthread_mutex_unlock(&pool->lock);
    return is_idle;
}

void hy_pool_stop(pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->is_stopped = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < thread_count(pool); i++) {
        pthread_join(((const pthread_t *)pool->threads.data)[i], NULL);
    }
}

void hy_pool_destroy(pool *pool) {
    hy_buffer_free(&pool->threads);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
}
