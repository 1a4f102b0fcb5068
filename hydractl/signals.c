/* Taking signals without a handler. */
#include "hydractl/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

sigset_t signals_that_interrupt(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

int signals_open(const int *numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++) {
        sigaddset(&set, *numbers);
    }
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd >= 0) {
        pthread_sigmask(SIG_BLOCK, &set, NULL);
    }
    return fd;
}

int signals_next(int fd) {
    struct signalfd_siginfo signal;
    return read(fd, &signal, sizeof signal) == sizeof signal ? (int)signal.ssi_signo : 0;
}
