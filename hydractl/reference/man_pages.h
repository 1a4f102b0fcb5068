/* hydractl's man pages, made from the command table. */
#ifndef HYDRACTL_REFERENCE_MAN_PAGES_H
#define HYDRACTL_REFERENCE_MAN_PAGES_H

#include <stdbool.h>

/* Writes hydractl.1, and one such as hydractl-job-wait.1 for each command. It prints failures. */
bool man_pages_write(const char *directory, const char *date);

#endif
