/* Starting the library's threads. */
#ifndef HYDRA_BASE_THREAD_H
#define HYDRA_BASE_THREAD_H

#include <hydra/status.h>
#include <pthread.h>

/* The thread blocks every signal, so that the application's handlers never run on it. */
bool hy_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                     hydra_status *status);

#endif
