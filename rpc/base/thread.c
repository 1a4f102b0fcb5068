/* Starting the library's threads. */
#include "rpc/base/thread.h"

#include <signal.h>

#include "rpc/base/status.h"

bool hy_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                     hydra_status *status) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot start a thread: %s",
                                hy_error_text(error));
    }
    pthread_setname_np(*thread, name);
    return true;
}
