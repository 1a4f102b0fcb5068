/* Starting the library's threads, and telling the time. */
#ifndef HYDRA_BASE_THREAD_H
#define HYDRA_BASE_THREAD_H

#include <hydra/status.h>
#include <pthread.h>

#define MICROSECONDS_PER_MS 1000

/* The thread blocks every signal, so that the application's handlers never run on it. */
bool hy_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                     hydra_status *status);

/* Monotonic microseconds. */
int64_t hy_now_us(void);

#endif
