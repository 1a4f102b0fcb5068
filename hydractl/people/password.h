/* Asking for passwords: unseen on a terminal, and otherwise as lines of standard input. */
#ifndef HYDRACTL_PEOPLE_PASSWORD_H
#define HYDRACTL_PEOPLE_PASSWORD_H

#include <hydra/status.h>

/* Both are for hy_secret_free(), and never empty. On a terminal a new one is asked for twice. */
char *password_read(const char *prompt, hydra_status *status);
char *password_read_new(hydra_status *status);

#endif
