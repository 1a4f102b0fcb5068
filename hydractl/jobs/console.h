/*
 * Standard output and error while a job is followed: tasks' output, messages and a progress bar,
 * kept in order and out of each other's way. Any thread.
 */
#ifndef HYDRACTL_JOBS_CONSOLE_H
#define HYDRACTL_JOBS_CONSOLE_H

#include <hydra/call.h>
#include <hydra/message.h>

#define CONSOLE_BAR_SIZE 256

/* Starts the thread that writes gathered output. If a write fails it cancels `stopper`. */
bool console_open(hydra_canceller *stopper, hydra_status *status);

/* Writes what is left and removes the bar. Returns the errno of a failed write, or 0. */
int console_close(void);

/* Standard output is written within a few milliseconds, many tasks' at once. */
void console_write_output(ProtobufCBinaryData data);
void console_write_errors(ProtobufCBinaryData data);

/* Like report_note(). It needs no console_open(). */
void console_note(const char *format, ...) HYDRA_PRINTF(1, 2);

/* Keeps a line, which must fit the terminal, beneath everything else on standard error. */
void console_set_bar(const char *text);

/* Removes the bar for good, without waiting for a thread that is stuck in a write. */
void console_abandon_bar(void);

#endif
