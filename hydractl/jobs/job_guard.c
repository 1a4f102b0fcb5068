/* Ending a command's new job if SIGINT or SIGTERM ends the command. */
#include "hydractl/jobs/job_guard.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "hydractl/jobs/console.h"
#include "hydractl/signals.h"

/* timeout(1) signals its child and then its whole group, which must count as once. */
#define SAME_INTERRUPT_MS 500

static struct {
    pthread_mutex_t lock;
    job_session *session; /* NULL once disarmed */
    job_undo *undo;
    _Atomic int64_t interrupted_ms;
} guard = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void end_by(int caught) {
    signal(caught, SIG_DFL);
    raise(caught);
}

/* A second interrupt ends the program without waiting for the manager. */
static void on_repeat(int caught) {
    if (monotonic_ms() - guard.interrupted_ms > SAME_INTERRUPT_MS) {
        end_by(caught);
    }
}

/* It has a thread to itself, because the others may be stuck on a reader or a writer. */
static void *await_interrupt(void *unused) {
    sigset_t set = signals_that_interrupt();
    int caught;
    if (sigwait(&set, &caught) == 0) {
        guard.interrupted_ms = monotonic_ms();
        sigaction(caught, &(struct sigaction){.sa_handler = on_repeat, .sa_flags = SA_RESTART},
                  NULL);
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
        console_abandon_bar();
        job_guard_hold();
        if (guard.session) {
            guard.session->is_interrupted = true;
            guard.undo(guard.session);
        }
        end_by(caught);
        job_guard_release(); /* process 1 of a container outlives its own signals */
    }
    return unused;
}

bool job_guard_start(job_session *session, job_undo *undo, hydra_status *status) {
    guard.session = session;
    guard.undo = undo;
    sigset_t set = signals_that_interrupt();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, await_interrupt, NULL);
    if (error) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot start a thread: %s",
                                strerror(error));
    }
    pthread_detach(thread);
    return true;
}

void job_guard_hold(void) {
    pthread_mutex_lock(&guard.lock);
}

void job_guard_release(void) {
    pthread_mutex_unlock(&guard.lock);
}

void job_guard_disarm(void) {
    guard.session = NULL;
}
