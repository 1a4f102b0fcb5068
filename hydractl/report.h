/* Messages for people. They go to standard error, with control characters made harmless. */
#ifndef HYDRACTL_REPORT_H
#define HYDRACTL_REPORT_H

#include <stdarg.h>
#include <stdio.h>

#include "hydractl/command.h"

/* Each prints "hydractl: MESSAGE". Those with a result return the exit status that fits. */
void report_note(const char *format, ...) HYDRA_PRINTF(1, 2);
void report_note_list(const char *format, va_list arguments) HYDRA_PRINTF(1, 0);
exit_status report_failure(const char *format, ...) HYDRA_PRINTF(1, 2);
exit_status report_status(const hydra_status *status);

/* Adds the command's usage line, and points to its help. */
exit_status report_usage(const invocation *invocation, const char *format, ...) HYDRA_PRINTF(2, 3);

/* Writes text that came from elsewhere, with control characters as \xNN. */
void print_text(FILE *stream, const char *text);

/* The same on standard output, for text whose lines stay lines. The last gets a newline too. */
void print_lines(const char *text);

#endif
