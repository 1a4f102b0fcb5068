/* The daemons' log: a line on standard error for each event. Any thread. */
#ifndef HYDRA_PROGRAM_LOG_H
#define HYDRA_PROGRAM_LOG_H

#include <hydra/status.h>

void log_info(const char *format, ...) HYDRA_PRINTF(1, 2);
void log_warning(const char *format, ...) HYDRA_PRINTF(1, 2);
void log_error(const char *format, ...) HYDRA_PRINTF(1, 2);

/* Passes on the RPC library's warnings and errors. */
hydra_log_callback log_from_library;

#endif
