/* The daemons' log. */
#include "cluster/program/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "cluster/program/text.h"

#define LINE_SIZE 2048

HYDRA_PRINTF(2, 0) static void write_line(const char *level, const char *format, va_list values) {
    char message[LINE_SIZE];
    vsnprintf(message, sizeof message, format, values);

    time_t now = time(NULL);
    struct tm local;
    char stamp[sizeof "2000-01-01 00:00:00"] = "";
    if (localtime_r(&now, &local)) {
        strftime(stamp, sizeof stamp, "%F %T", &local);
    }
    char safe[LINE_SIZE];
    fprintf(stderr, "%s %s%s\n", stamp, level, escape_text(message, safe, sizeof safe));
}

void log_info(const char *format, ...) {
    va_list values;
    va_start(values, format);
    write_line("", format, values);
    va_end(values);
}

void log_warning(const char *format, ...) {
    va_list values;
    va_start(values, format);
    write_line("warning: ", format, values);
    va_end(values);
}

void log_error(const char *format, ...) {
    va_list values;
    va_start(values, format);
    write_line("error: ", format, values);
    va_end(values);
}

void log_from_library(hydra_log_level level, const char *message, void *context) {
    (void)context;
    if (level == HYDRA_LOG_WARNING) {
        log_warning("%s", message);
    } else if (level == HYDRA_LOG_ERROR) {
        log_error("%s", message);
    }
}
