/* Taking signals without a handler. */
#ifndef HYDRACTL_SIGNALS_H
#define HYDRACTL_SIGNALS_H

#include <signal.h>

/* SIGINT and SIGTERM. */
sigset_t signals_that_interrupt(void);

/* Blocks the signals, which end with 0, and returns a descriptor to poll for them, or -1. */
int signals_open(const int *numbers);

/* The next one that has come, or 0. */
int signals_next(int fd);

#endif
